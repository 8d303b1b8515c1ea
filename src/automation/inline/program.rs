//! Runs a Rust closure in the place of a project's program.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;

use async_trait::async_trait;
use futures::stream::FuturesUnordered;
use futures::{FutureExt, StreamExt};
use parking_lot::Mutex;
use tokio::sync::mpsc;
use tokio_util::sync::CancellationToken;

use super::input::resolve_all;
use super::output::Tasks;
use super::{Declaration, Input, Output, Resource};
use crate::automation::Request;
use crate::model::{
    Diagnostic, Error, ErrorKind, ROOT_STACK_TYPE, Result, Severity, StackIdentity, Value,
};
use crate::provider::{Returned, RunInfo};
use crate::runtime::marks::Marks;
use crate::runtime::{self, Invocation, Monitor, Registration, ResourceKind, already_shown};

/// What an inline program declares its resources to. Cloning one is cheap.
#[derive(Clone)]
pub struct Program {
    pub(super) monitor: Arc<dyn Monitor>,
    pub(super) tasks: Tasks,
    info: Arc<RunInfo>,
    exports: Arc<Mutex<Vec<(String, Input)>>>,
}

impl Request {
    /// Runs `body` in the place of the project's program, once for each run of this request.
    ///
    /// The program ends when `body` and every `apply` have. What it has not declared by then is
    /// deleted, unless it has failed or panicked.
    #[must_use]
    pub fn with_program<F>(mut self, body: impl Fn(Program) -> F + Send + Sync + 'static) -> Self
    where
        F: Future<Output = Result<()>> + Send + 'static,
    {
        self.program = Some(Arc::new(Inline(body)));
        self
    }
}

impl Program {
    pub fn stack(&self) -> &StackIdentity {
        &self.info.stack
    }

    pub fn is_preview(&self) -> bool {
        self.info.preview
    }

    /// A config value as text, or as JSON if it is structured. A key without a namespace is the
    /// project's.
    pub fn config(&self, key: &str) -> Option<Output<String>> {
        let own = format!("{}:{key}", self.stack().project);
        let value = self.info.config.get(if key.contains(':') { key } else { &own })?;
        let text = self.known(value.reveal_text());
        Some(if value.is_secret() { text.secret() } else { text })
    }

    /// A resource that a provider manages, or a provider: `pulumi:providers:<package>`.
    pub fn resource(&self, type_token: &str, name: &str) -> Declaration {
        Declaration::new(self, Registration::new(ResourceKind::Custom, type_token, name))
    }

    /// A resource that only groups its children.
    pub fn component(&self, type_token: &str, name: &str) -> Declaration {
        Declaration::new(self, Registration::new(ResourceKind::Component, type_token, name))
    }

    /// A component whose provider declares its children.
    pub fn remote_component(&self, type_token: &str, name: &str) -> Declaration {
        Declaration::new(self, Registration::new(ResourceKind::Remote, type_token, name))
    }

    /// Calls a provider's function, once `arguments`, a map, is known.
    pub fn invoke(
        &self,
        token: &str,
        arguments: impl Into<Input>,
        provider: Option<&Resource>,
    ) -> Output<Value> {
        let monitor = self.monitor.clone();
        let arguments = arguments.into();
        let provider = provider.cloned();
        let token = token.to_owned();
        self.tasks.start(async move {
            let mut marks = Marks::default();
            let mut call = Invocation { token: token.clone(), ..Invocation::default() };
            call.args = match marks.strip(&arguments.0.await?) {
                _ if marks.unknown => return Ok((None, marks)),
                Value::Object(arguments) => arguments,
                other => {
                    return Err(Error::other(format!("{token} takes a map, not {}", other.kind())));
                }
            };
            call.depends_on.extend(marks.dependencies.iter().cloned());
            if let Some(provider) = provider {
                call.provider = Some(provider.as_provider().await?);
            }
            let returned = monitor.invoke(call).await.and_then(Returned::accepted);
            let returned = returned.map_err(|error| error.during(format!("{token} failed")))?;
            let value = marks.strip(&returned.values.into());
            let is_unknown = returned.unknown || marks.unknown;
            Ok((if is_unknown { None } else { Some(value) }, marks))
        })
    }

    /// Makes a value an output of the stack.
    pub fn export(&self, name: &str, value: impl Into<Input>) {
        let export = (name.to_owned(), value.into());
        self.exports.lock().push(export);
    }

    /// A plain value as an output.
    pub fn known<T: Send + Sync + 'static>(&self, value: T) -> Output<T> {
        self.tasks.start(async { Ok((Some(value), Marks::default())) })
    }

    /// All of the values, in order. The list is unknown or secret if one of them is.
    pub fn all<T: Clone + Send + Sync + 'static>(
        &self,
        outputs: impl IntoIterator<Item = Output<T>>,
    ) -> Output<Vec<T>> {
        let outputs = Vec::from_iter(outputs);
        self.tasks.start(async {
            let mut values = Vec::new();
            let mut marks = Marks::default();
            for output in outputs {
                values.push(output.resolve_into(&mut marks).await?);
            }
            Ok((values.into_iter().collect(), marks))
        })
    }

    /// Sends a diagnostic event, with known secrets masked.
    pub fn log(&self, severity: Severity, message: impl Into<String>) {
        self.monitor.log(Diagnostic::new(severity, None, message));
    }
}

struct Inline<B>(B);

#[async_trait]
impl<B, F> runtime::Program for Inline<B>
where
    B: Fn(Program) -> F + Send + Sync,
    F: Future<Output = Result<()>> + Send + 'static,
{
    async fn run(
        &self,
        info: &RunInfo,
        monitor: Arc<dyn Monitor>,
        stop: CancellationToken,
    ) -> Result<()> {
        let running = AssertUnwindSafe(self.drive(info, monitor)).catch_unwind();
        let ended = async { running.await.map_err(|_| Error::other("the program panicked"))? };
        runtime::unless_stopped(&stop, ended).await
    }
}

impl<B, F> Inline<B>
where
    B: Fn(Program) -> F,
    F: Future<Output = Result<()>> + Send + 'static,
{
    async fn drive(&self, info: &RunInfo, monitor: Arc<dyn Monitor>) -> Result<()> {
        let stack = info.stack.root_urn();
        let root = Registration::new(ResourceKind::Component, ROOT_STACK_TYPE, stack.name());
        monitor.register(root).await.map_err(already_shown)?;

        let (sender, mut started) = mpsc::unbounded_channel();
        let program = Program {
            monitor,
            tasks: Tasks(sender),
            info: Arc::new(info.clone()),
            exports: Arc::default(),
        };
        let mut running = FuturesUnordered::from_iter([self.0(program.clone()).boxed()]);
        let mut outcome = Ok(());
        while !(running.is_empty() && started.is_empty()) {
            tokio::select! {
                Some(task) = started.recv() => running.push(task),
                Some(done) = running.next() => match done {
                    // After a failed step, the engine decides whether the rest goes on.
                    Err(error) if error.kind() == ErrorKind::Reported => outcome = Err(error),
                    done => done?,
                },
            }
        }
        outcome?;

        let exports = std::mem::take(&mut *program.exports.lock());
        let mut outputs = resolve_all(exports).await?;
        for value in outputs.values_mut() {
            *value = value.without_output_values(&mut Vec::new());
        }
        program.monitor.register_outputs(stack, outputs).await.map_err(already_shown)
    }
}
