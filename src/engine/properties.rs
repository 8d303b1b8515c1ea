//! Rules on property values: `ignoreChanges`, `replaceOnChanges`, secret outputs, and the
//! comparison that stands in where a provider cannot diff.

use std::collections::{BTreeSet, HashMap, VecDeque};

use crate::model::{
    ChangeKind, Context, PropertyChange, PropertyMap, PropertyPath, Resource, Result, Segment,
    Value,
};

/// Puts the old value back at each path. Returns the paths where the shapes differ too much for that.
pub fn ignore_changes<'p>(
    new: &mut PropertyMap,
    old: &PropertyMap,
    paths: &'p [String],
) -> Vec<&'p str> {
    if paths.is_empty() {
        return Vec::new();
    }
    let old = Value::Object(old.clone());
    let mut whole = Value::Object(std::mem::take(new));
    let mut fits = |text: &str| {
        text.parse()
            .is_ok_and(|path: PropertyPath| restore(&mut whole, &old, &path.0, InSecret::default()))
    };
    let unmatched_paths = paths.iter().map(String::as_str).filter(|text| !fits(text)).collect();
    if let Value::Object(restored) = whole {
        *new = restored;
    }
    unmatched_paths
}

/// Whether the old and the new value lie inside a secret.
#[derive(Clone, Copy, Default)]
struct InSecret {
    old: bool,
    new: bool,
}

fn restore(new: &mut Value, old: &Value, path: &[Segment], within: InSecret) -> bool {
    let Some((segment, rest)) = path.split_first() else { return false };
    if new.is_secret() && !new.reveal().is_secret() {
        let mut inner = new.reveal().clone();
        let fits = restore(&mut inner, old, path, InSecret { new: true, ..within });
        *new = Value::secret(inner);
        return fits;
    }
    let within = InSecret { old: within.old || old.is_secret(), ..within };
    let recorded = |value: &Value| {
        if within.old && !within.new { Value::secret(value.clone()) } else { value.clone() }
    };
    let descend = |new: &mut Value, old: &Value| {
        if rest.is_empty() {
            *new = recorded(old);
        }
        rest.is_empty() || restore(new, old, rest, within)
    };
    match (new, old.reveal(), segment) {
        (Value::Array(new), Value::Array(old), _) if segment.is_wildcard() => {
            new.iter_mut().zip(old).all(|(new, old)| descend(new, old)) && new.len() == old.len()
        }
        (Value::Array(new), Value::Array(old), Segment::Index(index)) => {
            match (new.get_mut(*index), old.get(*index)) {
                (Some(new), Some(old)) => descend(new, old),
                (new, old) => new.is_none() && old.is_none(),
            }
        }
        (Value::Object(new), Value::Object(old), _) if segment.is_wildcard() && rest.is_empty() => {
            *new = old.iter().map(|(key, value)| (key.clone(), recorded(value))).collect();
            true
        }
        (Value::Object(new), Value::Object(old), _) if segment.is_wildcard() => {
            old.iter().all(|(key, old)| new.get_mut(key).is_some_and(|new| descend(new, old)))
        }
        (Value::Object(new), old, Segment::Key(key)) if !segment.is_wildcard() => {
            match (old.as_object().and_then(|old| old.get(key)), rest.is_empty()) {
                (Some(old), true) => {
                    new.insert(key.clone(), recorded(old));
                }
                (None, true) => {
                    new.remove(key);
                }
                (old, false) => {
                    let Some(new) = new.get_mut(key) else { return old.is_none() };
                    return restore(new, old.unwrap_or(&Value::Null), rest, within);
                }
            }
            true
        }
        (new, Value::Object(old), Segment::Key(key)) => !old.contains_key(key) && new.is_null(),
        (new, old, _) => {
            segment.is_wildcard() || new.as_array().is_none() && old.as_array().is_none()
        }
    }
}

/// Makes each change at or below one of `paths` a replacing one.
pub fn replace_on_changes(changes: &mut [PropertyChange], paths: &[String]) -> Result<()> {
    for text in paths {
        let path: PropertyPath = text.parse().context("replaceOnChanges")?;
        for change in changes.iter_mut().filter(|change| path.contains(&change.path)) {
            change.forces_replace = true;
        }
    }
    Ok(())
}

/// Whether a value differs from the same value as a secret.
#[derive(Clone, Copy, PartialEq)]
pub enum Secrecy {
    Counts,
    Ignored,
}

/// The leaves that differ. Where either side is secret, the path stops at the secret.
pub fn differences(old: &PropertyMap, new: &PropertyMap, secrecy: Secrecy) -> Vec<PropertyChange> {
    let mut walk = Comparison { secrecy, changes: Vec::new() };
    walk.maps(&PropertyPath::default(), old, new);
    walk.changes
}

struct Comparison {
    secrecy: Secrecy,
    changes: Vec<PropertyChange>,
}

impl Comparison {
    fn maps(&mut self, path: &PropertyPath, old: &PropertyMap, new: &PropertyMap) {
        for key in old.keys().chain(new.keys()).collect::<BTreeSet<_>>() {
            self.values(path.child(Segment::Key(key.clone())), old.get(key), new.get(key));
        }
    }

    fn values(&mut self, path: PropertyPath, old: Option<&Value>, new: Option<&Value>) {
        let kind = match (old.filter(|old| !old.is_null()), new.filter(|new| !new.is_null())) {
            (None, None) => return,
            (None, Some(_)) => ChangeKind::Add,
            (Some(_), None) => ChangeKind::Delete,
            (Some(Value::Object(old)), Some(Value::Object(new))) => {
                return self.maps(&path, old, new);
            }
            (Some(Value::Array(old)), Some(Value::Array(new))) => {
                for index in 0..old.len().max(new.len()) {
                    self.values(path.child(Segment::Index(index)), old.get(index), new.get(index));
                }
                return;
            }
            (Some(old), Some(new)) if old.same_as(new) && !new.contains_unknown() => return,
            (Some(old), Some(new))
                if self.secrecy == Secrecy::Ignored
                    && old.reveal_deeply().same_as(&new.reveal_deeply()) =>
            {
                return;
            }
            _ => ChangeKind::Update,
        };
        self.changes.push(PropertyChange { path, kind, forces_replace: false, input_diff: true });
    }
}

/// An output is secret if the program asked for that, or if the input of the same name is.
pub fn mark_secret_outputs(record: &mut Resource) {
    for (key, output) in &mut record.outputs {
        if record.additional_secret_outputs.contains(key)
            || record.inputs.get(key).is_some_and(Value::is_secret)
        {
            *output = Value::secret(std::mem::take(output));
        }
    }
}

/// Marks as secret whatever stands where `recorded` has a secret. A value does not stop being one
/// because somebody changed it in the cloud. Where the shapes differ, all of it becomes secret.
pub fn keep_secrecy(fresh: &mut PropertyMap, recorded: &PropertyMap) {
    for (key, value) in fresh {
        if let Some(recorded) = recorded.get(key) {
            keep_secret(value, recorded);
        }
    }
}

fn keep_secret(fresh: &mut Value, recorded: &Value) {
    if !recorded.contains_secret() || fresh.is_secret() || fresh.is_null() {
        return;
    }
    match (fresh, recorded) {
        (Value::Object(fresh), Value::Object(recorded)) => keep_secrecy(fresh, recorded),
        (Value::Array(fresh), Value::Array(recorded)) if fresh.len() == recorded.len() => {
            keep_secret_items(fresh, recorded);
        }
        (fresh, _) => *fresh = Value::secret(std::mem::take(fresh)),
    }
}

/// A cloud may return a list in any order, so an item is followed by its value.
fn keep_secret_items(fresh: &mut [Value], recorded: &[Value]) {
    let identity = |item: &Value| item.reveal_deeply().to_masked_json().to_string();
    let mut unmatched: HashMap<String, VecDeque<&Value>> = HashMap::new();
    for item in recorded {
        unmatched.entry(identity(item)).or_default().push_back(item);
    }
    let mut changed = Vec::new();
    for item in fresh {
        match unmatched.get_mut(&identity(item)).and_then(VecDeque::pop_front) {
            Some(same) => keep_secret(item, same),
            None => changed.push(item),
        }
    }
    let missing: Vec<&Value> = unmatched.into_values().flatten().collect();
    if let ([item], [before]) = (&mut changed[..], &missing[..]) {
        keep_secret(item, before);
    } else if missing.iter().any(|item| item.contains_secret()) {
        // Any of them may be what a secret has become.
        for item in changed {
            *item = Value::secret(std::mem::take(item));
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn map(json: serde_json::Value) -> PropertyMap {
        Value::from(json).as_object().unwrap().clone()
    }

    fn ignoring(path: &str, old: &PropertyMap, mut new: PropertyMap) -> (PropertyMap, bool) {
        let fits = ignore_changes(&mut new, old, &[path.to_owned()]).is_empty();
        (new, fits)
    }

    #[test]
    fn ignored_paths_take_the_old_value_or_go() {
        let old = map(json!({"tags": {"a": 1}, "rules": [{"p": 1}, {"p": 2}]}));
        let new = || map(json!({"tags": {"a": 2, "b": 2}, "rules": [{"p": 8, "q": 1}], "n": 1}));
        let (kept, fits) = ignoring("tags.b", &old, new());
        assert_eq!((&kept["tags"], fits), (&json!({"a": 2}).into(), true));
        let (kept, fits) = ignoring("rules[*].p", &old, new());
        assert_eq!((&kept["rules"], fits), (&json!([{"p": 1, "q": 1}]).into(), false));
        assert_eq!(ignoring("*", &old, new()), (old.clone(), true));
        assert_eq!(ignoring("nowhere.deep", &old, new()), (new(), true));
    }

    #[test]
    fn a_value_restored_from_inside_a_secret_stays_secret() {
        let old = PropertyMap::from([("db".into(), Value::secret(json!({"key": "k"})))]);
        let (kept, _) = ignoring("db.key", &old, map(json!({"db": {"key": "other"}})));
        assert_eq!(kept["db"].as_object().unwrap()["key"], Value::secret("k"));
    }

    #[test]
    fn a_secret_that_the_provider_marks_only_in_part_stays_whole() {
        let list = |items: &[Value]| Value::Array(items.to_vec());
        let ours = Value::secret("ours");
        let theirs = Value::secret("theirs");
        let found = list(&["ours".into(), theirs.clone(), "added".into()]);
        for recorded in [list(&[ours, theirs]), Value::secret(list(&["ours".into()]))] {
            let mut fresh = PropertyMap::from([("env".into(), found.clone())]);
            keep_secrecy(&mut fresh, &[("env".into(), recorded)].into());
            assert_eq!(fresh["env"], Value::secret(found.clone()));
        }
    }

    #[test]
    fn a_secret_in_a_list_is_followed_when_it_moves_or_changes() {
        let item = |text: &str| match text.strip_prefix('*') {
            Some(secret) => Value::secret(secret),
            None => text.into(),
        };
        let list = |items: &str| {
            PropertyMap::from([("list".into(), Value::Array(items.split(' ').map(item).collect()))])
        };
        for (found, expected) in
            [("b c a", "b c *a"), ("b x c", "b *x c"), ("y x c", "*y *x c"), ("x y a", "x y *a")]
        {
            let mut fresh = list(found);
            keep_secrecy(&mut fresh, &list("*a b c"));
            assert_eq!(fresh, list(expected), "{found}");
        }
    }

    #[test]
    fn differences_reach_the_leaves_and_overlook_secrecy_if_asked() {
        let old = map(json!({"a": {"b": 1, "c": [1]}, "s": "x", "gone": 1}));
        let mut new = map(json!({"a": {"b": 2, "c": [1, 2]}, "none": null}));
        new.insert("s".into(), Value::secret("x"));
        let paths = |secrecy| -> Vec<_> {
            differences(&old, &new, secrecy)
                .iter()
                .map(|c| format!("{:?} {}", c.kind, c.path))
                .collect()
        };
        assert_eq!(paths(Secrecy::Ignored), ["Update a.b", "Add a.c[1]", "Delete gone"]);
        assert_eq!(paths(Secrecy::Counts).last().unwrap(), "Update s");
    }
}
