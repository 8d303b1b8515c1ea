//! The binary as the plugin `pulumi-resource-plumb`, and `plumb link-provider`.

use std::path::PathBuf;

use super::output;
use crate::automation::{PLUGIN_NAME, link_plugin, serve_plugin};
use crate::model::{Context, Result};

pub(super) fn is_called() -> bool {
    std::env::args_os().next().is_some_and(|name| PathBuf::from(name).ends_with(PLUGIN_NAME))
}

pub(super) fn serve() -> Result<()> {
    let runtime = tokio::runtime::Runtime::new().context("cannot start threads")?;
    runtime.block_on(serve_plugin(|port| output::line(port)))
}

pub(super) fn link() -> Result<()> {
    let link = link_plugin()?;
    output::note(format_args!("Pulumi now finds the built-in provider at {}", link.display()));
    Ok(())
}
