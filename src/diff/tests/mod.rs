mod documents;
mod secrets;
mod sets;
mod steps;
mod values;

use std::sync::Arc;

use base64::prelude::*;
use serde_json::{Value as Json, json};

use super::*;
use crate::model::{Action, PropertyMap, Resource, Secret, Step, Urn, Value};

/// JSON in which `{"$secret": v}`, `{"$sealed": text}` and `"?"` stand for the special values.
fn value(json: Json) -> Value {
    fn special(value: &Value) -> Value {
        let field = |key| value.as_object().and_then(|map| map.get(key));
        match (field("$secret"), field("$sealed").and_then(Value::as_str)) {
            (Some(inner), _) => Value::secret(special(inner)),
            (_, Some(ciphertext)) => Value::Secret(Secret::sealed(ciphertext)),
            _ if value.as_str() == Some("?") => Value::Unknown,
            _ => value.map_children(&mut special),
        }
    }
    special(&json.into())
}

fn map(json: Json) -> PropertyMap {
    value(json).as_object().unwrap().clone()
}

fn lines(diff: &Diff) -> Vec<String> {
    diff.rows(&Folding::default()).iter().map(Row::to_string).collect()
}

fn between(old: Json, new: Json) -> Vec<String> {
    lines(&Diff::of_maps(&map(old), &map(new), &Masking::default()))
}

fn base64(text: &str) -> String {
    BASE64_STANDARD.encode(text)
}

fn urn(name: &str) -> Urn {
    Urn::new("dev", "shop", "x:y:Z", name)
}

fn record(name: &str, inputs: Json, outputs: Json) -> Resource {
    Resource {
        custom: true,
        inputs: map(inputs),
        outputs: map(outputs),
        ..Resource::new(urn(name))
    }
}

fn step(action: Action, old: Resource, new: Resource) -> Step {
    let key = new.urn.clone();
    Step { old: Some(Arc::new(old)), new: Some(Arc::new(new)), ..Step::new(key, action) }
}
