//! Strings with `${a.b[0]}` in them. `$$` is one dollar sign.

use crate::model::{Error, PropertyPath, Result};

#[derive(Debug, PartialEq)]
pub(super) enum Part {
    Text(String),
    Reference(PropertyPath),
}

pub(super) fn parse(mut rest: &str) -> Result<Vec<Part>> {
    let mut parts = Vec::new();
    let mut text = String::new();
    while let Some((before, after)) = rest.split_once('$') {
        text.push_str(before);
        let Some(inside) = after.strip_prefix('{') else {
            text.push('$');
            rest = after.strip_prefix('$').unwrap_or(after);
            continue;
        };
        // The text is not quoted back, since it may be a password with `${` in it.
        let invalid = || {
            Error::other("`${` does not start a reference such as ${a.b}")
                .with_hint("write `$$` for a dollar sign")
        };
        let (path, after) = inside.split_at(closing_brace(inside).ok_or_else(invalid)?);
        let path = path.parse::<PropertyPath>().ok().filter(|path| path.root_key().is_some());
        if !text.is_empty() {
            parts.push(Part::Text(std::mem::take(&mut text)));
        }
        parts.push(Part::Reference(path.ok_or_else(invalid)?));
        rest = &after[1..];
    }
    text.push_str(rest);
    if !text.is_empty() {
        parts.push(Part::Text(text));
    }
    Ok(parts)
}

/// Text that reads back as itself.
pub(super) fn escape(text: &str) -> String {
    if text.contains("${") || text.contains("$$") { text.replace('$', "$$") } else { text.into() }
}

fn closing_brace(text: &str) -> Option<usize> {
    let mut is_quoted = false;
    for (at, c) in text.char_indices() {
        match c {
            '"' if !text[..at].ends_with('\\') => is_quoted = !is_quoted,
            '}' if !is_quoted => return Some(at),
            _ if c.is_whitespace() && !is_quoted => return None,
            _ => {}
        }
    }
    None
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn references_are_found_between_text() {
        let path = r#"a["}"][0]"#.parse().unwrap();
        assert_eq!(
            parse(r#"$1 $${x} ${a["}"][0]}$"#).unwrap(),
            [Part::Text("$1 ${x} ".into()), Part::Reference(path), Part::Text("$".into())]
        );
        for bad in ["${", "${}", "${a b}", "${a.}", "${[0]}"] {
            assert!(parse(bad).is_err(), "{bad}");
        }
    }

    proptest! {
        #[test]
        fn escaped_text_reads_back(text in r#"[${}aé"\\ ]{1,10}"#) {
            prop_assert_eq!(parse(&escape(&text)).unwrap(), [Part::Text(text)]);
        }
    }
}
