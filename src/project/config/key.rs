//! Config keys, and paths into their values.

use std::fmt;

use crate::model::{Error, PropertyPath, Result, Segment};

/// Leaves room, within what a YAML file may nest, for the levels above a value.
const MAX_DEPTH: usize = 64;

/// The full key, `<namespace>:<name>`. A bare name belongs to the project.
pub fn parse_key(text: &str, project: &str) -> Result<String> {
    match text.split(':').collect::<Vec<_>>()[..] {
        [name] if !name.is_empty() => Ok(format!("{project}:{name}")),
        [namespace, name] | [namespace, "config", name]
            if !namespace.is_empty() && !name.is_empty() =>
        {
            Ok(format!("{namespace}:{name}"))
        }
        _ => Err(Error::other(format!(
            "{text:?} is not a config key, which is <name> or <namespace>:<name>"
        ))),
    }
}

/// A key, or a place inside its value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct ConfigPath {
    /// The full key.
    pub key: String,
    pub below: Vec<Segment>,
}

impl ConfigPath {
    /// Unless `is_path`, dots and brackets are part of the name.
    pub fn parse(text: &str, project: &str, is_path: bool) -> Result<Self> {
        if !is_path {
            return Ok(Self::whole(parse_key(text, project)?));
        }
        // A colon inside brackets belongs to the name there.
        let (head, _) = text.split_once('[').unwrap_or((text, ""));
        let (namespace, path) = text.split_at(head.rfind(':').map_or(0, |colon| colon + 1));
        let mut segments = path.parse::<PropertyPath>()?.0.into_iter();
        let invalid = |why| Error::other(format!("the path {text:?} {why}"));
        let Some(Segment::Key(name)) = segments.next() else {
            return Err(invalid("must start with a name"));
        };
        if segments.len() > MAX_DEPTH {
            return Err(invalid("is too deep"));
        }
        let key = parse_key(&format!("{namespace}{name}"), project)?;
        Ok(Self { key, below: segments.collect() })
    }

    pub fn whole(key: String) -> Self {
        Self { key, below: Vec::new() }
    }

    /// The path down to this depth below the key.
    pub(super) fn prefix(&self, depth: usize) -> Self {
        Self { key: self.key.clone(), below: self.below.iter().take(depth).cloned().collect() }
    }
}

impl fmt::Display for ConfigPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let below = PropertyPath(self.below.clone()).to_string();
        let dot = if below.is_empty() || below.starts_with('[') { "" } else { "." };
        write!(f, "{}{dot}{below}", self.key)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn keys_and_paths_get_their_namespace() {
        let parse = |text, is_path| ConfigPath::parse(text, "shop", is_path);
        assert_eq!(parse("a.b", false).unwrap(), ConfigPath::whole("shop:a.b".into()));
        assert_eq!(parse(r#"["a.b"]"#, true).unwrap(), ConfigPath::whole("shop:a.b".into()));
        assert_eq!(parse("aws:config:tags.a[0]", true).unwrap().to_string(), "aws:tags.a[0]");
        assert_eq!(parse(r#"tags["k8s:x"]"#, true).unwrap().to_string(), r#"shop:tags["k8s:x"]"#);
        for bad in ["", "a:", ":a", "a:b:c", "[0]", "a..b"] {
            assert!(parse(bad, true).is_err(), "{bad}");
        }
    }
}
