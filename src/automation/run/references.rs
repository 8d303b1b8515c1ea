//! Answers stack references, and finds the stacks that have one to the run's own.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::automation::estate::{Place, PlannedOutputs};
use crate::automation::{Stack, catalog};
use crate::engine::{Readers, StackReader};
use crate::model::{Error, PropertyMap, Resource, Result, Snapshot, Value};

/// In an estate, a reference to another member waits for that one's preview or run.
pub(super) struct OtherStacks {
    stack: Stack,
    place: Option<Place>,
    /// By the name that the program gave.
    planned: Mutex<BTreeMap<String, Arc<PlannedOutputs>>>,
}

impl OtherStacks {
    pub fn new(stack: &Stack, place: Option<Place>) -> Arc<Self> {
        Arc::new(Self { stack: stack.clone(), place, planned: Mutex::default() })
    }

    /// Those that references have been answered with.
    pub fn planned(&self) -> BTreeMap<String, Arc<PlannedOutputs>> {
        self.planned.lock().clone()
    }
}

#[async_trait]
impl StackReader for OtherStacks {
    async fn read(&self, name: &str) -> Result<(Snapshot, Option<Error>)> {
        let other = self.stack.workspace().stack(Some(name)).await?;
        let Some(place) = &self.place else { return stored(&other).await };
        let Some(planned) = place.wait_for(&other.store().location()).await? else {
            return stored(&other).await;
        };
        self.planned.lock().insert(name.to_owned(), planned.clone());
        with_outputs(&self.stack, &other, planned.new.clone()).await
    }

    async fn readers(&self, outputs: &PropertyMap) -> Readers {
        let (mut found, doubt) = match catalog::readers_of(&self.stack, outputs).await {
            Ok(readers) => readers,
            Err(error) => (Vec::new(), Some(error)),
        };
        let Some(place) = &self.place else {
            return Readers { found, previewed_too: Vec::new(), doubt };
        };
        found.retain(|reader| !place.released().contains(&reader.stack));
        Readers { found, previewed_too: place.members_beside(&self.stack), doubt }
    }
}

/// Answers the references that `outputs` has by their names with those, and waits for nobody.
pub(super) struct GivenOutputs {
    pub stack: Stack,
    pub outputs: PropertyMap,
}

#[async_trait]
impl StackReader for GivenOutputs {
    async fn read(&self, name: &str) -> Result<(Snapshot, Option<Error>)> {
        let other = self.stack.workspace().stack(Some(name)).await?;
        match self.outputs.get(name).map(Value::reveal).and_then(Value::as_object) {
            Some(outputs) => with_outputs(&self.stack, &other, outputs.clone()).await,
            None => stored(&other).await,
        }
    }
}

async fn stored(stack: &Stack) -> Result<(Snapshot, Option<Error>)> {
    let state = stack.state().await?;
    Ok(match stack.decrypt(state.clone()).await {
        Ok(opened) => (opened, None),
        Err(error) => (state, Some(error)),
    })
}

async fn with_outputs(
    reader: &Stack,
    other: &Stack,
    mut outputs: PropertyMap,
) -> Result<(Snapshot, Option<Error>)> {
    // Go's SDK takes an output that is missing for unknown, and one that is unknown for nil.
    if reader.project()?.runtime.as_ref().is_some_and(|runtime| runtime.name == "go") {
        outputs.retain(|_, value| !value.contains_unknown());
    }
    let (mut state, failure) = stored(other).await?;
    state.resources.retain(|record| !record.urn.is_root_stack());
    let root = Resource { outputs, ..Resource::new(other.identity().root_urn()) };
    state.resources.insert(0, root.into());
    Ok((state, failure))
}
