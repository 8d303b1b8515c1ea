//! Does what an operator does with advice: pastes it into a shell, and answers yes.

use std::env;
use std::path::Path;

use regex::Regex;

use crate::support::{Outcome, PLUMB, Running, Sandbox};

/// Flags that only say where a command acts.
const PLACES: [&str; 5] = ["--stack", "-s", "--cwd", "-C", "--config-file"];
const GROUPS: [&str; 9] = [
    "stack",
    "state",
    "config",
    "env",
    "package",
    "plugin",
    "stack tag",
    "config env",
    "env version",
];

impl Sandbox {
    /// Runs the command in `said` that has this [`signature`], with `values` for its placeholders.
    #[track_caller]
    pub fn follow(&self, wanted: &str, said: &Outcome, values: &[&str]) -> Outcome {
        let text = format!("{}\n{}", said.stdout, said.stderr);
        let advice = Regex::new(r"(?m)`(plumb[^`]*)`|(?:  |# )((?:\w+=\S+ )?plumb .*)$").unwrap();
        let mut commands =
            advice.captures_iter(&text).map(|it| it.get(1).or(it.get(2)).unwrap().as_str());
        let Some(command) = commands.find(|command| signature(command) == wanted) else {
            panic!("`plumb {wanted}` is not advised: {said}");
        };
        let own_folder = Path::new(PLUMB).parent().unwrap().to_owned();
        let folders = [own_folder].into_iter().chain(env::split_paths(&self.environment()["PATH"]));
        let mut shell = self.tool("/bin/sh");
        shell.args(["-c", &filled(command, values)]);
        shell.env("PATH", env::join_paths(folders).unwrap());
        Running::start(shell.env("PULUMI_SKIP_CONFIRMATIONS", "true")).finish()
    }

    /// Runs `line` with a flag that `said` names, and with its `value` unless that is empty.
    #[track_caller]
    pub fn follow_flag(&self, flag: &str, said: &Outcome, line: &str, value: &str) -> Outcome {
        assert!(said.stdout.contains(flag) || said.stderr.contains(flag), "no {flag}: {said}");
        self.run(&format!("{line} {flag} {value}"))
    }

    /// Runs `line`, which must fail and name `flag`, and then again with it. A value may follow it.
    #[track_caller]
    pub fn retry_with(&self, flag: &str, line: &str) -> Outcome {
        let refused = self.run(line).failure();
        let name = flag.split([' ', '=']).next().unwrap();
        assert!(refused.stdout.contains(name) || refused.stderr.contains(name), "{refused}");
        self.run(&format!("{line} {flag}"))
    }
}

/// A command's subcommands and flags, such as `stack rm --force`.
pub fn signature(command: &str) -> String {
    let words = shlex::split(command).unwrap_or_default();
    let mut words = words.iter().skip_while(|word| *word != "plumb").skip(1);
    let mut path: Vec<&str> = Vec::new();
    let mut flags: Vec<&str> = Vec::new();
    while let Some(word) = words.next() {
        let name = word.split('=').next().unwrap();
        if PLACES.contains(&word.as_str()) {
            words.next();
        } else if word == "--" {
            break;
        } else if word.starts_with('-') {
            if !flags.contains(&name) {
                flags.push(name);
            }
        } else if flags.is_empty() && (path.is_empty() || GROUPS.contains(&path.join(" ").as_str()))
        {
            path.push(name);
        }
    }
    [path, flags].concat().join(" ")
}

/// A word in capitals, which may end a path.
pub fn placeholder(word: &str) -> Option<&str> {
    let end = word.rsplit('.').next()?;
    let is_capitals = end.chars().all(|letter| letter.is_ascii_uppercase() || letter == '/');
    (is_capitals && end.len() > 1).then_some(end)
}

#[track_caller]
fn filled(command: &str, values: &[&str]) -> String {
    let mut values = values.iter();
    let mut words = Vec::new();
    for word in command.split(' ') {
        let Some(name) = placeholder(word) else {
            words.push(word.to_owned());
            continue;
        };
        let value = values.next().unwrap_or_else(|| panic!("no value for {name} in `{command}`"));
        words.push(word.replace(name, &shlex::try_quote(value).unwrap()));
    }
    assert_eq!(values.next(), None, "`{command}` has no place for a value");
    words.join(" ")
}
