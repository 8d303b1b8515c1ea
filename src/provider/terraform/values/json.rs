//! JSON, in which Terraform stores state.

use serde_json::{Value as Json, json};

use super::{Datum, Number, Type};
use crate::model::{Error, Result};

impl Datum {
    /// Unknown values become null.
    pub fn to_json(&self) -> Json {
        match self {
            Self::Null | Self::Unknown => Json::Null,
            Self::Bool(flag) => Json::Bool(*flag),
            Self::Number(number) => number.to_json(),
            Self::String(text) => json!(text),
            Self::List(items) => items.iter().map(Self::to_json).collect(),
            Self::Map(map) => map.iter().map(|(key, item)| (key, item.to_json())).collect(),
            Self::Typed(typed) => json!({"value": typed.1.to_json(), "type": typed.0.to_json()}),
        }
    }

    pub fn from_json(json: &Json, ty: &Type) -> Result<Self> {
        Self::read(json, ty)?.unless_too_deep()
    }

    fn read(json: &Json, ty: &Type) -> Result<Self> {
        let mismatch = || Error::other(format!("a value is not {}", ty.describe()));
        let number = |text: &str| Number::parse(text).map(Self::Number).ok_or_else(mismatch);
        Ok(match (json, ty) {
            (Json::Null, _) => Self::Null,
            (Json::Bool(flag), Type::Bool) => Self::Bool(*flag),
            (Json::Number(value), Type::Number) => number(&value.to_string())?,
            (Json::String(text), Type::Number) => number(text)?,
            (Json::String(text), Type::String) => Self::String(text.clone()),
            (Json::Object(_), Type::Dynamic) => {
                let ty = Type::from_json(&json["type"])?;
                let value = Self::read(&json["value"], &ty)?;
                Self::typed(ty, value)
            }
            (Json::Array(items), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
                let item = |(index, item)| Self::read(item, ty.at(index).ok_or_else(mismatch)?);
                Self::List(items.iter().enumerate().map(item).collect::<Result<_>>()?)
            }
            (Json::Object(map), Type::Map(item)) => {
                let entry = |(key, json): (&String, _)| Ok((key.clone(), Self::read(json, item)?));
                Self::Map(map.iter().map(entry).collect::<Result<_>>()?)
            }
            (Json::Object(_), Type::Object(object)) => {
                let mut datum = Self::empty(object);
                for field in object.fields.iter().filter(|field| !json[&field.name].is_null()) {
                    datum.set(&field.name, Self::read(&json[&field.name], &field.ty)?);
                }
                datum
            }
            _ => return Err(mismatch()),
        })
    }
}

impl Number {
    /// Text where a JSON library might round it. Providers read either as a number.
    pub fn to_json(&self) -> Json {
        let exact = self.to_f64().filter(|float| float.to_string() == self.as_str());
        match (exact, self.as_str().parse::<i64>()) {
            (Some(_), Ok(whole)) => json!(whole),
            (Some(float), _) => json!(float),
            _ => json!(self.as_str()),
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::samples::typed_datum;
    use super::*;

    proptest! {
        #[test]
        fn any_known_value_and_its_type_come_back((ty, datum) in typed_datum(false)) {
            prop_assert_eq!(&Type::from_json(&ty.to_json()).unwrap(), &ty);
            let text = datum.to_json().to_string();
            prop_assert_eq!(Datum::from_json(&text.parse().unwrap(), &ty).unwrap(), datum);
        }
    }
}
