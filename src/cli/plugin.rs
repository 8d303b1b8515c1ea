//! `plugin` and `install`.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Subcommand};
use indicatif::HumanBytes;
use jiff::Timestamp;
use serde_json::json;

use super::context::{Context, JsonFlag};
use super::{exit_as, output, progress, times};
use crate::automation::{CachedPlugin, PluginFilter, PluginRequest, Plugins};
use crate::blocking;
use crate::model::Result;

#[derive(Args)]
pub(super) struct PluginArgs {
    #[command(subcommand)]
    command: PluginCommand,
}

#[derive(Subcommand)]
enum PluginCommand {
    /// List the plugins in the cache
    #[command(alias = "list")]
    Ls {
        /// Only those that this project asks for
        #[arg(short, long)]
        project: bool,
        #[command(flatten)]
        json: JsonFlag,
    },
    /// Download a plugin, or without arguments all that this project asks for
    Install(PluginInstallArgs),
    /// Run a plugin, and exit with its code
    Run {
        #[arg(long, default_value = "tool")]
        kind: String,
        /// NAME[@VERSION], or a path
        source: String,
        #[arg(trailing_var_arg = true, allow_hyphen_values = true)]
        arguments: Vec<OsString>,
    },
    /// Remove plugins from the cache
    #[command(aliases = ["remove", "delete"])]
    Rm {
        #[arg(required_unless_present = "all")]
        kind: Option<String>,
        name: Option<String>,
        /// A version, or a range such as '<6.0.0'
        versions: Option<String>,
        /// Remove every plugin
        #[arg(short, long)]
        all: bool,
        /// Do not ask
        #[arg(short, long)]
        yes: bool,
    },
}

#[derive(Args)]
struct PluginInstallArgs {
    /// `resource` for a provider
    #[arg(requires = "name")]
    kind: Option<String>,
    name: Option<String>,
    /// The latest release if left out
    #[arg(id = "release", value_name = "VERSION")]
    version: Option<String>,
    /// Download from this https://, github:// or gitlab:// URL
    #[arg(long, value_name = "URL", requires = "name")]
    server: Option<String>,
    /// Install this .tar.gz instead of downloading one
    #[arg(short, long, requires = "release", conflicts_with = "server")]
    file: Option<PathBuf>,
    /// The SHA-256 that the archive must have, in hex
    #[arg(long, requires = "name")]
    checksum: Option<String>,
    /// Replace it if it is installed already
    #[arg(long)]
    reinstall: bool,
    /// plumb never takes another version for the one that is named.
    #[arg(long, hide = true)]
    exact: bool,
    /// Only tunes how Pulumi downloads.
    #[arg(long, hide = true)]
    parallel: Option<usize>,
}

#[derive(Args, Default)]
pub(super) struct InstallArgs {
    /// Do not run the package manager
    #[arg(long)]
    no_dependencies: bool,
    /// Do not download providers
    #[arg(long)]
    no_plugins: bool,
    /// Download providers even if they are installed
    #[arg(long)]
    reinstall: bool,
    /// Only tunes how Pulumi downloads.
    #[arg(long, hide = true)]
    parallel: Option<usize>,
}

fn open() -> Result<Plugins> {
    Plugins::open(".", progress::show(|said| output::note(said.message)))
}

impl PluginArgs {
    pub(super) async fn run(self, context: &Context) -> Result<()> {
        let plugins = open()?;
        match self.command {
            PluginCommand::Ls { project, json } => {
                let found = if project {
                    plugins.list_for_project().await?
                } else {
                    plugins.list(&PluginFilter::default())?
                };
                // Adding up the sizes walks every folder.
                blocking::run(move || list(&found, json)).await
            }
            PluginCommand::Install(args) => args.run(&plugins).await,
            PluginCommand::Run { kind, source, arguments } => {
                exit_as(plugins.run(&kind, &source, &arguments).await?)
            }
            PluginCommand::Rm { kind, name, versions, yes, .. } => {
                remove(context, plugins.list(&PluginFilter { kind, name, versions })?, yes).await
            }
        }
    }
}

impl PluginInstallArgs {
    async fn run(self, plugins: &Plugins) -> Result<()> {
        let Self { kind, name, version, server, file, checksum, reinstall, .. } = self;
        let Some((kind, name)) = kind.zip(name) else {
            return plugins.install_required(reinstall).await;
        };
        let request = PluginRequest { kind, name, version, server, file, checksum, reinstall };
        let folder = plugins.install(&request).await?;
        output::note(format_args!("{} is installed in {}", request.name, folder.display()));
        Ok(())
    }
}

impl InstallArgs {
    pub(super) async fn run(self) -> Result<()> {
        let plugins = open()?;
        if !self.no_dependencies {
            plugins.install_dependencies().await?;
        }
        if !self.no_plugins {
            plugins.install_required(self.reinstall).await?;
        }
        Ok(())
    }
}

fn list(plugins: &[CachedPlugin], format: JsonFlag) -> Result<()> {
    if format.is_set() {
        let entry = |plugin: &CachedPlugin| {
            json!({
                "name": plugin.name,
                "kind": plugin.kind,
                "version": plugin.version,
                "size": plugin.size(),
                "installTime": times::for_json(plugin.installed),
                "lastUsedTime": times::for_json(plugin.last_used),
            })
        };
        return output::json(&plugins.iter().map(entry).collect::<Vec<_>>());
    }
    let now = Timestamp::now();
    let row = |plugin: &CachedPlugin| {
        let CachedPlugin { name, kind, version, installed, last_used, .. } = plugin.clone();
        let size = HumanBytes(plugin.size()).to_string();
        [name, kind, version, size, times::ago(installed, now), times::ago(last_used, now)]
    };
    let header = ["NAME", "KIND", "VERSION", "SIZE", "INSTALLED", "LAST USED"];
    output::table(header, &plugins.iter().map(row).collect::<Vec<_>>())
}

async fn remove(context: &Context, plugins: Vec<CachedPlugin>, yes: bool) -> Result<()> {
    if plugins.is_empty() {
        output::note("No plugin matches.");
        return Ok(());
    }
    let label =
        |plugin: &CachedPlugin| format!("{} {} {}", plugin.kind, plugin.name, plugin.version);
    let listed: Vec<_> = plugins.iter().map(label).collect();
    context.confirm(yes, format!("{}\nRemove these plugins?", listed.join("\n"))).await?;
    for (plugin, label) in plugins.into_iter().zip(listed) {
        blocking::run(move || plugin.remove()).await?;
        output::note(format_args!("Removed {label}"));
    }
    Ok(())
}
