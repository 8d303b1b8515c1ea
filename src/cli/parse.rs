//! Reads a command line that was written for Pulumi.

use std::ffi::OsString;

use clap::error::{ContextKind, Error, ErrorKind};
use clap::{Arg, Command, Parser};

use crate::model::{go_bool, is_truthy, printable};

const CLOUD_ONLY: &str = "it manages Pulumi Cloud itself; use the `pulumi` command or the website";

/// Pulumi's commands and flags that plumb lacks, with what to do instead. `*` ends a prefix.
const MISSING: &[(&[&str], &str)] = &[
    (&["org", "project", "deployment", "api", "insights", "schedule", "webhook"], CLOUD_ONLY),
    (&["template", "--teams", "--oidc-*"], CLOUD_ONLY),
    (&["policy"], "pass a local policy pack to --policy-pack"),
    (&["console"], "`plumb` without a command opens plumb's own console"),
    (&["watch", "logs", "convert", "schema", "do"], "use the `pulumi` command, on the same stack"),
    (&["neo", "--neo*"], "plumb has no assistant"),
    (&["edit"], "edit the file that `plumb stack export` writes, then `plumb stack import` it"),
    (&["drift"], "`plumb drift` compares the state with the cloud"),
    (&["migrate"], "use `plumb stack export --show-secrets` and `plumb stack import`"),
    (&["events", "replay-events"], "keep a run's events with --event-log"),
    (&["--remote*", "--suppress-stream-logs"], "plumb runs operations on this machine only"),
    (&["--attach-debugger"], "attach to a provider with PULUMI_DEBUG_PROVIDERS"),
    (&["--disable-integrity-checking"], "`plumb state repair` mends an invalid state"),
    (&["--skip-config-validation"], "make the config agree with the types in Pulumi.yaml"),
    (&["--override-env"], "name the other environment in a file given to --config-file"),
    (&["--generate-resources"], "list the resources in a file given to --file"),
    (&["rotate", "referrer", "open-request", "--draft"], "use `pulumi env` on Pulumi Cloud"),
    (&["--lifetime"], "what an environment on Pulumi Cloud issues lasts two hours"),
    (&["--default-org"], "set PULUMI_DEFAULT_ORGANIZATION"),
    (&["--use-language-version-tools"], "put the version that the project needs on the PATH"),
    (&["--runtime-options"], "add them under `runtime` in the new Pulumi.yaml"),
    (&["--insecure"], "add the server's certificate to the system's trust store"),
    (&["--tracing*", "--otel-traces", "--profiling", "--memprofilerate"], "use --verbose"),
    (&["view-trace", "convert-trace"], "use --verbose"),
];

pub(super) fn parse<T: Parser>(mut words: Vec<OsString>) -> Result<T, Error> {
    loop {
        match T::try_parse_from(&words) {
            Ok(parsed) => return Ok(parsed),
            Err(error) if settle_switch(&T::command(), &error, &mut words) => {}
            Err(error) => return Err(name_what_is_missing(error)),
        }
    }
}

/// Pulumi takes `--switch=true` and `--switch=false`. Rewrites the one that `error` is about.
fn settle_switch(root: &Command, error: &Error, words: &mut Vec<OsString>) -> bool {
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
    let rest_of = |word: &OsString| {
        let letters = word.to_str()?.strip_prefix('-')?;
        // The first other letter takes what follows as its value.
        let value = letters.trim_start_matches(|it| switches().any(|s| s.get_short() == Some(it)));
        let (before, after) = letters[..letters.len() - value.len()].split_once(letter?)?;
        Some(format!("-{before}{}{value}", after.replace(letter?, "")))
    };
    let kept = words.iter().filter(|word| *word != flag).filter_map(|word| match rest_of(word) {
        Some(rest) => (rest != "-").then(|| rest.into()),
        None => Some(word.clone()),
    });
    kept.collect()
}

fn name_what_is_missing(error: Error) -> Error {
    let word = match error.kind() {
        ErrorKind::UnknownArgument => error.get(ContextKind::InvalidArg),
        ErrorKind::InvalidSubcommand => error.get(ContextKind::InvalidSubcommand),
        _ => None,
    };
    let Some(word) = word.map(ToString::to_string) else { return error };
    let matches = |name: &&str| match name.strip_suffix('*') {
        Some(prefix) => word.starts_with(prefix),
        None => word == *name,
    };
    match MISSING.iter().find(|(names, _)| names.iter().any(matches)) {
        Some((_, instead)) => {
            let word = printable(&word);
            let message = format!("plumb does not have Pulumi's `{word}`\nhint: {instead}\n");
            Error::raw(error.kind(), message)
        }
        None => error,
    }
}

/// Parses a switch that an environment variable can set.
pub(super) fn truthy(text: &str) -> Result<bool, std::convert::Infallible> {
    Ok(is_truthy(text))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[derive(Debug, Parser)]
    #[command(args_override_self = true)]
    struct Flags {
        #[arg(short, long)]
        yes: bool,
        #[arg(short, long)]
        force: bool,
        #[arg(short, long)]
        message: Option<String>,
    }

    fn flags(line: &str) -> Result<Flags, Error> {
        parse(line.split(' ').map(OsString::from).collect())
    }

    #[test]
    fn a_switch_takes_true_or_false() {
        let lines = ["x --yes=true", "x --yes=False", "x --yes --yes=0", "x --yes=false --yes"];
        assert_eq!(lines.map(|line| flags(line).unwrap().yes), [true, false, false, true]);
        assert_eq!(flags("x --message=false").unwrap().message.as_deref(), Some("false"));
        assert!(flags("x --yes=perhaps").is_err());
    }

    #[test]
    fn false_also_overrules_the_letter() {
        let Flags { yes, force, message } = flags("x -y -fymy --yes=false").unwrap();
        assert_eq!((yes, force, message.as_deref()), (false, true, Some("y")));
    }

    #[test]
    fn a_missing_flag_is_named() {
        let refusal = flags("x --remote-env=A=b").unwrap_err().to_string();
        assert!(refusal.contains("plumb does not have Pulumi's `--remote-env`"), "{refusal}");
    }
}
