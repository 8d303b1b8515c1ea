//! A plugin whose components are written in YAML, served in this process.

mod library;

use std::collections::HashSet;
use std::path::PathBuf;
use std::sync::{Arc, OnceLock, Weak};

use async_trait::async_trait;

use self::library::Library;
use super::expr::Expr;
use super::faults::Faults;
use super::resources::Resources;
use super::template::{Body, Declaration, Template};
use super::{Scene, evaluate};
use crate::blocking;
use crate::model::{Error, NameMap, PropertyMap, Result, Urn};
use crate::plugin::{Launcher, PLUGIN_MANIFEST, Sources};
use crate::project::Project;
use crate::provider::{
    CallError, Capabilities, CheckRequest, Checked, ConstructRequest, Constructed, CreateRequest,
    DeleteRequest, Diff, DiffRequest, Live, PluginInterpreter, Provider, ReadRequest, Returned,
    UpdateRequest, ViewStep,
};
use crate::runtime::marks::{Marks, make_secret, note_dependencies};
use crate::runtime::{Monitor, Registration, ResourceKind, already_shown};

/// Clones share the run's monitor, which exists only once its providers can be started.
#[derive(Clone, Default)]
pub struct YamlPlugins {
    monitor: Arc<OnceLock<Weak<dyn Monitor>>>,
}

impl YamlPlugins {
    pub fn connect(&self, monitor: &Arc<dyn Monitor>) {
        self.monitor.get_or_init(|| Arc::downgrade(monitor));
    }
}

#[async_trait]
impl PluginInterpreter for YamlPlugins {
    async fn load(&self, sources: &Sources, launcher: &Launcher) -> Result<Arc<dyn Provider>> {
        let (manifest, folder) = (sources.root.join(PLUGIN_MANIFEST), sources.directory.clone());
        let (root, directory) = (launcher.root().to_owned(), launcher.directory().to_owned());
        let plugins = self.clone();
        blocking::run(move || {
            let project = Arc::new(Project::load(&manifest)?);
            let library = Library::read(&folder, &root)?;
            Ok(Arc::new(Components { library, project, root, directory, plugins }) as _)
        })
        .await
    }
}

struct Components {
    library: Library,
    /// The plugin's manifest, which names the packages that it uses.
    project: Arc<Project>,
    /// Of the program that uses it.
    root: PathBuf,
    directory: PathBuf,
    plugins: YamlPlugins,
}

impl Components {
    fn only_components(&self) -> Error {
        Error::other(format!("the package {} has only components", self.library.name))
    }
}

#[async_trait]
impl Provider for Components {
    async fn schema(&self) -> Result<Arc<str>> {
        Ok(self.library.schema.as_str().into())
    }

    async fn construct(&self, request: ConstructRequest<'_>) -> Result<Constructed> {
        let token = request.type_token;
        let found = self.library.components.get(token.rsplit(':').next().unwrap_or(token));
        let document =
            found.ok_or_else(|| Error::other(format!("there is no component {token}")))?;
        let monitor = self.plugins.monitor.get().and_then(Weak::upgrade);
        let monitor = &*monitor.ok_or_else(|| Error::other("the run has ended"))?;
        let mut faults = Faults::default();
        let mut template = Template::of_component(&document.root, &mut faults);
        faults.fail_if_any(document)?;

        let mut registration = Registration::new(ResourceKind::Component, token, request.name);
        registration.parent = request.parent.cloned();
        registration.options = request.options.clone();
        registration.inputs = marked_inputs(&request, &template);
        bind_inputs(&mut template, &registration.inputs);
        note_dependencies(&mut registration);
        let urn = monitor.register(registration).await.map_err(already_shown)?.urn;
        name_children(&mut template, &urn);

        let resources = Resources::new(monitor, urn.clone());
        resources.pass_on(request.options.providers.clone());
        let (project, root, directory) = (&self.project, &self.root, &self.directory);
        let scene = Scene { document, project, root, directory, info: request.run, monitor };
        let outputs = evaluate(&scene, template, faults, &resources).await?;
        Ok(Constructed { urn, outputs, dependencies: NameMap::new() })
    }

    async fn configure(&self, _: &Urn, _: &str, _: &PropertyMap) -> Result<Capabilities> {
        Ok(Capabilities::default())
    }

    async fn check(&self, _: CheckRequest<'_>) -> Result<Checked> {
        Err(self.only_components())
    }

    async fn diff(&self, _: DiffRequest<'_>) -> Result<Diff> {
        Err(self.only_components())
    }

    async fn create(&self, _: CreateRequest<'_>) -> Result<Live, CallError> {
        Err(self.only_components().into())
    }

    async fn read(&self, _: ReadRequest<'_>) -> Result<Option<Live>, CallError> {
        Err(self.only_components().into())
    }

    async fn update(&self, _: UpdateRequest<'_>) -> Result<Live, CallError> {
        Err(self.only_components().into())
    }

    async fn delete(&self, _: DeleteRequest<'_>) -> Result<Vec<ViewStep>, CallError> {
        Err(self.only_components().into())
    }

    async fn invoke(&self, _: &str, _: &PropertyMap, _: bool) -> Result<Returned> {
        Err(self.only_components())
    }
}

/// Each carries what it depends on, and is secret if the component says so.
fn marked_inputs(request: &ConstructRequest<'_>, template: &Template) -> PropertyMap {
    let mut inputs = request.inputs.clone();
    for (name, value) in &mut inputs {
        if template.settings.iter().any(|input| input.secret && input.name == *name) {
            *value = make_secret(value);
        }
        let dependencies = request.input_dependencies.get(name).into_iter().flatten();
        let marks = Marks { dependencies: dependencies.cloned().collect(), ..Marks::default() };
        *value = marks.put_on(std::mem::take(value));
    }
    inputs
}

/// Makes variables of the inputs that are given. The others stay settings, which have defaults.
fn bind_inputs(template: &mut Template, inputs: &PropertyMap) {
    let is_given = |name: &String| inputs.get(name).is_some_and(|value| !value.is_null());
    let given: Vec<_> = template.settings.extract_if(.., |input| is_given(&input.name)).collect();
    for input in given {
        let body = Body::Variable(Expr::literal(input.at, inputs[&input.name].clone()));
        template.declarations.insert(0, Declaration { name: input.name, at: input.at, body });
    }
}

/// Each name starts with the component's. Pulumi once left that out, so the bare name is an alias.
fn name_children(template: &mut Template, parent: &Urn) {
    let resources = template.declarations.iter_mut().filter_map(|it| match &mut it.body {
        Body::Resource(resource) => Some(resource),
        _ => None,
    });
    let mut resources: Vec<_> = resources.collect();
    let prefixed = |name: &str| format!("{}-{name}", parent.name());
    let taken: HashSet<_> = resources.iter().map(|resource| prefixed(&resource.name)).collect();
    for resource in &mut resources {
        let name = prefixed(&resource.name);
        let bare = std::mem::replace(&mut resource.name, name);
        resource.former_name = Some(bare).filter(|bare| !taken.contains(bare));
    }
}
