//! An in-memory cloud, and the provider of the package `sim` that manages it.
//!
//! A changed `zone` or `name` replaces an object, and a changed `fixed` replaces it deleting first.
//! A provider sees only the objects in its own `region`, and a changed region replaces it.
//! A `key` is the ID, and a create overwrites what has it. A `blind` object is never really read.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard, OnceLock};

use async_trait::async_trait;

use super::invariants::Auditor;
use super::random::Random;
use crate::engine::properties::{Secrecy, differences};
use crate::model::{Error, NameMap, Op, PackageSpec, PropertyMap, Result, Urn, Value};
use crate::provider::{
    Autonaming, CallError, Capabilities, CheckRequest, Checked, ConstructRequest, Constructed,
    CreateRequest, DeleteRequest, Diff, DiffRequest, Live, Provider, ProviderHost, ReadRequest,
    Returned, UpdateRequest, ViewStep,
};
use crate::runtime::{Monitor, Registration, ResourceKind};

#[derive(Clone, Debug)]
pub struct Object {
    pub inputs: PropertyMap,
    /// `None` for one that was there before, and that every region sees.
    pub region: Option<String>,
    /// The resource that it was created for.
    pub urn: Option<Urn>,
}

#[derive(Clone, Debug)]
pub struct Call {
    pub verb: &'static str,
    pub urn: Urn,
    /// Empty for a create.
    pub id: String,
    pub inputs: PropertyMap,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fault {
    Refuse,
    Partial,
    /// The provider dies before it has done anything.
    LoseRequest,
    /// The provider dies after it has done everything.
    LoseAnswer,
}

#[derive(Default)]
pub struct Contents {
    pub objects: BTreeMap<String, Object>,
    pub calls: Vec<Call>,
    /// By `<verb> <resource name>`.
    pub faults: BTreeMap<String, Fault>,
    /// One call in so many meets a random fault.
    pub fault_odds: Option<usize>,
    /// The engine's process is dead, so nothing new arrives from it.
    pub has_crashed: bool,
    pub monitor: Option<Arc<dyn Monitor>>,
    pub auditor: Auditor,
    issued: BTreeMap<String, usize>,
}

#[derive(Clone, Default)]
pub struct Cloud {
    contents: Arc<Mutex<Contents>>,
    random: Random,
}

impl Cloud {
    pub fn new(random: Random) -> Self {
        Self { contents: Arc::default(), random }
    }

    pub fn lock(&self) -> MutexGuard<'_, Contents> {
        self.contents.lock().unwrap()
    }

    /// Adds an object that nobody manages.
    pub fn preexisting(&self, id: &str) {
        let inputs = [("size".into(), "0".into())].into();
        self.lock().objects.insert(id.into(), Object { inputs, region: None, urn: None });
    }

    fn fault(&self, verb: &str, urn: &Urn) -> Option<Fault> {
        let contents = self.lock();
        if contents.has_crashed {
            return Some(Fault::LoseRequest);
        }
        let all =
            [Fault::Refuse, Fault::Refuse, Fault::Partial, Fault::LoseRequest, Fault::LoseAnswer];
        let odds = contents
            .fault_odds
            .map(|odds| if matches!(verb, "diff" | "read") { odds * 10 } else { odds });
        let is_unlucky = odds.is_some_and(|odds| self.random.one_in(odds));
        let by_chance = if is_unlucky { self.random.pick(&all) } else { None };
        let fault =
            contents.faults.get(&format!("{verb} {}", urn.name())).or(by_chance).copied()?;
        self.random.count(format!("fault: {verb} {fault:?}"));
        Some(fault)
    }
}

#[async_trait]
impl ProviderHost for Cloud {
    async fn launch(
        &self,
        _: &PackageSpec,
        _: &BTreeMap<String, String>,
    ) -> Result<Arc<dyn Provider>> {
        Ok(Arc::new(Sim { cloud: self.clone(), region: OnceLock::new() }))
    }
}

struct Sim {
    cloud: Cloud,
    region: OnceLock<String>,
}

fn plain(inputs: &PropertyMap) -> PropertyMap {
    inputs.iter().map(|(key, value)| (key.clone(), value.reveal_deeply())).collect()
}

fn diff(olds: &PropertyMap, news: &PropertyMap, replacing: &[&str]) -> Diff {
    let mut changes = differences(olds, news, Secrecy::Ignored);
    for change in &mut changes {
        change.forces_replace = replacing.iter().any(|key| change.path.root_key() == Some(key));
    }
    let delete_before_replace =
        changes.iter().any(|change| change.path.root_key() == Some("fixed"));
    Diff { changed: Some(!changes.is_empty()), changes, delete_before_replace }
}

/// Like a careless provider, it answers with secrets unmarked.
fn live(id: &str, inputs: &PropertyMap) -> Live {
    let mut outputs = plain(inputs);
    outputs.insert("token".into(), format!("token-of-{id}").into());
    Live {
        id: id.into(),
        outputs,
        refresh_before_update: inputs.contains_key("views"),
        ..Live::default()
    }
}

fn views(urn: &Urn, inputs: &PropertyMap, op: Op) -> Vec<ViewStep> {
    if !inputs.contains_key("views") {
        return Vec::new();
    }
    let type_token = "sim:index:View".into();
    let name = format!("{}-view", urn.name());
    let new = Some(Default::default());
    vec![ViewStep { op, type_token, name, parent: None, new, changes: Vec::new(), error: None }]
}

impl Sim {
    fn region(&self) -> &str {
        self.region.get().expect("a provider was called before it was configured")
    }

    fn visible<'c>(&self, contents: &'c mut Contents, id: &str) -> Option<&'c mut Object> {
        contents
            .objects
            .get_mut(id)
            .filter(|object| object.region.as_deref().is_none_or(|r| r == self.region()))
    }

    async fn change(
        &self,
        call: Call,
        act: impl FnOnce(&mut Contents) -> Result<Live>,
    ) -> Result<Live, CallError> {
        assert!(!call.inputs.values().any(Value::contains_unknown), "{call:?} holds an unknown");
        let fault = self.cloud.fault(call.verb, &call.urn);
        // Errors quote the inputs, as real ones do.
        let password = call.inputs.get("password").map(Value::reveal);
        let message = format!("sim cannot {} {password:?}", call.verb);
        if !self.cloud.lock().has_crashed {
            let contents = &mut *self.cloud.lock();
            contents.auditor.check_intent(&call);
            contents.calls.push(call.clone());
        }
        self.cloud.random.yield_randomly().await;
        let done = match fault {
            Some(Fault::LoseRequest) => return Err(CallError::Lost(Error::other(message))),
            Some(Fault::Refuse) => return Err(Error::other(message).into()),
            Some(Fault::Partial) if call.verb == "delete" => {
                return Err(Error::other(message).into());
            }
            _ => act(&mut self.cloud.lock())?,
        };
        self.cloud.random.yield_randomly().await;
        match fault {
            Some(Fault::Partial) => {
                Err(CallError::Partial { live: Box::new(done), reasons: vec![message] })
            }
            Some(_) => Err(CallError::Lost(Error::other(message))),
            None => Ok(done),
        }
    }
}

#[async_trait]
impl Provider for Sim {
    async fn schema(&self) -> Result<Arc<str>> {
        Err(Error::other("sim has no schema"))
    }

    async fn diff_config(&self, request: DiffRequest<'_>) -> Result<Diff> {
        Ok(diff(request.old_inputs, request.news, &["region"]))
    }

    async fn configure(&self, _: &Urn, _: &str, settings: &PropertyMap) -> Result<Capabilities> {
        let region =
            settings.get("region").and_then(|region| region.reveal().as_str()).unwrap_or("home");
        self.region.set(region.into()).expect("a provider was configured twice");
        Ok(Capabilities { autonaming: true })
    }

    async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        self.cloud.random.yield_randomly().await;
        let mut inputs = request.news.clone();
        if inputs.contains_key("autoname") {
            let fresh = match request.autonaming {
                Some(Autonaming::Propose(name) | Autonaming::Enforce(name)) => name.clone(),
                _ => hex::encode(&request.seed.0[..4]),
            };
            inputs.insert("name".into(), request.olds.get("name").cloned().unwrap_or(fresh.into()));
        }
        Ok(Checked { inputs, failures: Vec::new() })
    }

    async fn diff(&self, request: DiffRequest<'_>) -> Result<Diff> {
        self.cloud.random.yield_randomly().await;
        if self.cloud.fault("diff", request.urn).is_some() {
            return Err(Error::other("sim cannot diff"));
        }
        Ok(diff(request.old_inputs, request.news, &["zone", "fixed", "name"]))
    }

    async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError> {
        let CreateRequest { urn, inputs, preview, .. } = request;
        let views = views(urn, inputs, Op::Create);
        if preview {
            return Ok(Live { outputs: plain(inputs), views, ..Live::default() });
        }
        let call =
            Call { verb: "create", urn: urn.clone(), id: String::new(), inputs: inputs.clone() };
        let create = |contents: &mut Contents| {
            let id = match inputs.get("key").and_then(Value::as_str) {
                Some(key) => key.to_owned(),
                None => {
                    let count = contents.issued.entry(urn.name().into()).or_default();
                    *count += 1;
                    format!("{}-{count}", urn.name())
                }
            };
            let object = Object {
                inputs: plain(inputs),
                region: Some(self.region().into()),
                urn: Some(urn.clone()),
            };
            contents.objects.insert(id.clone(), object);
            Ok(Live { views, ..live(&id, inputs) })
        };
        self.change(call, create).await
    }

    async fn read(&self, request: ReadRequest<'_>) -> Result<Option<Live>, CallError> {
        self.cloud.random.yield_randomly().await;
        if self.cloud.fault("read", request.urn).is_some() {
            return Err(Error::other("sim cannot read").into());
        }
        if let Some(inputs) = request.inputs.filter(|inputs| inputs.contains_key("blind")) {
            return Ok(Some(live(request.id, inputs)));
        }
        let mut contents = self.cloud.lock();
        Ok(self.visible(&mut contents, request.id).map(|object| {
            // The password is write-only, unless the engine shows that it knows of one.
            let mut inputs = object.inputs.clone();
            let known = request.inputs.is_some_and(|inputs| inputs.contains_key("password"));
            inputs.retain(|key, _| key != "password" || known);
            Live { inputs: Some(inputs.clone()), ..live(request.id, &inputs) }
        }))
    }

    async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError> {
        let UpdateRequest { urn, id, news, preview, .. } = request;
        let updated = Live { views: views(urn, news, Op::Update), ..live(id, news) };
        if preview {
            return Ok(updated);
        }
        let call = Call { verb: "update", urn: urn.clone(), id: id.into(), inputs: news.clone() };
        let update = |contents: &mut Contents| {
            let object = self.visible(contents, id);
            object.ok_or_else(|| Error::other("sim has no such object"))?.inputs = plain(news);
            Ok(updated)
        };
        self.change(call, update).await
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<Vec<ViewStep>, CallError> {
        let DeleteRequest { urn, id, inputs, .. } = request;
        let call = Call { verb: "delete", urn: urn.clone(), id: id.into(), inputs: inputs.clone() };
        let delete = |contents: &mut Contents| {
            // A provider for the wrong region finds nothing, and reports success.
            if self.visible(contents, id).is_some() {
                contents.objects.remove(id);
            }
            Ok(Live::default())
        };
        self.change(call, delete).await.map(|_| Vec::new())
    }

    async fn invoke(&self, _: &str, args: &PropertyMap, _: bool) -> Result<Returned> {
        Ok(Returned { values: args.clone(), ..Returned::default() })
    }

    async fn construct(&self, request: ConstructRequest<'_>) -> Result<Constructed> {
        let monitor = self.cloud.lock().monitor.clone().expect("a run is under way");
        let mut component =
            Registration::new(ResourceKind::Component, request.type_token, request.name);
        component.parent = request.parent.cloned();
        component.options = request.options.clone();
        let urn = monitor.register(component).await?.urn;

        let name = format!("{}-left", request.name);
        let mut child = Registration::new(ResourceKind::Custom, "sim:index:Thing", name);
        child.parent = Some(urn.clone());
        child.inputs = request.inputs.clone();
        child.property_dependencies = request.input_dependencies.clone();
        child.options.version = Some("1.0.0".into());
        monitor.register(child).await?;
        monitor.register_outputs(urn.clone(), PropertyMap::new()).await?;
        Ok(Constructed { urn, outputs: PropertyMap::new(), dependencies: NameMap::new() })
    }
}
