//! Runs stock policy packs, each in a process of its own.

mod pack;
mod schema;
mod settings;
mod subject;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::try_join_all;

use self::pack::Pack;
use super::{Policies, Subject};
use crate::blocking;
use crate::cloud::RequiredPolicy;
use crate::environment::Opened;
use crate::model::{Context, PropertyMap, Result, Violation};
use crate::plugin::Launcher;
use crate::provider::RunInfo;
use crate::rpc::Serving;

pub(crate) enum PackRequest {
    Local {
        /// The folder that holds `PulumiPolicy.yaml`.
        path: PathBuf,
        /// A JSON file of enforcement levels and settings, by policy.
        config: Option<PathBuf>,
    },
    /// One that the stack's organization demands.
    Required(RequiredPolicy),
}

impl PackRequest {
    /// For messages, until the pack has given its own.
    fn name(&self) -> String {
        match self {
            Self::Local { path, .. } => path.display().to_string(),
            Self::Required(required) => required.name.clone(),
        }
    }
}

/// Opens the environments that a pack's configuration names.
#[async_trait]
pub(crate) trait EnvironmentSource: Sync {
    async fn open(&self, names: &[String]) -> Result<Opened>;
}

/// The run that packs are started for.
#[derive(Clone, Copy)]
pub(crate) struct PackContext<'a> {
    pub launcher: &'a Launcher,
    pub run: &'a RunInfo,
    /// The stack's.
    pub tags: &'a BTreeMap<String, String>,
    pub environments: &'a dyn EnvironmentSource,
}

/// The packs' processes end when this is dropped.
pub(crate) struct Packs {
    packs: Vec<Pack>,
    _serving: Serving,
}

impl Packs {
    pub async fn start(context: PackContext<'_>, requests: &[PackRequest]) -> Result<Arc<Self>> {
        let serving = context.launcher.serve_engine().await?;
        let engine = serving.address();
        let started = requests.iter().map(|request| async move {
            let pack = Pack::start(context, request, engine).await;
            pack.with_context(|| format!("policy pack {}", request.name()))
        });
        let packs = try_join_all(started).await?;
        Ok(Arc::new(Self { packs, _serving: serving }))
    }
}

#[async_trait]
impl Policies for Packs {
    async fn review(&self, subject: &Subject) -> Result<(Option<PropertyMap>, Vec<Violation>)> {
        let mut inputs = subject.resource.inputs.clone();
        let mut found = Vec::new();
        // Each pack remediates what the one before it left, and all of them judge the result.
        for pack in &self.packs {
            found.extend(pack.remediate(subject, &mut inputs).await?);
        }
        let judged = self.packs.iter().map(|pack| pack.analyze(subject, &inputs));
        found.extend(try_join_all(judged).await?.into_iter().flatten());
        Ok((Some(inputs).filter(|inputs| *inputs != subject.resource.inputs), found))
    }

    async fn review_stack(&self, subjects: &[Subject]) -> Result<Vec<Violation>> {
        let subjects = subjects.to_vec();
        let request = blocking::run(move || subject::describe_stack(&subjects)).await?;
        let judged = self.packs.iter().map(|pack| pack.analyze_stack(request.clone()));
        Ok(try_join_all(judged).await?.into_iter().flatten().collect())
    }
}
