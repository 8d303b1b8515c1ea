//! What the decoders make of bytes that no provider should send.

use proptest::collection::vec;
use proptest::prelude::*;
use proptest::sample::Index;
use serde_json::Value as Json;

use super::samples::{any_type, typed_datum};
use super::{DEEPEST, Datum, Number, Type};

/// Random bytes seldom get past the first marker, so these start from a valid encoding.
fn damage(mut bytes: Vec<u8>, edits: &[(Index, Option<u8>)]) -> Vec<u8> {
    for (place, byte) in edits {
        let at = place.index(bytes.len());
        match byte {
            Some(byte) => bytes[at] = *byte,
            None => bytes.insert(at, bytes[at]),
        }
    }
    bytes
}

/// Whatever is accepted is no larger than its bytes, and means the same when it is sent back.
fn refused_or_stable(bytes: &[u8], ty: &Type) -> Result<(), TestCaseError> {
    if let Ok(datum) = Datum::from_msgpack(bytes, ty) {
        let again = datum.to_msgpack();
        // The five bytes of a float, or of text such as `1e308`, spell some 330 digits.
        prop_assert!(again.len() <= 70 * bytes.len());
        prop_assert_eq!(Datum::from_msgpack(&again, ty).unwrap(), datum);
    }
    Ok(())
}

proptest! {
    #[test]
    fn random_bytes_are_refused_or_stable(ty in any_type(true), bytes in vec(any::<u8>(), 0..64)) {
        refused_or_stable(&bytes, &ty)?;
    }

    #[test]
    fn damaged_msgpack_is_refused_or_stable(
        (ty, datum) in typed_datum(true),
        edits in vec(any::<(Index, Option<u8>)>(), 1..4),
    ) {
        refused_or_stable(&damage(datum.to_msgpack(), &edits), &ty)?;
    }

    #[test]
    fn damaged_json_is_refused_or_stable(
        (ty, datum) in typed_datum(false),
        edits in vec((any::<Index>(), prop::option::of(b' '..b'~')), 1..3),
    ) {
        let damaged = |json: Json| serde_json::from_slice(&damage(json.to_string().into(), &edits));
        if let Ok(json) = damaged(datum.to_json()) && let Ok(datum) = Datum::from_json(&json, &ty) {
            prop_assert_eq!(Datum::from_json(&datum.to_json(), &ty).unwrap(), datum);
        }
        if let Ok(json) = damaged(ty.to_json()) && let Ok(ty) = Type::from_json(&json) {
            prop_assert_eq!(Type::from_json(&ty.to_json()).unwrap(), ty);
        }
    }

    #[test]
    fn json_of_another_type_is_refused_or_stable(ty in any_type(true), (_, datum) in typed_datum(false)) {
        if let Ok(datum) = Datum::from_json(&datum.to_json(), &ty) {
            prop_assert_eq!(Datum::from_msgpack(&datum.to_msgpack(), &ty).unwrap(), datum);
        }
    }

    #[test]
    fn a_number_is_read_from_its_own_spelling(text in "[-+]?[0-9]{0,30}\\.?[0-9]{0,30}(e-?[0-9]{1,9})?|\\PC{0,5}") {
        if let Some(number) = Number::parse(&text) {
            prop_assert!(number.as_str().len() < 400);
            prop_assert_eq!(Number::parse(number.as_str()), Some(number));
        }
    }
}

#[test]
fn a_length_of_four_billion_with_nothing_behind_it_is_refused() {
    // An array, a map, a string, bytes and an extension.
    for marker in [0xdd, 0xdf, 0xdb, 0xc6, 0xc9] {
        let error = Datum::from_msgpack(&[marker, 0xff, 0xff, 0xff, 0xff, 0], &Type::Dynamic);
        assert!(error.unwrap_err().to_string().contains("invalid MessagePack"));
    }
}

#[test]
fn nesting_is_refused_just_past_the_limit() {
    let read = |depth, (innermost, ty): (Datum, Type)| {
        let ty = (0..depth).fold(ty, |ty, _| Type::List(Box::new(ty)));
        let datum = (0..depth).fold(innermost, |datum, _| Datum::List(vec![datum]));
        [Datum::from_msgpack(&datum.to_msgpack(), &ty), Datum::from_json(&datum.to_json(), &ty)]
            .map(|read| read.err().map(|error| error.message().to_owned()))
    };
    let refusal = Some("a value is nested more than 100 levels deep".to_owned());
    for innermost in [(Datum::Bool(true), Type::Bool), (Datum::String("a".into()), Type::String)] {
        assert_eq!(read(DEEPEST, innermost.clone()), [None, None]);
        assert_eq!(read(DEEPEST + 1, innermost), [refusal.clone(), refusal.clone()]);
    }
}

#[test]
fn a_million_levels_of_values_or_types_are_refused() {
    let lists = vec![0x91; 1_000_000];
    let dynamics = b"\x92\xc4\x09\"dynamic\"".repeat(1_000_000);
    let types =
        [&b"\x92\xc6\x00\x7a\x12\x00"[..], &b"[\"list\",".repeat(1_000_000), b"\xc0"].concat();
    for (bytes, cause) in
        [(lists, "100 levels"), (dynamics, "100 levels"), (types, "recursion limit")]
    {
        let error = Datum::from_msgpack(&bytes, &Type::Dynamic).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}
