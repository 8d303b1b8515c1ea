//! The binary under the name `pulumi`: `plumb link-pulumi`, and the version that it then gives.

use std::os::unix::fs::symlink;
use std::path::PathBuf;

use clap::Args;

use super::output;
use crate::model::{Context, Error, PULUMI_VERSION, Result};

/// Tools that run `pulumi version` want a version of Pulumi's, and nothing else.
pub(super) fn version() -> Result<()> {
    let program = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    if program.file_name().is_some_and(|name| name == "pulumi") {
        return output::line(format_args!("v{PULUMI_VERSION}"));
    }
    output::line(format_args!(
        "plumb {}, following Pulumi {PULUMI_VERSION}",
        env!("CARGO_PKG_VERSION")
    ))
}

#[derive(Args)]
pub(super) struct LinkArgs {
    /// A folder to put first on PATH [default: the one that plumb is in]
    dir: Option<PathBuf>,
}

impl LinkArgs {
    pub fn run(self) -> Result<()> {
        let plumb = std::env::current_exe().context("cannot find plumb's own file")?;
        let link = match self.dir {
            Some(directory) => {
                std::fs::create_dir_all(&directory)
                    .with_context(|| format!("cannot create {}", directory.display()))?;
                directory.join("pulumi")
            }
            None => plumb.with_file_name("pulumi"),
        };
        let name = link.display();
        if link.canonicalize().ok() != plumb.canonicalize().ok() {
            if link.symlink_metadata().is_ok() {
                return Err(Error::other(format!("{name} exists, and is not plumb"))
                    .with_hint("name another folder, and put that first on PATH"));
            }
            symlink(&plumb, &link).with_context(|| format!("cannot create {name}"))?;
        }
        output::note(format_args!("{name} now runs plumb. Delete it to undo this."));
        Ok(())
    }
}
