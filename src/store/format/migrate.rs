//! Brings a state of version 2 or older up to date.

use std::sync::Arc;

use crate::model::Snapshot;

pub fn migrate(snapshot: &mut Snapshot, version: i64) {
    if version >= 3 {
        return;
    }

    // Before there was a manifest, the time stood beside the resources.
    if let Some(time) = snapshot.other.shift_remove("time") {
        snapshot.manifest.time = time.as_str().unwrap_or_default().to_owned();
    }
    for resource in snapshot.records_mut().map(Arc::make_mut) {
        resource.other.shift_remove("defaults");
        // Which input needs which resource was not recorded, so each may need them all.
        let needs = |input: &String| (input.clone(), resource.dependencies.clone());
        resource.property_dependencies = resource.inputs.keys().map(needs).collect();
    }
}
