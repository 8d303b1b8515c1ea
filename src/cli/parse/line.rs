//! What each word of a command line is taken for, whether or not the line is valid.

use std::ffi::OsString;

use clap::{Arg, Command};

pub struct Line<'c> {
    /// The names of the subcommands, such as `config` and `set`.
    pub path: Vec<&'c str>,
    /// What the last of them takes, with the global flags.
    pub arguments: Vec<&'c Arg>,
    /// The position after the last subcommand.
    pub start: usize,
    /// Without the subcommands and the values of flags.
    pub words: Vec<Word<'c>>,
}

pub struct Word<'c> {
    /// The program's name is at 0.
    pub position: usize,
    pub text: String,
    pub role: Role<'c>,
}

pub enum Role<'c> {
    Positional,
    /// Several, where letters follow one dash.
    Flags(Vec<&'c Arg>),
    Help,
    UnknownFlag,
}

impl<'c> Line<'c> {
    pub fn read(root: &'c Command, words: &[OsString]) -> Self {
        let arguments = root.get_arguments().collect();
        let mut line = Self { path: Vec::new(), arguments, start: 1, words: Vec::new() };
        let mut command = root;
        let mut is_escaped = false;
        let texts = words.iter().map(|word| word.to_string_lossy().into_owned());
        let mut rest = texts.enumerate().skip(1).peekable();
        while let Some((position, text)) = rest.next() {
            if is_escaped {
                line.words.push(Word { position, text, role: Role::Positional });
            } else if text == "--" {
                is_escaped = true;
            } else if is_flag(&text) {
                let (role, awaits_value) = line.read_flags(&text);
                if let Some(flag) = awaits_value {
                    rest.next_if(|(_, next)| !is_flag(next) || flag.is_allow_hyphen_values_set());
                }
                line.words.push(Word { position, text, role });
            } else if let Some(below) = command.find_subcommand(&text)
                && line.positionals().next().is_none()
            {
                command = below;
                line.path.push(below.get_name());
                line.arguments.retain(|argument| argument.is_global_set());
                line.arguments.extend(below.get_arguments());
                line.start = position + 1;
            } else {
                line.words.push(Word { position, text, role: Role::Positional });
            }
        }
        line
    }

    /// With the flag that takes the next word for its value, if there is one.
    fn read_flags(&self, text: &str) -> (Role<'c>, Option<&'c Arg>) {
        let known = || self.arguments.iter().copied();
        let takes_next = |flag: &Arg| takes_value(flag) && !flag.is_require_equals_set();
        if let Some(long) = text.strip_prefix("--") {
            let name = long.split('=').next().unwrap_or(long);
            return match known().find(|flag| long_names(flag).any(|it| it == name)) {
                Some(flag) if name == long && takes_next(flag) => {
                    (Role::Flags(vec![flag]), Some(flag))
                }
                Some(flag) => (Role::Flags(vec![flag]), None),
                None if name == "help" => (Role::Help, None),
                None => (Role::UnknownFlag, None),
            };
        }
        let mut flags = Vec::new();
        for (offset, letter) in text.char_indices().skip(1) {
            let Some(flag) = known().find(|flag| flag.get_short() == Some(letter)) else {
                return (if letter == 'h' { Role::Help } else { Role::UnknownFlag }, None);
            };
            flags.push(flag);
            let ends_word = offset + 1 == text.len();
            if ends_word && takes_next(flag) {
                return (Role::Flags(flags), Some(flag));
            }
            // The rest of the word is its value.
            if takes_value(flag) {
                break;
            }
        }
        (Role::Flags(flags), None)
    }

    /// The first of the subcommands, or nothing.
    pub fn command(&self) -> &'c str {
        self.path.first().copied().unwrap_or_default()
    }

    pub fn has_flag(&self, id: &str) -> bool {
        self.words.iter().any(|word| match &word.role {
            Role::Flags(flags) => flags.iter().any(|flag| flag.get_id() == id),
            _ => false,
        })
    }

    pub fn positionals(&self) -> impl Iterator<Item = &Word<'c>> {
        self.words.iter().filter(|word| matches!(word.role, Role::Positional))
    }
}

pub fn long_names(flag: &Arg) -> impl Iterator<Item = &str> {
    flag.get_long().into_iter().chain(flag.get_all_aliases().unwrap_or_default())
}

pub fn takes_value(flag: &Arg) -> bool {
    flag.get_action().takes_values()
}

fn is_flag(text: &str) -> bool {
    let Some(rest) = text.strip_prefix('-') else { return false };
    let is_number = rest.starts_with(|it: char| it.is_ascii_digit()) && rest.parse::<f64>().is_ok();
    !rest.is_empty() && !is_number
}
