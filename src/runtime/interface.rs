//! What a program and the engine ask of each other, free of any transport.

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use crate::model::{
    Diagnostic, Error, ErrorKind, NameMap, PackageSpec, PropertyMap, ProviderRef, Resource,
    ResourceOptions, Result, StackFrame, Urn,
};
use crate::provider::{Returned, RunInfo};

#[async_trait]
pub trait Program: Send + Sync {
    /// Runs to the program's end. `Ok` must mean that everything it declares reached the monitor,
    /// because whatever did not is then deleted, unless it has called [`Monitor::doubt_end`]. A
    /// failure that was already logged is an error of kind `Reported`. Once `stop` fires the
    /// program is interrupted, and killed soon after.
    async fn run(
        &self,
        info: &RunInfo,
        monitor: Arc<dyn Monitor>,
        stop: CancellationToken,
    ) -> Result<()>;
}

/// A part of a program's run, which ends as cancelled once `stop` fires.
pub async fn unless_stopped<T>(
    stop: &CancellationToken,
    work: impl Future<Output = Result<T>>,
) -> Result<T> {
    let interrupted = || Err(Error::new(ErrorKind::Cancelled, "the program was interrupted"));
    stop.run_until_cancelled(work).await.unwrap_or_else(interrupted)
}

/// The engine, as a program sees it. A call completes even if its future is dropped. The engine
/// reports the errors that it answers with, except those of `invoke` and `schema`, which a program
/// may handle.
#[async_trait]
pub trait Monitor: Send + Sync {
    /// Answers once the resource's step is recorded.
    async fn register(&self, registration: Registration) -> Result<Registered>;

    async fn read(&self, request: ReadRegistration) -> Result<Registered>;

    async fn register_outputs(&self, urn: Urn, outputs: PropertyMap) -> Result<()>;

    async fn invoke(&self, invocation: Invocation) -> Result<Returned>;

    /// Calls a method of a remote component or a provider.
    async fn call(&self, invocation: Invocation) -> Result<Returned>;

    /// The package's schema, as Pulumi's JSON.
    async fn schema(&self, package: &PackageSpec) -> Result<Arc<str>>;

    fn add_transform(&self, transform: Arc<dyn Transform>);

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>);

    fn add_hook(&self, name: String, hook: Hook) -> Result<()>;

    fn add_error_hook(&self, name: String, hook: Arc<dyn ErrorCallback>) -> Result<()>;

    /// Returns at once.
    fn log(&self, diagnostic: Diagnostic);

    /// Fails the run, for a request that could not even be passed on.
    fn reject(&self, error: &Error);

    /// Says that the program's end proves nothing. An update then fails with `refusal` rather than
    /// delete a resource that was not declared.
    fn doubt_end(&self, refusal: Error);

    /// Says that the program has declared everything, and waits until it is no longer needed for
    /// delete hooks.
    async fn finish(&self);
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ResourceKind {
    Custom,
    Component,
    /// A component that its provider constructs.
    Remote,
}

#[derive(Clone)]
pub struct Registration {
    pub type_token: String,
    pub name: String,
    pub kind: ResourceKind,
    pub parent: Option<Urn>,
    /// May hold output values and unhashed assets.
    pub inputs: PropertyMap,
    /// If empty, each input is taken to depend on all of `options.depends_on`.
    pub property_dependencies: NameMap<Vec<Urn>>,
    /// `depends_on` holds every dependency, those of the inputs included.
    pub options: ResourceOptions,
    /// Takes the place of the version and download URL in `options`.
    pub package: Option<PackageSpec>,
    pub transforms: Vec<Arc<dyn Transform>>,
    /// `project:///<relative path>#<line>[,<column>]`
    pub source_position: Option<String>,
    /// Where the SDK ran the `apply` that the resource is declared inside, if it is.
    pub apply_frame: Option<StackFrame>,
}

impl Registration {
    pub fn new(kind: ResourceKind, type_token: impl Into<String>, name: impl Into<String>) -> Self {
        Self {
            type_token: type_token.into(),
            name: name.into(),
            kind,
            parent: None,
            inputs: PropertyMap::new(),
            property_dependencies: NameMap::new(),
            options: ResourceOptions::default(),
            package: None,
            transforms: Vec::new(),
            source_position: None,
            apply_frame: None,
        }
    }
}

/// A request to look up a resource that the stack does not own.
pub struct ReadRegistration {
    /// `None` while it is unknown.
    pub id: Option<String>,
    pub resource: Registration,
}

#[derive(Clone, Debug)]
pub struct Registered {
    pub urn: Urn,
    /// Empty for a component, and while it is unknown.
    pub id: String,
    pub outputs: PropertyMap,
    /// What each output of a remote component depends on.
    pub dependencies: NameMap<Vec<Urn>>,
    pub outcome: Outcome,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Outcome {
    Done,
    /// A create that was left out. Its ID and outputs are unknown, in an update too.
    NotCreated,
    /// Its step failed, and the run goes on under `--continue-on-error`.
    Failed,
    /// The same, for a resource that needs one that failed.
    DependencyFailed,
}

#[derive(Clone, Debug, Default)]
pub struct Invocation {
    pub token: String,
    pub args: PropertyMap,
    pub arg_dependencies: NameMap<Vec<Urn>>,
    pub depends_on: Vec<Urn>,
    pub parent: Option<Urn>,
    pub provider: Option<ProviderRef>,
    /// An empty `plugin` stands for the package that the token names.
    pub package: PackageSpec,
}

#[async_trait]
pub trait Transform: Send + Sync {
    /// Changes `inputs` and `options`. Inputs carry their dependencies as output values.
    async fn apply(&self, registration: &mut Registration) -> Result<()>;
}

#[async_trait]
pub trait InvokeTransform: Send + Sync {
    async fn apply(&self, invocation: &mut Invocation) -> Result<()>;
}

#[derive(Clone)]
pub struct Hook {
    pub callback: Arc<dyn HookCallback>,
    pub in_preview: bool,
    pub ignore_errors: bool,
}

/// The resource that a hook runs for. `new` has outputs only after the operation.
pub struct HookSubject<'a> {
    pub urn: &'a Urn,
    pub id: &'a str,
    pub old: Option<&'a Resource>,
    pub new: Option<&'a Resource>,
}

#[async_trait]
pub trait HookCallback: Send + Sync {
    async fn run(&self, subject: &HookSubject<'_>) -> Result<()>;
}

#[async_trait]
pub trait ErrorCallback: Send + Sync {
    /// Whether to try again. `operation` is `create`, `update` or `delete`; `errors` are newest first.
    async fn run(
        &self,
        subject: &HookSubject<'_>,
        operation: &str,
        errors: &[String],
    ) -> Result<bool>;
}

/// The engine has shown the errors that it answers a registration with.
pub fn already_shown(error: Error) -> Error {
    match error.kind() {
        ErrorKind::Cancelled => error,
        _ => Error::new(ErrorKind::Reported, error),
    }
}
