//! `package`: schemas, SDKs, and Terraform providers as packages.

mod info;

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::context::Context;
use super::{output, progress};
use crate::automation::{Coverage, Language, Packages};
use crate::codegen::sdk_folder::INSTALL;
use crate::model::{Context as _, Result};

#[derive(Args)]
pub(super) struct PackageArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add a package to the project, and generate its SDK
    Add {
        #[command(flatten)]
        package: SourceArgs,
        /// Outside a project: python, nodejs or go
        #[arg(long)]
        language: Option<Language>,
        /// Do not run the package manager afterwards
        #[arg(long)]
        no_install: bool,
    },
    /// Describe a package, or one of its modules, resources or functions
    Info {
        #[command(flatten)]
        package: SourceArgs,
        #[command(flatten)]
        part: info::PartArgs,
    },
    /// Print a package's schema
    GetSchema(SourceArgs),
    /// Generate a package's SDK
    GenSdk {
        #[command(flatten)]
        package: SourceArgs,
        /// python, nodejs, go, or all of these
        #[arg(long, default_value = "all")]
        language: String,
        /// The folder in which each language gets one of its own
        #[arg(short, long, value_name = "DIR", default_value = "sdk")]
        out: PathBuf,
        /// The version to give the SDK, instead of the schema's
        #[arg(id = "release", long = "version", value_name = "VERSION")]
        version: Option<semver::Version>,
        /// Every SDK is fit for that.
        #[arg(long, hide = true)]
        local: bool,
    },
    /// Pin the project's Terraform providers for every platform, by their signed checksums
    Lock {
        /// Instead, add the platforms that the cache and the mirrors have
        #[arg(long)]
        from_mirrors: bool,
    },
    /// Run a published SDK, such as pulumi_aws, on a Terraform provider
    Map {
        /// The package's schema.json, or the folder of its installed Python SDK
        published: PathBuf,
        /// Such as hashicorp/aws, or the path of a binary
        provider: String,
        /// The provider's version
        version: Option<String>,
        /// List everything that has no partner
        #[arg(long)]
        unmatched: bool,
    },
}

#[derive(Args)]
struct SourceArgs {
    /// A plugin as NAME[@VERSION], its folder, its git repository as HOST/OWNER/NAME[@VERSION], a
    /// schema's file, a package of the project, or terraform-provider
    source: String,
    /// What the plugin makes a package of. For terraform-provider: NAMESPACE/NAME and a version, or the path of a binary
    parameters: Vec<String>,
    /// Only these resources and data sources, by their Terraform names
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    include: Vec<String>,
    /// All resources and data sources but these
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    exclude: Vec<String>,
    /// Another name for the package
    #[arg(long, value_name = "NAME")]
    provider_name: Option<String>,
    /// Download the plugin from this https://, github:// or gitlab:// URL
    #[arg(long, value_name = "URL")]
    server: Option<String>,
}

impl SourceArgs {
    fn packages(&self) -> Result<Packages> {
        Ok(open()?.with_server(self.server.clone()))
    }

    async fn schema(&self) -> Result<serde_json::Value> {
        let text = self.packages()?.schema(&self.source, &self.parameters()).await?;
        serde_json::from_str(&text).context("invalid schema")
    }

    /// Pulumi takes the flags only after `--`, and records them among the parameters.
    fn parameters(&self) -> Vec<String> {
        let flags = [
            ("--include", self.include.join(",")),
            ("--exclude", self.exclude.join(",")),
            ("--provider-name", self.provider_name.clone().unwrap_or_default()),
        ];
        let mut parameters = self.parameters.clone();
        for (flag, value) in flags {
            if !value.is_empty() {
                parameters.extend([flag.to_owned(), value]);
            }
        }
        parameters
    }
}

impl PackageArgs {
    pub async fn run(self, context: &Context) -> Result<()> {
        if matches!(self.command, Command::Add { .. } | Command::Lock { .. } | Command::Map { .. })
        {
            context.check_writable()?;
        }
        match self.command {
            Command::Add { package, language, no_install } => {
                add(package, language, no_install).await
            }
            Command::Info { package, part } => part.print(&package.schema().await?),
            Command::GetSchema(package) => output::json(&package.schema().await?),
            Command::GenSdk { package, language, out, version, .. } => {
                let languages = match language.as_str() {
                    "all" => vec![Language::Python, Language::NodeJs, Language::Go],
                    one => vec![one.parse()?],
                };
                let mut schema = package.schema().await?;
                if let (Some(version), true) = (version, schema.is_object()) {
                    schema["version"] = version.to_string().into();
                }
                for language in languages {
                    let folder = out.join(language.as_str());
                    package
                        .packages()?
                        .generate_sdk(&schema.to_string(), language, &folder)
                        .await?;
                    output::note(format_args!("Wrote {}", folder.display()));
                }
                Ok(())
            }
            Command::Lock { from_mirrors } => {
                let names = if from_mirrors {
                    open()?.lock_from_mirrors().await?
                } else {
                    open()?.lock().await?
                };
                if names.is_empty() {
                    output::note("The project has no Terraform provider.");
                } else {
                    output::note(format_args!("Pinned {}", names.join(", ")));
                }
                Ok(())
            }
            Command::Map { published, provider, version, unmatched } => {
                let parameters: Vec<_> = [provider].into_iter().chain(version).collect();
                let mapped = open()?.map(&published, &parameters).await?;
                output::note(format_args!("Wrote {}", mapped.path.display()));
                report("Resources", &mapped.resources, unmatched)?;
                report("Functions", &mapped.functions, unmatched)
            }
        }
    }
}

fn open() -> Result<Packages> {
    Packages::open(".", progress::show(|said| output::note(said.message)))
}

async fn add(package: SourceArgs, language: Option<Language>, no_install: bool) -> Result<()> {
    let mut packages = package.packages()?;
    if let Some(language) = language {
        packages = packages.without_project(language)?;
    }
    let added = packages.add(&package.source, &package.parameters()).await?;
    let folder = added.folder.file_name().unwrap_or_default().display();
    output::note(format_args!("Added the package {} in sdks/{folder}", added.name));
    let Some(command) = added.next_command else { return Ok(()) };
    if command == INSTALL && !no_install {
        match packages.install_libraries().await {
            Ok(()) => {
                output::note(format_args!("Import it as {}", added.import));
                return Ok(());
            }
            Err(error) => output::warn(error),
        }
    }
    output::note(format_args!("Import it as {}, and run `{command}`", added.import));
    Ok(())
}

fn report(what: &str, coverage: &Coverage, list_names: bool) -> Result<()> {
    output::line(format_args!("{what}: {} matched", coverage.matched))?;
    for (label, names) in [
        ("only in the SDK", &coverage.only_in_sdk),
        ("only in the provider", &coverage.only_in_provider),
        ("properties only in the SDK", &coverage.properties_only_in_sdk),
    ] {
        output::line(format_args!("  {} {label}", names.len()))?;
        if list_names {
            for name in names {
                output::line(format_args!("    {name}"))?;
            }
        }
    }
    Ok(())
}
