//! `package`: schemas, SDKs, and Terraform providers as packages.

use std::path::PathBuf;

use clap::{Args, Subcommand};

use super::context::Context;
use super::{output, progress};
use crate::automation::{Coverage, Language, Packages};
use crate::blocking;
use crate::model::{Context as _, Result};

#[derive(Args)]
pub(super) struct PackageArgs {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Add a package to the project, and generate its SDK
    Add(SourceArgs),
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
    /// terraform-provider, a plugin as NAME[@VERSION], or a package of the project
    source: String,
    /// For terraform-provider: NAMESPACE/NAME and a version, or the path of a binary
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
}

impl SourceArgs {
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
        if matches!(self.command, Command::Add(_) | Command::Lock { .. } | Command::Map { .. }) {
            context.check_writable()?;
        }
        let packages = Packages::open(".", progress::show_warnings())?;
        match self.command {
            Command::Add(package) => {
                let added = packages.add(&package.source, &package.parameters()).await?;
                output::note(format_args!("Added the package {} in sdks/{0}", added.name));
                if let Some(command) = added.next_command {
                    output::note(format_args!(
                        "Import it as {}, and run `{command}`",
                        added.import
                    ));
                }
                Ok(())
            }
            Command::GetSchema(package) => {
                let schema = packages.schema(&package.source, &package.parameters()).await?;
                let schema: serde_json::Value =
                    serde_json::from_str(&schema).context("invalid schema")?;
                output::json(&schema)
            }
            Command::GenSdk { package, language, out } => {
                let languages = match language.as_str() {
                    "all" => vec![Language::Python, Language::NodeJs, Language::Go],
                    one => vec![one.parse()?],
                };
                let schema = packages.schema(&package.source, &package.parameters()).await?;
                for language in languages {
                    let folder = out.join(language.as_str());
                    let (schema, target) = (schema.clone(), folder.clone());
                    blocking::run(move || Packages::write_sdk(&schema, language, &target)).await?;
                    output::note(format_args!("Wrote {}", folder.display()));
                }
                Ok(())
            }
            Command::Lock { from_mirrors } => {
                let names = if from_mirrors {
                    packages.lock_from_mirrors().await?
                } else {
                    packages.lock().await?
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
                let mapped = packages.map(&published, &parameters).await?;
                output::note(format_args!("Wrote {}", mapped.path.display()));
                report("Resources", &mapped.resources, unmatched)?;
                report("Functions", &mapped.functions, unmatched)
            }
        }
    }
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
