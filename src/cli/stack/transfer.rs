//! `stack export` and `stack import`.

use std::path::PathBuf;

use clap::Args;

use super::state_of;
use crate::blocking;
use crate::cli::context::Context;
use crate::cli::output;
use crate::input::{self, Limit};
use crate::model::Result;
use crate::project::{PRIVATE, SHARED, write_output};

#[derive(Args)]
pub(super) struct ExportArgs {
    /// Write to this file instead of stdout
    #[arg(long)]
    file: Option<PathBuf>,
    /// The state as this update left it; `stack history` has the numbers
    #[arg(long, value_name = "N")]
    version: Option<u64>,
    /// Write secrets in plain text
    #[arg(long)]
    show_secrets: bool,
}

impl ExportArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let state = match self.version {
            Some(version) => stack.state_at(version).await?,
            None => state_of(&stack).await?,
        };
        let text = stack.export(state, self.show_secrets).await?;
        let Some(path) = self.file else { return output::json_text(&text) };
        let mode = if self.show_secrets { PRIVATE } else { SHARED };
        blocking::run(move || write_output(&path, text.as_bytes(), mode)).await
    }
}

#[derive(Args)]
pub(super) struct ImportArgs {
    /// Read this file instead of stdin
    #[arg(long)]
    file: Option<PathBuf>,
    /// Import a state that is invalid, or another stack's, whose URNs are then rewritten
    #[arg(short, long)]
    force: bool,
}

impl ImportArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        let stack = context.stack().await?;
        let bytes = blocking::run(move || match &self.file {
            Some(path) => input::read(path, Limit::GENERATED),
            None => input::read_stream("stdin", std::io::stdin(), Limit::GENERATED),
        })
        .await?;
        for warning in stack.import_owned(bytes, self.force).await? {
            output::warn(warning);
        }
        output::note("Import complete.");
        Ok(())
    }
}
