//! One stack, its store and its cloud, and the playing of one run against them.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use async_trait::async_trait;
use futures::FutureExt;

use super::approvals::NoThrees;
use super::cloud::Cloud;
use super::dice::Dice;
use super::invariants::CANARY;
use super::operator::variant;
use super::program::{EarlyEnd, Interpreter, Wishes};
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
    pub dice: Dice,
    pub cloud: Cloud,
    pub wishes: Wishes,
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
pub struct Play {
    pub operation: Option<Operation>,
    pub preview: bool,
    pub options: Options,
    pub review: Review,
    pub confirm: Confirm,
    /// Under the policy [`NoThrees`].
    pub policed: bool,
    pub early_end: Option<EarlyEnd>,
    /// After so many events.
    pub cancel: Option<(usize, Cancel)>,
    /// At the write with this number.
    pub mishap: Option<(usize, Mishap)>,
    /// What the operator answers a held step; by default either.
    pub answer: Option<Decision>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Mishap {
    Crash,
    Once(Verdict),
    Outage,
}

/// The held steps, with the answer that each got.
pub type Answers = Vec<(Arc<Step>, Decision)>;

pub struct Played {
    pub report: Report,
    pub held: Answers,
}

impl Play {
    /// Whether nothing may happen that was not approved.
    pub fn is_binding(&self) -> bool {
        matches!(self.review, Review::Hold(_) | Review::Strict(_))
    }
}

impl Played {
    pub fn answered(&self, wanted: Decision) -> impl Iterator<Item = Arc<Step>> {
        let held = self.held.iter().filter(move |(_, answer)| *answer == wanted);
        held.map(|(step, _)| step.clone())
    }
}

impl World {
    pub async fn new(seed: u64) -> Self {
        let dice = Dice::new(seed);
        let store = if dice.one_in(2) { Memory::like_a_disk() } else { Memory::default() };
        let [organization, project, stack] = ["organization", "sim", "dev"].map(String::from);
        let stack = StackIdentity { organization, project, stack };
        let (wishes, config, local) = Default::default();
        let world = Self {
            cloud: Cloud::new(dice.clone()),
            theme: seed as usize,
            dice,
            wishes,
            config,
            stack,
            verbose: false,
            store,
            local,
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
        let recorded = self
            .state()
            .await
            .resources
            .iter()
            .map(|r| r.urn.clone())
            .find(|urn| urn.name() == name);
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

    /// Plays a run to its end, recovers from it as an operator would, and checks the invariants.
    pub async fn play(&mut self, play: Play) -> Played {
        if self.verbose {
            let review = variant(&play.review);
            println!(
                "\n{}\n{review} {:?}",
                self.wishes,
                Play { review: Review::None, ..play.clone() }
            );
        }
        let (control, held) = (Control::default(), Arc::default());
        control.confirm(play.confirm);
        let (lease, mut stored) =
            self.backend().await.lease(&self.stack, LeaseRequest::default()).await.unwrap();
        secrets::open(&mut stored.snapshot, &Hex).await.unwrap();
        let survivor = self.watch_writes(play.mishap, &control);
        let destroys_by_program =
            play.operation == Some(Operation::Destroy) && play.options.run_program;
        let retains = self.wishes.0.iter().any(|wish| wish.has("retainOnDelete"));
        self.cloud.lock().auditor.retained_by_program = destroys_by_program && retains;

        let (stack, config, parallel) =
            (self.stack.clone(), self.config.clone(), 1 + self.dice.below(4));
        let program = Interpreter {
            wishes: self.wishes.clone(),
            early_end: play.early_end,
            dice: self.dice.clone(),
        };
        let scrubber = Scrubber::default();
        let log = Arc::new(Mutex::new(Vec::new()));
        let logging = log.clone();
        let operator = self.operator(&play, &control, Arc::clone(&held));
        let engine = Engine::new(Deployment {
            work: match play.operation {
                Some(Operation::Refresh) => Work::Refresh,
                Some(Operation::Destroy) => Work::Destroy,
                _ => Work::Update,
            },
            info: RunInfo {
                stack,
                config,
                preview: play.preview,
                parallel,
                address: String::new(),
            },
            events: Arc::new(move |event| {
                logging.lock().unwrap().push(event.clone());
                operator(event);
            }),
            options: play.options,
            review: play.review,
            state: stored.snapshot,
            storage: Some((lease.clone(), Arc::new(Hex))),
            program: Some(Arc::new(program)),
            program_directory: ".".into(),
            providers: Arc::new(self.cloud.clone()),
            packages: Vec::new(),
            stacks: Arc::new(OtherStack),
            policies: play.policed.then(|| Arc::new(NoThrees) as _),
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

        (self.store, self.local) = survivor
            .lock()
            .unwrap()
            .take()
            .unwrap_or_else(|| (self.store.fork(), self.local.clone()));
        if play.mishap.is_some() {
            let recovery = self.backend().await.recover(&self.stack).await.unwrap();
            assert_eq!(recovery.unrecorded, []);
        }
        self.audit().await;
        let mut contents = self.cloud.lock();
        (contents.monitor, contents.cut_off, contents.auditor.retained_by_program) =
            (None, false, false);
        let held = std::mem::take(&mut *held.lock().unwrap());
        let log = std::mem::take(&mut *log.lock().unwrap());
        super::replay::check(log, &scrubber, &report, &held);
        Played { report, held }
    }

    /// Audits what a crash would leave after each write. Gives the stores as they were at a crash.
    fn watch_writes(
        &self,
        mishap: Option<(usize, Mishap)>,
        control: &Control,
    ) -> Arc<Mutex<Option<(Memory, Memory)>>> {
        let survivor = Arc::new(Mutex::new(None));
        let (cloud, dice, stack, local) =
            (self.cloud.clone(), self.dice.clone(), self.stack.clone(), self.local.clone());
        let (control, frozen, mut writes) = (control.clone(), survivor.clone(), 0);
        self.store.on_write(move |key, after| {
            writes += 1;
            let contents = &mut *cloud.lock();
            let mishap = mishap
                .filter(|(at, mishap)| writes == *at || writes > *at && *mishap == Mishap::Outage);
            let verdict = match mishap.map(|(_, mishap)| mishap) {
                _ if contents.cut_off => return Verdict::Succeed,
                Some(Mishap::Once(verdict)) => verdict,
                Some(Mishap::Outage) => Verdict::Fail,
                Some(Mishap::Crash) => {
                    *frozen.lock().unwrap() = Some((after.fork(), local.fork()));
                    contents.cut_off = true;
                    control.cancel_at(Cancel::Abandoning);
                    Verdict::Succeed
                }
                None => Verdict::Succeed,
            };
            if let Some((_, mishap)) = mishap {
                dice.hit(format!("store: {mishap:?}"));
            }
            let is_written = matches!(verdict, Verdict::Succeed | Verdict::LoseAnswer);
            if is_written {
                dice.hit("writes audited");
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
        survivor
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
