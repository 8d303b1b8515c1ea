//! A map with a fixed set of keys, which Pulumi matches without regard to case.

use super::expr::Expr;
use super::faults::{Faults, unknown_name};
use crate::yaml::{Entry, Fault, Node};

pub struct Fields<'a>(&'a [Entry]);

impl<'a> Fields<'a> {
    pub fn of(node: Option<&'a Node>) -> Result<Self, Fault> {
        node.map_or(Ok(&[][..]), Node::entries).map(Self)
    }

    /// Of two spellings of one key, Pulumi takes the last.
    pub fn entry(&self, key: &str) -> Option<&'a Entry> {
        self.0.iter().rfind(|entry| entry.key.eq_ignore_ascii_case(key))
    }

    /// A null counts as absent.
    pub fn get(&self, key: &str) -> Option<&'a Node> {
        self.entry(key).map(|entry| &entry.value).filter(|node| !node.is_null())
    }

    pub fn expr(&self, key: &str, faults: &mut Faults) -> Option<Expr> {
        self.get(key).map(|node| Expr::parse(node, faults))
    }

    pub fn flag(&self, key: &str) -> Result<Option<bool>, Fault> {
        self.get(key).map(Node::flag).transpose()
    }

    /// A string that must be known before anything is evaluated.
    pub fn text(&self, key: &str) -> Result<Option<String>, Fault> {
        let Some(node) = self.get(key) else { return Ok(None) };
        match Expr::parse(node, &mut Faults::default()).as_text() {
            Some(text) => Ok(Some(text.to_owned()).filter(|text| !text.is_empty())),
            None => Err(node.fault(format!("`{key}` must be a string without references"))),
        }
    }

    pub fn unknown_entries(&self, known: &[&str]) -> impl Iterator<Item = &'a Entry> {
        self.0.iter().filter(|entry| !known.iter().any(|key| key.eq_ignore_ascii_case(&entry.key)))
    }

    /// Warns of other keys, where Pulumi lets them pass.
    pub fn expect(&self, known: &[&str], faults: &mut Faults) {
        for Entry { key, position, .. } in self.unknown_entries(known) {
            let message = format!("`{key}` means nothing here, and is ignored");
            faults.warn_with(|| unknown_name(*position, message, key, known.iter().copied()));
        }
    }
}
