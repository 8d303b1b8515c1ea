//! The line of a program that declares a resource, and the editor that opens it.

use std::path::{Path, PathBuf};
use std::process::Command;

use percent_encoding::percent_decode_str;

use crate::model::{Error, Resource, Result};

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Position {
    /// From the project's folder.
    pub file: PathBuf,
    /// Counts from 1.
    pub line: usize,
}

impl Position {
    pub fn of(record: &Resource) -> Result<Self> {
        let parse = |text: &str| {
            let (file, place) = text.strip_prefix("project:///")?.rsplit_once('#')?;
            let file = PathBuf::from(&*percent_decode_str(file).decode_utf8().ok()?);
            let line = place.split(',').next()?.parse().ok().filter(|line| *line > 0)?;
            file.is_relative().then_some(Self { file, line })
        };
        record.source_position.as_deref().and_then(parse).ok_or_else(|| {
            Error::other(format!("the SDK did not say where {} is declared", record.urn.name()))
        })
    }

    /// Runs `$VISUAL` or `$EDITOR` on that line of the file in `project`.
    pub(in crate::automation) fn editor(&self, project: &Path) -> Result<Command> {
        let variable = |name| std::env::var(name).ok().filter(|it| !it.trim().is_empty());
        let editor = variable("VISUAL").or_else(|| variable("EDITOR")).ok_or_else(|| {
            Error::other("no editor is set")
                .with_hint(format!("set EDITOR, or open {self} yourself"))
        })?;
        let path = project.join(&self.file);
        if !path.is_file() {
            return Err(Error::other(format!("there is no file {}", path.display())));
        }
        let mut command = Command::new("sh");
        command.args(["-c", &format!("{editor} \"$@\""), "editor"]);
        let mut at_line = path.clone().into_os_string();
        at_line.push(format!(":{}", self.line));
        match editor.split_whitespace().next().and_then(|it| it.rsplit('/').next()) {
            Some("code" | "code-insiders" | "codium" | "cursor") => {
                command.arg("--goto").arg(at_line)
            }
            Some("subl" | "zed" | "hx") => command.arg(at_line),
            _ => command.arg(format!("+{}", self.line)).arg(path),
        };
        Ok(command)
    }
}

impl std::fmt::Display for Position {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}:{}", self.file.display(), self.line)
    }
}
