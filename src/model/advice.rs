//! Makes the commands that a message advises act where the command that printed it did.

use std::path::Path;

use parking_lot::Mutex;

use super::Error;

/// What the user named, and advice must name again. Only the command line sets it.
static SCOPE: Mutex<Scope> = Mutex::new(Scope { stack: None, folder: None, config_file: None });

#[derive(Clone, Default)]
pub struct Scope {
    stack: Option<String>,
    folder: Option<String>,
    config_file: Option<String>,
}

pub fn name_stack(name: &str) {
    SCOPE.lock().stack = Some(name.to_owned());
}

pub fn name_folder(folder: &Path) {
    SCOPE.lock().folder = Some(folder.display().to_string());
}

pub fn name_config_file(file: Option<&Path>) {
    SCOPE.lock().config_file = file.map(|file| file.display().to_string());
}

/// For one of several stacks that a command works on. Without a name, it is the command's own.
pub fn for_stack(name: Option<&str>, config_file: Option<&Path>) -> Scope {
    let mut scope = SCOPE.lock().clone();
    if let Some(name) = name {
        scope.stack = Some(name.to_owned());
        scope.config_file = config_file.map(|file| file.display().to_string());
    }
    scope
}

/// For a stack whose project is in `folder`, below the command's own.
pub fn for_member(name: &str, folder: &Path) -> Scope {
    let mut scope = for_stack(Some(name), None);
    if folder != Path::new(".") {
        let start = Path::new(scope.folder.as_deref().unwrap_or_default());
        scope.folder = Some(start.join(folder).display().to_string());
    }
    scope
}

/// `text`, with each command between backticks completed.
pub fn scoped(text: &str) -> String {
    SCOPE.lock().apply(text)
}

/// A whole command line, followed by the flags that it lacks.
pub fn command(line: &str) -> String {
    SCOPE.lock().complete(line)
}

/// The commands that act on no stack.
const STACKLESS: [&str; 7] = ["demo", "env", "install", "login", "new", "package", "plugin"];

impl Scope {
    pub fn apply(&self, text: &str) -> String {
        let mut scoped = String::new();
        let mut rest = text;
        while let Some((before, quoted)) = rest.split_once("`plumb ")
            && let Some((arguments, after)) = quoted.split_once('`')
        {
            let command = self.complete(&format!("plumb {arguments}"));
            scoped.extend([before, "`", &command, "`"]);
            rest = after;
        }
        scoped + rest
    }

    pub fn apply_to_error(&self, error: &Error) -> Error {
        let scoped = Error::new(error.kind(), self.apply(error.message()));
        match error.hint() {
            Some(hint) => scoped.with_hint(self.apply(hint)),
            None => scoped,
        }
    }

    fn complete(&self, command: &str) -> String {
        let mut completed = command.to_owned();
        let words = shlex::split(command).unwrap_or_default();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let has = |flags: &[&str]| {
            words.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
        };
        let config_file = ("--config-file", &self.config_file);
        let mut flags = match words[..] {
            [] | [_, "--help"] => return completed,
            [_, "stack", "ls" | "select", ..] => vec![],
            [_, command, ..] if STACKLESS.contains(&command) => vec![],
            [_, "stack", "init", name, ..] if !name.starts_with('-') => vec![config_file],
            [_, "stack", "rm", name, ..] | [_, "cancel", name, ..] if !name.starts_with('-') => {
                vec![]
            }
            _ if has(&["-s", "--stack", "--source"]) => vec![],
            _ => vec![("--stack", &self.stack), config_file],
        };
        flags.push(("--cwd", &self.folder));
        for (flag, value) in flags {
            if let Some(value) = value
                && !has(&[flag])
            {
                // Otherwise the value would be taken for a flag.
                let separator = if value.starts_with('-') { "=" } else { " " };
                completed.extend([" ", flag, separator, &shell_word(value)]);
            }
        }
        completed
    }
}

/// For a command that the user is told to run.
pub fn shell_word(text: impl std::fmt::Display) -> String {
    let text = text.to_string().replace('\0', "");
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_gets_only_the_flags_that_it_lacks_and_can_use() {
        let scope =
            Scope { stack: Some("prod".into()), folder: Some("my shop".into()), config_file: None };
        for (advice, added) in [
            ("plumb cancel", " --stack prod --cwd 'my shop'"),
            ("plumb stack rm --force", " --stack prod --cwd 'my shop'"),
            ("plumb stack rm old", " --cwd 'my shop'"),
            ("plumb refresh --stack other", " --cwd 'my shop'"),
            ("plumb stack ls", " --cwd 'my shop'"),
            ("plumb install", " --cwd 'my shop'"),
            ("plumb --help", ""),
        ] {
            assert_eq!(
                scope.apply(&format!("`a`, `{advice}`.")),
                format!("`a`, `{advice}{added}`.")
            );
        }
        assert_eq!(scope.apply("`plumb up"), "`plumb up");
    }
}
