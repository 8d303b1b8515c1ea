//! Writes data as YAML that every reader, of YAML 1.1 too, takes for the same data.

use serde_json::Value as Json;

use super::scalar::{looks_like_a_date, plain_meaning};
use super::{Kind, Meaning, Node};

/// A whole document in block style, ending in a newline.
pub fn emit(data: &Json) -> String {
    let emitter = Emitter { literal_blocks: true };
    match emitter.block(data, 0) {
        Some(lines) => format!("{}\n", lines.trim_start_matches('\n')),
        None => format!("{}\n", flow(data)),
    }
}

#[derive(Clone, Copy)]
pub(super) struct Emitter {
    /// Whether text with line breaks is written after `|`, or in quotes.
    pub literal_blocks: bool,
}

impl Emitter {
    /// A new line with this entry on it.
    pub fn entry(self, key: &str, data: &Json, indent: usize) -> String {
        format!("\n{:indent$}{}:{}", "", block_string(key), self.after_key(data, indent))
    }

    /// A new line with this item on it.
    pub fn item(self, data: &Json, indent: usize) -> String {
        format!("\n{:indent$}-{}", "", self.after_dash(data, indent))
    }

    /// What follows the colon of a key at `indent`.
    pub fn after_key(self, data: &Json, indent: usize) -> String {
        self.block(data, indent + 2).unwrap_or_else(|| match data {
            Json::String(text) if self.literal_blocks && suits_a_block(text) => {
                let mut block = if text.ends_with('\n') { " |" } else { " |-" }.to_owned();
                for line in text.lines() {
                    let indent = if line.is_empty() { 0 } else { indent + 2 };
                    block.push_str(&format!("\n{:indent$}{line}", ""));
                }
                block
            }
            Json::String(text) => format!(" {}", block_string(text)),
            _ => format!(" {}", flow(data)),
        })
    }

    pub fn after_dash(self, data: &Json, indent: usize) -> String {
        format!(" {}", self.after_key(data, indent).trim_start_matches(['\n', ' ']))
    }

    /// The lines of a list or map, unless it is empty.
    fn block(self, data: &Json, indent: usize) -> Option<String> {
        let lines: String = match data {
            Json::Array(items) => items.iter().map(|item| self.item(item, indent)).collect(),
            Json::Object(map) => map.iter().map(|(key, it)| self.entry(key, it, indent)).collect(),
            _ => return None,
        };
        Some(lines).filter(|lines| !lines.is_empty())
    }
}

/// On one line.
fn flow(data: &Json) -> String {
    match data {
        Json::String(text) => flow_string(text),
        Json::Array(items) => {
            format!("[{}]", items.iter().map(flow).collect::<Vec<_>>().join(", "))
        }
        Json::Object(map) => {
            let entry = |(key, item): (&String, _)| format!("{}: {}", flow_string(key), flow(item));
            format!("{{{}}}", map.iter().map(entry).collect::<Vec<_>>().join(", "))
        }
        _ => data.to_string(),
    }
}

/// Like [`flow`], but a number that `old` has at the same place keeps its spelling.
pub(super) fn flow_over(old: &Node, data: &Json) -> String {
    let over = |old: Option<&Node>, data| old.map_or_else(|| flow(data), |it| flow_over(it, data));
    match (&old.kind, data) {
        (Kind::Scalar(scalar), Json::Number(_)) if scalar.to_json() == *data => {
            scalar.text.to_string()
        }
        (Kind::List(olds), Json::Array(items)) => {
            // The items after a removed one have moved up.
            let removed = olds.len().saturating_sub(items.len());
            let alike =
                olds.iter().zip(items).take_while(|(old, it)| old.to_json() == **it).count();
            let before = |at| olds.get(if at < alike { at } else { at + removed });
            let items = items.iter().enumerate().map(|(at, item)| over(before(at), item));
            format!("[{}]", items.collect::<Vec<_>>().join(", "))
        }
        (Kind::Map(_), Json::Object(map)) => {
            let entries = map
                .iter()
                .map(|(key, item)| format!("{}: {}", flow_string(key), over(old.get(key), item)));
            format!("{{{}}}", entries.collect::<Vec<_>>().join(", "))
        }
        _ => flow(data),
    }
}

/// In the quotes that `written` starts with, where those can hold it.
pub(super) fn quote_like(written: &str, text: &str) -> String {
    if written.starts_with('\'') && !text.contains(|c: char| c.is_control() || needs_escape(c)) {
        format!("'{}'", text.replace('\'', "''"))
    } else {
        quote(text)
    }
}

fn block_string(text: &str) -> String {
    if suits_plain(text) { text.to_owned() } else { quote(text) }
}

fn flow_string(text: &str) -> String {
    if text.contains([',', '[', ']', '{', '}', ':', '?']) {
        quote(text)
    } else {
        block_string(text)
    }
}

fn quote(text: &str) -> String {
    let mut quoted = String::from('"');
    for c in text.chars() {
        match c {
            '"' | '\\' | '\n' | '\r' | '\t' => quoted.extend(c.escape_default()),
            _ if needs_escape(c) => quoted.push_str(&format!("\\u{:04X}", u32::from(c))),
            _ => quoted.push(c),
        }
    }
    quoted + "\""
}

fn needs_escape(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

fn suits_plain(text: &str) -> bool {
    const OLD_BOOLEANS: [&str; 6] = ["y", "n", "yes", "no", "on", "off"];
    let is_base_60 = text.contains(':') && text.chars().all(|c| "0123456789:._+-".contains(c));
    let looks_like_syntax = text.starts_with("...")
        || text.ends_with(|c: char| c == ':' || c.is_whitespace())
        || text.contains(": ")
        || text.contains(" #")
        || text.contains(needs_escape);
    text.starts_with(|c: char| c.is_alphanumeric() || "_/.$(+^".contains(c))
        && !looks_like_syntax
        && plain_meaning(text) == Meaning::Text
        && !looks_like_a_date(text)
        && !is_base_60
        && !OLD_BOOLEANS.iter().any(|word| text.eq_ignore_ascii_case(word))
}

fn suits_a_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.contains(needs_escape) && line == line.trim_end())
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn text_that_could_be_misread_is_quoted() {
        let data =
            json!({"a:b": [{"n": "1.10", "m": []}, ["no", "a: b"]], "c": "x\n\ny\n", "d": 1});
        let expected = "a:b:\n  - \"n\": \"1.10\"\n    m: []\n  - - \"no\"\n    - \"a: b\"\n\
                        c: |\n  x\n\n  y\nd: 1\n";
        assert_eq!(emit(&data), expected);
    }
}
