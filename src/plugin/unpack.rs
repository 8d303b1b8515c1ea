//! Unpacks a plugin's `.tar.gz`, and nothing outside its folder.

use std::fs;
use std::io::{self, Read};
use std::path::{Component, Path};

use flate2::read::GzDecoder;
use tar::EntryType;

use crate::model::{Context, Error, Result};

/// The most that an archive may hold, packed or not. The largest providers take about 1 GiB.
pub(super) const LARGEST: u64 = 4 << 30;
const MOST_ENTRIES: usize = 200_000;

pub(super) fn unpack(archive: impl Read, folder: &Path) -> Result<()> {
    let damaged = "its archive is not a complete .tar.gz";
    fs::create_dir_all(folder).with_context(|| folder.display())?;
    let mut archive = tar::Archive::new(GzDecoder::new(archive));
    let mut size = 0u64;
    for (index, entry) in archive.entries().context(damaged)?.enumerate() {
        let mut entry = entry.context(damaged)?;
        size = size.saturating_add(entry.size());
        check_unpacked_size(size, index + 1)?;
        let path = entry.path().context(damaged)?.into_owned();
        let target = entry.link_name().context(damaged)?;
        let stays_inside = match (entry.header().entry_type(), target) {
            (EntryType::Symlink, Some(target)) => link_stays_inside(folder, &path, &target),
            (EntryType::Link, Some(target)) => descends(&target),
            _ => true,
        };
        if !descends(&path) || !stays_inside {
            let path = path.display();
            return Err(Error::other(format!("{path} in its archive leads out of its folder")));
        }
        entry.unpack_in(folder).with_context(|| format!("cannot unpack {}", path.display()))?;
    }
    // Only the end of the gzip stream holds its checksum.
    io::copy(&mut archive.into_inner().take(LARGEST), &mut io::sink()).context(damaged)?;
    Ok(())
}

pub(crate) fn check_unpacked_size(bytes: u64, entries: usize) -> Result<()> {
    if bytes > LARGEST || entries > MOST_ENTRIES {
        let limit = format!("{} GiB or {MOST_ENTRIES} files", LARGEST >> 30);
        return Err(Error::other(format!("its archive holds more than {limit}")));
    }
    Ok(())
}

fn descends(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_) | Component::CurDir))
}

/// A link may climb through real folders, no higher than the top, and then only descend.
fn link_stays_inside(folder: &Path, link: &Path, target: &Path) -> bool {
    let parents = link.ancestors().skip(1).filter(|parent| parent.file_name().is_some());
    let real_parents = parents.take_while(|parent| !folder.join(parent).is_symlink());
    let mut target = target;
    for _ in real_parents {
        target = target.strip_prefix("..").unwrap_or(target);
    }
    descends(target)
}

#[cfg(test)]
mod tests {
    use flate2::write::GzEncoder;

    use super::*;

    /// Each entry is a path, and the target of a link or else the size that its header claims.
    fn archive(entries: &[(&str, Result<&str, u64>)]) -> Vec<u8> {
        let mut builder =
            tar::Builder::new(GzEncoder::new(Vec::new(), flate2::Compression::fast()));
        for (path, content) in entries {
            let mut header = tar::Header::new_gnu();
            header.as_old_mut().name[..path.len()].copy_from_slice(path.as_bytes());
            header.set_mode(0o755);
            header.set_size(content.err().unwrap_or(0));
            if let Ok(target) = content {
                header.set_entry_type(EntryType::Symlink);
                header.set_link_name_literal(target).unwrap();
            }
            header.set_cksum();
            builder.append(&header, io::empty()).unwrap();
        }
        builder.into_inner().unwrap().finish().unwrap()
    }

    fn outcome(archive: &[u8]) -> Result<(), String> {
        let scratch = tempfile::tempdir().unwrap();
        let outcome = unpack(archive, &scratch.path().join("plugin"));
        assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 1);
        outcome.map_err(|error| error.to_string())
    }

    #[test]
    fn links_within_the_folder_are_kept() {
        assert_eq!(outcome(&archive(&[("./lib/a", Err(0)), ("bin/a", Ok("../lib/a"))])), Ok(()));
    }

    #[test]
    fn nothing_leads_out_of_the_folder() {
        for entries in [
            &[("../a", Err(0))][..],
            &[("a", Ok(".."))],
            &[("bin/a", Ok("../../a"))],
            &[("here", Ok(".")), ("here/a", Ok(".."))],
            &[("here", Ok(".")), ("a", Ok("here/.."))],
        ] {
            let message = outcome(&archive(entries)).unwrap_err();
            assert!(message.ends_with("leads out of its folder"), "{entries:?}: {message}");
        }
    }

    #[test]
    fn a_huge_or_cut_off_archive_is_refused() {
        let message = outcome(&archive(&[("a", Err(LARGEST + 1))])).unwrap_err();
        assert_eq!(message, "its archive holds more than 4 GiB or 200000 files");
        let whole = archive(&[("a", Err(0))]);
        assert!(outcome(&whole[..whole.len() - 4]).unwrap_err().contains("not a complete"));
    }
}
