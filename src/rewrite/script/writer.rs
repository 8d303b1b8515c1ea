//! Writes values and entries into a script, in the manner of those around them.

use std::ops::Range;

use super::tokens::{Language, Token, items, quotes, span};
use crate::codegen::names::{quoted, snake};
use crate::model::Value;
use crate::rewrite::{COMPUTED, Edit};

#[derive(Clone, Copy)]
pub struct Writer<'t> {
    pub text: &'t str,
    pub language: Language,
}

impl Writer<'_> {
    pub fn value(self, value: &Value) -> Result<String, &'static str> {
        let is_python = self.language == Language::Python;
        Ok(match value {
            Value::Null => if is_python { "None" } else { "null" }.to_owned(),
            Value::Bool(flag) if is_python => if *flag { "True" } else { "False" }.to_owned(),
            Value::Bool(flag) => flag.to_string(),
            Value::Number(number) if number.is_finite() => number.to_string(),
            Value::String(text) => quoted(text),
            Value::Array(items) => {
                let items: Result<Vec<_>, _> = items.iter().map(|item| self.value(item)).collect();
                format!("[{}]", items?.join(", "))
            }
            Value::Object(map) => {
                let entries =
                    map.iter().filter(|(key, value)| !value.is_null() && *key != "__defaults");
                let entries: Result<Vec<_>, _> =
                    entries.map(|(key, it)| self.entry(key, it, false)).collect();
                let space = if is_python { "" } else { " " };
                format!("{{{space}{}{space}}}", entries?.join(", "))
            }
            _ => return Err(COMPUTED),
        })
    }

    /// With `is_call`, as a keyword argument.
    pub fn entry(self, key: &str, value: &Value, is_call: bool) -> Result<String, &'static str> {
        let value = self.value(value)?;
        let is_word = key.starts_with(|c: char| c.is_ascii_alphabetic())
            && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        match self.language {
            _ if is_call && is_word => Ok(format!("{}={value}", snake(key))),
            _ if is_call || key == "__proto__" => Err(COMPUTED),
            Language::JavaScript if is_word => Ok(format!("{key}: {value}")),
            _ => Ok(format!("{}: {value}", quoted(key))),
        }
    }

    /// A string keeps its quotes, unless the new one needs escapes in them.
    pub fn replace(self, written: &[Token], value: &Value) -> Result<Edit, &'static str> {
        let range = span(written);
        let old = &self.text[range.clone()];
        let Some(text) = value.as_str().filter(|_| old.starts_with(['"', '\'', '`'])) else {
            return Ok(Edit::Splice(range, self.value(value)?));
        };
        let quotes = quotes(old, self.language == Language::Python);
        let spans_lines = quotes.len() == 3 || quotes == "`";
        let needs_escape = |c: char| c == '\\' || (c.is_control() && !(c == '\n' && spans_lines));
        let ends_early =
            text.contains(quotes) || text.ends_with(&quotes[..1]) || text.contains("${");
        if text.contains(needs_escape) || ends_early {
            return Ok(Edit::Splice(range, quoted(text)));
        }
        Ok(Edit::Splice(range, format!("{quotes}{}{quotes}", text.replace('\n', self.newline()))))
    }

    /// Takes the items at `gone` out of a pair of brackets, and puts `added` before the item at `at`.
    pub fn change_items(
        self,
        bracketed: &[Token],
        gone: &[usize],
        at: usize,
        added: &[String],
    ) -> Vec<Edit> {
        let items: Vec<_> = items(bracketed).into_iter().map(span).collect();
        let comma_after = |item: &Range<usize>| {
            let next = bracketed.iter().find(|token| token.range.start >= item.end);
            next.filter(|token| token.is(b',')).map(|comma| comma.range.end)
        };
        let indent = items.last().and_then(|last| self.indent_before(last.start));
        let mut edits = Vec::new();
        for item in gone.iter().map(|gone| &items[*gone]) {
            let mut range = item.start..comma_after(item).unwrap_or(item.end);
            let rest = self.rest_of_line(range.end);
            match self.indent_before(item.start) {
                Some(indent) if rest.trim().is_empty() => {
                    range = range.start - indent.len()..range.end + rest.len()
                }
                _ => range.end += rest.len() - rest.trim_start_matches(' ').len(),
            }
            edits.push(Edit::Splice(range, String::new()));
        }
        if added.is_empty() {
            return edits;
        }

        let mut insert = |at: usize, text: String| edits.push(Edit::Splice(at..at, text));
        let newline = self.newline();
        let next = (at..items.len()).find(|item| !gone.contains(item));
        let last = (0..items.len()).rfind(|item| !gone.contains(item));
        match (next.map(|it| &items[it]), last.map(|it| &items[it])) {
            (Some(next), _) => {
                let gap = self
                    .indent_before(next.start)
                    .map_or(" ".to_owned(), |it| format!("{newline}{it}"));
                insert(next.start, added.iter().map(|item| format!("{item},{gap}")).collect());
            }
            (None, Some(last)) => {
                let comma = comma_after(last);
                let end = comma.unwrap_or(last.end);
                let line_end = end + self.rest_of_line(end).trim_end().len();
                let closes_later = bracketed[bracketed.len() - 1].range.start > line_end;
                if comma.is_none() {
                    insert(last.end, ",".to_owned());
                }
                match indent.filter(|_| closes_later) {
                    Some(indent) => {
                        insert(
                            line_end,
                            added.iter().map(|item| format!("{newline}{indent}{item},")).collect(),
                        );
                    }
                    None => insert(end, format!(" {}", added.join(", "))),
                }
            }
            (None, None) => insert(bracketed[0].range.end, added.join(", ")),
        }
        edits
    }

    /// The space that a line starts with, if there is nothing else before `at`.
    fn indent_before(&self, at: usize) -> Option<&str> {
        self.text[..at].rsplit('\n').next().filter(|start| start.trim().is_empty())
    }

    /// With its line ending.
    fn rest_of_line(&self, at: usize) -> &str {
        self.text[at..].split_inclusive('\n').next().unwrap_or_default()
    }

    fn newline(self) -> &'static str {
        if self.text.contains("\r\n") { "\r\n" } else { "\n" }
    }
}
