//! The updates that changed a resource, or one of its values.

use std::sync::Arc;

use futures::{StreamExt, stream};

use super::Stack;
use crate::automation::Update;
use crate::diff;
use crate::model::{
    Amendment, Error, MASK, PropertyMap, PropertyPath, Resource, Result, Scrubber, Snapshot, Urn,
    Value,
};

/// How many versions are read at once.
const AT_ONCE: usize = 4;

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Blame {
    /// Newest first.
    pub revisions: Vec<Revision>,
    /// The versions that could not be read. Their changes count for the next.
    pub unread: Vec<u64>,
}

/// Without a path, the values are maps from each path that changed. Null stands for nothing.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Revision {
    pub update: Update,
    pub old: Value,
    pub new: Value,
    /// Whether it may only have been encrypted anew, which it takes the key to tell.
    pub is_in_doubt: bool,
}

impl Revision {
    /// Each value that changed, with its path unless that was asked for. Secrets are masked.
    pub fn lines(&self, has_path: bool) -> Vec<String> {
        let text = |value: Option<&Value>| match value {
            None | Some(Value::Null) => "(not set)".to_owned(),
            Some(Value::Secret(_)) => MASK.to_owned(),
            Some(value) => value.to_masked_json().to_string(),
        };
        let doubt = if self.is_in_doubt { " (perhaps only encrypted anew)" } else { "" };
        match (&self.old, &self.new) {
            (old, new) if has_path => {
                vec![format!("{} → {}{doubt}", text(Some(old)), text(Some(new)))]
            }
            (Value::Object(old), Value::Object(new)) => {
                let line = |path: &String| {
                    format!("{path}: {} → {}{doubt}", text(old.get(path)), text(new.get(path)))
                };
                new.keys().map(line).collect()
            }
            (Value::Null, _) => vec!["created".to_owned()],
            (_, Value::Null) => vec!["deleted".to_owned()],
            _ => vec![MASK.to_owned()],
        }
    }
}

pub(super) async fn blame(
    stack: &Stack,
    resource: &str,
    path: Option<&PropertyPath>,
    versions: usize,
) -> Result<Blame> {
    let updates = stack.history(0, versions.saturating_add(1)).await?;
    let reaches_start = updates.len() <= versions;
    let reading = |update: Update| async move { (stack.state_at(update.version).await, update) };
    let mut states = stream::iter(updates).map(reading).buffered(AT_ONCE);
    let mut blame = Blame::default();
    let mut tracked: Option<Arc<Resource>> = None;
    let mut later: Option<(Update, Option<Arc<Resource>>)> = None;
    let scrubber = Scrubber::default();
    while let Some((state, update)) = states.next().await {
        let Ok(state) = state else {
            blame.unread.push(update.version);
            continue;
        };
        if later.is_none() {
            let newest = stack.decrypt(state.clone()).await.unwrap_or_default();
            newest.resources.iter().for_each(|record| scrubber.learn_record(record));
        }
        let mut record = match &tracked {
            Some(tracked) => earlier_record(&state, tracked),
            None => named(&state, resource)?,
        };
        if let Some(sealed) = record {
            let own = Snapshot {
                resources: vec![sealed.clone()],
                secrets_providers: state.secrets_providers,
                ..Snapshot::default()
            };
            record = stack.decrypt(own).await.map_or(Some(sealed), |mut open| open.resources.pop());
            record.iter().for_each(|record| scrubber.learn_record(record));
            tracked.clone_from(&record);
        }
        if let Some((update, new)) = later.replace((update, record.clone())) {
            blame.revisions.extend(revision(update, record.as_deref(), new.as_deref(), path));
        }
    }
    if let Some((first, new)) = later.filter(|_| reaches_start) {
        blame.revisions.extend(revision(first, None, new.as_deref(), path));
    }
    for revision in &mut blame.revisions {
        revision.old = with_secrets_marked(&revision.old, &scrubber);
        revision.new = with_secrets_marked(&revision.new, &scrubber);
    }
    match (tracked, path) {
        (None, _) => {
            Err(Error::other(format!("no version of the stack has a resource {resource}"))
                .with_hint("`plumb stack` lists the resources"))
        }
        (_, Some(path)) if blame.revisions.is_empty() && reaches_start => {
            Err(Error::other(format!("{resource} has never had a value at {path}"))
                .with_hint("`plumb state get RESOURCE` shows its inputs and outputs"))
        }
        _ => Ok(blame),
    }
}

/// A provider may repeat a secret in a plain value.
fn with_secrets_marked(value: &Value, scrubber: &Scrubber) -> Value {
    match value {
        Value::Secret(_) => value.clone(),
        Value::Object(map) if map.keys().any(|key| diff::holds_secret(key, scrubber)) => {
            Value::secret(value.clone())
        }
        Value::String(_) if diff::has_secret(value, scrubber) => Value::secret(value.clone()),
        _ => value.map_children(&mut |part| with_secrets_marked(part, scrubber)),
    }
}

fn named(state: &Snapshot, name: &str) -> Result<Option<Arc<Resource>>> {
    let is_named = |urn: &Urn| urn.as_str() == name || urn.name() == name;
    let found: Vec<_> =
        state.resources.iter().filter(|it| !it.delete && is_named(&it.urn)).collect();
    if found.len() > 1 {
        let list: String = found.iter().map(|record| format!("\n  {}", record.urn)).collect();
        return Err(Error::other(format!("several resources are named {name}:{list}"))
            .with_hint("give the URN"));
    }
    Ok(found.first().map(|record| Arc::clone(record)))
}

/// A rename leaves the type, the ID and the time of creation as they were.
fn earlier_record(state: &Snapshot, later: &Resource) -> Option<Arc<Resource>> {
    let is_renamed = |old: &&Arc<Resource>| {
        let is_same_object =
            !old.id.is_empty() && old.id == later.id && old.created == later.created;
        !old.delete
            && (later.aliases.contains(&old.urn)
                || (is_same_object && old.type_token == later.type_token))
    };
    state.live(&later.urn).or_else(|| state.resources.iter().find(is_renamed)).cloned()
}

fn revision(
    update: Update,
    old: Option<&Resource>,
    new: Option<&Resource>,
    path: Option<&PropertyPath>,
) -> Option<Revision> {
    let [old, new] = match (path, old, new) {
        (Some(path), ..) => {
            [old, new].map(|record| record.map_or(Value::Null, |it| value_at(it, path)))
        }
        (None, Some(old), Some(new)) => changes(old, new).map(Value::Object),
        (None, ..) => {
            [old, new].map(|record| record.map_or(Value::Null, |it| inputs_of(it).into()))
        }
    };
    let is_same = old.same_as(&new) && old.is_null() == new.is_null();
    let is_in_doubt = old.contains_sealed()
        && new.contains_sealed()
        && old.to_masked_json() == new.to_masked_json();
    if is_same { None } else { Some(Revision { update, old, new, is_in_doubt }) }
}

fn inputs_of(record: &Resource) -> PropertyMap {
    let mut inputs = record.inputs.clone();
    inputs.retain(|key, _| !key.starts_with("__"));
    inputs
}

/// An output says what the object has, also after a refresh, so it goes before the input. A path can
/// start with `inputs` or `outputs` to choose.
fn value_at(record: &Resource, path: &PropertyPath) -> Value {
    let rest = PropertyPath(path.0.iter().skip(1).cloned().collect());
    let own = path.get(&record.outputs).filter(|it| !it.is_null()).or(path.get(&record.inputs));
    let found = match path.root_key() {
        _ if own.is_some() => own,
        Some("id") if rest.0.is_empty() => return record.id.as_str().into(),
        Some("inputs") => rest.get(&record.inputs),
        Some("outputs") => rest.get(&record.outputs),
        _ => None,
    };
    let value = found.cloned().unwrap_or_default();
    // A provider that gives a secret input back as a plain output has not made it public.
    let input = path.get(&record.inputs).or(rest.get(&record.inputs));
    if input.is_some_and(Value::contains_secret) && !value.is_null() {
        Value::secret(value)
    } else {
        value
    }
}

/// The inputs that differ, or else the outputs; and the name, the ID and the options.
fn changes(old: &Resource, new: &Resource) -> [PropertyMap; 2] {
    let mut sides = [PropertyMap::new(), PropertyMap::new()];
    let mut add = |path: String, values: [Value; 2]| {
        if !values[0].same_as(&values[1]) {
            for (side, value) in sides.iter_mut().zip(values) {
                side.insert(path.clone(), value);
            }
        }
    };
    let inputs = diff::leaves(&old.inputs, &new.inputs);
    for leaf in &inputs {
        add(leaf.path.to_string(), [leaf.old, leaf.new].map(|it| it.cloned().unwrap_or_default()));
    }
    if inputs.is_empty() {
        for leaf in diff::leaves(&old.outputs, &new.outputs) {
            add(leaf.path.to_string(), [old, new].map(|record| value_at(record, &leaf.path)));
        }
    }
    add("(id)".into(), [old, new].map(|record| record.id.as_str().into()));
    add("(name)".into(), [old, new].map(|record| record.urn.name().into()));
    add("(type)".into(), [old, new].map(|record| record.urn.qualified_type().into()));
    for amendment in Amendment::of_options(old, new) {
        if let Amendment::Option { name, old, new } = amendment {
            add(format!("({name})"), [old, new]);
        }
    }
    sides
}
