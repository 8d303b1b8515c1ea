//! Measures and cuts text in terminal columns, never inside a character and its accents.

use std::borrow::Cow;

use ratatui::text::{Line, Span};
use unicode_segmentation::UnicodeSegmentation;
use unicode_width::UnicodeWidthStr;

use crate::model::printable;

const ELLIPSIS: &str = "…";

pub fn width(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.graphemes(true).map(str::width).sum() }
}

/// The longest start of `text` that fits. It reads no further, however long the text is.
pub fn prefix(text: &str, columns: usize) -> &str {
    let mut used = 0;
    let overflow = text.grapheme_indices(true).find(|(_, cluster)| {
        used += cluster.width();
        used > columns
    });
    overflow.map_or(text, |(end, _)| &text[..end])
}

/// Cuts the end off, leaving an ellipsis.
pub fn truncate(text: &str, columns: usize) -> Cow<'_, str> {
    if text.len() <= columns || prefix(text, columns).len() == text.len() {
        return Cow::Borrowed(text);
    }
    columns.checked_sub(1).map_or("".into(), |room| [prefix(text, room), ELLIPSIS].concat().into())
}

/// Cuts the start off, for paths and type names, whose ends say the most.
pub fn truncate_start(text: &str, columns: usize) -> Cow<'_, str> {
    if prefix(text, columns).len() == text.len() {
        return Cow::Borrowed(text);
    }
    let Some(room) = columns.checked_sub(1) else { return "".into() };
    let mut used = 0;
    let fitting = text.grapheme_indices(true).rev().take_while(|(_, cluster)| {
        used += cluster.width();
        used <= room
    });
    [ELLIPSIS, &text[fitting.last().map_or(text.len(), |(start, _)| start)..]].concat().into()
}

/// Exactly `columns` wide: truncated, or filled with spaces.
pub fn pad(text: &str, columns: usize) -> String {
    let cut = truncate(text, columns);
    let fill = " ".repeat(columns.saturating_sub(width(&cut)));
    cut.into_owned() + &fill
}

/// Outside text made safe for one row.
pub fn one_line(text: &str) -> Cow<'_, str> {
    match printable(text) {
        safe if safe.contains(['\n', '\t']) => safe.replace(['\n', '\t'], " ").into(),
        safe => safe,
    }
}

/// Outside text made safe and broken into rows, at spaces where there are any.
pub fn wrap(text: &str, columns: usize) -> Vec<String> {
    let mut rows = Vec::new();
    for line in text.lines() {
        let line = printable(line).replace('\t', "    ");
        let mut rest = line.as_str();
        loop {
            let fits = prefix(rest, columns).len();
            let end = match rest[..fits].rfind(' ') {
                _ if fits == rest.len() || fits > 0 && rest[fits..].starts_with(' ') => fits,
                Some(space) if !rest[..space].trim().is_empty() => space,
                _ => fits.max(rest.graphemes(true).next().map_or(0, str::len)),
            };
            rows.push(rest[..end].trim_end().to_owned());
            rest = rest[end..].trim_start_matches(' ');
            if rest.is_empty() {
                break;
            }
        }
    }
    rows
}

/// [`truncate`] for a styled line.
pub fn fit(mut line: Line<'_>, columns: usize) -> Line<'_> {
    if line.spans.iter().map(|span| width(&span.content)).sum::<usize>() <= columns {
        return line;
    }
    let spans = std::mem::take(&mut line.spans);
    let Some(mut room) = columns.checked_sub(1) else { return line };
    for span in spans {
        let kept = prefix(&span.content, room);
        if kept.len() < span.content.len() {
            line.spans.push(Span::styled([kept, ELLIPSIS].concat(), span.style));
            break;
        }
        room -= width(kept);
        line.spans.push(span);
    }
    line
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn wide_and_combining_characters_are_cut_whole() {
        assert_eq!(truncate("日本語の名前", 6), "日本…");
        assert_eq!(pad("日本語の名前", 6), "日本… ");
        assert_eq!(truncate("e\u{301}e\u{301}e\u{301}", 2), "e\u{301}…");
        assert_eq!(truncate_start("aws:s3/日本", 4), "…本");
        assert_eq!(fit(Line::from(vec!["ab".into(), "日本".into()]), 5).to_string(), "ab日…");
    }

    #[test]
    fn wrapping_prefers_spaces_and_keeps_blank_lines() {
        assert_eq!(
            wrap("one two three\r\n\nabcdefghij", 7),
            ["one two", "three", "", "abcdefg", "hij"]
        );
        assert_eq!(wrap("日本", 1), ["日", "本"]);
        assert_eq!(one_line("a\nb\u{1b}"), "a b\\u{1b}");
    }

    proptest! {
        #[test]
        fn nothing_overflows_and_wrapping_loses_only_spaces(
            text in "(a|b| |日|e\u{301}|👩‍🚀){0,30}",
            columns in 2usize..20,
        ) {
            prop_assert_eq!(width(&pad(&text, columns)), columns);
            prop_assert!(width(&truncate_start(&text, columns)) <= columns);
            let rows = wrap(&text, columns);
            prop_assert!(rows.iter().all(|row| width(row) <= columns));
            prop_assert_eq!(rows.concat().replace(' ', ""), text.replace(' ', ""));
        }
    }
}
