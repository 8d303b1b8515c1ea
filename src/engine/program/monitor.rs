//! The engine as a program sees it.

use std::panic::AssertUnwindSafe;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use futures::FutureExt;
use futures::future::BoxFuture;
use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;

use crate::engine::parts::Parts;
use crate::engine::stop::Stop;
use crate::model::{Diagnostic, Error, PackageSpec, PropertyMap, Result, Urn};
use crate::provider::Returned;
use crate::runtime::{
    ErrorCallback, Hook, Invocation, InvokeTransform, Monitor, Program, ReadRegistration,
    Registered, Registration, Transform,
};

pub type RunningProgram = JoinHandle<Result<()>>;

/// Why a program that succeeded may still not have declared everything.
#[derive(Clone, Default)]
pub struct ProgramEnd {
    /// It ended without waiting for its answers.
    pub early: bool,
    /// It cannot prove that it got to its end, and this says so.
    pub doubt: Option<Error>,
}

pub struct ProgramMonitor {
    parts: Arc<Parts>,
    /// The program has declared everything, and is staying for its delete hooks.
    finished: CancellationToken,
    /// The run has no more use for the program.
    dismissed: CancellationToken,
    unanswered: Arc<AtomicUsize>,
    end: Mutex<ProgramEnd>,
}

impl ProgramMonitor {
    pub fn new(parts: Arc<Parts>) -> Self {
        Self {
            parts,
            finished: CancellationToken::new(),
            dismissed: CancellationToken::new(),
            unanswered: Arc::default(),
            end: Mutex::default(),
        }
    }

    pub fn start(
        self: &Arc<Self>,
        program: Arc<dyn Program>,
        stop: CancellationToken,
    ) -> RunningProgram {
        let link = self.clone();
        tokio::spawn(async move { program.run(&link.parts.run.info, link.clone(), stop).await })
    }

    /// Returns once the program has declared all it is going to, and every step of those has ended.
    /// It stays in `running` if it is still alive.
    pub async fn await_declarations(
        &self,
        running: &mut Option<RunningProgram>,
    ) -> Result<(), Stop> {
        let scheduler = &self.parts.run.scheduler;
        let Some(program) = running else { return Ok(()) };
        let exit = tokio::select! {
            biased;
            () = scheduler.halted() => return Err(Stop::Halted),
            exit = program => Some(exit),
            () = self.finished.cancelled() => None,
        };
        if let Some(exit) = exit {
            *running = None;
            let exit = exit.unwrap_or_else(|_| Err(Error::other("the program panicked")));
            // A program that takes a cancellation badly is not what went wrong.
            exit.map_err(|error| if scheduler.is_halted() { Stop::Halted } else { error.into() })?;
        }
        let is_owed_answers = self.unanswered.load(Ordering::SeqCst) > 0;
        if is_owed_answers || self.parts.stack_outputs.get().is_none() {
            self.end.lock().early = true;
        }
        scheduler.unless_halted(scheduler.idle()).await
    }

    pub fn end(&self) -> ProgramEnd {
        self.end.lock().clone()
    }

    pub fn dismiss(&self) {
        self.dismissed.cancel();
    }

    /// Runs a request on a task of its own, so that it completes whatever becomes of the caller. It is
    /// boxed, or each frame on its way would keep room for a copy.
    async fn serve<T: Send + 'static>(
        &self,
        subject: Option<Urn>,
        work: BoxFuture<'static, Result<T, Stop>>,
    ) -> Result<T> {
        let parts = self.parts.clone();
        let unanswered = self.unanswered.clone();
        let busy = parts.run.scheduler.busy();
        if self.dismissed.is_cancelled() {
            return Err(Stop::Halted.into_error());
        }
        if self.finished.is_cancelled() {
            let late = Error::other("the program went on after saying that it had finished");
            return Err(parts.run.abort(subject.as_ref(), late).into_error());
        }
        unanswered.fetch_add(1, Ordering::SeqCst);
        let answer = tokio::spawn(async move {
            let answer =
                AssertUnwindSafe(work).catch_unwind().await.unwrap_or_else(|_| Err(panicked()));
            let answer = answer.map_err(|stop| parts.run.abort(subject.as_ref(), stop));
            unanswered.fetch_sub(1, Ordering::SeqCst);
            drop(busy);
            answer
        });
        let answer = answer.await.unwrap_or(Err(Stop::Halted));
        if answer.is_err() {
            // An error would end the program, whose hooks the running steps may still need.
            self.dismissed.cancelled().await;
        }
        answer.map_err(Stop::into_error)
    }

    fn urn_of(&self, registration: &Registration) -> Urn {
        let Registration { parent, type_token, name, .. } = registration;
        self.parts.run.info.stack.urn(parent.as_ref(), type_token, name)
    }
}

#[async_trait]
impl Monitor for ProgramMonitor {
    async fn register(&self, registration: Registration) -> Result<Registered> {
        let urn = self.urn_of(&registration);
        let parts = self.parts.clone();
        self.serve(
            Some(urn.clone()),
            async move { parts.registrar().register(urn, registration).await }.boxed(),
        )
        .await
    }

    async fn read(&self, request: ReadRegistration) -> Result<Registered> {
        let urn = self.urn_of(&request.resource);
        let parts = self.parts.clone();
        self.serve(
            Some(urn.clone()),
            async move { parts.registrar().read(urn, request).await }.boxed(),
        )
        .await
    }

    async fn register_outputs(&self, urn: Urn, values: PropertyMap) -> Result<()> {
        let parts = self.parts.clone();
        self.serve(
            Some(urn.clone()),
            async move { Ok(parts.outputs().register(&urn, values).await?) }.boxed(),
        )
        .await
    }

    async fn invoke(&self, invocation: Invocation) -> Result<Returned> {
        let parts = self.parts.clone();
        let answer = tokio::spawn(async move { parts.calls().invoke(invocation).await }).await;
        answer.unwrap_or_else(|_| Err(panicked())).map_err(Stop::into_error)
    }

    async fn call(&self, invocation: Invocation) -> Result<Returned> {
        let parts = self.parts.clone();
        self.serve(None, async move { parts.calls().call(invocation).await }.boxed()).await
    }

    async fn schema(&self, package: &PackageSpec) -> Result<Arc<str>> {
        self.parts.providers.schema(package).await
    }

    fn add_transform(&self, transform: Arc<dyn Transform>) {
        self.parts.transforms.of_stack.lock().push(transform);
    }

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        self.parts.transforms.of_invokes.lock().push(transform);
    }

    fn add_hook(&self, name: String, hook: Hook) -> Result<()> {
        self.parts.hooks.add(name, hook)
    }

    fn add_error_hook(&self, name: String, hook: Arc<dyn ErrorCallback>) -> Result<()> {
        self.parts.hooks.add_error_hook(name, hook)
    }

    fn log(&self, diagnostic: Diagnostic) {
        // What a program says about being shut down would bury the cause.
        if !(self.dismissed.is_cancelled() && self.parts.run.scheduler.is_halted()) {
            self.parts.run.reporter.log(diagnostic);
        }
    }

    fn reject(&self, error: &Error) {
        self.parts.run.abort(None, error.clone());
    }

    fn doubt_end(&self, refusal: Error) {
        self.end.lock().doubt = Some(refusal);
    }

    async fn finish(&self) {
        // Without hooks to serve, the program is let go, and its exit status decides about deletes.
        if !self.parts.hooks.is_empty() {
            self.finished.cancel();
            self.dismissed.cancelled().await;
        }
    }
}

fn panicked() -> Stop {
    Error::other("the engine panicked").into()
}
