//! Starts what a run needs: keys, config, providers, the program, policy packs and the engine.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;

use super::annotations::Surroundings;
use super::{Request, durations, policies, variables};
use crate::automation::stack::recovery::with_kept_records;
use crate::automation::workspace::packages::generate_sdks;
use crate::automation::{Packages, Stack};
use crate::blocking;
use crate::engine::{Control, Deployment, Engine, Report, StackReader, Work, recorded_plugins};
use crate::model::{
    Diagnostic, Error, EventSink, Operation, PackageSpec, Resource, Result, RunResult,
    SecretsProvider, Settings, Severity, Snapshot,
};
use crate::plugin::{BackgroundJobs, Launcher, Supply};
use crate::policy::RiskRules;
use crate::provider::{Host, RunInfo, builtin};
use crate::retry::Deadline;
use crate::runtime::yaml::YamlPlugins;
use crate::runtime::{self, Program};
use crate::secrets::Cipher;
use crate::store::{Lease, StateWriter};

/// Tells a bootstrap that a stack reference may have outputs that are not known yet.
const PLANNED_OUTPUTS: &str = "PLUMB_PLANNED_OUTPUTS";

pub(super) struct Launch<'a> {
    pub stack: &'a Stack,
    pub request: &'a Request,
    pub control: &'a Control,
    pub events: &'a EventSink,
    pub stacks: Arc<dyn StackReader>,
}

impl Launch<'_> {
    /// Everything that can fail without having changed anything. Dropping it stops what it started.
    pub fn prepare(
        &self,
        state: Snapshot,
        lease: Option<Arc<dyn Lease>>,
    ) -> BoxFuture<'_, Result<Prepared>> {
        Box::pin(self.start_parts(state, lease))
    }

    async fn start_parts(
        &self,
        state: Snapshot,
        lease: Option<Arc<dyn Lease>>,
    ) -> Result<Prepared> {
        // A console stays open while its project is edited, and a YAML program is that file.
        let stack = &self.stack.reread()?;
        let request = self.request;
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
        let project = if needs_project { Some(stack.project()?) } else { None };
        let can_refresh = matches!(request.operation, Operation::Update | Operation::Destroy);
        let always_refreshes = project.is_some_and(|project| project.always_refresh);
        if always_refreshes && can_refresh && !request.never_refresh {
            options.refresh = true;
        }

        let resolved = match project {
            Some(_) => stack.config_reader().for_run(runs_program, &request.scrubber).await?,
            None => Default::default(),
        };

        let has_plan = request.preview || request.basis().is_some();
        let settings = match project {
            Some(_) if has_plan => stack.config_reader().for_plan(&resolved.config).await?,
            _ => Settings::default(),
        };
        if let Some(basis) = request.basis() {
            basis.check_settings(&settings)?;
        }

        let home = stack.workspace().home();
        let mut environment = resolved.exported.variables.clone();
        if request.preview && request.place.is_some() {
            environment.insert(PLANNED_OUTPUTS.into(), "1".into());
        }
        let launcher =
            Launcher::new(home, project.cloned(), self.events.clone(), request.scrubber.clone())
                .with_sdks(generate_sdks)
                .with_debugging(request.debugging.clone())
                .with_environment(environment)
                .with_spares(request.spares_to_use(), request.preview && request.job.is_some())
                .with_files_in(request.rollback.as_ref().map(|it| it.files_directory.clone()));
        // Today's rules hold for a rollback too.
        let rules_folder = request
            .rollback
            .as_ref()
            .map(|it| it.project.as_path())
            .or(project.map(|it| it.root()));
        let surroundings = Surroundings {
            config: resolved.config.clone(),
            origins: resolved.origins,
            risks: Arc::new(rules_folder.map(RiskRules::load).transpose()?.unwrap_or_default()),
            runtime: project
                .and_then(|it| Some(it.runtime.as_ref()?.name.clone()))
                .unwrap_or_default(),
        };
        let server = runtime::Server::bind().await?;
        let processors = std::thread::available_parallelism().map_or(1, usize::from);
        let info = RunInfo {
            stack: stack.urn_identity(),
            config: resolved.config,
            preview: request.preview,
            parallel: request.parallel.unwrap_or(4 * processors).max(1),
            address: server.address(),
        };
        let yaml_plugins = YamlPlugins::default();
        let host =
            Host::start(launcher.clone(), &info.config, Arc::new(yaml_plugins.clone())).await?;
        let recorded: Vec<_> = recorded_plugins(&state).into_iter().collect();
        for plugin in &recorded {
            host.start_early(plugin.clone());
        }
        // A missing key ends the search at once, but nothing cuts short a question for it.
        let search =
            async { Ok(self.find_program(runs_program, &launcher, &server, recorded).await) };
        let digests = &resolved.exported.digests;
        let key = state.secrets_providers.clone();
        let unlocking = async {
            let unlocked = unlock(stack, state, lease, digests, self.control.deadline()).await?;
            if project.is_some()
                && let Some(warning) = variables::warning(stack, digests, key.as_ref()).await
            {
                launcher.log(Diagnostic::new(Severity::Warning, None, warning));
            }
            Ok::<_, Error>(unlocked)
        };
        let recalling = async { Ok(durations::recall(stack, request).await) };
        let ((state, storage), found, durations) = tokio::try_join!(unlocking, search, recalling)?;
        let (program, packages) = found?;
        let policies = policies::start_packs(self.stack, request, &launcher, &info).await?;

        let mut imports = Vec::new();
        if request.operation == Operation::Import {
            imports = with_kept_records(&request.imports, stack.keys()).await?;
        }

        let deployment = Deployment {
            work: match request.operation {
                Operation::Update => Work::Update,
                Operation::Refresh => Work::Refresh,
                Operation::Destroy => Work::Destroy,
                Operation::Import => Work::Import(imports),
            },
            info: info.clone(),
            options,
            review: request.review.clone(),
            state,
            storage,
            program,
            program_directory: launcher.directory().to_owned(),
            files_directory: launcher.files_directory().to_owned(),
            risks: surroundings.risks.clone(),
            durations,
            providers: host.clone(),
            packages,
            stacks: self.stacks.clone(),
            policies,
            scrubber: request.scrubber.clone(),
            events: self.events.clone(),
            control: self.control.clone(),
        };
        // It checks and indexes the whole state.
        let engine = blocking::run(move || Engine::new(deployment)).await;
        let monitor = engine.monitor();
        yaml_plugins.connect(&monitor);
        let serving = server.serve(monitor, &info, launcher.root());
        Ok(Prepared {
            settings,
            surroundings,
            engine,
            host,
            supply: launcher.supply().cloned(),
            jobs: launcher.jobs,
            serving,
            files: resolved.exported,
        })
    }

    /// The program, if the run has one, and the packages that are known before it starts.
    async fn find_program(
        &self,
        runs_program: bool,
        launcher: &Launcher,
        server: &runtime::Server,
        recorded: Vec<PackageSpec>,
    ) -> Result<(Option<Arc<dyn Program>>, Vec<PackageSpec>)> {
        let request = self.request;
        Ok(match (&request.program, &request.client) {
            _ if request.operation == Operation::Import && launcher.project().is_some() => {
                (None, Packages::using(launcher.clone()).terraform_packages().await?)
            }
            _ if !runs_program => (None, Vec::new()),
            (Some(inline), _) => (Some(inline.clone()), Vec::new()),
            (None, Some(client)) => {
                (Some(runtime::program(launcher, server, Some(client))?), Vec::new())
            }
            (None, None) => (
                Some(runtime::program(launcher, server, None)?),
                runtime::required_packages(launcher, recorded).await?,
            ),
        })
    }
}

type Storage = (Arc<dyn StateWriter>, Arc<dyn Cipher>);

/// The state with its secrets open and, for a run that writes, where and under which key.
async fn unlock(
    stack: &Stack,
    state: Snapshot,
    lease: Option<Arc<dyn Lease>>,
    digests: &BTreeMap<String, String>,
    deadline: &Deadline,
) -> Result<(Snapshot, Option<Storage>)> {
    let mut storage: Option<Storage> = None;
    // A run that could not store a secret must not get to create one.
    if let Some(lease) = lease {
        let keys = stack.keys();
        let mut cipher = keys.for_writing(&state).await?;
        if keys.of_backend().is_some_and(|it| it.provider() == cipher.provider()) {
            cipher = Arc::new(BackendCipher { cipher, deadline: deadline.clone() });
        }
        cipher.prove().await?;
        variables::record(&*lease, &*cipher, digests).await?;
        storage = Some((lease, cipher));
    }
    Ok((stack.decrypt(state).await?, storage))
}

/// A key that the backend holds is waited for no longer than the backend is.
struct BackendCipher {
    cipher: Arc<dyn Cipher>,
    deadline: Deadline,
}

#[async_trait]
impl Cipher for BackendCipher {
    fn provider(&self) -> SecretsProvider {
        self.cipher.provider()
    }

    async fn encrypt(&self, plaintexts: Vec<String>) -> Result<Vec<String>> {
        self.deadline.limit(self.cipher.encrypt(plaintexts)).await
    }

    async fn decrypt(&self, ciphertexts: Vec<String>) -> Result<Vec<String>> {
        self.deadline.limit(self.cipher.decrypt(ciphertexts)).await
    }
}

pub(super) struct Prepared {
    pub settings: Settings,
    pub surroundings: Surroundings,
    engine: Engine,
    host: Arc<Host>,
    supply: Option<Arc<Supply>>,
    jobs: BackgroundJobs,
    serving: crate::rpc::Serving,
    files: crate::environment::Exported,
}

impl Prepared {
    pub fn run(self) -> BoxFuture<'static, Report> {
        Box::pin(async move {
            // The block takes only the fields that it names, and these must last through the run.
            let _kept = (self.serving, self.files);
            let report = self.engine.run().await;
            self.host.close().await;
            if let Some(supply) = self.supply {
                supply.finish();
            }
            match report.summary.result {
                RunResult::Cancelled => self.jobs.kill(),
                RunResult::Succeeded | RunResult::Failed => self.jobs.release(),
            }
            report
        })
    }
}
