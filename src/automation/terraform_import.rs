//! Turns a Terraform state into resources to import.

use std::path::Path;
use std::sync::Arc;

use super::{ImportSpec, Packages, Stack};
use crate::input::{Limit, read_text};
use crate::model::{Context, Diagnostic, Error, Event, PackageSpec, Result, Scrubber, Severity};
use crate::plugin::Launcher;
use crate::provider::Provider;
use crate::provider::terraform::{self, Mapping};

impl Stack {
    /// One import for each object that the state file manages. Its providers must be packages of
    /// the project, or have mappings. `events` hears of downloads, and of what is left out.
    pub async fn imports_from_terraform(
        &self,
        state_file: &Path,
        events: impl Fn(Event) + Send + Sync + 'static,
    ) -> Result<Vec<ImportSpec>> {
        let unreadable = format!("cannot import from {}", state_file.display());
        let text = read_text(state_file, Limit::GENERATED)?;
        let instances = terraform::read_state(&text).context(&unreadable)?;

        let workspace = self.workspace();
        let project = Some(workspace.project()?.clone());
        let launcher =
            Launcher::new(workspace.home(), project, Arc::new(events), Scrubber::default());
        let mut packages = Packages::using(launcher.clone()).terraform_packages().await?;
        packages.extend(Mapping::packages(launcher.root()).into_iter().map(PackageSpec::named));
        let mut bridges = Vec::new();
        for package in packages {
            let bridge = terraform::open(&package, &launcher).await?;
            bridge.close().await;
            bridges.push((package, bridge));
        }

        let mut specs = Vec::new();
        for instance in instances {
            let (address, source) = (&instance.address, &instance.provider);
            let warn = |what| {
                launcher.log(Diagnostic::new(Severity::Warning, None, format!("{address} {what}")))
            };
            if source.namespace == "builtin" {
                warn("is left out: it is part of Terraform itself");
                continue;
            } else if instance.deposed {
                warn("has an old copy that Terraform has yet to delete, which is left out");
                continue;
            } else if instance.tainted {
                warn("is tainted; `plumb state taint NAME` has it replaced here too");
            }
            let (package, bridge) =
                bridges.iter().find(|(_, bridge)| bridge.made(&instance)).ok_or_else(|| {
                    Error::other(format!(
                        "{address} needs the provider {source}, which the project lacks"
                    ))
                    .with_hint(format!(
                        "run `plumb package add terraform-provider {source} VERSION`"
                    ))
                })?;
            let (type_token, id, outputs) = bridge.adopt(&instance)?;
            // The default provider may well be set up for another account or region.
            let provider_type = format!("pulumi:providers:{}", package.package());
            let provider =
                instance.alias.map(|alias| self.urn_identity().urn(None, &provider_type, &alias));
            specs.push(ImportSpec {
                type_token,
                name: instance.name,
                id,
                provider,
                package: package.clone(),
                known_outputs: Some(outputs),
                ..ImportSpec::default()
            });
        }
        if specs.is_empty() {
            return Err(Error::other(format!("{unreadable}: it has no resources")));
        }
        Ok(specs)
    }
}
