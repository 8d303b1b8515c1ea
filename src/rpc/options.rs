//! Names, dependencies, config and resource options on the wire, where empty text means absent.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use super::pulumi::{self, alias};
use super::{Dialect, decode_value};
use crate::model::{
    Alias, AliasParent, AliasSpec, Config, Error, HookBindings, NameMap, Parameterization,
    ResourceOptions, Result, Timeouts, Urn,
};

pub(crate) fn non_empty(text: String) -> Option<String> {
    Some(text).filter(|text| !text.is_empty())
}

pub(crate) fn parse_optional<T: FromStr<Err = Error>>(text: &str) -> Result<Option<T>> {
    if text.is_empty() { Ok(None) } else { text.parse().map(Some) }
}

pub(crate) fn parse_all(urns: &[String]) -> Result<Vec<Urn>> {
    urns.iter().filter(|urn| !urn.is_empty()).map(|urn| urn.parse()).collect()
}

pub(crate) fn text_of(name: Option<&impl Display>) -> String {
    name.map(ToString::to_string).unwrap_or_default()
}

pub(crate) fn texts_of(urns: &[Urn]) -> Vec<String> {
    urns.iter().map(Urn::to_string).collect()
}

pub(crate) fn decode_dependencies(
    lists: BTreeMap<String, pulumi::UrnList>,
) -> Result<NameMap<Vec<Urn>>> {
    lists.into_iter().map(|(key, list)| Ok((key, parse_all(&list.urns)?))).collect()
}

pub(crate) fn encode_dependencies(lists: &NameMap<Vec<Urn>>) -> BTreeMap<String, pulumi::UrnList> {
    let list = |urns| pulumi::UrnList { urns: texts_of(urns) };
    lists.iter().map(|(key, urns)| (key.clone(), list(urns))).collect()
}

/// Each value in plain text, and the keys of those that are secret.
pub(crate) fn config_texts(config: &Config) -> (BTreeMap<String, String>, Vec<String>) {
    let texts = config.iter().map(|(key, value)| (key.clone(), value.reveal_text()));
    let secret = config.iter().filter(|(_, value)| value.is_secret());
    (texts.collect(), secret.map(|(key, _)| key.clone()).collect())
}

impl pulumi::ResourceOptions {
    pub(crate) fn from_model(options: &ResourceOptions, dialect: Dialect) -> Result<Self> {
        let trigger = Some(&options.replacement_trigger).filter(|trigger| !trigger.is_null());
        let providers = options.providers.iter();
        Ok(Self {
            depends_on: texts_of(&options.depends_on),
            protect: options.protect,
            ignore_changes: options.ignore_changes.clone(),
            replace_on_changes: options.replace_on_changes.clone(),
            version: text_of(options.version.as_ref()),
            aliases: options.aliases.iter().map(Into::into).collect(),
            provider: text_of(options.provider.as_ref()),
            custom_timeouts: Some(options.custom_timeouts)
                .filter(|t| !t.is_empty())
                .map(Into::into),
            plugin_download_url: text_of(options.plugin_download_url.as_ref()),
            retain_on_delete: options.retain_on_delete,
            deleted_with: text_of(options.deleted_with.as_ref()),
            delete_before_replace: options.delete_before_replace,
            additional_secret_outputs: options.additional_secret_outputs.clone(),
            providers: providers.map(|(package, it)| (package.clone(), it.to_string())).collect(),
            plugin_checksums: options.plugin_checksums.clone(),
            hooks: Some(options.hooks.clone()).filter(|hooks| !hooks.is_empty()).map(Into::into),
            import: text_of(options.import.as_ref()),
            hide_diff: options.hide_diffs.clone(),
            replace_with: texts_of(&options.replace_with),
            replacement_trigger: trigger.map(|value| dialect.encode_value(value)).transpose()?,
            parent: String::new(),
        })
    }

    pub(crate) fn into_model(self) -> Result<ResourceOptions> {
        let providers = self.providers.into_iter().map(|(package, it)| Ok((package, it.parse()?)));
        Ok(ResourceOptions {
            depends_on: parse_all(&self.depends_on)?,
            protect: self.protect,
            retain_on_delete: self.retain_on_delete,
            deleted_with: parse_optional(&self.deleted_with)?,
            provider: parse_optional(&self.provider)?,
            providers: providers.collect::<Result<_>>()?,
            version: non_empty(self.version.trim_start_matches('v').to_owned()),
            plugin_download_url: non_empty(self.plugin_download_url),
            plugin_checksums: self.plugin_checksums,
            aliases: self.aliases.into_iter().map(Alias::try_from).collect::<Result<_>>()?,
            import: non_empty(self.import),
            ignore_changes: self.ignore_changes,
            replace_on_changes: self.replace_on_changes,
            replace_with: parse_all(&self.replace_with)?,
            replacement_trigger: decode_value(self.replacement_trigger)?,
            delete_before_replace: self.delete_before_replace,
            additional_secret_outputs: self.additional_secret_outputs,
            custom_timeouts: self.custom_timeouts.unwrap_or_default().try_into()?,
            hide_diffs: self.hide_diff,
            hooks: self.hooks.unwrap_or_default().into(),
            env_var_mappings: BTreeMap::new(),
        })
    }
}

impl From<&Alias> for pulumi::Alias {
    fn from(alias: &Alias) -> Self {
        let alias = match alias {
            Alias::Urn(urn) => alias::Alias::Urn(urn.to_string()),
            Alias::Spec(spec) => alias::Alias::Spec(alias::Spec {
                name: text_of(spec.name.as_ref()),
                r#type: text_of(spec.type_token.as_ref()),
                stack: text_of(spec.stack.as_ref()),
                project: text_of(spec.project.as_ref()),
                parent: match &spec.parent {
                    AliasParent::Unchanged => None,
                    AliasParent::None => Some(alias::spec::Parent::NoParent(true)),
                    AliasParent::Was(urn) => Some(alias::spec::Parent::ParentUrn(urn.to_string())),
                },
            }),
        };
        Self { alias: Some(alias) }
    }
}

impl TryFrom<pulumi::Alias> for Alias {
    type Error = Error;

    fn try_from(alias: pulumi::Alias) -> Result<Self> {
        let spec = match alias.alias {
            Some(alias::Alias::Urn(urn)) => return urn.parse().map(Self::Urn),
            Some(alias::Alias::Spec(spec)) => spec,
            None => return Err(Error::other("an alias has neither a URN nor any parts")),
        };
        Ok(Self::Spec(AliasSpec {
            name: non_empty(spec.name),
            type_token: non_empty(spec.r#type),
            stack: non_empty(spec.stack),
            project: non_empty(spec.project),
            parent: match spec.parent {
                Some(alias::spec::Parent::NoParent(true)) => AliasParent::None,
                Some(alias::spec::Parent::ParentUrn(urn)) if !urn.is_empty() => {
                    AliasParent::Was(urn.parse()?)
                }
                _ => AliasParent::Unchanged,
            },
        }))
    }
}

impl From<Timeouts> for pulumi::CustomTimeouts {
    fn from(timeouts: Timeouts) -> Self {
        let [create, update, delete, read] =
            [timeouts.create, timeouts.update, timeouts.delete, timeouts.read]
                .map(|seconds| if seconds == 0.0 { String::new() } else { format!("{seconds}s") });
        Self { create, update, delete, read }
    }
}

impl TryFrom<pulumi::CustomTimeouts> for Timeouts {
    type Error = Error;

    fn try_from(timeouts: pulumi::CustomTimeouts) -> Result<Self> {
        Ok(Self {
            create: Self::seconds(&timeouts.create)?,
            update: Self::seconds(&timeouts.update)?,
            delete: Self::seconds(&timeouts.delete)?,
            read: Self::seconds(&timeouts.read)?,
        })
    }
}

/// Converts both ways between a model type and a message with the same fields.
macro_rules! same_fields {
    ($name:ident: $($field:ident),*) => {
        impl From<pulumi::$name> for $name {
            fn from(other: pulumi::$name) -> Self {
                Self { $($field: other.$field),* }
            }
        }

        impl From<$name> for pulumi::$name {
            fn from(other: $name) -> Self {
                Self { $($field: other.$field),* }
            }
        }
    };
}

same_fields!(Parameterization: name, version, value);
same_fields!(
    HookBindings: before_create, after_create, before_update, after_update, before_delete,
    after_delete, on_error
);

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Value;

    #[test]
    fn options_come_back_whole_from_a_transform_that_changes_nothing() {
        let urn = Urn::new("dev", "shop", "pulumi:providers:yard", "north");
        let provider: crate::model::ProviderRef = format!("{urn}::1").parse().unwrap();
        let moved = AliasSpec { parent: AliasParent::None, ..AliasSpec::default() };
        let options = ResourceOptions {
            depends_on: vec![urn.clone()],
            protect: Some(false),
            providers: [("yard".to_owned(), provider.clone())].into(),
            provider: Some(provider),
            aliases: vec![Alias::Urn(urn.clone()), Alias::Spec(moved)],
            replace_with: vec![urn],
            replacement_trigger: Value::secret("x"),
            delete_before_replace: Some(false),
            custom_timeouts: Timeouts { create: 5400.0, read: 0.25, ..Timeouts::default() },
            hooks: HookBindings { on_error: vec!["retry".into()], ..HookBindings::default() },
            ..ResourceOptions::default()
        };
        let sent = pulumi::ResourceOptions::from_model(&options, Dialect::FULL).unwrap();
        assert_eq!(sent.into_model().unwrap(), options);
    }
}
