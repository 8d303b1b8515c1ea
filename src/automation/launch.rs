//! Starts what a run needs: keys, config, providers, the program, policy packs and the engine.

use std::sync::Arc;

use super::Stack;
use super::deploy::Job;
use super::references::OtherStacks;
use crate::engine::{Deployment, Engine, Report, Work};
use crate::model::{EventSink, Operation, Resource, Result, Snapshot};
use crate::plugin::Launcher;
use crate::provider::{Host, RunInfo, builtin};
use crate::runtime;
use crate::secrets::Cipher;
use crate::store::{Lease, StateWriter};

impl Job {
    /// Everything that can fail without having changed anything. Dropping it stops what it started.
    pub async fn prepare(
        &self,
        state: Snapshot,
        lease: Option<Arc<dyn Lease>>,
        events: &EventSink,
    ) -> Result<Prepared> {
        // A console stays open while its project is edited, and a YAML program is that file.
        let stack = Stack::new(self.stack.workspace().reread()?, self.stack.identity().clone());
        let (stack, request) = (&stack, &self.request);
        let mut options = request.options.clone();
        let runs_program = request.operation == Operation::Update || options.run_program;
        // A stack can be refreshed or destroyed after its project's folder is gone, but not from
        // another project's, and not if it has built-in resources, whose paths start there.
        let is_built_in = |record: &Resource| {
            record.provider.as_ref().is_some_and(|it| it.package() == builtin::PACKAGE)
        };
        let needs_project = runs_program
            || stack.workspace().project_name().is_some()
            || state.resources.iter().any(|record| is_built_in(record));
        let project = needs_project.then(|| stack.project()).transpose()?;
        let can_refresh = matches!(request.operation, Operation::Update | Operation::Destroy);
        options.refresh |= can_refresh
            && !request.never_refresh
            && project.is_some_and(|project| project.always_refresh);

        // A run that could not store a secret must not get to create one.
        let mut storage: Option<(Arc<dyn StateWriter>, Arc<dyn Cipher>)> = None;
        if let Some(lease) = lease {
            let cipher = stack.key_for(&state).await?;
            cipher.prove().await?;
            storage = Some((lease, cipher));
        }
        let resolved = match project {
            Some(_) => stack.config_for_run(runs_program, &self.scrubber).await?,
            None => Default::default(),
        };
        let state = stack.decrypt(state).await?;

        let home = stack.workspace().home();
        let launcher = Launcher::new(home, project.cloned(), events.clone(), self.scrubber.clone())
            .with_environment(resolved.exported.variables.clone());
        let server = runtime::Server::bind().await?;
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let info = RunInfo {
            stack: stack.urn_identity(),
            config: resolved.config,
            preview: request.preview,
            parallel: request.parallel.unwrap_or(4 * processors).max(1),
            address: server.address(),
        };
        let (program, packages) = match (&request.program, &request.client) {
            _ if request.operation == Operation::Import && project.is_some() => {
                (None, super::Packages::using(launcher.clone()).terraform_packages().await?)
            }
            _ if !runs_program => (None, Vec::new()),
            (Some(inline), _) => (Some(inline.clone()), Vec::new()),
            (None, Some(client)) => {
                (Some(runtime::program(&launcher, &server, Some(client))?), Vec::new())
            }
            (None, None) => (
                Some(runtime::program(&launcher, &server, None)?),
                runtime::required_packages(&launcher).await?,
            ),
        };
        let host = Host::start(launcher.clone(), &info.config).await?;
        let policies = self.start_policy_packs(&launcher, &info).await?;

        let engine = Engine::new(Deployment {
            work: match request.operation {
                Operation::Update => Work::Update,
                Operation::Refresh => Work::Refresh,
                Operation::Destroy => Work::Destroy,
                Operation::Import => Work::Import(request.imports.clone()),
            },
            info: info.clone(),
            options,
            review: request.review.clone(),
            state,
            storage,
            program,
            program_directory: launcher.directory().to_owned(),
            providers: host.clone(),
            packages,
            stacks: Arc::new(OtherStacks(stack.workspace().clone())),
            policies,
            scrubber: self.scrubber.clone(),
            events: events.clone(),
            control: self.control.clone(),
        });
        let serving = server.serve(engine.monitor(), &info, launcher.root());
        Ok(Prepared { engine, host, _serving: serving, _files: resolved.exported })
    }
}

pub(super) struct Prepared {
    engine: Engine,
    host: Arc<Host>,
    _serving: crate::rpc::Serving,
    _files: crate::environment::Exported,
}

impl Prepared {
    pub async fn run(self) -> Report {
        let report = self.engine.run().await;
        self.host.close().await;
        report
    }
}
