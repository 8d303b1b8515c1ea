use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::model::{
    Action, Asset, ChangeKind, Plan, PropertyChange, ROOT_STACK_TYPE, Resource, SecretsProvider,
    Snapshot, Step, Urn,
};
use crate::secrets::open;

const PASSWORD: &str = "correct-horse";

struct Hex;

#[async_trait]
impl Cipher for Hex {
    fn provider(&self) -> SecretsProvider {
        SecretsProvider { kind: "hex".into(), state: Json::Null }
    }

    async fn encrypt(&self, texts: Vec<String>) -> Result<Vec<String>> {
        Ok(texts.iter().map(hex::encode).collect())
    }

    async fn decrypt(&self, texts: Vec<String>) -> Result<Vec<String>> {
        Ok(texts.iter().map(|it| String::from_utf8(hex::decode(it).unwrap()).unwrap()).collect())
    }
}

fn knowing(secrets: &[&str]) -> Scrubber {
    let scrubber = Scrubber::default();
    secrets.iter().for_each(|text| scrubber.learn_text(text));
    scrubber
}

fn map(json: Json) -> PropertyMap {
    Value::from(json).as_object().unwrap().clone()
}

fn state(type_token: &str, outputs: PropertyMap) -> Snapshot {
    let record = Resource { outputs, ..Resource::new(Urn::new("dev", "shop", type_token, "it")) };
    Snapshot { resources: vec![Arc::new(record)], ..Snapshot::default() }
}

async fn sealed(state: &Snapshot, scrubber: &Scrubber) -> Snapshot {
    let mut state = state.clone();
    seal_known(&mut state, scrubber, &Hex).await.unwrap();
    state
}

async fn loaded(mut state: Snapshot, scrubber: &Scrubber) -> Snapshot {
    open(&mut state, &Hex).await.unwrap();
    state.records().for_each(|record| scrubber.learn_record(record));
    forget_inferred_marks(&mut state, scrubber);
    state
}

fn shown(state: &Snapshot) -> Json {
    Value::Object(state.resources[0].outputs.clone()).to_masked_json()
}

#[tokio::test]
async fn the_least_that_holds_a_secret_is_sealed_and_comes_back_unmarked() {
    let mut outputs = map(json!({
        "byKey": {"users": {PASSWORD: "admin"}, "size": 1},
        "encoded": BASE64_STANDARD.encode(format!("app:{PASSWORD}")),
        "list": ["open", format!("db://app:{PASSWORD}@host")],
        "pin": 12_345_678,
        "short": ["hunter2", "admin", "true", "1", "administrator"],
    }));
    let source = Some(AssetSource::Text(format!("key={PASSWORD}")));
    outputs.insert("file".into(), Asset { hash: None, source }.into());
    outputs.insert("marked".into(), Value::secret(PASSWORD));
    let scrubber = knowing(&[PASSWORD, "12345678", "hunter2", "admin", "true", "1"]);
    let plain = state("a:b:C", outputs);

    let stored = sealed(&plain, &scrubber).await;
    let expected = json!({
        "byKey": {"users": "[secret]", "size": 1}, "encoded": "[secret]", "file": "[secret]",
        "list": ["open", "[secret]"], "marked": "[secret]", "pin": "[secret]",
        "short": ["[secret]", "admin", "true", "1", "administrator"],
    });
    assert_eq!(shown(&stored), expected);
    assert_eq!(loaded(stored, &scrubber).await, plain);
}

#[tokio::test]
async fn a_run_that_never_meets_the_secret_seals_the_same_and_no_more() {
    let outputs = |host: &str| {
        map(json!({
            "byKey": {PASSWORD: 1, "description": 2}, "other": {"description": "#!/bin/bash"},
            "script": format!("#!/bin/bash\nlogin {PASSWORD} {host}"),
        }))
    };
    let stored = sealed(&state("a:b:C", outputs("one")), &knowing(&[PASSWORD])).await;
    let later = Scrubber::default();
    let plain = loaded(stored.clone(), &later).await;
    assert_eq!(sealed(&plain, &later).await, stored);

    follow_drift(&outputs("one"), &outputs("two"), &later);
    assert_eq!(shown(&sealed(&state("a:b:C", outputs("two")), &later).await), shown(&stored));
}

#[test]
fn what_takes_the_place_of_a_secret_in_the_cloud_is_one_unless_it_only_moved() {
    let scrubber = knowing(&[PASSWORD]);
    let recorded = map(json!({"key": PASSWORD, "list": [PASSWORD, "ordinary"]}));
    let fresh = map(json!({"key": "set-by-hand", "list": ["ordinary", PASSWORD]}));
    follow_drift(&recorded, &fresh, &scrubber);
    assert!(scrubber.remembers("set-by-hand") && !scrubber.remembers("ordinary"));
}

#[tokio::test]
async fn stack_outputs_and_the_name_of_a_plugin_stay_plain() {
    let (scrubber, outputs) = (knowing(&["10.20.300"]), json!({"version": "10.20.300"}));
    for type_token in [ROOT_STACK_TYPE, "pulumi:providers:aws"] {
        let stored = sealed(&state(type_token, map(outputs.clone())), &scrubber).await;
        assert_eq!(shown(&stored), outputs);
    }
}

#[tokio::test]
async fn no_part_of_a_plan_keeps_a_copy() {
    let values = map(json!({"users": {PASSWORD: 1}}));
    let record = state("a:b:C", values.clone()).resources.pop();
    let path = format!("users[\"{PASSWORD}\"]").parse().unwrap();
    let change =
        PropertyChange { path, kind: ChangeKind::Add, forces_replace: false, input_diff: true };
    let step = Step {
        old: record.clone(),
        new: record,
        declared_inputs: Some(values.clone()),
        provider_settings: values,
        changes: vec![change],
        ..Step::new(Urn::new("dev", "shop", "a:b:C", "it"), Action::Update)
    };
    let mut plan = Plan::from(vec![Arc::new(step)]);
    seal_known(&mut plan, &knowing(&[PASSWORD]), &Hex).await.unwrap();
    assert!(!serde_json::to_string(&plan).unwrap().contains(PASSWORD));
}
