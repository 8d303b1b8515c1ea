//! A project's packages: their schemas, their SDKs, and mappings to Terraform providers.

mod schemas;
mod source;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use futures::FutureExt;
use futures::future::BoxFuture;
use serde_json::Value as Json;

use crate::blocking;
use crate::codegen::sdk_folder::{self, AddedPackage};
use crate::codegen::{self, Language, Sdk};
use crate::model::{Context, Error, ErrorKind, Event, PackageSpec, Result, Scrubber};
use crate::plugin::{Launcher, PLUGIN_MANIFEST, Sources};
use crate::project::{Home, PackageSource, Project, SHARED, write_atomically};
use crate::provider::Provider;
use crate::provider::terraform::{self, Coverage, Mapping, PinSource, Published};
use crate::runtime;

/// Needs no backend, and for schemas and SDKs no project either.
///
/// A package is named by a `source` and `parameters`, as on the command line: `terraform-provider`
/// with `hashicorp/random 3.9.0`, a plugin as `command@1.0.0`, a folder, a git repository, a file
/// with a schema, or one of the project's packages.
pub struct Packages {
    launcher: Launcher,
    /// What a relative path starts from.
    directory: PathBuf,
    /// Where a plugin that is named by its name is downloaded from.
    server: Option<String>,
}

/// A package that has been found.
struct Found {
    schema: Json,
    /// What the project file is to say of it. A schema from a file has no plugin to name.
    entry: Option<PackageSource>,
    /// Set for a Terraform provider.
    bridged: Option<PackageSpec>,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MappedPackage {
    pub path: PathBuf,
    pub resources: Coverage,
    pub functions: Coverage,
}

impl Packages {
    /// Looks for a project or a plugin in `directory` and above it. `events` hears of downloads and
    /// warnings.
    pub fn open(
        directory: impl AsRef<Path>,
        events: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let directory = std::path::absolute(directory).context("cannot find the folder")?;
        let project = Project::find_with_plugins(&directory)?.map(Arc::new);
        let launcher =
            Launcher::new(&Home::from_env()?, project, Arc::new(events), Scrubber::default());
        Ok(Self { directory, ..Self::using(launcher) })
    }

    pub(in crate::automation) fn using(launcher: Launcher) -> Self {
        let directory = launcher.root().to_owned();
        Self { launcher: launcher.with_sdks(generate_sdks), directory, server: None }
    }

    /// Downloads a plugin from this `https://`, `github://` or `gitlab://` URL.
    #[must_use]
    pub fn with_server(self, server: Option<String>) -> Self {
        Self { server, ..self }
    }

    /// For a library that is no project: its folder is taken for one with this runtime, and nothing
    /// is recorded.
    pub fn without_project(self, language: Language) -> Result<Self> {
        if let Some(project) = self.launcher.project() {
            let message = format!("{} names the language already", project.path.display());
            return Err(Error::new(ErrorKind::Usage, message).with_hint("leave out --language"));
        }
        let project = Project::implied(&self.directory, language.as_str())?;
        Ok(Self { launcher: self.launcher.with_project(project), ..self })
    }

    /// The package's schema, as Pulumi's JSON.
    pub async fn schema(&self, source: &str, parameters: &[String]) -> Result<Arc<str>> {
        Ok(self.find(source, parameters).await?.schema.to_string().into())
    }

    /// Writes an SDK into `folder`, in the place of any that was generated there before. Files that
    /// were added or changed by hand stay. The types of other packages are taken as any.
    pub fn write_sdk(schema: &str, language: Language, folder: &Path) -> Result<()> {
        sdk_folder::replace(folder, &codegen::generate(&schemas::parse(schema)?, &[], language)?)
    }

    /// Like [`Self::write_sdk`], with the types of the packages that the schema refers to.
    pub async fn generate_sdk(
        &self,
        schema: &str,
        language: Language,
        folder: &Path,
    ) -> Result<()> {
        let sdk = schemas::generate(&self.launcher, schemas::parse(schema)?, language).await?;
        write_in_place(folder.to_owned(), sdk).await.map(drop)
    }

    /// Records a package in the project file, generates its SDK under `sdks/`, and makes that a
    /// dependency of the program. A Terraform provider is pinned, to one version and its hashes.
    pub async fn add(&self, source: &str, parameters: &[String]) -> Result<AddedPackage> {
        let project = self.project()?;
        let language = language_of(project)?;
        let Found { schema, mut entry, bridged } = self.find(source, parameters).await?;
        let sdk = schemas::generate(&self.launcher, schema, language).await?;
        let sdk = write_in_place(sdk_folder::of(project, &sdk.folder), sdk).await?;
        if let (Some(entry), Some(package)) = (&mut entry, &bridged) {
            let version = package.package_version().unwrap_or_default();
            entry.version.clone_from(&package.version);
            entry.parameters = terraform::with_version(&entry.parameters, version);
            terraform::pin(package, None, PinSource::Installed, &self.launcher).await?;
        }
        if let Some(entry) = entry.filter(|_| project.path.exists()) {
            let (project, name) = (project.clone(), sdk.package.clone());
            blocking::run(move || project.record_package(&name, &entry)).await?;
        }
        sdk_folder::link(&self.launcher, language, &sdk).await
    }

    /// Runs the program's package manager, which takes in the SDKs that were added.
    pub async fn install_libraries(&self) -> Result<()> {
        let project = self.project()?;
        if !project.path.ends_with(PLUGIN_MANIFEST) {
            return runtime::install_dependencies(&self.launcher).await;
        }
        let sources = Sources::of_manifest(&project.path)?;
        if sources.is_yaml() { Ok(()) } else { sources.install(&self.launcher).await }
    }

    /// Generates the SDK of each package in the project file anew, makes it a dependency of the
    /// program, and returns their names. One that Pulumi generated for the same release stays. So
    /// does one in a language that plumb generates none for.
    pub async fn regenerate(&self) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (name, entry) in &self.project()?.packages {
            let regenerated = self.regenerate_one(name, entry).await;
            names.push(regenerated.with_context(|| format!("the package {name}"))?);
        }
        Ok(names)
    }

    async fn regenerate_one(&self, name: &str, entry: &PackageSource) -> Result<String> {
        let project = self.project()?;
        let language = language_of(project);
        if entry.source == terraform::PLUGIN {
            // Its schema takes seconds to make, and an SDK that stays needs none.
            let package = self.resolve_declared(entry).await?;
            let declared = Some(&entry.parameters[..]);
            terraform::pin(&package, declared, PinSource::Installed, &self.launcher).await?;
            let folder = sdk_folder::of(project, package.package());
            if sdk_folder::is_pulumis(&folder, &package) || (language.is_err() && folder.exists()) {
                return Ok(package.package().to_owned());
            }
        }
        let schema = self.find_entry(name, entry.clone(), true).await?.schema;
        let (package, folder) = sdk_folder::names(&schema)?;
        let folder = sdk_folder::of(project, &folder);
        let is_current = !entry.is_path() && sdk_folder::is_pulumis_for(&folder, &schema);
        if is_current || (language.is_err() && folder.exists()) {
            return Ok(package);
        }
        let language = language?;
        let sdk = schemas::generate(&self.launcher, schema, language).await?;
        sdk_folder::link(&self.launcher, language, &write_in_place(folder, sdk).await?).await?;
        Ok(package)
    }

    /// Pins the project's Terraform providers for every platform, by their registries' signed
    /// checksums, and returns the names of their packages.
    pub async fn lock(&self) -> Result<Vec<String>> {
        self.pin(PinSource::Registry).await
    }

    /// Like [`Self::lock`], for the platforms that the cache and the mirrors have.
    pub async fn lock_from_mirrors(&self) -> Result<Vec<String>> {
        self.pin(PinSource::Mirrors).await
    }

    pub(super) async fn pin(&self, source: PinSource) -> Result<Vec<String>> {
        let mut names = Vec::new();
        for (entry, package) in self.terraform_entries().await? {
            terraform::pin(&package, Some(&entry.parameters), source, &self.launcher).await?;
            names.push(package.package().to_owned());
        }
        for name in Mapping::packages(self.launcher.root()) {
            let package = PackageSpec::named(&name);
            if terraform::serves(&package, &self.launcher) {
                terraform::pin(&package, None, source, &self.launcher).await?;
                names.push(name);
            }
        }
        Ok(names)
    }

    /// Lets programs written for a published SDK run on a Terraform provider. `published` is the
    /// package's schema, or the folder of its Python SDK.
    pub async fn map(&self, published: &Path, parameters: &[String]) -> Result<MappedPackage> {
        let root = self.project()?.root();
        let published = published.to_owned();
        let published = blocking::run(move || Published::read(&published)).await?;
        let package = terraform::resolve(parameters, None, &self.launcher).await?;
        let bridge = terraform::open(&package, &self.launcher).await?;
        bridge.close().await;
        let ours = published.name.clone();
        let (mapping, [resources, functions]) =
            blocking::run(move || bridge.map_to(&published)).await?;
        if resources.matched + functions.matched == 0 {
            let theirs = package.package();
            return Err(Error::other(format!(
                "the package {ours} has nothing in common with the provider {theirs}"
            )));
        }
        terraform::pin(&package, None, PinSource::Installed, &self.launcher).await?;
        let path = Mapping::path(root, &mapping.package);
        let target = path.clone();
        blocking::run(move || write_atomically(&target, mapping.to_json().as_bytes(), SHARED))
            .await?;
        Ok(MappedPackage { path, resources, functions })
    }

    pub(in crate::automation) async fn terraform_packages(&self) -> Result<Vec<PackageSpec>> {
        Ok(self.terraform_entries().await?.into_iter().map(|(_, package)| package).collect())
    }

    async fn terraform_entries(&self) -> Result<Vec<(&PackageSource, PackageSpec)>> {
        let mut entries = Vec::new();
        for (name, entry) in &self.project()?.packages {
            if entry.source == terraform::PLUGIN {
                let package = self.resolve_declared(entry).await;
                entries.push((entry, package.with_context(|| format!("the package {name}"))?));
            }
        }
        Ok(entries)
    }

    pub(in crate::automation) async fn parsed_schema(&self, package: &PackageSpec) -> Result<Json> {
        schemas::of_package(&self.launcher, package, &[]).await
    }

    async fn find(&self, source: &str, parameters: &[String]) -> Result<Found> {
        let known = self.launcher.project().map(|project| &project.packages);
        if let Some(entry) =
            known.and_then(|known| known.get(source)).filter(|_| parameters.is_empty())
        {
            return self.find_entry(source, entry.clone(), true).await;
        } else if source::is_schema_file(source) {
            let schema = schemas::of_file(self.directory.join(source)).await?;
            return Ok(Found { schema, entry: None, bridged: None });
        }
        let root = self.launcher.project().map_or(&*self.directory, |project| project.root());
        let (name, mut entry) = source::parse(source, &self.directory, root)?;
        entry.parameters = parameters.to_vec();
        entry.download_url.clone_from(&self.server);
        let mut earlier = known.into_iter().flat_map(|known| known.values());
        if let Some(earlier) = earlier.find(|earlier| earlier.source == entry.source) {
            entry.download_url = entry.download_url.or(earlier.download_url.clone());
            if earlier.plugin(&name).version == entry.plugin(&name).version {
                entry.checksums.clone_from(&earlier.checksums);
            }
        }
        if entry.registry_url().is_some() && entry.download_url.is_none() {
            let hint = format!(
                "give its plugin's URL with --server; for a Terraform provider, write \
                 `terraform-provider {source}`"
            );
            let problem = format!("plumb cannot look {source} up in Pulumi's registry");
            return Err(Error::new(ErrorKind::Usage, problem).with_hint(hint));
        }
        self.find_entry(&name, entry, false).await
    }

    async fn find_entry(
        &self,
        name: &str,
        entry: PackageSource,
        is_declared: bool,
    ) -> Result<Found> {
        if entry.source == terraform::PLUGIN {
            let package = if is_declared {
                self.resolve_declared(&entry).await?
            } else {
                terraform::resolve(&entry.parameters, entry.version.as_deref(), &self.launcher)
                    .await?
            };
            let schema = self.parsed_schema(&package).await?;
            return Ok(Found { schema, entry: Some(entry), bridged: Some(package) });
        }
        let mut launcher = self.launcher.clone();
        if launcher.project().is_none() {
            launcher = launcher.with_project(Project::implied(&self.directory, "")?);
        }
        let (schema, mut entry) = schemas::of_entry(&launcher, name, entry).await?;
        if entry.version.is_none() && !entry.is_path() {
            let plugin = schema.pointer("/parameterization/baseProvider").unwrap_or(&schema);
            entry.version = plugin["version"].as_str().map(String::from);
        }
        Ok(Found { schema, entry: Some(entry), bridged: None })
    }

    /// For a Terraform provider.
    async fn resolve_declared(&self, entry: &PackageSource) -> Result<PackageSpec> {
        let project = self.project()?;
        let in_use =
            |package: &str| sdk_folder::provider_version(&sdk_folder::of(project, package));
        terraform::resolve_declared(entry, in_use, &self.launcher).await
    }

    fn project(&self) -> Result<&Arc<Project>> {
        self.launcher.project().ok_or_else(|| Project::missing(self.launcher.root()))
    }
}

/// Gives the SDK back.
async fn write_in_place(folder: PathBuf, sdk: Sdk) -> Result<Sdk> {
    blocking::run(move || sdk_folder::replace(&folder, &sdk).map(|()| sdk)).await
}

/// For the launcher of a plugin that is being installed.
pub(in crate::automation) fn generate_sdks(launcher: Launcher) -> BoxFuture<'static, Result<()>> {
    async move { Packages::using(launcher).regenerate().await.map(drop) }.boxed()
}

fn language_of(project: &Project) -> Result<Language> {
    project.runtime.as_ref().map_or(Ok(Language::Yaml), |runtime| runtime.name.parse())
}
