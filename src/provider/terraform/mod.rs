//! Terraform providers, spoken to directly, with the names and the state that Pulumi's bridge
//! would give them.

mod bridge;
mod client;
mod convert;
mod install;
mod lifecycle;
mod mapping;
mod schema;
mod source;
mod state_file;
pub(crate) mod values;
mod versioned;

mod wire {
    include!(concat!(env!("OUT_DIR"), "/plumb.terraform.rs"));
}

use std::sync::Arc;

pub(crate) use self::bridge::Bridge;
use self::install::Installer;
pub(crate) use self::install::PinSource;
pub use self::mapping::Coverage;
pub(crate) use self::mapping::{Mapping, Published};
use self::schema::{Naming, nearest};
pub(crate) use self::source::with_version;
use self::source::{Location, Source};
pub(crate) use self::state_file::{Instance, read_state};
use crate::blocking;
use crate::model::{Error, PackageSpec, Parameterization, PropertyMap, Result};
use crate::plugin::Launcher;
use crate::project::PackageSource;

/// The Pulumi plugin that plumb stands in for.
pub(crate) const PLUGIN: &str = "terraform-provider";
/// The release of that plugin which Pulumi is told to use for a package that plumb added.
const PLUGIN_VERSION: &str = "1.1.1";

/// Whether a Terraform provider serves the package. What is installed has no say in that: a mapping
/// yields only to a plugin whose path or repository the project file gives.
pub(crate) fn serves(package: &PackageSpec, launcher: &Launcher) -> bool {
    let name = &package.plugin;
    let is_named = launcher.project().is_some_and(|project| {
        project.gives_path_of(name)
            || project.packages.get(name).is_some_and(PackageSource::is_in_git)
    });
    let is_mapped =
        package.parameterization.is_none() && Mapping::path(launcher.root(), name).exists();
    name == PLUGIN || is_mapped && !is_named
}

/// `None` if a Pulumi plugin is to serve the package.
pub(crate) async fn launch(package: &PackageSpec, launcher: &Launcher) -> Result<Option<Bridge>> {
    if !serves(package, launcher) {
        return Ok(None);
    }
    let bridge = open(package, launcher).await?;
    Installer::new(launcher).warn_unless_pinned(bridge.location())?;
    Ok(Some(bridge))
}

/// For a package that it [`serves`] and that is likely to be needed: with its process running.
/// `None` if that would take a download.
pub(crate) async fn launch_early(
    package: &PackageSpec,
    launcher: &Launcher,
) -> Result<Option<Bridge>> {
    let (location, naming) = provider_of(package, launcher).await?;
    let installer = Installer::new(launcher);
    let Some(binary) = installer.find(&location).await? else { return Ok(None) };
    let bridge = Bridge::open(package, location, binary, naming, launcher).await?;
    bridge.client().await?;
    installer.warn_unless_pinned(bridge.location())?;
    Ok(Some(bridge))
}

/// Like [`launch`], but a mapping is used even where the project names a plugin.
pub(crate) async fn open(package: &PackageSpec, launcher: &Launcher) -> Result<Bridge> {
    let (location, naming) = provider_of(package, launcher).await?;
    let binary = Installer::new(launcher).install(&location).await?;
    Bridge::open(package, location, binary, naming, launcher).await
}

async fn provider_of(package: &PackageSpec, launcher: &Launcher) -> Result<(Location, Naming)> {
    if let Some(parameters) = &package.parameterization {
        let source = Source::from_bytes(&parameters.value)?;
        return Ok((source.location, Naming::Derived(source.selection)));
    }
    let root = launcher.root().to_owned();
    let plugin = package.plugin.clone();
    let mapping = blocking::run(move || Mapping::load(&root, &plugin)).await?.ok_or_else(|| {
        Error::other(format!("{PLUGIN} needs to be told which provider it stands for"))
            .with_hint("run `plumb package add terraform-provider NAMESPACE/NAME`")
    })?;
    Ok((mapping.provider.clone(), Naming::Mapped(Arc::new(mapping))))
}

/// The package for parameters as a user types them, such as `hashicorp/random 3.9.0`.
pub(crate) async fn resolve(
    words: &[String],
    plugin_version: Option<&str>,
    launcher: &Launcher,
) -> Result<PackageSpec> {
    let mut source = Source::from_words(words)?;
    source.location = Installer::new(launcher).choose(&source.location).await?;
    Ok(package_of(&source, plugin_version))
}

/// The package for an entry of the project file. A constraint stays on the version that is pinned
/// for it, or else on the one that `in_use` gives for the package's name.
pub(crate) async fn resolve_declared(
    entry: &PackageSource,
    in_use: impl FnOnce(&str) -> Option<String>,
    launcher: &Launcher,
) -> Result<PackageSpec> {
    let mut source = Source::from_words(&entry.parameters)?;
    let in_use = in_use(source.package_name());
    source.location = Installer::new(launcher).recall(&source.location, in_use).await?;
    Ok(package_of(&source, entry.version.as_deref()))
}

fn package_of(source: &Source, plugin_version: Option<&str>) -> PackageSpec {
    let parameterization = Some(Parameterization {
        name: source.package_name().to_owned(),
        version: source.location.version().to_owned(),
        value: source.to_bytes(),
    });
    let version = Some(plugin_version.unwrap_or(PLUGIN_VERSION).trim_start_matches('v').to_owned());
    PackageSpec { version, parameterization, ..PackageSpec::named(PLUGIN) }
}

/// Writes the package's provider into the project's lock file. `declared` are the parameters that
/// the project file has for it, if any.
pub(crate) async fn pin(
    package: &PackageSpec,
    declared: Option<&[String]>,
    source: PinSource,
    launcher: &Launcher,
) -> Result<()> {
    let (location, _) = provider_of(package, launcher).await?;
    let declared = declared.map(Source::from_words).transpose()?;
    let asked = declared.as_ref().map_or(&location, |source| &source.location);
    Installer::new(launcher).pin(&location, asked.version(), source).await
}

impl Bridge {
    /// Refuses an `--include` or `--exclude` of something that the provider does not have.
    pub(crate) fn check_selection(&self) -> Result<()> {
        let Naming::Derived(selection) = &self.catalog().naming else { return Ok(()) };
        let schemas = &self.catalog().raw.schemas;
        let names = || schemas.resources.keys().chain(schemas.data_sources.keys());
        let mut listed = selection.includes.iter().chain(&selection.excludes);
        let Some(unknown) = listed.find(|listed| !names().any(|name| name == *listed)) else {
            return Ok(());
        };
        let error = Error::other(format!("the provider has no resource or data source {unknown}"));
        Err(match nearest(unknown, names().map(String::as_str)) {
            Some(near) => error.with_hint(format!("did you mean {near}?")),
            None => error.with_hint("use Terraform's names, such as aws_s3_bucket"),
        })
    }

    /// A mapping of this provider to a published package, with its coverage of resources and of
    /// functions.
    pub(crate) fn map_to(&self, published: &Published) -> Result<(Mapping, [Coverage; 2])> {
        mapping::generate(published, &self.catalog().raw, self.location().clone())
    }

    /// Whether this is the provider that made an object in a Terraform state.
    pub(crate) fn made(&self, instance: &Instance) -> bool {
        let theirs = &instance.provider;
        self.location().name() == theirs.name
            && !matches!(self.location(), Location::Remote { url, .. } if url.namespace != theirs.namespace)
    }

    /// The token, the ID and the outputs under which to import an object.
    pub(crate) fn adopt(&self, instance: &Instance) -> Result<(String, String, PropertyMap)> {
        let token = self.catalog().token_of(&instance.type_name).ok_or_else(|| {
            let package = &self.catalog().package;
            Error::other(format!("the package {package} has no resource for {}", instance.address))
                .with_hint("check the package's version, and what it includes")
        })?;
        let kind = self.catalog().resource(token)?;
        Ok((token.to_owned(), instance.id(&kind), instance.outputs(&kind)?))
    }
}
