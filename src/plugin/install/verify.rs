//! Holds a plugin that is installed already to a checksum or to an archive.

use std::fs::File;
use std::path::Path;

use super::receipt::Receipt;
use super::{Archive, Installer, hash, lock, remove};
use crate::blocking;
use crate::model::{Context, Error, Result};
use crate::plugin::{Installed, Wanted};

impl Installer<'_> {
    /// Checks the plugin that would be run, if there is one. A path in the project file is exempt.
    pub async fn verify_located(&self, wanted: &Wanted, archive: Archive<'_>) -> Result<()> {
        if wanted.checksum().is_none() {
            return Ok(());
        }
        let Some(plugin) = self.launcher.locate(wanted)? else { return Ok(()) };
        if let Some(cached) = self.cache.find(wanted)?
            && plugin.folder().starts_with(&cached.folder)
        {
            return self.verify(wanted, &cached.folder, archive).await;
        }
        if self.launcher.project().is_some_and(|project| project.gives_path_of(&wanted.name)) {
            return Ok(());
        }
        let folder = plugin.folder().display();
        Err(Error::other(format!(
            "the {wanted} has a checksum, which the one on the PATH, in {folder}, cannot be held to"
        ))
        .with_hint("set PULUMI_IGNORE_AMBIENT_PLUGINS=true, or name it under plugins.providers"))
    }

    /// Fails unless the plugin in `folder` is what the checksum and the file say, if there are any.
    pub async fn verify(&self, wanted: &Wanted, folder: &Path, archive: Archive<'_>) -> Result<()> {
        let is_file = matches!(archive, Archive::File(_));
        if wanted.checksum().is_none() && !is_file {
            return Ok(());
        }
        let installed = Installed::at(folder.to_owned())
            .ok_or_else(|| Error::other(format!("{} is being changed", folder.display())))?;
        let version = &installed.version;
        let differs = |error: Error| {
            error
                .during(format!("the installed {wanted} is not the one that is asked for"))
                .with_hint("to replace it, add --reinstall to the command that installs it")
        };
        let mut expected = wanted.checksum();
        if let Archive::File(path) = archive {
            let mut file = File::open(path).with_context(|| path.display())?;
            expected = Some(blocking::run(move || hash(&mut file, expected.as_deref())).await?);
        }
        match Receipt::read(folder) {
            Some(receipt) if Some(&receipt.archive) == expected.as_ref() => {
                return receipt.check(folder, self.cache).await.map_err(differs);
            }
            Some(Receipt { archive, .. }) if !is_file => {
                let expected = expected.unwrap_or_default();
                let problem = format!("its archive had the checksum {archive}, not {expected}");
                return Err(differs(Error::other(problem)));
            }
            _ => {}
        }

        // Nothing says where it came from, so it is compared with the archive.
        let _lock = lock(folder).await?;
        let staging = folder.with_added_extension("tmp0");
        let unpacked = async {
            let file = self.fetch(wanted, version, folder, archive).await?;
            self.stage(file, expected, &staging).await
        };
        let receipt = unpacked.await;
        remove(&staging).await?;
        let receipt = receipt.with_context(|| format!("cannot verify the installed {wanted}"))?;
        receipt.check(folder, self.cache).await.map_err(differs)?;
        receipt.write(folder).await
    }
}
