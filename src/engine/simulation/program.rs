//! Programs as data, and an interpreter that declares them the way an SDK does.
//!
//! `a zone=1; b note=$a protect` is two resources. `$a` stands for another resource, or its ID.

use std::collections::{BTreeMap, HashMap};
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::{BoxFuture, FutureExt, Shared, join_all};
use tokio_util::sync::CancellationToken;

use super::dice::Dice;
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
pub struct Wish {
    pub name: String,
    pub fields: BTreeMap<String, String>,
}

impl Wish {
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
pub struct Wishes(pub Vec<Wish>);

impl Wishes {
    pub fn parse(text: &str) -> Self {
        let wishes = text.split(';').filter_map(|wish| {
            let mut words = wish.split_whitespace();
            let name = words.next()?.to_owned();
            let fields = words.map(|word| word.split_once('=').unwrap_or((word, "")));
            Some(Wish {
                name,
                fields: fields.map(|(key, value)| (key.into(), value.into())).collect(),
            })
        });
        Self(wishes.collect())
    }
}

impl fmt::Display for Wishes {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        for wish in &self.0 {
            write!(f, "{}", wish.name)?;
            wish.fields.iter().try_for_each(|(key, value)| write!(f, " {key}={value}"))?;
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
    pub wishes: Wishes,
    pub early_end: Option<EarlyEnd>,
    pub dice: Dice,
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
        let root = monitor
            .register(Registration::new(ResourceKind::Component, ROOT_STACK_TYPE, name))
            .await?
            .urn;

        let count = match self.early_end {
            Some(EarlyEnd::Throws(count) | EarlyEnd::ExitsQuietly(count)) => count,
            None => usize::MAX,
        };
        let (mut by_name, mut all) = (HashMap::<&str, Declared>::new(), Vec::new());
        for wish in self.wishes.0.iter().take(count) {
            let needs =
                wish.references().map(|name| (name.to_owned(), by_name[name].clone())).collect();
            let declared =
                declare(wish.clone(), needs, root.clone(), monitor.clone(), self.dice.clone());
            by_name.insert(&wish.name, declared.boxed().shared());
            all.push(by_name[&*wish.name].clone());
        }
        let declared = join_all(all).await.into_iter().collect::<Result<Vec<_>>>()?;
        match self.early_end {
            Some(EarlyEnd::Throws(_)) => return Err(Error::other("the program throws")),
            Some(EarlyEnd::ExitsQuietly(_)) => return Ok(()),
            None => {}
        }
        let passwords = declared.iter().flatten().filter_map(|one| {
            Some((
                one.urn.name().to_owned(),
                Value::Object([("password".into(), one.outputs.get("password")?.clone())].into()),
            ))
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
    wish: Wish,
    needs: Vec<(String, Declared)>,
    root: Urn,
    monitor: Arc<dyn Monitor>,
    dice: Dice,
) -> Result<Option<Registered>> {
    let mut known = HashMap::new();
    for (name, need) in needs {
        let Some(need) = need.await? else { return Ok(None) };
        known.insert(format!("${name}"), need);
    }
    if wish.get("inside").is_some_and(|other| id_of(&known[other]) == Value::Unknown) {
        return Ok(None);
    }
    dice.dawdle().await;
    let mut registration = registration(&wish, &known, root);
    let other_stack = (wish.kind() == "reference").then_some(&*wish.name);
    if let Some(name) = other_stack {
        (registration.inputs, registration.options) =
            ([("name".into(), name.into())].into(), Default::default());
    }
    let registered = match wish.get("id").or(other_stack) {
        Some(id) => {
            monitor.read(ReadRegistration { id: Some(id.into()), resource: registration }).await?
        }
        None => monitor.register(registration).await?,
    };
    if wish.kind() == "component" {
        monitor
            .register_outputs(registered.urn.clone(), [("label".into(), wish.name.into())].into())
            .await?;
    }
    Ok(Some(registered))
}

fn registration(wish: &Wish, known: &HashMap<String, Registered>, root: Urn) -> Registration {
    let kind = match wish.kind() {
        "component" => ResourceKind::Component,
        "remote" => ResourceKind::Remote,
        _ => ResourceKind::Custom,
    };
    let mut made = Registration::new(kind, wish.type_token(), &wish.name);
    let other = |field| wish.get(field).map(|name| &known[name]);
    let urn = |field| other(field).map(|other| other.urn.clone());
    let provider =
        |field| other(field).map(|p| ProviderRef { urn: p.urn.clone(), id: p.id.clone() });
    let list = |field| wish.get(field).map(str::to_owned).into_iter().collect::<Vec<_>>();

    for (key, text) in INPUTS.into_iter().filter_map(|key| Some((key, wish.get(key)?))) {
        let source = known.get(text);
        made.inputs.insert(key.into(), source.map_or_else(|| text.into(), id_of));
        made.property_dependencies
            .insert(key.into(), source.map(|s| s.urn.clone()).into_iter().collect());
    }
    // Random edits leave these two alone.
    for key in ["key", "blind"] {
        made.inputs.extend(wish.get(key).map(|text| (key.into(), text.into())));
    }
    if let Some(text) = wish.get("password") {
        let source = known.get(text);
        let literal = || Value::secret(format!("hush-{text}\nsecond-line"));
        made.inputs.insert("password".into(), source.map_or_else(literal, password_of));
        made.property_dependencies.extend(source.map(|s| ("password".into(), vec![s.urn.clone()])));
    }
    if wish.has("inside") && wish.has("traced") {
        let source_position = "project:///venv/pulumi/output.py#1".into();
        made.apply_frame = Some(StackFrame { source_position });
    }
    made.parent = urn("parent").or(Some(root));
    if wish.has("transform") {
        made.transforms.push(Arc::new(Callback { fails: false }));
    }

    let options = &mut made.options;
    options.depends_on =
        made.property_dependencies.values().flatten().cloned().chain(urn("dependsOn")).collect();
    options.provider = provider("provider");
    options.providers.extend(provider("providers").map(|provider| ("sim".to_owned(), provider)));
    options.version = Some(format!("{}.0.0", wish.get("version").unwrap_or("1")));
    options.protect = wish.has("protect").then_some(true);
    options.retain_on_delete = wish.has("retainOnDelete").then_some(true);
    options.deleted_with = urn("deletedWith");
    options.replace_with.extend(urn("replaceWith"));
    options.ignore_changes = list("ignoreChanges");
    options.replace_on_changes = list("replaceOnChanges");
    options.replacement_trigger = wish.get("trigger").map(Value::from).unwrap_or_default();
    options.delete_before_replace = wish.get("deleteBeforeReplace").map(|text| text != "0");
    options.import = wish.get("import").map(str::to_owned);
    options.additional_secret_outputs = list("secretOutputs");
    options.hide_diffs = list("hideDiffs");
    options.custom_timeouts.create = if wish.has("timeouts") { 60.0 } else { 0.0 };
    options.aliases =
        wish.get("was").into_iter().flat_map(|all| all.split(',')).map(alias).collect();
    let hooks = &mut options.hooks;
    (hooks.before_create, hooks.after_update, hooks.before_delete) =
        (list("hook"), list("hook"), list("deleteHook"));
    hooks.on_error = wish.has("retry").then(|| "retry".to_owned()).into_iter().collect();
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
