//! How one scalar is written, and which of its words differ from another's.

use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::{Language, Span, Tone};
use crate::model::MASK;

pub(super) const UNKNOWN: &str = "(known after apply)";
/// A longer line is cut into pieces, which are compared like lines.
pub(super) const LONGEST_LINE: usize = 1000;

/// A string as the document around it would have it.
pub(super) fn quoted(text: &str, language: Option<Language>) -> String {
    let reads_as_text = || {
        text.starts_with(|c: char| c.is_alphanumeric() || matches!(c, '/' | '$' | '.'))
            && !text.ends_with([' ', ':'])
            && ![": ", " #", "\n", "\t"].iter().any(|special| text.contains(special))
            && !matches!(text.to_lowercase().as_str(), "true" | "false" | "null")
            && text.parse::<f64>().is_err()
    };
    if text == MASK || language == Some(Language::Yaml) && reads_as_text() {
        text.to_owned()
    } else {
        serde_json::Value::from(text).to_string()
    }
}

/// Masked text, with each mask in a span of its own.
pub(super) fn spans(text: &str) -> Vec<Span> {
    let mut spans = Vec::new();
    push(&mut spans, text, false);
    spans
}

fn push(spans: &mut Vec<Span>, text: &str, emphasis: bool) {
    for (position, part) in text.split(MASK).enumerate() {
        if position > 0 {
            spans.push(Span { emphasis, ..Span::new(MASK, Tone::Secret) });
        }
        if !part.is_empty() {
            spans.push(Span { emphasis, ..Span::new(part, Tone::Value) });
        }
    }
}

/// Both texts, with the words that differ emphasised, unless that would be nearly all of them.
pub(super) fn by_words(old: &str, new: &str) -> [Vec<Span>; 2] {
    let (old_words, new_words) = (words(old), words(new));
    let mut sides = [Vec::new(), Vec::new()];
    let mut shared = 0;
    for op in capture_diff_slices(Algorithm::Myers, &old_words, &new_words) {
        let (tag, before, after) = op.as_tag_tuple();
        let texts = [old_words[before].concat(), new_words[after].concat()];
        if tag == DiffTag::Equal {
            shared += texts[0].chars().filter(|c| c.is_alphanumeric()).count();
        }
        for (side, text) in sides.iter_mut().zip(texts) {
            push(side, &text, tag != DiffTag::Equal);
        }
    }
    if shared * 6 < old.trim().len().min(new.trim().len()) {
        [spans(old), spans(new)]
    } else {
        sides
    }
}

/// Runs of letters and digits, masks, and every other character on its own.
fn words(mut text: &str) -> Vec<&str> {
    let mut words = Vec::new();
    while let Some(first) = text.chars().next() {
        let in_word = |c: char| c.is_alphanumeric() || !c.is_ascii();
        let end = match first {
            '[' if text.starts_with(MASK) => MASK.len(),
            _ if in_word(first) => text.find(|c| !in_word(c)).unwrap_or(text.len()),
            _ => first.len_utf8(),
        };
        let (word, rest) = text.split_at(end);
        words.push(word);
        text = rest;
    }
    words
}
