//! Programs as data, and an interpreter that declares them the way an SDK does.
//!
//! `a zone=1; b note=$a protect` is two resources. `$a` stands for another resource, or its ID.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::{BoxFuture, FutureExt, Shared, join_all};
use tokio_util::sync::CancellationToken;

use super::random::Random;
use crate::model::{
    Alias, AliasParent, AliasSpec, Error, PropertyMap, ProviderRef, ROOT_STACK_TYPE, Result,
    StackFrame, Urn, Value,
};
use crate::provider::RunInfo;
use crate::runtime::{
    ErrorCallback, Hook, HookCallback, HookSubject, Monitor, Outcome, Program, ReadRegistration,
    Registered, Registration, ResourceKind, Transform,
};

pub const INPUTS: [&str; 8] =
    ["size", "zone", "fixed", "note", "region", "account", "autoname", "views"];

#[derive(Clone, Debug, PartialEq)]
pub struct ResourceSpec {
    pub name: String,
    pub fields: BTreeMap<String, String>,
}

impl ResourceSpec {
    pub fn get(&self, field: &str) -> Option<&str> {
        self.fields.get(field).map(String::as_str)
    }

    pub fn has(&self, field: &str) -> bool {
        self.fields.contains_key(field)
    }

    pub fn kind(&self) -> &str {
        self.get("is").unwrap_or("thing")
    }

    pub fn type_token(&self) -> String {
        let module = self.get("module").unwrap_or("index");
        match self.kind() {
            "provider" => "pulumi:providers:sim".into(),
            "reference" => "pulumi:pulumi:StackReference".into(),
            "component" => format!("sim:{module}:Group"),
            "remote" => format!("sim:{module}:Pair"),
            _ => format!("sim:{module}:Thing"),
        }
    }

    pub fn references(&self) -> impl Iterator<Item = &str> {
        self.fields.values().filter_map(|value| value.strip_prefix('$'))
    }
}

#[derive(Clone, Debug, Default)]
pub struct ProgramSpec(pub Vec<ResourceSpec>);

impl ProgramSpec {
    pub fn parse(text: &str) -> Self {
        let program = text.split(';').filter_map(|resource| {
            let mut words = resource.split_whitespace();
            let name = words.next()?.to_owned();
            let fields = words.map(|word| word.split_once('=').unwrap_or((word, "")));
            Some(ResourceSpec {
                name,
                fields: fields.map(|(key, value)| (key.into(), value.into())).collect(),
            })
        });
        Self(program.collect())
    }
}

impl fmt::Display for ProgramSpec {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for resource in &self.0 {
            write!(f, "{}", resource.name)?;
            for (key, value) in &resource.fields {
                write!(f, " {key}={value}")?;
            }
            write!(f, "; ")?;
        }
        Ok(())
    }
}

/// How a program stops before it has declared the resource at that position.
#[derive(Clone, Copy, Debug)]
pub enum EarlyEnd {
    Throws(usize),
    ExitsQuietly(usize),
}

pub struct Interpreter {
    pub program: ProgramSpec,
    pub early_end: Option<EarlyEnd>,
    pub random: Random,
}

/// `None` if the resource is never declared, because it is inside an `apply` that does not run.
type Declared = Shared<BoxFuture<'static, Result<Option<Registered>>>>;

#[async_trait]
impl Program for Interpreter {
    async fn run(
        &self,
        info: &RunInfo,
        monitor: Arc<dyn Monitor>,
        _: CancellationToken,
    ) -> Result<()> {
        let hook = |fails| Hook {
            callback: Arc::new(Callback { fails }),
            in_preview: false,
            ignore_errors: false,
        };
        monitor.add_hook("fine".into(), hook(false))?;
        monitor.add_hook("fails".into(), hook(true))?;
        monitor.add_error_hook("retry".into(), Arc::new(Callback { fails: false }))?;
        let name = info.stack.root_urn().name().to_owned();
        let root = Registration::new(ResourceKind::Component, ROOT_STACK_TYPE, name);
        let root = monitor.register(root).await?.urn;

        let count = match self.early_end {
            Some(EarlyEnd::Throws(count) | EarlyEnd::ExitsQuietly(count)) => count,
            None => usize::MAX,
        };
        let mut by_name = HashMap::<&str, Declared>::new();
        let mut all = Vec::new();
        for resource in self.program.0.iter().take(count) {
            let needs = resource
                .references()
                .map(|name| (name.to_owned(), by_name[name].clone()))
                .collect();
            let declared = declare(
                resource.clone(),
                needs,
                root.clone(),
                monitor.clone(),
                self.random.clone(),
            );
            by_name.insert(&resource.name, declared.boxed().shared());
            all.push(by_name[&*resource.name].clone());
        }
        let declared = join_all(all).await.into_iter().collect::<Result<Vec<_>>>()?;
        match self.early_end {
            Some(EarlyEnd::Throws(_)) => return Err(Error::other("the program throws")),
            Some(EarlyEnd::ExitsQuietly(_)) => return Ok(()),
            None => {}
        }
        let passwords = declared.iter().flatten().filter_map(|one| {
            let output = [("password".into(), one.outputs.get("password")?.clone())];
            Some((one.urn.name().to_owned(), Value::Object(output.into())))
        });
        monitor.register_outputs(root, passwords.collect()).await?;
        monitor.finish().await;
        Ok(())
    }
}

fn id_of(resource: &Registered) -> Value {
    if resource.outcome == Outcome::Done && !resource.id.is_empty() {
        resource.id.as_str().into()
    } else {
        Value::Unknown
    }
}

fn password_of(reference: &Registered) -> Value {
    let outputs = reference.outputs.get("outputs").and_then(Value::as_object);
    outputs.map_or(Value::Unknown, |outputs| outputs["password"].clone())
}

async fn declare(
    resource: ResourceSpec,
    needs: Vec<(String, Declared)>,
    root: Urn,
    monitor: Arc<dyn Monitor>,
    random: Random,
) -> Result<Option<Registered>> {
    let mut known = HashMap::new();
    for (name, need) in needs {
        let Some(need) = need.await? else { return Ok(None) };
        known.insert(format!("${name}"), need);
    }
    if resource.get("inside").is_some_and(|other| id_of(&known[other]) == Value::Unknown) {
        return Ok(None);
    }
    random.yield_randomly().await;
    let mut registration = registration(&resource, &known, root);
    let mut id = resource.get("id");
    if resource.kind() == "reference" {
        registration.inputs = [("name".into(), resource.name.as_str().into())].into();
        registration.options = Default::default();
        id = id.or(Some(&resource.name));
    }
    let registered = match id {
        Some(id) => {
            monitor.read(ReadRegistration { id: Some(id.into()), resource: registration }).await?
        }
        None => monitor.register(registration).await?,
    };
    if resource.kind() == "component" {
        monitor
            .register_outputs(
                registered.urn.clone(),
                [("label".into(), resource.name.into())].into(),
            )
            .await?;
    }
    Ok(Some(registered))
}

fn registration(
    resource: &ResourceSpec,
    known: &HashMap<String, Registered>,
    root: Urn,
) -> Registration {
    let kind = match resource.kind() {
        "component" => ResourceKind::Component,
        "remote" => ResourceKind::Remote,
        _ => ResourceKind::Custom,
    };
    let mut made = Registration::new(kind, resource.type_token(), &resource.name);
    let other = |field| resource.get(field).map(|name| &known[name]);
    let urn = |field| other(field).map(|other| other.urn.clone());
    let provider =
        |field| other(field).map(|p| ProviderRef { urn: p.urn.clone(), id: p.id.clone() });
    let list = |field| resource.get(field).map(str::to_owned).into_iter().collect::<Vec<_>>();

    for (key, text) in INPUTS.into_iter().filter_map(|key| Some((key, resource.get(key)?))) {
        let source = known.get(text);
        made.inputs.insert(key.into(), source.map_or_else(|| text.into(), id_of));
        made.property_dependencies
            .insert(key.into(), source.map(|s| s.urn.clone()).into_iter().collect());
    }
    // Random edits leave these two alone.
    for key in ["key", "blind"] {
        made.inputs.extend(resource.get(key).map(|text| (key.into(), text.into())));
    }
    if let Some(text) = resource.get("password") {
        let source = known.get(text);
        let literal = || Value::secret(format!("hush-{text}\nsecond-line"));
        made.inputs.insert("password".into(), source.map_or_else(literal, password_of));
        made.property_dependencies.extend(source.map(|s| ("password".into(), vec![s.urn.clone()])));
    }
    if resource.has("inside") && resource.has("traced") {
        let source_position = "project:///venv/pulumi/output.py#1".into();
        made.apply_frame = Some(StackFrame { source_position });
    }
    made.parent = urn("parent").or(Some(root));
    if resource.has("transform") {
        made.transforms.push(Arc::new(Callback { fails: false }));
    }

    let options = &mut made.options;
    options.depends_on =
        made.property_dependencies.values().flatten().cloned().chain(urn("dependsOn")).collect();
    options.provider = provider("provider");
    options.providers.extend(provider("providers").map(|provider| ("sim".to_owned(), provider)));
    options.version = Some(format!("{}.0.0", resource.get("version").unwrap_or("1")));
    options.protect = resource.has("protect").then_some(true);
    options.retain_on_delete = resource.has("retainOnDelete").then_some(true);
    options.deleted_with = urn("deletedWith");
    options.replace_with.extend(urn("replaceWith"));
    options.ignore_changes = list("ignoreChanges");
    options.replace_on_changes = list("replaceOnChanges");
    options.replacement_trigger = resource.get("trigger").map(Value::from).unwrap_or_default();
    options.delete_before_replace = resource.get("deleteBeforeReplace").map(|text| text != "0");
    options.import = resource.get("import").map(str::to_owned);
    options.additional_secret_outputs = list("secretOutputs");
    options.hide_diffs = list("hideDiffs");
    options.custom_timeouts.create = if resource.has("timeouts") { 60.0 } else { 0.0 };
    options.aliases =
        resource.get("was").into_iter().flat_map(|all| all.split(',')).map(alias).collect();
    let hooks = &mut options.hooks;
    hooks.before_create = list("hook");
    hooks.after_update = list("hook");
    hooks.before_delete = list("deleteHook");
    if resource.has("retry") {
        hooks.on_error.push("retry".into());
    }
    made
}

/// A whole URN, or an earlier name below the same parent, or `name@` for one without a parent.
fn alias(text: &str) -> Alias {
    text.parse().map(Alias::Urn).unwrap_or_else(|_| {
        let parent = if text.ends_with('@') { AliasParent::None } else { AliasParent::Unchanged };
        Alias::Spec(AliasSpec {
            name: Some(text.trim_end_matches('@').into()),
            parent,
            ..AliasSpec::default()
        })
    })
}

struct Callback {
    fails: bool,
}

#[async_trait]
impl HookCallback for Callback {
    async fn run(&self, subject: &HookSubject<'_>) -> Result<()> {
        let inputs = subject.new.map(|new| new.inputs.clone()).unwrap_or_default();
        assert!(
            inputs.get("password").is_none_or(Value::is_secret),
            "a hook got a secret unmarked"
        );
        if self.fails { Err(Error::other("the hook objects")) } else { Ok(()) }
    }
}

#[async_trait]
impl ErrorCallback for Callback {
    async fn run(&self, _: &HookSubject<'_>, _: &str, errors: &[String]) -> Result<bool> {
        Ok(errors.len() < 3)
    }
}

#[async_trait]
impl Transform for Callback {
    async fn apply(&self, registration: &mut Registration) -> Result<()> {
        registration.inputs.extend(PropertyMap::from([("tag".into(), "transformed".into())]));
        Ok(())
    }
}
