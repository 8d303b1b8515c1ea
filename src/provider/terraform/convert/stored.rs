//! A Terraform state as it lies in a resource's outputs, in the form that Pulumi's bridges use.

use std::path::Path;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde_json::{Map, Value as Json, json};

use super::{Files, decode, delta, encode};
use crate::model::{Context, Error, PropertyMap, Result, Value};
use crate::provider::terraform::schema::Kind;
use crate::provider::terraform::values::{DEEPEST, Datum, Type};

const META: &str = "__meta";
const DELTA: &str = "__pulumi_raw_state_delta";
/// The ID of a resource that has none in Terraform.
pub const MISSING_ID: &str = "missing ID";

/// What a provider needs in order to upgrade a state.
pub struct Stored {
    pub version: i64,
    pub private: Vec<u8>,
    pub json: Json,
    pub files: Files,
}

/// Empty while it is unknown, and `None` if the resource has no ID.
pub fn id_of(kind: &Kind, state: &Datum) -> Option<String> {
    let field = kind.object().field("id")?;
    match state.get("id") {
        _ if !(field.computed || field.required) || field.sensitive => None,
        Datum::String(id) if !id.is_empty() => Some(id.clone()),
        Datum::Unknown => Some(String::new()),
        _ => None,
    }
}

/// The outputs to save for a state that is wholly known.
pub fn record(kind: &Kind, state: &Datum, private: &[u8], files: &Files) -> PropertyMap {
    let mut outputs = decode(kind.object(), state, files);
    outputs.extend(meta(kind.version, private));
    // A delta is up to three times as deep as its state, which can do without one.
    if let Some(delta) = delta::describe(&kind.ty, state, files)
        && depth(&delta) <= DEEPEST
    {
        outputs.insert(DELTA.to_owned(), delta);
    }
    outputs
}

fn depth(value: &Value) -> usize {
    1 + match value {
        Value::Array(items) => items.iter().map(depth).max().unwrap_or(0),
        Value::Object(map) => map.values().map(depth).max().unwrap_or(0),
        Value::Secret(secret) => secret.reveal().map_or(0, depth),
        _ => 0,
    }
}

/// Makes a secret of the provider's private state if `is_secret` says so of its text.
pub(super) fn conceal_private_state(outputs: &mut PropertyMap, is_secret: impl Fn(&str) -> bool) {
    if read_meta(outputs).is_ok_and(|(_, private)| is_secret(&String::from_utf8_lossy(&private)))
        && let Some(meta) = outputs.get_mut(META)
    {
        *meta = Value::secret(meta.clone());
    }
}

fn meta(version: i64, private: &[u8]) -> Option<(String, Value)> {
    let mut meta = Map::new();
    if !private.is_empty() {
        meta.insert("private_state".into(), json!(STANDARD.encode(private)));
    }
    if version != 0 {
        meta.insert("schema_version".into(), json!(version.to_string()));
    }
    if meta.is_empty() {
        return None;
    }
    Some((META.to_owned(), Json::Object(meta).to_string().into()))
}

impl Stored {
    /// Whether outputs were saved for a resource, rather than being a program's hints for a lookup.
    pub fn is_in(kind: &Kind, id: &str, outputs: &PropertyMap) -> bool {
        let id_property = kind.object().field("id").map_or("id", |field| &field.property);
        id == MISSING_ID || [META, DELTA, id_property].iter().any(|key| outputs.contains_key(key))
    }

    pub fn read(kind: &Kind, id: &str, outputs: &PropertyMap, folder: &Path) -> Result<Self> {
        let (version, private) = read_meta(outputs)?;
        if version > kind.version {
            return Err(Error::other(format!(
                "the state of this {} has schema version {version}, and the provider only knows {}",
                kind.name, kind.version
            ))
            .with_hint("a newer version of the provider wrote it; use that one"));
        }
        let mut files = Files::new(folder);
        let exact = outputs.get(DELTA).and_then(|recipe| {
            let recipe = recipe.reveal_deeply().to_masked_json();
            delta::apply(&recipe, &Value::Object(outputs.clone()), &mut files)
                .filter(Json::is_object)
        });
        let mut json = exact.unwrap_or_else(|| {
            let encoded = encode(kind.object(), outputs, folder);
            files = encoded.files;
            encoded.datum.to_json()
        });
        if json["id"].is_null() && id != MISSING_ID && kind.ty.under("id") == Some(&Type::String) {
            json["id"] = json!(id);
        }
        if version == kind.version {
            drop_removed_attributes(&mut json, &kind.ty);
        }
        Ok(Self { version, private, json, files })
    }

    /// Outputs from which [`Self::read`] gets this back, whatever schema the JSON follows.
    pub fn into_outputs(self) -> PropertyMap {
        let mut outputs = PropertyMap::from([(DELTA.to_owned(), delta::literal(self.json))]);
        outputs.extend(meta(self.version, &self.private));
        outputs
    }
}

fn read_meta(outputs: &PropertyMap) -> Result<(i64, Vec<u8>)> {
    let Some(text) = outputs.get(META).and_then(|meta| meta.reveal().as_str()) else {
        return Ok((0, Vec::new()));
    };
    let damaged = format!("the output {META} is damaged");
    let meta: Map<String, Json> = serde_json::from_str(text).context(&damaged)?;
    let version = match meta.get("schema_version") {
        Some(Json::String(version)) => version.parse().context(&damaged)?,
        other => other.and_then(Json::as_i64).unwrap_or(0),
    };
    let private = match meta.get("private_state").and_then(Json::as_str) {
        Some(encoded) => STANDARD.decode(encoded).context(&damaged)?,
        // Pulumi's own builds of older providers save the private state, which is JSON, as it is.
        None if meta.keys().any(|key| key != "schema_version") => text.as_bytes().to_vec(),
        None => Vec::new(),
    };
    Ok((version, private))
}

/// Providers drop attributes without raising their schema's version, and then refuse to read them.
fn drop_removed_attributes(json: &mut Json, ty: &Type) {
    match (json, ty) {
        (Json::Object(map), Type::Object(_) | Type::Map(_)) => map.retain(|key, item| {
            let Some(ty) = ty.under(key) else { return false };
            drop_removed_attributes(item, ty);
            true
        }),
        (Json::Array(items), Type::List(ty) | Type::Set(ty)) => {
            for item in items {
                drop_removed_attributes(item, ty);
            }
        }
        _ => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::provider::terraform::values::samples::{firewall, kind, properties, state};

    fn read(version: i64, outputs: Json) -> Result<Stored> {
        Stored::read(&kind(version), "fw-1", &properties(outputs), Path::new("/"))
    }

    #[test]
    fn a_record_has_pulumis_meta_and_delta() {
        let state = state(json!({"id": "fw-1", "address": ["a"], "login": [{"user_name": "u"}]}));
        let outputs =
            Value::Object(record(&kind(2), &state, b"{}", &Files::default())).to_masked_json();
        assert_eq!(outputs[META], r#"{"private_state":"e30=","schema_version":"2"}"#);
        assert_eq!(
            outputs[DELTA],
            json!({"obj": {
                "ps": {"addresses": {"arr": {}}, "login": {"plu": {"i": {"obj": {}}}}, "rules": {"arr": {}}},
                "renamed": {"addresses": "address", "rules": "rule"},
            }})
        );
        let stored = read(2, outputs).unwrap();
        assert_eq!((stored.version, stored.private.as_slice()), (2, &b"{}"[..]));
        assert_eq!(Datum::from_json(&stored.json, &firewall()).unwrap(), state);
    }

    #[test]
    fn a_delta_too_deep_to_be_read_back_is_left_out() {
        let recorded = |depth| {
            let extra = (0..depth).fold(json!(1), |inner, _| json!({"a": inner}));
            let inputs = PropertyMap::from([("extra".into(), extra.into())]);
            let state = encode(kind(0).object(), &inputs, Path::new("/")).datum;
            let outputs = record(&kind(0), &state, b"", &Files::default());
            let stored = Stored::read(&kind(0), MISSING_ID, &outputs, Path::new("/")).unwrap();
            assert_eq!(Datum::from_json(&stored.json, &firewall()).unwrap(), state);
            outputs.contains_key(DELTA)
        };
        assert_eq!([40, 60].map(recorded), [true, false]);
    }

    #[test]
    fn private_state_that_repeats_a_secret_input_is_secret() {
        let given = PropertyMap::from([("name".into(), Value::secret("correct-horse"))]);
        let is_secret = |private: &[u8]| {
            let mut outputs = record(&kind(0), &state(json!({})), private, &Files::default());
            super::super::keep_secrets(&mut outputs, &given);
            assert_eq!(read_meta(&outputs).unwrap().1, private);
            outputs[META].is_secret()
        };
        assert!(is_secret(br#"{"last":"correct-horse"}"#) && !is_secret(b"{}"));
    }

    #[test]
    fn an_attribute_that_is_gone_is_kept_only_for_an_upgrade() {
        let outputs = json!({"oldName": "x", DELTA: {"obj": {}}});
        assert_eq!(read(1, outputs.clone()).unwrap().json, json!({"old_name": "x", "id": "fw-1"}));
        assert_eq!(read(0, outputs).unwrap().json, json!({"id": "fw-1"}));
    }

    #[test]
    fn without_a_delta_that_fits_the_schema_decides() {
        let stored = read(0, json!({"login": {"userName": "u"}, DELTA: {"obj": {}}})).unwrap();
        assert_eq!(stored.json["login"], json!([{"password": null, "user_name": "u"}]));
    }

    #[test]
    fn state_from_a_newer_provider_is_refused() {
        let error = read(1, json!({META: r#"{"schema_version":"2"}"#})).err().unwrap();
        assert!(error.message().contains("schema version 2"), "{error}");
    }
}
