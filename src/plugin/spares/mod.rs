//! Processes that one run starts for the next: an interpreter, providers and a type checker.
//!
//! A spare serves one run, and has seen nothing of it before: no program, config or settings.

mod fingerprint;
mod listing;

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indexmap::IndexSet;
use parking_lot::Mutex;
use tempfile::TempDir;

use self::fingerprint::Fingerprint;
pub(super) use self::listing::Listing;
use super::spawned::{Launch, Mode, Spawned, private_folder};
use crate::model::{PackageSpec, Result, Snapshot};
use crate::rpc::Listener;

/// Of providers, no more are kept.
const MOST_PLUGINS: usize = 8;
const INTERPRETER: &str = "the program";

/// Keeps processes ready between the runs whose [requests](crate::automation::Request::spares) share
/// it, for one project at a time. They end when its last clone is dropped.
#[derive(Clone, Default)]
pub struct Spares {
    kept: Arc<Mutex<Kept>>,
    state: Arc<Mutex<Option<KnownState>>>,
    /// Whether no run follows the job's own two.
    is_for_one_job: bool,
}

/// The hash of a checkpoint, and what it decodes to. Its secrets are encrypted.
type KnownState = (String, Arc<Snapshot>);

#[derive(Default)]
struct Kept {
    directory: PathBuf,
    runs: u64,
    spares: Vec<Spare>,
    /// A plugin gets the engine's address as it starts, so the next run's is bound already.
    engine: Option<Listener>,
    /// What an interpreter is to load while it waits.
    modules: IndexSet<String>,
    type_checker: Option<TypeChecker>,
    listing: Option<Listing>,
}

struct Spare {
    name: String,
    ordered_by: u64,
    fingerprint: Fingerprint,
    process: Spawned,
}

struct TypeChecker {
    fingerprint: Fingerprint,
    process: Spawned,
    folder: TempDir,
}

/// When a run starts the spares for the next.
#[derive(Clone, Copy, PartialEq)]
enum Restocking {
    /// The next run follows directly.
    AtOnce,
    /// Someone has to read the result first, and it comes sooner with the processors to itself.
    AtTheEnd,
    Never,
}

/// One run's use of the spares.
pub(crate) struct Supply {
    spares: Spares,
    run: u64,
    restocking: Restocking,
    /// What the run has started, and how to start the next of each.
    orders: Mutex<Vec<(String, Option<Launch>)>>,
    /// This run's engine for plugins, and the next one's.
    addresses: Mutex<Option<(String, String)>>,
}

impl Spares {
    pub fn new() -> Self {
        Self::default()
    }

    pub(crate) fn for_one_job() -> Self {
        Self { is_for_one_job: true, ..Self::default() }
    }

    pub(crate) fn state(&self) -> Option<KnownState> {
        self.state.lock().clone()
    }

    pub(crate) fn keep_state(&self, hash: &str, snapshot: &Snapshot) {
        *self.state.lock() = Some((hash.to_owned(), Arc::new(snapshot.clone())));
    }

    /// `directory` is the program's.
    pub(crate) fn supply(&self, directory: &Path, is_preview_of_job: bool) -> Arc<Supply> {
        let mut kept = self.kept.lock();
        let run = kept.runs + 1;
        if kept.directory != directory {
            *kept = Kept { directory: directory.to_owned(), ..Kept::default() };
        }
        kept.runs = run;
        let restocking = match (is_preview_of_job, self.is_for_one_job) {
            (true, _) => Restocking::AtOnce,
            (false, false) => Restocking::AtTheEnd,
            (false, true) => Restocking::Never,
        };
        let (orders, addresses) = Default::default();
        Arc::new(Supply { spares: self.clone(), run, restocking, orders, addresses })
    }
}

impl Supply {
    /// Where this run's plugins reach the engine.
    pub async fn engine_listener(&self) -> Result<Listener> {
        let next = Listener::bind().await?;
        let next_address = next.address().to_owned();
        let kept = self.spares.kept.lock().engine.replace(next);
        let listener = match kept {
            Some(listener) => listener,
            None => Listener::bind().await?,
        };
        *self.addresses.lock() = Some((listener.address().to_owned(), next_address));
        Ok(listener)
    }

    /// Gives `launch` a process that is ready, if there is one, and orders the next run's.
    pub fn provide_plugin(&self, name: &str, launch: &mut Launch) {
        let (now, next) = self.addresses.lock().clone().unwrap_or_default();
        let order = launch.again_with(|it| if it == &*now { OsStr::new(&next) } else { it });
        self.provide(name, launch, order);
    }

    /// The same for a bootstrap that reads modules to load, and then its settings, from its input.
    pub fn provide_interpreter(&self, launch: &mut Launch) {
        let order = launch.again();
        self.provide(INTERPRETER, launch, order);
    }

    fn provide(&self, name: &str, launch: &mut Launch, order: Launch) {
        let fingerprint = Fingerprint::of(launch);
        let mut kept = self.spares.kept.lock();
        kept.spares.retain_mut(|spare| spare.process.is_alive());
        let fits = |it: &Spare| it.ordered_by != self.run && it.fingerprint == fingerprint;
        if let Some(place) = kept.spares.iter().position(fits) {
            tracing::debug!(name, "took a spare");
            launch.spare = Some(Box::new(kept.spares.remove(place).process));
        }
        let mut order = Some(order).filter(|_| self.restocking != Restocking::Never);
        if let Some(order) = order.take_if(|_| self.restocking == Restocking::AtOnce) {
            self.start(&mut kept, name, order);
        }
        self.orders.lock().push((name.to_owned(), order));
    }

    /// One that cannot be started is only missing.
    fn start(&self, kept: &mut Kept, name: &str, order: Launch) {
        let is_rival = |it: &&Spare| it.name != INTERPRETER && it.ordered_by == self.run;
        let is_interpreter = name == INTERPRETER;
        if !is_interpreter && kept.spares.iter().filter(is_rival).count() >= MOST_PLUGINS {
            return;
        }
        let fingerprint = Fingerprint::of(&order);
        let mode = if is_interpreter { Mode::Command } else { Mode::Server };
        let Ok(mut process) = Spawned::new(name, order, mode) else { return };
        if is_interpreter {
            ask_to_load(&process, "");
            kept.modules.iter().for_each(|module| ask_to_load(&process, module));
        } else {
            process.close_input();
        }
        kept.spares.push(Spare {
            name: name.to_owned(),
            ordered_by: self.run,
            fingerprint,
            process,
        });
    }

    /// Passes on a module that the running program has begun to load.
    pub fn learn(&self, module: &str) {
        let mut kept = self.spares.kept.lock();
        if kept.modules.insert(module.to_owned()) {
            for spare in kept.spares.iter().filter(|spare| spare.name == INTERPRETER) {
                ask_to_load(&spare.process, module);
            }
        }
    }

    pub(super) fn recall_packages(&self, wanted: &Listing) -> Option<Vec<PackageSpec>> {
        self.spares.kept.lock().listing.as_ref()?.answer_to(wanted)
    }

    pub(super) fn keep_packages(&self, listing: Option<Listing>) {
        self.spares.kept.lock().listing = listing;
    }

    /// Whether the program may be edited and run again.
    pub fn outlasts_job(&self) -> bool {
        !self.spares.is_for_one_job
    }

    /// For when one of them may be gone.
    pub fn forget_modules(&self) {
        self.spares.kept.lock().modules.clear();
    }

    /// The socket of a process that checks TypeScript for the program that `launch` starts.
    pub fn type_checker(&self, launch: &Launch) -> Option<PathBuf> {
        const SOCKET: &str = "types";
        let fingerprint = Fingerprint::of(launch);
        let kept = &mut self.spares.kept.lock().type_checker;
        kept.take_if(|it| it.fingerprint != fingerprint || !it.process.is_alive());
        if kept.is_none() {
            let folder = private_folder().ok()?;
            let mut server = launch.again();
            server.command.arg("serve-types").arg(folder.path().join(SOCKET));
            let process = Spawned::new("the type checker", server, Mode::Command).ok()?;
            *kept = Some(TypeChecker { fingerprint, process, folder });
        }
        Some(kept.as_ref()?.folder.path().join(SOCKET))
    }

    /// Ends the spares that the run had no use for, and starts those that it has put off.
    pub fn finish(&self) {
        let orders = std::mem::take(&mut *self.orders.lock());
        let mut kept = self.spares.kept.lock();
        // A later run has begun, and sees to its own.
        if kept.runs != self.run {
            return;
        }
        let is_superseded = |spare: &Spare| orders.iter().any(|(name, _)| *name == spare.name);
        kept.spares.retain(|spare| spare.ordered_by == self.run || !is_superseded(spare));
        for (name, order) in orders {
            if let Some(order) = order {
                self.start(&mut kept, &name, order);
            }
        }
    }
}

fn ask_to_load(interpreter: &Spawned, module: &str) {
    interpreter.write(format!("{}\n", serde_json::Value::from(module)).into_bytes());
}
