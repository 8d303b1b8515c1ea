//! An archive as a ZIP file, for a provider that takes nothing else.

use std::fs::File;
use std::io;
use std::path::Path;

use zip::ZipWriter;
use zip::write::SimpleFileOptions;

use super::members::{Format, for_each_file, open_packed};
use crate::model::{Archive, Context, Result};

/// One that is a ZIP file already is copied, which keeps its checksum, its modes and its links.
pub fn write_zip(archive: &Archive, base: &Path, to: &mut File) -> Result<()> {
    let failed = "cannot write a ZIP archive";
    if Format::of_archive(archive) == Some(Format::Zip)
        && let Some((_, mut packed)) = open_packed(archive, base)?
    {
        return io::copy(&mut packed, to).map(drop).context(failed);
    }
    let mut zip = ZipWriter::new(to);
    // An archive does not record modes, and a function's code may have to be run.
    let options = SimpleFileOptions::default().unix_permissions(0o755);
    for_each_file(archive, base, &mut |name, mut content| {
        let options = options.large_file(content.size > u64::from(u32::MAX));
        zip.start_file(String::from_utf8_lossy(name), options).context(failed)?;
        io::copy(&mut content, &mut zip).map(drop).context(failed)
    })?;
    zip.finish().map(drop).context(failed)
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;
    use crate::model::ArchiveSource;

    #[test]
    fn a_zip_file_is_handed_on_byte_for_byte() {
        let base = tempfile::tempdir().unwrap();
        let [layer, copy] = ["layer.zip", "copy"].map(|name| base.path().join(name));
        let mut zip = ZipWriter::new(File::create(&layer).unwrap());
        zip.add_symlink("libz.so", "libz.so.1", SimpleFileOptions::default()).unwrap();
        zip.finish().unwrap();
        let archive = Archive { hash: None, source: Some(ArchiveSource::Path("layer.zip".into())) };
        write_zip(&archive, base.path(), &mut File::create(&copy).unwrap()).unwrap();
        assert_eq!(fs::read(copy).unwrap(), fs::read(layer).unwrap());
    }
}
