//! `runtime: yaml`, interpreted in this process.
//!
//! A [`template`] is parsed from the program's text, [`config`] joins it as variables, the
//! [`graph`] orders its declarations, [`check`] holds them against the schemas of their
//! [`packages`], and a [`scope`] evaluates them, as many at once as the graph allows.

mod check;
mod commands;
mod compiler;
mod config;
mod deploy;
mod evaluate;
mod expr;
mod faults;
mod fields;
mod fit;
mod functions;
mod graph;
mod interpolation;
mod options;
mod packages;
mod schema;
mod scope;
mod shell;
mod source;
mod template;
#[cfg(test)]
mod tests;
mod trace;
mod types;
mod untyped;
mod weight;

use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use self::compiler::Compiler;
use self::faults::Faults;
use self::graph::Graph;
use self::packages::Packages;
use self::scope::{Known, Scope};
use self::template::Template;
use super::{Monitor, Program, Registration, ResourceKind, already_shown, unless_stopped};
use crate::model::{Diagnostic, PackageSpec, ROOT_STACK_TYPE, Result, Severity};
use crate::plugin::Launcher;
use crate::project::Project;
use crate::provider::RunInfo;
use crate::yaml::Document;

pub struct YamlProgram {
    pub launcher: Launcher,
    pub project: Arc<Project>,
}

#[async_trait]
impl Program for YamlProgram {
    async fn run(
        &self,
        info: &RunInfo,
        monitor: Arc<dyn Monitor>,
        stop: CancellationToken,
    ) -> Result<()> {
        let running = async {
            let document = match Compiler::of(&self.project)? {
                Some(compiler) => compiler.run(&self.launcher, info).await?,
                None => source::read(&self.project)?,
            };
            interpret(&document, &self.project, info, &*monitor).await
        };
        unless_stopped(&stop, running).await
    }
}

/// The packages that the program uses. Of a compiled one, none is known before it runs.
pub fn required_packages(project: &Project) -> Result<Vec<PackageSpec>> {
    if Compiler::of(project)?.is_some() {
        return Ok(Vec::new());
    }
    let (document, mut faults) = (source::read(project)?, Faults::default());
    let template = Template::parse(&document.root, &mut faults);
    faults.conclude(&document)?;
    // Without config some names look undeclared. The run reports those that are.
    let graph = Graph::of(&template, &project.name, &mut faults);
    Ok(Packages::find(project)?.required(&template.tokens(&graph.order)))
}

async fn interpret(
    document: &Document,
    project: &Project,
    info: &RunInfo,
    monitor: &dyn Monitor,
) -> Result<()> {
    let mut faults = Faults::default();
    let mut template = Template::parse(&document.root, &mut faults);
    faults.conclude(document)?;

    let root = info.stack.root_urn();
    let root = Registration::new(ResourceKind::Component, ROOT_STACK_TYPE, root.name());
    let stack = monitor.register(root).await.map_err(already_shown)?.urn;

    let (directory, _) = project.program()?;
    config::bind(&mut template, info, (project.root(), &directory), &mut faults);
    let graph = Graph::of(&template, &info.stack.project, &mut faults);
    let mut packages = Packages::find(project)?;
    packages.load(&template.tokens(&graph.order), monitor, document).await?;
    check::check(&template, &graph, &packages, &mut faults);
    for warning in &faults.warnings {
        monitor.log(Diagnostic::new(Severity::Warning, None, faults::describe(document, warning)));
    }
    faults.conclude(document)?;

    let scope = Scope {
        document,
        template: &template,
        graph: &graph,
        packages: &packages,
        monitor,
        directory: &directory,
        preview: info.preview,
        stack,
        known: Known::new(&template),
    };
    scope.run().await
}
