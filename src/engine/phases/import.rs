//! The `import` command: adopts existing objects, with no program and no other change.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::join_all;

use crate::engine::context::RunContext;
use crate::engine::declare::Declarer;
use crate::engine::gate::{Admission, Gatekeeper};
use crate::engine::plan::{obstacles, read_for_import, seed_for};
use crate::engine::program::{DefaultProviders, Goal, package_of};
use crate::engine::providers::{Handler, InUse, Providers, invalid_inputs};
use crate::engine::state::SharedState;
use crate::engine::stop::Stop;
use crate::model::{Action, Error, ImportSpec, NotApplied, Op, Resource, Result, Step, Urn};

pub struct Importer<'a> {
    pub run: &'a RunContext,
    pub state: &'a SharedState,
    pub providers: &'a Providers,
    pub gatekeeper: &'a Gatekeeper<'a>,
    pub declarer: &'a Declarer<'a>,
    pub defaults: &'a DefaultProviders<'a>,
}

impl Importer<'_> {
    pub async fn import_all(&self, specs: &[ImportSpec]) -> Result<(), Stop> {
        let root = self.root().await?;
        let urn_of = |spec: &ImportSpec| {
            self.run.info.stack.urn(spec.parent.as_ref(), &spec.type_token, &spec.name)
        };
        let mut seen = HashSet::new();
        for urn in specs.iter().map(urn_of) {
            if self.state.read().ledger.live(&urn).is_some() || !seen.insert(urn.clone()) {
                return Err(Error::other(format!("resource {urn} already exists"))
                    .with_hint("import it under another name")
                    .into());
            }
        }
        let in_use = InUse::of(&self.state.read().ledger);
        // In waves, so that a parent is there before its children.
        let mut waiting: Vec<_> = specs.iter().collect();
        while let Some(&first) = waiting.first() {
            let is_in_state = |urn: &Urn| self.state.read().ledger.live(urn).is_some();
            let ready: Vec<_> = waiting
                .extract_if(.., |spec| spec.parent.as_ref().is_none_or(is_in_state))
                .collect();
            if ready.is_empty()
                && let Some(parent) = &first.parent
            {
                let problem = format!("the parent {parent} of {} is not in the state", first.name);
                return Err(Error::other(problem).into());
            }
            let imports = ready.into_iter().map(|spec| async {
                let urn = urn_of(spec);
                let imported = self.import_one(urn.clone(), spec, &root, &in_use).await;
                imported.map_err(|stop| self.run.abort(Some(&urn), stop))
            });
            join_all(imports).await.into_iter().collect::<Result<(), Stop>>()?;
        }
        Ok(())
    }

    /// The stack's own resource, which is declared if the state has none.
    async fn root(&self) -> Result<Urn, Stop> {
        for (_, instance) in self.state.read().ledger.graph().iter() {
            if instance.record.urn.is_root_stack() {
                return Ok(instance.record.urn.clone());
            }
        }
        let root = Resource::new(self.run.info.stack.root_urn());
        Ok(self.declarer.declare(Goal::new(root)).await?.urn)
    }

    async fn import_one(
        &self,
        urn: Urn,
        spec: &ImportSpec,
        root: &Urn,
        in_use: &InUse,
    ) -> Result<(), Stop> {
        let parent = Some(spec.parent.as_ref().unwrap_or(root).clone());
        let mut record = Resource {
            custom: !spec.id.is_empty(),
            parent,
            protect: spec.protect,
            ..Resource::new(urn.clone())
        };
        if let Some(kept) = &spec.kept {
            record = self.place_kept(kept, record);
        }
        if record.is_cloud_object()
            && let Some(provider) = &spec.provider
        {
            let ledger = &self.state.read().ledger;
            let missing = || Error::other(format!("the provider {provider} is not in the state"));
            let known = ledger.live(provider).and_then(|id| ledger.record(id));
            let known = known.filter(|known| known.is_provider()).ok_or_else(missing)?;
            record.provider = Some(known.as_provider_ref());
        } else if record.is_cloud_object() {
            let mut package = spec.package.clone();
            if package.plugin.is_empty() {
                package.plugin = package_of(&spec.type_token).to_owned();
            }
            let package = in_use.complete(&spec.type_token, package);
            record.provider = Some(match in_use.default_for(&package) {
                Some(known) => {
                    self.defaults.check_allowed(package.package())?;
                    known
                }
                None => self.defaults.get(package).await?,
            });
        }
        let links = self.state.link(&mut record);
        let handler = Handler::of(&record, &links, self.providers);
        let handler = self.run.scheduler.unless_halted(handler).await??;
        if spec.kept.is_some()
            && let Some(configured) = handler.configured()
        {
            record = self.read_kept(configured, &record).await?;
        } else if let Some(configured) = handler.configured() {
            let known = spec.known_outputs.as_ref();
            record = read_for_import(self.run, configured, &record, &spec.id, known).await?;
            self.check_imported(&handler, &mut record, &spec.properties).await?;
        }
        let record = Arc::new(record);
        let step = Step {
            old: Some(record.clone()),
            new: Some(record.clone()),
            provider_settings: handler.provider_settings(),
            ..Step::new(urn, Action::Import)
        };
        self.state.claim_size(&step)?;
        let step = self.run.reporter.planned(step);
        // A kept record is the outcome of the pending create.
        let admission = if self.state.has_pending_create(step.urn()) && spec.kept.is_none() {
            obstacles::report_pending_create(self.run, step.urn(), step.urn());
            Admission::LeftOut(NotApplied::PendingCreate(step.urn().clone()))
        } else {
            self.gatekeeper.admit(&step, None).await?
        };
        match admission {
            Admission::LeftOut(why) => self.run.reporter.not_applied(&step, why),
            Admission::Run(_) => {
                let create = self.own_pending_create(&record.urn);
                self.state.update(|tables| {
                    if let Some(create) = create {
                        tables.ledger.end(create);
                    }
                    tables.add(None, record.clone(), &links)
                });
                self.run.reporter.passed(&step, Op::Import, Some(record));
            }
        }
        Ok(())
    }

    /// Keeps the chosen inputs. The object exists as it is, so a failed check is only a warning.
    async fn check_imported(
        &self,
        handler: &Handler,
        record: &mut Resource,
        chosen: &[String],
    ) -> Result<(), Stop> {
        let all = record.inputs.clone();
        record.inputs.retain(|key, _| chosen.is_empty() || chosen.contains(key));
        let seed = seed_for(self.gatekeeper.gate, &record.urn)?;
        let check = handler.check(&record.urn, &all, &record.inputs, &seed, None);
        let checked = self.run.scheduler.query(check).await?;
        if !checked.failures.is_empty() {
            self.run.reporter.warn(Some(&record.urn), invalid_inputs(&checked.failures).message());
        }
        Ok(())
    }
}
