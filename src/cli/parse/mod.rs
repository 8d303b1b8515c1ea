//! Reads a command line that was written for Pulumi.

mod line;
mod missing;
mod secrets;
mod variables;

use std::ffi::OsString;

use clap::error::{ContextKind, ContextValue, Error, ErrorKind};
use clap::{Arg, Command, Parser};

use self::line::Line;
use self::missing::name_what_is_missing;
use self::secrets::SecretLine;
use self::variables::{Lookup, VariableFlags};
use crate::model::{go_bool, is_truthy};

pub(super) fn parse<T: Parser>(words: Vec<OsString>) -> Result<T, Error> {
    parse_with(words, &|name| Some(std::env::var_os(name)?.to_string_lossy().into_owned()))
}

fn parse_with<T: Parser>(mut words: Vec<OsString>, variables: Lookup) -> Result<T, Error> {
    let root = T::command();
    let line = Line::read(&root, &words);
    let secret_line = SecretLine::of(&line);
    if let Some(secret_line) = &secret_line {
        secret_line.check()?;
    }
    let from_variables = VariableFlags::read(&line, variables)?;
    let start = line.start.min(words.len());
    words.splice(start..start, from_variables.words.into_iter().map(OsString::from));

    let mut error = loop {
        match T::try_parse_from(&words) {
            Ok(parsed) => return Ok(parsed),
            Err(error) if rewrite_switch(&root, &error, &mut words) => {}
            Err(error) => break error,
        }
    };
    let flag = error.get(ContextKind::InvalidArg).map(ToString::to_string).unwrap_or_default();
    if let Some(reason) = std::error::Error::source(&error).filter(|_| flag.starts_with("--color"))
    {
        // Scripts look for Pulumi's words right after `error:`.
        return Err(Error::raw(error.kind(), format!("{reason}\n")));
    }
    if !from_variables.variables.is_empty() {
        let tip = format!("flags were also set by {}", from_variables.variables.join(", "));
        error.insert(ContextKind::Suggested, ContextValue::StyledStrs(vec![tip.into()]));
    }
    Err(match secret_line {
        Some(secret_line) => secret_line.conceal(error),
        None => name_what_is_missing(error, line.command()),
    })
}

/// Pulumi takes `--switch=true` and `--switch=false`. Rewrites the one that `error` is about.
fn rewrite_switch(root: &Command, error: &Error, words: &mut Vec<OsString>) -> bool {
    let (ErrorKind::TooManyValues, Some(flag), Some(value)) =
        (error.kind(), error.get(ContextKind::InvalidArg), error.get(ContextKind::InvalidValue))
    else {
        return false;
    };
    let written = OsString::from(format!("{flag}={value}"));
    let Some(position) = words.iter().position(|word| *word == written) else { return false };
    match go_bool(&value.to_string()) {
        Some(true) => words[position] = flag.to_string().into(),
        Some(false) => {
            // The last mention wins, so `--yes --yes=false` is no.
            let earlier = without_switch(root, &words[..position], &flag.to_string());
            words.splice(..=position, earlier);
        }
        None => return false,
    }
    true
}

/// Takes out each mention of a switch: by its name, by its letter, and as one letter of several.
fn without_switch(root: &Command, words: &[OsString], flag: &str) -> Vec<OsString> {
    let command = words.iter().fold(root, |at, word| at.find_subcommand(word).unwrap_or(at));
    let switches = || {
        let all = command.get_arguments().chain(root.get_arguments());
        all.filter(|argument| !argument.get_action().takes_values())
    };
    let name = flag.strip_prefix("--");
    let letter = switches().find(|switch| switch.get_long() == name).and_then(Arg::get_short);
    let without_letter = |word: &OsString| {
        let letters = word.to_str()?.strip_prefix('-')?;
        // The first other letter takes what follows as its value.
        let value = letters.trim_start_matches(|it| switches().any(|s| s.get_short() == Some(it)));
        let (before, after) = letters[..letters.len() - value.len()].split_once(letter?)?;
        Some(format!("-{before}{}{value}", after.replace(letter?, "")))
    };
    let mut kept = Vec::new();
    for word in words.iter().filter(|word| *word != flag) {
        match without_letter(word) {
            Some(rest) if rest == "-" => {}
            Some(rest) => kept.push(rest.into()),
            None => kept.push(word.clone()),
        }
    }
    kept
}

/// Parses a switch that an environment variable can set.
pub(super) fn truthy(text: &str) -> Result<bool, std::convert::Infallible> {
    Ok(is_truthy(text))
}

#[cfg(test)]
mod tests;
