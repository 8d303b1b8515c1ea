//! One stack, its store and its cloud, and one run against them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;

use super::approvals::ForbidSizeThree;
use super::cloud::Cloud;
use super::invariants::CANARY;
use super::operator::{Operator, variant};
use super::program::{EarlyEnd, Interpreter, ProgramSpec};
use super::random::Random;
use super::remote::Remote;
use crate::engine::{
    Cancel, Confirm, Control, Decision, Deployment, Engine, Options, Report, Review, StackReader,
    Work,
};
use crate::model::{
    Config, Error, Operation, ROOT_STACK_TYPE, Resource, Result, Scrubber, SecretsProvider,
    Snapshot, StackIdentity, Step, Urn, Value,
};
use crate::provider::RunInfo;
use crate::secrets::{self, Cipher};
use crate::store::{Backend, LeaseRequest, Memory, Verdict};

pub struct World {
    pub random: Random,
    pub cloud: Cloud,
    pub program: ProgramSpec,
    pub config: Config,
    pub stack: StackIdentity,
    /// Chooses the options that random edits favour.
    pub theme: usize,
    /// Prints each run.
    pub verbose: bool,
    store: Memory,
    /// Where a run keeps outcomes that the store would not take.
    local: Memory,
}

/// Everything about a run but the program.
#[derive(Clone, Debug, Default)]
pub struct RunSpec {
    pub operation: Option<Operation>,
    pub preview: bool,
    pub options: Options,
    pub review: Review,
    pub confirm: Confirm,
    /// Under the policy [`ForbidSizeThree`].
    pub has_policy: bool,
    pub early_end: Option<EarlyEnd>,
    /// After so many events.
    pub cancel: Option<(usize, Cancel)>,
    /// At the write with this number.
    pub store_fault: Option<(usize, StoreFault)>,
    /// What the operator answers a held step; by default either.
    pub answer: Option<Decision>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum StoreFault {
    Crash,
    Once(Verdict),
    Outage,
}

/// The held steps, with the answer that each got.
pub type Answers = Vec<(Arc<Step>, Decision)>;

pub struct RunOutcome {
    pub report: Report,
    pub held: Answers,
}

impl RunSpec {
    /// Whether nothing may happen that was not approved.
    pub fn is_binding(&self) -> bool {
        matches!(self.review, Review::Hold(_) | Review::Strict(_))
    }
}

impl RunOutcome {
    pub fn answered(&self, wanted: Decision) -> impl Iterator<Item = Arc<Step>> {
        let held = self.held.iter().filter(move |(_, answer)| *answer == wanted);
        held.map(|(step, _)| step.clone())
    }
}

impl World {
    pub async fn new(seed: u64) -> Self {
        let random = Random::new(seed);
        let store = if random.one_in(2) { Memory::like_a_disk() } else { Memory::default() };
        let [organization, project, stack] = ["organization", "sim", "dev"].map(String::from);
        let stack = StackIdentity { organization, project, stack };

        let world = Self {
            cloud: Cloud::new(random.clone()),
            theme: seed as usize,
            random,
            program: ProgramSpec::default(),
            config: Config::new(),
            stack,
            verbose: false,
            store,
            local: Memory::default(),
        };
        world.backend().await.create(&world.stack, None).await.unwrap();
        world
    }

    async fn backend(&self) -> Arc<dyn Backend> {
        self.store.backend(&self.local).await
    }

    /// With its secrets sealed.
    pub async fn state(&self) -> Snapshot {
        self.backend().await.load(&self.stack).await.unwrap().snapshot
    }

    pub async fn open_state(&self) -> Snapshot {
        let mut state = self.state().await;
        secrets::open(&mut state, &Hex).await.unwrap();
        state
    }

    pub async fn urn(&self, name: &str) -> Urn {
        let state = self.state().await;
        let recorded =
            state.resources.iter().map(|it| it.urn.clone()).find(|urn| urn.name() == name);
        recorded.unwrap_or_else(|| self.stack.urn(None, "sim:index:Thing", name))
    }

    /// As `stack import` would.
    pub async fn edit_state(&self, edit: impl FnOnce(&mut Snapshot)) {
        let (lease, mut stored) =
            self.backend().await.lease(&self.stack, LeaseRequest::default()).await.unwrap();
        edit(&mut stored.snapshot);
        lease.commit(&stored.snapshot).await.unwrap();
        lease.release(None).await.unwrap();
        self.audit().await;
    }

    async fn audit(&self) {
        let state = self.state().await;
        let contents = &mut *self.cloud.lock();
        contents.auditor.check_state(state, &mut contents.objects);
        assert_eq!(contents.auditor.violations, [""; 0]);
    }

    /// Takes a run to its end, recovers from it as an operator would, and checks the invariants.
    pub async fn run(&mut self, spec: RunSpec) -> RunOutcome {
        if self.verbose {
            let review = variant(&spec.review);
            let rest = RunSpec { review: Review::None, ..spec.clone() };
            println!("\n{}\n{review} {rest:?}", self.program);
        }
        let control = Control::default();
        control.confirm(spec.confirm);
        let (lease, mut stored) =
            self.backend().await.lease(&self.stack, LeaseRequest::default()).await.unwrap();
        secrets::open(&mut stored.snapshot, &Hex).await.unwrap();
        let at_crash = self.watch_writes(spec.store_fault, &control);
        let destroys_by_program =
            spec.operation == Some(Operation::Destroy) && spec.options.run_program;
        let retains = self.program.0.iter().any(|resource| resource.has("retainOnDelete"));
        self.cloud.lock().auditor.retained_by_program = destroys_by_program && retains;

        let info = RunInfo {
            stack: self.stack.clone(),
            config: self.config.clone(),
            preview: spec.preview,
            parallel: 1 + self.random.below(4),
            address: String::new(),
        };
        let program = Interpreter {
            program: self.program.clone(),
            early_end: spec.early_end,
            random: self.random.clone(),
        };
        let scrubber = Scrubber::default();
        let log = Arc::new(Mutex::new(Vec::new()));
        let logging = log.clone();
        let remote = Arc::new(Remote::start(&self.random, &self.stack, &scrubber, &control).await);
        let operator = Arc::new(Operator {
            remote: remote.clone(),
            tasks: Mutex::default(),
            cloud: self.cloud.clone(),
            random: self.random.clone(),
            control: control.clone(),
            cancel: spec.cancel,
            answer: spec.answer,
            verbose: self.verbose,
            answers: Mutex::default(),
            seen: 0.into(),
        });
        let watching = operator.clone();
        let engine = Engine::new(Deployment {
            durations: Default::default(),
            work: match spec.operation {
                Some(Operation::Refresh) => Work::Refresh,
                Some(Operation::Destroy) => Work::Destroy,
                _ => Work::Update,
            },
            info,
            events: Arc::new(move |event| {
                logging.lock().unwrap().push(event.clone());
                watching.remote.log(event.clone());
                watching.watch(event);
            }),
            options: spec.options,
            review: spec.review,
            state: stored.snapshot,
            storage: Some((lease.clone(), Arc::new(Hex))),
            program: Some(Arc::new(program)),
            files_directory: Default::default(),
            risks: Default::default(),
            program_directory: ".".into(),
            providers: Arc::new(self.cloud.clone()),
            packages: Vec::new(),
            stacks: Arc::new(OtherStack),
            policies: if spec.has_policy { Some(Arc::new(ForbidSizeThree)) } else { None },
            scrubber: scrubber.clone(),
            control,
        });
        {
            let mut contents = self.cloud.lock();
            contents.monitor = Some(engine.monitor());
            contents.calls.clear();
        }
        // The clock is paused, so it gets this far only if every task is stuck.
        let report = tokio::time::timeout(Duration::from_secs(86_400), engine.run())
            .await
            .expect("deadlock");
        lease.release(None).await.ok();
        drop(lease);
        operator.tasks.lock().unwrap().abort_all();
        let stored_log = remote.finish().await;

        match at_crash.lock().unwrap().take() {
            Some((store, local)) => {
                self.store = store;
                self.local = local;
            }
            None => self.store = self.store.fork(),
        }
        if spec.store_fault.is_some() {
            let recovery = self.backend().await.recover(&self.stack).await.unwrap();
            assert_eq!(recovery.unrecorded, []);
        }
        self.audit().await;
        let mut contents = self.cloud.lock();
        contents.monitor = None;
        contents.has_crashed = false;
        contents.auditor.retained_by_program = false;
        let held = std::mem::take(&mut *operator.answers.lock().unwrap());
        let log = std::mem::take(&mut *log.lock().unwrap());
        super::replay::check(log, &scrubber, &report, &held);
        if let Some(records) = stored_log {
            super::replay::check_stored(&records, &report, &held);
        }
        RunOutcome { report, held }
    }

    /// Audits what a crash would leave after each write. Gives the stores as they were at a crash.
    fn watch_writes(
        &self,
        store_fault: Option<(usize, StoreFault)>,
        control: &Control,
    ) -> Arc<Mutex<Option<(Memory, Memory)>>> {
        let at_crash = Arc::new(Mutex::new(None));
        let cloud = self.cloud.clone();
        let random = self.random.clone();
        let stack = self.stack.clone();
        let local = self.local.clone();
        let control = control.clone();
        let saved = at_crash.clone();
        let mut writes = 0;
        self.store.on_write(move |key, after| {
            writes += 1;
            let contents = &mut *cloud.lock();
            let store_fault = store_fault.filter(|(at, store_fault)| {
                writes == *at || writes > *at && *store_fault == StoreFault::Outage
            });
            let verdict = match store_fault.map(|(_, store_fault)| store_fault) {
                _ if contents.has_crashed => return Verdict::Succeed,
                Some(StoreFault::Once(verdict)) => verdict,
                Some(StoreFault::Outage) => Verdict::Fail,
                Some(StoreFault::Crash) => {
                    *saved.lock().unwrap() = Some((after.fork(), local.fork()));
                    contents.has_crashed = true;
                    control.cancel_at(Cancel::Abandoning);
                    Verdict::Succeed
                }
                None => Verdict::Succeed,
            };
            if let Some((_, store_fault)) = store_fault {
                random.count(format!("store: {store_fault:?}"));
            }
            let is_written = matches!(verdict, Verdict::Succeed | Verdict::LoseAnswer);
            if is_written {
                random.count("writes audited");
                contents.auditor.check_text(key, &after.contents().remove(key).unwrap_or_default());
            }
            // Locks, backups and history are no part of what is loaded.
            let is_state = key.ends_with("/stacks/sim/dev.json") || key.contains("/plumb/");
            if is_written && is_state {
                let load = async { after.backend(&Memory::default()).await.load(&stack).await };
                let state = load.now_or_never().expect("memory never waits").unwrap().snapshot;
                contents.auditor.check_state(state, &mut contents.objects);
            }
            verdict
        });
        at_crash
    }
}

/// Enough of a cipher to tell sealed from plain, at no cost.
pub struct Hex;

#[async_trait]
impl Cipher for Hex {
    fn provider(&self) -> SecretsProvider {
        SecretsProvider { kind: "hex".into(), state: serde_json::Value::Null }
    }

    async fn encrypt(&self, plaintexts: Vec<String>) -> Result<Vec<String>> {
        Ok(plaintexts.iter().map(hex::encode).collect())
    }

    async fn decrypt(&self, ciphertexts: Vec<String>) -> Result<Vec<String>> {
        Ok(ciphertexts
            .iter()
            .map(|text| String::from_utf8(hex::decode(text).unwrap()).unwrap())
            .collect())
    }
}

/// Whatever its name, it has a secret output.
struct OtherStack;

#[async_trait]
impl StackReader for OtherStack {
    async fn read(&self, name: &str) -> Result<(Snapshot, Option<Error>)> {
        let root = Resource {
            outputs: [("password".into(), Value::secret(format!("{CANARY}of-{name}")))].into(),
            ..Resource::new(Urn::new(name, "sim", ROOT_STACK_TYPE, name))
        };
        Ok((Snapshot { resources: vec![Arc::new(root)], ..Snapshot::default() }, None))
    }
}
