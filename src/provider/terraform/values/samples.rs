//! Random and hand-made types and values for tests.

use proptest::prelude::*;
use serde_json::Value as Json;

use super::{Datum, Field, Form, Number, Object, Type};
use crate::model::{PropertyMap, Value};
use crate::provider::terraform::schema::{Kind, name_fields};

pub fn any_type(dynamic: bool) -> BoxedStrategy<Type> {
    let mut leaves = vec![Type::String, Type::Number, Type::Bool];
    if dynamic {
        leaves.push(Type::Dynamic);
    }
    let branch = |inner: BoxedStrategy<Type>| {
        prop_oneof![
            inner.clone().prop_map(|item| Type::List(Box::new(item))),
            inner.clone().prop_map(|item| Type::Set(Box::new(item))),
            inner.clone().prop_map(|item| Type::Map(Box::new(item))),
            prop::collection::vec(inner.clone(), 0..3).prop_map(Type::Tuple),
            prop::collection::btree_map("[a-c]{1,2}(_[x1])?", inner, 0..4).prop_map(|fields| {
                let fields = fields.into_iter().map(|(name, ty)| Field::new(name, ty));
                Type::Object(Object::new(fields.collect()))
            }),
        ]
    };
    prop::sample::select(leaves).prop_recursive(3, 12, 3, branch).boxed()
}

fn datum_of(ty: &Type, unknowns: bool) -> BoxedStrategy<Datum> {
    let inner = |ty| datum_of(ty, unknowns);
    let present = match ty {
        Type::String => "\\PC{0,6}".prop_map(Datum::String).boxed(),
        Type::Bool => any::<bool>().prop_map(Datum::Bool).boxed(),
        Type::Number => "-?([0-9]{1,24}|[0-9]{1,5}\\.[0-9]{1,5}|[1-9]e-?[0-9]{1,3})"
            .prop_map(|text| Datum::Number(Number::parse(&text).unwrap()))
            .boxed(),
        Type::Dynamic => (any_type(false))
            .prop_flat_map(move |ty| (Just(ty.clone()), datum_of(&ty, unknowns)))
            .prop_map(|typed| Datum::Typed(Box::new(typed)))
            .boxed(),
        Type::List(item) | Type::Set(item) => {
            prop::collection::vec(inner(item), 0..3).prop_map(Datum::List).boxed()
        }
        Type::Tuple(items) => {
            items.iter().map(inner).collect::<Vec<_>>().prop_map(Datum::List).boxed()
        }
        Type::Map(item) => prop::collection::btree_map("[a-zA-Z_]{0,3}", inner(item), 0..3)
            .prop_map(Datum::Map)
            .boxed(),
        Type::Object(object) => {
            let fields = object.fields.iter().map(|f| (Just(f.name.clone()), inner(&f.ty)));
            let fields = fields.collect::<Vec<_>>();
            fields.prop_map(|fields| Datum::Map(fields.into_iter().collect())).boxed()
        }
    };
    let missing = if unknowns { Datum::Unknown } else { Datum::Null };
    prop_oneof![8 => present, 1 => Just(Datum::Null), 1 => Just(missing)].boxed()
}

pub fn typed_datum(unknowns: bool) -> impl Strategy<Value = (Type, Datum)> {
    any_type(true).prop_flat_map(move |ty| (Just(ty.clone()), datum_of(&ty, unknowns)))
}

/// A resource with one field of each kind that matters, under Pulumi's names.
pub fn firewall() -> Type {
    let text = |name: &str| Field::new(name, Type::String);
    let computed = |name: &str| Field { computed: true, optional: false, ..text(name) };
    let object = |fields| Box::new(Type::Object(Object::new(fields)));
    let block = |name: &str, ty| Field { form: Form::Block, ..Field::new(name, ty) };
    let rule = vec![Field::new("port", Type::Number), text("note"), computed("rule_id")];
    let login = vec![text("user_name"), Field { sensitive: true, ..text("password") }];
    let mut firewall = Object::new(vec![
        computed("id"),
        Field { required: true, optional: false, ..text("name") },
        Field { computed: true, ..text("zone") },
        Field::new("enabled", Type::Bool),
        Field::new("tags", Type::Map(Box::new(Type::String))),
        Field::new("address", Type::Set(Box::new(Type::String))),
        Field::new("extra", Type::Dynamic),
        block("rule", Type::Set(object(rule))),
        Field { flattened: true, ..block("login", Type::List(object(login))) },
    ]);
    name_fields(&mut firewall, None);
    Type::Object(firewall)
}

/// [`firewall`] at a version of its schema.
pub fn kind(version: i64) -> Kind {
    let (name, description) = ("x_firewall".into(), String::new());
    Kind { name, version, ty: firewall(), auto_name: None, description, deprecated: false }
}

pub fn properties(json: Json) -> PropertyMap {
    Value::from(json).as_object().unwrap().clone()
}

/// A value of [`firewall`] from Terraform's JSON, in which `"?"` stands for an unknown string.
pub fn state(json: Json) -> Datum {
    fn unknowns(datum: Datum) -> Datum {
        match datum {
            Datum::String(text) if text == "?" => Datum::Unknown,
            Datum::List(items) => Datum::List(items.into_iter().map(unknowns).collect()),
            Datum::Map(map) => Datum::Map(map.into_iter().map(|(k, v)| (k, unknowns(v))).collect()),
            other => other,
        }
    }
    unknowns(Datum::from_json(&json, &firewall()).unwrap())
}
