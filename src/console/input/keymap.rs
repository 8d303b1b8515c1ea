//! Keys as data: the defaults in `assets/keymap.toml`, patched by the user's settings.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::command::{Command, Scope};
use super::key::Key;
use crate::model::{Error, ErrorKind, Result};

#[derive(Clone)]
pub struct Keymap {
    bindings: Vec<Binding>,
}

#[derive(Clone)]
pub struct Binding {
    pub name: String,
    pub command: Command,
    pub keys: Vec<Key>,
    pub scopes: Vec<Scope>,
    /// Its word in the footer, shown in the first of its scopes.
    pub hint: Option<String>,
    /// Its hint comes after the others, and only if they all fit.
    pub if_room: bool,
    pub about: String,
    patched: bool,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Entry {
    #[serde(default)]
    keys: Vec<Key>,
    scopes: Vec<Scope>,
    hint: Option<String>,
    #[serde(default)]
    if_room: bool,
    about: String,
}

impl Default for Keymap {
    fn default() -> Self {
        let entries: BTreeMap<toml::Spanned<String>, Entry> =
            toml::from_str(include_str!("../../../assets/keymap.toml"))
                .expect("the bundled keymap is valid");
        let mut entries: Vec<_> = entries.into_iter().collect();
        entries.sort_by_key(|(name, _)| name.span().start);
        let bindings = entries.into_iter().map(|(name, entry)| {
            let Entry { keys, scopes, hint, if_room, about } = entry;
            let name = name.into_inner();
            let command = Command::named(&name).expect("the bundled keymap names only commands");
            Binding { name, command, keys, scopes, hint, if_room, about, patched: false }
        });
        Self { bindings: bindings.collect() }
    }
}

impl Keymap {
    /// Gives a command other keys. They win over any default use of the same keys.
    pub fn patch(&mut self, name: &str, keys: Vec<Key>) -> Result<()> {
        let Some(index) = self.bindings.iter().position(|binding| binding.name == name) else {
            let names = self.bindings.iter().map(|binding| &binding.name);
            let nearest = names.min_by_key(|known| strsim::levenshtein(known, name));
            return Err(Error::new(ErrorKind::Usage, format!("there is no command {name:?}"))
                .with_hint(format!("the nearest is {:?}", nearest.map_or("", String::as_str))));
        };
        let scopes = &self.bindings[index].scopes;
        let rivals = (self.bindings.iter())
            .filter(|other| other.patched && other.scopes.iter().any(|it| scopes.contains(it)));
        for rival in rivals {
            if let Some(key) = keys.iter().find(|key| rival.keys.contains(key)) {
                let message = format!("\"{key}\" is given to both {} and {name}", rival.name);
                return Err(Error::new(ErrorKind::Usage, message));
            }
        }
        self.bindings[index].keys = keys;
        self.bindings[index].patched = true;
        Ok(())
    }

    pub fn bindings(&self) -> &[Binding] {
        &self.bindings
    }

    /// The bindings that apply in `scopes`, narrowest first. One may come more than once.
    pub fn within<'k>(&'k self, scopes: &'k [Scope]) -> impl Iterator<Item = &'k Binding> {
        scopes.iter().flat_map(|scope| self.bindings.iter().filter(|it| it.scopes.contains(scope)))
    }

    pub fn command(&self, key: Key, scopes: &[Scope]) -> Option<Command> {
        let bound = self.within(scopes).filter(|binding| binding.keys.contains(&key));
        bound.min_by_key(|binding| !binding.patched).map(|binding| binding.command)
    }

    /// Whether it is one of the command's keys, whatever else it means.
    pub fn is_key_of(&self, key: Key, command: Command) -> bool {
        self.bindings.iter().any(|it| it.command == command && it.keys.contains(&key))
    }

    /// The first key that gives `binding` in `scopes`, where others may shadow it.
    pub fn working_key(&self, binding: &Binding, scopes: &[Scope]) -> Option<Key> {
        binding.keys.iter().copied().find(|key| self.command(*key, scopes) == Some(binding.command))
    }

    /// How to ask for a command, for use in a sentence: its key, or its name in the palette.
    pub fn label(&self, command: Command) -> String {
        let binding = self.bindings.iter().find(|binding| binding.command == command);
        binding.map_or_else(String::new, |binding| {
            let key = self.working_key(binding, &binding.scopes);
            key.map_or_else(|| format!(":{}", binding.name), |key| key.to_string())
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn key(name: &str) -> Key {
        name.parse().unwrap()
    }

    #[test]
    fn no_default_key_means_two_things_in_one_scope() {
        let keymap = Keymap::default();
        for binding in keymap.bindings() {
            for (key, scope) in binding
                .keys
                .iter()
                .flat_map(|key| binding.scopes.iter().map(move |scope| (*key, *scope)))
            {
                assert_eq!(keymap.command(key, &[scope]), Some(binding.command), "{key}");
            }
        }
    }

    #[test]
    fn a_patch_replaces_one_commands_keys_and_wins_over_narrower_defaults() {
        let mut keymap = Keymap::default();
        keymap.patch("quit", vec![key("t")]).unwrap();
        let scopes = [Scope::Plan, Scope::Global];
        assert_eq!(keymap.command(key("t"), &scopes), Some(Command::Quit));
        assert_eq!(keymap.command(key("q"), &scopes), None);
        assert_eq!(keymap.command(key("a"), &scopes), Some(Command::Approve));
    }

    #[test]
    fn a_bad_patch_says_what_is_wrong() {
        let mut keymap = Keymap::default();
        let error = keymap.patch("aprove", vec![]).unwrap_err();
        assert_eq!(error.hint(), Some("the nearest is \"approve\""));
        keymap.patch("skip", vec![key("b")]).unwrap();
        let error = keymap.patch("approve", vec![key("b")]).unwrap_err();
        assert_eq!(error.message(), "\"b\" is given to both skip and approve");
    }

    #[test]
    fn every_view_has_a_key() {
        for tab in crate::console::stack::Tab::ALL {
            let label = Keymap::default().label(Command::Show(*tab));
            assert!(!label.is_empty(), "assets/keymap.toml has no entry that shows {tab:?}");
        }
    }

    #[test]
    fn the_manual_lists_every_command() {
        let page = concat!(env!("CARGO_MANIFEST_DIR"), "/docs/console.md");
        let manual = std::fs::read_to_string(page).unwrap();
        for binding in Keymap::default().bindings() {
            assert!(manual.contains(&format!("`{}`", binding.name)), "{}", binding.name);
        }
    }
}
