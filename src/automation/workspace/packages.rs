//! A project's packages: their schemas, their SDKs, and mappings to Terraform providers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::blocking;
use crate::codegen::sdk_folder::{self, AddedPackage};
use crate::codegen::{self, Language, Sdk};
use crate::input::{Limit, read_text};
use crate::model::{Config, Context, Error, ErrorKind, Event, PackageSpec, Result, Scrubber};
use crate::plugin::Launcher;
use crate::project::{Home, PackageSource, Project, SHARED, write_atomically};
use crate::provider::terraform::{self, Coverage, Mapping, PinSource, Published};
use crate::provider::{Host, Provider, ProviderHost};

/// Needs no backend, and for schemas and SDKs no project either.
///
/// A package is named by a `source` and `parameters`, as on the command line: `terraform-provider`
/// with `hashicorp/random 3.9.0`, a plugin as `command@1.0.0`, or one of the project's packages.
pub struct Packages {
    launcher: Launcher,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct MappedPackage {
    pub path: PathBuf,
    pub resources: Coverage,
    pub functions: Coverage,
}

impl Packages {
    /// Looks for a project in `directory` and above it. `events` hears of downloads and warnings.
    pub fn open(
        directory: impl AsRef<Path>,
        events: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Self> {
        let directory = std::path::absolute(directory).context("cannot find the folder")?;
        let project = Project::find_optional(&directory)?.map(Arc::new);
        Ok(Self::using(Launcher::new(
            &Home::from_env()?,
            project,
            Arc::new(events),
            Scrubber::default(),
        )))
    }

    pub(in crate::automation) fn using(launcher: Launcher) -> Self {
        Self { launcher }
    }

    /// The package's schema, as Pulumi's JSON. `source` may also be a file that holds one.
    pub async fn schema(&self, source: &str, parameters: &[String]) -> Result<Arc<str>> {
        if source.ends_with(".json") {
            let path = PathBuf::from(source);
            return Ok(blocking::run(move || read_text(&path, Limit::GENERATED)).await?.into());
        }
        let package = match self.declared(source, parameters) {
            Some(entry) => self.resolve_declared(source, entry).await?,
            None => self.resolve_given(&parse_source(source, parameters)).await?,
        };
        self.schema_of(&package).await
    }

    /// Writes an SDK into `folder`, in the place of any that was generated there before. Files that
    /// were added or changed by hand stay.
    pub fn write_sdk(schema: &str, language: Language, folder: &Path) -> Result<()> {
        sdk_folder::replace(folder, &codegen::generate(schema, language)?)
    }

    /// Records a package in the project file, generates its SDK under `sdks/`, and makes that a
    /// dependency of the program. A Terraform provider is pinned, to one version and its hashes.
    pub async fn add(&self, source: &str, parameters: &[String]) -> Result<AddedPackage> {
        let project = self.project()?;
        let language = language_of(project)?;
        let declared = self.declared(source, parameters);
        let mut entry = declared.cloned().unwrap_or_else(|| parse_source(source, parameters));
        let package = match declared {
            Some(entry) => self.resolve_declared(source, entry).await?,
            None => self.resolve_given(&entry).await?,
        };
        let sdk = self.generate(&package, language).await?;
        let folder = sdk_folder::of(project, &sdk.package);
        let sdk = write_in_place(folder.clone(), sdk).await?;
        if let Some(parameters) = &package.parameterization {
            entry.version.clone_from(&package.version);
            entry.parameters = terraform::with_version(&entry.parameters, &parameters.version);
            terraform::pin(&package, None, PinSource::Installed, &self.launcher).await?;
        } else if let Some(earlier) = project.packages.get(&sdk.package)
            && earlier.source == entry.source
        {
            entry.download_url.clone_from(&earlier.download_url);
            if earlier.plugin(&sdk.package).version == package.version {
                entry.checksums.clone_from(&earlier.checksums);
            }
        }
        let (project, name) = (project.clone(), sdk.package.clone());
        blocking::run(move || project.record_package(&name, &entry)).await?;
        sdk_folder::link(&self.launcher, language, sdk, folder).await
    }

    /// Generates the SDK of each Terraform package in the project file anew, and returns their names.
    /// One that Pulumi generated for the same provider stays, since the program may use all of it.
    /// So does one in a language that plumb generates none for.
    pub async fn regenerate(&self) -> Result<Vec<String>> {
        let project = self.project()?;
        let mut names = Vec::new();
        for (entry, package) in self.terraform_entries().await? {
            let declared = Some(&entry.parameters[..]);
            terraform::pin(&package, declared, PinSource::Installed, &self.launcher).await?;
            let folder = sdk_folder::of(project, package.package());
            let language = language_of(project);
            let stays =
                sdk_folder::is_pulumis(&folder, &package) || (language.is_err() && folder.exists());
            if !stays {
                write_in_place(folder, self.generate(&package, language?).await?).await?;
            }
            names.push(package.package().to_owned());
        }
        Ok(names)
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
                let package = self.resolve_declared(name, entry).await;
                entries.push((entry, package.with_context(|| format!("the package {name}"))?));
            }
        }
        Ok(entries)
    }

    /// The project's entry, if the command line gives nothing but its name.
    fn declared(&self, source: &str, parameters: &[String]) -> Option<&PackageSource> {
        if parameters.is_empty() { self.launcher.project()?.packages.get(source) } else { None }
    }

    async fn resolve_declared(&self, name: &str, entry: &PackageSource) -> Result<PackageSpec> {
        if entry.source != terraform::PLUGIN {
            return plugin_of(name, entry);
        }
        let project = self.project()?;
        let in_use =
            |package: &str| sdk_folder::provider_version(&sdk_folder::of(project, package));
        terraform::resolve_declared(entry, in_use, &self.launcher).await
    }

    async fn resolve_given(&self, entry: &PackageSource) -> Result<PackageSpec> {
        let PackageSource { source, parameters, version, .. } = entry;
        if source == terraform::PLUGIN {
            return terraform::resolve(parameters, version.as_deref(), &self.launcher).await;
        } else if source.contains('/') {
            let problem = "plumb takes a plugin's name here, not a path or a repository";
            let hint = format!("for a Terraform provider, write `terraform-provider {source}`");
            return Err(Error::new(ErrorKind::Usage, problem).with_hint(hint));
        }
        plugin_of(source, entry)
    }

    async fn generate(&self, package: &PackageSpec, language: Language) -> Result<Sdk> {
        let schema = self.schema_of(package).await?;
        blocking::run(move || codegen::generate(&schema, language)).await
    }

    async fn schema_of(&self, package: &PackageSpec) -> Result<Arc<str>> {
        if terraform::serves(package, &self.launcher) {
            let bridge = terraform::open(package, &self.launcher).await?;
            bridge.close().await;
            bridge.check_selection()?;
            return bridge.schema().await;
        }
        let host = Host::start(self.launcher.clone(), &Config::default()).await?;
        let provider = host.launch(package, &BTreeMap::new()).await?;
        let schema = provider.schema().await;
        provider.close().await;
        schema
    }

    fn project(&self) -> Result<&Arc<Project>> {
        self.launcher.project().ok_or_else(|| Project::missing(self.launcher.root()))
    }
}

/// Gives the SDK back.
async fn write_in_place(folder: PathBuf, sdk: Sdk) -> Result<Sdk> {
    blocking::run(move || sdk_folder::replace(&folder, &sdk).map(|()| sdk)).await
}

fn plugin_of(name: &str, entry: &PackageSource) -> Result<PackageSpec> {
    if !entry.parameters.is_empty() {
        let problem = "plumb passes parameters to terraform-provider only";
        return Err(Error::new(ErrorKind::Usage, problem));
    }
    // Under its key, the launcher finds the entry again, with its source and its checksums.
    Ok(PackageSpec { plugin: name.to_owned(), ..entry.plugin(name) })
}

/// Reads `name@version`.
fn parse_source(source: &str, parameters: &[String]) -> PackageSource {
    let (source, version) =
        source.split_once('@').map_or((source, None), |(name, at)| (name, Some(at)));
    PackageSource {
        source: source.to_owned(),
        version: version.map(|version| version.trim_start_matches('v').to_owned()),
        parameters: parameters.to_vec(),
        ..PackageSource::default()
    }
}

fn language_of(project: &Project) -> Result<Language> {
    project.runtime.as_ref().map_or(Ok(Language::Yaml), |runtime| runtime.name.parse())
}
