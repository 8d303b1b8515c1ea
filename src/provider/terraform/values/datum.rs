//! A Terraform value.

use std::collections::BTreeMap;

use super::{DEEPEST, Field, Form, Object, Type, too_deep};
use crate::model::{Result, Value};

/// Holds secrets unmarked, so only tests may print one.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(test, derive(Debug))]
pub enum Datum {
    #[default]
    Null,
    Unknown,
    Bool(bool),
    Number(Number),
    String(String),
    /// A list, set or tuple. A set keeps the order in which it was written.
    List(Vec<Datum>),
    /// A map or an object.
    Map(BTreeMap<String, Datum>),
    /// What stands where the schema says [`Type::Dynamic`].
    Typed(Box<(Type, Datum)>),
}

/// A number of any precision, as decimal text that is the same for equal numbers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Number(String);

impl Number {
    pub fn from_f64(number: f64) -> Option<Self> {
        // Adding zero turns a negative zero into the ordinary one.
        if number.is_nan() { None } else { Some(Self((number + 0.0).to_string())) }
    }

    pub fn parse(text: &str) -> Option<Self> {
        let sign = if text.starts_with('-') { "-" } else { "" };
        let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
        if whole.is_empty() || !whole.bytes().chain(fraction.bytes()).all(|b| b.is_ascii_digit()) {
            return Self::from_f64(text.parse().ok()?);
        }
        let whole = match whole.trim_start_matches('0') {
            "" => "0",
            digits => digits,
        };
        Some(Self(match fraction.trim_end_matches('0') {
            "" if whole == "0" => whole.to_owned(),
            "" => format!("{sign}{whole}"),
            fraction => format!("{sign}{whole}.{fraction}"),
        }))
    }

    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub fn infinity(&self) -> Option<f64> {
        if self.0.ends_with("inf") { self.0.parse().ok() } else { None }
    }

    /// The nearest float, unless that would stand for several whole numbers.
    pub fn to_f64(&self) -> Option<f64> {
        self.0.parse().ok().filter(|float: &f64| float.abs() < Value::FIRST_ROUNDED)
    }
}

impl Datum {
    /// A dynamic value. One that has no type is bare, as on the wire.
    pub fn typed(ty: Type, value: Datum) -> Self {
        if ty == Type::Dynamic { value } else { Self::Typed(Box::new((ty, value))) }
    }

    pub fn is_null(&self) -> bool {
        matches!(self, Self::Null)
    }

    /// What a map or an object has under `key`, and null for anything else.
    pub fn get(&self, key: &str) -> &Datum {
        static NULL: Datum = Datum::Null;
        if let Self::Map(map) = self { map.get(key).unwrap_or(&NULL) } else { &NULL }
    }

    pub fn at(&self, index: usize) -> &Datum {
        static NULL: Datum = Datum::Null;
        self.items().get(index).unwrap_or(&NULL)
    }

    pub fn items(&self) -> &[Datum] {
        if let Self::List(items) = self { items } else { &[] }
    }

    pub fn keys(&self) -> impl Iterator<Item = &String> {
        let map = if let Self::Map(map) = self { Some(map) } else { None };
        map.into_iter().flat_map(BTreeMap::keys)
    }

    /// Does nothing unless this is a map or an object.
    pub fn set(&mut self, key: &str, value: Datum) {
        if let Self::Map(map) = self {
            map.insert(key.to_owned(), value);
        }
    }

    /// Null, or a string or collection with nothing in it. Older providers mix these up freely.
    pub fn is_blank(&self) -> bool {
        match self {
            Self::Null => true,
            Self::String(text) => text.is_empty(),
            Self::List(items) => items.is_empty(),
            Self::Map(map) => map.is_empty(),
            _ => false,
        }
    }

    /// Blank, false or zero.
    pub fn is_zero(&self) -> bool {
        match self {
            Self::Bool(flag) => !flag,
            Self::Number(number) => number.as_str() == "0",
            _ => self.is_blank(),
        }
    }

    pub fn contains_unknown(&self) -> bool {
        match self {
            Self::Unknown => true,
            Self::List(items) => items.iter().any(Self::contains_unknown),
            Self::Map(map) => map.values().any(Self::contains_unknown),
            Self::Typed(typed) => typed.1.contains_unknown(),
            _ => false,
        }
    }

    /// How many lists and maps lie inside each other.
    pub fn depth(&self) -> usize {
        match self {
            Self::List(items) => 1 + items.iter().map(Self::depth).max().unwrap_or(0),
            Self::Map(map) => 1 + map.values().map(Self::depth).max().unwrap_or(0),
            Self::Typed(typed) => typed.1.depth(),
            _ => 0,
        }
    }

    /// For a value that a provider sent.
    pub(super) fn unless_too_deep(self) -> Result<Self> {
        if self.depth() > DEEPEST { Err(too_deep()) } else { Ok(self) }
    }

    pub fn forget_unknowns(&mut self) {
        match self {
            Self::Unknown => *self = Self::Null,
            Self::List(items) => items.iter_mut().for_each(Self::forget_unknowns),
            Self::Map(map) => map.values_mut().for_each(Self::forget_unknowns),
            Self::Typed(typed) => typed.1.forget_unknowns(),
            _ => {}
        }
    }

    /// Visits the fields of the object that this is, or of each that it is a collection of.
    pub fn for_each_field(&mut self, ty: &Type, visit: &mut impl FnMut(&Field, &mut Datum)) {
        match (ty, self) {
            (Type::Object(object), Self::Map(map)) => {
                for (name, value) in map {
                    if let Some(field) = object.field(name) {
                        visit(field, value);
                    }
                }
            }
            (Type::Map(item), Self::Map(map)) => {
                for value in map.values_mut() {
                    value.for_each_field(item, visit);
                }
            }
            (Type::List(item) | Type::Set(item), Self::List(items)) => {
                for value in items {
                    value.for_each_field(item, visit);
                }
            }
            _ => {}
        }
    }

    /// A copy with its sets sorted, so that equal values compare as equal.
    pub fn canonical(&self, ty: &Type) -> Datum {
        let child = |item: &Datum, ty: Option<&Type>| item.canonical(ty.unwrap_or(&Type::Dynamic));
        match self {
            Self::List(items) => {
                let mut items: Vec<_> =
                    items.iter().enumerate().map(|(at, item)| child(item, ty.at(at))).collect();
                if matches!(ty, Type::Set(_)) {
                    items.sort();
                }
                Self::List(items)
            }
            Self::Map(map) => Self::Map(
                map.iter().map(|(key, item)| (key.clone(), child(item, ty.under(key)))).collect(),
            ),
            Self::Typed(typed) => {
                Self::Typed(Box::new((typed.0.clone(), typed.1.canonical(&typed.0))))
            }
            _ => self.clone(),
        }
    }

    /// Whether both are known and equal.
    pub fn same_as(&self, other: &Datum, ty: &Type) -> bool {
        !self.contains_unknown() && (self == other || self.canonical(ty) == other.canonical(ty))
    }

    /// Like [`Self::same_as`], but all ways to spell nothing are one.
    pub fn means_the_same_as(&self, other: &Datum, ty: &Type) -> bool {
        self.without_blanks().same_as(&other.without_blanks(), ty)
    }

    fn without_blanks(&self) -> Datum {
        match self {
            _ if self.is_blank() => Self::Null,
            Self::List(items) => Self::List(items.iter().map(Self::without_blanks).collect()),
            Self::Map(map) => Self::Map(
                map.iter().map(|(key, item)| (key.clone(), item.without_blanks())).collect(),
            ),
            _ => self.clone(),
        }
    }

    /// What a field holds when nothing is said about it.
    pub fn absent(field: &Field) -> Datum {
        match (field.form, &field.ty) {
            (Form::Block, Type::List(_) | Type::Set(_)) => Self::List(Vec::new()),
            (Form::Block, Type::Map(_)) => Self::Map(BTreeMap::new()),
            (Form::Group, Type::Object(object)) => Self::empty(object),
            _ => Self::Null,
        }
    }

    /// An object with every field absent.
    pub fn empty(object: &Object) -> Datum {
        Self::Map(object.fields.iter().map(|f| (f.name.clone(), Self::absent(f))).collect())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_numbers_have_one_spelling() {
        let spelt = |text| Number::parse(text).map(|number| number.0);
        for (text, expected) in [("007.50", "7.5"), ("-0.0", "0"), ("1e3", "1000"), ("-5.", "-5")] {
            assert_eq!(spelt(text).as_deref(), Some(expected));
        }
        assert_eq!((spelt("five"), spelt(""), spelt("NaN")), (None, None, None));
        assert_eq!(Number::from_f64(0.1), Number::parse("0.10"));
    }

    #[test]
    fn a_whole_number_is_never_rounded() {
        assert_eq!(Number::parse("9007199254740991").unwrap().to_f64(), Some(9007199254740991.0));
        for text in ["9007199254740993", "1152921504606847000", "-9007199254740993.5"] {
            assert_eq!(Number::parse(text).unwrap().to_f64(), None);
        }
        assert_eq!(Number::from_f64(f64::INFINITY).unwrap().to_f64(), None);
    }

    #[test]
    fn order_matters_in_a_list_but_not_in_a_set() {
        let [a, b] = [true, false].map(Datum::Bool);
        let (ab, ba) = (Datum::List(vec![a.clone(), b.clone()]), Datum::List(vec![b, a]));
        assert!(ab.same_as(&ba, &Type::Set(Box::new(Type::Bool))));
        assert!(!ab.same_as(&ba, &Type::List(Box::new(Type::Bool))));
        assert!(!Datum::Unknown.same_as(&Datum::Unknown, &Type::Bool));
    }
}
