//! Narrows a list to the rows that have every word typed.

use crate::model::{Resource, Value};

#[derive(Clone, Default)]
pub struct Filter {
    text: String,
    terms: Vec<Term>,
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
            let (wanted, term) = term.strip_prefix('!').map_or((true, term), |rest| (false, rest));
            let (in_values, word) = match term.strip_prefix('=') {
                Some(exact) => (true, exact.to_owned()),
                None => (false, term.to_lowercase()),
            };
            (!word.is_empty()).then_some(Term { word, wanted, in_values })
        });
        Self { text: text.to_owned(), terms: terms.collect() }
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
            let found = match in_values {
                true => record.is_some_and(|record| {
                    record.inputs.values().chain(record.outputs.values()).any(|it| holds(it, word))
                }),
                false => words.iter().any(|words| words.contains(word)),
            };
            found == *wanted
        })
    }
}

/// Secrets are not searched: a filter would otherwise spell one out, a letter at a time.
fn holds(value: &Value, word: &str) -> bool {
    match value {
        Value::String(text) => text.contains(word),
        Value::Number(number) => word.parse() == Ok(*number),
        Value::Array(items) => items.iter().any(|item| holds(item, word)),
        Value::Object(map) => map.values().any(|item| holds(item, word)),
        _ => false,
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
        let matches = |text| Filter::new(text).matches(&["app-db", "replace"], Some(&record));
        assert_eq!(["DB repl", "db !update", "=10.0", "=5432", "!"].map(matches), [true; 5]);
        assert_eq!(["db update", "!db", "=hunter"].map(matches), [false; 3]);
    }
}
