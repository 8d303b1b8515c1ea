//! Property paths such as `tags["a.b"]`, `items[0].name` and `rules[*].port`.

use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::{Error, PropertyMap, Value};

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Segment {
    Index(usize),
    Key(String),
}

impl Segment {
    /// `*` stands for every key or index.
    pub fn is_wildcard(&self) -> bool {
        matches!(self, Self::Key(key) if key == "*")
    }
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PropertyPath(
    #[serde(deserialize_with = "super::compact::fitted_list")] pub Vec<Segment>,
);

impl PropertyPath {
    /// Ends the path before the first map key that `is_secret`. The property's own name stays.
    pub(crate) fn cut_before(&mut self, is_secret: &dyn Fn(&str) -> bool) {
        let is_secret = |segment: &Segment| matches!(segment, Segment::Key(key) if is_secret(key));
        if let Some(position) = self.0.iter().position(is_secret) {
            self.0.truncate(position.max(1));
        }
    }

    pub fn key(key: impl Into<String>) -> Self {
        Self(vec![Segment::Key(key.into())])
    }

    #[must_use]
    pub fn child(&self, segment: Segment) -> Self {
        Self(self.0.iter().cloned().chain([segment]).collect())
    }

    /// The top-level property that this path starts in.
    pub fn root_key(&self) -> Option<&str> {
        if let Some(Segment::Key(key)) = self.0.first() { Some(key) } else { None }
    }

    /// Whether `other` is at or below this path, which may hold wildcards.
    pub fn contains(&self, other: &PropertyPath) -> bool {
        self.0.len() <= other.0.len()
            && self
                .0
                .iter()
                .zip(&other.0)
                .all(|(ours, theirs)| ours.is_wildcard() || ours == theirs)
    }

    /// Whether either is at or below the other.
    pub(crate) fn overlaps(&self, other: &PropertyPath) -> bool {
        self.contains(other) || other.contains(self)
    }

    /// The value at this path. A path that leads into a secret gives that secret, whole.
    pub fn get<'v>(&self, properties: &'v PropertyMap) -> Option<&'v Value> {
        let top = properties.get(self.root_key()?)?;
        self.0[1..].iter().try_fold(top, |value, segment| match (value, segment) {
            (Value::Secret(_), _) => Some(value),
            (Value::Object(map), Segment::Key(key)) => map.get(key),
            (Value::Array(items), Segment::Index(index)) => items.get(*index),
            _ => None,
        })
    }

    /// Stops at a value that is secret in any of `maps`, since the keys inside it are secret too.
    pub(crate) fn outside_secrets(&self, maps: &[&PropertyMap]) -> Self {
        let is_secret =
            |start: &Self| maps.iter().any(|map| start.get(map).is_some_and(Value::is_secret));
        let mut starts = (1..self.0.len()).map(|length| Self(self.0[..length].to_vec()));
        starts.find(is_secret).unwrap_or_else(|| self.clone())
    }
}

impl FromStr for PropertyPath {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self, Error> {
        let invalid = |why| Error::other(format!("{text:?} is not a property path: {why}"));
        let mut segments = Vec::new();
        let mut rest = text;
        while !rest.is_empty() {
            if let Some(after) = rest.strip_prefix('.') {
                if segments.is_empty() || after.is_empty() || after.starts_with('.') {
                    return Err(invalid("a dot must stand between two names"));
                }
                rest = after;
            }
            let (segment, after) = match rest.strip_prefix('[') {
                Some(inside) => bracketed(inside).map_err(invalid)?,
                None => {
                    let (key, after) = rest.split_at(rest.find(['.', '[']).unwrap_or(rest.len()));
                    (Segment::Key(key.to_owned()), after)
                }
            };
            segments.push(segment);
            rest = after;
        }
        Ok(Self(segments))
    }
}

/// Reads what follows a `[`, and returns the text after its `]`.
fn bracketed(text: &str) -> Result<(Segment, &str), &'static str> {
    let Some(mut rest) = text.strip_prefix('"') else {
        let (inside, after) = text.split_once(']').ok_or("a bracket is not closed")?;
        return match inside.parse() {
            Ok(index) => Ok((Segment::Index(index), after)),
            Err(_) if inside == "*" => Ok((Segment::Key("*".into()), after)),
            Err(_) => Err("brackets hold an index, * or a quoted name"),
        };
    };
    let mut key = String::new();
    loop {
        let (before, after) = rest.split_once('"').ok_or("a quote is not closed")?;
        rest = after;
        match before.strip_suffix('\\') {
            Some(escaped) => key.extend([escaped, "\""]),
            None => {
                key.push_str(before);
                let after = rest.strip_prefix(']').ok_or("a bracket is not closed")?;
                return Ok((Segment::Key(key), after));
            }
        }
    }
}

impl fmt::Display for PropertyPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let is_bare = |key: &str| {
            key == "*"
                // In quotes, its last character would escape the closing one.
                || key.ends_with('\\') && !key.contains(['.', '['])
                || key.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_')
                    && key.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        for (position, segment) in self.0.iter().enumerate() {
            match segment {
                Segment::Index(index) => write!(f, "[{index}]")?,
                Segment::Key(key) if !is_bare(key) => {
                    write!(f, "[\"{}\"]", key.replace('"', "\\\""))?;
                }
                Segment::Key(key) if position == 0 => f.write_str(key)?,
                Segment::Key(key) => write!(f, ".{key}")?,
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn path(text: &str) -> PropertyPath {
        text.parse().unwrap()
    }

    #[test]
    fn names_indexes_and_quoted_names_are_read() {
        let key = |key: &str| Segment::Key(key.into());
        assert_eq!(
            path(r#"a.b-c[2]["x.\"y"][*]"#).0,
            [key("a"), key("b-c"), Segment::Index(2), key("x.\"y"), key("*")]
        );
        for bad in [".a", "a.", "a..b", "a[", "a[x]", r#"a["x"#, r#"a["x"y"#] {
            assert!(bad.parse::<PropertyPath>().is_err(), "{bad}");
        }
    }

    #[test]
    fn a_wildcard_contains_every_key_and_index() {
        assert!(path("rules[*].port").contains(&path("rules[3].port.from")));
        assert!(!path("rules[*].port").contains(&path("rules[3]")));
    }

    proptest! {
        #[test]
        fn a_printed_path_reads_back(segments in prop::collection::vec(prop_oneof![
            any::<usize>().prop_map(Segment::Index),
            r#"([a-z.\[\]" *é\\]{0,5}[a-z.\[\]" *é])?"#.prop_map(Segment::Key),
            // Pulumi's syntax cannot end a key with a backslash if it holds a dot or a bracket.
            r#"[a-z\]" ]{0,3}\\"#.prop_map(Segment::Key),
        ], 0..5)) {
            let original = PropertyPath(segments);
            prop_assert_eq!(path(&original.to_string()), original);
        }

        #[test]
        fn what_parses_is_no_longer_than_its_text(text in r#"[a1.\[\]"\\*é]{0,12}"#) {
            let segments = text.parse::<PropertyPath>().map_or(0, |path| path.0.len());
            prop_assert!(segments <= text.len());
        }
    }
}
