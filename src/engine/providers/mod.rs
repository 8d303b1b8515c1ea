//! The running provider behind each provider resource. One is started and configured on first use.

mod builtin;
mod handle;
mod handler;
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
pub use self::handle::ConfiguredProvider;
pub use self::handler::{Handler, invalid_inputs};
pub use self::in_use::InUse;
use self::undecrypted::Undecrypted;
use super::StackReader;
use super::reporter::Reporter;
use super::state::SharedState;
use super::stop::Stop;
use crate::model::{Error, InstanceId, PackageSpec, Resource, Result, Urn, Value};
use crate::provider::{Provider, ProviderHost};

/// A provider without its create, update and delete.
#[derive(Clone)]
pub struct ProviderHandle(Arc<dyn Provider>);

pub struct Providers {
    host: Arc<dyn ProviderHost>,
    builtin: Arc<dyn Provider>,
    pub undecrypted: Arc<Undecrypted>,
    packages: Vec<PackageSpec>,
    state: Arc<SharedState>,
    running: Mutex<Running>,
}

type Shared<T, E = Error> = Arc<OnceCell<Result<T, E>>>;

#[derive(Default)]
struct Running {
    slots: HashMap<InstanceId, Arc<Slot>>,
    processes: Vec<Arc<dyn Provider>>,
    /// Started to be asked for a schema, and free for the first provider of that package.
    spares: HashMap<PackageSpec, Arc<dyn Provider>>,
    schemas: HashMap<PackageSpec, Shared<Arc<str>>>,
    defaults: HashMap<Urn, Shared<(), Stop>>,
}

pub struct Slot {
    pub record: Arc<Resource>,
    process: OnceCell<Result<ProviderHandle>>,
    configured: OnceCell<Result<ConfiguredProvider>>,
}

impl Providers {
    pub fn new(
        host: Arc<dyn ProviderHost>,
        packages: Vec<PackageSpec>,
        stacks: Arc<dyn StackReader>,
        reporter: Arc<Reporter>,
        state: Arc<SharedState>,
    ) -> Self {
        let undecrypted = Arc::new(Undecrypted::default());
        let builtin =
            Arc::new(builtin::Builtin { stacks, reporter, undecrypted: undecrypted.clone() });
        Self { host, builtin, undecrypted, packages, state, running: Mutex::default() }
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
    pub async fn launch_for(&self, provider: &Resource) -> Result<ProviderHandle> {
        let (package, environment) = settings::plugin_of(provider)?;
        self.launch(&package, &environment).await.map(ProviderHandle)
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
    pub fn install(&self, id: InstanceId, record: Arc<Resource>, process: ProviderHandle) {
        let slot = Slot {
            record,
            process: OnceCell::new_with(Some(Ok(process))),
            configured: OnceCell::new(),
        };
        self.running().slots.insert(id, Arc::new(slot));
    }

    /// Holds the outcome of declaring a default provider, which happens once.
    pub fn default_declaration(&self, urn: &Urn) -> Shared<(), Stop> {
        self.running().defaults.entry(urn.clone()).or_default().clone()
    }

    /// The slot of a provider instance: the installed one, or else one made from its record.
    pub fn slot(&self, id: Option<InstanceId>) -> Result<Arc<Slot>> {
        let missing = || Error::other("its provider is neither registered nor in the state");
        let id = id.ok_or_else(missing)?;
        let tables = self.state.read();
        match self.running().slots.entry(id) {
            Entry::Occupied(slot) => Ok(slot.get().clone()),
            Entry::Vacant(free) => {
                let record = tables.ledger.record(id).ok_or_else(missing)?.clone();
                let slot = Slot { record, process: OnceCell::new(), configured: OnceCell::new() };
                Ok(free.insert(Arc::new(slot)).clone())
            }
        }
    }

    /// The slot of the provider that a recorded resource names.
    pub fn slot_for(&self, resource: InstanceId) -> Result<Arc<Slot>> {
        let provider = {
            let ledger = &self.state.read().ledger;
            ledger.record(resource).and_then(|record| ledger.provider_of(record))
        };
        self.slot(provider)
    }

    pub async fn configured_for(&self, resource: InstanceId) -> Result<ConfiguredProvider> {
        let slot = self.slot_for(resource)?;
        self.configured(&slot).await
    }

    pub async fn process(&self, slot: &Slot) -> Result<ProviderHandle> {
        slot.process.get_or_init(|| self.launch_for(&slot.record)).await.clone()
    }

    pub async fn configured(&self, slot: &Slot) -> Result<ConfiguredProvider> {
        let configure = || async {
            let record = slot.record.clone();
            if record.inputs.values().any(Value::contains_unknown) {
                let provider = ProviderHandle(Arc::new(unconfigured::Unconfigured));
                return Ok(ConfiguredProvider {
                    provider,
                    record,
                    supports_autonaming: false,
                    unknown: true,
                });
            }
            let provider = self.process(slot).await?;
            let settings = settings::without_internal(&record.inputs);
            let capabilities = provider.0.configure(&record.urn, &record.id, &settings).await?;
            Ok(ConfiguredProvider {
                provider,
                record,
                supports_autonaming: capabilities.autonaming,
                unknown: false,
            })
        };
        slot.configured.get_or_init(configure).await.clone()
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
