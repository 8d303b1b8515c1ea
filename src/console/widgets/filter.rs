//! Narrows a list to the rows that have every word typed.

use crate::diff::conceal;
use crate::model::{Resource, Scrubber, Value};

#[derive(Clone, Default)]
pub struct Filter {
    text: String,
    terms: Vec<Term>,
    secrets: Scrubber,
}

#[derive(Clone)]
struct Term {
    word: String,
    /// False for `!word`.
    wanted: bool,
    /// `=word` looks in a resource's values.
    in_values: bool,
}

impl Filter {
    pub fn new(text: &str) -> Self {
        let terms = text.split_whitespace().filter_map(|term| {
            let wanted = !term.starts_with('!');
            let term = term.strip_prefix('!').unwrap_or(term);
            let (in_values, word) = match term.strip_prefix('=') {
                Some(exact) => (true, exact.to_owned()),
                None => (false, term.to_lowercase()),
            };
            if word.is_empty() { None } else { Some(Term { word, wanted, in_values }) }
        });
        Self { text: text.to_owned(), terms: terms.collect(), secrets: Scrubber::default() }
    }

    /// Also passes over these secrets where a value holds them unmarked.
    pub fn blind_to(self, secrets: Scrubber) -> Self {
        Self { secrets, ..self }
    }

    pub fn text(&self) -> &str {
        &self.text
    }

    pub fn is_empty(&self) -> bool {
        self.terms.is_empty()
    }

    /// Those that a listed row has, in lower case.
    pub fn words(&self) -> impl Iterator<Item = &str> {
        self.terms.iter().filter(|term| term.wanted && !term.in_values).map(|term| &*term.word)
    }

    /// `words` are in lower case.
    pub fn matches(&self, words: &[&str], record: Option<&Resource>) -> bool {
        self.terms.iter().all(|Term { word, wanted, in_values }| {
            let found = if *in_values {
                record.is_some_and(|record| record.values().any(|value| self.finds(word, value)))
            } else {
                words.iter().any(|words| words.contains(word))
            };
            found == *wanted
        })
    }

    /// Secrets are not searched: a filter would otherwise spell one out, a letter at a time.
    fn finds(&self, word: &str, value: &Value) -> bool {
        match value {
            Value::String(text) => {
                text.contains(word) && conceal(text, &self.secrets).contains(word)
            }
            Value::Number(number) => word.parse() == Ok(*number),
            Value::Array(items) => items.iter().any(|item| self.finds(word, item)),
            Value::Object(map) => map.values().any(|item| self.finds(word, item)),
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Urn;

    #[test]
    fn words_narrow_and_values_are_searched_outside_secrets() {
        let mut record = Resource::new(Urn::new("dev", "shop", "x:y:Z", "db"));
        record.inputs.insert("host".into(), "10.0.0.7".into());
        record.inputs.insert("port".into(), 5432.into());
        record.inputs.insert("password".into(), Value::secret("hunter2"));
        record.outputs.insert("url".into(), "pg://op:open-sesame@10.0.0.7".into());
        let secrets = Scrubber::default();
        secrets.learn(&Value::secret("open-sesame"));
        let matches = |text| {
            Filter::new(text)
                .blind_to(secrets.clone())
                .matches(&["app-db", "replace"], Some(&record))
        };
        assert_eq!(
            ["DB repl", "db !update", "=10.0", "=5432", "=pg:", "!"].map(matches),
            [true; 6]
        );
        assert_eq!(["db update", "!db", "=hunter", "=op:o"].map(matches), [false; 4]);
    }
}
