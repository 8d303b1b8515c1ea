//! Shell completions and the man page.

use std::path::{Path, PathBuf};

use clap::Args;
use clap_complete::Shell;
use clap_mangen::Man;

use super::output;
use crate::model::{Context, Result};
use crate::project::write_generated;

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
            let mut command = command.disable_help_subcommand(true);
            command.build();
            return write_pages(&command, &directory);
        }
        output::raw(&render(&Man::new(command))?)
    }
}

fn write_pages(command: &clap::Command, directory: &Path) -> Result<()> {
    for subcommand in command.get_subcommands().filter(|it| !it.is_hide_set()) {
        write_pages(subcommand, directory)?;
    }
    let page = Man::new(command.clone());
    write_generated(&directory.join(page.get_filename()), &render(&page)?)
}

fn render(page: &Man) -> Result<Vec<u8>> {
    let mut text = Vec::new();
    page.render(&mut text).context("cannot render the page")?;
    Ok(text)
}
