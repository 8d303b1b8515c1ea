//! Compares two strings as whatever both of them hold: a document, base64, lines or words.

use super::{Comparer, Place, branch};
use crate::diff::document::{Document, annotations, is_shell_script};
use crate::diff::item::Item;
use crate::diff::leaf::LONGEST_LINE;
use crate::diff::lines::{self, Text};
use crate::diff::mask::{BASE64_LAYERS, SHORTEST_SECRET};
use crate::diff::tree::{Body, Label, Node, Shape};
use crate::diff::{Language, Sign, decode_base64};

type Strings<'t> = [Option<&'t str>; 2];

pub(super) fn is_short(text: &str) -> bool {
    text.len() <= LONGEST_LINE && !text.trim_end_matches(['\r', '\n']).contains('\n')
}

/// What `decode` makes of each side, if it makes something of every side that is there.
fn both<T>([old, new]: Strings, decode: impl Fn(&str) -> Option<T>) -> Option<[Option<T>; 2]> {
    let side = |text: Option<&str>| text.map_or(Some(None), |text| decode(text).map(Some));
    Some([side(old)?, side(new)?])
}

impl Comparer<'_> {
    pub(super) fn strings(&self, label: Label, texts: Strings, place: &Place) -> Node {
        let is_script = texts[1].or(texts[0]).is_some_and(is_shell_script);
        let mut language = if is_script { Some(Language::Shell) } else { None };
        let mut note = None;
        if place.layers < BASE64_LAYERS {
            let inside = Place { layers: place.layers + 1, ..place.clone() };
            if let Some(node) = self.base64(&label, texts, &inside) {
                return node;
            }
            if let Some(documents) = both(texts, Document::parse) {
                language = documents.iter().flatten().map(|document| document.language).next_back();
                match self.documents(&label, texts, &documents, &inside) {
                    Some(node) if node.sign == Sign::Same && texts[0] != texts[1] => {
                        note = Some("the same data, written differently");
                    }
                    Some(node) => return node,
                    None => {}
                }
            }
        }
        let mut node = if texts.iter().flatten().all(|text| is_short(text)) {
            let items = texts.map(|text| text.map(Item::text));
            self.scalars(label, items.each_ref().map(Option::as_ref), place)
        } else {
            self.lines(label, texts, language, place)
        };
        node.notes.extend(note.map(Into::into));
        node
    }

    fn base64(&self, label: &Label, texts: Strings, inside: &Place) -> Option<Node> {
        let scrubber = &self.masking.scrubber;
        let is_open =
            |text: &str| self.reveals(inside) || !scrubber.finds_from(SHORTEST_SECRET, text);
        let decoded = both(texts, |text| {
            let decoded = decode_base64(text)?;
            if is_open(text) { Some(decoded) } else { None }
        })?;
        if decoded[0] == decoded[1] && texts[0] != texts[1] {
            return None;
        }
        let mut node =
            self.strings(label.clone(), decoded.each_ref().map(Option::as_deref), inside);
        node.notes.insert(0, "base64".into());
        Some(node)
    }

    fn documents(
        &self,
        label: &Label,
        texts: Strings,
        documents: &[Option<Document>; 2],
        inside: &Place,
    ) -> Option<Node> {
        let language = documents.iter().flatten().next()?.language;
        for (document, text) in documents.iter().flatten().zip(texts.into_iter().flatten()) {
            let safe = self.reveals(inside) || document.keeps_secrets(text, &self.masking.scrubber);
            if !safe || document.language != language {
                return None;
            }
        }
        let [before, after] = texts.map(|text| annotations(text.unwrap_or_default()));
        if language == Language::Yaml && !before.eq(after) {
            return None;
        }

        let inside = Place { language: Some(language), ..inside.clone() };
        let roots = documents.each_ref().map(|side| side.as_ref().map_or(&[][..], |d| &d.roots));
        let mut node = if roots.iter().any(|roots| roots.len() > 1) {
            branch(label.clone(), texts, Shape::Documents, None, self.elements(roots, &inside))
        } else {
            self.node(label.clone(), roots.map(<[Item]>::first), &inside)?
        };
        if let Body::Branch { language: starts, .. } = &mut node.body {
            *starts = Some(language);
        }
        Some(node.noting(if language == Language::Json { "JSON" } else { "YAML" }))
    }

    fn lines(
        &self,
        label: Label,
        texts: Strings,
        language: Option<Language>,
        place: &Place,
    ) -> Node {
        let raw = texts.map(Option::unwrap_or_default);
        let masked = raw.map(|text| self.masked(text, place));
        let [old, new] = [0, 1].map(|side| Text { raw: raw[side], masked: &masked[side] });
        let children = lines::compare(&old, &new, self.deadline);
        let mut node = branch(label, texts, Shape::Lines, language, children);
        node.masked = old.masked != old.raw || new.masked != new.raw;
        if masked.iter().flat_map(|text| text.lines()).any(|line| line.len() > LONGEST_LINE) {
            node.notes.push("long lines are cut into pieces".into());
        }
        if node.sign == Sign::Same && old.raw != new.raw {
            let secret = old.masked == new.masked;
            node.sign = Sign::Update;
            node.notes
                .push(if secret { "the secret changed" } else { "line endings differ" }.into());
        }
        node
    }
}
