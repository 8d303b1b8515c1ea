//! A running program: evaluates each declaration as soon as those that it needs have values.

use std::collections::VecDeque;

use super::bindings::Bindings;
use super::evaluate::Evaluator;
use super::expr::Expr;
use super::graph::Graph;
use super::memory::MemoryBudget;
use super::packages::Packages;
use super::resources::Resources;
use super::template::{Body, Template};
use super::types::Type;
use crate::model::{Context, ErrorKind, PropertyMap, Result, Value};
use crate::project::check_pulumi_version;
use crate::runtime::marks::{Marks, without_nulls};
use crate::runtime::{Monitor, already_shown};
use crate::window::Window;
use crate::yaml::Document;

pub struct Interpreter<'a> {
    pub document: &'a Document,
    pub template: &'a Template,
    pub graph: &'a Graph,
    pub packages: &'a Packages,
    pub monitor: &'a dyn Monitor,
    pub bindings: &'a Bindings<'a>,
    pub memory: &'a MemoryBudget<'a>,
    pub resources: &'a Resources<'a>,
    pub evaluator: Evaluator<'a>,
}

impl Interpreter<'_> {
    /// Returns the outputs, each with what it depends on.
    pub async fn run(&self) -> Result<PropertyMap> {
        if let Some(expr) = &self.template.required_version {
            self.require_version(expr).await?;
        }
        self.declare_all().await?;
        let mut outputs = PropertyMap::new();
        for (name, expr) in &self.template.outputs {
            let mut marks = Marks::default();
            let plain = marks.strip(&self.evaluator.evaluate_as(expr, &Type::Any).await?);
            self.memory.reserve_for_sending().keep(&plain, expr.at)?;
            let is_absent = plain.is_null() && !marks.secret && marks.dependencies.is_empty();
            if !is_absent {
                outputs.insert(name.clone(), marks.put_on(without_nulls(&plain)));
            }
        }
        let plain = |(name, value): (&String, &Value)| {
            (name.clone(), value.without_output_values(&mut Vec::new()))
        };
        let owner = self.resources.owner.clone();
        let registered = self.monitor.register_outputs(owner, outputs.iter().map(plain).collect());
        registered.await.map_err(already_shown)?;
        Ok(outputs)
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
                for &need in &self.graph.needs[index] {
                    is_needed[need] = true;
                }
            }
        }
        for &index in self.graph.order.iter().filter(|index| is_needed[**index]) {
            if let Body::Resource(_) = self.template.declarations[index].body {
                return Err(self
                    .document
                    .error(expr.at, "`requiredVersion` cannot depend on a resource"));
            }
            self.declare(index).await?;
        }
        let range = self.evaluator.option("requiredVersion", expr).await?.text()?;
        check_pulumi_version(&range)
            .with_context(|| self.document.error(expr.at, "`requiredVersion`"))
    }

    /// A mistake in the program stops anything more from starting. A resource that failed stops
    /// only what needs it, because the engine decides whether the run goes on.
    async fn declare_all(&self) -> Result<()> {
        let needs = &self.graph.needs;
        let mut waiting_for: Vec<usize> = needs.iter().map(Vec::len).collect();
        let mut needed_by = vec![Vec::new(); needs.len()];
        for (index, needs) in needs.iter().enumerate() {
            for &need in needs {
                needed_by[need].push(index);
            }
        }
        let start = |index| async move { self.declare(index).await.map(|()| index) };
        let mut ready: VecDeque<_> = (0..needs.len()).filter(|it| needs[*it].is_empty()).collect();
        let mut running = Window::new();
        let mut mistake = None;
        let mut failure = None;
        while let Some(outcome) = running.next(|| ready.pop_front().map(start)).await {
            match outcome {
                Ok(done) => {
                    for &next in &needed_by[done] {
                        waiting_for[next] -= 1;
                        if waiting_for[next] == 0 {
                            ready.push_back(next);
                        }
                    }
                }
                Err(error) if self.memory.is_exceeded() => return Err(error),
                Err(error) if error.kind() == ErrorKind::Reported => failure = Some(error),
                Err(error) => mistake = mistake.or(Some(error)),
            }
            if mistake.is_some() {
                ready.clear();
            }
        }
        mistake.or(failure).map_or(Ok(()), Err)
    }

    async fn declare(&self, index: usize) -> Result<()> {
        let declaration = &self.template.declarations[index];
        let value = match &declaration.body {
            Body::Variable(expr) => self.evaluator.evaluate(expr).await?,
            Body::Resource(resource) => Box::pin(self.deploy(declaration, resource)).await?,
        };
        self.memory.reserve().keep(&value, declaration.at)?;
        self.bindings.set(index, &value);
        Ok(())
    }
}
