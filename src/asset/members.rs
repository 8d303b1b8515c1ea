//! Lists the files of an archive, in the order that its hash depends on.

use std::collections::HashSet;
use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use flate2::read::MultiGzDecoder;

use super::content::{Content, open_file, open_url, parse_url};
use crate::model::{Archive, ArchiveSource, Context, Error, Result, Value};

type Visit<'v> = &'v mut dyn FnMut(&[u8], Content<'_>) -> Result<()>;

/// Visits each file with its `/`-separated name. Of files with one name, only the first counts.
pub(super) fn for_each_file(archive: &Archive, base: &Path, visit: Visit<'_>) -> Result<()> {
    let mut seen = HashSet::new();
    walk(archive, base, &mut |name, content| {
        if seen.insert(name.to_vec()) { visit(name, content) } else { Ok(()) }
    })
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Format {
    Tar,
    TarGzip,
    Zip,
}

impl Format {
    /// By its name, without opening it.
    pub fn of_archive(archive: &Archive) -> Option<Self> {
        match archive.source.as_ref()? {
            ArchiveSource::Path(path) => Self::of(path),
            ArchiveSource::Uri(uri) => Self::of(parse_url(uri).ok()?.path()),
            ArchiveSource::Members(_) => None,
        }
    }

    fn of(path: &str) -> Option<Self> {
        let endings = [
            (".tar", Self::Tar),
            (".tgz", Self::TarGzip),
            (".tar.gz", Self::TarGzip),
            (".zip", Self::Zip),
            (".jar", Self::Zip),
        ];
        endings.into_iter().find(|(ending, _)| path.ends_with(ending)).map(|(_, format)| format)
    }
}

/// The file behind an archive that is already packed.
pub(super) fn open_packed(archive: &Archive, base: &Path) -> Result<Option<(Format, File)>> {
    match &archive.source {
        Some(ArchiveSource::Path(path)) => {
            Format::of(path).map(|format| Ok((format, open_file(&base.join(path))?))).transpose()
        }
        Some(ArchiveSource::Uri(uri)) => {
            let url = parse_url(uri)?;
            let format = Format::of(url.path()).ok_or_else(|| not_an_archive(url.path()))?;
            Ok(Some((format, open_url(&url)?)))
        }
        _ => Ok(None),
    }
}

fn not_an_archive(path: impl std::fmt::Display) -> Error {
    Error::other(format!("{path} is not an archive"))
        .with_hint("an archive is a local folder, or a .tar, .tgz, .tar.gz, .zip or .jar file")
}

fn walk(archive: &Archive, base: &Path, visit: Visit<'_>) -> Result<()> {
    match (open_packed(archive, base)?, &archive.source) {
        (Some((Format::Tar, file)), _) => walk_tar(BufReader::new(file), visit),
        (Some((Format::TarGzip, file)), _) => walk_tar(MultiGzDecoder::new(file), visit),
        (Some((Format::Zip, file)), _) => walk_zip(file, visit),
        (None, Some(ArchiveSource::Path(path))) => {
            let folder = base.join(path);
            if folder.is_file() {
                return Err(not_an_archive(folder.display()));
            }
            walk_folder(&folder, &[], visit)
        }
        (None, Some(ArchiveSource::Members(members))) => {
            members.iter().try_for_each(|(name, member)| match member.reveal() {
                Value::Asset(asset) => visit(name.as_bytes(), Content::of(asset, base)?),
                Value::Archive(inner) => walk(inner, base, &mut |below, content| {
                    visit(&join(&[name.as_bytes(), below]), content)
                }),
                _ => {
                    Err(Error::other(format!("{name:?} in an archive is not an asset or archive")))
                }
            })
        }
        (None, _) if archive.hash.as_ref().is_none_or(|hash| hash == HASH_OF_NO_FILES) => Ok(()),
        (None, _) => Err(Error::other("the archive has a hash but no content")),
    }
}

pub(super) const HASH_OF_NO_FILES: &str =
    "5f70bf18a086007016e948b04aed3b82103a36bea41755b6cddfaf10ace3c6ef";

fn walk_folder(folder: &Path, prefix: &[u8], visit: Visit<'_>) -> Result<()> {
    let reading = || format!("cannot read the folder {}", folder.display());
    let mut entries: Vec<_> =
        fs::read_dir(folder).and_then(Iterator::collect).with_context(reading)?;
    entries.sort_by_cached_key(fs::DirEntry::file_name);
    for entry in entries.iter().filter(|entry| entry.file_name() != ".pulumi") {
        let path = entry.path();
        let name = join(&[prefix, entry.file_name().as_bytes()]);
        if entry.file_type().with_context(reading)?.is_dir() {
            walk_folder(&path, &name, visit)?;
        } else if !path.is_dir() {
            // As in a provider, links to files are followed and links to folders left out.
            visit(&name, Content::of_file(open_file(&path)?)?)?;
        }
    }
    Ok(())
}

fn walk_tar(reader: impl Read, visit: Visit<'_>) -> Result<()> {
    const READING: &str = "cannot read a tar archive";
    for entry in tar::Archive::new(reader).entries().context(READING)? {
        let entry = entry.context(READING)?;
        let name = join(&[&entry.path_bytes()]);
        let kind = entry.header().entry_type();
        if kind.is_file() {
            visit(&name, Content::new(entry.size(), entry))?;
        } else if !kind.is_dir() && !kind.is_pax_global_extensions() {
            let name = String::from_utf8_lossy(&name);
            return Err(Error::other(format!("{name:?} in a tar archive is not a regular file")));
        }
    }
    Ok(())
}

fn walk_zip(file: File, visit: Visit<'_>) -> Result<()> {
    const READING: &str = "cannot read a ZIP archive";
    let mut zip = zip::ZipArchive::new(BufReader::new(file)).context(READING)?;
    for index in 0..zip.len() {
        let entry = zip.by_index(index).context(READING)?;
        if !entry.is_dir() {
            visit(&join(&[entry.name_raw()]), Content::new(entry.size(), entry))?;
        }
    }
    Ok(())
}

/// Joins paths, and resolves `.`, `..` and repeated slashes by their spelling alone.
pub(super) fn join(paths: &[&[u8]]) -> Vec<u8> {
    let rooted = paths.iter().find(|path| !path.is_empty()).is_some_and(|path| path[0] == b'/');
    let mut parts: Vec<&[u8]> = Vec::new();
    for part in paths.iter().flat_map(|path| path.split(|byte| *byte == b'/')) {
        match part {
            b"" | b"." => {}
            b".." if parts.last().is_some_and(|last| *last != b"..") => {
                parts.pop();
            }
            b".." if rooted => {}
            _ => parts.push(part),
        }
    }
    let joined = parts.join(&b'/');
    if rooted { [b"/", &joined[..]].concat() } else { joined }
}
