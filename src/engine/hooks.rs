//! The program's callbacks, and the running of its resource and error hooks.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::{Mutex, MutexGuard};

use super::run::Run;
use super::scheduler::stopped;
use crate::model::{Error, Instance, Instances, Resource, Result, Urn};
use crate::runtime::{ErrorCallback, Hook, HookSubject, InvokeTransform, Transform};

const MOST_ATTEMPTS: usize = 100;

#[derive(Default)]
pub struct Callbacks(Mutex<Registry>);

#[derive(Default)]
pub struct Registry {
    pub transforms: Vec<Arc<dyn Transform>>,
    pub invoke_transforms: Vec<Arc<dyn InvokeTransform>>,
    /// A remote component's transforms, until its provider registers it.
    pub constructing: HashMap<Urn, Vec<Arc<dyn Transform>>>,
    hooks: HashMap<String, Hook>,
    error_hooks: HashMap<String, Arc<dyn ErrorCallback>>,
}

impl Callbacks {
    pub fn lock(&self) -> MutexGuard<'_, Registry> {
        self.0.lock()
    }

    pub fn has_hooks(&self) -> bool {
        let registry = self.lock();
        !registry.hooks.is_empty() || !registry.error_hooks.is_empty()
    }

    pub fn add_hook(&self, name: String, hook: Hook) -> Result<()> {
        add_once(&mut self.lock().hooks, name, hook)
    }

    pub fn add_error_hook(&self, name: String, hook: Arc<dyn ErrorCallback>) -> Result<()> {
        add_once(&mut self.lock().error_hooks, name, hook)
    }
}

fn add_once<T>(hooks: &mut HashMap<String, T>, name: String, hook: T) -> Result<()> {
    if hooks.contains_key(&name) {
        return Err(Error::other(format!("a hook named {name:?} is already registered")));
    }
    hooks.insert(name, hook);
    Ok(())
}

fn unregistered(name: &str) -> Error {
    Error::other(format!("the hook {name:?} is not registered")).with_hint(
        "keep it in the program until the resource is gone, and destroy with --run-program",
    )
}

#[derive(Clone, Copy)]
pub enum Moment {
    Create,
    Update,
    Delete,
}

impl Moment {
    pub fn verb(self) -> &'static str {
        match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        }
    }

    /// The names of the hooks before and after it.
    fn hooks(self, record: &Resource) -> (&[String], &[String]) {
        let hooks = &record.resource_hooks;
        match self {
            Self::Create => (&hooks.before_create, &hooks.after_create),
            Self::Update => (&hooks.before_update, &hooks.after_update),
            Self::Delete => (&hooks.before_delete, &hooks.after_delete),
        }
    }
}

impl Run {
    /// A destroy without the program would otherwise stop halfway, at the first such resource.
    pub fn check_no_delete_hooks(&self, state: &Instances) -> Result<()> {
        let left_out = self.selection.left_out(state);
        let mut doomed = state.iter().filter(|(id, _)| !left_out.contains(id));
        let hooked = doomed.find_map(|(_, Instance { record, .. })| {
            let (before, after) = Moment::Delete.hooks(record);
            let is_spared = self.options.exclude_protected && record.protect;
            Some((&record.urn, before.first().or(after.first()).filter(|_| !is_spared)?))
        });
        let Some((urn, hook)) = hooked else { return Ok(()) };
        Err(Error::other(format!("{urn} has the delete hook {hook:?}, which is in the program"))
            .with_hint("destroy with --run-program"))
    }

    pub async fn before_hooks(
        &self,
        moment: Moment,
        record: &Resource,
        subject: &HookSubject<'_>,
    ) -> Result<()> {
        let (before, after) = moment.hooks(record);
        // Afterwards would be too late to find out that one is missing.
        if let Some(name) =
            after.iter().find(|name| !self.callbacks.lock().hooks.contains_key(*name))
        {
            return Err(unregistered(name));
        }
        self.run_hooks(before, subject).await
    }

    /// A failure fails the run, but the step stands.
    pub async fn after_hooks(&self, moment: Moment, record: &Resource, subject: &HookSubject<'_>) {
        if let Err(error) = self.run_hooks(moment.hooks(record).1, subject).await {
            self.reporter.error(Some(subject.urn), &error);
            if !self.options.continue_on_error {
                self.scheduler.halt();
            }
        }
    }

    async fn run_hooks(&self, names: &[String], subject: &HookSubject<'_>) -> Result<()> {
        for name in names {
            let hook =
                self.callbacks.lock().hooks.get(name).cloned().ok_or_else(|| unregistered(name))?;
            if self.info.preview && !hook.in_preview {
                continue;
            }
            let outcome = self
                .scheduler
                .unless_abandoned(hook.callback.run(subject))
                .await
                .ok_or_else(stopped)?;
            match outcome
                .map_err(|error| Error::other(format!("the hook {name:?} failed: {error}")))
            {
                Err(error) if hook.ignore_errors => {
                    self.reporter.warn(Some(subject.urn), error.message())
                }
                outcome => outcome?,
            }
        }
        Ok(())
    }

    /// Whether any error hook asks for another attempt.
    pub async fn error_hooks(
        &self,
        moment: Moment,
        record: &Resource,
        subject: &HookSubject<'_>,
        errors: &[String],
    ) -> bool {
        let mut retry = false;
        for name in &record.resource_hooks.on_error {
            let hook = self.callbacks.lock().error_hooks.get(name).cloned();
            let answer = async {
                let hook = hook.ok_or_else(|| unregistered(name))?;
                let call = hook.run(subject, moment.verb(), errors);
                self.scheduler.unless_abandoned(call).await.ok_or_else(stopped)?
            };
            match answer.await {
                Ok(wanted) => retry |= wanted,
                Err(error) => {
                    self.reporter.error(
                        Some(subject.urn),
                        &error.during(format_args!("the error hook {name:?} failed")),
                    );
                    return false;
                }
            }
        }
        let (verb, attempts) = (moment.verb(), errors.len());
        if retry && attempts >= MOST_ATTEMPTS {
            self.reporter
                .warn(Some(subject.urn), format!("giving up after {attempts} attempts to {verb}"));
            return false;
        }
        if retry {
            let message =
                format!("retrying the {verb}, as an error hook asks ({attempts}/{MOST_ATTEMPTS})");
            self.reporter.warn(Some(subject.urn), message);
        }
        retry
    }
}
