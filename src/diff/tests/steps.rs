use super::*;
use crate::model::{
    ChangeKind, Drift, Plan, PropertyChange, PropertyPath, Reason, ReplaceOrder, Snapshot,
};

const REPLACE: Action = Action::Replace(ReplaceOrder::CreateFirst);

fn reported(path: &str, forces_replace: bool) -> PropertyChange {
    let (path, kind) = (path.parse().unwrap(), ChangeKind::Update);
    PropertyChange { path, kind, forces_replace, input_diff: false }
}

fn edit(name: &str, action: Action, old: Json, new: Json, changes: &[(&str, bool)]) -> Step {
    let changes = changes.iter().map(|(path, forces)| reported(path, *forces)).collect();
    Step { changes, ..step(action, record(name, old.clone(), old), record(name, new.clone(), new)) }
}

fn shown(step: &Step) -> Vec<String> {
    lines(&Diff::of_step(step, &Masking::default()))
}

#[test]
fn the_forcing_property_is_marked_and_comes_first() {
    let side = |n| json!({"a": n, "spec": {"zone": n}, "__meta": n});
    let step = edit("db", REPLACE, side(1), side(2), &[("a", false), ("spec.zone", true)]);
    assert_eq!(shown(&step), ["± spec:", "±   zone: 1 → 2  ← forces replace", "~ a: 1 → 2"]);
    assert_eq!(
        changed_paths(&step).iter().map(ToString::to_string).collect::<Vec<_>>(),
        ["spec.zone", "a"]
    );
}

#[test]
fn a_change_that_only_the_provider_sees_is_shown() {
    let same = json!({"mode": "0644", "opaque": 1});
    let mut step = edit(
        "f",
        Action::Update,
        same.clone(),
        same.clone(),
        &[("mode", false), ("opaque", false)],
    );
    step.old = Some(Arc::new(record("f", same, json!({"mode": "0777", "opaque": 1}))));
    assert_eq!(
        shown(&step),
        [r#"~ mode: "0777" → "0644""#, "~ opaque: 1  (the provider reports a change)"]
    );
}

#[test]
fn hidden_diffs_and_changed_options_are_named() {
    let old = record("a", json!({"big": {"x": 1}}), json!({}));
    let new = Resource {
        protect: true,
        hide_diff: vec!["big".into()],
        ..record("a", json!({"big": {"x": 2}}), json!({}))
    };
    assert_eq!(
        shown(&step(Action::Update, old, new)),
        [
            "~ big: (hidden by hideDiffs)",
            "~ (options)",
            "+   hideDiffs:",
            "+     [0]: \"big\"",
            "~   protect: false → true"
        ]
    );
}

#[test]
fn a_path_into_a_secret_ends_at_the_secret() {
    let side = |n| json!({"data": {"$secret": {"hidden": n}}});
    let changes = [("data.hidden", true), ("a", false), ("data.other", false)];
    let step = edit("s", REPLACE, side(1), side(2), &changes);
    assert_eq!(changed_paths(&step), ["data", "a"].map(PropertyPath::key));
    assert_eq!(shown(&step)[0], "± data: [secret] → [secret]  (changed)  ← forces replace");
}

#[test]
fn drift_folds_what_is_ignored_or_only_an_output() {
    let inputs = json!({"size": 1, "replicas": 1});
    let old = record("a", inputs.clone(), json!({"size": 1, "replicas": 1, "etag": "a"}));
    let new = record("a", inputs, json!({"size": 2, "replicas": 5, "etag": "b"}));
    let old = Resource { ignore_changes: vec!["replicas".into()], ..old };
    assert_eq!(
        shown(&step(Action::Refresh(Drift::Changed), old, new)),
        ["~ size: 1 → 2", "~ (outputs only) … 1 changed", "  … 1 ignored"]
    );
}

#[test]
fn a_held_step_differs_only_in_what_was_known() {
    let planned = |inputs| edit("a", Action::Update, json!({}), inputs, &[]);
    let (approved, now) =
        (planned(json!({"id": "?", "size": 1})), planned(json!({"id": "x", "size": 9})));
    assert_eq!(
        lines(&Diff::of_held(&approved, &now, &Masking::default())),
        ["~ size: 1 → 9", "  … 1 unchanged"]
    );
}

#[test]
fn two_snapshots_differ_by_their_resources() {
    let snapshot = |records: Vec<Resource>| Snapshot {
        resources: records.into_iter().map(Arc::new).collect(),
        ..Snapshot::default()
    };
    let plain = |name| record(name, json!({}), json!({}));
    let old = snapshot(["same", "gone", "guarded", "remade"].map(plain).into());
    let new = snapshot(vec![
        Resource { source_position: Some("moved".into()), ..plain("same") },
        Resource { protect: true, ..plain("guarded") },
        Resource { id: "2".into(), ..plain("remade") },
        plain("new"),
    ]);
    let steps = snapshots(&old, &new);
    let listed: Vec<_> =
        steps.iter().map(|s| format!("{}{}", symbol(s.action), s.urn().name())).collect();
    assert_eq!(listed, ["~guarded", "±remade", "+new", "-gone"]);
    let diff =
        Diff::of_records(steps[0].old.as_deref(), steps[0].new.as_deref(), &Masking::default());
    assert_eq!(lines(&diff), ["~ record", "+   protect: true", "    … 3 unchanged"]);
}

#[test]
fn a_record_names_the_resources_that_it_refers_to() {
    let needing =
        |name| Resource { dependencies: vec![urn(name)], ..record("a", json!({}), json!({})) };
    let diff = Diff::of_records(Some(&needing("db")), Some(&needing("cache")), &Masking::default());
    assert_eq!(lines(&diff)[1..3], ["~   dependencies:", "~     [0]: db (Z) → cache (Z)"]);
}

fn using(mut step: Step, property: &str, sources: &[&str]) -> Step {
    let new = Arc::make_mut(step.new.as_mut().unwrap());
    new.property_dependencies
        .insert(property.into(), sources.iter().map(|name| urn(name)).collect());
    step
}

/// In sentences, and on one line.
fn explained(steps: Vec<Step>, name: &str) -> (Vec<String>, String) {
    let causes = Causes::of(&Plan::from(steps.into_iter().map(Arc::new).collect::<Vec<_>>()));
    let why = causes.why(&urn(name).into()).unwrap();
    (why.lines(), why.to_string())
}

#[test]
fn a_long_chain_keeps_its_first_cause_on_one_line_and_a_loop_ends() {
    let follower = |n: usize, leader: usize| {
        let step = edit(&format!("r{n}"), REPLACE, json!({"k": "a"}), json!({"k": "?"}), &[]);
        using(step, "k", &[&format!("r{leader}")])
    };
    let first = edit("r0", REPLACE, json!({"zone": "a"}), json!({"zone": "b"}), &[]);
    let steps = (1..20_000).rev().map(|n| follower(n, n - 1)).chain([first]);
    let (sentences, line) = explained(steps.collect(), "r19999");
    assert_eq!(line, "k ← r19998.k ← r19997.k ← 19996 more ← r0.zone changed");
    assert_eq!(sentences.len(), 20_000);
    assert_eq!(explained(vec![follower(1, 2), follower(2, 1)], "r1").1, "k ← r2.k changed");
}

#[test]
fn a_replace_is_followed_back_to_the_first_change() {
    let subnet =
        edit("subnet", REPLACE, json!({"cidr": "a"}), json!({"cidr": "b"}), &[("cidr", true)]);
    let tags = edit("vpc", Action::Update, json!({"tag": 1}), json!({"tag": 2}), &[]);
    let changes = [("class", false), ("group", true)];
    let db = edit(
        "db",
        REPLACE,
        json!({"class": 1, "group": "g"}),
        json!({"class": 2, "group": "?"}),
        &changes,
    );
    let api = Step {
        reason: Some(Reason::Cascade(urn("db"))),
        ..edit("api", REPLACE, json!({}), json!({}), &[])
    };
    let why = explained(vec![subnet, tags, using(db, "group", &["vpc", "subnet"]), api], "api");
    assert_eq!(
        why.0,
        [
            "api is replaced: it uses db, which is deleted first",
            "db is replaced: group comes from subnet",
            "subnet is replaced: cidr changed",
        ]
    );
    assert_eq!(why.1, "it uses db, which is deleted first ← db.group ← subnet.cidr changed");
}

#[test]
fn a_dependency_is_blamed_only_for_a_value_that_came_from_it() {
    let source =
        || edit("db", Action::Update, json!({"host": "old.db"}), json!({"host": "new.db"}), &[]);
    let user = |url| {
        using(
            edit("api", Action::Update, json!({"url": "pg://old.db"}), json!({"url": url}), &[]),
            "url",
            &["db"],
        )
    };
    assert_eq!(explained(vec![source(), user("pg://new.db")], "api").1, "url ← db.host changed");
    assert_eq!(explained(vec![source(), user("my://old.db")], "api").1, "url changed");
}

#[test]
fn a_value_that_is_made_of_thousands_of_resources_is_explained() {
    let names: Vec<String> = (0..5000).map(|n| format!("source-{n}")).collect();
    let explain = |last: Action, list: Json| {
        let actions = std::iter::repeat_n(Action::Update, names.len() - 1).chain([last]);
        let source = |(name, action): (&String, _)| {
            edit(name, action, json!({"name": name, "n": 1}), json!({"name": name, "n": 2}), &[])
        };
        let user = edit("all", Action::Update, json!({"list": names}), json!({"list": list}), &[]);
        let user = using(user, "list", &Vec::from_iter(names.iter().map(String::as_str)));
        explained(names.iter().zip(actions).map(source).chain([user]).collect(), "all").1
    };
    let ending_in = |last: &str| json!([&names[..], &[last.to_owned()]].concat());
    assert_eq!(explain(REPLACE, ending_in("?")), "list ← source-4999.n changed");
    assert_eq!(explain(Action::Update, ending_in("by hand")), "list changed");
}
