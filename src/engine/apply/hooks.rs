//! The program's resource and error hooks.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::engine::context::RunContext;
use crate::engine::stop::Stop;
use crate::model::{Error, Resource, Result};
use crate::runtime::{ErrorCallback, Hook, HookSubject};

const MOST_ATTEMPTS: usize = 100;

#[derive(Default)]
pub struct HookRegistry {
    hooks: Mutex<HashMap<String, Hook>>,
    error_hooks: Mutex<HashMap<String, Arc<dyn ErrorCallback>>>,
}

impl HookRegistry {
    pub fn is_empty(&self) -> bool {
        self.hooks.lock().is_empty() && self.error_hooks.lock().is_empty()
    }

    pub fn add(&self, name: String, hook: Hook) -> Result<()> {
        add_once(&mut self.hooks.lock(), name, hook)
    }

    pub fn add_error_hook(&self, name: String, hook: Arc<dyn ErrorCallback>) -> Result<()> {
        add_once(&mut self.error_hooks.lock(), name, hook)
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
pub enum HookKind {
    Create,
    Update,
    Delete,
}

impl HookKind {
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

pub struct Hooks<'a> {
    pub run: &'a RunContext,
    pub registry: &'a HookRegistry,
}

impl Hooks<'_> {
    pub async fn before(
        &self,
        kind: HookKind,
        record: &Resource,
        subject: &HookSubject<'_>,
    ) -> Result<(), Stop> {
        let (before, after) = kind.hooks(record);
        // Afterwards would be too late to find out that one is missing.
        if let Some(name) =
            after.iter().find(|name| !self.registry.hooks.lock().contains_key(*name))
        {
            return Err(unregistered(name).into());
        }
        self.run_hooks(before, subject).await
    }

    /// A failure fails the run, but the step stands.
    pub async fn after(&self, kind: HookKind, record: &Resource, subject: &HookSubject<'_>) {
        if let Err(stop) = self.run_hooks(kind.hooks(record).1, subject).await {
            self.run.reporter.error(Some(subject.urn), &stop.into_error());
            self.run.halt_unless_continuing();
        }
    }

    async fn run_hooks(&self, names: &[String], subject: &HookSubject<'_>) -> Result<(), Stop> {
        for name in names {
            let hook =
                self.registry.hooks.lock().get(name).cloned().ok_or_else(|| unregistered(name))?;
            if self.run.info.preview && !hook.in_preview {
                continue;
            }
            let outcome = self.run.scheduler.unless_abandoned(hook.callback.run(subject)).await;
            if let Err(error) = outcome.ok_or(Stop::Halted)? {
                let error = Error::other(format!("the hook {name:?} failed: {error}"));
                if !hook.ignore_errors {
                    return Err(error.into());
                }
                self.run.reporter.warn(Some(subject.urn), error.message());
            }
        }
        Ok(())
    }

    /// Whether any error hook asks for another attempt.
    pub async fn on_error(
        &self,
        kind: HookKind,
        record: &Resource,
        subject: &HookSubject<'_>,
        errors: &[String],
    ) -> bool {
        let mut retry = false;
        for name in &record.resource_hooks.on_error {
            let hook = self.registry.error_hooks.lock().get(name).cloned();
            let answer = async {
                let hook = hook.ok_or_else(|| unregistered(name))?;
                let call = hook.run(subject, kind.verb(), errors);
                let answer = self.run.scheduler.unless_abandoned(call).await;
                answer.unwrap_or_else(|| Err(Stop::Halted.into_error()))
            };
            match answer.await {
                Ok(wanted) => retry |= wanted,
                Err(error) => {
                    let error = error.during(format_args!("the error hook {name:?} failed"));
                    self.run.reporter.error(Some(subject.urn), &error);
                    return false;
                }
            }
        }
        if !retry {
            return false;
        }
        let verb = kind.verb();
        let attempts = errors.len();
        let may_retry = attempts < MOST_ATTEMPTS;
        let message = if may_retry {
            format!("retrying the {verb}, as an error hook asks ({attempts}/{MOST_ATTEMPTS})")
        } else {
            format!("giving up after {attempts} attempts to {verb}")
        };
        self.run.reporter.warn(Some(subject.urn), message);
        may_retry
    }
}
