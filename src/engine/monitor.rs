//! The engine as a program sees it.

use std::future::Future;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use super::run::Run;
use super::scheduler::stopped;
use crate::model::{Diagnostic, Error, PackageSpec, PropertyMap, Result, Urn};
use crate::provider::Returned;
use crate::runtime::{
    ErrorCallback, Hook, Invocation, InvokeTransform, Monitor, ReadRegistration, Registered,
    Registration, Transform,
};

pub struct ProgramLink {
    pub run: Arc<Run>,
    /// The program has declared everything, and is staying for its delete hooks.
    pub finished: CancellationToken,
    /// The run has no more use for the program.
    dismissed: CancellationToken,
    unanswered: Arc<AtomicUsize>,
}

impl ProgramLink {
    pub fn new(run: Run) -> Self {
        let (finished, dismissed, unanswered) = Default::default();
        Self { run: Arc::new(run), finished, dismissed, unanswered }
    }

    /// Whether the program is still owed the answer to a declaration.
    pub fn is_awaited(&self) -> bool {
        self.unanswered.load(Ordering::SeqCst) > 0
    }

    pub fn dismiss(&self) {
        self.dismissed.cancel();
    }

    /// Runs a request on a task of its own, so that it completes whatever becomes of the caller.
    async fn serve<T, Work>(
        &self,
        subject: Option<Urn>,
        work: impl FnOnce(Arc<Run>) -> Work,
    ) -> Result<T>
    where
        T: Send + 'static,
        Work: Future<Output = Result<T>> + Send + 'static,
    {
        let (run, unanswered) = (self.run.clone(), self.unanswered.clone());
        let busy = run.scheduler.busy();
        if self.dismissed.is_cancelled() {
            return Err(stopped());
        }
        if self.finished.is_cancelled() {
            let late = Error::other("the program went on after saying that it had finished");
            return Err(run.abort(subject.as_ref(), &late));
        }
        unanswered.fetch_add(1, Ordering::SeqCst);
        let work = tokio::spawn(work(run.clone()));
        let answer = tokio::spawn(async move {
            let answer = work.await.unwrap_or_else(|_| Err(Error::other("the engine panicked")));
            let answer = answer.map_err(|error| run.abort(subject.as_ref(), &error));
            unanswered.fetch_sub(1, Ordering::SeqCst);
            drop(busy);
            answer
        });
        let answer = answer.await.unwrap_or_else(|_| Err(stopped()));
        if answer.is_err() {
            // An error would end the program, whose hooks the running steps may still need.
            self.dismissed.cancelled().await;
        }
        answer
    }

    fn urn_of(&self, registration: &Registration) -> Urn {
        let Registration { parent, type_token, name, .. } = registration;
        self.run.info.stack.urn(parent.as_ref(), type_token, name)
    }
}

#[async_trait]
impl Monitor for ProgramLink {
    async fn register(&self, registration: Registration) -> Result<Registered> {
        let urn = self.urn_of(&registration);
        self.serve(Some(urn.clone()), |run| async move { run.register(urn, registration).await })
            .await
    }

    async fn read(&self, request: ReadRegistration) -> Result<Registered> {
        let urn = self.urn_of(&request.resource);
        let subject = Some(urn.clone());
        let read = |run: Arc<Run>| async move {
            let goal = run.read_goal(urn, request).await?;
            run.declare(goal).await
        };
        self.serve(subject, read).await
    }

    async fn register_outputs(&self, urn: Urn, outputs: PropertyMap) -> Result<()> {
        self.serve(
            Some(urn.clone()),
            |run| async move { run.register_outputs(&urn, outputs).await },
        )
        .await
    }

    async fn invoke(&self, invocation: Invocation) -> Result<Returned> {
        let run = self.run.clone();
        let answer = tokio::spawn(async move { run.invoke(invocation).await }).await;
        answer.unwrap_or_else(|_| Err(Error::other("the engine panicked")))
    }

    async fn call(&self, invocation: Invocation) -> Result<Returned> {
        self.serve(None, |run| async move { run.call(invocation).await }).await
    }

    async fn schema(&self, package: &PackageSpec) -> Result<Arc<str>> {
        self.run.providers.schema(package).await
    }

    fn add_transform(&self, transform: Arc<dyn Transform>) {
        self.run.callbacks.lock().transforms.push(transform);
    }

    fn add_invoke_transform(&self, transform: Arc<dyn InvokeTransform>) {
        self.run.callbacks.lock().invoke_transforms.push(transform);
    }

    fn add_hook(&self, name: String, hook: Hook) -> Result<()> {
        self.run.callbacks.add_hook(name, hook)
    }

    fn add_error_hook(&self, name: String, hook: Arc<dyn ErrorCallback>) -> Result<()> {
        self.run.callbacks.add_error_hook(name, hook)
    }

    fn log(&self, diagnostic: Diagnostic) {
        // What a program says about being shut down would bury the cause.
        if !(self.dismissed.is_cancelled() && self.run.scheduler.is_halted()) {
            self.run.reporter.log(diagnostic);
        }
    }

    fn reject(&self, error: &Error) {
        self.run.abort(None, error);
    }

    fn doubt_end(&self, refusal: Error) {
        self.run.books().roster.doubted_end = Some(refusal);
    }

    async fn finish(&self) {
        // Without hooks to serve, the program is let go, and its exit status decides about deletes.
        if self.run.callbacks.has_hooks() {
            self.finished.cancel();
            self.dismissed.cancelled().await;
        }
    }
}
