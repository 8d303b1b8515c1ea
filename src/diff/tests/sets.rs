use super::*;
use crate::model::{ChangeKind, PropertyChange};

fn changed(diff: &Diff) -> Vec<String> {
    let lines = lines(diff).into_iter().filter(|line| line.starts_with(['+', '-']));
    lines.map(|line| line.split_whitespace().collect::<Vec<_>>().join(" ")).collect()
}

fn reported(old: Json, new: Json, changes: &[(&str, ChangeKind)]) -> Vec<String> {
    let change = |(path, kind): &(&str, ChangeKind)| PropertyChange {
        path: path.parse().unwrap(),
        kind: *kind,
        forces_replace: false,
        input_diff: false,
    };
    let [old, new] = [old, new].map(|list| record("a", json!({"list": list}), json!({})));
    let changes = changes.iter().map(change).collect();
    changed(&Diff::of_step(
        &Step { changes, ..step(Action::Update, old, new) },
        &Masking::default(),
    ))
}

#[test]
fn an_item_that_moved_is_a_change_only_if_the_provider_says_so() {
    let added = [("list[0]", ChangeKind::Add)];
    assert_eq!(reported(json!([1, 2, 3]), json!([9, 3, 2, 1]), &added), ["+ [0]: 9"]);
    let removed = [("list[1]", ChangeKind::Delete)];
    assert_eq!(reported(json!([1, 2, 3]), json!([3, 1]), &removed), ["- [1]: 2"]);

    let swapped = [("list[0]", ChangeKind::Update), ("list[1]", ChangeKind::Update)];
    assert_eq!(reported(json!([1, 2]), json!([2, 1]), &swapped).len(), 2);
    assert_eq!(reported(json!([1, 2]), json!([2, 1]), &[("list", ChangeKind::Update)]).len(), 2);
}

#[test]
fn two_records_are_compared_by_the_sets_that_the_bridge_noted() {
    let set = |items: Json| json!({"arr": {"set": true, "el": items}});
    let rule = json!({"obj": {"ps": {"ports": set(json!({}))}}});
    let outputs =
        json!({"__pulumi_raw_state_delta": {"obj": {"ps": {"rules": set(json!({"0": rule}))}}}});
    let old = record("a", json!({"rules": [{"ports": [1, 2]}, {"ports": [3]}]}), outputs.clone());
    let new = record("a", json!({"rules": [{"ports": [3]}, {"ports": [2, 1]}, 7]}), outputs);
    let diff = Diff::of_records(Some(&old), Some(&new), &Masking::default());
    assert_eq!(changed(&diff), ["+ [2]: 7"]);
}

#[test]
fn an_item_that_was_edited_and_moved_is_compared_with_itself() {
    let old = json!([{"file": "mango", "size": 1}, {"file": "zebra", "size": 2}]);
    let new = json!([{"file": "zebra", "size": 3}, {"file": "mango", "size": 4}, 7]);
    let changes = [
        ("list[0].size", ChangeKind::Update),
        ("list[1].size", ChangeKind::Update),
        ("list[2]", ChangeKind::Add),
    ];
    assert_eq!(reported(old, new, &changes), ["+ [2]: 7"]);
}
