//! The calls that the engine makes to a provider.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;

use crate::model::{
    Config, Error, NameMap, Op, PackageSpec, PropertyChange, PropertyMap, PropertyPath, Resource,
    ResourceOptions, Result, Seed, StackIdentity, Urn,
};
use crate::plugin::{Launcher, Sources};

/// Starts providers.
#[async_trait]
pub trait ProviderHost: Send + Sync {
    /// A provider that nobody else uses: parameterized if the package says so, not yet configured.
    /// `environment` maps variables of ours to the names under which its process gets them.
    async fn launch(
        &self,
        package: &PackageSpec,
        environment: &BTreeMap<String, String>,
    ) -> Result<Arc<dyn Provider>>;
}

/// Serves the plugins that are no processes, since plumb itself reads their language.
#[async_trait]
pub(crate) trait PluginInterpreter: Send + Sync {
    async fn load(&self, sources: &Sources, launcher: &Launcher) -> Result<Arc<dyn Provider>>;
}

/// Values go in and come out with their secret marks, whether or not the process behind the trait
/// knows of secrets. Assets arrive hashed. The engine calls nothing but `check_config` and
/// `diff_config` on a provider whose settings are unknown.
#[async_trait]
pub trait Provider: Send + Sync {
    /// The package's schema, as Pulumi's JSON.
    async fn schema(&self) -> Result<Arc<str>>;

    /// That of the package which the plugin makes of these arguments.
    async fn schema_for(&self, _arguments: &[String]) -> Result<Arc<str>> {
        Err(Error::other("this package takes no parameters"))
    }

    async fn check_config(&self, request: CheckRequest<'_>) -> Result<Checked> {
        Ok(Checked { inputs: request.news.clone(), failures: Vec::new() })
    }

    async fn diff_config(&self, _request: DiffRequest<'_>) -> Result<Diff> {
        Ok(Diff::default())
    }

    async fn configure(&self, urn: &Urn, id: &str, settings: &PropertyMap) -> Result<Capabilities>;

    async fn check(&self, request: CheckRequest<'_>) -> Result<Checked>;

    async fn diff(&self, request: DiffRequest<'_>) -> Result<Diff>;

    /// The old inputs, with each set that an `ignored` path leads into in the order of the new, so
    /// that the path finds the same item in both. `None` if the provider knows of no sets.
    fn align_sets(
        &self,
        _urn: &Urn,
        _olds: &PropertyMap,
        _news: &PropertyMap,
        _ignored: &[String],
    ) -> Result<Option<PropertyMap>> {
        Ok(None)
    }

    /// Whether an object must go before its replacement comes. Asked in the place of a diff, for a
    /// replacement that the provider has no say in.
    fn deletes_first(&self, _urn: &Urn, _olds: &PropertyMap, _news: &PropertyMap) -> bool {
        false
    }

    /// In a preview, a provider that cannot predict outputs answers with the inputs.
    async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError>;

    /// `None` if there is no such object.
    async fn read(&self, request: ReadRequest<'_>) -> Result<Option<Live>, CallError>;

    async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError>;

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<Vec<ViewStep>, CallError>;

    async fn invoke(&self, token: &str, args: &PropertyMap, preview: bool) -> Result<Returned>;

    /// Has the provider register a component and its children through the monitor.
    async fn construct(&self, request: ConstructRequest<'_>) -> Result<Constructed> {
        Err(Error::other(format!("{} is not a component of its provider", request.type_token)))
    }

    async fn call(&self, request: CallRequest<'_>) -> Result<Returned> {
        Err(Error::other(format!("{} is not a method of its provider", request.token)))
    }

    /// Asks for running calls to end early.
    async fn cancel(&self) {}

    /// Ends the provider's process, if it has one.
    async fn close(&self) {}
}

#[derive(Clone, Copy, Debug, Default)]
pub struct Capabilities {
    pub autonaming: bool,
}

pub struct CheckRequest<'a> {
    pub urn: &'a Urn,
    pub olds: &'a PropertyMap,
    pub news: &'a PropertyMap,
    pub seed: &'a Seed,
    pub autonaming: Option<&'a Autonaming>,
}

#[derive(Clone, Debug, PartialEq)]
pub enum Autonaming {
    Propose(String),
    Enforce(String),
    Disable,
}

#[derive(Debug)]
pub struct Checked {
    pub inputs: PropertyMap,
    pub failures: Vec<CheckFailure>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct CheckFailure {
    /// Empty if the failure is about the resource as a whole.
    pub property: String,
    pub reason: String,
}

impl CheckFailure {
    /// Blames a secret in `given` as a whole, rather than name a key inside it.
    pub fn outside_secrets(self, given: &PropertyMap) -> Self {
        let Ok(path) = self.property.parse::<PropertyPath>() else { return self };
        match path.outside_secrets(&[given]) {
            shown if shown == path => self,
            shown => {
                let reason = format!("inside this secret: {}", self.reason);
                Self { property: shown.to_string(), reason }
            }
        }
    }
}

impl fmt::Display for CheckFailure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.property.as_str() {
            "" => f.write_str(&self.reason),
            property => write!(f, "{property}: {}", self.reason),
        }
    }
}

pub struct DiffRequest<'a> {
    pub urn: &'a Urn,
    pub id: &'a str,
    pub old_inputs: &'a PropertyMap,
    pub old_outputs: &'a PropertyMap,
    pub news: &'a PropertyMap,
    pub ignore_changes: &'a [String],
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Diff {
    /// `None` if the provider cannot tell.
    pub changed: Option<bool>,
    /// The detailed diff, with an entry for each changed or replacing key that it leaves out.
    pub changes: Vec<PropertyChange>,
    pub delete_before_replace: bool,
}

pub struct CreateRequest<'a> {
    pub urn: &'a Urn,
    /// The option `additionalSecretOutputs`.
    pub secret_outputs: &'a [String],
    pub inputs: &'a PropertyMap,
    /// Seconds; zero leaves it to the provider.
    pub timeout: f64,
    pub preview: bool,
}

pub struct ReadRequest<'a> {
    pub urn: &'a Urn,
    pub id: &'a str,
    /// Both are `None` for an import.
    pub inputs: Option<&'a PropertyMap>,
    pub outputs: Option<&'a PropertyMap>,
    pub timeout: f64,
    pub old_views: &'a [Arc<Resource>],
}

pub struct UpdateRequest<'a> {
    pub urn: &'a Urn,
    /// The option `additionalSecretOutputs`.
    pub secret_outputs: &'a [String],
    pub id: &'a str,
    pub old_inputs: &'a PropertyMap,
    pub old_outputs: &'a PropertyMap,
    pub news: &'a PropertyMap,
    pub ignore_changes: &'a [String],
    pub timeout: f64,
    pub preview: bool,
    pub old_views: &'a [Arc<Resource>],
}

pub struct DeleteRequest<'a> {
    pub urn: &'a Urn,
    /// The option `additionalSecretOutputs`.
    pub secret_outputs: &'a [String],
    pub id: &'a str,
    pub inputs: &'a PropertyMap,
    pub outputs: &'a PropertyMap,
    pub timeout: f64,
    pub old_views: &'a [Arc<Resource>],
}

/// A cloud object as its provider reports it.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Live {
    /// May be empty after an update, and in a preview.
    pub id: String,
    pub outputs: PropertyMap,
    /// Only from a read or a partial failure, and only if the provider knows them.
    pub inputs: Option<PropertyMap>,
    pub refresh_before_update: bool,
    /// What the provider published about the resource's views during the call.
    pub views: Vec<ViewStep>,
}

/// What happened to a view: a resource that its owner's provider manages and merely reports.
#[derive(Clone, Debug, PartialEq)]
pub struct ViewStep {
    pub op: Op,
    pub type_token: String,
    pub name: String,
    /// Type and name of the view's parent, if that is another view.
    pub parent: Option<(String, String)>,
    /// Inputs and outputs after the step.
    pub new: Option<(PropertyMap, PropertyMap)>,
    pub changes: Vec<PropertyChange>,
    pub error: Option<String>,
}

/// How a call that may change the cloud can fail. The difference decides what the state records.
#[derive(Debug)]
pub enum CallError {
    /// The provider answered with an error, whatever its code.
    Refused(Error),
    /// The object exists, but did not come up as asked.
    Partial { live: Box<Live>, reasons: Vec<String> },
    /// No answer came: the process died or the connection broke.
    Lost(Error),
}

impl From<Error> for CallError {
    fn from(error: Error) -> Self {
        Self::Refused(error)
    }
}

/// The result of a function or a method.
#[derive(Debug, Default)]
pub struct Returned {
    pub values: PropertyMap,
    pub dependencies: NameMap<Vec<Urn>>,
    pub failures: Vec<CheckFailure>,
    /// The function was not called, because something it needs is unknown.
    pub unknown: bool,
}

impl Returned {
    /// An error if the provider found fault with the arguments.
    pub fn accepted(self) -> Result<Self> {
        let reasons = Vec::from_iter(self.failures.iter().map(CheckFailure::to_string));
        if reasons.is_empty() { Ok(self) } else { Err(Error::other(reasons.join("; "))) }
    }
}

/// What a provider needs in order to act as a program.
#[derive(Clone, Debug)]
pub struct RunInfo {
    pub stack: StackIdentity,
    pub config: Config,
    pub preview: bool,
    pub parallel: usize,
    /// `host:port` of the resource monitor and the engine service.
    pub address: String,
}

pub struct ConstructRequest<'a> {
    pub run: &'a RunInfo,
    pub type_token: &'a str,
    pub name: &'a str,
    pub parent: Option<&'a Urn>,
    /// May hold output values.
    pub inputs: &'a PropertyMap,
    pub input_dependencies: &'a NameMap<Vec<Urn>>,
    pub options: &'a ResourceOptions,
}

#[derive(Debug)]
pub struct Constructed {
    pub urn: Urn,
    pub outputs: PropertyMap,
    pub dependencies: NameMap<Vec<Urn>>,
}

pub struct CallRequest<'a> {
    pub run: &'a RunInfo,
    pub token: &'a str,
    /// May hold output values.
    pub args: &'a PropertyMap,
    pub arg_dependencies: &'a NameMap<Vec<Urn>>,
}
