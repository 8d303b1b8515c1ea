//! Finds JSON and YAML documents inside strings.

use std::borrow::Cow;

use super::item::Item;
use super::mask::conceal;
use crate::model::{MASK, Scrubber};
use crate::yaml;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Language {
    Json,
    Yaml,
    Shell,
}

pub(super) struct Document {
    pub language: Language,
    /// One for each document in the text.
    pub roots: Vec<Item>,
}

impl Document {
    pub fn parse(text: &str) -> Option<Self> {
        let text = text.trim_start_matches('\u{feff}');
        if text.trim_start().starts_with(['{', '[']) {
            let root = from_json(&serde_json::from_str(text).ok()?);
            return Some(Self { language: Language::Json, roots: vec![root] });
        }
        let first = text.lines().find(|line| !line.trim().is_empty() && !line.starts_with('#'))?;
        let opens_yaml = first.contains(':') || first.trim_start().starts_with('-');
        if !opens_yaml || !text.trim().contains('\n') || text.starts_with("#!") {
            return None;
        }
        let mut documents = yaml::parse_all(text).ok()?;
        documents.retain(|document| !document.is_null());
        let is_prose = |document: &yaml::Node| matches!(document.kind, yaml::Kind::Scalar(_));
        if documents.is_empty() || documents.iter().any(is_prose) {
            return None;
        }
        Some(Self { language: Language::Yaml, roots: documents.iter().map(from_yaml).collect() })
    }

    /// Whether masking leaf by leaf hides as much as masking `text` would. It does not where a
    /// secret spans several leaves, as a key file does.
    pub fn keeps_secrets(&self, text: &str, scrubber: &Scrubber) -> bool {
        let Cow::Owned(concealed) = conceal(text, scrubber) else { return true };
        // The mask's own brackets would read as a YAML list.
        let as_word = |text: &str| text.replace(MASK, "secret");
        let masked_after = |root: &Item| root.map_text(&|leaf| as_word(&conceal(leaf, scrubber)));
        Self::parse(&as_word(&concealed)).is_some_and(|masked_before| {
            let before = masked_before.roots.iter().map(|root| root.hash);
            before.eq(self.roots.iter().map(|root| masked_after(root).hash))
        })
    }
}

/// YAML's comments and tags, which are lost in parsing and yet can matter.
pub(super) fn annotations(text: &str) -> impl Iterator<Item = &str> {
    text.lines().filter_map(|line| {
        let starts_word = |at: &usize| *at == 0 || line[..*at].ends_with(' ');
        line.match_indices(['#', '!']).map(|(at, _)| at).find(starts_word).map(|at| &line[at..])
    })
}

pub(super) fn is_shell_script(text: &str) -> bool {
    text.lines().next().is_some_and(|first| first.starts_with("#!") && first.contains("sh"))
}

fn from_json(json: &serde_json::Value) -> Item {
    use serde_json::Value as Json;
    match json {
        Json::String(text) => Item::text(text),
        Json::Array(items) => Item::list(items.iter().map(from_json)),
        Json::Object(map) => {
            Item::map(map.iter().map(|(key, item)| (key.clone(), from_json(item))))
        }
        scalar => Item::literal(scalar),
    }
}

fn from_yaml(node: &yaml::Node) -> Item {
    match &node.kind {
        yaml::Kind::List(items) => Item::list(items.iter().map(from_yaml)),
        yaml::Kind::Map(entries) => {
            Item::map(entries.iter().map(|entry| (entry.key.clone(), from_yaml(&entry.value))))
        }
        yaml::Kind::Scalar(scalar) => match node.to_json() {
            serde_json::Value::String(text) => Item::text(&text),
            serde_json::Value::Null => Item::literal("null"),
            _ => Item::literal(&scalar.text),
        },
    }
}
