//! Makes a mapping by holding a published package against a provider's schema.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use super::pairing::{Outline, pair, stem};
use super::published::{Properties, Property, Published};
use super::{FORMAT, FieldOverride, Fields, Mapping, Member};
use crate::model::Result;
use crate::provider::terraform::schema::{
    Kind, RawSchemas, default_property, snake, without_prefix,
};
use crate::provider::terraform::source::Location;
use crate::provider::terraform::values::{Field, Object, Type};

/// How much of one side found a partner on the other.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct Coverage {
    /// Tokens of the SDK that stand for something in the provider.
    pub matched: usize,
    /// Tokens of the SDK that do not.
    pub only_in_sdk: Vec<String>,
    /// Terraform names that no token stands for.
    pub only_in_provider: Vec<String>,
    /// Properties of matched tokens that the provider lacks, as `<token>.<path>`.
    pub properties_only_in_sdk: Vec<String>,
}

/// The mapping, and its coverage of resources and of functions.
pub fn generate(
    published: &Published,
    raw: &RawSchemas,
    provider: Location,
) -> Result<(Mapping, [Coverage; 2])> {
    let prefix = provider.name();
    let (resources, of_resources) =
        members(published, &published.resources, raw, &raw.schemas.resources, prefix)?;
    let (mut functions, of_functions) =
        members(published, &published.functions, raw, &raw.schemas.data_sources, prefix)?;
    for function in functions.values_mut() {
        function.auto_name = None;
    }
    let settings = raw.decode_one(prefix, &raw.schemas.provider)?;
    let mapping = Mapping {
        version: FORMAT,
        package: published.name.clone(),
        settings: Matcher::new(published).fields(settings.object(), &published.settings, ""),
        provider,
        resources,
        functions,
        unmatched: [&of_resources.only_in_sdk[..], &of_functions.only_in_sdk].concat(),
    };
    Ok((mapping, [of_resources, of_functions]))
}

fn members(
    published: &Published,
    tokens: &BTreeMap<String, Properties>,
    raw: &RawSchemas,
    schemas: &BTreeMap<String, Vec<u8>>,
    prefix: &str,
) -> Result<(BTreeMap<String, Member>, Coverage)> {
    let decoded = schemas.iter().map(|(name, bytes)| Ok((name, raw.decode_one(name, bytes)?)));
    let kinds: BTreeMap<_, _> = decoded.collect::<Result<_>>()?;
    let of_token = |(token, properties): (&String, &Properties)| {
        Outline::of_token(token, properties.keys().map(String::as_str))
    };
    let of_terraform = |kind: &Kind| {
        let names = kind.object().fields.iter().map(|field| field.name.as_str());
        Outline::of_terraform(&kind.name, without_prefix(&kind.name, prefix), names)
    };
    let pairs = pair(
        &Vec::from_iter(tokens.iter().map(of_token)),
        &Vec::from_iter(kinds.values().map(of_terraform)),
    );

    let mut matcher = Matcher::new(published);
    let mut members = BTreeMap::new();
    for (token, name) in &pairs {
        let object = kinds[name].object();
        let properties = &tokens[token];
        let fields = matcher.fields(object, properties, token);
        let auto_name = auto_name(name, object, properties, &fields);
        members.insert(token.clone(), Member { terraform: name.clone(), auto_name, fields });
    }
    let paired: BTreeSet<_> = pairs.values().collect();
    let coverage = Coverage {
        matched: pairs.len(),
        only_in_sdk: tokens.keys().filter(|token| !pairs.contains_key(*token)).cloned().collect(),
        only_in_provider: schemas.keys().filter(|name| !paired.contains(name)).cloned().collect(),
        properties_only_in_sdk: matcher.unmatched,
    };
    Ok((members, coverage))
}

/// The SDK does not say what its plugin names automatically. It shows in a name that the provider
/// requires and the SDK does not, or that the provider can make from a prefix.
fn auto_name(
    resource: &str,
    object: &Object,
    properties: &Properties,
    fields: &Fields,
) -> Option<String> {
    let rank = |field: &Field| {
        let renamed = fields.get(&field.name).and_then(|overridden| overridden.name.clone());
        let property = renamed.unwrap_or_else(|| default_property(object, field, false));
        let is_optional = properties.get(&property)?.optional;
        if !is_optional || field.ty != Type::String || !field.is_input() {
            return None;
        }
        let is_name =
            ["name", "identifier", "bucket"].iter().any(|word| field.name.ends_with(word));
        let has_prefix = object.field(&format!("{}_prefix", field.name)).is_some();
        let is_own_id = field.name.strip_suffix("_id").is_some_and(|stem| resource.ends_with(stem));
        let is_other_name = field.required && (is_own_id || field.name == "key");
        [property == "name", is_name && field.required, is_name && has_prefix, is_other_name]
            .iter()
            .position(|holds| *holds)
    };
    object
        .fields
        .iter()
        .filter_map(|field| Some((rank(field)?, field.name.clone())))
        .min()
        .map(|(_, name)| name)
}

struct Matcher<'a> {
    objects: &'a HashMap<String, Properties>,
    unmatched: Vec<String>,
}

impl<'a> Matcher<'a> {
    fn new(published: &'a Published) -> Self {
        Self { objects: &published.objects, unmatched: Vec::new() }
    }

    fn fields(&mut self, object: &Object, properties: &Properties, path: &str) -> Fields {
        let partners = partners(object, properties);
        let mut fields = Fields::new();
        for (name, property) in properties {
            let path = format!("{path}.{name}");
            let Some(field) = partners.get(name) else {
                if name != "id" {
                    self.unmatched.push(path);
                }
                continue;
            };
            let single = field.ty.item().is_some() && !property.list;
            let mut overridden = FieldOverride {
                document: property.document && field.ty == Type::String,
                asset: property.asset,
                ..FieldOverride::default()
            };
            if *name != default_property(object, field, single) {
                overridden.name = Some(name.clone());
            }
            if single != field.flattened {
                overridden.single = Some(single);
            }
            if let Some(object) = field.ty.object()
                && let Some(inner) = property.object.as_ref().and_then(|it| self.objects.get(it))
            {
                overridden.fields = self.fields(object, inner, &path);
            }
            if overridden != FieldOverride::default() {
                fields.insert(field.name.clone(), overridden);
            }
        }
        fields
    }
}

/// The field that each property stands for. Surer rules go first.
fn partners<'f>(object: &'f Object, properties: &Properties) -> BTreeMap<String, &'f Field> {
    let mut spare: BTreeSet<&String> = properties.keys().collect();
    let mut fields: Vec<&Field> = object.fields.iter().collect();
    let mut partners = BTreeMap::new();
    // The usual rule settles nearly everything, and needs no search.
    fields.retain(|field| {
        let names = [true, false].map(|single| (default_property(object, field, single), !single));
        let fits =
            |(name, list): &(String, bool)| properties.get(name).is_some_and(|p| p.list == *list);
        if let Some((name, _)) = names.into_iter().find(fits)
            && spare.remove(&name)
        {
            partners.insert(name, *field);
            return false;
        }
        true
    });
    let same_stem = |field: &Field, name: &str, property: &Property| {
        f64::from(stem(name) == stem(&field.name) && (field.ty.item().is_some() || !property.list))
    };
    for rule in [same_stem, renamed] {
        let scored = fields.iter().flat_map(|field| {
            spare.iter().map(move |name| (rule(field, name, &properties[*name]), *name, *field))
        });
        let mut scored: Vec<_> = scored.filter(|(score, ..)| *score > 0.0).collect();
        scored.sort_by(|a, b| b.0.total_cmp(&a.0));
        for (_, name, field) in scored {
            if let Some(at) = fields.iter().position(|free| free.name == field.name)
                && spare.remove(name)
            {
                partners.insert(name.clone(), fields.remove(at));
            }
        }
    }
    partners
}

/// How likely it is that a property is a field under another name. Both are left over, which may
/// also be because the SDK and the provider are of different versions.
fn renamed(field: &Field, name: &str, property: &Property) -> f64 {
    let same_shape = (field.ty.item().is_some() || !property.list)
        && (field.ty.object().is_none() || property.object.is_some())
        && (field.is_input() || !property.optional);
    if !same_shape || matches!(field.name.as_str(), "id" | "timeouts") && !field.required {
        return 0.0;
    }
    let name = snake(name);
    let words = |name: &str| name.split('_').map(stem).collect::<BTreeSet<_>>();
    let ours = words(field.name.trim_end_matches("_id"));
    let theirs = words(&name);
    let likeness = strsim::sorensen_dice(&stem(&field.name), &stem(&name));
    let is_file = property.asset && field.ty == Type::String && field.name.contains("file");
    if is_file || ours.is_subset(&theirs) || theirs.is_subset(&ours) || likeness >= 0.8 {
        0.1 + likeness
    } else {
        0.0
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_departures_from_the_usual_names_are_recorded() {
        let text = |name: &str| Field::new(name, Type::String);
        let list = |name: &str, item| Field::new(name, Type::List(Box::new(item)));
        let object = Object::new(vec![
            Field { required: true, ..text("function_name") },
            text("filename"),
            text("memory_size"),
            list("ingress", Type::String),
            list("vpc_config", Type::Object(Object::new(vec![list("subnet", Type::String)]))),
        ]);
        let (string, strings) = (json!({"type": "string"}), json!({"type": "array"}));
        let published = Published::from_schema(&json!({
            "resources": {"x:a/b:B": {"inputProperties": {
                "name": string, "memorySize": string, "ingress": strings, "brandNew": string,
                "code": {"$ref": "pulumi.json#/Archive"}, "vpcConfig": {"$ref": "#/types/x:a/C:C"},
            }}},
            "types": {"x:a/C:C": {"properties": {"subnet": string}}},
        }));
        let properties = &published.resources["x:a/b:B"];
        let mut matcher = Matcher::new(&published);
        let fields = matcher.fields(&object, properties, "B");
        assert_eq!(
            json!(fields),
            json!({
                "filename": {"name": "code", "asset": true},
                "function_name": {"name": "name"},
                "ingress": {"name": "ingress"},
                "vpc_config": {"single": true, "fields": {"subnet": {"single": true}}},
            })
        );
        assert_eq!(matcher.unmatched, ["B.brandNew"]);
        assert_eq!(
            auto_name("x_b", &object, properties, &fields).as_deref(),
            Some("function_name")
        );
    }

    #[test]
    fn a_key_or_an_own_id_that_only_the_provider_requires_is_automatic() {
        let is_automatic = |name: &str| {
            let field = Field { required: true, ..Field::new(name, Type::String) };
            let object = Object::new(vec![field.clone()]);
            let property = default_property(&object, &field, false);
            let properties =
                [(property, Property { optional: true, ..Property::default() })].into();
            auto_name("x_cache_cluster", &object, &properties, &Fields::new()).is_some()
        };
        assert_eq!(["key", "cluster_id", "subnet_id"].map(is_automatic), [true, true, false]);
    }
}
