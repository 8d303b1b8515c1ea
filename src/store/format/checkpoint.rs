//! The two envelopes around a snapshot: the stored checkpoint, and the export.

use std::io::{BufReader, Read};

use jiff::Timestamp;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use super::migrate::migrate;
use super::root_only::RootOnly;
use super::{expand, features, marker};
use crate::json;
use crate::model::{Context, Error, ErrorKind, Result, Snapshot, or_default};

type Fields = serde_json::Map<String, serde_json::Value>;

/// Read on its own, since the rest of a newer format may not parse.
#[derive(Deserialize)]
struct Header {
    #[serde(default)]
    version: i64,
    #[serde(default, deserialize_with = "or_default")]
    features: Vec<String>,
    checkpoint: Option<IgnoredAny>,
    deployment: Option<IgnoredAny>,
}

impl Header {
    fn read(json: &str) -> Result<Self> {
        let header: Self = parse(json)?;
        check_format(header.version, &header.features)?;
        Ok(header)
    }
}

fn check_format(version: i64, features: &[String]) -> Result<()> {
    if !(0..=4).contains(&version) {
        return Err(features::too_new(format!("it is of version {version}")));
    }
    features::check(features)
}

fn parse<'a, T: Deserialize<'a>>(json: &'a str) -> Result<T> {
    match json.trim_ascii_start().chars().next() {
        None => Err(Error::other("it is empty")),
        Some('{') => serde_json::from_str(json).map_err(|error| {
            if json::is_too_deep(&error) { json::too_deep() } else { Error::other(error) }
        }),
        Some(first) => {
            Err(Error::other(format!("it is not a JSON object: it starts with {first:?}")))
        }
    }
}

fn corrupt(error: Error) -> Error {
    match error.kind() {
        ErrorKind::NewerFormat => error,
        _ => error.with_kind(ErrorKind::CorruptState),
    }
}

/// Names the value that makes a checkpoint too deep, if there is one.
fn name_deep_value(error: Error, snapshot: &Snapshot) -> Error {
    const LEVELS_AROUND_A_VALUE: usize = 6;
    for record in snapshot.records() {
        for (name, value) in record.inputs.iter().chain(&record.outputs) {
            if value.is_deeper_than(json::DEEPEST - LEVELS_AROUND_A_VALUE) {
                return error.during(format_args!("with the property {name} of {}", record.urn));
            }
        }
    }
    error
}

fn version_for(features: &[&str]) -> i64 {
    if features.is_empty() { 3 } else { 4 }
}

#[derive(Serialize, Deserialize)]
struct Envelope<Latest> {
    #[serde(default)]
    version: i64,
    #[serde(default, skip_serializing_if = "Vec::is_empty", deserialize_with = "or_default")]
    features: Vec<String>,
    checkpoint: Body<Latest>,
    #[serde(flatten)]
    other: Fields,
}

#[derive(Serialize, Deserialize)]
struct Body<Latest> {
    /// The oldest checkpoints call it the target.
    #[serde(alias = "target")]
    stack: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    latest: Option<Latest>,
    #[serde(flatten)]
    other: Fields,
}

/// The fields around a stored snapshot that plumb does not use, kept for the next write.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Extras {
    envelope: Fields,
    body: Fields,
}

#[derive(Clone, Debug, Default)]
pub struct Checkpoint {
    /// Without the marker. `None` for a stack that has no state yet.
    pub latest: Option<Snapshot>,
    /// Whether the marker was there.
    pub marked: bool,
    pub extras: Extras,
}

fn open_envelope<Latest: DeserializeOwned>(json: &str) -> Result<Envelope<Latest>> {
    let error = match parse::<Envelope<Latest>>(json) {
        Ok(envelope) => {
            check_format(envelope.version, &envelope.features)?;
            return Ok(envelope);
        }
        Err(error) => error,
    };
    match Header::read(json)? {
        Header { deployment: Some(_), checkpoint: None, .. } => {
            Err(Error::other("it is an export, not a checkpoint")
                .with_hint("move it away, and load it with `plumb stack import --file FILE`"))
        }
        // The oldest checkpoints have no envelope.
        Header { version: 0, checkpoint: None, .. } => parse(json).map(|checkpoint| Envelope {
            version: 0,
            features: Vec::new(),
            checkpoint,
            other: Fields::new(),
        }),
        _ => Err(error),
    }
}

impl Checkpoint {
    pub fn decode(stored: &[u8]) -> Result<Self> {
        let decoded = expand(stored).and_then(|json| Self::read_as::<Snapshot>(&json));
        decoded.map_err(corrupt)
    }

    /// With no other resource than the stack itself, and so with no need of room for them.
    pub fn decode_root(stored: &[u8]) -> Result<Self> {
        let decoded = expand(stored).and_then(|json| Self::read_as::<RootOnly>(&json));
        decoded.map_err(corrupt)
    }

    /// The same without room for its text either. `None` for all but plain JSON of a known format.
    pub fn skim_root(stream: impl Read) -> Option<Self> {
        let envelope: Envelope<RootOnly> = serde_json::from_reader(BufReader::new(stream)).ok()?;
        check_format(envelope.version, &envelope.features).ok()?;
        Some(Self::from_envelope(envelope))
    }

    fn read_as<Latest: DeserializeOwned + Into<Snapshot>>(json: &str) -> Result<Self> {
        open_envelope::<Latest>(json).map(Self::from_envelope)
    }

    fn from_envelope(envelope: Envelope<impl Into<Snapshot>>) -> Self {
        let Envelope { version, checkpoint: body, other, .. } = envelope;
        let mut latest = body.latest.map(Into::into);
        let mut marked = false;
        if let Some(snapshot) = &mut latest {
            migrate(snapshot, version);
            marked = marker::remove(snapshot);
        }
        let extras = Extras { envelope: other, body: body.other };
        Self { latest, marked, extras }
    }

    /// `stack` is the full name.
    pub fn encode(stack: String, latest: Option<&Snapshot>, extras: &Extras) -> Result<Vec<u8>> {
        let features = latest.map(features::used_by).unwrap_or_default();
        let envelope = Envelope {
            version: version_for(&features),
            features: features.into_iter().map(String::from).collect(),
            checkpoint: Body { stack, latest, other: extras.body.clone() },
            other: extras.envelope.clone(),
        };
        let encoded = json::encode(&envelope).map_err(|error| match latest {
            Some(snapshot) => name_deep_value(error, snapshot),
            None => error,
        });
        encoded.context("cannot encode the state")
    }
}

/// What a list of stacks shows of a checkpoint, at a fraction of the cost of decoding it.
#[derive(Default, Deserialize)]
#[serde(default)]
pub struct CheckpointSummary {
    manifest: ManifestSummary,
    #[serde(deserialize_with = "or_default")]
    resources: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
struct ManifestSummary {
    time: Option<Timestamp>,
}

impl CheckpointSummary {
    pub fn decode(stored: &[u8]) -> Result<Option<Self>> {
        let json = expand(stored)?;
        Ok(open_envelope(&json)?.checkpoint.latest)
    }

    pub fn time(&self) -> Option<Timestamp> {
        // Go's zero time stands for none.
        self.manifest.time.filter(|time| time.as_second() > 0)
    }

    pub fn resource_count(&self) -> usize {
        self.resources.len()
    }
}

#[derive(Serialize)]
pub struct Export<'a> {
    version: i64,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    features: Vec<&'static str>,
    deployment: &'a Snapshot,
}

impl<'a> Export<'a> {
    pub fn of(deployment: &'a Snapshot) -> Self {
        let features = features::used_by(deployment);
        Self { version: version_for(&features), features, deployment }
    }

    /// For a reader that knows of no features. The body is the same.
    pub fn into_version_3(self) -> Self {
        Self { version: 3, features: Vec::new(), ..self }
    }

    /// Also takes the export of a stack that has no state yet.
    pub fn decode(stored: &[u8]) -> Result<Option<Snapshot>> {
        let json = expand(stored).map_err(corrupt)?;
        Header::read(&json).and_then(|header| Self::read(&json, header.version)).map_err(corrupt)
    }

    fn read(json: &str, version: i64) -> Result<Option<Snapshot>> {
        #[derive(Deserialize)]
        struct Exported {
            deployment: Option<Snapshot>,
        }
        let mut deployment = parse::<Exported>(json)?.deployment;
        if let Some(snapshot) = &mut deployment {
            migrate(snapshot, version);
            marker::remove(snapshot);
        }
        Ok(deployment)
    }
}

/// What `stack export` prints, with a final newline.
pub fn export(snapshot: &Snapshot) -> Result<String> {
    let mut json =
        json::encode_indented(&Export::of(snapshot), "    ").context("cannot encode the state")?;
    json.push(b'\n');
    String::from_utf8(json).context("cannot encode the state")
}

/// Reads an export, or a checkpoint such as a backup. Secrets that it has in plain text come back
/// open. Anything that holds no state is refused, as importing it would forget every resource.
pub fn import(bytes: &[u8]) -> Result<Snapshot> {
    let read = || {
        let json = expand(bytes)?;
        let snapshot = match Header::read(&json)? {
            Header { checkpoint: Some(_), .. } => Checkpoint::read_as::<Snapshot>(&json)?.latest,
            Header { version: 0, deployment: Some(_), .. } => {
                return Err(Error::other("it has no \"version\""));
            }
            Header { version, .. } => Export::read(&json, version)?,
        };
        snapshot.ok_or_else(|| {
            Error::other("it has no \"deployment\"")
                .with_hint("`plumb stack export` writes the kind of file that is needed")
        })
    };
    read().context("cannot read the state to import")
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    const URN: &str = "urn:pulumi:dev::shop::a:b:C::thing";

    fn rewritten(stored: &serde_json::Value) -> serde_json::Value {
        let Checkpoint { latest, extras, .. } =
            Checkpoint::decode(stored.to_string().as_bytes()).unwrap();
        let bytes = Checkpoint::encode("dev".into(), latest.as_ref(), &extras).unwrap();
        serde_json::from_slice(&bytes).unwrap()
    }

    #[test]
    fn unknown_fields_survive_at_every_level() {
        let stored = json!({"version": 3, "outer": 1, "checkpoint": {
            "stack": "dev", "config": {"a:b": "c"}, "latest": {
                "manifest": {"time": "2026-01-01T00:00:00Z", "magic": "", "version": "", "m": 2},
                "resources": [{"urn": URN, "custom": false, "type": "a:b:C", "r": [3]}],
                "metadata": {}, "extensions": {"e": {"name": "n"}}}}});
        assert_eq!(rewritten(&stored), stored);
    }

    #[test]
    fn features_are_recomputed_on_each_write() {
        let stored = |resource: serde_json::Value| {
            json!({"version": 4, "features": ["views"], "checkpoint": {
                "stack": "dev", "latest": {"resources": [resource]}}})
        };
        let plain = rewritten(&stored(json!({"urn": URN, "type": "a:b:C"})));
        assert_eq!((&plain["version"], plain.get("features")), (&json!(3), None));
        let rich = json!({"urn": URN, "type": "a:b:C", "taint": true, "extensionRef": "e"});
        let rich = rewritten(&stored(rich));
        assert_eq!(rich["version"], 4);
        assert_eq!(rich["features"], json!(["extensionParameterization", "taint"]));
    }

    #[test]
    fn version_0_in_an_envelope_is_a_stack_without_state() {
        let stored = br#"{"version":0,"checkpoint":{"stack":"organization/shop/dev"}}"#;
        assert_eq!(Checkpoint::decode(stored).unwrap().latest, None);
    }

    #[test]
    fn the_oldest_checkpoints_have_a_target_and_no_manifest() {
        let body = json!({"target": "dev", "latest": {"time": "2017-11-02T12:00:00Z",
            "resources": [{"urn": URN, "type": "a:b:C"}]}});
        for stored in [body.clone(), json!({"version": 1, "checkpoint": body})] {
            let latest = Checkpoint::decode(stored.to_string().as_bytes()).unwrap().latest.unwrap();
            assert_eq!(latest.manifest.time, "2017-11-02T12:00:00Z");
            assert_eq!(latest.resources[0].urn.as_str(), URN);
        }
    }

    #[test]
    fn old_versions_gain_property_dependencies() {
        let body = json!({"stack": "dev", "latest": {"resources": [{"urn": URN, "type": "a:b:C",
            "inputs": {"x": 1}, "defaults": {"y": 2}, "dependencies": [URN], "initErrors": null}]}});
        let enveloped = |version| json!({"version": version, "checkpoint": body});
        for stored in [body.clone(), enveloped(1), enveloped(2)] {
            assert_eq!(
                rewritten(&stored)["checkpoint"]["latest"]["resources"],
                json!([{"urn": URN, "custom": false, "type": "a:b:C", "inputs": {"x": 1},
                    "dependencies": [URN], "propertyDependencies": {"x": [URN]}}])
            );
        }
    }

    #[test]
    fn what_cannot_be_read_is_never_taken_for_an_empty_stack() {
        for (stored, complaint) in [
            ("", "it is empty"),
            ("{}", "missing field `stack`"),
            ("[]", "not a JSON object"),
            (r#"{"version":3}"#, "missing field `checkpoint`"),
            (r#"{"version":3,"deployment":{}}"#, "it is an export"),
            (r#"{"version":5,"checkpoint":7}"#, "of version 5"),
            (r#"{"version":4,"features":["warp"],"checkpoint":7}"#, "feature \"warp\""),
            ("{\"version\":3,\n\"checkpoint\":{\"stack\"", "line 2"),
        ] {
            let error = Checkpoint::decode(stored.as_bytes()).unwrap_err();
            assert!(error.message().contains(complaint), "{stored}: {error}");
            let is_newer = error.message().contains("does not know");
            let kind = if is_newer { ErrorKind::NewerFormat } else { ErrorKind::CorruptState };
            assert_eq!(error.kind(), kind, "{stored}");
        }
    }

    #[test]
    fn an_export_imports_as_an_editor_saves_it() {
        let snapshot: Snapshot =
            serde_json::from_value(json!({"resources": [{"urn": URN, "type": "a:b:C"}]})).unwrap();
        let text = export(&snapshot).unwrap();
        assert!(text.starts_with("{\n    \"version\": 3,\n    \"deployment\": {\n"), "{text}");
        let saved = format!("\u{feff}{}", text.replace('\n', "\r\n"));
        assert_eq!(import(saved.as_bytes()).unwrap(), snapshot);
        let wide: Vec<u8> = saved.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(import(&wide).unwrap(), snapshot);
    }

    #[test]
    fn a_file_without_a_state_does_not_import() {
        for text in ["{}", r#"{"version":3}"#, r#"{"version":3,"deployment":null}"#] {
            assert!(import(text.as_bytes()).unwrap_err().message().contains("no \"deployment\""));
        }
    }
}
