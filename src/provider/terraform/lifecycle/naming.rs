//! An object's name in the cloud: made up if the program gives none, and in the way of a
//! replacement if it stays the same.

use std::path::Path;

use crate::model::{Error, PropertyMap, Result, Urn, Value};
use crate::provider::terraform::convert::{DEFAULTS, encode};
use crate::provider::terraform::schema::Kind;
use crate::provider::terraform::values::{Datum, Field};
use crate::provider::{Autonaming, CheckRequest};

const LONGEST_NAME: usize = 255;
/// The key of an object in a bucket is the resource's name as it stands.
const OBJECT_KEY: &str = "key";

/// The inputs that the program did not give.
pub(super) fn defaults_of(inputs: &PropertyMap) -> impl Iterator<Item = &str> {
    inputs.get(DEFAULTS).and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str)
}

/// `None` leaves the name to the provider.
pub(super) fn automatic_name(field: &Field, request: &CheckRequest<'_>) -> Result<Option<Value>> {
    if let Some(old) = request.olds.get(&field.property).filter(|old| !old.is_null()) {
        return Ok(Some(old.clone()));
    }
    let mut name = match request.autonaming {
        _ if field.name == OBJECT_KEY => return Ok(Some(request.urn.name().into())),
        Some(Autonaming::Enforce(name)) => return Ok(Some(name.as_str().into())),
        Some(Autonaming::Disable) => return Ok(None),
        Some(Autonaming::Propose(name)) => name.clone(),
        None => format!("{}-{}", request.urn.name(), &hex::encode(request.seed.0)[..7]),
    };
    // Buckets and identifiers become parts of host names.
    if !field.name.ends_with("name") {
        name.make_ascii_lowercase();
    }
    if name.len() > LONGEST_NAME {
        return Err(Error::other(format!(
            "the automatic name is longer than {LONGEST_NAME} bytes"
        ))
        .with_hint(format!("shorten the resource's name, or set {}", field.property)));
    }
    Ok(Some(name.into()))
}

/// Whether a replacement would have the old object's name. Made first, it would collide with the
/// old one, or overwrite it and then be deleted in its place. `config` is made from `inputs`.
pub(super) fn keeps_its_name(
    kind: &Kind,
    inputs: &PropertyMap,
    config: &Datum,
    old: &Datum,
) -> bool {
    let kept =
        |name: &dyn Fn(&Datum) -> &Datum| !name(config).is_blank() && name(config) == name(old);
    match kind.auto_named() {
        Some(field) => {
            let is_random =
                field.name != OBJECT_KEY && defaults_of(inputs).any(|key| key == field.property);
            !is_random && kept(&|it| it.get(&field.name))
        }
        None => kept(&|it| it.get("filename")) || kept(&|it| it.get("metadata").at(0).get("name")),
    }
}

/// [`keeps_its_name`] where there is no plan, and the program's inputs have not been checked.
pub fn would_keep_its_name(
    kind: &Kind,
    urn: &Urn,
    olds: &PropertyMap,
    declared: &PropertyMap,
) -> bool {
    let [old, mut config] =
        [olds, declared].map(|inputs| encode(kind.object(), inputs, Path::new("")).datum);
    if kind.auto_name.as_deref() == Some(OBJECT_KEY) && config.get(OBJECT_KEY).is_null() {
        config.set(OBJECT_KEY, Datum::String(urn.name().into()));
    }
    keeps_its_name(kind, declared, &config, &old)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::model::Seed;
    use crate::provider::terraform::values::samples::{kind, properties};
    use crate::provider::terraform::values::{Object, Type};

    #[test]
    fn a_fixed_name_and_an_automatic_key_are_kept_and_a_random_name_is_not() {
        let urn = Urn::new("dev", "shop", "x:index:Y", "web");
        let is_kept = |field: &str, old: &str, declared| {
            let ty = Type::Object(Object::new(vec![Field::new(field, Type::String)]));
            let kind = Kind { ty, auto_name: Some(field.into()), ..kind(0) };
            let olds = properties(json!({field: old}));
            would_keep_its_name(&kind, &urn, &olds, &properties(declared))
        };
        assert!(is_kept("name", "a", json!({"name": "a"})));
        assert!(!is_kept("name", "a", json!({"name": "b"})));
        assert!(!is_kept("name", "web-abababa", json!({})));
        assert!(is_kept("key", "web", json!({})));
    }

    #[test]
    fn a_name_comes_from_the_old_one_the_policy_or_the_seed() {
        let (urn, seed) = (Urn::new("dev", "shop", "x:index:Y", "Web"), Seed([0xab; 32]));
        let name = |field: &str, olds: &PropertyMap, autonaming: Option<&Autonaming>| {
            let request = CheckRequest { urn: &urn, olds, news: olds, seed: &seed, autonaming };
            automatic_name(&Field::new(field, Type::String), &request).unwrap()
        };
        let (none, old) = (PropertyMap::new(), PropertyMap::from([("name".into(), "old".into())]));
        let enforced = Autonaming::Enforce("Fixed".into());
        assert_eq!(name("name", &none, None), Some("Web-abababa".into()));
        assert_eq!(name("bucket", &none, None), Some("web-abababa".into()));
        assert_eq!(name("bucket", &none, Some(&enforced)), Some("Fixed".into()));
        assert_eq!(name("key", &none, Some(&enforced)), Some("Web".into()));
        assert_eq!(name("name", &old, Some(&enforced)), Some("old".into()));
        assert_eq!(name("name", &none, Some(&Autonaming::Disable)), None);
    }
}
