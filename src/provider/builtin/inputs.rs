//! Reads checked inputs. One that is absent or unknown reads as `None`.

use crate::model::{Error, PropertyMap, Result, Value};
use crate::provider::{CheckFailure, Live};

#[derive(Clone, Copy)]
pub struct Inputs<'a>(pub &'a PropertyMap);

impl<'a> Inputs<'a> {
    /// Secret or not.
    pub fn reveal(self, name: &str) -> Option<&'a Value> {
        self.0.get(name).map(Value::reveal)
    }

    pub fn text(self, name: &str) -> Option<&'a str> {
        self.reveal(name)?.as_str()
    }

    pub fn flag(self, name: &str) -> Option<bool> {
        self.reveal(name)?.as_bool()
    }

    pub fn integer(self, name: &str) -> Option<i64> {
        self.reveal(name)?.as_number().map(|number| number as i64)
    }

    pub fn is_secret(self, name: &str) -> bool {
        self.0.get(name).is_some_and(Value::contains_secret)
    }

    /// An unknown would read as absent, and so as its default.
    pub fn require_known(self) -> Result<()> {
        match self.0.iter().find(|(_, value)| value.contains_unknown()) {
            Some((name, _)) => Err(Error::other(format!("`{name}` is not known"))),
            None => Ok(()),
        }
    }

    /// Every resource has its inputs among its outputs.
    pub fn live(self, id: impl Into<String>, computed: PropertyMap) -> Live {
        let outputs = self.0.clone().into_iter().chain(computed).collect();
        Live { id: id.into(), outputs, ..Live::default() }
    }
}

pub fn failure(property: &str, reason: &str) -> CheckFailure {
    CheckFailure { property: property.to_owned(), reason: reason.to_owned() }
}

pub fn secret_if(is_secret: bool, value: impl Into<Value>) -> Value {
    if is_secret { Value::secret(value) } else { value.into() }
}
