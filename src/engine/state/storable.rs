//! Which values a state can hold, so that it can be read again.

use crate::json;
use crate::model::{Archive, ArchiveSource, Error, PropertyMap, Result, Value, tag};
use crate::provider::Live;

/// For what a program gives.
pub const DEEPEST_INPUT: usize = 100;
/// For what a provider answers. A checkpoint has six levels around a value, and one more is needed
/// where a part of it turns out to hold a secret.
pub const DEEPEST_ANSWER: usize = json::DEEPEST - 7;

/// For an answer that changed nothing in the cloud, and so can be refused.
pub fn check_found(live: &Live) -> Result<()> {
    let mut both = live.inputs.iter().chain([&live.outputs]);
    both.try_for_each(|properties| check_all(properties, DEEPEST_ANSWER))
}

pub fn check_all(properties: &PropertyMap, levels: usize) -> Result<()> {
    properties.iter().try_for_each(|(name, value)| check(name, value, levels))
}

/// The error names nothing inside the value, which may be a secret.
pub fn check(name: &str, value: &Value, levels: usize) -> Result<()> {
    if value.is_deeper_than(levels) {
        return Err(Error::other(format!(
            "the property {name} is nested more than {levels} levels deep, which is the limit"
        ))
        .with_hint("flatten it; an archive of assets counts as two levels"));
    }
    if has_reserved_key(value) {
        return Err(Error::other(format!(
            "the property {name} has the key {}, which a state reserves for special values",
            tag::KEY
        ))
        .with_hint("pass it as JSON text"));
    }
    Ok(())
}

fn has_reserved_key(value: &Value) -> bool {
    value.any(&mut |part| match part {
        Value::Object(map) => map.contains_key(tag::KEY),
        Value::Archive(archive) => match &**archive {
            Archive { source: Some(ArchiveSource::Members(members)), .. } => {
                members.contains_key(tag::KEY) || members.values().any(has_reserved_key)
            }
            _ => false,
        },
        _ => false,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_map_that_would_be_read_as_a_special_value_is_refused() {
        let map = PropertyMap::from([(tag::KEY.to_owned(), "x".into())]);
        let archive = Archive { hash: None, source: Some(ArchiveSource::Members(map.clone())) };
        for value in [Value::secret(map.clone()), vec![map.into()].into(), archive.into()] {
            let error = check("tags", &value, DEEPEST_INPUT).unwrap_err();
            assert!(error.message().starts_with("the property tags has the key 4dab"), "{error}");
        }
    }
}
