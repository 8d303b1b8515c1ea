//! Lets the user change a text in their editor.

use std::io::Write;
use std::path::Path;

use tempfile::NamedTempFile;

use super::output;
use crate::input::{self, Limit};
use crate::model::{Context, Error, ErrorKind, Result};

/// A file that only its owner can read. It is deleted, unless what was typed could not be used.
pub(super) struct Draft(NamedTempFile);

impl Draft {
    pub fn new(text: &str, suffix: &str) -> Result<Self> {
        let mut file = NamedTempFile::with_suffix(suffix).context("cannot make a draft")?;
        file.write_all(text.as_bytes()).context("cannot make a draft")?;
        Ok(Self(file))
    }

    /// `chosen` goes before `$VISUAL` and `$EDITOR`.
    pub async fn edit(&self, chosen: Option<String>) -> Result<()> {
        open_editor(chosen, self.0.path()).await
    }

    pub fn text(&self) -> Result<String> {
        input::read_text(self.0.path(), Limit::GENERATED)
    }

    /// `use_it` says what the file is good for.
    pub fn keep(mut self, use_it: &str) {
        self.0.disable_cleanup(true);
        let path = self.0.path().display();
        output::note(format_args!("Your draft is kept in {path}; {use_it}, then delete it."));
    }
}

async fn open_editor(chosen: Option<String>, file: &Path) -> Result<()> {
    let usual = ["VISUAL", "EDITOR"].into_iter().filter_map(|name| std::env::var(name).ok());
    let editor = chosen.into_iter().chain(usual).find(|it| !it.is_empty()).unwrap_or("vi".into());
    let words = shlex::split(&editor).unwrap_or_default();
    let (program, arguments) =
        words.split_first().ok_or_else(|| Error::other(format!("{editor:?} is not a command")))?;
    let status = tokio::process::Command::new(program).args(arguments).arg(file).status().await;
    if !status.context(format_args!("cannot run {program}"))?.success() {
        return Err(Error::new(ErrorKind::Cancelled, "the editor failed, so nothing was changed"));
    }
    Ok(())
}
