//! Whether what a program gives fits what a schema asks for.
//!
//! Nothing that Pulumi accepts may be refused here, so whatever is in doubt fits.

use std::sync::Arc;

use super::faults::{Faults, nearest, unknown_name};
use super::schema::{Properties, Schema, TypeSpec};
use super::types::{Type, Written};
use crate::model::Value;
use crate::yaml::Fault;

/// The properties that a resource or an object takes.
pub struct Shape<'a> {
    pub schema: &'a Arc<Schema>,
    pub properties: &'a Properties,
    pub required: &'a [String],
}

/// `place` names what is being given, for messages.
pub fn check(given: &Written, wanted: &Type, place: &str, faults: &mut Faults) {
    let found = given.found.widened();
    let inside = |found: &Type| Written { at: given.at, found: found.clone(), constant: None };
    let mut each = |items: &mut dyn Iterator<Item = &Written>, wanted: &Type| {
        for item in items {
            check(&Written { constant: None, ..item.clone() }, wanted, place, faults);
        }
    };
    match (&found, wanted) {
        (Type::Any, _) | (_, Type::Any | Type::Resource(_)) => {}
        (Type::Bool, Type::Bool) | (Type::Number, Type::Number) => {}
        (Type::String | Type::Number | Type::Bool | Type::Resource(_), Type::String) => {}
        (Type::Asset | Type::Archive, Type::Asset) | (Type::Archive, Type::Archive) => {}
        (Type::Described(..), Type::Map(_)) => {}
        (Type::List(item), Type::List(wanted)) | (Type::Map(item), Type::Map(wanted)) => {
            each(&mut [inside(item)].iter(), wanted);
        }
        (Type::Items(items), Type::List(wanted)) => each(&mut items.iter(), wanted),
        (Type::Entries(entries), Type::Map(wanted)) => {
            each(&mut entries.values().map(|(_, item)| item), wanted);
        }
        (_, Type::Described(schema, spec)) => match &spec.properties {
            _ if !spec.one_of.is_empty() => check_union(given, schema, spec, place, faults),
            Some(properties) => {
                Shape { schema, properties, required: &spec.required }.check(given, place, faults);
            }
            None => check_choice(given, spec, place, faults),
        },
        _ => faults.add(mismatch(given, &wanted.describe(), place)),
    }
}

fn mismatch(given: &Written, wanted: &str, place: &str) -> Fault {
    Fault::new(given.at, format!("`{place}` takes {wanted}, not {}", given.found.describe()))
}

fn check_union(
    given: &Written,
    schema: &Arc<Schema>,
    union: &Arc<TypeSpec>,
    place: &str,
    faults: &mut Faults,
) {
    let mut attempts = Vec::new();
    for spec in &union.one_of {
        let mut attempt = Faults::default();
        check(given, &Type::from_spec(schema, spec), place, &mut attempt);
        attempts.push(attempt.into_errors());
    }
    // A fault further inside says more than "none of these".
    let inside = |errors: &&Vec<Fault>| errors.iter().any(|fault| fault.position != given.at);
    if attempts.iter().all(|errors| !errors.is_empty()) {
        match attempts.iter().filter(inside).min_by_key(|errors| errors.len()) {
            Some(closest) => {
                for fault in closest {
                    faults.add(fault.clone());
                }
            }
            None => {
                let wanted = Type::Described(schema.clone(), union.clone()).describe();
                faults.add(mismatch(given, &wanted, place));
            }
        }
    }
}

fn check_choice(given: &Written, spec: &TypeSpec, place: &str, faults: &mut Faults) {
    check(given, &Type::scalar(&spec.kind), place, faults);
    let Some(constant @ (Value::String(_) | Value::Number(_))) = &given.constant else { return };
    let choices = Vec::from_iter(spec.choices.iter().map(|it| Value::from(it.value.clone())));
    let alike = |choice: &Value| std::mem::discriminant(choice) == std::mem::discriminant(constant);
    if choices.iter().any(alike) && !choices.contains(constant) {
        let texts = Vec::from_iter(choices.iter().filter_map(super::interpolation::to_text));
        let message = format!("`{place}` does not allow this value");
        let name = constant.as_str().unwrap_or_default();
        faults.add_with(|| unknown_name(given.at, message, name, texts.iter().map(String::as_str)));
    }
}

impl Shape<'_> {
    pub fn check(&self, given: &Written, place: &str, faults: &mut Faults) {
        let entries = match given.found.widened() {
            Type::Entries(entries) => entries,
            Type::Any | Type::Map(_) | Type::Described(..) => return,
            _ => return faults.add(mismatch(given, "a map", place)),
        };
        let mut unknown_keys = Vec::new();
        for (key, (at, item)) in entries.iter() {
            if let Some(spec) = self.properties.get(key) {
                check(item, &Type::from_spec(self.schema, spec), &format!("{place}.{key}"), faults);
            } else {
                unknown_keys.push(key.as_str());
                faults.add_with(|| {
                    let message = format!("`{place}` has no property `{key}`");
                    unknown_name(*at, message, key, self.properties.keys().map(String::as_str))
                });
            }
        }
        let is_filled_in = |spec: &Arc<TypeSpec>| spec.constant.is_some() || spec.default.is_some();
        for name in self.required.iter().filter(|name| !entries.contains_key(*name)) {
            // One that is misspelt has just been reported.
            let is_misspelt = nearest(name, &unknown_keys).is_some();
            if !is_misspelt && !self.properties.get(name).is_none_or(is_filled_in) {
                faults.add(Fault::new(given.at, format!("`{place}` needs the property `{name}`")));
            }
        }
    }
}
