//! A resource as a policy pack is shown it.

use crate::model::{PropertyMap, Result};
use crate::policy::Subject;
use crate::rpc::pulumi::{AnalyzeStackRequest, AnalyzerResource, analyzer_resource};
use crate::rpc::{self, Dialect};

pub(super) const DIALECT: Dialect = Dialect { secrets: true, ..Dialect::PLAIN };

/// Without the properties in which providers and SDKs keep their own notes.
pub(super) fn public(properties: &PropertyMap) -> PropertyMap {
    let shown = properties.iter().filter(|(key, _)| !key.starts_with("__"));
    shown.map(|(key, value)| (key.clone(), value.clone())).collect()
}

pub(super) fn describe(subject: &Subject, properties: &PropertyMap) -> Result<AnalyzerResource> {
    let resource = &subject.resource;
    let timeouts = resource.custom_timeouts;
    let provider = match &subject.provider {
        Some(provider) => Some(analyzer_resource::Provider {
            r#type: provider.type_token.clone(),
            urn: provider.urn.to_string(),
            name: provider.urn.name().to_owned(),
            properties: Some(DIALECT.encode(&public(&provider.inputs))?),
        }),
        None => None,
    };
    Ok(AnalyzerResource {
        r#type: resource.type_token.clone(),
        urn: resource.urn.to_string(),
        name: resource.urn.name().to_owned(),
        properties: Some(DIALECT.encode(properties)?),
        provider,
        options: Some(analyzer_resource::Options {
            protect: resource.protect,
            ignore_changes: resource.ignore_changes.clone(),
            delete_before_replace: subject.delete_before_replace.unwrap_or_default(),
            delete_before_replace_defined: subject.delete_before_replace.is_some(),
            additional_secret_outputs: resource.additional_secret_outputs.clone(),
            aliases: rpc::texts_of(&resource.aliases),
            custom_timeouts: Some(analyzer_resource::Timeouts {
                create: timeouts.create,
                update: timeouts.update,
                delete: timeouts.delete,
            }),
            parent: rpc::text_of(resource.parent.as_ref()),
        }),
        ..AnalyzerResource::default()
    })
}

pub(super) fn describe_stack(subjects: &[Subject]) -> Result<AnalyzeStackRequest> {
    Ok(AnalyzeStackRequest {
        resources: subjects.iter().map(describe_in_stack).collect::<Result<_>>()?,
    })
}

/// With its outputs, and its place among the others.
fn describe_in_stack(subject: &Subject) -> Result<AnalyzerResource> {
    let resource = &subject.resource;
    let mut property_dependencies = rpc::encode_dependencies(&resource.property_dependencies);
    property_dependencies.retain(|_, list| !list.urns.is_empty());
    Ok(AnalyzerResource {
        parent: rpc::text_of(resource.parent.as_ref()),
        dependencies: rpc::texts_of(&resource.dependencies),
        property_dependencies,
        ..describe(subject, &public(&resource.outputs))?
    })
}
