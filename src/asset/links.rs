//! Links to folders in an archive.
//!
//! A provider packs a folder itself, and passes over each such link without a word.

use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::path::{Path, PathBuf};

use super::members::{Format, join};
use crate::model::{Archive, ArchiveSource, Context, Error, Result, Value};

/// Where an archive's own path is a link, puts the folder's path in its place. Refuses a link in
/// a folder that leads out of it, unless another member of the archive stands in for that link.
pub(super) fn resolve_folder_links(archive: &mut Archive, base: &Path) -> Result<()> {
    let mut found = LinkSearch::default();
    found.search(archive, &[], base)?;
    let is_replaced = |link: &[u8]| {
        let mut rests = found.members.iter().filter_map(|member| member.strip_prefix(link));
        rests.any(|rest| rest.is_empty() || rest.starts_with(b"/"))
    };
    let Some((_, path)) = found.links.iter().find(|(name, _)| !is_replaced(name)) else {
        return Ok(());
    };
    let path = path.strip_prefix(base).unwrap_or(path).display();
    Err(Error::other(format!(
        "{path} is a link to a folder outside the archive, and would be left out"
    ))
    .with_hint("copy the folder there, or add it under the link's name in an asset archive"))
}

/// Each by its name in the archive.
#[derive(Default)]
struct LinkSearch {
    members: Vec<Vec<u8>>,
    /// The links that lead out of their folder.
    links: Vec<(Vec<u8>, PathBuf)>,
}

impl LinkSearch {
    fn search(&mut self, archive: &mut Archive, name: &[u8], base: &Path) -> Result<()> {
        let is_packed = Format::of_archive(archive).is_some();
        match &mut archive.source {
            Some(ArchiveSource::Members(members)) => {
                for (key, member) in members {
                    let name = join(&[name, key.as_bytes()]);
                    if let Value::Archive(inner) = member {
                        self.search(inner, &name, base)?;
                    }
                    self.members.push(name);
                }
            }
            Some(ArchiveSource::Path(path)) if !is_packed && base.join(&*path).is_dir() => {
                let folder: PathBuf = base.join(&*path).components().collect();
                let real = real_path(&folder)?;
                if folder.is_symlink() {
                    let relative = real.strip_prefix(real_path(base)?).unwrap_or(&real);
                    *path =
                        relative.to_str().filter(|it| !it.is_empty()).unwrap_or(path).to_owned();
                }
                self.search_folder(&folder, name, &real)?;
            }
            _ => {}
        }
        Ok(())
    }

    fn search_folder(&mut self, folder: &Path, name: &[u8], root: &Path) -> Result<()> {
        let reading = || format!("cannot read the folder {}", folder.display());
        for entry in fs::read_dir(folder).with_context(reading)? {
            let entry = entry.with_context(reading)?;
            let kind = entry.file_type().with_context(reading)?;
            if kind.is_file() || entry.file_name() == ".pulumi" {
                continue;
            }
            let path = entry.path();
            let name = join(&[name, entry.file_name().as_bytes()]);
            if kind.is_dir() {
                self.search_folder(&path, &name, root)?;
            } else if path.is_dir() && !real_path(&path)?.starts_with(root) {
                self.links.push((name, path));
            }
        }
        Ok(())
    }
}

fn real_path(path: &Path) -> Result<PathBuf> {
    path.canonicalize().with_context(|| format!("cannot read {}", path.display()))
}
