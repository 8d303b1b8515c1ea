//! The environment variables that passphrases, addresses and credentials are read from.

use std::collections::BTreeMap;

/// The process's own, unless others are laid over them.
#[derive(Clone, Default)]
pub struct Variables {
    overlay: BTreeMap<String, String>,
    hides_process: bool,
}

impl Variables {
    #[cfg(test)]
    pub fn only<const N: usize>(pairs: [(&str, &str); N]) -> Self {
        Self { hides_process: true, ..Self::default() }.with(pairs)
    }

    #[must_use]
    pub fn with<K: Into<String>, V: Into<String>>(
        mut self,
        pairs: impl IntoIterator<Item = (K, V)>,
    ) -> Self {
        self.overlay.extend(pairs.into_iter().map(|(name, value)| (name.into(), value.into())));
        self
    }

    pub fn get(&self, name: &str) -> Option<String> {
        self.get_even_if_empty(name).filter(|value| !value.is_empty())
    }

    pub fn first_of(&self, names: &[&str]) -> Option<String> {
        names.iter().find_map(|name| self.get(name))
    }

    pub(super) fn get_even_if_empty(&self, name: &str) -> Option<String> {
        match self.overlay.get(name) {
            Some(value) => Some(value.clone()),
            None if self.hides_process => None,
            None => std::env::var(name).ok(),
        }
    }
}
