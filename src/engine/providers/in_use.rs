//! The providers that a stack already has. An import follows them, as the program will.

use std::collections::HashSet;

use super::settings;
use crate::engine::state::Ledger;
use crate::model::{PackageSpec, ProviderRef};

pub struct InUse {
    /// Default providers last, and among those the one that serves the most resources.
    providers: Vec<Known>,
}

struct Known {
    reference: ProviderRef,
    package: PackageSpec,
    types: HashSet<String>,
}

impl InUse {
    pub fn of(ledger: &Ledger) -> Self {
        let mut ranked = Vec::new();
        for (id, instance) in ledger.graph().iter() {
            let record = &instance.record;
            if !record.is_provider() || record.delete || record.pending_replacement {
                continue;
            }
            let Ok((package, _)) = settings::plugin_of(record) else { continue };
            let users = ledger.graph().users(id).filter_map(|user| ledger.record(user));
            let served: Vec<_> = users.map(|user| user.type_token.clone()).collect();
            let rank = (record.urn.is_default_provider(), served.len());
            let types = served.into_iter().collect();
            ranked.push((rank, Known { reference: record.as_provider_ref(), package, types }));
        }
        ranked.sort_by_key(|(rank, _)| *rank);
        Self { providers: ranked.into_iter().map(|(_, known)| known).collect() }
    }

    /// The plugin that the stack has for this package, unless another one is asked for.
    pub fn complete(&self, type_token: &str, wanted: PackageSpec) -> PackageSpec {
        let fitting = self.providers.iter().filter(|known| fits(&known.package, &wanted));
        let best = fitting.max_by_key(|known| {
            (known.reference.urn.is_default_provider(), known.types.contains(type_token))
        });
        best.map_or(wanted, |known| known.package.clone())
    }

    pub fn default_for(&self, package: &PackageSpec) -> Option<ProviderRef> {
        let mut defaults =
            self.providers.iter().filter(|it| it.reference.urn.is_default_provider());
        defaults.rfind(|known| known.package == *package).map(|known| known.reference.clone())
    }
}

fn fits(known: &PackageSpec, wanted: &PackageSpec) -> bool {
    if wanted.parameterization.is_some() {
        return known == wanted;
    }
    known.package() == wanted.package()
        && (wanted.version.is_none() || wanted.package_version() == known.package_version())
        && (wanted.download_url.is_none() || wanted.download_url == known.download_url)
}
