//! The secrets of a referenced stack that could not be decrypted.
//!
//! The stock SDKs fetch all of a reference's outputs at once, so the engine cannot see which ones a
//! program reads. It gives each such secret a placeholder, and refuses what that reaches.

use parking_lot::Mutex;

use crate::diff::decode_base64;
use crate::engine::state::SharedState;
use crate::model::{
    AssetSource, Error, HoldsSecrets, PropertyMap, Resource, Result, Secret, Value,
};

/// One word, which escaping for a URL, a shell or JSON leaves as it is.
const PLACEHOLDER: &str = "plumbcouldnotdecryptthissecret";

/// Why, for each stack.
#[derive(Default)]
pub struct Undecrypted(Mutex<Vec<Error>>);

impl Undecrypted {
    pub fn add(&self, cause: Error) {
        let mut causes = self.0.lock();
        if !causes.contains(&cause) {
            causes.push(cause);
        }
    }

    /// Fails if a placeholder is in one of `properties`.
    pub fn check(&self, properties: &PropertyMap) -> Result<()> {
        match properties.iter().find(|(_, value)| holds_placeholder(value)) {
            Some((key, _)) => Err(self.refusal(key)),
            None => Ok(()),
        }
    }

    /// Fails if an input has a placeholder, or looks computed from one, as a hash of it would.
    pub fn check_inputs(&self, record: &Resource, state: &SharedState) -> Result<()> {
        self.check(&record.inputs)?;
        if self.0.lock().is_empty() {
            return Ok(());
        }
        let tables = state.read();
        for (key, input) in record.inputs.iter().filter(|(_, input)| input.contains_secret()) {
            let sources = record.property_dependencies.get(key).into_iter().flatten();
            let references = sources.filter(|urn| urn.is_stack_reference());
            let mut outputs = references.filter_map(|urn| {
                tables.ledger.record(tables.ledger.live(urn)?)?.outputs.get("outputs")
            });
            if outputs.any(|outputs| may_come_from_placeholder(input, outputs)) {
                return Err(self.refusal(key));
            }
        }
        Ok(())
    }

    fn refusal(&self, key: &str) -> Error {
        let causes = self.0.lock();
        let mut message = format!("{key} needs a secret of another stack");
        for cause in causes.iter() {
            message += &format!("\n{cause}");
        }
        let hint = causes.first().and_then(Error::hint);
        Error::other(message).with_hint(hint.unwrap_or("run this with access to that stack's key"))
    }
}

/// A copy with a placeholder for each secret that is still encrypted. The others count as marked,
/// whatever they were in their own stack.
pub fn with_placeholders(outputs: &PropertyMap) -> PropertyMap {
    let mut outputs = outputs.clone();
    outputs.for_each_secret(&mut |secret| {
        *secret = Secret::new(secret.reveal().cloned().unwrap_or(PLACEHOLDER.into()));
    });
    outputs
}

fn holds_placeholder(value: &Value) -> bool {
    let is_in = |text: &str| text.to_ascii_lowercase().contains(PLACEHOLDER);
    let holds = |text: &str| is_in(text) || decode_base64(text).is_some_and(|it| is_in(&it));
    value.any(&mut |part| match part {
        Value::String(text) => holds(text),
        Value::Object(map) => map.keys().any(|key| holds(key)),
        Value::Asset(asset) => {
            matches!(&asset.source, Some(AssetSource::Text(text)) if holds(text))
        }
        Value::Archive(archive) => archive.to_tagged().values().any(holds_placeholder),
        _ => false,
    })
}

/// `input` is secret and depends on a reference's `outputs`. Something in those must account for it.
fn may_come_from_placeholder(input: &Value, outputs: &Value) -> bool {
    if input.contains_unknown() || !holds_placeholder(outputs) {
        return false;
    }
    let given = texts_in(input);
    let readable = texts_in(outputs);
    let is_used = |output: &String| {
        // A short one is inside any long text by chance.
        given.iter().any(|text| text == output || output.len() > 3 && text.contains(output))
    };
    !readable.iter().any(is_used)
}

fn texts_in(value: &Value) -> Vec<String> {
    let texts = value.scalar_texts();
    let decoded: Vec<_> = texts.iter().filter_map(|text| decode_base64(text)).collect();
    [texts, decoded].concat()
}
