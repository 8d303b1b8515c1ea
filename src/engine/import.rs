//! The `import` command: adopts existing objects, with no program and no other change.

use std::collections::HashSet;
use std::sync::Arc;

use futures::future::join_all;

use super::ImportSpec;
use super::admission::Admission;
use super::goal::{Goal, package_of};
use super::handler::{Handler, invalid_inputs};
use super::providers::InUse;
use super::run::Run;
use crate::model::{Action, Error, NotApplied, Op, Resource, Result, Step, Urn};

impl Run {
    pub async fn import_all(&self, specs: &[ImportSpec]) -> Result<()> {
        let existing = self
            .books()
            .ledger
            .graph()
            .iter()
            .map(|(_, i)| i.record.urn.clone())
            .find(Urn::is_root_stack);
        let root = match existing {
            Some(root) => root,
            None => self.declare(Goal::new(Resource::new(self.info.stack.root_urn()))).await?.urn,
        };
        let urn_of = |spec: &ImportSpec| {
            self.info.stack.urn(spec.parent.as_ref(), &spec.type_token, &spec.name)
        };
        let mut seen = HashSet::new();
        for urn in specs.iter().map(urn_of) {
            if self.books().ledger.live(&urn).is_some() || !seen.insert(urn.clone()) {
                return Err(Error::other(format!("resource {urn} already exists"))
                    .with_hint("import it under another name"));
            }
        }
        let providers = InUse::of(&self.books().ledger);
        // In waves, so that a parent is there before its children.
        let mut waiting: Vec<_> = specs.iter().collect();
        while let Some(&first) = waiting.first() {
            let is_in_state = |urn: &Urn| self.books().ledger.live(urn).is_some();
            let ready: Vec<_> = waiting
                .extract_if(.., |spec| spec.parent.as_ref().is_none_or(is_in_state))
                .collect();
            if let Some(parent) = first.parent.as_ref().filter(|_| ready.is_empty()) {
                return Err(Error::other(format!(
                    "the parent {parent} of {} is not in the state",
                    first.name
                )));
            }
            let imports = ready.into_iter().map(|spec| async {
                let urn = urn_of(spec);
                self.import_one(urn.clone(), spec, &root, &providers)
                    .await
                    .map_err(|error| self.abort(Some(&urn), &error))
            });
            join_all(imports).await.into_iter().collect::<Result<()>>()?;
        }
        Ok(())
    }

    async fn import_one(
        &self,
        urn: Urn,
        spec: &ImportSpec,
        root: &Urn,
        providers: &InUse,
    ) -> Result<()> {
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
        if let Some(provider) = spec.provider.as_ref().filter(|_| record.is_cloud_object()) {
            let ledger = &self.books().ledger;
            let known = ledger
                .live(provider)
                .and_then(|id| ledger.record(id))
                .filter(|known| known.is_provider());
            let known = known.ok_or_else(|| {
                Error::other(format!("the provider {provider} is not in the state"))
            })?;
            record.provider = Some(known.as_provider_ref());
        } else if record.is_cloud_object() {
            let mut package = spec.package.clone();
            if package.plugin.is_empty() {
                package.plugin = package_of(&spec.type_token).to_owned();
            }
            let package = providers.complete(&spec.type_token, package);
            record.provider = Some(match providers.default_for(&package) {
                Some(known) => {
                    self.check_default_is_allowed(package.package())?;
                    known
                }
                None => self.default_provider(package).await?,
            });
        }
        let links = self.link(&mut record);
        let handler = self.handler(&record, &links).await?;
        if let (Some(session), Some(_)) = (handler.session(), &spec.kept) {
            record = self.read_kept(session, &record).await?;
        } else if let Some(session) = handler.session() {
            record = self.import(session, &record, &spec.id, spec.known_outputs.as_ref()).await?;
            self.check_imported(&handler, &mut record, &spec.properties).await?;
        }
        let record = Arc::new(record);
        let step = Step {
            old: Some(record.clone()),
            new: Some(record.clone()),
            provider_settings: handler.provider_settings(),
            ..Step::new(urn, Action::Import)
        };
        self.claim_room(&step)?;
        let step = self.reporter.planned(step);
        let admission = match self.pending_create_of(step.urn()) {
            // A kept record is the outcome of that create.
            Some(pending) if spec.kept.is_none() => {
                self.report_pending_create(step.urn(), &pending);
                Admission::LeftOut(NotApplied::PendingCreate(pending))
            }
            _ => self.admit(&step, None).await?,
        };
        match admission {
            Admission::LeftOut(why) => self.reporter.not_applied(&step, why),
            Admission::Run(_) => {
                let create = self.own_pending_create(&record.urn);
                self.note(|books| {
                    create.into_iter().for_each(|create| books.ledger.end(create));
                    books.add(None, record.clone(), &links)
                });
                self.reporter.passed(&step, Op::Import, Some(record));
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
    ) -> Result<()> {
        let all = record.inputs.clone();
        record.inputs.retain(|key, _| chosen.is_empty() || chosen.contains(key));
        let seed = self.seed(&record.urn)?;
        let checked = self
            .scheduler
            .query(handler.check(&record.urn, &all, &record.inputs, &seed, None))
            .await?;
        if !checked.failures.is_empty() {
            self.reporter.warn(Some(&record.urn), invalid_inputs(&checked.failures).message());
        }
        Ok(())
    }
}
