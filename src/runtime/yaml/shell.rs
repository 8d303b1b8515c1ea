//! Puts values into a shell script so that each stays text, by reading the script up to its place.
//!
//! A value without special characters is put in as it is, so a harmless script does not change.

pub enum Piece {
    /// Written by the program's author.
    Code(String),
    Output(String),
}

/// Where a value stands that cannot be made safe, in words that follow "it stands".
type Refusal = &'static str;

const SHELLS: [&str; 6] = ["sh", "ash", "bash", "dash", "ksh", "zsh"];
const WORD_ENDS: &str = " \t\n;&|()<>";

/// Whether an interpreter is a POSIX shell that takes a script as its next argument.
pub fn is_shell(words: &[&str]) -> bool {
    let mut names = words.iter().map(|word| word.rsplit('/').next().unwrap_or_default());
    let program = names.find(|name| !matches!(*name, "env" | "sudo"));
    let takes_script = words.last().is_some_and(|it| it.starts_with('-') && it.contains('c'));
    takes_script && program.is_some_and(|name| SHELLS.contains(&name))
}

/// For a language whose quoting is not known here.
pub fn unquoted(pieces: &[Piece]) -> Result<String, Refusal> {
    let text = |piece: &Piece| match piece {
        Piece::Output(text) if !is_plain(text) => Err("where no shell reads it"),
        Piece::Code(text) | Piece::Output(text) => Ok(text.clone()),
    };
    pieces.iter().map(text).collect()
}

pub fn quoted(pieces: &[Piece]) -> Result<String, Refusal> {
    let mut tokens = Vec::new();
    for piece in pieces {
        match piece {
            Piece::Code(code) => tokens.extend(code.chars().map(Token::Char)),
            Piece::Output(text) => tokens.push(Token::Output(text)),
        }
    }
    Writer::new(&tokens, Context::Words).run()
}

/// Whether the shell gives none of its characters a meaning.
fn is_plain(text: &str) -> bool {
    let is_letter = |c: char| c.is_alphanumeric() || "_-./:,+@%=~#^".contains(c);
    text.chars().all(is_letter)
        && !text.starts_with(['=', '~', '#', '^'])
        && !text.contains("=~")
        && !text.contains(":~")
}

fn is_in_name(c: char) -> bool {
    c.is_ascii_alphanumeric() || c == '_'
}

#[derive(Clone, Copy, PartialEq)]
enum Token<'p> {
    Char(char),
    Output(&'p str),
}

#[derive(Clone, Copy, PartialEq)]
enum Context {
    /// The script itself, or what is in `(` and `)`.
    Words,
    /// In `$(` and `)`.
    Substitution,
    SingleQuotes,
    DoubleQuotes,
    Comment,
    /// The text of a here-document whose delimiter is not quoted.
    Document,
    Backquotes,
    /// In `${` and `}`.
    Parameter,
    /// One for each open bracket of `((`.
    Arithmetic,
}

struct Document {
    delimiter: String,
    is_quoted: bool,
    strips_tabs: bool,
}

struct Writer<'t> {
    rest: &'t [Token<'t>],
    script: String,
    outermost: Context,
    nested: Vec<Context>,
    /// The here-documents that start on the next line.
    documents: Vec<Document>,
    at_word_start: bool,
    /// Something was passed that shells read in different ways, or that takes a parser to read.
    is_unsure: bool,
}

impl<'t> Writer<'t> {
    fn new(rest: &'t [Token<'t>], outermost: Context) -> Self {
        Self {
            rest,
            script: String::new(),
            outermost,
            nested: Vec::new(),
            documents: Vec::new(),
            at_word_start: true,
            is_unsure: false,
        }
    }

    fn run(mut self) -> Result<String, Refusal> {
        while let [token, rest @ ..] = self.rest {
            self.rest = rest;
            match *token {
                Token::Char(c) => {
                    self.script.push(c);
                    self.read(c)?;
                }
                Token::Output(text) => self.insert(text)?,
            }
        }
        Ok(self.script)
    }

    fn context(&self) -> Context {
        self.nested.last().copied().unwrap_or(self.outermost)
    }

    fn insert(&mut self, text: &str) -> Result<(), Refusal> {
        let is_inside = |context| self.nested.contains(&context);
        let in_single_quotes = || text.replace('\'', r"'\''");
        let written = match self.context() {
            Context::Words | Context::Substitution if text.is_empty() && self.at_word_start => {
                "''".to_owned()
            }
            _ if is_plain(text) => text.to_owned(),
            _ if self.is_unsure => return Err("after shell syntax that plumb cannot follow"),
            _ if is_inside(Context::Backquotes) => return Err("in backquotes"),
            _ if is_inside(Context::Parameter) => return Err("in a parameter's braces"),
            _ if is_inside(Context::Arithmetic) => return Err("in arithmetic"),
            Context::Comment if text.contains('\n') => return Err("in a comment"),
            Context::Comment => text.to_owned(),
            Context::SingleQuotes => in_single_quotes(),
            Context::DoubleQuotes => escape(text, "\\$`\""),
            Context::Document => escape(text, "\\$`"),
            _ => format!("'{}'", in_single_quotes()),
        };
        self.script.push_str(&written);
        self.at_word_start = false;
        Ok(())
    }

    /// Follows the author's code past `c`, which has been written.
    fn read(&mut self, c: char) -> Result<(), Refusal> {
        let at_word_start = std::mem::take(&mut self.at_word_start);
        match (self.context(), c) {
            (Context::Comment, '\n') => {
                self.nested.pop();
                return self.read(c);
            }
            (Context::SingleQuotes, '\'')
            | (Context::DoubleQuotes, '"')
            | (Context::Backquotes, '`')
            | (Context::Parameter, '}')
            | (Context::Arithmetic | Context::Substitution, ')') => {
                self.nested.pop();
            }
            (Context::Comment | Context::SingleQuotes, _) => {}
            (_, '\\') => match self.rest.first() {
                Some(Token::Output(_)) => return Err("after a backslash"),
                _ if self.take("\n") => self.at_word_start = at_word_start,
                _ => {
                    self.take_if(|_| true);
                }
            },
            (Context::Backquotes, _) => {}
            (_, '`') => self.nested.push(Context::Backquotes),
            (_, '$') => self.read_expansion()?,
            (Context::DoubleQuotes | Context::Document, _) => {}
            (_, '"') => self.nested.push(Context::DoubleQuotes),
            (Context::Parameter | Context::Arithmetic, '\'') => self.is_unsure = true,
            (Context::Arithmetic, '(') => self.nested.push(Context::Arithmetic),
            (Context::Parameter | Context::Arithmetic, _) => {}
            (Context::Words | Context::Substitution, _) => self.read_words(c, at_word_start)?,
        }
        Ok(())
    }

    fn read_words(&mut self, c: char, at_word_start: bool) -> Result<(), Refusal> {
        let is_substituted = self.nested.contains(&Context::Substitution);
        match c {
            '\'' => self.nested.push(Context::SingleQuotes),
            '#' if at_word_start => self.nested.push(Context::Comment),
            '(' if self.take("(") => self.nested.extend([Context::Arithmetic; 2]),
            '(' => self.nested.push(Context::Words),
            ')' => {
                self.nested.pop();
            }
            '<' if self.take("<<") => {}
            '<' if self.take("<") => self.read_delimiter(),
            // Its patterns close brackets that were never opened.
            'c' if at_word_start && is_substituted && self.take("ase") => {
                self.is_unsure |= self.take_if(|c| c == ' ' || c == '\t').is_some();
            }
            '\n' => {
                for document in std::mem::take(&mut self.documents) {
                    self.read_document(&document)?;
                }
            }
            _ => {}
        }
        self.at_word_start = WORD_ENDS.contains(c);
        Ok(())
    }

    /// What follows a `$`.
    fn read_expansion(&mut self) -> Result<(), Refusal> {
        let is_bare = matches!(self.context(), Context::Words | Context::Substitution);
        match self.rest.first() {
            Some(Token::Output(_)) => return Err("after a dollar sign"),
            // `$'...'` and `$[...]` mean something to some shells only.
            Some(Token::Char('[')) => self.is_unsure = true,
            Some(Token::Char('\'')) if is_bare => self.is_unsure = true,
            _ if self.take("((") => self.nested.extend([Context::Arithmetic; 2]),
            _ if self.take("(") => {
                self.nested.push(Context::Substitution);
                self.at_word_start = true;
            }
            _ if self.take("{") => self.nested.push(Context::Parameter),
            _ if self.take_if(|c| c == '$' || c.is_ascii_digit()).is_some() => {}
            _ if self.take_if(is_in_name).is_some() => return self.read_name(is_bare),
            _ => {}
        }
        Ok(())
    }

    /// The rest of a variable's name, which a value must not make longer.
    fn read_name(&mut self, is_bare: bool) -> Result<(), Refusal> {
        while self.take_if(is_in_name).is_some() {}
        match self.rest.first() {
            Some(Token::Output(text)) if text.is_empty() || text.starts_with(is_in_name) => {
                if !is_bare && self.context() != Context::DoubleQuotes {
                    return Err("right after a variable's name");
                }
                self.script.push_str("\"\"");
            }
            _ => {}
        }
        Ok(())
    }

    /// What follows a `<<`.
    fn read_delimiter(&mut self) {
        let strips_tabs = self.take("-");
        while self.take_if(|c| c == ' ' || c == '\t').is_some() {}
        let mut word = String::new();
        while let Some(c) = self.take_if(|c| !WORD_ENDS.contains(c)) {
            word.push(c);
        }
        let is_cut_short = ['\'', '"'].iter().any(|quote| word.matches(*quote).count() % 2 == 1)
            || matches!(self.rest.first(), Some(Token::Output(_)));
        self.is_unsure |= is_cut_short;
        let delimiter = word.replace(['\'', '"', '\\'], "");
        self.documents.push(Document { is_quoted: delimiter != word, delimiter, strips_tabs });
    }

    fn read_document(&mut self, document: &Document) -> Result<(), Refusal> {
        let mut length = 0;
        let mut last_line: &[Token<'_>] = &[];
        for line in self.rest.split_inclusive(|token| *token == Token::Char('\n')) {
            if document.ends_at(line)? {
                last_line = line;
                break;
            }
            length += line.len();
        }
        let body = &self.rest[..length];
        let has_special = body.iter().any(|it| matches!(it, Token::Output(it) if !is_plain(it)));
        if has_special && self.is_unsure {
            return Err("after shell syntax that plumb cannot follow");
        }
        if document.is_quoted {
            self.script.push_str(&as_written(body));
        } else {
            let text = Writer::new(body, Context::Document).run()?;
            // A backslash joins two lines before the shell looks for the delimiter.
            self.is_unsure |= body.ends_with(&[Token::Char('\\'), Token::Char('\n')]);
            if text.replace("\\\n", "").lines().any(|line| document.is_delimiter(line)) {
                return Err("in a here-document that it would end");
            }
            self.script.push_str(&text);
        }
        self.script.push_str(&as_written(last_line));
        self.rest = &self.rest[length + last_line.len()..];
        Ok(())
    }

    /// Writes and passes `code`, if that is what comes next.
    fn take(&mut self, code: &str) -> bool {
        let tokens = Vec::from_iter(code.chars().map(Token::Char));
        let Some(rest) = self.rest.strip_prefix(&tokens[..]) else { return false };
        self.rest = rest;
        self.script.push_str(code);
        true
    }

    fn take_if(&mut self, test: impl Fn(char) -> bool) -> Option<char> {
        match self.rest {
            [Token::Char(c), rest @ ..] if test(*c) => {
                self.rest = rest;
                self.script.push(*c);
                Some(*c)
            }
            _ => None,
        }
    }
}

impl Document {
    /// Whether this line of the script is the last. Only the author's own line may be.
    fn ends_at(&self, line: &[Token<'_>]) -> Result<bool, Refusal> {
        let text = as_written(line);
        if !line.iter().any(|token| matches!(token, Token::Output(_))) {
            return Ok(self.is_delimiter(text.trim_end_matches('\n')));
        }
        // Inside `$(`, some shells take the delimiter with a bracket after it.
        let is_end = |line: &str| self.is_delimiter(line.split(')').next().unwrap_or(line));
        if text.split_terminator('\n').any(is_end) {
            return Err("in a here-document that it would end");
        }
        if self.strips_tabs && text.contains("\n\t") {
            return Err("in a here-document that would strip its tabs");
        }
        Ok(false)
    }

    fn is_delimiter(&self, line: &str) -> bool {
        self.delimiter == if self.strips_tabs { line.trim_start_matches('\t') } else { line }
    }
}

fn as_written(tokens: &[Token<'_>]) -> String {
    let mut text = String::new();
    for token in tokens {
        match token {
            Token::Char(c) => text.push(*c),
            Token::Output(output) => text.push_str(output),
        }
    }
    text
}

fn escape(text: &str, special: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if special.contains(c) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

#[cfg(test)]
mod tests {
    use std::process::Command;

    use super::*;

    /// `@` in the code stands for the value.
    fn script(code: &str, value: &str) -> Result<String, Refusal> {
        let pieces =
            code.split('@').flat_map(|it| [Piece::Output(value.into()), Piece::Code(it.into())]);
        quoted(&Vec::from_iter(pieces.skip(1)))
    }

    #[test]
    fn real_shells_get_the_value_as_it_is() {
        let places = [
            "printf '<%s>' @",
            "printf '<%s>' \"@\"",
            "printf '<%s>' '@'",
            "x=@; printf '<%s>' \"$x\"",
            "# it's\nprintf '<%s>' \\\n @ # \"",
            "printf %s \"$(printf '<%s>' @)\"",
            "printf %s \"$( (printf '<%s>' \"@\") )\"",
            ": $((1 << (2))) ${x:-\"}\"} `: \\`:\\``; printf '<%s>' a#b'' >/dev/null; printf '<%s>' @",
            "x=; printf '<%s>' \"$x@\"",
            "case a in a) printf '<%s>' @;; esac",
            "cat <<END\n<@>\nEND",
            "cat <<'END'\n<@>\nEND",
            "cat <<END\n$(printf '<%s>' @)\nEND",
            "cat >/dev/null <<-END\n\tit's\n\tEND\nprintf '<%s>' @",
        ];
        let values =
            ["", "plain", "a  b", "~", "*", "#", "it's \"$(echo x)\" `echo y` $0 \\ ; é\n\\"];
        for shell in ["sh", "bash"] {
            for place in places {
                for value in values {
                    let script = script(place, value).unwrap();
                    let printed = Command::new(shell).args(["-c", &script]).output().unwrap();
                    let printed = String::from_utf8(printed.stdout).unwrap();
                    assert_eq!(printed.trim_end(), format!("<{value}>"), "{shell}: {script}");
                }
            }
        }
    }

    #[test]
    fn a_harmless_value_leaves_the_script_as_it_was() {
        for (code, value) in [
            ("a @ \"@\" '@' `a @` ${x:-@} $((@))", "arn:aws:s3:::my-bucket/é_1.txt"),
            ("a \"@\" '@' # @", "two words; *"),
        ] {
            assert_eq!(script(code, value).unwrap(), code.replace('@', value));
        }
    }

    #[test]
    fn what_cannot_be_quoted_is_refused() {
        for code in [
            "a `b @`",
            "a ${x:-\"@\"}",
            "a $((@))",
            "a # @",
            "a \\@",
            "a $@",
            "a $'@'",
            "a \"$(case b in b) c @;; esac)\"",
            "cat <<END\n@\nEND",
            "cat <<'END'\n@\nEND",
        ] {
            assert!(script(code, "x\nEND\ny").is_err(), "{code}");
        }
        assert!(unquoted(&[Piece::Output("a b".into())]).is_err());
        assert!(is_shell(&["/usr/bin/env", "bash", "-euo", "pipefail", "-c"]));
        assert!(!is_shell(&["python3", "-c"]) && !is_shell(&["ssh", "host", "sh", "-c"]));
    }
}
