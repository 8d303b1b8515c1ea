//! As much of Python's and JavaScript's words as it takes to find plain values.

use std::ops::Range;

#[derive(Clone, Copy, PartialEq)]
pub enum Language {
    Python,
    JavaScript,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Kind {
    Name,
    Number,
    /// `None` if it has parts that are computed, or escapes that are not read here.
    Text(Option<String>),
    Mark(u8),
}

#[derive(Clone, Debug)]
pub struct Token {
    pub kind: Kind,
    pub range: Range<usize>,
}

impl Token {
    pub fn is(&self, mark: u8) -> bool {
        self.kind == Kind::Mark(mark)
    }

    /// How it changes the depth of brackets.
    fn nesting(&self) -> isize {
        match self.kind {
            Kind::Mark(b'(' | b'[' | b'{') => 1,
            Kind::Mark(b')' | b']' | b'}') => -1,
            _ => 0,
        }
    }
}

/// Without comments and space.
pub fn tokens(text: &str, language: Language) -> Vec<Token> {
    let is_python = language == Language::Python;
    let mut tokens = Vec::new();
    let mut at = 0;
    while let Some(first) = text[at..].chars().next() {
        let rest = &text[at..];
        let word =
            rest.find(|c: char| !c.is_alphanumeric() && !"_$".contains(c)).unwrap_or(rest.len());
        let is_prefix =
            is_python && word <= 2 && rest[..word].chars().all(|c| "rRbBfFuU".contains(c));
        let (length, kind) = if first.is_whitespace() {
            (first.len_utf8(), None)
        } else if rest.starts_with(if is_python { "#" } else { "//" }) {
            (rest.find('\n').unwrap_or(rest.len()), None)
        } else if !is_python && rest.starts_with("/*") {
            (rest.find("*/").map_or(rest.len(), |end| end + 2), None)
        } else if (word == 0 || is_prefix) && rest[word..].starts_with(['"', '\'', '`']) {
            let (length, value) = string(&rest[word..], is_python);
            (word + length, Some(Kind::Text(value.filter(|_| word == 0))))
        } else if first.is_ascii_digit() {
            let end = rest.find(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c));
            (end.unwrap_or(rest.len()), Some(Kind::Number))
        } else if word > 0 {
            (word, Some(Kind::Name))
        } else {
            (first.len_utf8(), Some(Kind::Mark(u8::try_from(first).unwrap_or(b'?'))))
        };
        tokens.extend(kind.map(|kind| Token { kind, range: at..at + length }));
        at += length;
    }
    tokens
}

/// The quotes that the string at the start of `text` is in.
pub fn quotes(text: &str, is_python: bool) -> &str {
    let is_triple = is_python && (text.starts_with("\"\"\"") || text.starts_with("'''"));
    &text[..if is_triple { 3 } else { 1 }]
}

/// The length and the value of the string at the start of `text`.
fn string(text: &str, is_python: bool) -> (usize, Option<String>) {
    let quotes = quotes(text, is_python);
    let spans_lines = quotes.len() == 3 || quotes == "`";
    let mut value = String::new();
    let mut is_plain = true;
    let mut characters = text.char_indices().skip(quotes.len());
    while let Some((at, character)) = characters.next() {
        match character {
            _ if text[at..].starts_with(quotes) => {
                return (at + quotes.len(), is_plain.then_some(value));
            }
            '\n' if !spans_lines => return (at, None),
            '\r' => {}
            '\\' => match characters.next().map(|(_, escaped)| escaped) {
                Some('n') => value.push('\n'),
                Some('t') => value.push('\t'),
                Some('r') => value.push('\r'),
                Some(same @ ('\\' | '"' | '\'')) => value.push(same),
                _ => is_plain = false,
            },
            '$' if quotes == "`" && text[at..].starts_with("${") => is_plain = false,
            _ => value.push(character),
        }
    }
    (text.len(), None)
}

/// Each token outside all brackets, with its place. A bracket that opens counts as outside.
pub fn outermost(tokens: &[Token]) -> impl Iterator<Item = (usize, &Token)> {
    let mut depth = 0;
    tokens.iter().enumerate().filter(move |(_, token)| {
        let was_outside = depth == 0;
        depth += token.nesting();
        was_outside
    })
}

/// From the bracket that `tokens` start with to the one that closes it.
pub fn bracketed(tokens: &[Token]) -> Option<&[Token]> {
    let mut depth = 0;
    let end = tokens.iter().position(|token| {
        depth += token.nesting();
        depth <= 0
    })?;
    (end > 0).then(|| &tokens[..=end])
}

/// What is between the commas inside a pair of brackets.
pub fn items(bracketed: &[Token]) -> Vec<&[Token]> {
    let inside = &bracketed[1..bracketed.len() - 1];
    let commas = outermost(inside).filter(|(_, token)| token.is(b',')).map(|(at, _)| at);
    let mut items = Vec::new();
    let mut start = 0;
    for end in commas.chain([inside.len()]) {
        items.push(&inside[start..end]);
        start = end + 1;
    }
    items.retain(|item| !item.is_empty());
    items
}

/// Of tokens that are not empty.
pub fn span(tokens: &[Token]) -> Range<usize> {
    tokens[0].range.start..tokens[tokens.len() - 1].range.end
}
