//! What the service makes of the kinds of journal entry that plumb sends.

use std::collections::BTreeMap;

use serde_json::{Value, json};

pub fn fold<'a>(base: &Value, entries: impl Iterator<Item = &'a Value>) -> Value {
    let mut deployment = base.clone();
    // A record that is gone is null.
    let mut appended = BTreeMap::<u64, &Value>::new();
    let mut changed = BTreeMap::<u64, &Value>::new();
    let mut pending = BTreeMap::<u64, &Value>::new();
    for entry in entries {
        let (operation, state) = (entry["operationID"].as_u64().unwrap(), &entry["state"]);
        let mut put = |record| {
            changed.extend(entry["removeOld"].as_u64().map(|position| (position, record)));
            appended.extend(entry["removeNew"].as_u64().map(|by| (by, record)));
        };
        match entry["kind"].as_u64().unwrap() {
            0 => drop(pending.insert(operation, &entry["operation"])),
            1 => {
                put(&Value::Null);
                appended.insert(operation, state);
                pending.remove(&operation);
            }
            2 => drop(pending.remove(&operation)),
            4 => put(state),
            5 => deployment = entry["newSnapshot"].clone(),
            kind => panic!("an entry of kind {kind}"),
        }
    }
    let list = |key: &str| deployment[key].as_array().into_iter().flatten();
    let kept = (0..).zip(list("resources")).map(|(at, it)| changed.get(&at).copied().unwrap_or(it));
    let records: Vec<_> = appended.into_values().chain(kept).filter(|it| !it.is_null()).collect();
    let creates = list("pending_operations").filter(|operation| operation["type"] == "creating");
    let pending = Value::from_iter(pending.into_values().chain(creates).cloned());
    let is_tainted = records.iter().any(|record| record["taint"] == true);
    (deployment["resources"], deployment["pending_operations"]) = (json!(records), pending);
    match is_tainted {
        true => json!({"version": 4, "features": ["taint"], "deployment": deployment}),
        false => json!({"version": 3, "deployment": deployment}),
    }
}
