//! Text from programs, providers and clouds is data, and must not steer a terminal.

use std::borrow::Cow;

/// Writes control and direction-changing characters as escapes. Newlines and tabs stay.
pub(crate) fn printable(text: &str) -> Cow<'_, str> {
    escaped(text, |c| c.escape_default().to_string())
}

/// The same for JSON text, which keeps its meaning.
pub(crate) fn printable_json(json: &str) -> Cow<'_, str> {
    escaped(json, |c| format!("\\u{:04x}", u32::from(c)))
}

fn escaped(text: &str, escape: fn(char) -> String) -> Cow<'_, str> {
    let steers = |c: char| {
        c.is_control() && !matches!(c, '\n' | '\t')
            || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    if !text.contains(steers) {
        return Cow::Borrowed(text);
    }
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        if steers(c) { safe.push_str(&escape(c)) } else { safe.push(c) }
    }
    Cow::Owned(safe)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn escape_sequences_become_visible() {
        assert_eq!(printable("é\u{1b}[2J\r\n\u{202e}"), "é\\u{1b}[2J\\r\n\\u{202e}");
    }

    #[test]
    fn json_keeps_its_meaning() {
        let text = "a\u{9b}2J\u{202e}";
        let json = serde_json::to_string(text).unwrap();
        assert_eq!(printable_json(&json), r#""a\u009b2J\u202e""#);
        assert_eq!(serde_json::from_str::<String>(&printable_json(&json)).unwrap(), text);
    }
}
