//! Makes a text say something else by splicing in only what differs.

use std::collections::HashSet;
use std::ops::Range;

use serde_json::{Map, Value as Json};

use super::emit::{Emitter, flow_over, quote_like};
use super::node::{End, Written};
use super::{Entry, Kind, Node, Position, emit, parse};
use crate::model::{Error, Result};

/// `text`, changed to hold `wanted`. Comments, order, quoting and line endings stay, and new keys
/// go last. The result is parsed again, so a splice that went wrong is an error, never a file.
pub fn patch(text: &str, wanted: &Json) -> Result<String> {
    if text.contains('\r') && !text.contains('\n') {
        return Ok(patch(&text.replace('\r', "\n"), wanted)?.replace('\n', "\r"));
    }
    let root = parse(text).map_err(Error::other)?;
    // A `|` block can swallow the comment below it, and an alias follows its anchor's change.
    let attempts = [(true, true), (false, true), (false, false)].into_iter();
    let mut results = attempts.map(|(literal_blocks, keeps_aliases)| {
        Patcher::new(text, Emitter { literal_blocks }, keeps_aliases).run(&root, wanted)
    });
    results.find(|text| parse(text).is_ok_and(|root| root.to_json() == *wanted)).ok_or_else(|| {
        match parse(&emit(wanted)) {
            Err(fault) => Error::other(format!("the result could not be read: {}", fault.message)),
            Ok(_) => {
                Error::other("this change cannot be made without disturbing the rest of the file")
                    .with_hint("make it in an editor")
            }
        }
    })
}

fn is_written_inline(old: &Node, wanted: &Json) -> bool {
    match (&old.kind, wanted) {
        (Kind::Scalar(_), Json::String(text)) => {
            matches!(old.end, End::Quoted(_)) && !text.contains('\n')
        }
        (Kind::Map(entries), Json::Object(_)) => {
            old.written == Written::Flow && !entries.is_empty()
        }
        (Kind::List(items), Json::Array(_)) => old.written == Written::Flow && !items.is_empty(),
        _ => false,
    }
}

struct Patcher<'t> {
    text: &'t str,
    line_starts: Vec<usize>,
    emitter: Emitter,
    keeps_aliases: bool,
    splices: Vec<(Range<usize>, String)>,
}

/// The place of a value: what comes before it, and the offset after that.
#[derive(Clone, Copy)]
enum Slot {
    Document,
    Key { after: usize, indent: usize },
    Dash { after: usize, indent: usize },
}

impl<'t> Patcher<'t> {
    fn new(text: &'t str, emitter: Emitter, keeps_aliases: bool) -> Self {
        let later_lines = text.match_indices('\n').map(|(at, _)| at + 1);
        let line_starts = std::iter::once(0).chain(later_lines).collect();
        Self { text, line_starts, emitter, keeps_aliases, splices: Vec::new() }
    }

    fn run(mut self, root: &Node, wanted: &Json) -> String {
        self.value(root, wanted, Slot::Document);
        let newline = if self.text.contains("\r\n") { "\r\n" } else { "\n" };
        self.splices.sort_by_key(|(range, _)| (range.start, range.end));
        let mut result = String::new();
        let mut done = 0;
        for (range, new) in &self.splices {
            result.push_str(&self.text[done..range.start.max(done)]);
            result.push_str(&new.replace('\n', newline));
            done = done.max(range.end);
        }
        result.push_str(&self.text[done..]);
        if !result.is_empty() && !result.ends_with('\n') {
            result.push_str(newline);
        }
        result
    }

    fn value(&mut self, old: &Node, wanted: &Json, slot: Slot) {
        if (self.keeps_aliases || !has_aliases(old)) && old.to_json() == *wanted {
            return;
        }
        let before = self.splices.len();
        let edited = match (&old.kind, wanted, old.written) {
            (Kind::Map(entries), Json::Object(map), Written::Block) if !map.is_empty() => {
                self.map(old, entries, map)
            }
            (Kind::List(items), Json::Array(list), Written::Block) if !list.is_empty() => {
                self.list(items, list, slot)
            }
            _ if self.emitter.literal_blocks && is_written_inline(old, wanted) => {
                self.inline(old, wanted)
            }
            _ => None,
        };
        if edited.is_none() {
            self.splices.truncate(before);
            self.replace(old, wanted, slot);
        }
    }

    /// Gives `None` if the map must be written anew.
    fn map(&mut self, old: &Node, entries: &[Entry], wanted: &Map<String, Json>) -> Option<()> {
        let indent = entries.iter().find(|it| it.key_end.is_some())?.position.column as usize - 1;
        let mut handled = HashSet::new();
        for entry in entries {
            match (entry.key_end, wanted.get(&entry.key)) {
                (Some(key_end), Some(value)) => {
                    let after = self.after(':', self.end(key_end))?;
                    self.value(&entry.value, value, Slot::Key { after, indent });
                }
                (Some(_), None) => self.remove_lines(self.offset(entry.position), &entry.value)?,
                (None, Some(value)) if self.keeps_aliases => {
                    if entry.value.to_json() != *value {
                        continue;
                    }
                }
                (None, _) => return None,
            }
            handled.insert(&entry.key);
        }
        let added = wanted.iter().filter(|(key, _)| !handled.contains(key));
        let lines = added.map(|(key, value)| self.emitter.entry(key, value, indent)).collect();
        self.append(old, lines);
        Some(())
    }

    /// Gives `None` if the list must be written anew.
    fn list(&mut self, items: &[Node], wanted: &[Json], slot: Slot) -> Option<()> {
        let (Slot::Key { after: mut from, .. } | Slot::Dash { after: mut from, .. }) = slot else {
            return None;
        };
        let alike = items.iter().zip(wanted).take_while(|(it, new)| it.to_json() == **new).count();
        let removed = alike..alike + items.len().saturating_sub(wanted.len());
        let mut wanted = wanted.iter();
        let mut indent = 0;
        for (index, item) in items.iter().enumerate() {
            let after = self.after('-', from)?;
            indent = after - 1 - self.line_start(after);
            if removed.contains(&index) {
                self.remove_lines(after - 1, item)?;
            } else {
                self.value(item, wanted.next()?, Slot::Dash { after, indent });
            }
            from = self.line_end(self.end(item.end).max(after));
        }
        self.append(items.last()?, wanted.map(|item| self.emitter.item(item, indent)).collect());
        Some(())
    }

    /// Rewrites no more of a flow collection than what differs, and keeps a string's quotes. Gives
    /// `None` if it is not plain where the value's text is.
    fn inline(&mut self, old: &Node, wanted: &Json) -> Option<()> {
        if old.to_json() == *wanted {
            return Some(());
        }
        let range = self.offset(old.position)..self.end(old.end);
        let written = self.text.get(range.clone()).filter(|_| old.written != Written::Alias)?;
        let new = match (&old.kind, wanted) {
            (Kind::Map(entries), Json::Object(map))
                if entries.len() == map.len()
                    && entries.iter().all(|it| map.contains_key(&it.key)) =>
            {
                return entries.iter().try_for_each(|it| {
                    it.key_end.and_then(|_| self.inline(&it.value, &map[&it.key]))
                });
            }
            (Kind::List(items), Json::Array(list)) if items.len() == list.len() => {
                return items.iter().zip(list).try_for_each(|(item, new)| self.inline(item, new));
            }
            (Kind::Scalar(_), Json::String(text)) if written.starts_with(['"', '\'']) => {
                quote_like(written, text)
            }
            (Kind::Scalar(scalar), _) if written == &*scalar.text && !written.is_empty() => {
                flow_over(old, wanted)
            }
            _ if written.starts_with(['"', '\'', '[', '{']) => flow_over(old, wanted),
            _ => return None,
        };
        self.splices.push((range, new));
        Some(())
    }

    fn replace(&mut self, old: &Node, wanted: &Json, slot: Slot) {
        let is_filled = |data: &Json| match data {
            Json::Array(items) => !items.is_empty(),
            Json::Object(map) => !map.is_empty(),
            _ => false,
        };
        let stays_flow = old.written == Written::Flow && is_filled(&old.to_json());
        let (start, new) = match slot {
            Slot::Document if old.is_null() => {
                let end = self.text.len();
                let is_mid_line = self.line_start(end) < end;
                let new = format!("{}{}", if is_mid_line { "\n" } else { "" }, emit(wanted));
                return self.splices.push((end..end, new));
            }
            Slot::Document => (self.offset(old.position), emit(wanted).trim_end().to_owned()),
            Slot::Key { after, .. } | Slot::Dash { after, .. } if stays_flow => {
                (after, format!(" {}", flow_over(old, wanted)))
            }
            Slot::Key { after, indent } => (after, self.emitter.after_key(wanted, indent)),
            Slot::Dash { after, indent } => (after, self.emitter.after_dash(wanted, indent)),
        };
        let end = self.end(old.end).max(start);
        // A comment after the old value would become part of a `|` block's last line.
        let comment = self.text[end..self.line_end(end)].trim_end();
        let (first, rest) = new.split_at(new.find('\n').unwrap_or(new.len()));
        self.splices.push((start..self.line_end(end), format!("{first}{comment}{rest}")));
    }

    fn append(&mut self, after: &Node, lines: String) {
        let at = self.line_end(self.end(after.end));
        self.splices.push((at..at, lines));
    }

    /// Gives `None` if something else is in front of `start` on its line.
    fn remove_lines(&mut self, start: usize, last: &Node) -> Option<()> {
        let from = self.line_start(start);
        if !self.text[from..start].trim().is_empty() {
            return None;
        }
        let to = self.line_end(self.end(last.end).max(start));
        let range = match self.text[..from].strip_suffix('\n') {
            Some(above) => above.strip_suffix('\r').unwrap_or(above).len()..to,
            None => 0..self.text[to..].find('\n').map_or(self.text.len(), |at| to + at + 1),
        };
        self.splices.push((range, String::new()));
        Some(())
    }

    /// The offset after `indicator`, if that is the next thing but for comments, anchors and tags.
    fn after(&self, indicator: char, from: usize) -> Option<usize> {
        let mut rest = self.text[from..].trim_start();
        while rest.starts_with(['#', '&', '!']) {
            let is_comment = rest.starts_with('#');
            rest = rest[rest.find(|c| c == '\n' || c == ' ' && !is_comment)?..].trim_start();
        }
        Some(self.text.len() - rest.strip_prefix(indicator)?.len())
    }

    fn end(&self, end: End) -> usize {
        match end {
            End::At(position) => self.offset(position),
            End::Before(position) => self.text[..self.offset(position)].trim_end().len(),
            End::Quoted(position) => {
                let anchor = self.offset(position);
                let start = anchor + self.text[anchor..].find(['"', '\'']).unwrap_or(0);
                start + quoted_length(&self.text[start..])
            }
        }
    }

    fn offset(&self, Position { line, column }: Position) -> usize {
        let Some(&start) = self.line_starts.get(line as usize - 1) else { return self.text.len() };
        let found = self.text[start..].char_indices().nth(column as usize - 1);
        found.map_or(self.text.len(), |(at, _)| start + at)
    }

    fn line_start(&self, offset: usize) -> usize {
        self.text[..offset].rfind('\n').map_or(0, |at| at + 1)
    }

    fn line_end(&self, offset: usize) -> usize {
        self.text[offset..].find(['\r', '\n']).map_or(self.text.len(), |at| offset + at)
    }
}

fn has_aliases(node: &Node) -> bool {
    node.written == Written::Alias
        || match &node.kind {
            Kind::Scalar(_) => false,
            Kind::List(items) => items.iter().any(has_aliases),
            Kind::Map(map) => map.iter().any(|it| it.key_end.is_none() || has_aliases(&it.value)),
        }
}

/// The length of the quoted scalar that `text` starts with.
fn quoted_length(text: &str) -> usize {
    let bytes = text.as_bytes();
    let mut at = 1;
    while let Some(&byte) = bytes.get(at) {
        match (bytes[0], byte, bytes.get(at + 1)) {
            (b'"', b'\\', _) | (b'\'', b'\'', Some(b'\'')) => at += 2,
            (quote, ..) if byte == quote => return at + 1,
            _ => at += 1,
        }
    }
    text.len()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use serde_json::json;

    use super::*;

    fn edited(text: &str, edit: impl FnOnce(&mut Json)) -> String {
        let mut data = parse(text).unwrap().to_json();
        edit(&mut data);
        patch(text, &data).unwrap()
    }

    fn remove(map: &mut Json, key: &str) {
        map.as_object_mut().unwrap().shift_remove(key);
    }

    #[test]
    fn a_flow_collection_keeps_its_layout_its_comments_and_its_quotes() {
        let text = "a: {\n  b: 'x',  # why\n  c: [ 1,2 ], d: \"y\", e: [z] }\nf: 'g'\n";
        let wanted = serde_json::json!({"a": {"b": "it's", "c": [1, 3], "d": "w", "e": ["z", "v"]}, "f": "h"});
        let patched = "a: {\n  b: 'it''s',  # why\n  c: [ 1,3 ], d: \"w\", e: [z, v] }\nf: 'h'\n";
        assert_eq!(patch(text, &wanted).unwrap(), patched);
    }

    #[test]
    fn only_the_changed_lines_differ() {
        let text = "# top\nz: 'é' # why\n\nmap:\n    'b': 1.10  # keep\n    gone: |\n      x\n\n\
                    # about list\nlist:\n- a # first\n- b\n- c # last\n";
        let expected = "# top\nz: 'new' # why\n\nmap:\n    'b': 1.10  # keep\n    k:\n      - 1\n\n\
                        # about list\nlist:\n- a # first\n- c # last\n";
        for newline in ["\n", "\r\n", "\r"] {
            let result = edited(&text.replace('\n', newline), |data| {
                data["z"] = "new".into();
                remove(&mut data["map"], "gone");
                data["map"]["k"] = json!([1]);
                data["list"] = json!(["a", "c"]);
            });
            assert_eq!(result, expected.replace('\n', newline));
        }
    }

    #[test]
    fn empty_places_are_filled() {
        let fill = |text| edited(text, |data| data["config"] = json!({"a": 1}));
        assert_eq!(fill(""), "config:\n  a: 1\n");
        assert_eq!(fill("# notes"), "# notes\nconfig:\n  a: 1\n");
        assert_eq!(fill("config: {} # none\nx: 1"), "config: # none\n  a: 1\nx: 1\n");
        assert_eq!(fill("config:\nx: 1\n"), "config:\n  a: 1\nx: 1\n");
        assert_eq!(fill("x:\n"), "x:\nconfig:\n  a: 1\n");
    }

    #[test]
    fn a_comment_never_ends_up_inside_a_block() {
        let set = |text| edited(text, |data| data["a"] = "x\ny".into());
        assert_eq!(set("a: 1 # why\n"), "a: |- # why\n  x\n  y\n");
        assert_eq!(set("a: 1\n    # why\n"), "a: \"x\\ny\"\n    # why\n");
    }

    #[test]
    fn a_change_does_not_spread_through_an_alias() {
        let text = "a: &a\n  x: 1\nb: *a\nc:\n  <<: *a\n  z: 2\n";
        assert_eq!(edited(text, |data| data["c"]["x"] = 3.into()), format!("{text}  x: 3\n"));
        let expanded = "a: &a\n  x: 3\nb:\n  x: 1\nc:\n  z: 2\n  x: 1\n";
        assert_eq!(edited(text, |data| data["a"]["x"] = 3.into()), expanded);
    }

    #[test]
    fn a_tag_goes_with_its_value() {
        assert_eq!(edited("a: !!str '1' # c\n", |data| data["a"] = 2.into()), "a: 2 # c\n");
    }

    #[test]
    fn brackets_stay_brackets() {
        let text = "a: [x, 'y'] # two\n";
        assert_eq!(edited(text, |data| data["a"][1] = "p,q".into()), "a: [x, 'p,q'] # two\n");
    }

    #[test]
    fn numbers_beside_a_change_keep_their_spelling() {
        let text = "a: {id: 012345678901, in: [0x1F, 2, 1.10], x: 1}\n";
        let result = edited(text, |data| {
            data["a"]["x"] = 2.into();
            data["a"]["in"].as_array_mut().unwrap().remove(1);
        });
        assert_eq!(result, "a: {id: 012345678901, in: [0x1F, 1.10], x: 2}\n");
    }

    fn data() -> impl Strategy<Value = Json> {
        let leaf = prop_oneof![
            Just(Json::Null),
            any::<i8>().prop_map(Json::from),
            "[a1é \n\r\t:#'\"\\\\,|>{\\[*&.-]{0,5}".prop_map(Json::from),
        ];
        let tree = leaf.prop_recursive(3, 12, 3, |inner| {
            prop_oneof![
                prop::collection::vec(inner.clone(), 0..4).prop_map(Json::from),
                prop::collection::vec(("[ab: ]{1,2}", inner), 0..4).prop_map(Json::from_iter),
            ]
        });
        prop::collection::vec(("[abc]", tree), 0..4).prop_map(Json::from_iter)
    }

    fn odd_text() -> impl Strategy<Value = String> {
        let pieces = [
            "a:", "b: ", "é", " ", "  ", "\n", "\n", "\n  ", "\r", "- ", "? ", "'x'", "\"", "[",
            "]", "{", "}", ",", " #c", "&k ", "*k", "<<: ", "|", ">+", "!!str ", "---", "\t",
            "\u{feff}",
        ];
        prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..12)
            .prop_map(|it| it.concat())
    }

    proptest! {
        #[test]
        fn odd_text_is_edited_rightly_or_refused(text in odd_text(), new in data()) {
            if let Ok(patched) = patch(&text, &new) {
                prop_assert_eq!(parse(&patched).unwrap().to_json(), new);
            }
        }

        #[test]
        fn any_data_can_become_any_other(old in data(), new in data()) {
            let text = emit(&old);
            prop_assert_eq!(parse(&text).unwrap().to_json(), old);
            let patched = patch(&text, &new).unwrap();
            prop_assert_eq!(parse(&patched).unwrap().to_json(), new);
        }
    }
}
