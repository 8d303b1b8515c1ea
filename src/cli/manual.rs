//! Shell completions and the man page.

use std::path::PathBuf;

use clap::Args;
use clap_complete::Shell;

use super::output;
use crate::model::{Context, Result};

#[derive(Args)]
pub(super) struct CompletionArgs {
    shell: Shell,
}

impl CompletionArgs {
    pub fn run(self, mut command: clap::Command) -> Result<()> {
        let mut script = Vec::new();
        clap_complete::generate(self.shell, &mut command, "plumb", &mut script);
        output::raw(&script)
    }
}

#[derive(Args)]
pub(super) struct ManArgs {
    /// Write a page for every command into this folder
    #[arg(long, value_name = "DIR")]
    dir: Option<PathBuf>,
}

impl ManArgs {
    pub fn run(self, command: clap::Command) -> Result<()> {
        if let Some(directory) = self.dir {
            return std::fs::create_dir_all(&directory)
                .and_then(|()| clap_mangen::generate_to(command, &directory))
                .with_context(|| format!("cannot write to {}", directory.display()));
        }
        let mut page = Vec::new();
        clap_mangen::Man::new(command).render(&mut page).context("cannot render the page")?;
        output::raw(&page)
    }
}
