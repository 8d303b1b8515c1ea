//! The tokens and property names that Pulumi gives to a Terraform provider.

use std::collections::{BTreeMap, BTreeSet};

use super::inflect::plural;
use crate::provider::terraform::mapping::Fields;
use crate::provider::terraform::values::{Field, Object, Type};

/// `b64_url` becomes `b64Url`. Underscores at either end stay.
pub fn camel(name: &str) -> String {
    let body = name.trim_start_matches('_');
    let mut words = body.split('_');
    let mut camel = format!("{}{}", &name[..name.len() - body.len()], words.next().unwrap_or(""));
    camel.extend(words.map(capitalise));
    if body.ends_with('_') {
        camel.push('_');
    }
    camel
}

pub fn capitalise(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_uppercase()).into_iter().chain(letters).collect()
}

/// The guess at a Terraform name that needs no schema: `b64Url` becomes `b64_url`.
pub fn snake(property: &str) -> String {
    let mut name = String::with_capacity(property.len() + 4);
    for letter in property.chars() {
        if letter.is_ascii_uppercase() && !name.is_empty() {
            name.push('_');
        }
        name.push(letter.to_ascii_lowercase());
    }
    name
}

/// A field's property name where no mapping says otherwise.
pub fn default_property(object: &Object, field: &Field, flattened: bool) -> String {
    if field.ty.item().is_some() && !flattened {
        let many = plural(&field.name);
        if object.field(&many).is_none() {
            return camel(&many);
        }
    }
    camel(&field.name)
}

/// Gives every field, at every depth, its property name.
pub fn name_fields(object: &mut Object, published: Option<&Fields>) {
    for index in 0..object.fields.len() {
        let field = &object.fields[index];
        let published = published.and_then(|fields| fields.get(&field.name));
        let flattened = published.and_then(|p| p.single).unwrap_or(field.flattened);
        let property = (published.and_then(|p| p.name.clone()))
            .unwrap_or_else(|| default_property(object, field, flattened));
        let field = &mut object.fields[index];
        field.property = property;
        field.flattened = flattened && field.ty.item().is_some();
        field.document = published.is_some_and(|p| p.document);
        field.asset = published.is_some_and(|p| p.asset);
        if let Some(inner) = field.ty.object_mut() {
            name_fields(inner, published.map(|p| &p.fields));
        }
    }
}

/// Renames the fields of a resource whose names mean something else to Pulumi. `short` is the
/// resource's Terraform name without the provider's prefix.
pub fn avoid_reserved(resource: &mut Object, package: &str, short: &str) {
    let package = package.replace('-', "_");
    let plain_id = |field: &Field| field.ty == Type::String && !field.is_input();
    let id_names = [
        format!("{short}_id"),
        format!("{package}_{short}_id"),
        "resource_id".to_owned(),
        format!("{package}_id"),
    ];
    for index in 0..resource.fields.len() {
        let field = &resource.fields[index];
        let renamed = match field.property.as_str() {
            "id" if !plain_id(field) => {
                id_names.iter().find(|name| resource.field(name).is_none()).cloned()
            }
            "urn" => Some(format!("{package}_urn")),
            "pulumi" => Some("pulumi_info".to_owned()),
            _ => None,
        };
        if let Some(renamed) = renamed {
            resource.fields[index].property = camel(&renamed);
        }
    }
}

/// The first word of the resources' names if they all share it, and else the package's name.
pub fn prefix<'a>(resources: impl Iterator<Item = &'a str>, package: &'a str) -> &'a str {
    let mut firsts = resources.filter_map(|name| Some(name.split_once('_')?.0));
    firsts.next().filter(|first| firsts.all(|other| other == *first)).unwrap_or(package)
}

pub fn without_prefix<'a>(name: &'a str, prefix: &str) -> &'a str {
    let short = name.strip_prefix(prefix).map(|rest| rest.trim_start_matches('_'));
    short.filter(|short| !short.is_empty()).unwrap_or(name)
}

/// Tokens to Terraform names, for names in sorted order. `verb` is `get` for data sources.
pub fn tokens<'a>(
    names: impl Iterator<Item = &'a str>,
    package: &str,
    prefix: &str,
    verb: Option<&str>,
) -> BTreeMap<String, String> {
    const DIGITS: [&str; 10] =
        ["Zero", "One", "Two", "Three", "Four", "Five", "Six", "Seven", "Eight", "Nine"];
    let pascal = |name: &str| name.split(['_', '-']).map(capitalise).collect::<String>();
    let mut taken = BTreeSet::new();
    let token = |name: &str| {
        let mut base = pascal(without_prefix(name, prefix));
        match (verb, base.chars().next().and_then(|first| first.to_digit(10))) {
            (Some(verb), _) => base.insert_str(0, verb),
            (None, Some(digit)) => base.replace_range(..1, DIGITS[digit as usize]),
            (None, None) if base == "Provider" => base.insert_str(0, &pascal(package)),
            (None, None) => {}
        }
        let member = first_free(&base, "V", |member| taken.insert(member.to_lowercase()));
        (format!("{package}:index/{}:{member}", decapitalise(&member)), name.to_owned())
    };
    names.map(token).collect()
}

/// `name` if it is free, and else the first of `<name><infix>2`, `<name><infix>3`... that is.
pub fn first_free(name: &str, infix: &str, mut is_free: impl FnMut(&str) -> bool) -> String {
    let mut candidate = name.to_owned();
    let mut copies = 1;
    while !is_free(&candidate) {
        copies += 1;
        candidate = format!("{name}{infix}{copies}");
    }
    candidate
}

fn decapitalise(word: &str) -> String {
    let mut letters = word.chars();
    letters.next().map(|first| first.to_ascii_lowercase()).into_iter().chain(letters).collect()
}

/// The candidate that `name` is most likely a slip for.
pub fn nearest<'a>(name: &str, candidates: impl Iterator<Item = &'a str>) -> Option<&'a str> {
    let plain = |text: &str| text.replace('_', "").to_lowercase();
    let name = plain(name);
    let likeness =
        |candidate| (strsim::normalized_damerau_levenshtein(&name, &plain(candidate)), candidate);
    let best = candidates.map(likeness).max_by(|a, b| a.0.total_cmp(&b.0));
    best.filter(|(likeness, _)| *likeness >= 0.6).map(|(_, candidate)| candidate)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn properties_are_camel_cased_and_lists_are_plural() {
        let cased = ["b64_url", "_private_", "ipv_6", "a__b"].map(camel);
        assert_eq!(cased, ["b64Url", "_private_", "ipv6", "aB"]);

        let list = |name| Field::new(name, Type::List(Box::new(Type::String)));
        let single = Field { flattened: true, ..list("metadata") };
        let mut object = Object::new(vec![list("ingress"), list("tag"), list("tags"), single]);
        name_fields(&mut object, None);
        let properties: Vec<_> = object.fields.iter().map(|f| f.property.as_str()).collect();
        assert_eq!(properties, ["ingresses", "metadata", "tag", "tags"]);
    }

    #[test]
    fn reserved_names_move_to_the_first_free_one() {
        let fields = ["id", "queue_id", "urn", "pulumi"].map(|name| Field::new(name, Type::String));
        let mut object = Object::new(fields.to_vec());
        name_fields(&mut object, None);
        avoid_reserved(&mut object, "my-cloud", "queue");
        let properties: Vec<_> = object.fields.iter().map(|f| f.property.as_str()).collect();
        assert_eq!(properties, ["myCloudQueueId", "pulumiInfo", "queueId", "myCloudUrn"]);
    }

    #[test]
    fn tokens_never_clash() {
        let names = ["x_3d_model", "x_db_instance", "x_dbinstance", "x_provider"];
        let made = tokens(names.into_iter(), "x", prefix(names.into_iter(), "other"), None);
        assert_eq!(
            Vec::from_iter(made.keys()),
            [
                "x:index/dbInstance:DbInstance",
                "x:index/dbinstanceV2:DbinstanceV2",
                "x:index/threedModel:ThreedModel",
                "x:index/xProvider:XProvider"
            ]
        );
        let made = tokens(["b2_bucket"].into_iter(), "b2", "b2", Some("get"));
        assert_eq!(made["b2:index/getBucket:getBucket"], "b2_bucket");
    }

    #[test]
    fn a_slip_finds_its_name_and_nonsense_finds_none() {
        let names = || ["byteLength", "keepers"].into_iter();
        assert_eq!(nearest("byte_lenght", names()), Some("byteLength"));
        assert_eq!(nearest("colour", names()), None);
    }
}
