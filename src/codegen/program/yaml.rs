//! Declarations in Pulumi YAML. Nothing from the cloud reads as an expression.

use std::collections::{HashMap, HashSet};

use serde_json::{Map, Value as Json, json};

use super::order::Ordered;
use super::{Variables, advice, config_key, parent_of, provider_of};
use crate::model::{Urn, Value};

pub fn program(ordered: &[Ordered<'_>], given: &Variables) -> String {
    let mut writer = Writer::default();
    writer.keys.extend(given.iter().map(|(urn, name)| (urn, name.clone())));
    for Ordered { record, .. } in ordered {
        let key = writer.free_name(given.get(&record.urn).map_or(record.urn.name(), |it| it));
        writer.keys.insert(&record.urn, key);
    }
    let resources: Map<_, _> = ordered.iter().map(|item| writer.declaration(item)).collect();
    let program = without_empty([("variables", writer.variables), ("resources", resources)]);
    advice(&writer.secrets, "#") + &crate::yaml::emit(&program.into())
}

#[derive(Default)]
struct Writer<'p> {
    /// Resources, variables and config keys share one set of names.
    names: HashSet<String>,
    keys: HashMap<&'p Urn, String>,
    variables: Map<String, Json>,
    /// The config keys that stand for secrets.
    secrets: Vec<String>,
}

impl Writer<'_> {
    fn declaration(&mut self, item: &Ordered<'_>) -> (String, Json) {
        let record = item.record;
        let name = record.urn.name();
        let key = self.keys[&record.urn].clone();
        // Providers keep their own bookkeeping under such names.
        let inputs =
            record.inputs.iter().filter(|(key, it)| !key.starts_with("__") && !it.is_null());
        let properties = inputs.map(|(property, value)| {
            (property.clone(), self.literal(item, value, &format!("{name}-{property}")))
        });
        let properties = properties.collect();

        let mut options = Map::new();
        if record.protect {
            options.insert("protect".into(), true.into());
        }
        for (option, urn) in [("parent", parent_of(record)), ("provider", provider_of(record))] {
            options.extend(urn.map(|urn| (option.into(), reference(self.key(urn), "").into())));
        }

        let mut declaration =
            Map::from_iter([("type".into(), json!(shortened(&record.type_token)))]);
        if key != name {
            declaration.insert("name".into(), name.into());
        }
        declaration.extend(without_empty([("properties", properties), ("options", options)]));
        (key, declaration.into())
    }

    fn key<'a>(&'a self, urn: &'a Urn) -> &'a str {
        self.keys.get(urn).map_or(urn.name(), |key| key)
    }

    /// An expression for `value`. What it needs beside it is named after `place`.
    fn literal(&mut self, of: &Ordered<'_>, value: &Value, place: &str) -> Json {
        match value {
            Value::String(text) => match of.links.get(text.as_str()) {
                Some((urn, output)) => reference(self.key(urn), &format!(".{output}")).into(),
                None => escape(text).into(),
            },
            Value::Array(items) => items.iter().map(|item| self.literal(of, item, place)).collect(),
            Value::Object(map) => map
                .iter()
                .map(|(key, item)| (self.literal_key(key, place), self.literal(of, item, place)))
                .collect(),
            Value::Secret(_) => {
                let key = self.free_name(&config_key(place));
                self.secrets.push(key.clone());
                reference(&key, "").into()
            }
            // As digits it would be taken for an integer that has been rounded.
            Value::Number(number) if number.abs() >= Value::FIRST_ROUNDED => json!(number),
            other => other.to_masked_json(),
        }
    }

    /// A key that starts with `fn::` would be called, unless it comes from a variable.
    fn literal_key(&mut self, key: &str, place: &str) -> String {
        if !key.to_lowercase().starts_with("fn::") {
            return escape(key);
        }
        let variable = self.free_name(&config_key(place));
        self.variables.insert(variable.clone(), escape(key).into());
        reference(&variable, "")
    }

    fn free_name(&mut self, wanted: &str) -> String {
        let mut name = wanted.to_owned();
        while !self.names.insert(name.clone()) {
            name = format!("{name}-{}", self.names.len());
        }
        name
    }
}

fn without_empty<const N: usize>(sections: [(&str, Map<String, Json>); N]) -> Map<String, Json> {
    let filled = sections.into_iter().filter(|(_, section)| !section.is_empty());
    filled.map(|(name, section)| (name.to_owned(), section.into())).collect()
}

fn reference(name: &str, path: &str) -> String {
    if name.contains(['.', '[', '}']) {
        format!("${{[\"{}\"]{path}}}", name.replace('"', "\\\""))
    } else {
        format!("${{{name}{path}}}")
    }
}

fn escape(text: &str) -> String {
    text.replace('$', "$$")
}

/// As people write it: `aws:s3/bucket:Bucket` is `aws:s3:Bucket`, and the module `index` is left out.
fn shortened(token: &str) -> String {
    let [package, module, name] = token.split(':').collect::<Vec<_>>()[..] else {
        return token.to_owned();
    };
    let own_file = module.rsplit_once('/').filter(|(_, file)| file.eq_ignore_ascii_case(name));
    match own_file.map_or(module, |(outer, _)| outer) {
        "index" => format!("{package}:{name}"),
        module => format!("{package}:{module}:{name}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::codegen::program::order::arrange;
    use crate::model::Resource;

    fn imported(type_token: &str, name: &str) -> Resource {
        Resource { custom: true, ..Resource::new(Urn::new("dev", "shop", type_token, name)) }
    }

    fn program(records: Vec<Resource>) -> String {
        super::program(&arrange(&Vec::from_iter(&records)), &Variables::new())
    }

    #[test]
    fn values_stay_data_and_secrets_come_from_config() {
        let tags = json!({"${a}": "$b", "inner": {"Fn::ReadFile": "key.pem"}}).into();
        let inputs = [("tags".into(), tags), ("password".into(), Value::secret("hunter2"))].into();
        let expected = "\
# plumb config set --secret my-db-password
variables:
  my-db-tags: Fn::ReadFile
resources:
  my db:
    type: a:b:C
    properties:
      password: ${my-db-password}
      tags:
        $${a}: $$b
        inner:
          ${my-db-tags}: key.pem
";
        assert_eq!(program(vec![Resource { inputs, ..imported("a:b:C", "my db") }]), expected);
    }

    #[test]
    fn a_parent_is_found_although_its_name_is_taken_and_has_a_dot() {
        let (zone, site) = (imported("a:b:Zone", "a.org"), imported("a:b:Site", "a.org"));
        let page = Resource { parent: Some(site.urn.clone()), ..imported("a:b:Page", "page") };
        let program = crate::yaml::parse(&program(vec![zone, site, page])).unwrap().to_json();
        assert_eq!(program["resources"]["a.org-1"], json!({"type": "a:b:Site", "name": "a.org"}));
        assert_eq!(program["resources"]["page"]["options"]["parent"], r#"${["a.org-1"]}"#);
    }
}
