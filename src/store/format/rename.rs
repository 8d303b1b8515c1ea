//! Rewrites every URN of a state for a stack's new name.

use std::sync::Arc;

use crate::model::{Snapshot, StackIdentity, Urn, Value};

/// An empty project, as in the legacy layout, stands for the one that each URN has.
pub fn rename(snapshot: &mut Snapshot, from: &StackIdentity, to: &StackIdentity) {
    let renamed = |urn: &Urn| {
        let is_in_project = from.project.is_empty() || urn.project() == from.project;
        if urn.stack() != from.stack || !is_in_project {
            return urn.clone();
        }
        let project = if to.project.is_empty() { urn.project() } else { &to.project };
        if urn.is_root_stack() {
            let name = format!("{project}-{}", to.stack);
            return Urn::new(&to.stack, project, urn.qualified_type(), &name);
        }
        Urn::new(&to.stack, project, urn.qualified_type(), urn.name())
    };

    for resource in snapshot.records_mut().map(Arc::make_mut) {
        resource.urn = renamed(&resource.urn);
        resource.rewrite_edges(|urn| Some(renamed(urn)));
        resource.aliases = resource.aliases.iter().map(renamed).collect();
        let values = resource.inputs.values_mut().chain(resource.outputs.values_mut());
        for value in values.chain([&mut resource.replacement_trigger]) {
            rename_references(value, &renamed);
        }
    }
}

fn rename_references(value: &mut Value, renamed: &impl Fn(&Urn) -> Urn) {
    match value {
        Value::Reference(reference) => reference.urn = renamed(&reference.urn),
        Value::Array(items) => {
            for item in items {
                rename_references(item, renamed);
            }
        }
        Value::Object(map) => {
            for item in map.values_mut() {
                rename_references(item, renamed);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::tag;

    fn state(stack: &str, project: &str) -> Snapshot {
        let urn = |rest: &str| format!("urn:pulumi:{stack}::{project}::{rest}");
        let root = urn(&format!("pulumi:pulumi:Stack::{project}-{stack}"));
        let reference = |urn| json!({tag::KEY: tag::REFERENCE, "urn": urn, "packageVersion": ""});
        let thing = json!({
            "urn": urn("a:b:C::thing"), "type": "a:b:C", "parent": root, "dependencies": [root],
            "provider": urn("pulumi:providers:a::default::1"),
            "inputs": {
                "ours": [reference(urn("a:b:C::other"))],
                "theirs": reference("urn:pulumi:dev::elsewhere::a:b:C::other".into()),
            },
        });
        serde_json::from_value(json!({
            "resources": [{"urn": root, "type": "pulumi:pulumi:Stack"}, thing],
            "pending_operations": [{"resource": thing, "type": "updating"}],
        }))
        .unwrap()
    }

    #[test]
    fn every_mention_of_the_stack_changes_and_no_other() {
        let identity = |stack: &str, project: &str| StackIdentity {
            organization: "organization".into(),
            project: project.into(),
            stack: stack.into(),
        };
        let mut snapshot = state("dev", "shop");
        rename(&mut snapshot, &identity("dev", "shop"), &identity("prod", "store"));
        assert_eq!(snapshot, state("prod", "store"));
    }
}
