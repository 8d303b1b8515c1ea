//! Scalars whose type depends on where they go: config, and numbers such as `1.10` or `0644`.

use std::collections::HashMap;

use super::bindings::Bindings;
use super::expr::{Expr, Form};
use super::interpolation::to_text;

use super::types::Type;
use crate::model::{Error, PropertyMap, Result, Value};
use crate::runtime::marks::Marks;
use crate::yaml::{self, Meaning, QUOTE_OR_SIMPLIFY, Scalar};

/// Go, and so most providers, write a number outside this range with an exponent.
const WITHOUT_EXPONENT: std::ops::Range<f64> = 1e-4..1e6;

pub struct Untyped {
    /// What it is where a string is wanted.
    pub text: String,
    /// What it is where nothing says. It has lost nothing of the text.
    pub value: Value,
    /// What it is where another type is wanted, unless that is in doubt.
    typed: Option<Value>,
    /// It is refused where nothing says.
    is_ambiguous: bool,
}

impl Untyped {
    /// A number in the program. `None` for any other scalar, and if there is one way to take it.
    pub fn of_number(scalar: &Scalar) -> Option<Self> {
        let number = scalar.number()?;
        let is_integer = matches!(scalar.meaning(), Meaning::Integer(_));
        let is_rounded =
            number.abs() >= Value::FIRST_ROUNDED && (is_integer || scalar.is_ambiguous());
        if scalar.is_plain_number() && !is_rounded {
            return None;
        }
        let text = scalar.text.to_string();
        let is_ambiguous = is_rounded || scalar.is_ambiguous();
        // Kubernetes takes a file's mode as a number, and everybody writes that in octal.
        let is_mode = is_integer && text.len() == "0644".len();
        let is_number = !is_rounded && (!is_ambiguous || is_mode || scalar.is_decimal_number());
        Some(Self {
            value: if is_ambiguous { text.as_str().into() } else { number.into() },
            typed: is_number.then_some(number.into()),
            text,
            is_ambiguous,
        })
    }

    /// Config is text. Like Pulumi, this gives it the type that it looks like, but where nothing
    /// asks for a type only if it still reads the same. `None` if it looks like nothing else.
    pub fn of_config(text: &str) -> Option<Self> {
        let typed: Value = match (text, text.parse::<f64>()) {
            ("t" | "T" | "true" | "True" | "TRUE", _) => true.into(),
            ("f" | "F" | "false" | "False" | "FALSE", _) => false.into(),
            // A leading zero marks a code, not a quantity.
            _ if text.len() > 1 && text.starts_with('0') && !text.starts_with("0.") => return None,
            (_, Ok(number)) if number.abs() < Value::FIRST_ROUNDED => number.into(),
            (_, Ok(number)) if number.is_finite() => text.into(),
            _ if yaml::has_too_many_values(text) => return None,
            _ => match yaml::parse_json(text).ok()?.into() {
                structured @ (Value::Array(_) | Value::Object(_)) => structured,
                _ => return None,
            },
        };
        let reads_the_same = to_text(&typed).is_none_or(|written| written == text);
        let value = if reads_the_same { typed.clone() } else { text.into() };
        Some(Self { text: text.to_owned(), value, typed: Some(typed), is_ambiguous: false })
    }

    /// Takes the type that config is declared with: a string, or else what it looks like.
    pub fn declare(&mut self, is_text: bool) {
        let declared = if is_text { Some(self.text.as_str().into()) } else { self.typed.clone() };
        if let Some(value) = declared {
            self.value = value;
            self.is_ambiguous = false;
        }
    }

    /// What can be told of it before the program runs.
    pub fn static_type(&self) -> Type {
        match &self.typed {
            Some(scalar @ (Value::Number(_) | Value::Bool(_))) => Type::of_value(scalar),
            _ => Type::Any,
        }
    }

    fn taken_as(&self, wanted: &Type) -> Option<Value> {
        match wanted.widened() {
            _ if wanted.takes_only_text() => Some(self.text.as_str().into()),
            Type::Any if self.is_ambiguous => None,
            Type::Any => Some(self.value.clone()),
            _ => self.typed.clone(),
        }
    }
}

impl Bindings<'_> {
    /// Gives each untyped scalar in `value` the type of its place. `expr` gave the value.
    pub fn give_types(&self, expr: Option<&Expr>, value: &Value, wanted: &Type) -> Result<Value> {
        let source = expr.and_then(|expr| self.trace(expr, &[]).exact());
        let mut marks = Marks::default();
        let typed = match (marks.look_through(value), source.map(|it| (&it.form, it))) {
            (Value::Unknown | Value::Secret(_), _) => return Ok(value.clone()),
            (_, Some((Form::Untyped(untyped), source))) => {
                untyped.taken_as(wanted).ok_or_else(|| self.ambiguous(source))?
            }
            (Value::Number(number), _) if wanted.takes_only_text() && has_exponent(*number) => {
                number.to_string().into()
            }
            (Value::Array(items), _) => self.give_item_types(source, items, wanted)?,
            (Value::Object(map), _) => self.give_entry_types(source, map, wanted)?.into(),
            _ => return Ok(value.clone()),
        };
        Ok(marks.put_on(typed))
    }

    fn give_item_types(&self, list: Option<&Expr>, items: &[Value], of: &Type) -> Result<Value> {
        let exprs = match list.map(|list| &list.form) {
            Some(Form::List(exprs)) => &exprs[..],
            _ => &[],
        };
        let typed = |(index, item)| self.give_types(exprs.get(index), item, &of.item(index));
        items.iter().enumerate().map(typed).collect::<Result<_>>().map(Value::Array)
    }

    fn give_entry_types(
        &self,
        map: Option<&Expr>,
        entries: &PropertyMap,
        of: &Type,
    ) -> Result<PropertyMap> {
        let mut exprs = HashMap::new();
        if let Some(Form::Map(pairs)) = map.map(|map| &map.form) {
            exprs.extend(pairs.iter().filter_map(|(key, item)| Some((key.as_text()?, item))));
        }
        let typed = |(key, item): (&String, _)| {
            let expr = exprs.get(key.as_str()).copied();
            Ok((key.clone(), self.give_types(expr, item, &of.entry(key))?))
        };
        entries.iter().map(typed).collect()
    }

    /// It names the place and not the number, which may be a secret.
    fn ambiguous(&self, number: &Expr) -> Error {
        let place = self.path_to(number.at);
        let message = format!("`{place}` would not stay as it is written if it were a number");
        self.document.error(number.at, message).with_hint(QUOTE_OR_SIMPLIFY)
    }
}

fn has_exponent(number: f64) -> bool {
    number != 0.0 && number.is_finite() && !WITHOUT_EXPONENT.contains(&number.abs())
}
