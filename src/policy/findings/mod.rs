//! Built-in warnings about things in a resource that are nearly always mistakes.

mod rules;

use crate::diff::{conceal, decode_base64, visit_text};
use crate::model::{Finding, PropertyPath, Resource, Scrubber, Segment};

const MOST_PER_RULE: usize = 20;

/// What the SDKs give for an output that is used as a string: Python, then Node and .NET.
const STRINGIFIED: [&str; 4] = [
    "Calling __str__ on an Output",
    "Calling [toString] on an [Output<T>]",
    "Calling [toJSON] on an [Output<T>]",
    "Calling [ToString] on an [Output<T>]",
];

/// Takes time in proportion to the record's size. No finding holds a secret.
pub fn findings(record: &Resource, scrubber: &Scrubber) -> Vec<Finding> {
    let mut found: Vec<Finding> = Vec::new();
    let mut report = |rule: &str, path: &PropertyPath, message: &str| {
        let masked = |segment: &Segment| match segment {
            Segment::Key(key) => Segment::Key(conceal(key, scrubber).into()),
            index => index.clone(),
        };
        let path = PropertyPath(path.0.iter().map(masked).collect());
        // An output usually repeats its input, and a few findings say as much as a thousand.
        let same_rule = || found.iter().filter(|finding| finding.rule == rule);
        if same_rule().count() < MOST_PER_RULE && same_rule().all(|other| other.path != path) {
            let (urn, rule, message) = (record.urn.clone(), rule.into(), message.into());
            found.push(Finding { urn, rule, path, message });
        }
    };
    for properties in [&record.inputs, &record.outputs] {
        visit_text(properties, &mut |path, text, marked| {
            // A dynamic provider's serialised code may quote the SDK's.
            if path.root_key() != Some("__provider") && is_stringified(text) {
                let message = "holds the SDK's warning about using an output as a string, \
                               not the output's value; use apply or an interpolation";
                report("stringified-output", path, message);
            }
            if !marked && conceal(text, scrubber) != text {
                let message = "holds a secret but is not marked as one, so the state keeps it in \
                               plain text; mark it, or list it in additionalSecretOutputs";
                report("unmarked-secret", path, message);
            }
        });
    }
    if conceal(&record.id, scrubber) != record.id {
        let message = "the ID holds a secret, and the state keeps IDs in plain text";
        report("unmarked-secret", &PropertyPath::key("id"), message);
    }
    rules::check(record, scrubber, &mut report);
    found
}

fn is_stringified(text: &str) -> bool {
    let says = |text: &str| {
        text.contains("Calling ") && STRINGIFIED.iter().any(|warning| text.contains(warning))
    };
    says(text) || decode_base64(text).is_some_and(|decoded| says(&decoded))
}

#[cfg(test)]
mod tests;
