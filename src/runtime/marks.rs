//! What travels with a value: whether it is secret or unknown, and what it came from.

use std::collections::BTreeSet;

use super::Registration;
use crate::model::{OutputValue, Urn, Value};

/// Whatever is computed from marked values takes on all of their marks.
#[derive(Clone, Default)]
pub struct Marks {
    pub secret: bool,
    pub unknown: bool,
    pub dependencies: BTreeSet<Urn>,
}

impl Marks {
    /// Takes over the marks at any depth of a value, and gives the value without them.
    pub fn strip(&mut self, value: &Value) -> Value {
        let value = self.look_through(value);
        value.map_children(&mut |child| self.strip(child))
    }

    /// The same for the marks around a value only.
    pub fn look_through<'v>(&mut self, value: &'v Value) -> &'v Value {
        match value {
            Value::Output(output) => {
                self.dependencies.extend(output.dependencies.iter().cloned());
                self.look_through(&output.value)
            }
            Value::Secret(secret) => {
                self.secret = true;
                secret.reveal().map_or(value, |inner| self.look_through(inner))
            }
            _ => {
                self.unknown |= matches!(value, Value::Unknown);
                value
            }
        }
    }

    pub fn put_on(mut self, value: Value) -> Value {
        let mut value = match value {
            Value::Output(_) | Value::Secret(_) => self.look_through(&value).clone(),
            plain => plain,
        };
        if self.unknown {
            value = Value::Unknown;
        }
        if self.secret {
            value = Value::secret(value);
        }
        if self.dependencies.is_empty() {
            return value;
        }
        Value::Output(Box::new(OutputValue {
            value,
            dependencies: self.dependencies.into_iter().collect(),
        }))
    }
}

pub fn make_secret(value: &Value) -> Value {
    let mut marks = Marks { secret: true, ..Marks::default() };
    let plain = marks.strip(value);
    marks.put_on(plain)
}

/// The resources that a value was computed from, or that it holds.
fn dependencies(value: &Value) -> BTreeSet<Urn> {
    fn collect(value: &Value, found: &mut BTreeSet<Urn>) {
        match value {
            Value::Output(output) => found.extend(output.dependencies.iter().cloned()),
            Value::Reference(resource) => {
                found.insert(resource.urn.clone());
            }
            Value::Array(items) => {
                for item in items {
                    collect(item, found);
                }
            }
            Value::Object(map) => {
                for item in map.values() {
                    collect(item, found);
                }
            }
            _ => {}
        }
    }
    let mut found = BTreeSet::new();
    collect(value, &mut found);
    found
}

/// Pulumi sends no null under a key, unless it is secret or comes from a resource.
pub fn without_nulls(value: &Value) -> Value {
    match value.map_children(&mut without_nulls) {
        Value::Object(mut map) => {
            map.retain(|_, item| !item.is_null());
            Value::Object(map)
        }
        other => other,
    }
}

/// Adds what the inputs depend on, for each of them and for the resource.
pub fn note_dependencies(request: &mut Registration) {
    let mut all: BTreeSet<_> = request.options.depends_on.drain(..).collect();
    for (name, value) in &request.inputs {
        let own: Vec<_> = dependencies(value).into_iter().collect();
        all.extend(own.iter().cloned());
        request.property_dependencies.insert(name.clone(), own);
    }
    request.options.depends_on.extend(all);
}
