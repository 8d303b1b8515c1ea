use std::sync::Arc;
use std::time::Instant;

use serde_json::{Value as Json, json};

use super::*;
use crate::model::Value;

fn queue(name: &str, inputs: Json) -> Resource {
    let inputs = Value::from(inputs).as_object().unwrap().clone();
    Resource { custom: true, inputs, ..Resource::new(Urn::new("dev", "shop", "x:y:Queue", name)) }
}

fn service(name: &str) -> Resource {
    Resource::new(Urn::new("dev", "shop", "my:app:Service", name))
}

fn under(parent: &Resource, child: Resource) -> Resource {
    Resource {
        urn: child.urn.with_parent(Some(&parent.urn)),
        parent: Some(parent.urn.clone()),
        ..child
    }
}

fn using(source: &Resource, value: Value, mut user: Resource) -> Resource {
    user.inputs.insert("source".into(), value);
    user.dependencies = vec![source.urn.clone()];
    user.property_dependencies.insert("source".into(), vec![source.urn.clone()]);
    user
}

fn plan(deleted: Vec<Resource>, created: Vec<Resource>, staying: Vec<Resource>) -> Plan {
    let step = |action: Action, record: Resource| {
        let record = Arc::new(record);
        let mut step = Step::new(record.urn.clone(), action);
        step.old = Some(record.clone()).filter(|_| action != Action::Create);
        step.new = Some(record).filter(|_| action != Action::Delete);
        Arc::new(step)
    };
    let all = [(Action::Same, staying), (Action::Create, created), (Action::Delete, deleted)];
    let steps =
        all.into_iter().flat_map(|(action, all)| all.into_iter().map(move |it| step(action, it)));
    Plan::from(steps.collect::<Vec<_>>())
}

fn pairs(deleted: Vec<Resource>, created: Vec<Resource>, staying: Vec<Resource>) -> Vec<String> {
    let plan = plan(deleted, created, staying);
    renames(&plan)
        .iter()
        .map(|it| format!("{} → {}", it.old.urn.name(), it.new.urn.name()))
        .collect()
}

#[test]
fn equal_inputs_pair_whatever_name_was_generated() {
    let old =
        queue("orders", json!({"name": "orders-1a2b3c4", "delay": 30, "__defaults": ["name"]}));
    let new = queue("purchases", json!({"name": "purchases-fedcba9", "delay": 30}));
    assert_eq!(pairs(vec![old], vec![new], vec![]), ["orders → purchases"]);
}

#[test]
fn unrelated_resources_stay_apart() {
    let none: [&str; 0] = [];
    let apart = |old: Json, new: Json, staying| {
        pairs(vec![queue("orders", old)], vec![queue("emails", new)], staying)
    };
    assert_eq!(apart(json!({"delay": 30}), json!({"delay": 5}), vec![]), none);
    assert_eq!(
        apart(json!({"name": "orders", "delay": 1}), json!({"name": "emails", "delay": 1}), vec![]),
        none
    );
    // Nothing tells that they are one: they have no inputs, or those that others have too.
    assert_eq!(
        apart(json!({"name": "orders-1a2b3c4"}), json!({"name": "emails-fedcba9"}), vec![]),
        none
    );
    assert_eq!(
        apart(json!({"delay": 1}), json!({"delay": 1}), vec![queue("jobs", json!({"delay": 1}))]),
        none
    );

    let twins = |names: [&str; 2]| names.map(|name| queue(name, json!({"delay": 1}))).to_vec();
    assert_eq!(pairs(twins(["a", "b"]), twins(["c", "d"]), vec![]), none);
    assert_eq!(
        pairs(vec![queue("worker-1", json!({}))], vec![queue("worker-12", json!({}))], vec![]),
        none
    );
}

#[test]
fn a_related_name_is_enough_where_the_inputs_say_nothing() {
    let found =
        pairs(vec![queue("orders", json!({}))], vec![queue("orders-queue", json!({}))], vec![]);
    assert_eq!(found, ["orders → orders-queue"]);
}

#[test]
fn a_move_into_a_component_is_found_with_a_prefix_and_a_small_change() {
    let web = service("web");
    let old = vec![queue("jobs", json!({})), queue("mail", json!({"a": 1, "b": 2, "c": 3}))];
    let new = [queue("web-jobs", json!({})), queue("mail", json!({"a": 1, "b": 2, "c": 4}))];
    let new = [web.clone()].into_iter().chain(new.map(|it| under(&web, it))).collect();
    assert_eq!(pairs(old, new, vec![]), ["jobs → web-jobs", "mail → mail"]);
}

#[test]
fn a_component_is_renamed_only_if_all_its_children_are() {
    let family = |name: &str, delay: u32, source: Value| {
        let parent = service(name);
        let jobs = under(&parent, queue(&format!("{name}-jobs"), json!({"delay": delay})));
        let dead = using(&jobs, source, under(&parent, queue(&format!("{name}-dead"), json!({}))));
        let role = under(&parent, queue(&format!("{name}-role"), json!({"policy": "the usual"})));
        vec![parent, jobs, dead, role]
    };
    assert_eq!(
        pairs(family("web", 1, "arn:1".into()), family("site", 1, Value::Unknown), vec![]),
        ["web → site", "web-jobs → site-jobs", "web-dead → site-dead", "web-role → site-role"]
    );
    assert_eq!(
        pairs(family("web", 1, "arn:1".into()), family("api", 2, Value::Unknown), vec![]),
        [""; 0]
    );
}

#[test]
#[ignore = "benchmark"]
fn benchmark_ten_thousand_renames() {
    for shape in ["apart", "in a chain", "all alike"] {
        let side = |prefix: &str| {
            let mut all: Vec<Resource> = Vec::new();
            for number in 0..10_000 {
                let size = if shape == "apart" { number } else { 1 };
                let inputs = json!({"size": size, "document": "x".repeat(1000)});
                let record = queue(&format!("{prefix}-{number}"), inputs);
                all.push(match all.last() {
                    Some(last) if shape == "in a chain" => using(last, Value::Unknown, record),
                    _ => record,
                });
            }
            all
        };
        let plan = plan(side("old"), side("new"), vec![]);
        let began = Instant::now();
        let found = renames(&plan).len();
        println!("10,000 deletes and creates, {shape}: {found} pairs in {:?}", began.elapsed());
        assert_eq!(found, if shape == "all alike" { 0 } else { 10_000 });
    }
}
