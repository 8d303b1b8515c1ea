//! Whether a resource has to change, and how.

use super::changes::{Sides, changes};
use super::naming::keeps_its_name;
use super::{Calls, Converter};
use crate::model::{ChangeKind, PropertyChange, PropertyMap, PropertyPath, Result, Value};
use crate::provider::{Diff, DiffRequest};

pub async fn diff(
    calls: &Calls<'_>,
    converter: Converter<'_>,
    request: DiffRequest<'_>,
) -> Result<Diff> {
    let kind = converter.kind;
    let prior = calls.upgrade(converter.stored(request.id, request.old_outputs)?).await?;
    let config = converter.config(request.news);
    // Some providers read a file in order to plan. One that is gone fails only an update.
    let _ = config.files.write(converter.base).await;
    let plan = calls.plan(&prior, config.datum, request.ignore_changes).await?;
    let sides = Sides {
        prior: &prior.datum,
        planned: &plan.planned.datum,
        old_config: &converter.config(request.old_inputs).datum,
        config: &plan.config,
    };
    let changes = changes(&kind.ty, sides, &plan.forcing);
    let mut changes = outside_secrets(changes, [request.news, request.old_inputs]);
    if changes.is_empty() {
        // The update that follows changes nothing in the cloud, and saves them encrypted.
        let exposed = exposed_keys(request.news, request.old_inputs, request.old_outputs);
        changes.extend(exposed.into_iter().map(|key| PropertyChange {
            path: PropertyPath::key(key),
            kind: ChangeKind::Update,
            forces_replace: false,
            input_diff: true,
        }));
    }
    // Also where the plan forces nothing, since `replaceOnChanges` may.
    let delete_before_replace = keeps_its_name(kind, request.news, sides.config, sides.prior);
    Ok(Diff { changed: Some(!changes.is_empty()), changes, delete_before_replace })
}

/// Ends each path where it would enter a secret, whose keys are secret too.
fn outside_secrets(
    mut changes: Vec<PropertyChange>,
    inputs: [&PropertyMap; 2],
) -> Vec<PropertyChange> {
    for change in &mut changes {
        let shown = change.path.outside_secrets(&inputs);
        if shown != change.path {
            change.path = shown;
            change.kind = ChangeKind::Update;
        }
    }
    changes.dedup_by(|later, first| {
        let repeats = later.path == first.path;
        first.forces_replace |= repeats && later.forces_replace;
        repeats
    });
    changes
}

/// The inputs that have become secret, in whole or in part, while their outputs are in the clear.
fn exposed_keys<'a>(
    inputs: &'a PropertyMap,
    old_inputs: &PropertyMap,
    outputs: &PropertyMap,
) -> Vec<&'a str> {
    let is_exposed = |(key, input): &(&String, &Value)| {
        let [old, output] = [old_inputs, outputs].map(|map| map.get(key).unwrap_or(&Value::Null));
        match (input, old, output) {
            (_, Value::Secret(_), _) | (.., Value::Secret(_) | Value::Null) => false,
            (Value::Secret(_), ..) => true,
            (Value::Object(input), Value::Object(old), Value::Object(output)) => {
                !exposed_keys(input, old, output).is_empty()
            }
            // The items of a list may have moved.
            _ => secrets_in(input) > secrets_in(old).max(secrets_in(output)),
        }
    };
    inputs.iter().filter(is_exposed).map(|(key, _)| key.as_str()).collect()
}

fn secrets_in(value: &Value) -> usize {
    match value {
        Value::Array(items) => items.iter().map(secrets_in).sum(),
        Value::Object(map) => map.values().map(secrets_in).sum(),
        _ => value.is_secret().into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn changes_inside_a_secret_are_one_change_of_it() {
        let change = |path: &str, kind, forces_replace| PropertyChange {
            path: path.parse().unwrap(),
            kind,
            forces_replace,
            input_diff: false,
        };
        let inputs = PropertyMap::from([("data".into(), Value::secret(PropertyMap::new()))]);
        let open = change("tags.a", ChangeKind::Add, false);
        let found = vec![
            change("data.a", ChangeKind::Add, false),
            change("data.b", ChangeKind::Delete, true),
            open.clone(),
        ];
        assert_eq!(
            outside_secrets(found, [&inputs; 2]),
            [change("data", ChangeKind::Update, true), open]
        );
    }

    #[test]
    fn a_new_secret_is_exposed_even_beside_an_old_one() {
        let pair = |second: Value| {
            let map =
                PropertyMap::from([("a".into(), Value::secret("x")), ("b".into(), second.clone())]);
            let list = vec![Value::secret("x"), second];
            PropertyMap::from([("list".into(), list.into()), ("map".into(), map.into())])
        };
        let (one, both) = (pair("y".into()), pair(Value::secret("y")));
        let whole = one.iter().map(|(key, it)| (key.clone(), Value::secret(it.clone()))).collect();
        assert_eq!(exposed_keys(&both, &one, &one), ["list", "map"]);
        assert_eq!(exposed_keys(&whole, &one, &one), ["list", "map"]);
        assert_eq!(exposed_keys(&both, &one, &both), [""; 0]);
        assert_eq!(exposed_keys(&both, &both, &one), [""; 0]);
    }
}
