//! A project's packages: their schemas, their SDKs, and mappings to Terraform providers.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use super::sdk_folder::{self, AddedPackage};
use crate::codegen::{self, Language};
use crate::input::{Limit, read_text};
use crate::model::{Config, Context, Error, ErrorKind, Event, PackageSpec, Result, Scrubber};
use crate::plugin::Launcher;
use crate::project::{Home, PackageSource, Project, write_atomically};
use crate::provider::terraform::{self, Coverage, Mapping, Published};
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

    pub(super) fn using(launcher: Launcher) -> Self {
        Self { launcher }
    }

    /// The package's schema, as Pulumi's JSON. `source` may also be a file that holds one.
    pub async fn schema(&self, source: &str, parameters: &[String]) -> Result<Arc<str>> {
        if source.ends_with(".json") {
            return Ok(read_text(Path::new(source), Limit::GENERATED)?.into());
        }
        let known = self.launcher.project().and_then(|project| project.packages.get(source));
        let entry = known.filter(|_| parameters.is_empty()).cloned();
        self.schema_of(
            &self.resolve(source, &entry.unwrap_or_else(|| typed(source, parameters))).await?,
        )
        .await
    }

    /// Writes an SDK into `folder`, in the place of any that was generated there before.
    pub fn write_sdk(schema: &str, language: Language, folder: &Path) -> Result<()> {
        sdk_folder::replace(folder, &codegen::generate(schema, language)?)
    }

    /// Records a package in the project file, generates its SDK under `sdks/`, and makes that a
    /// dependency of the program.
    pub async fn add(&self, source: &str, parameters: &[String]) -> Result<AddedPackage> {
        let (project, mut entry) = (self.project()?, typed(source, parameters));
        let language = language_of(project)?;
        let package = self.resolve(&entry.source, &entry).await?;
        let sdk = codegen::generate(&self.schema_of(&package).await?, language)?;
        let folder = sdk_folder::of(project, &sdk.package);
        sdk_folder::replace(&folder, &sdk)?;
        entry.version = package.version;
        project.record_package(&sdk.package, &entry)?;
        sdk_folder::link(&self.launcher, language, sdk, folder).await
    }

    /// Generates the SDK of each Terraform package in the project file anew, and returns their names.
    /// One that Pulumi generated for the same provider stays, since the program may use all of it.
    pub async fn regenerate(&self) -> Result<Vec<String>> {
        let (project, mut names) = (self.project()?, Vec::new());
        for package in self.terraform_packages().await? {
            let sdk = codegen::generate(&self.schema_of(&package).await?, language_of(project)?)?;
            let folder = sdk_folder::of(project, &sdk.package);
            if !sdk_folder::is_pulumis(&folder, &package) {
                sdk_folder::replace(&folder, &sdk)?;
            }
            names.push(sdk.package);
        }
        Ok(names)
    }

    /// Lets programs written for a published SDK run on a Terraform provider. `published` is the
    /// package's schema, or the folder of its Python SDK.
    pub async fn map(&self, published: &Path, parameters: &[String]) -> Result<MappedPackage> {
        let root = self.project()?.root();
        let published = Published::read(published)?;
        let package = terraform::resolve(parameters, None, &self.launcher).await?;
        let bridge = terraform::open(&package, &self.launcher).await?;
        bridge.close().await;
        let (mapping, [resources, functions]) = bridge.map_to(&published)?;
        if resources.matched + functions.matched == 0 {
            let (ours, theirs) = (&published.name, package.package());
            return Err(Error::other(format!(
                "the package {ours} has nothing in common with the provider {theirs}"
            )));
        }
        let path = Mapping::path(root, &mapping.package);
        write_atomically(&path, mapping.to_json().as_bytes(), 0o666)?;
        Ok(MappedPackage { path, resources, functions })
    }

    pub(super) async fn terraform_packages(&self) -> Result<Vec<PackageSpec>> {
        let mut packages = Vec::new();
        for (name, entry) in &self.project()?.packages {
            if entry.source == terraform::PLUGIN {
                let package = self.resolve(name, entry).await;
                packages.push(package.with_context(|| format!("the package {name}"))?);
            }
        }
        Ok(packages)
    }

    async fn resolve(&self, name: &str, entry: &PackageSource) -> Result<PackageSpec> {
        if entry.source == terraform::PLUGIN {
            return terraform::resolve(&entry.parameters, entry.version.as_deref(), &self.launcher)
                .await;
        }
        let is_recorded =
            self.launcher.project().is_some_and(|project| project.packages.contains_key(name));
        let plugin = match entry.source.contains('/') {
            true if is_recorded => name,
            true => {
                let problem = "plumb takes a plugin's name here, not a path or a repository";
                let hint = format!("for a Terraform provider, write `terraform-provider {name}`");
                return Err(Error::new(ErrorKind::Usage, problem).with_hint(hint));
            }
            false => &entry.source,
        };
        if !entry.parameters.is_empty() {
            let problem = "plumb passes parameters to terraform-provider only";
            return Err(Error::new(ErrorKind::Usage, problem));
        }
        let (version, download_url) = (entry.version.clone(), entry.download_url.clone());
        Ok(PackageSpec { version, download_url, ..PackageSpec::named(plugin) })
    }

    async fn schema_of(&self, package: &PackageSpec) -> Result<Arc<str>> {
        if let Some(bridge) = terraform::launch(package, &self.launcher).await? {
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

    fn project(&self) -> Result<&Project> {
        self.launcher
            .project()
            .map(Arc::as_ref)
            .ok_or_else(|| Project::missing(self.launcher.root()))
    }
}

/// Reads `name@version`.
fn typed(source: &str, parameters: &[String]) -> PackageSource {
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
