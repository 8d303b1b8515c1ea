//! A running program: evaluates each declaration as soon as those that it needs have values.

use std::collections::{BTreeMap, HashMap};
use std::fmt::Display;
use std::path::Path;
use std::sync::atomic::AtomicUsize;
use std::sync::{Arc, OnceLock};

use futures::StreamExt;
use futures::stream::FuturesUnordered;
use tokio::sync::{Mutex, OnceCell};

use super::expr::Expr;
use super::graph::Graph;
use super::packages::Packages;
use super::schema::ResourceSpec;
use super::template::{Body, Template};
use super::types::Type;
use crate::model::{Context, Error, ErrorKind, PropertyMap, ProviderRef, Result, Urn, Value};
use crate::project::check_pulumi_version;
use crate::runtime::marks::{Marks, without_nulls};
use crate::runtime::{Monitor, already_shown};
use crate::yaml::{Document, Position};

pub struct Scope<'a> {
    pub document: &'a Document,
    pub template: &'a Template,
    pub graph: &'a Graph,
    pub packages: &'a Packages,
    pub monitor: &'a dyn Monitor,
    pub directory: &'a Path,
    pub preview: bool,
    pub stack: Urn,
    pub known: Known,
}

/// What the run has found out so far.
#[derive(Default)]
pub struct Known {
    /// By declaration, with all marks lifted to the top. A resource is a [`Value::Reference`].
    pub values: Vec<OnceLock<(Value, Marks)>>,
    pub resources: Mutex<HashMap<Urn, Arc<Deployed>>>,
    /// Those that `fn::stackReference` has read, by name.
    pub stacks: Mutex<HashMap<String, Arc<OnceCell<Value>>>>,
    /// What each `fn::invoke` gave, by its address, since a command is evaluated twice.
    pub invoked: Mutex<HashMap<usize, Value>>,
    /// By declaration, once a command has asked.
    pub uses_outputs: OnceLock<Vec<bool>>,
    /// The bytes of all values that are in memory.
    pub weight: AtomicUsize,
    /// The first breach of a limit, which ends the program at once.
    pub excess: OnceLock<Error>,
    /// Held while a file is read, so that each is weighed before the next is read.
    pub reading: Mutex<()>,
}

/// A resource, as expressions and its children see it.
#[derive(Default)]
pub struct Deployed {
    pub outputs: PropertyMap,
    /// It has not been created, or not in full, so an absent output may yet appear.
    pub is_incomplete: bool,
    pub spec: Arc<ResourceSpec>,
    /// What its children inherit, by package.
    pub providers: BTreeMap<String, ProviderRef>,
}

impl Deployed {
    pub fn output(&self, key: &str, preview: bool) -> &Value {
        let may_appear = self.is_incomplete || preview && self.spec.properties.contains_key(key);
        self.outputs.get(key).unwrap_or(if may_appear { &Value::Unknown } else { &Value::Null })
    }
}

impl Known {
    pub fn new(template: &Template) -> Self {
        let values = template.declarations.iter().map(|_| OnceLock::new()).collect();
        Self { values, ..Self::default() }
    }
}

impl Scope<'_> {
    pub async fn run(&self) -> Result<()> {
        if let Some(expr) = &self.template.required_version {
            self.require_version(expr).await?;
        }
        self.declare_all().await?;
        let mut outputs = PropertyMap::new();
        for (name, expr) in &self.template.outputs {
            let mut marks = Marks::default();
            let plain = marks.strip(&self.evaluate_as(expr, &Type::Any).await?);
            let mut scales = self.scales_for_sending();
            scales.add(&plain, expr.at)?;
            scales.keep();
            let is_absent = plain.is_null() && !marks.secret && marks.dependencies.is_empty();
            marks.dependencies.clear();
            if !is_absent {
                outputs.insert(name.clone(), marks.put_on(without_nulls(&plain)));
            }
        }
        self.monitor.register_outputs(self.stack.clone(), outputs).await.map_err(already_shown)
    }

    /// This comes before any resource, so it can use config and variables only.
    async fn require_version(&self, expr: &Expr) -> Result<()> {
        let mut is_needed = vec![false; self.graph.needs.len()];
        expr.for_each_name(&mut |name, _| {
            if let Some(index) = self.graph.find(name) {
                is_needed[index] = true;
            }
        });
        for &index in self.graph.order.iter().rev() {
            if is_needed[index] {
                self.graph.needs[index].iter().for_each(|need| is_needed[*need] = true);
            }
        }
        for &index in self.graph.order.iter().filter(|index| is_needed[**index]) {
            if let Body::Resource(_) = self.template.declarations[index].body {
                return Err(self.fault(expr.at, "`requiredVersion` cannot depend on a resource"));
            }
            self.declare(index).await?;
        }
        let range = self.option("requiredVersion", expr).await?.text()?;
        check_pulumi_version(&range).with_context(|| self.fault(expr.at, "`requiredVersion`"))
    }

    /// A mistake in the program stops anything more from starting. A resource that failed stops
    /// only what needs it, because the engine decides whether the run goes on.
    async fn declare_all(&self) -> Result<()> {
        let needs = &self.graph.needs;
        let mut waiting_for: Vec<usize> = needs.iter().map(Vec::len).collect();
        let mut needed_by = vec![Vec::new(); needs.len()];
        for (index, needs) in needs.iter().enumerate() {
            needs.iter().for_each(|need| needed_by[*need].push(index));
        }
        let start = |index| async move { self.declare(index).await.map(|()| index) };
        let ready = (0..needs.len()).filter(|index| needs[*index].is_empty());
        let mut running: FuturesUnordered<_> = ready.map(start).collect();
        let (mut mistake, mut failure) = (None, None);
        while let Some(outcome) = running.next().await {
            match outcome {
                Ok(done) => {
                    for &next in &needed_by[done] {
                        waiting_for[next] -= 1;
                        if waiting_for[next] == 0 && mistake.is_none() {
                            running.push(start(next));
                        }
                    }
                }
                Err(error) if self.known.excess.get().is_some() => return Err(error),
                Err(error) if error.kind() == ErrorKind::Reported => failure = Some(error),
                Err(error) => mistake = mistake.or(Some(error)),
            }
        }
        mistake.or(failure).map_or(Ok(()), Err)
    }

    async fn declare(&self, index: usize) -> Result<()> {
        let declaration = &self.template.declarations[index];
        let value = match &declaration.body {
            Body::Variable(expr) => self.evaluate(expr).await?,
            Body::Resource(resource) => Box::pin(self.deploy(declaration, resource)).await?,
        };
        let mut scales = self.scales();
        scales.add(&value, declaration.at)?;
        scales.keep();
        let mut marks = Marks::default();
        let plain = marks.strip(&value);
        self.known.values[index].get_or_init(|| (plain, marks));
        Ok(())
    }

    pub fn fault(&self, at: Position, message: impl Display) -> Error {
        self.document.error(at, message)
    }
}
