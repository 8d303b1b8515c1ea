//! Holds values against those that were known at review.

use crate::model::{PropertyMap, PropertyPath, Segment, Value};

/// What a key means that was not there at review.
#[derive(Clone, Copy, PartialEq)]
pub enum Additions {
    Differ,
    Pass,
}

/// Where `now` differs from a value that was known at review.
pub fn first_mismatch(
    then: &PropertyMap,
    now: &PropertyMap,
    additions: Additions,
) -> Option<PropertyPath> {
    let added = now.keys().filter(|key| additions == Additions::Differ && !then.contains_key(key));
    then.keys().chain(added).find_map(|key| {
        let [then, now] = [then, now].map(|map| map.get(key).unwrap_or(&Value::Null));
        let mut path = mismatch(then, now, additions)?;
        path.0.insert(0, Segment::Key(key.clone()));
        Some(path)
    })
}

pub fn mismatch(then: &Value, now: &Value, additions: Additions) -> Option<PropertyPath> {
    let here = || Some(PropertyPath::default());
    if then.is_secret() || now.is_secret() {
        // The keys inside a secret are secret too, so the path ends here.
        let exposed =
            !now.is_secret() && *then.reveal() != Value::Unknown && !now.contains_secret();
        let sealed = then.reveal().is_secret() || now.reveal().is_secret();
        let differs =
            exposed || sealed || mismatch(then.reveal(), now.reveal(), additions).is_some();
        return if differs { here() } else { None };
    }
    match (then, now) {
        (Value::Unknown, _) => None,
        (Value::Object(then), Value::Object(now)) => first_mismatch(then, now, additions),
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            then.iter().zip(now).enumerate().find_map(|(index, (then, now))| {
                let mut path = mismatch(then, now, additions)?;
                path.0.insert(0, Segment::Index(index));
                Some(path)
            })
        }
        (Value::Reference(then), Value::Reference(now)) if then.id.as_deref() == Some("") => {
            if then.urn == now.urn { None } else { here() }
        }
        _ if then.same_as(now) => None,
        _ => here(),
    }
}
