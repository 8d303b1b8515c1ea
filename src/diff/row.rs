//! One line of a diff, ready for a terminal, a log or a pull request.

use std::fmt;

use super::item::Item;
use super::{Fold, Language, Masking, Reveal, conceal};
use crate::model::{PropertyPath, Value, printable};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Sign {
    Same,
    Add,
    Remove,
    Update,
    /// An update that forces a replace.
    Replace,
}

impl Sign {
    pub fn symbol(self) -> &'static str {
        match self {
            Self::Same => " ",
            Self::Add => "+",
            Self::Remove => "-",
            Self::Update => "~",
            Self::Replace => "±",
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Tone {
    Key,
    Punctuation,
    Value,
    /// The two values of a row that holds both.
    Old,
    New,
    Secret,
    Unknown,
    /// plumb's own words, not part of the value.
    Note,
    Forces,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Span {
    /// One line, free of control characters.
    pub text: String,
    pub tone: Tone,
    /// These are the words that differ.
    pub emphasis: bool,
}

impl Span {
    pub(super) fn new(text: &str, tone: Tone) -> Self {
        let text = printable(text).replace('\t', "    ").replace('\n', "\\n");
        Self { text, tone, emphasis: false }
    }
}

#[derive(Clone)]
pub struct Row {
    pub sign: Sign,
    pub depth: usize,
    pub spans: Vec<Span>,
    /// For a row that reads `key: old → new`, the same as two rows.
    pub halves: Option<Box<[Vec<Span>; 2]>>,
    /// It continues into decoded documents.
    pub path: PropertyPath,
    /// Set on the lines of a document or script.
    pub language: Option<Language>,
    /// What opens or closes here.
    pub fold: Option<Fold>,
    /// A change in its own right, rather than context or the way to a change.
    pub is_change: bool,
    /// Revealing the row's path would show more.
    pub is_masked: bool,
    pub(super) item: Option<Item>,
}

impl Row {
    /// The row without its sign.
    pub fn text(&self) -> String {
        let indent = std::iter::repeat_n("  ", self.depth);
        indent.chain(self.spans.iter().map(|span| span.text.as_str())).collect()
    }

    /// The value that the row is about, with its secrets.
    pub fn value(&self) -> Option<Value> {
        self.item.as_ref().map(Item::to_value)
    }

    /// That value for a clipboard: a string as it is, anything else as JSON.
    pub fn copy(&self, masking: &Masking) -> Option<String> {
        let item = self.item.as_ref()?;
        let revealed = match &masking.reveal {
            Reveal::Nothing => false,
            Reveal::Path(path) => self.path.0.starts_with(&path.0),
            Reveal::Everything => true,
        };
        let value = if revealed {
            item.to_value().reveal_deeply()
        } else {
            item.map_text(&|text| conceal(text, &masking.scrubber).into()).to_value()
        };
        Some(match value.to_masked_json() {
            serde_json::Value::String(text) => text,
            other => format!("{other:#}"),
        })
    }
}

impl fmt::Display for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", self.sign.symbol(), self.text())
    }
}

impl fmt::Debug for Row {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
