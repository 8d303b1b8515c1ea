//! What a program declares.

use std::collections::HashMap;

use super::expr::{Expr, Form, Token};
use super::faults::{Faults, nearest, unknown_name};
use super::fields::Fields;
use crate::yaml::{Entry, Fault, Kind, Node, Position};

#[derive(Default)]
pub struct Template {
    pub settings: Vec<Setting>,
    /// Resources, then variables. Config joins them as variables once its values are known.
    pub declarations: Vec<Declaration>,
    pub outputs: Vec<(String, Expr)>,
    pub required_version: Option<Expr>,
    /// The stack's config then fills only the inputs that it declares.
    pub is_component: bool,
}

/// A key under `config` or `configuration`.
pub struct Setting {
    pub name: String,
    pub at: Position,
    /// The config key, where it is not the name.
    pub key: Option<String>,
    pub type_name: Option<String>,
    pub default: Option<Expr>,
    pub secret: bool,
}

pub struct Declaration {
    pub name: String,
    pub at: Position,
    pub body: Body,
}

pub enum Body {
    Variable(Expr),
    Resource(Box<ResourceBody>),
}

pub struct ResourceBody {
    pub token: Token,
    /// The name in its URN.
    pub name: String,
    pub former_name: Option<String>,
    pub is_default_provider: bool,
    /// `properties`, or the `state` of a `get`.
    pub properties: Option<Expr>,
    /// The `id` of a `get`.
    pub existing_id: Option<Expr>,
    /// By their names in [`OPTIONS`].
    pub options: Vec<(&'static str, Expr)>,
}

const SECTIONS: [&str; 5] = ["config", "configuration", "variables", "resources", "outputs"];
const RESOURCE_KEYS: [&str; 8] =
    ["type", "name", "defaultProvider", "properties", "options", "get", "condition", "metadata"];

/// The first two choose the plugin, and are part of the [`Token`].
const OPTIONS: [&str; 20] = [
    "version",
    "pluginDownloadURL",
    "additionalSecretOutputs",
    "aliases",
    "customTimeouts",
    "deleteBeforeReplace",
    "deletedWith",
    "dependsOn",
    "envVarMappings",
    "hideDiffs",
    "ignoreChanges",
    "import",
    "parent",
    "protect",
    "provider",
    "providers",
    "replaceOnChanges",
    "replaceWith",
    "replacementTrigger",
    "retainOnDelete",
];

impl Template {
    pub fn parse(root: &Node, faults: &mut Faults) -> Self {
        Self::default().filled(root, faults)
    }

    pub fn of_component(root: &Node, faults: &mut Faults) -> Self {
        Self { is_component: true, ..Self::default() }.filled(root, faults)
    }

    fn filled(mut self, root: &Node, faults: &mut Faults) -> Self {
        let outcome = self.read(root, faults);
        faults.keep(outcome);
        self.apply_default_providers(faults);
        self
    }

    fn read(&mut self, root: &Node, faults: &mut Faults) -> Result<(), Fault> {
        let top = Fields::of(Some(root))?;
        refuse_empty_or_misspelt(root, &top, faults)?;
        let section = |name| top.get(name).map_or(Ok(&[][..]), Node::entries);
        let settings = if self.is_component { "inputs" } else { "config" };
        for entry in section(settings)?.iter().chain(section("configuration")?) {
            let setting = parse_setting(entry, faults);
            self.settings.extend(faults.keep(setting));
        }
        for entry in section("resources")? {
            let resource = parse_resource(entry, faults);
            if let Some(resource) = faults.keep(resource) {
                self.declare(entry, Body::Resource(Box::new(resource)));
            }
        }
        for entry in section("variables")? {
            self.declare(entry, Body::Variable(Expr::parse(&entry.value, faults)));
        }
        for entry in section("outputs")? {
            self.outputs.push((entry.key.clone(), Expr::parse(&entry.value, faults)));
        }
        self.required_version = Fields::of(top.get("pulumi"))?.expr("requiredVersion", faults);
        Ok(())
    }

    fn declare(&mut self, entry: &Entry, body: Body) {
        self.declarations.push(Declaration { name: entry.key.clone(), at: entry.position, body });
    }

    /// As in Pulumi, this reaches resources, and invokes that are the whole of a variable.
    fn apply_default_providers(&mut self, faults: &mut Faults) {
        let mut defaults = HashMap::new();
        for declaration in &self.declarations {
            if let Body::Resource(resource) = &declaration.body
                && resource.is_default_provider
            {
                let provider = (declaration.name.clone(), resource.token.clone());
                defaults.insert(resource.token.package().to_owned(), provider);
            }
        }
        let mut provider_for = |token: &mut Token| {
            let (name, provider) = defaults.get(token.package())?;
            let conflicts = |own: &Option<String>, its| own.is_some() && own != its;
            if conflicts(&token.version, &provider.version)
                || conflicts(&token.download_url, &provider.download_url)
            {
                let message =
                    format!("this asks for another plugin than the default provider `{name}`");
                let hint = "remove `version` and `pluginDownloadURL`, or name a `provider`";
                faults.add(Fault::new(token.at, message).with_hint(hint));
            }
            token.version.clone_from(&provider.version);
            Some(Expr::reference(token.at, name))
        };
        for declaration in &mut self.declarations {
            match &mut declaration.body {
                Body::Resource(resource)
                    if resource.token.provided_package().is_none()
                        && resource.options.iter().all(|(name, _)| *name != "provider") =>
                {
                    if let Some(provider) = provider_for(&mut resource.token) {
                        resource.options.push(("provider", provider));
                    }
                }
                Body::Variable(Expr { form: Form::Invoke(call), .. })
                    if call.provider.is_none() =>
                {
                    call.provider = provider_for(&mut call.token);
                }
                _ => {}
            }
        }
    }

    /// The expressions that are evaluated last, and that nothing can refer to.
    pub fn results(&self) -> impl Iterator<Item = &Expr> {
        self.outputs.iter().map(|(_, expr)| expr).chain(&self.required_version)
    }

    /// Each type and function that is used, with declarations taken in the given order.
    pub fn tokens(&self, order: &[usize]) -> Vec<&Token> {
        fn invoked<'a>(expr: &'a Expr, tokens: &mut Vec<&'a Token>) {
            expr.walk(&mut |expr| {
                if let Form::Invoke(call) = &expr.form {
                    tokens.push(&call.token);
                }
            });
        }
        let mut tokens = Vec::new();
        for body in order.iter().map(|index| &self.declarations[*index].body) {
            for expr in body.expressions() {
                invoked(expr, &mut tokens);
            }
            if let Body::Resource(resource) = body {
                tokens.push(&resource.token);
            }
        }
        for expr in self.results() {
            invoked(expr, &mut tokens);
        }
        tokens
    }
}

impl Body {
    pub fn expressions(&self) -> impl Iterator<Item = &Expr> {
        let (own, options) = match self {
            Self::Variable(expr) => ([Some(expr), None], &[][..]),
            Self::Resource(it) => ([it.properties.as_ref(), it.existing_id.as_ref()], &*it.options),
        };
        own.into_iter().flatten().chain(options.iter().map(|(_, expr)| expr))
    }
}

/// A program that declares nothing deletes everything, so that must not happen by a slip.
fn refuse_empty_or_misspelt(
    root: &Node,
    top: &Fields<'_>,
    faults: &mut Faults,
) -> Result<(), Fault> {
    let resources = top.entry("resources").map(|entry| &entry.value);
    if let Some(empty) = [Some(root), resources].into_iter().flatten().find(|node| node.is_null()) {
        let hint = "write `resources: {}` for a program without resources";
        return Err(empty.expected("a map").with_hint(hint));
    }
    if let Some(entry) = top.entry("components").filter(|entry| !entry.value.is_null()) {
        return Err(Fault::new(entry.position, "`components` belong in a plugin, not a program"));
    }
    for Entry { key, position, .. } in
        top.unknown_entries(&SECTIONS).filter(|it| it.key != "inputs")
    {
        if let Some(section) = nearest(key, &SECTIONS).filter(|name| top.entry(name).is_none()) {
            let fault = Fault::new(*position, format!("`{key}` is not a section, and is ignored"));
            faults.warn_with(|| fault.with_hint(format!("did you mean `{section}`?")));
        }
    }
    Ok(())
}

fn parse_setting(entry: &Entry, faults: &mut Faults) -> Result<Setting, Fault> {
    let (fields, shorthand) = match entry.value.kind {
        Kind::Map(_) => (Fields::of(Some(&entry.value))?, None),
        _ => (Fields::of(None)?, Some(&entry.value).filter(|node| !node.is_null())),
    };
    fields.expect(&["type", "name", "secret", "default", "value", "items", "description"], faults);
    let default = fields.get("default").or(fields.get("value")).or(shorthand);
    Ok(Setting {
        name: entry.key.clone(),
        at: entry.position,
        key: fields.text("name")?,
        type_name: fields.text("type")?,
        default: default.map(|node| Expr::parse(node, faults)),
        secret: fields.flag("secret")?.unwrap_or(false),
    })
}

fn parse_resource(entry: &Entry, faults: &mut Faults) -> Result<ResourceBody, Fault> {
    let fault = |message: &str| Fault::new(entry.position, format!("`{}` {message}", entry.key));
    let fields = Fields::of(Some(&entry.value))?;
    let options = Fields::of(fields.get("options"))?;
    let get = Fields::of(fields.get("get"))?;
    get.expect(&["id", "state"], faults);
    Fields::of(options.get("customTimeouts"))?
        .expect(&["create", "update", "delete", "read"], faults);
    for Entry { key, position, .. } in fields.unknown_entries(&RESOURCE_KEYS) {
        let message = format!("a resource has no key `{key}`");
        faults.add(match (nearest(key, &RESOURCE_KEYS), nearest(key, &OPTIONS)) {
            (Some(_), _) => unknown_name(*position, message, key, RESOURCE_KEYS),
            (_, Some(_)) => Fault::new(*position, message).with_hint("put it under `options`"),
            _ => Fault::new(*position, message).with_hint("put inputs under `properties`"),
        });
    }
    for Entry { key, position, .. } in options.unknown_entries(&OPTIONS) {
        faults.add(unknown_name(*position, format!("there is no option `{key}`"), key, OPTIONS));
    }

    let token = Token::parse(fields.get("type").ok_or_else(|| fault("has no `type`"))?, &options)?;
    let is_default_provider = fields.flag("defaultProvider")?;
    if is_default_provider.is_some() && token.provided_package().is_none() {
        return Err(fault("is not a provider, so it cannot have `defaultProvider`"));
    }
    let existing_id = get.expr("id", faults);
    let properties = fields.get("properties");
    if fields.get("get").is_some() && existing_id.is_none() {
        return Err(fault("has a `get` without an `id`"));
    }
    if existing_id.is_some() && properties.is_some_and(|it| !matches!(it.entries(), Ok([]))) {
        return Err(fault("has both `properties` and `get`")
            .with_hint("`properties` manages a resource, and `get` only looks one up"));
    }
    let inputs = if existing_id.is_some() { get.get("state") } else { properties };
    let given = OPTIONS[2..].iter().filter_map(|name| Some((*name, options.expr(name, faults)?)));
    Ok(ResourceBody {
        options: given.collect(),
        token,
        name: fields.text("name")?.unwrap_or_else(|| entry.key.clone()),
        former_name: None,
        is_default_provider: is_default_provider.unwrap_or(false),
        properties: inputs.map(|node| Expr::parse_named(node, faults)),
        existing_id,
    })
}
