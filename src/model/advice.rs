//! Makes the commands that a message advises act where the command that printed it did.

/// What the user named, and advice must name again. All is empty if they relied on the defaults.
#[derive(Clone, Debug)]
pub(crate) struct AdviceScope {
    pub stack: Option<String>,
    pub folder: Option<String>,
    pub config_file: Option<String>,
}

/// The commands that act on no stack.
const STACKLESS: [&str; 7] = ["demo", "env", "install", "login", "new", "package", "plugin"];

impl AdviceScope {
    pub const NONE: Self = Self { stack: None, folder: None, config_file: None };

    /// `text`, with each `plumb …` between backticks completed.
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

    /// `command`, followed by the flags that it lacks.
    pub fn complete(&self, command: &str) -> String {
        let mut completed = command.to_owned();
        let words = shlex::split(command).unwrap_or_default();
        let words: Vec<_> = words.iter().map(String::as_str).collect();
        let names_stack = match words[..] {
            [] | [_, "--help"] => return completed,
            [_, "stack", "ls" | "select", ..] => true,
            [_, "stack", "init" | "rm", name, ..] | [_, "cancel", name, ..] => {
                !name.starts_with('-')
            }
            [_, command, ..] => STACKLESS.contains(&command),
            [_] => false,
        };
        let has = |flags: &[&str]| {
            words.iter().any(|word| flags.contains(&word.split('=').next().unwrap_or(word)))
        };
        let mut flags = Vec::new();
        if !names_stack && !has(&["-s", "--stack", "--source"]) {
            flags.extend([("--stack", &self.stack), ("--config-file", &self.config_file)]);
        }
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
pub(crate) fn shell_word(text: impl std::fmt::Display) -> String {
    let text = text.to_string().replace('\0', "");
    shlex::try_quote(&text).unwrap_or_default().into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn advice_gets_only_the_flags_that_it_lacks_and_can_use() {
        let scope = AdviceScope {
            stack: Some("prod".into()),
            folder: Some("my shop".into()),
            config_file: None,
        };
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
        assert_eq!(AdviceScope::NONE.apply("run `plumb up`"), "run `plumb up`");
    }
}
