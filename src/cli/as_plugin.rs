//! The built-in provider as a Pulumi plugin, so that a stack which uses it opens in Pulumi too.

use std::os::unix::fs::symlink;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use std::{env, fs};

use nix::unistd::getppid;

use super::output;
use crate::model::{Context, Error, Result};
use crate::project::{Home, Project};
use crate::provider::builtin::{Builtin, PACKAGE, VERSION};
use crate::provider::serve;
use crate::rpc::Listener;

/// Started under this name, the binary is the plugin.
const PLUGIN_NAME: &str = "pulumi-resource-plumb";

pub(super) fn is_called() -> bool {
    env::args_os().next().is_some_and(|name| PathBuf::from(name).ends_with(PLUGIN_NAME))
}

/// Prints the port, and serves until Pulumi ends this process, or itself ends.
pub(super) fn serve() -> Result<()> {
    let parent = getppid();
    let directory = env::current_dir().context("cannot find the program's folder")?;
    let directory = Project::find_optional(&directory)?.map(|_| directory);
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    runtime.block_on(async {
        let listener = Listener::bind().await?;
        let provider = Arc::new(Builtin::new(directory, Default::default()));
        output::line(listener.address().rsplit(':').next().unwrap_or_default())?;
        let _serving = listener.serve(serve::routes(provider, VERSION));
        while getppid() == parent {
            tokio::time::sleep(Duration::from_secs(1)).await;
        }
        Ok(())
    })
}

/// `plumb link-provider`: links this binary into Pulumi's plugin cache.
pub(super) fn link() -> Result<()> {
    let plumb = env::current_exe().context("cannot find plumb's own file")?;
    let folder = Home::from_env()?.dir().join(format!("plugins/resource-{PACKAGE}-v{VERSION}"));
    let link = folder.join(PLUGIN_NAME);
    let linking = || format!("cannot create {}", link.display());
    match link.symlink_metadata() {
        // It may lead to a plumb that has moved.
        Ok(old) if old.is_symlink() => fs::remove_file(&link).with_context(linking)?,
        Ok(_) => return Err(Error::other(format!("{} exists, and is not a link", link.display()))),
        Err(_) => fs::create_dir_all(&folder).with_context(linking)?,
    }
    symlink(plumb, &link).with_context(linking)?;
    output::note(format_args!("Pulumi now finds the built-in provider at {}", link.display()));
    Ok(())
}
