//! `stack export` and `stack import`.

use std::fs::{File, Permissions};
use std::io::Write;
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};

use clap::Args;

use super::state_of;
use crate::cli::context::Context;
use crate::cli::output;
use crate::input::{self, Limit};
use crate::model::{Context as _, Result};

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
        let Some(path) = &self.file else { return output::json_text(&text) };
        write(path, &text, self.show_secrets)
            .with_context(|| format!("cannot write {}", path.display()))
    }
}

/// In place, since `path` may be a pipe. A private file is so even if it was there before.
fn write(path: &Path, text: &str, is_private: bool) -> std::io::Result<()> {
    let mode = if is_private { 0o600 } else { 0o666 };
    let mut file = File::options().write(true).create(true).truncate(true).mode(mode).open(path)?;
    if is_private && file.metadata()?.is_file() {
        file.set_permissions(Permissions::from_mode(mode))?;
    }
    file.write_all(text.as_bytes())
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
        let bytes = match &self.file {
            Some(path) => input::read(path, Limit::GENERATED)?,
            None => input::read_stream("stdin", std::io::stdin(), Limit::GENERATED)?,
        };
        stack.import(&bytes, self.force).await?.iter().for_each(output::warn);
        output::note("Import complete.");
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_never_go_into_a_file_that_others_can_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_permissions(Permissions::from_mode(0o644)).unwrap();
        write(file.path(), "hunter2", true).unwrap();
        assert_eq!(file.path().metadata().unwrap().permissions().mode() & 0o777, 0o600);
    }
}
