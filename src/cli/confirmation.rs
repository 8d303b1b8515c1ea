//! A question that comes before a change.

use super::prompt::{self, Echo};
use crate::automation::Stack;
use crate::model::{Error, ErrorKind, Result};

pub(super) struct Confirmation {
    text: String,
    /// The answer, for what is hard to undo.
    name: Option<String>,
}

impl Confirmation {
    /// Names the project, the stack and the backend of each that the answer is for.
    pub fn about<'s>(stacks: impl IntoIterator<Item = &'s Stack>, question: &str) -> Self {
        let lines = stacks.into_iter().map(|stack| format!("Stack {}\n", stack.describe()));
        (lines.collect::<String>() + question).into()
    }

    pub fn by_name(self, name: &str) -> Self {
        Self { name: Some(name.to_owned()), ..self }
    }

    /// For a step that may lose something on a production stack.
    pub fn by_name_if_production(mut self, is_endangered: bool, name: &str) -> Self {
        if !is_endangered {
            return self;
        }
        self.text += " This is production.";
        self.by_name(name)
    }

    pub async fn ask(self) -> Result<()> {
        let Self { text, name } = self;
        let question = match &name {
            Some(name) => format!("{text}\nType `{name}` to go ahead:"),
            None => format!("{text} [y/N]"),
        };
        let answer = prompt::ask(question, Echo::Shown).await?;
        let agrees = match name {
            Some(name) => answer.trim() == name,
            None => matches!(answer.trim().to_lowercase().as_str(), "y" | "yes"),
        };
        if agrees { Ok(()) } else { Err(Error::new(ErrorKind::Cancelled, "declined")) }
    }
}

impl From<String> for Confirmation {
    fn from(text: String) -> Self {
        Self { text, name: None }
    }
}
