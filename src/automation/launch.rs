//! Starts what a run needs: keys, config, providers, the program, policy packs and the engine.

use std::sync::Arc;

use super::deploy::Job;
use crate::engine::Report;
use crate::model::{Error, EventSink, Result, Snapshot};
use crate::store::Lease;

pub(super) enum Prepared {}

impl Job {
    pub async fn prepare(
        &self,
        _: Snapshot,
        _: Option<Arc<dyn Lease>>,
        _: &EventSink,
    ) -> Result<Prepared> {
        Err(Error::other("the engine is not connected yet"))
    }
}

impl Prepared {
    pub async fn run(self) -> Report {
        match self {}
    }
}
