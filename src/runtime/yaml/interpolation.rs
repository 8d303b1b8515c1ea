//! Strings with `${name.key[0]}` in them, and how values read once they are put there.

use std::fmt::{self, Write};

use crate::model::{Segment, Value};

#[derive(Clone, Debug, PartialEq)]
pub enum Part {
    Text(String),
    Access(Access),
}

/// What stands between `${` and `}`.
#[derive(Clone, Debug, PartialEq)]
pub struct Access {
    pub root: String,
    pub path: Vec<Segment>,
}

/// No part is empty, and no two texts follow each other.
pub fn parse(mut rest: &str) -> Result<Vec<Part>, &'static str> {
    let mut parts = Vec::new();
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        if let Some(inside) = after.strip_prefix('{') {
            if !text.is_empty() {
                parts.push(Part::Text(std::mem::take(&mut text)));
            }
            let (access, after) = parse_access(inside)?;
            parts.push(Part::Access(access));
            rest = after;
        } else {
            text.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
        }
    }
    text.push_str(rest);
    if !text.is_empty() {
        parts.push(Part::Text(text));
    }
    Ok(parts)
}

fn parse_access(mut rest: &str) -> Result<(Access, &str), &'static str> {
    let mut path = Vec::new();
    while !rest.starts_with('}') {
        if let Some(after) = rest.strip_prefix('.') {
            rest = after;
        } else if let Some(quoted) = rest.strip_prefix("[\"") {
            let mut quotes = quoted.match_indices('"').map(|(at, _)| at);
            let end = quotes.find(|at| !quoted[..*at].ends_with('\\'));
            let end = end.ok_or("a quoted key has no closing quote")?;
            path.push(Segment::Key(quoted[..end].replace("\\\"", "\"")));
            rest = quoted[end + 1..].strip_prefix(']').ok_or("a quoted key has no closing `]`")?;
        } else if let Some(inside) = rest.strip_prefix('[') {
            let (index, after) = inside.split_once(']').ok_or("an index has no closing `]`")?;
            let index = index.parse().map_err(|_| "an index must be a number or a \"key\"")?;
            path.push(Segment::Index(index));
            rest = after;
        } else {
            let end = rest.find(['.', '[', '}']).ok_or("`${` has no closing `}`")?;
            path.push(Segment::Key(rest[..end].to_owned()));
            rest = &rest[end..];
        }
    }
    let mut path = path.into_iter();
    match path.next() {
        Some(Segment::Key(root)) => Ok((Access { root, path: path.collect() }, &rest[1..])),
        _ => Err("`${` must be followed by a name"),
    }
}

impl fmt::Display for Access {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let key = |f: &mut fmt::Formatter<'_>, dot: &str, key: &str| {
            if key.is_empty() || key.contains(['.', '[', '}']) {
                write!(f, "[\"{}\"]", key.replace('"', "\\\""))
            } else {
                write!(f, "{dot}{key}")
            }
        };
        f.write_str("${")?;
        key(f, "", &self.root)?;
        for segment in &self.path {
            match segment {
                Segment::Key(name) => key(f, ".", name)?,
                Segment::Index(index) => write!(f, "[{index}]")?,
            }
        }
        f.write_char('}')
    }
}

/// How a plain value reads inside a string. `None` if it has no text of its own.
pub fn to_text(value: &Value) -> Option<String> {
    match value {
        Value::String(text) => Some(text.clone()),
        Value::Bool(flag) => Some(flag.to_string()),
        Value::Number(number) => Some(number.to_string()),
        Value::Reference(resource) => Some(resource.urn.to_string()),
        _ => None,
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    fn written(parts: &[Part]) -> String {
        let part = |part: &Part| match part {
            Part::Text(text) => text.replace('$', "$$"),
            Part::Access(access) => access.to_string(),
        };
        parts.iter().map(part).collect()
    }

    fn access() -> impl Strategy<Value = Part> {
        const KEY: &str = r#"[a-cé $:.\[\]{}"]{0,5}"#;
        let segment =
            prop_oneof![KEY.prop_map(Segment::Key), (0..99usize).prop_map(Segment::Index)];
        (KEY, prop::collection::vec(segment, 0..4))
            .prop_map(|(root, path)| Part::Access(Access { root, path }))
    }

    proptest! {
        #[test]
        fn escaped_text_stays_text(text in r"[a$\{\}é\n]{1,12}") {
            prop_assert_eq!(parse(&text.replace('$', "$$")), Ok(vec![Part::Text(text)]));
        }

        #[test]
        fn written_parts_read_back(pairs in prop::collection::vec((r"[a$\{\}]{1,4}", access()), 0..4)) {
            let parts: Vec<_> =
                pairs.into_iter().flat_map(|(text, access)| [Part::Text(text), access]).collect();
            prop_assert_eq!(parse(&written(&parts)), Ok(parts));
        }

        #[test]
        fn whatever_parses_means_the_same_when_written_again(text in r#"(\$\{|[aé1$.\[\]\}"]){0,12}"#) {
            if let Ok(parts) = parse(&text) {
                prop_assert_eq!(parse(&written(&parts)), Ok(parts));
            }
        }
    }

    #[test]
    fn a_lone_dollar_needs_no_escape() {
        assert_eq!(parse("$5 $HOME $"), Ok(vec![Part::Text("$5 $HOME $".into())]));
    }

    #[test]
    fn broken_references_are_refused() {
        for text in ["${", "${a", "${}", "${[0]}", "${a[x]}", "${a[-1]}", "${a[\"b}", "${a[1}"] {
            assert!(parse(text).is_err(), "{text}");
        }
    }
}
