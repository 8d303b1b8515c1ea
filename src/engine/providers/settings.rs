//! A provider resource's inputs, which hold both its settings and the plugin that serves it.

use std::collections::{BTreeMap, HashSet};

use base64::prelude::*;

use crate::model::{
    Config, Context, Error, PROVIDER_TYPE_PREFIX, PackageSpec, Parameterization, PropertyMap,
    Resource, Result, Snapshot, Value,
};

/// Holds what only the engine reads. It is neither sent to the plugin nor copied to the outputs.
pub const INTERNAL: &str = "__internal";
pub const VERSION: &str = "version";
const URL: &str = "pluginDownloadURL";
const CHECKSUMS: &str = "pluginChecksums";
const PARAMETERS: &str = "parameterization";
const ENVIRONMENT: &str = "envVarMappings";

pub fn without_internal(inputs: &PropertyMap) -> PropertyMap {
    let settings = inputs.iter().filter(|(key, _)| *key != INTERNAL);
    settings.map(|(key, value)| (key.clone(), value.clone())).collect()
}

/// The new settings. For a package that parameters make, Pulumi's YAML records the version of the
/// plugin and not the package's, which is no change as long as plugin and parameters stay.
pub fn to_compare(news: &PropertyMap, olds: &PropertyMap) -> PropertyMap {
    let mut settings = without_internal(news);
    let internal = news.get(INTERNAL).filter(|_| news.get(INTERNAL) == olds.get(INTERNAL));
    let made = internal.and_then(Value::as_object).filter(|it| it.contains_key(PARAMETERS));
    if let Some(version) = made.and_then(|internal| internal.get(VERSION))
        && olds.get(VERSION) == Some(version)
    {
        settings.insert(VERSION.into(), version.clone());
    }
    settings
}

/// What decides which account, region or host a provider reaches: all but the choice of plugin.
pub fn of_location(provider: &Resource) -> PropertyMap {
    let mut settings = without_internal(&provider.inputs);
    settings.retain(|key, _| key != VERSION && key != URL);
    let internal = provider.inputs.get(INTERNAL).and_then(Value::as_object);
    if let Some(mappings) = internal.and_then(|internal| internal.get(ENVIRONMENT)) {
        settings.insert(ENVIRONMENT.into(), mappings.clone());
    }
    settings
}

/// The config in a package's namespace, which is what its default provider gets.
pub fn from_config(config: &Config, package: &str) -> PropertyMap {
    // A dynamic provider is part of the program, and reads config as the program does.
    let is_dynamic = matches!(package, "pulumi-python" | "pulumi-nodejs");
    let own = config.iter().filter_map(|(key, value)| {
        let name = if is_dynamic { key } else { key.strip_prefix(package)?.strip_prefix(':')? };
        Some((name.to_owned(), value.to_text_value()))
    });
    own.collect()
}

/// Writes into a provider's inputs which plugin it is.
pub fn name_plugin(
    inputs: &mut PropertyMap,
    package: &PackageSpec,
    environment: &BTreeMap<String, String>,
) {
    let mut internal = PropertyMap::new();
    if let Some(url) = &package.download_url {
        internal.insert(URL.into(), url.as_str().into());
    }
    if !package.checksums.is_empty() {
        let sums = package.checksums.iter().map(|(os, sum)| (os.clone(), hex::encode(sum).into()));
        internal.insert(CHECKSUMS.into(), Value::Object(sums.collect()));
    }
    if !environment.is_empty() {
        let names = environment.iter().map(|(ours, its)| (ours.clone(), its.as_str().into()));
        internal.insert(ENVIRONMENT.into(), Value::Object(names.collect()));
    }
    if let Some(parameters) = &package.parameterization {
        internal.insert("name".into(), package.plugin.as_str().into());
        if let Some(version) = &package.version {
            internal.insert(VERSION.into(), version.as_str().into());
        }
        internal.insert(PARAMETERS.into(), BASE64_STANDARD.encode(&parameters.value).into());
    }
    if let Some(version) = package.package_version() {
        inputs.insert(VERSION.into(), version.into());
    }
    if package.package_version().is_some() || !internal.is_empty() {
        inputs.insert(INTERNAL.into(), internal.into());
    }
}

/// The inverse of [`name_plugin`].
pub fn plugin_of(provider: &Resource) -> Result<(PackageSpec, BTreeMap<String, String>)> {
    let inputs = &provider.inputs;
    let package = provider.type_token.trim_start_matches(PROVIDER_TYPE_PREFIX);
    let internal = inputs.get(INTERNAL).and_then(Value::as_object);
    let text = |map: Option<&PropertyMap>, key: &str| {
        let text = map?.get(key)?.reveal().as_str().filter(|text| !text.is_empty());
        text.map(str::to_owned)
    };
    let texts = |key: &str| {
        let entries = internal.and_then(|map| map.get(key)?.as_object()).into_iter().flatten();
        entries.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.to_owned())))
    };
    let version = |map| text(map, VERSION).map(|text| text.trim_start_matches('v').to_owned());

    let mut spec = PackageSpec::named(text(internal, "name").unwrap_or_else(|| package.to_owned()));
    spec.version = version(Some(inputs));
    // Older states have the URL among the settings.
    spec.download_url = text(internal.or(Some(inputs)), URL);
    for (platform, sum) in texts(CHECKSUMS) {
        spec.checksums.insert(platform, hex::decode(sum).context("the plugin's checksum")?);
    }
    if let Some(encoded) = internal.and_then(|map| map.get(PARAMETERS)?.as_str()) {
        let own_version = std::mem::replace(&mut spec.version, version(internal));
        spec.parameterization = Some(Parameterization {
            name: package.to_owned(),
            version: own_version
                .ok_or_else(|| Error::other("a parameterized package needs a version"))?,
            value: BASE64_STANDARD.decode(encoded).context("the package's parameters")?,
        });
    }
    Ok((spec, texts(ENVIRONMENT).collect()))
}

/// The plugins that serve a state's providers in plumb's own environment. Its secrets may be sealed.
pub fn recorded_plugins(state: &Snapshot) -> HashSet<PackageSpec> {
    let providers = state.resources.iter().filter(|record| record.is_provider());
    let plugins = providers.filter_map(|provider| plugin_of(provider).ok());
    plugins.filter(|(_, renamed)| renamed.is_empty()).map(|(package, _)| package).collect()
}

/// `default`, then the version and the download URL.
pub fn default_name(package: &PackageSpec) -> String {
    let mut name = String::from("default");
    if let Some(version) = package.package_version() {
        let (release, build) = version.split_once('+').unwrap_or((version, ""));
        let (numbers, pre_release) = release.split_once('-').unwrap_or((release, ""));
        let parts = [numbers, pre_release, build].into_iter().flat_map(|part| part.split('.'));
        name.extend(parts.filter(|part| !part.is_empty()).flat_map(|part| ["_", part]));
    }
    if let Some(url) = &package.download_url {
        let segments: Vec<_> = url.split('/').filter(|segment| !segment.is_empty()).collect();
        let allowed = |c: char| c.is_ascii_alphanumeric() || "_./-".contains(c);
        name = format!("{name}_{}", segments.join("/").replace(|c| !allowed(c), "_"));
    }
    name
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Urn;

    #[test]
    fn a_default_provider_is_named_after_its_version_and_source() {
        let mut package = PackageSpec::named("aws");
        assert_eq!(default_name(&package), "default");
        package.version = Some("6.1.0-alpha.2+a-b".into());
        package.download_url = Some("github://api.example.com/acme".into());
        assert_eq!(
            default_name(&package),
            "default_6_1_0_alpha_2_a-b_github_/api.example.com/acme"
        );
    }

    #[test]
    fn the_plugins_version_in_the_place_of_the_packages_is_no_change() {
        let inputs = |value: u8| {
            let made = Parameterization {
                name: "tls".into(),
                version: "4.3.0".into(),
                value: vec![value],
            };
            let package = PackageSpec {
                version: Some("1.0.0".into()),
                parameterization: Some(made),
                ..PackageSpec::named("bridge")
            };
            let mut inputs = PropertyMap::new();
            name_plugin(&mut inputs, &package, &BTreeMap::new());
            inputs
        };
        let mut olds = inputs(1);
        olds.insert(VERSION.into(), "1.0.0".into());
        assert_eq!(to_compare(&inputs(1), &olds), without_internal(&olds));
        assert_eq!(to_compare(&inputs(2), &olds)[VERSION], "4.3.0".into());
    }

    #[test]
    fn a_parameterized_package_comes_back_from_its_inputs() {
        let parameters =
            Parameterization { name: "tls".into(), version: "4.3.0".into(), value: vec![1] };
        let package = PackageSpec {
            version: Some("1.0.0".into()),
            parameterization: Some(parameters),
            ..PackageSpec::named("bridge")
        };
        let environment = BTreeMap::from([("OURS".to_owned(), "ITS".to_owned())]);
        let mut record = Resource::new(Urn::new("dev", "shop", "pulumi:providers:tls", "p"));
        name_plugin(&mut record.inputs, &package, &environment);
        assert_eq!(without_internal(&record.inputs), [(VERSION.into(), "4.3.0".into())].into());
        assert_eq!(plugin_of(&record).unwrap(), (package, environment));
    }
}
