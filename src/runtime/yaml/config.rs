//! Turns the stack's config, and the `pulumi` variable, into variables of the program.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::expr::{Expr, Form, Function};
use super::faults::Faults;
use super::interpolation::spell;
use super::template::{Body, Declaration, Setting, Template};
use crate::model::{ConfigValue, Value};
use crate::provider::RunInfo;
use crate::yaml::{Fault, Position};

/// `root` holds the project file, and `directory` the program.
pub fn bind(
    template: &mut Template,
    info: &RunInfo,
    (root, directory): (&Path, &Path),
    faults: &mut Faults,
) {
    let prefix = format!("{}:", info.stack.project);
    let short = |key: &str| key.strip_prefix(&prefix).unwrap_or(key).to_owned();
    let given: BTreeMap<_, _> = info.config.iter().map(|(key, it)| (short(key), it)).collect();
    let variable = |name, expr: Expr| Declaration { name, at: expr.at, body: Body::Variable(expr) };

    let mut added = Vec::new();
    let mut taken = HashSet::new();
    for setting in std::mem::take(&mut template.settings) {
        let (name, at) = (short(&setting.name), setting.at);
        if taken.insert(name.clone()) {
            let value = given.get(&name).or_else(|| given.get(&short(setting.key.as_ref()?)));
            let expr = faults.keep(settle(setting, value.copied()));
            added.push(variable(name, expr.unwrap_or(Expr::literal(at, Value::Null))));
        }
    }
    // Config overrides a variable of its name, but must never hide a resource: it would be deleted.
    for declaration in &mut template.declarations {
        if let (Body::Variable(expr), Some(value)) =
            (&mut declaration.body, given.get(&declaration.name))
        {
            expr.form = Form::Literal(guess(value));
        }
        taken.insert(declaration.name.clone());
    }
    let undeclared = given.into_iter().filter(|(key, _)| !taken.contains(key) && key != "pulumi");
    added.extend(
        undeclared.map(|(key, it)| variable(key, Expr::literal(Position::START, guess(it)))),
    );

    let text = |text: &str| Expr::literal(Position::START, text);
    let about_the_run = Form::Map(vec![
        (text("cwd"), text(&directory.to_string_lossy())),
        (text("rootDirectory"), text(&root.to_string_lossy())),
        (text("organization"), text(&info.stack.organization)),
        (text("project"), text(&info.stack.project)),
        (text("stack"), text(&info.stack.stack)),
    ]);
    added.insert(0, variable("pulumi".into(), Expr { at: Position::START, form: about_the_run }));
    template.declarations.splice(0..0, added);
}

fn settle(setting: Setting, given: Option<&ConfigValue>) -> Result<Expr, Fault> {
    let Setting { name, at, key, type_name, default, secret } = setting;
    let type_name = type_name.map(|name| name.to_lowercase().replace(' ', ""));
    let expr = match (given, default) {
        (Some(given), _) => {
            let guessed = guess(given);
            // Pulumi guesses even where a string is declared. That is followed as far as it
            // leaves the text as it was: `8080`, but not `1.10` or an account number.
            let keeps_text = key.is_none() && spell(guessed.reveal()) == given.reveal_text();
            let is_text = type_name.as_deref() == Some("string") && !keeps_text;
            Expr::literal(at, if is_text { given.to_text_value() } else { guessed })
        }
        (None, Some(default)) => default,
        (None, None) => {
            let key = key.unwrap_or(name);
            let flag = if secret { " --secret" } else { "" };
            return Err(Fault::new(at, format!("the config key `{key}` has no value"))
                .with_hint(format!("run `plumb config set{flag} {key}`, or give it a `default`")));
        }
    };
    if let (Some(type_name), Form::Literal(value)) = (&type_name, &expr.form) {
        match fits(type_name, value.reveal()) {
            Some(true) => {}
            Some(false) => {
                return Err(Fault::new(
                    at,
                    format!("the value of `{name}` is not of type {type_name}"),
                ));
            }
            None => {
                return Err(Fault::new(at, format!("`{type_name}` is not a type of config"))
                    .with_hint(
                        "use string, number, integer, boolean, object, array or List<...>",
                    ));
            }
        }
    }
    Ok(if secret { Expr { at, form: Form::Call(Function::Secret, Box::new(expr)) } } else { expr })
}

/// `None` if there is no such type.
fn fits(type_name: &str, value: &Value) -> Option<bool> {
    Some(match type_name {
        "string" => !matches!(value, Value::Array(_) | Value::Object(_)),
        "number" => value.as_number().is_some(),
        "int" | "integer" => value.as_number().is_some_and(|number| number.fract() == 0.0),
        "bool" | "boolean" => value.as_bool().is_some(),
        "object" => value.as_object().is_some(),
        "array" => value.as_array().is_some(),
        _ => {
            let item = type_name.strip_prefix("list<")?.strip_suffix('>')?;
            let all_fit = |items: &[Value]| items.iter().all(|it| fits(item, it) == Some(true));
            value.as_array().is_some_and(all_fit)
        }
    })
}

/// Config is text, and Pulumi gives it the type that it looks like.
fn guess(config: &ConfigValue) -> Value {
    let text = config.reveal_text();
    let value = match &*text {
        // A leading zero marks a code, not a quantity.
        _ if text.len() > 1 && text.starts_with('0') && !text.starts_with("0.") => text.into(),
        "t" | "T" | "true" | "True" | "TRUE" => true.into(),
        "f" | "F" | "false" | "False" | "FALSE" => false.into(),
        _ => match text.parse::<f64>().ok().filter(|number| number.is_finite()) {
            Some(number) => number.into(),
            None => {
                serde_json::from_str::<serde_json::Value>(&text).map_or(text.into(), Into::into)
            }
        },
    };
    if config.is_secret() { Value::secret(value) } else { value }
}
