//! The running provider behind each provider resource. One is started and configured on first use.

mod builtin;
mod defaults;
mod in_use;
pub mod settings;
mod unconfigured;
mod undecrypted;

use std::collections::hash_map::Entry;
use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use futures::future::join_all;
use parking_lot::{Mutex, MutexGuard};
use tokio::sync::OnceCell;

pub use self::builtin::{GET_RESOURCE, PACKAGE as BUILTIN_PACKAGE};
pub use self::in_use::InUse;
use super::StackReader;
use super::reporter::Reporter;
use crate::model::{InstanceId, PackageSpec, Resource, Result, Urn, Value};
use crate::provider::{Provider, ProviderHost};

/// A provider that is ready for calls.
#[derive(Clone)]
pub struct Session {
    pub provider: Arc<dyn Provider>,
    /// With the inputs that it was configured from.
    pub record: Arc<Resource>,
    pub supports_autonaming: bool,
    /// Its settings hold unknowns, so `provider` only pretends.
    pub unknown: bool,
}

pub struct Providers {
    host: Arc<dyn ProviderHost>,
    builtin: Arc<dyn Provider>,
    pub undecrypted: Arc<undecrypted::Undecrypted>,
    packages: Vec<PackageSpec>,
    running: Mutex<Running>,
}

type Shared<T> = Arc<OnceCell<Result<T>>>;

#[derive(Default)]
struct Running {
    slots: HashMap<InstanceId, Arc<Slot>>,
    processes: Vec<Arc<dyn Provider>>,
    /// Started to be asked for a schema, and free for the first provider of that package.
    spares: HashMap<PackageSpec, Arc<dyn Provider>>,
    schemas: HashMap<PackageSpec, Shared<Arc<str>>>,
    defaults: HashMap<Urn, Shared<()>>,
}

pub struct Slot {
    pub record: Arc<Resource>,
    process: OnceCell<Result<Arc<dyn Provider>>>,
    session: OnceCell<Result<Session>>,
}

impl Providers {
    pub fn new(
        host: Arc<dyn ProviderHost>,
        packages: Vec<PackageSpec>,
        stacks: Arc<dyn StackReader>,
        reporter: Arc<Reporter>,
    ) -> Self {
        let undecrypted = Arc::new(undecrypted::Undecrypted::default());
        let builtin =
            Arc::new(builtin::Builtin { stacks, reporter, undecrypted: undecrypted.clone() });
        Self { host, builtin, undecrypted, packages, running: Mutex::default() }
    }

    fn running(&self) -> MutexGuard<'_, Running> {
        self.running.lock()
    }

    /// Fills in what the program left open from the project's packages.
    pub fn complete(&self, mut package: PackageSpec) -> PackageSpec {
        if let Some(known) = self.packages.iter().find(|known| known.package() == package.package())
            && package.parameterization.is_none()
        {
            if package.version.is_none() || package.version.as_deref() == known.package_version() {
                return PackageSpec {
                    download_url: package.download_url.or(known.download_url.clone()),
                    ..known.clone()
                };
            }
            if known.parameterization.is_none() {
                package.download_url = package.download_url.or(known.download_url.clone());
            }
        }
        package
    }

    /// A process for this provider resource, not yet configured.
    pub async fn launch_for(&self, provider: &Resource) -> Result<Arc<dyn Provider>> {
        let (package, environment) = settings::plugin_of(provider)?;
        self.launch(&package, &environment).await
    }

    async fn launch(
        &self,
        package: &PackageSpec,
        environment: &BTreeMap<String, String>,
    ) -> Result<Arc<dyn Provider>> {
        if package.plugin == BUILTIN_PACKAGE {
            return Ok(self.builtin.clone());
        }
        if environment.is_empty()
            && let Some(spare) = self.running().spares.remove(package)
        {
            return Ok(spare);
        }
        let process = self.host.launch(package, environment).await?;
        self.running().processes.push(process.clone());
        Ok(process)
    }

    pub async fn schema(&self, package: &PackageSpec) -> Result<Arc<str>> {
        let package = self.complete(package.clone());
        let schema = self.running().schemas.entry(package.clone()).or_default().clone();
        let fetch = || async {
            let process = self.launch(&package, &BTreeMap::new()).await?;
            let schema = process.schema().await;
            self.running().spares.insert(package.clone(), process);
            schema
        };
        schema.get_or_init(fetch).await.clone()
    }

    /// Makes `process`, with the settings in `record`, the provider behind an instance.
    pub fn install(&self, id: InstanceId, record: Arc<Resource>, process: Arc<dyn Provider>) {
        let slot = Slot {
            record,
            process: OnceCell::new_with(Some(Ok(process))),
            session: OnceCell::new(),
        };
        self.running().slots.insert(id, Arc::new(slot));
    }

    /// The slot of an instance: the installed one, or else one made from its `recorded` state.
    pub fn slot(&self, id: InstanceId, recorded: Option<Arc<Resource>>) -> Option<Arc<Slot>> {
        Some(match self.running().slots.entry(id) {
            Entry::Occupied(slot) => slot.get().clone(),
            Entry::Vacant(free) => {
                let (process, session) = Default::default();
                free.insert(Arc::new(Slot { record: recorded?, process, session })).clone()
            }
        })
    }

    pub async fn process(&self, slot: &Slot) -> Result<Arc<dyn Provider>> {
        slot.process.get_or_init(|| self.launch_for(&slot.record)).await.clone()
    }

    pub async fn session(&self, slot: &Slot) -> Result<Session> {
        let configure = || async {
            let record = slot.record.clone();
            if record.inputs.values().any(Value::contains_unknown) {
                let provider = Arc::new(unconfigured::Unconfigured);
                return Ok(Session { provider, record, supports_autonaming: false, unknown: true });
            }
            let provider = self.process(slot).await?;
            let settings = settings::without_internal(&record.inputs);
            let capabilities = provider.configure(&record.urn, &record.id, &settings).await?;
            Ok(Session {
                provider,
                record,
                supports_autonaming: capabilities.autonaming,
                unknown: false,
            })
        };
        slot.session.get_or_init(configure).await.clone()
    }

    pub async fn cancel(&self) {
        let processes = self.running().processes.clone();
        join_all(processes.iter().map(|process| process.cancel())).await;
    }

    pub async fn close(&self) {
        let Running { processes, .. } = std::mem::take(&mut *self.running());
        join_all(processes.iter().map(|process| process.close())).await;
    }
}
