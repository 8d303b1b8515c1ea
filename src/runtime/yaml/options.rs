//! Reads the options of a resource.

use std::collections::BTreeMap;

use super::evaluate::Evaluator;
use super::expr::Expr;

use super::types::Type;
use crate::model::{
    Alias, AliasParent, AliasSpec, Context, Error, ProviderRef, Reference, Result, Timeouts,
    UNKNOWN, Urn, Value,
};
use crate::runtime::Registration;
use crate::runtime::marks::Marks;
use crate::yaml::{Document, Position};

/// The value of an option, or a part of it. It is recorded in plain text, so it is never secret.
#[derive(Clone)]
pub struct OptionValue<'a> {
    name: &'a str,
    at: Position,
    document: &'a Document,
    value: Value,
}

impl Evaluator<'_> {
    pub async fn option<'a>(&'a self, name: &'a str, expr: &'a Expr) -> Result<OptionValue<'a>> {
        let mut marks = Marks::default();
        let wanted = match name {
            "import" | "requiredVersion" => Type::String,
            "deleteBeforeReplace" | "protect" | "retainOnDelete" => Type::Bool,
            _ => Type::Any,
        };
        let value = marks.strip(&self.evaluate_as(expr, &wanted).await?);
        self.memory.reserve().keep(&value, expr.at)?;
        if marks.secret {
            return Err(self.document.error(expr.at, format!("`{name}` cannot hold a secret")));
        }
        Ok(OptionValue { name, at: expr.at, document: self.document, value })
    }
}

impl OptionValue<'_> {
    pub fn apply_to(&self, to: &mut Registration) -> Result<()> {
        let options = &mut to.options;
        match self.name {
            "additionalSecretOutputs" => options.additional_secret_outputs = self.texts()?,
            "aliases" => options.aliases = self.each(OptionValue::alias)?,
            "customTimeouts" => options.custom_timeouts = self.timeouts()?,
            "deleteBeforeReplace" => options.delete_before_replace = Some(self.flag()?),
            "deletedWith" => options.deleted_with = Some(self.resource()?.urn),
            "dependsOn" => options.depends_on = self.urns()?,
            "envVarMappings" => {
                for (variable, name) in self.entries()? {
                    options.env_var_mappings.insert(variable, name.text()?);
                }
            }
            "hideDiffs" => options.hide_diffs = self.texts()?,
            "ignoreChanges" => options.ignore_changes = self.texts()?,
            "import" => options.import = Some(self.text()?).filter(|id| !id.is_empty()),
            "parent" => to.parent = Some(self.resource()?.urn),
            "protect" => options.protect = Some(self.flag()?),
            "provider" => options.provider = Some(self.provider()?),
            "providers" => {
                let providers = match self.entries() {
                    Ok(by_package) => by_package.values().map(OptionValue::provider).collect(),
                    Err(_) => self.each(OptionValue::provider),
                };
                for provider in providers? {
                    options.providers.insert(provider.package().into(), provider);
                }
            }
            "replaceOnChanges" => options.replace_on_changes = self.texts()?,
            "replaceWith" => options.replace_with = self.urns()?,
            "retainOnDelete" => options.retain_on_delete = Some(self.flag()?),
            name => {
                return Err(self.document.error(self.at, format!("there is no option `{name}`")));
            }
        }
        Ok(())
    }

    pub fn resource(&self) -> Result<Reference> {
        match &self.value {
            Value::Reference(resource) => Ok(Reference::clone(resource)),
            _ => Err(self.wrong("a resource").with_hint("refer to one as ${name}")),
        }
    }

    pub fn urns(&self) -> Result<Vec<Urn>> {
        self.each(|item| Ok(item.resource()?.urn))
    }

    pub fn provider(&self) -> Result<ProviderRef> {
        let Reference { urn, id, .. } = self.resource()?;
        if !urn.is_provider() {
            return Err(self.fault(format!("takes a provider, which `{}` is not", urn.name())));
        }
        Ok(ProviderRef { urn, id: id.filter(|id| !id.is_empty()).unwrap_or(UNKNOWN.to_owned()) })
    }

    fn flag(&self) -> Result<bool> {
        self.value.as_bool().ok_or_else(|| self.wrong("true or false"))
    }

    pub fn text(&self) -> Result<String> {
        self.value.as_str().map(str::to_owned).ok_or_else(|| self.wrong("a string"))
    }

    fn texts(&self) -> Result<Vec<String>> {
        self.each(Self::text)
    }

    fn urn(&self) -> Result<Urn> {
        match &self.value {
            Value::Reference(resource) => Ok(resource.urn.clone()),
            _ => self.text()?.parse::<Urn>().with_context(|| self.fault("is not valid")),
        }
    }

    fn timeouts(&self) -> Result<Timeouts> {
        let given = self.entries()?;
        let seconds = |operation: &str| {
            let found = given.iter().find(|(key, _)| key.eq_ignore_ascii_case(operation));
            let Some((_, duration)) = found else { return Ok(0.0) };
            Timeouts::seconds(&duration.text()?).with_context(|| self.fault("is not valid"))
        };
        Ok(Timeouts {
            create: seconds("create")?,
            update: seconds("update")?,
            delete: seconds("delete")?,
            read: seconds("read")?,
        })
    }

    fn alias(&self) -> Result<Alias> {
        let Ok(parts) = self.entries() else { return self.urn().map(Alias::Urn) };
        let mut spec = AliasSpec::default();
        for (key, part) in parts {
            match &*key {
                "urn" => return part.urn().map(Alias::Urn),
                "name" => spec.name = Some(part.text()?),
                "type" => spec.type_token = Some(part.text()?),
                "stack" => spec.stack = Some(part.text()?),
                "project" => spec.project = Some(part.text()?),
                "parent" => spec.parent = AliasParent::Was(part.urn()?),
                "noParent" if part.flag()? => spec.parent = AliasParent::None,
                "noParent" => {}
                _ => {
                    let hint = "use urn, name, type, stack, project, parent or noParent";
                    return Err(self.fault(format!("has no key `{key}`")).with_hint(hint));
                }
            }
        }
        Ok(Alias::Spec(spec))
    }

    fn each<T>(&self, read: impl Fn(&Self) -> Result<T>) -> Result<Vec<T>> {
        let items = self.value.as_array().ok_or_else(|| self.wrong("a list"))?;
        items.iter().map(|item| read(&self.part(item))).collect()
    }

    fn entries(&self) -> Result<BTreeMap<String, Self>> {
        let map = self.value.as_object().ok_or_else(|| self.wrong("a map"))?;
        let given = map.iter().filter(|(_, item)| !item.is_null());
        Ok(given.map(|(key, item)| (key.clone(), self.part(item))).collect())
    }

    fn part(&self, value: &Value) -> Self {
        Self { name: self.name, at: self.at, document: self.document, value: value.clone() }
    }

    fn wrong(&self, wanted: &str) -> Error {
        self.fault(format!("takes {wanted}, not {}", self.value.kind()))
    }

    fn fault(&self, message: impl std::fmt::Display) -> Error {
        self.document.error(self.at, format!("`{}` {message}", self.name))
    }
}
