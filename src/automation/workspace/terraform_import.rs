//! Turns a Terraform state into resources to import.

use std::path::Path;

use super::packages::Packages;
use crate::blocking;
use crate::input::{Limit, read_text};
use crate::model::{
    Context, Diagnostic, Error, ImportSpec, PackageSpec, Result, Severity, StackIdentity,
};
use crate::plugin::Launcher;
use crate::provider::Provider;
use crate::provider::terraform::{self, Mapping};

/// `stack` has the names that its URNs are made of.
pub async fn imports(
    state_file: &Path,
    launcher: &Launcher,
    stack: &StackIdentity,
) -> Result<Vec<ImportSpec>> {
    let unreadable = format!("cannot import from {}", state_file.display());
    let path = state_file.to_owned();
    let text = blocking::run(move || read_text(&path, Limit::GENERATED)).await?;
    let instances =
        blocking::run(move || terraform::read_state(&text)).await.context(&unreadable)?;

    let mut packages = Packages::using(launcher.clone()).terraform_packages().await?;
    packages.extend(Mapping::packages(launcher.root()).into_iter().map(PackageSpec::named));
    let mut bridges = Vec::new();
    for package in packages {
        let bridge = terraform::open(&package, launcher).await?;
        bridge.close().await;
        bridges.push((package, bridge));
    }

    let mut specs = Vec::new();
    for instance in instances {
        let address = &instance.address;
        let source = &instance.provider;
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
                .with_hint(format!("run `plumb package add terraform-provider {source} VERSION`"))
            })?;
        let (type_token, id, outputs) = bridge.adopt(&instance)?;
        // The default provider may well be set up for another account or region.
        let provider_type = format!("pulumi:providers:{}", package.package());
        let provider = instance.alias.map(|alias| stack.urn(None, &provider_type, &alias));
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
