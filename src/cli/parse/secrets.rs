//! Command lines that may have a secret on them. A word that was meant as a value is never taken
//! for flags in silence, and never repeated in an error.

use clap::error::{ContextKind, Error, ErrorKind};

use super::line::{Line, Role, Word};
use super::missing::refuse_missing;
use crate::model::printable;

const NOT_SHOWN: &str = "it is not shown, since it may be a secret";

pub struct SecretLine<'l> {
    line: &'l Line<'l>,
    form: Form,
}

#[derive(Clone, Copy, PartialEq)]
enum Form {
    /// The value is the positional argument with this index. The one before it says where it goes.
    Value(usize),
    /// Flags take `KEY=VALUE`.
    Pairs,
    Login,
}

impl<'l> SecretLine<'l> {
    pub fn of(line: &'l Line<'l>) -> Option<Self> {
        let form = match line.path[..] {
            ["config", "set"] => Form::Value(1),
            ["env", "set"] => Form::Value(2),
            ["config", "set-all"] => Form::Pairs,
            ["login" | "logout"] => Form::Login,
            _ if line.has_flag("config") => Form::Pairs,
            _ => return None,
        };
        Some(Self { line, form })
    }

    /// Refuses what would parse, and lose a value: `-hX7` asks for help, and `-sX7` names a stack.
    pub fn check(&self) -> Result<(), Error> {
        let place = self.place_without_value();
        for word in &self.line.words {
            let may_be_value = place.is_some_and(|place| place.position < word.position);
            let is_run_together = !word.text.starts_with("--") && word.text.len() > 2;
            let is_doubtful = match word.role {
                Role::Help => may_be_value || is_run_together,
                Role::Flags(_) => may_be_value && is_run_together,
                Role::Positional | Role::UnknownFlag => false,
            };
            if is_doubtful {
                return Err(self.starts_with_dash(word, None));
            }
        }
        Ok(())
    }

    /// The same complaint without the words that it is about.
    pub fn conceal(&self, error: Error) -> Error {
        let context = |kind| error.get(kind).map(ToString::to_string).unwrap_or_default();
        let argument = context(ContextKind::InvalidArg);
        match error.kind() {
            ErrorKind::UnknownArgument => refuse_missing(self.line.command(), &argument, None)
                .unwrap_or_else(|| {
                    self.unexpected(error.get(ContextKind::SuggestedArg).map(ToString::to_string))
                }),
            // An empty one is missing, and the message says so.
            _ if context(ContextKind::InvalidValue).is_empty() => error,
            ErrorKind::TooManyValues => {
                usage(format!("{argument} takes no value; {NOT_SHOWN}"), self.how_to_write())
            }
            _ => {
                let hint = match context(ContextKind::ValidValue) {
                    choices if choices.is_empty() => self.how_to_write(),
                    choices => format!("it is one of {choices}"),
                };
                usage(format!("the value of {argument} is not valid; {NOT_SHOWN}"), hint)
            }
        }
    }

    /// The key or path, if nothing follows it that is taken for its value.
    fn place_without_value(&self) -> Option<&Word<'l>> {
        let Form::Value(index) = self.form else { return None };
        let mut positionals = self.line.positionals().skip(index - 1);
        match (positionals.next(), positionals.next()) {
            (place, None) => place,
            _ => None,
        }
    }

    fn unexpected(&self, similar_flag: Option<String>) -> Error {
        let mut words = self.line.words.iter();
        if let Some(word) = words.find(|word| matches!(word.role, Role::UnknownFlag)) {
            return self.starts_with_dash(word, similar_flag);
        }
        let expected = self.line.arguments.iter().filter(|it| it.is_positional()).count();
        let problem = match self.line.positionals().nth(expected) {
            Some(word) => format!("argument {} is one too many", word.position),
            None => "an argument is out of place".to_owned(),
        };
        usage(format!("{problem}; {NOT_SHOWN}"), self.how_to_write())
    }

    fn starts_with_dash(&self, word: &Word, similar_flag: Option<String>) -> Error {
        let position = word.position;
        let problem = match self.place_without_value().filter(|place| place.position < position) {
            Some(place) => format!(
                "argument {position} starts with a dash, and may be a flag or the value for '{}'",
                printable(&place.text)
            ),
            None => format!("argument {position} starts with a dash, but is not one of the flags"),
        };
        let hint = match similar_flag {
            Some(flag) => format!("did you mean {flag}? If not, {}", self.how_to_write()),
            None => self.how_to_write(),
        };
        usage(format!("{problem}; {NOT_SHOWN}"), hint)
    }

    fn how_to_write(&self) -> String {
        let command = format!("plumb {}", self.line.path.join(" "));
        let way = match self.form {
            Form::Value(index) => format!(
                "write `{command} [FLAGS] {} -- VALUE`, with the value in quotes, or give the \
                 value on stdin",
                if index == 1 { "KEY" } else { "ENVIRONMENT PATH" }
            ),
            Form::Pairs => "write each KEY=VALUE as one argument, in quotes, after its flag".into(),
            Form::Login => "give a token at the prompt, or in PULUMI_ACCESS_TOKEN".into(),
        };
        format!("{way}; `{command} --help` lists the flags")
    }
}

fn usage(problem: String, hint: String) -> Error {
    Error::raw(ErrorKind::UnknownArgument, format!("{problem}\nhint: {hint}\n"))
}
