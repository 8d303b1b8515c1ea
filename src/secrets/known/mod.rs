//! Encrypts the values that hold a known secret although nobody marked them.
//!
//! Such a value is an inferred secret only where it is stored. A run takes the mark off again as it
//! starts, so programs, providers and the gate see what the program marked, whenever a secret
//! happens to become known.

mod holders;

use std::borrow::Cow;
use std::collections::HashSet;

pub(super) use self::holders::HoldsValues;
use super::{Cipher, seal};
use crate::diff::{holds_secret, visit_text};
use crate::model::{
    ArchiveSource, AssetSource, HoldsSecrets, PropertyMap, Result, Scrubber, Secret, Value,
};

/// As [`seal`], and for each value that holds a secret which `scrubber` knows.
pub async fn seal_known(
    holder: &mut (impl HoldsValues + HoldsSecrets + Send),
    scrubber: &Scrubber,
    cipher: &dyn Cipher,
) -> Result<()> {
    if !scrubber.is_empty() {
        mark(holder, &|text| holds_secret(text, scrubber));
    }
    seal(holder, cipher).await
}

/// Marks them as the stored state will have them, for another stack that reads them before that.
pub fn mark_known(values: &mut PropertyMap, scrubber: &Scrubber) {
    mark(values, &|text| holds_secret(text, scrubber));
}

pub(super) fn mark(holder: &mut impl HoldsValues, is_secret: &dyn Fn(&str) -> bool) {
    holder.change_values(&|value| with_inferred_marks(value, is_secret));
    holder.cut_paths(is_secret);
}

/// Undoes what [`seal_known`] marked, once it is decrypted. `scrubber` must know the secrets that
/// are marked already. It remembers the values that those do not account for, so that they are
/// sealed again by a run that never meets the secret in them.
pub fn forget_inferred_marks(holder: &mut impl HoldsValues, scrubber: &Scrubber) {
    holder.change_values(&|value| without_inferred_marks(value, scrubber));
}

/// A text that held a secret and has changed in the cloud is taken to hold one still.
pub fn follow_drift(recorded: &PropertyMap, fresh: &PropertyMap, scrubber: &Scrubber) {
    if scrubber.is_empty() || recorded == fresh {
        return;
    }
    let mut places = HashSet::new();
    visit_text(recorded, &mut |path, text, is_marked| {
        if !is_marked && holds_secret(text, scrubber) {
            places.insert(path.to_string());
        }
    });
    let mut changed = Vec::new();
    visit_text(fresh, &mut |path, text, is_marked| {
        if !is_marked && places.contains(&path.to_string()) && !holds_secret(text, scrubber) {
            changed.push(text.to_owned());
        }
    });
    if changed.is_empty() {
        return;
    }
    // What has only moved, as the items of a list do, is as plain as it was.
    let mut before = HashSet::new();
    visit_text(recorded, &mut |_, text, _| {
        before.insert(text.to_owned());
    });
    for text in changed.iter().filter(|text| !before.contains(*text)) {
        scrubber.remember(text);
    }
}

/// `None` if nothing in it needs a mark.
fn with_inferred_marks(value: &Value, is_secret: &dyn Fn(&str) -> bool) -> Option<Value> {
    if is_secret(&own_text(value)) {
        return Some(Value::Secret(Secret::inferred(value.clone())));
    }
    change_children(value, &|child| with_inferred_marks(child, is_secret))
}

/// A secret that is not known yet has nothing to hide. `None` if `value` has no such secret.
pub(super) fn without_secret_unknowns(value: &Value) -> Option<Value> {
    match value {
        Value::Secret(_) if matches!(value.reveal(), Value::Unknown) => Some(Value::Unknown),
        _ if value.contains_secret() => change_children(value, &without_secret_unknowns),
        _ => None,
    }
}

/// `None` if it has none.
fn without_inferred_marks(value: &Value, scrubber: &Scrubber) -> Option<Value> {
    let Value::Secret(secret) = value else {
        return change_children(value, &|child| without_inferred_marks(child, scrubber));
    };
    if !secret.is_inferred() {
        return None;
    }
    let plain = secret.reveal()?;
    let text = own_text(plain);
    if !holds_secret(&text, scrubber) {
        scrubber.remember(&text);
    }
    Some(plain.clone())
}

/// What can be encrypted only together with the whole of `value`. It is one text, so that
/// remembering a map does not make a secret of each ordinary key.
fn own_text(value: &Value) -> Cow<'_, str> {
    match value {
        Value::String(text) => text.into(),
        Value::Number(number) => number.to_string().into(),
        Value::Bytes(bytes) => String::from_utf8_lossy(bytes),
        Value::Object(map) => map.keys().map(String::as_str).collect::<Vec<_>>().join("\0").into(),
        Value::Asset(asset) => match &asset.source {
            Some(AssetSource::Text(text) | AssetSource::Path(text) | AssetSource::Uri(text)) => {
                text.into()
            }
            None => "".into(),
        },
        Value::Archive(archive) => match &archive.source {
            Some(ArchiveSource::Members(members)) => {
                let parts = members.iter().flat_map(|(name, it)| [name.into(), own_text(it)]);
                parts.collect::<Vec<_>>().join("\0").into()
            }
            Some(ArchiveSource::Path(text) | ArchiveSource::Uri(text)) => text.into(),
            None => "".into(),
        },
        _ => "".into(),
    }
}

/// Gives a value's replacement, or `None` to keep it. What is kept is not copied.
pub type Replace<'f> = &'f dyn Fn(&Value) -> Option<Value>;

fn change_children(value: &Value, replace: Replace) -> Option<Value> {
    let replacements: Vec<_> = match value {
        Value::Array(items) => items.iter().map(replace).collect(),
        Value::Object(map) => map.values().map(replace).collect(),
        _ => return None,
    };
    if replacements.iter().all(Option::is_none) {
        return None;
    }
    let mut replacements = replacements.into_iter();
    Some(
        value.map_children(&mut |child| {
            replacements.next().flatten().unwrap_or_else(|| child.clone())
        }),
    )
}

#[cfg(test)]
mod tests;
