//! Built-in warnings about things in a resource that are nearly always mistakes.

mod rules;

use crate::diff::{conceal, decode_base64, holds_secret, visit_text};
use crate::model::{Finding, PropertyPath, Resource, Scrubber, Segment, Urn, Value};

const MOST_PER_RULE: usize = 20;

/// What the SDKs give for an output that is used as a string: Python, then Node and .NET.
const STRINGIFIED: [&str; 4] = [
    "Calling __str__ on an Output",
    "Calling [toString] on an [Output<T>]",
    "Calling [toJSON] on an [Output<T>]",
    "Calling [ToString] on an [Output<T>]",
];

const UNMARKED: &str = "holds a secret but is not marked as one, so only the state's copy is \
                        protected; mark it, or list it in additionalSecretOutputs";
const UNMARKED_STACK_OUTPUT: &str = "holds a secret but is not marked as one, so whoever reads \
                                     the stack's outputs gets it in plain text; mark it";

/// The findings about one resource.
struct Findings<'a> {
    urn: &'a Urn,
    scrubber: &'a Scrubber,
    found: Vec<Finding>,
}

impl Findings<'_> {
    /// Secrets in the path are masked. The message must not quote a value.
    fn add(&mut self, rule: &str, path: &PropertyPath, message: &str) {
        let masked = |segment: &Segment| match segment {
            Segment::Key(key) => Segment::Key(conceal(key, self.scrubber).into()),
            index => index.clone(),
        };
        let path = PropertyPath(path.0.iter().map(masked).collect());
        // An output usually repeats its input, and a few findings say as much as a thousand.
        let same_rule = || self.found.iter().filter(|finding| finding.rule == rule);
        if same_rule().count() < MOST_PER_RULE && same_rule().all(|other| other.path != path) {
            let urn = self.urn.clone();
            self.found.push(Finding { urn, rule: rule.into(), path, message: message.into() });
        }
    }
}

/// Takes time in proportion to the record's size. No finding holds a secret.
pub fn findings(record: &Resource, scrubber: &Scrubber) -> Vec<Finding> {
    let mut findings = Findings { urn: &record.urn, scrubber, found: Vec::new() };
    let is_stack = record.urn.is_root_stack();
    let unmarked = if is_stack { UNMARKED_STACK_OUTPUT } else { UNMARKED };
    for properties in [&record.inputs, &record.outputs] {
        visit_text(properties, &mut |path, text, marked| {
            // A dynamic provider's serialised code may quote the SDK's.
            if path.root_key() != Some("__provider") && is_stringified(text) {
                let message = "holds the SDK's warning about using an output as a string, \
                               not the output's value; use apply or an interpolation";
                findings.add("stringified-output", path, message);
            }
            // What is only remembered was reported by the run that knew the secret in it.
            let is_reported = || !is_stack && scrubber.remembers(text);
            if !marked && holds_secret(text, scrubber) && !is_reported() {
                findings.add("unmarked-secret", path, unmarked);
            }
        });
        for (key, value) in properties {
            let path = PropertyPath::key(key);
            if holds_secret(key, scrubber) {
                let message = "the name holds a secret, and the state keeps names in plain text";
                findings.add("unmarked-secret", &path, message);
            } else if is_stack && has_secret_key(value, scrubber) {
                findings.add("unmarked-secret", &path, unmarked);
            }
        }
    }
    if holds_secret(&record.id, scrubber) {
        let message = "the ID holds a secret, and the state keeps IDs in plain text";
        findings.add("unmarked-secret", &PropertyPath::key("id"), message);
    }
    rules::check(record, scrubber, &mut findings);
    findings.found
}

fn has_secret_key(value: &Value, scrubber: &Scrubber) -> bool {
    match value {
        Value::Array(items) => items.iter().any(|item| has_secret_key(item, scrubber)),
        Value::Object(map) => map
            .iter()
            .any(|(key, item)| holds_secret(key, scrubber) || has_secret_key(item, scrubber)),
        _ => false,
    }
}

fn is_stringified(text: &str) -> bool {
    let says = |text: &str| {
        text.contains("Calling ") && STRINGIFIED.iter().any(|warning| text.contains(warning))
    };
    says(text) || decode_base64(text).is_some_and(|decoded| says(&decoded))
}

#[cfg(test)]
mod tests;
