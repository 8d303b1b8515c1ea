use base64::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::model::{Urn, Value};

const PASSWORD: &str = "correct-horse";
const LAMBDA: &str = "aws:lambda/function:Function";
const CONFIG_MAP: &str = "kubernetes:core/v1:ConfigMap";

/// `rule path` for each finding. The inputs named in `secret` are marked, and outputs repeat inputs.
fn found(type_token: &str, inputs: Json, secret: &[&str]) -> Vec<String> {
    let mut record = Resource::new(Urn::new("dev", "shop", type_token, "it"));
    record.inputs = Value::from(inputs).as_object().unwrap().clone();
    for key in secret {
        record.inputs.insert((*key).into(), Value::secret(record.inputs[*key].clone()));
    }
    record.outputs = record.inputs.clone();
    let scrubber = Scrubber::default();
    scrubber.learn_text(PASSWORD);
    scrubber.learn_text("short");
    let found = findings(&record, &scrubber);
    assert!(!format!("{found:?}").contains(PASSWORD));
    found.iter().map(|finding| format!("{} {}", finding.rule, finding.path)).collect()
}

#[test]
fn an_output_used_as_a_string_is_found_once() {
    let inputs = json!({
        "node": ["http://Calling [toString] on an [Output<T>] is not supported."],
        "python": BASE64_STANDARD.encode("Calling __str__ on an Output[T] is not supported."),
        "fine": "Calling home",
    });
    assert_eq!(
        found("a:b:C", inputs, &[]),
        ["stringified-output node[0]", "stringified-output python"]
    );
}

#[test]
fn a_secret_of_eight_characters_that_lost_its_mark_is_found() {
    let inputs = json!({
        "encoded": BASE64_STANDARD.encode(format!("u:{PASSWORD}")),
        "marked": PASSWORD,
        "tiny": "short",
        "url": {PASSWORD: format!("db://u:{PASSWORD}@h")},
    });
    assert_eq!(
        found("a:b:C", inputs, &["marked"]),
        ["unmarked-secret encoded", r#"unmarked-secret url["[secret]"]"#]
    );
}

#[test]
fn a_secret_where_the_cloud_shows_it_is_found() {
    assert_eq!(found(CONFIG_MAP, json!({"data": {"k": "v"}}), &["data"]), ["exposed-secret data"]);
    assert_eq!(found("kubernetes:core/v1:Secret", json!({"data": {"k": "v"}}), &["data"]), [""; 0]);
    for lambda in [LAMBDA, "aws:index/lambdaFunction:LambdaFunction"] {
        let inputs = json!({"environment": {"variables": {"K": "v"}}});
        assert_eq!(found(lambda, inputs.clone(), &[]), [""; 0]);
        assert_eq!(
            found(lambda, inputs, &["environment"]),
            ["exposed-secret environment.variables"]
        );
    }
}

#[test]
fn a_container_definition_is_searched_inside_its_json() {
    let task = |field: &str| {
        let containers = json!([{"environment": []}, {field: [{"name": "P", "value": PASSWORD}]}]);
        let inputs = json!({"containerDefinitions": containers.to_string()});
        found("aws:ecs/taskDefinition:TaskDefinition", inputs, &["containerDefinitions"])
    };
    assert_eq!(task("environment"), ["exposed-secret containerDefinitions[1].environment"]);
    assert_eq!(task("secrets"), [""; 0]);
}

#[test]
fn structured_containers_and_lists_of_config_maps_are_searched_too() {
    let container = json!({"environments": [{"name": "P", "value": PASSWORD}]});
    let express = "aws:ecs/expressGatewayService:ExpressGatewayService";
    assert_eq!(
        found(express, json!({"primaryContainer": container}), &["primaryContainer"]),
        ["exposed-secret primaryContainer.environments"]
    );
    let items = json!({"items": [{}, {"data": {"k": "v"}}]});
    assert_eq!(
        found("kubernetes:core/v1:ConfigMapList", items, &["items"]),
        ["exposed-secret items[1].data"]
    );
}

#[test]
fn sizes_are_measured_as_the_cloud_measures_them() {
    let lambda =
        |size| found(LAMBDA, json!({"environment": {"variables": {"K": "v".repeat(size)}}}), &[]);
    let overhead = r#"{"K":""}"#.len();
    assert_eq!(lambda(4096 - overhead), [""; 0]);
    assert_eq!(lambda(4097 - overhead), ["too-large environment.variables"]);

    let config_map = |binary: usize| {
        let (text, binary) = ("v ".repeat(512 * 1024 - 2), BASE64_STANDARD.encode(vec![0; binary]));
        found(CONFIG_MAP, json!({"data": {"k": text}, "binaryData": {"b": binary}}), &[])
    };
    assert_eq!((config_map(4), config_map(5)), (vec![], vec!["too-large data".to_owned()]));
}
