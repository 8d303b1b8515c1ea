//! `plumb config set` and `set-all`

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use clap::{Args, ValueEnum};
use serde_json::{Number, Value as Json};

use super::{KeyStyle, ValueJson};
use crate::automation::{ConfigKey, NewValue, Stack, looks_like_a_secret};
use crate::blocking;
use crate::cli::context::Context;
use crate::cli::prompt::{self, Echo};
use crate::input::{self, Limit};
use crate::model::{Error, ErrorKind, Result, go_bool};

#[derive(Args)]
pub(super) struct SetArgs {
    key: String,
    /// Write `--` in front of a value that starts with a dash
    #[arg(allow_negative_numbers = true)]
    value: Option<String>,
    #[command(flatten)]
    style: KeyStyle,
    /// Encrypt the value
    #[arg(long, group = "form")]
    secret: bool,
    /// Store the value unencrypted, although it looks like a secret
    #[arg(long, group = "form")]
    plaintext: bool,
    /// Store the value as this type
    #[arg(long = "type", group = "form", value_name = "TYPE")]
    kind: Option<Kind>,
    /// Keep the newline at the end of stdin
    #[arg(long)]
    raw: bool,
}

#[derive(Clone, Copy, ValueEnum)]
enum Kind {
    String,
    Bool,
    Int,
    Float,
}

#[derive(Args)]
pub(super) struct SetAllArgs {
    /// A value to store as it is
    #[arg(long, value_name = "KEY=VALUE")]
    plaintext: Vec<String>,
    /// A value to encrypt
    #[arg(long, value_name = "KEY=VALUE")]
    secret: Vec<String>,
    #[command(flatten)]
    style: KeyStyle,
    /// Values in the form that `plumb config --json --show-secrets` writes
    #[arg(long, conflicts_with_all = ["plaintext", "secret", "path"])]
    json: Option<String>,
}

impl SetArgs {
    pub(super) async fn run(self, context: &Context, stack: &Stack) -> Result<()> {
        let input = ValueInput { is_secret: self.secret, keep_newline: self.raw };
        let text = match self.value {
            Some(value) => value,
            None => input.read(context).await?,
        };
        if !self.secret && !self.plaintext && looks_like_a_secret(&self.key, &text) {
            return Err(Error::other(format!(
                "config value for '{}' looks like a secret",
                self.key
            ))
            .with_hint("add --secret to encrypt it, or --plaintext to store it as it is"));
        }
        let value = match self.kind {
            _ if self.secret => NewValue::Secret(text),
            Some(kind) => NewValue::Data(kind.parse(&self.key, text)?),
            None => NewValue::Text(text),
        };
        stack.set_config(vec![(self.style.key(self.key), value)]).await
    }
}

impl Kind {
    fn parse(self, key: &str, text: String) -> Result<Json> {
        let (parsed, expected) = match self {
            Self::String => return Ok(text.into()),
            Self::Bool => (go_bool(&text).map(Json::from), "true or false"),
            Self::Int => (text.parse::<i64>().ok().map(Json::from), "an integer"),
            Self::Float => {
                (text.parse().ok().and_then(Number::from_f64).map(Json::from), "a number")
            }
        };
        parsed.ok_or_else(|| Error::other(format!("the value for '{key}' is not {expected}")))
    }
}

impl SetAllArgs {
    pub(super) async fn run(self, stack: &Stack) -> Result<()> {
        let mut values = self.json.as_deref().map_or(Ok(Vec::new()), values_in_json)?;
        for pair in &self.plaintext {
            let (key, value) = split_pair(pair)?;
            values.push((self.style.key(key), NewValue::Text(value.to_owned())));
        }
        for pair in &self.secret {
            let (key, value) = split_pair(pair)?;
            values.push((self.style.key(key), NewValue::Secret(value.to_owned())));
        }
        stack.set_config(values).await
    }
}

/// A key with `=` in it goes in quotes.
pub(in crate::cli) fn split_pair(pair: &str) -> Result<(&str, &str)> {
    let split = match pair.split_at_checked(1) {
        Some((quote @ ("\"" | "'"), rest)) => rest.split_once(&format!("{quote}=")),
        _ => pair.split_once('='),
    };
    split.ok_or_else(|| Error::other("config value must be in the form [key]=[value]"))
}

/// A secret list or map is encrypted whole, as its JSON text, which is what a program gets.
fn values_in_json(text: &str) -> Result<Vec<(ConfigKey, NewValue)>> {
    // The parser's own message could quote a secret.
    let given: BTreeMap<String, ValueJson> = serde_json::from_str(text).map_err(|error| {
        Error::other(format!(
            "cannot read --json, from line {}, column {}",
            error.line(),
            error.column()
        ))
        .with_hint(r#"write {"<key>": {"value": "<text>", "secret": false}}"#)
    })?;
    let convert = |(key, given): (String, ValueJson)| {
        let text = given.value.ok_or_else(|| {
            Error::other(format!("{key:?} has no value in --json"))
                .with_hint("`plumb config --json --show-secrets` includes the secrets")
        })?;
        let value = match given.object_value {
            _ if given.secret => NewValue::Secret(text),
            // The text has large integers exactly, where Pulumi's `objectValue` rounds them.
            Some(object) => NewValue::Data(text.parse().unwrap_or(object)),
            None => NewValue::Text(text),
        };
        Ok((ConfigKey::Name(key), value))
    };
    given.into_iter().map(convert).collect()
}

/// How to read a value that the command line does not give.
pub(in crate::cli) struct ValueInput {
    pub is_secret: bool,
    pub keep_newline: bool,
}

impl ValueInput {
    /// From stdin, or from a prompt if that is a terminal.
    pub async fn read(self, context: &Context) -> Result<String> {
        if context.is_interactive() {
            let echo = if self.is_secret { Echo::Hidden } else { Echo::Shown };
            return prompt::ask("value:".into(), echo).await;
        }
        if io::stdin().is_terminal() {
            return Err(Error::new(
                ErrorKind::Usage,
                "no value was given, and nobody can be asked",
            ));
        }
        let text = blocking::run(|| input::read_stdin_text(Limit::WRITTEN)).await?;
        // The value was taken for a flag, or an empty variable stood in its place.
        if text.is_empty() {
            let error = Error::new(ErrorKind::Usage, "no value was given, and stdin is empty");
            return Err(error.with_hint(
                "a value that starts with a dash goes after `--`; write '' for an empty one",
            ));
        }
        if self.keep_newline {
            return Ok(text);
        }
        let line = text.strip_suffix("\r\n").or(text.strip_suffix('\n'));
        Ok(line.unwrap_or(&text).to_owned())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pair_splits_at_its_first_equals_sign_outside_quotes() {
        assert_eq!(split_pair("a=b=c"), Ok(("a", "b=c")));
        assert_eq!(split_pair("'a=b'=c"), Ok(("a=b", "c")));
        assert_eq!(split_pair("é="), Ok(("é", "")));
        assert!(split_pair("").is_err());
    }
}
