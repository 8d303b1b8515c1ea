//! `runtime: yaml`, interpreted in this process.
//!
//! A [`template`] is parsed from the program's text, [`config`] joins it as variables, the
//! [`graph`] orders its declarations, [`check`] holds them against the schemas of their
//! [`packages`], and the [`interpreter`] evaluates them, as many at once as the graph allows.

mod assignable;
mod bindings;
mod check;
mod commands;
mod compiler;
mod component;
mod config;
mod deploy;
mod evaluate;
mod expr;
mod faults;
mod fields;

mod functions;
mod graph;
pub(crate) mod interpolation;
mod interpreter;
mod invoke;
mod memory;
mod options;
mod packages;
mod resources;
mod schema;

mod shell;
mod source;
mod template;
#[cfg(test)]
mod tests;

mod types;
mod untyped;

use std::path::Path;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use self::bindings::Bindings;
use self::compiler::Compiler;
pub use self::component::YamlPlugins;
use self::evaluate::Evaluator;
use self::faults::Faults;
use self::graph::Graph;
use self::interpreter::Interpreter;
use self::memory::MemoryBudget;
pub use self::packages::ENGINE_SCHEMA;
use self::packages::Packages;
use self::resources::Resources;
use self::template::Template;
use super::{Monitor, Program, Registration, ResourceKind, already_shown, unless_stopped};
use crate::blocking;
use crate::model::{Diagnostic, PackageSpec, PropertyMap, ROOT_STACK_TYPE, Result, Severity};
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
                None => {
                    let project = self.project.clone();
                    blocking::run(move || source::read(&project, Project::take_document)).await?
                }
            };
            interpret(document, &self.project, info, &*monitor).await
        };
        unless_stopped(&stop, running).await
    }
}

/// The packages that the program uses. Of a compiled one, none is known before it runs.
pub fn required_packages(project: &Project) -> Result<Vec<PackageSpec>> {
    if Compiler::of(project)?.is_some() {
        return Ok(Vec::new());
    }
    let document = source::read(project, Project::document)?;
    let mut faults = Faults::default();
    let template = Template::parse(&document.root, &mut faults);
    faults.fail_if_any(&document)?;
    // Without config some names look undeclared. The run reports those that are.
    let graph = Graph::of(&template, &project.name, &mut faults);
    Ok(Packages::find(project)?.required(&template.tokens(&graph.order)))
}

async fn interpret(
    mut document: Document,
    project: &Arc<Project>,
    info: &RunInfo,
    monitor: &dyn Monitor,
) -> Result<()> {
    // The template is all that the run needs of the tree.
    let node = document.take_root();
    let document = &document;
    let (template, mut faults) = blocking::run(move || {
        let mut faults = Faults::default();
        (Template::parse(&node, &mut faults), faults)
    })
    .await;
    faults.fail_if_any(document)?;

    let root = info.stack.root_urn();
    let root = Registration::new(ResourceKind::Component, ROOT_STACK_TYPE, root.name());
    let stack = monitor.register(root).await.map_err(already_shown)?.urn;

    let (directory, _) = project.program()?;
    let scene =
        Scene { document, project, root: project.root(), directory: &directory, info, monitor };
    evaluate(&scene, template, faults, &Resources::new(monitor, stack)).await.map(drop)
}

/// Where a program or a component runs.
#[derive(Clone, Copy)]
struct Scene<'a> {
    document: &'a Document,
    /// Names the packages in use.
    project: &'a Arc<Project>,
    /// The folder of the stack's project file, and that of its program.
    root: &'a Path,
    directory: &'a Path,
    info: &'a RunInfo,
    monitor: &'a dyn Monitor,
}

/// Returns the outputs, each with what it depends on.
async fn evaluate<'a>(
    scene: &Scene<'a>,
    mut template: Template,
    mut faults: Faults,
    resources: &'a Resources<'a>,
) -> Result<PropertyMap> {
    let Scene { document, project, root, directory, info, monitor } = *scene;
    config::bind(&mut template, info, root, directory, &mut faults);
    let graph = Graph::of(&template, &info.stack.project, &mut faults);
    let project = project.clone();
    let mut packages = blocking::run(move || Packages::find(&project)).await?;
    packages.load(&template.tokens(&graph.order), monitor, document).await?;
    let (template, graph, packages, mut faults) = blocking::run(move || {
        check::check(&template, &graph, &packages, &mut faults);
        (template, graph, packages, faults)
    })
    .await;
    for warning in &faults.warnings {
        monitor.log(Diagnostic::new(Severity::Warning, None, faults::describe(document, warning)));
    }
    faults.fail_if_any(document)?;

    let packages = &packages;
    let bindings = &Bindings::new(document, &template, &graph);
    let memory = &MemoryBudget::new(document);
    let evaluator = Evaluator {
        document,
        packages,
        monitor,
        bindings,
        memory,
        resources,
        directory,
        preview: info.preview,
        invoked: Default::default(),
        reading: Default::default(),
    };
    let interpreter = Interpreter {
        document,
        template: &template,
        graph: &graph,
        packages,
        monitor,
        bindings,
        memory,
        resources,
        evaluator,
    };
    interpreter.run().await
}
