//! Holds a provider to what the project's `packages` say of it.

use crate::model::{Context, Error, PackageSpec, Result};
use crate::plugin::Launcher;

impl Launcher {
    /// The package, with the source, version and checksums that the project gives for its plugin.
    pub fn as_declared(&self, package: &PackageSpec) -> Result<PackageSpec> {
        let mut package = package.clone();
        let entry = self.project().and_then(|project| {
            let by_source = project.packages.iter().find(|(_, it)| it.source == package.plugin);
            project.packages.get_key_value(&package.plugin).or(by_source)
        });
        let Some((name, entry)) = entry.filter(|(_, entry)| !entry.is_path()) else {
            return Ok(package);
        };
        let PackageSpec { plugin, version, download_url, .. } = entry.plugin(name);

        // An SDK that does not know of the repository has the schema's version, which is no tag.
        if package.version.is_none() || package.download_url.is_none() && entry.is_in_git() {
            package.version.clone_from(&version);
        }
        package.plugin = plugin;
        package.download_url = package.download_url.or(download_url).or(entry.registry_url());
        let asked = package.version.as_deref().map(|it| it.trim_start_matches('v'));
        if version.is_some() && version.as_deref() != asked {
            return Ok(package);
        }
        let place = format!("the package {name} in the project file");
        for (platform, sum) in entry.decoded_checksums().context(&place)? {
            if package.checksums.get(&platform).is_some_and(|other| *other != sum) {
                let problem = format!("it has another checksum for {platform} than is asked for");
                return Err(Error::other(problem).during(place));
            }
            package.checksums.insert(platform, sum);
        }
        Ok(package)
    }
}
