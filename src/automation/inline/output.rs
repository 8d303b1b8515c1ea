//! Values that arrive later, and remember where they came from.

use futures::future::BoxFuture;
use tokio::sync::{mpsc, watch};

use crate::model::{Error, ErrorKind, Result};
use crate::runtime::marks::Marks;

/// Hands work to the run, which does not end before all of it has.
#[derive(Clone)]
pub(super) struct Tasks(pub mpsc::UnboundedSender<BoxFuture<'static, Result<()>>>);

/// The value is absent while it is unknown.
pub(super) type Resolved<T> = (Option<T>, Marks);

/// A value that a deployment produces. It carries the resources that it depends on and whether it
/// is secret, and passes both on to whatever is computed from it.
///
/// In a preview, and after a skipped create, it may be unknown. A closure that would get it is
/// then not called, and its result is unknown too.
#[derive(Clone)]
pub struct Output<T> {
    cell: watch::Receiver<Option<Resolved<T>>>,
    tasks: Tasks,
}

impl Tasks {
    /// The work is done whether or not anybody looks at its result.
    pub fn start<T: Send + Sync + 'static>(
        &self,
        work: impl Future<Output = Result<Resolved<T>>> + Send + 'static,
    ) -> Output<T> {
        let (sender, cell) = watch::channel(None);
        // This fails only once the run is over.
        let _ = self.0.send(Box::pin(async move {
            sender.send_replace(Some(work.await?));
            Ok(())
        }));
        Output { cell, tasks: self.clone() }
    }
}

impl<T: Clone + Send + Sync + 'static> Output<T> {
    /// Computes a value from this one. The closure may declare resources, though a preview cannot
    /// show those while this value is unknown.
    pub fn apply<U: Send + Sync + 'static>(
        &self,
        compute: impl FnOnce(T) -> U + Send + 'static,
    ) -> Output<U> {
        self.try_apply(|value| Ok(compute(value)))
    }

    /// As [`Self::apply`]. An error fails the run, and then nothing is deleted.
    pub fn try_apply<U: Send + Sync + 'static>(
        &self,
        compute: impl FnOnce(T) -> Result<U> + Send + 'static,
    ) -> Output<U> {
        self.derive(|(value, marks)| Ok((value.map(compute).transpose()?, marks)))
    }

    /// As [`Self::apply`], for a closure that gives another output.
    pub fn and_then<U: Clone + Send + Sync + 'static>(
        &self,
        compute: impl FnOnce(T) -> Output<U> + Send + 'static,
    ) -> Output<U> {
        let this = self.clone();
        self.tasks.start(async move {
            let mut marks = Marks::default();
            let value = match this.resolve_into(&mut marks).await?.map(compute) {
                Some(next) => next.resolve_into(&mut marks).await?,
                None => None,
            };
            Ok((value, marks))
        })
    }

    /// Both values. [`Program::all`](super::Program::all) joins any number of one type.
    pub fn zip<U: Clone + Send + Sync + 'static>(&self, other: &Output<U>) -> Output<(T, U)> {
        let (this, other) = (self.clone(), other.clone());
        self.tasks.start(async move {
            let mut marks = Marks::default();
            let first = this.resolve_into(&mut marks).await?;
            let second = other.resolve_into(&mut marks).await?;
            Ok((first.zip(second), marks))
        })
    }

    /// The same value, encrypted in the state and masked wherever it is shown.
    #[must_use]
    pub fn secret(&self) -> Self {
        self.derive(|(value, marks)| Ok((value, Marks { secret: true, ..marks })))
    }

    /// The same value, no longer secret.
    #[must_use]
    pub fn reveal(&self) -> Self {
        self.derive(|(value, marks)| Ok((value, Marks { secret: false, ..marks })))
    }

    pub(super) fn derive<U: Send + Sync + 'static>(
        &self,
        compute: impl FnOnce(Resolved<T>) -> Result<Resolved<U>> + Send + 'static,
    ) -> Output<U> {
        let this = self.clone();
        self.tasks.start(async move {
            let mut marks = Marks::default();
            let value = this.resolve_into(&mut marks).await?;
            compute((value, marks))
        })
    }

    /// Waits for the value, and adds its marks to `marks`.
    pub(super) async fn resolve_into(mut self, marks: &mut Marks) -> Result<Option<T>> {
        let resolved = self.cell.wait_for(Option::is_some).await.ok().and_then(|it| it.clone());
        // The work that failed has given its own error to the run.
        let (value, own) =
            resolved.ok_or_else(|| Error::new(ErrorKind::Reported, "the program failed"))?;
        marks.secret |= own.secret;
        marks.unknown |= value.is_none();
        marks.dependencies.extend(own.dependencies);
        Ok(value)
    }
}
