//! MessagePack, in which values travel to and from a provider.

use std::collections::BTreeMap;

use rmpv::Value as Pack;
use rmpv::decode::{Error as Unreadable, read_value_with_max_depth};

use super::{DEEPEST, Datum, Number, Type, too_deep};
use crate::model::{Context, Error, Result};

impl Datum {
    pub fn to_msgpack(&self) -> Vec<u8> {
        let mut bytes = Vec::new();
        // Writing to a vector cannot fail.
        let _ = rmpv::encode::write_value(&mut bytes, &pack(self));
        bytes
    }

    pub fn from_msgpack(mut bytes: &[u8], ty: &Type) -> Result<Self> {
        // The library counts two for each level, and up to three for the innermost value.
        match read_value_with_max_depth(&mut bytes, 2 * DEEPEST + 3) {
            Err(Unreadable::DepthLimitExceeded) => Err(too_deep()),
            read => unpack(read.context("invalid MessagePack")?, ty)?.unless_too_deep(),
        }
    }
}

fn pack(datum: &Datum) -> Pack {
    match datum {
        Datum::Null => Pack::Nil,
        Datum::Unknown => Pack::Ext(0, vec![0]),
        Datum::Bool(flag) => Pack::Boolean(*flag),
        Datum::Number(number) => match (number.as_str().parse::<i64>(), number.infinity()) {
            (Ok(whole), _) => whole.into(),
            (_, Some(infinity)) => infinity.into(),
            // As a float, 0.1 would differ from the 0.1 that the provider reads from its state.
            _ => number.as_str().into(),
        },
        Datum::String(text) => text.as_str().into(),
        Datum::List(items) => Pack::Array(items.iter().map(pack).collect()),
        Datum::Map(map) => {
            Pack::Map(map.iter().map(|(key, item)| (key.as_str().into(), pack(item))).collect())
        }
        Datum::Typed(typed) => {
            Pack::Array(vec![typed.0.to_json().to_string().into_bytes().into(), pack(&typed.1)])
        }
    }
}

fn unpack(pack: Pack, ty: &Type) -> Result<Datum> {
    let mismatch = || Error::other(format!("a value is not {}, as its schema says", ty.describe()));
    Ok(match (pack, ty) {
        (Pack::Nil, _) => Datum::Null,
        // Later extensions add hints about an unknown value.
        (Pack::Ext(..), _) => Datum::Unknown,
        (Pack::Boolean(flag), Type::Bool) => Datum::Bool(flag),
        (Pack::String(text), Type::String) => {
            Datum::String(String::from_utf8_lossy(text.as_bytes()).into_owned())
        }
        (pack, Type::Number) => {
            let number = match &pack {
                Pack::Integer(whole) => Number::parse(&whole.to_string()),
                Pack::String(text) => text.as_str().and_then(Number::parse),
                // All of its digits: the shortest form of 2^63 is another whole number.
                Pack::F64(whole) if whole.fract() == 0.0 => Number::parse(&format!("{whole:.0}")),
                _ => pack.as_f64().and_then(Number::from_f64),
            };
            Datum::Number(number.ok_or_else(mismatch)?)
        }
        (Pack::Array(pair), Type::Dynamic) => {
            let [ty, value] = <[Pack; 2]>::try_from(pair).map_err(|_| mismatch())?;
            let ty = serde_json::from_slice(ty.as_slice().ok_or_else(mismatch)?);
            let ty = Type::from_json(&ty.context("invalid type of a dynamic value")?)?;
            let value = unpack(value, &ty)?;
            Datum::typed(ty, value)
        }
        (Pack::Array(items), Type::List(_) | Type::Set(_) | Type::Tuple(_)) => {
            let item = |(index, item)| unpack(item, ty.at(index).ok_or_else(mismatch)?);
            Datum::List(items.into_iter().enumerate().map(item).collect::<Result<_>>()?)
        }
        (Pack::Map(entries), Type::Map(_) | Type::Object(_)) => {
            let mut map = BTreeMap::new();
            for (key, item) in entries {
                let key = key.as_str().ok_or_else(mismatch)?;
                map.insert(key.to_owned(), unpack(item, ty.under(key).ok_or_else(mismatch)?)?);
            }
            Datum::Map(map)
        }
        _ => return Err(mismatch()),
    })
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::samples::typed_datum;
    use super::*;

    #[test]
    fn unknown_and_dynamic_values_have_terraforms_bytes() {
        assert_eq!(Datum::Unknown.to_msgpack(), [0xd4, 0, 0]);
        let typed = Datum::Typed(Box::new((Type::Bool, Datum::Bool(true))));
        assert_eq!(typed.to_msgpack(), b"\x92\xc4\x06\"bool\"\xc3");
        let refined = [0xc7, 3, 12, 0x81, 1, 0xc2];
        assert_eq!(Datum::from_msgpack(&refined, &Type::String).unwrap(), Datum::Unknown);
    }

    #[test]
    fn a_number_may_come_as_an_integer_a_float_or_text() {
        let five = Datum::Number(Number::parse("5").unwrap());
        for bytes in [&b"\x05"[..], b"\xcb\x40\x14\0\0\0\0\0\0", b"\xa35.0"] {
            assert_eq!(Datum::from_msgpack(bytes, &Type::Number).unwrap(), five);
        }
        let large = Datum::from_msgpack(b"\xcb\x43\xe0\0\0\0\0\0\0", &Type::Number).unwrap();
        assert_eq!(large, Datum::Number(Number::parse("9223372036854775808").unwrap()));
    }

    proptest! {
        #[test]
        fn any_value_comes_back((ty, datum) in typed_datum(true)) {
            prop_assert_eq!(Datum::from_msgpack(&datum.to_msgpack(), &ty).unwrap(), datum);
        }

        #[test]
        fn a_value_cut_short_is_an_error((ty, datum) in typed_datum(true), cut: prop::sample::Index) {
            let bytes = datum.to_msgpack();
            prop_assert!(Datum::from_msgpack(&bytes[..cut.index(bytes.len())], &ty).is_err());
        }
    }
}
