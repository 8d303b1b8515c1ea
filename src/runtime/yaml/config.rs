//! Turns the stack's config, and the `pulumi` variable, into variables of the program.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;

use super::expr::{Expr, Form, Function};
use super::faults::Faults;
use super::template::{Body, Declaration, Setting, Template};
use super::types::is_large_integer;
use super::untyped::Untyped;
use crate::model::{ConfigValue, Value};
use crate::provider::RunInfo;
use crate::yaml::{Fault, Position};

/// `root` holds the project file, and `directory` the program.
pub fn bind(
    template: &mut Template,
    info: &RunInfo,
    root: &Path,
    directory: &Path,
    faults: &mut Faults,
) {
    let prefix = format!("{}:", info.stack.project);
    let short = |key: &str| key.strip_prefix(&prefix).unwrap_or(key).to_owned();
    let mut given: BTreeMap<_, _> = info.config.iter().map(|(key, it)| (short(key), it)).collect();
    let variable = |name, expr: Expr| Declaration { name, at: expr.at, body: Body::Variable(expr) };

    let mut added = Vec::new();
    let mut taken = HashSet::new();
    for setting in std::mem::take(&mut template.settings) {
        let name = short(&setting.name);
        let at = setting.at;
        if taken.insert(name.clone()) {
            let value = given.get(&name).or_else(|| given.get(&short(setting.key.as_ref()?)));
            let expr = faults.keep(setting_value(setting, value.copied()));
            added.push(variable(name, expr.unwrap_or(Expr::literal(at, Value::Null))));
        }
    }
    if template.is_component {
        given.clear();
    }
    // Config overrides a variable of its name, but must never hide a resource: it would be deleted.
    for declaration in &mut template.declarations {
        if let Body::Variable(expr) = &mut declaration.body
            && let Some(value) = given.get(&declaration.name)
        {
            *expr = secret_if(value.is_secret(), expression(value, expr.at));
        }
        taken.insert(declaration.name.clone());
    }
    let undeclared = given.into_iter().filter(|(key, _)| !taken.contains(key) && key != "pulumi");
    for (key, value) in undeclared {
        added.push(variable(key, secret_if(value.is_secret(), expression(value, Position::START))));
    }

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

fn setting_value(setting: Setting, given: Option<&ConfigValue>) -> Result<Expr, Fault> {
    let Setting { name, at, key, type_name, default, secret } = setting;
    let type_name = type_name.map(|name| name.to_lowercase().replace(' ', ""));
    let mut expr = match (given, default) {
        (Some(given), _) => expression(given, at),
        (None, Some(default)) => default,
        (None, None) => {
            let key = key.unwrap_or(name);
            let flag = if secret { " --secret" } else { "" };
            return Err(Fault::new(at, format!("the config key `{key}` has no value")).with_hint(
                format!(
                    "run `plumb config set{flag} {}`, or give it a `default`",
                    crate::model::shell_word(&key)
                ),
            ));
        }
    };
    if let Some(type_name) = &type_name
        && let Form::Untyped(untyped) = &mut expr.form
    {
        untyped.declare(type_name == "string");
    }
    if let Some(type_name) = &type_name
        && let Some(value) = expr.as_constant()
    {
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
    Ok(secret_if(secret || given.is_some_and(ConfigValue::is_secret), expr))
}

/// `None` if there is no such type.
fn fits(type_name: &str, value: &Value) -> Option<bool> {
    Some(match type_name {
        "string" => !matches!(value, Value::Array(_) | Value::Object(_)),
        "number" | "int" | "integer" if value.as_str().is_some_and(is_large_integer) => true,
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

/// A config value without its secret marks.
fn expression(config: &ConfigValue, at: Position) -> Expr {
    if config.is_structured() {
        return Expr::literal(at, config.0.reveal_deeply());
    }
    let text = config.reveal_text();
    match Untyped::of_config(&text) {
        Some(untyped) => Expr { at, form: Form::Untyped(Box::new(untyped)) },
        None => Expr::literal(at, text),
    }
}

fn secret_if(is_secret: bool, expr: Expr) -> Expr {
    if !is_secret {
        return expr;
    }
    Expr { at: expr.at, form: Form::Call(Function::Secret, Box::new(expr)) }
}
