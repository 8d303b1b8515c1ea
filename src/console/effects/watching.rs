//! Tells each stack's screen which of its files have changed.

use std::path::{Path, PathBuf};

use super::outbox::StackOutbox;
use crate::automation::{FileChange, Stack, Watcher};
use crate::console::message::{StackMessage, ViewMessage};
use crate::model::Result;

pub struct Listener {
    project: PathBuf,
    outbox: StackOutbox,
}

impl Listener {
    /// `None` for a stack that is open outside its project.
    pub fn new(stack: &Stack, outbox: StackOutbox) -> Option<Self> {
        Some(Self { project: stack.project().ok()?.root().to_owned(), outbox })
    }
}

/// Goes on for as long as the console does.
pub async fn watch(watcher: Result<Watcher>, listeners: Vec<Listener>) {
    if let (Err(error), Some(first)) = (pass_on(watcher, &listeners).await, listeners.first()) {
        first.outbox.send(StackMessage::CannotWatch(error));
    }
}

async fn pass_on(watcher: Result<Watcher>, listeners: &[Listener]) -> Result<()> {
    let mut watcher = watcher?;
    loop {
        let changes = watcher.changes().await?;
        let owners: Vec<_> = changes.iter().map(|it| owner(&it.path, listeners)).collect();
        for listener in listeners {
            let is_its = |owner: &Option<&Path>| owner.is_none_or(|it| it == listener.project);
            let own = changes.iter().zip(&owners).filter(|(_, owner)| is_its(owner));
            let own: Vec<FileChange> = own.map(|(change, _)| change.clone()).collect();
            if !own.is_empty() {
                listener.outbox.send(ViewMessage::FilesChanged(own));
            }
        }
    }
}

/// The nearest project, so that what one program builds does not outdate the plan of another.
fn owner<'l>(file: &Path, listeners: &'l [Listener]) -> Option<&'l Path> {
    let projects = listeners.iter().map(|listener| listener.project.as_path());
    projects.filter(|project| file.starts_with(project)).max()
}
