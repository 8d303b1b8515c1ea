//! Terraform's state file, format 4.

use std::collections::BTreeSet;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::Deserialize;
use serde_json::Value as Json;

use super::convert::{Files, MISSING_ID, Stored};
use super::schema::{Kind, first_free};
use super::source::Address;
use crate::model::{Context, Error, PropertyMap, Result, Value};

/// One object that Terraform manages.
pub struct Instance {
    /// As Terraform writes it, such as `module.net.aws_subnet.private[0]`.
    pub address: String,
    /// A name for the stack, which no other instance of the same type has.
    pub name: String,
    pub type_name: String,
    pub provider: Address,
    /// Of a provider's second configuration.
    pub alias: Option<String>,
    pub tainted: bool,
    /// Terraform is yet to delete it.
    pub deposed: bool,
    saved: Saved,
}

/// A `resource` or `data` block.
#[derive(Deserialize)]
struct Group {
    module: Option<String>,
    mode: String,
    #[serde(rename = "type")]
    type_name: String,
    name: String,
    provider: String,
    #[serde(default)]
    instances: Vec<Saved>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Saved {
    index_key: Json,
    status: Option<String>,
    deposed: Option<String>,
    schema_version: i64,
    attributes: Json,
    sensitive_attributes: Vec<Json>,
    private: String,
}

/// The managed objects. Data sources are left out, since a program reads those anew.
pub fn read_state(text: &str) -> Result<Vec<Instance>> {
    let mut instances = Vec::new();
    let mut taken = BTreeSet::new();
    for mut group in read_groups(text)?.into_iter().filter(|group| group.mode == "managed") {
        for saved in std::mem::take(&mut group.instances) {
            let mut instance = group.instance(saved)?;
            if !instance.deposed {
                let claim = |name: &str| taken.insert((group.type_name.clone(), name.to_owned()));
                instance.name = first_free(&instance.name, "-", claim);
            }
            instances.push(instance);
        }
    }
    Ok(instances)
}

fn read_groups(text: &str) -> Result<Vec<Group>> {
    // A parser's message about a wrong type quotes the value, which may be a secret.
    let mut state = crate::yaml::parse_json(text).context("it is not JSON")?;
    let hint = "`terraform state pull` writes a state in format 4, unencrypted";
    match state["version"].as_u64() {
        Some(4) if state["resources"].is_array() => {}
        Some(version) if version != 4 && state.get("deployment").is_none() => {
            return Err(Error::other(format!("it is in format {version}, not 4")).with_hint(hint));
        }
        _ => return Err(Error::other("it is not a Terraform state").with_hint(hint)),
    }
    serde_json::from_value(state["resources"].take())
        .map_err(|_| Error::other("its list of resources is damaged"))
}

impl Group {
    fn instance(&self, saved: Saved) -> Result<Instance> {
        let (provider, alias) = provider_of(&self.provider)?;
        let Self { module, type_name, name, .. } = self;
        let key = match &saved.index_key {
            Json::Null => String::new(),
            key => format!("[{key}]"),
        };
        let (address, name) = match module {
            None => (format!("{type_name}.{name}{key}"), format!("{name}{key}")),
            Some(module) => {
                let modules = format!(".{module}").replace(".module.", ".");
                (format!("{module}.{type_name}.{name}{key}"), format!("{modules}.{name}{key}"))
            }
        };
        if !saved.attributes.is_object() {
            return Err(Error::other(format!("{address} is saved in the form of Terraform 0.11"))
                .with_hint("run `terraform apply -refresh-only` to bring it up to date"));
        }
        Ok(Instance {
            address,
            name: name_for(&name),
            type_name: type_name.clone(),
            provider,
            alias,
            tainted: saved.status.as_deref() == Some("tainted"),
            deposed: saved.deposed.is_some(),
            saved,
        })
    }
}

/// Reads `module.a.provider["registry.terraform.io/hashicorp/aws"].west`.
fn provider_of(text: &str) -> Result<(Address, Option<String>)> {
    let parts = text.split_once("provider[\"").and_then(|(_, rest)| rest.split_once("\"]"));
    let (address, alias) =
        parts.ok_or_else(|| Error::other(format!("{text:?} names no provider")))?;
    // `terraform_data` comes from `terraform.io/builtin/terraform`, which parses like any other.
    Ok((address.parse()?, alias.strip_prefix('.').map(String::from)))
}

fn name_for(address: &str) -> String {
    let words = address.split(|c: char| !c.is_alphanumeric() && !"_-".contains(c));
    words.filter(|word| !word.is_empty()).collect::<Vec<_>>().join("-")
}

impl Instance {
    pub fn id(&self, kind: &Kind) -> String {
        let is_open = kind.object().field("id").is_some_and(|field| !field.sensitive);
        let id = self.saved.attributes["id"].as_str().filter(|id| is_open && !id.is_empty());
        id.unwrap_or(MISSING_ID).to_owned()
    }

    /// Outputs that a provider can upgrade and read from, which spares it an import by ID. Many
    /// resources have none, and others lose values in it, such as a password.
    pub fn outputs(&self, kind: &Kind) -> Result<PropertyMap> {
        let Saved { schema_version, attributes, sensitive_attributes, private, .. } = &self.saved;
        let private =
            STANDARD.decode(private).with_context(|| format!("{} is damaged", self.address))?;
        let json = attributes.clone();
        let mut outputs =
            Stored { version: *schema_version, private, json, files: Files::default() }
                .into_outputs();
        // What the config made sensitive stays secret, although the schema does not say so.
        let names = sensitive_attributes.iter().filter_map(|path| path[0]["value"].as_str());
        for field in names.filter_map(|name| kind.object().field(name)) {
            outputs.insert(
                field.property.clone(),
                Value::secret(Value::from(attributes[&field.name].clone())),
            );
        }
        Ok(outputs)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn every_managed_instance_gets_a_name_of_its_own() {
        let provider = r#"module.net.provider["registry.terraform.io/hashicorp/aws"].west"#;
        let instances = ["a.b", "a b"].map(|key| json!({"index_key": key, "attributes": {}}));
        let group = |mode| {
            json!({
                "module": "module.net", "mode": mode, "type": "aws_subnet", "name": "private",
                "provider": provider, "instances": instances,
            })
        };
        let state = json!({"version": 4, "resources": [group("data"), group("managed")]});
        let found = read_state(&state.to_string()).unwrap();
        assert_eq!(found[0].address, r#"module.net.aws_subnet.private["a.b"]"#);
        assert_eq!(
            (found[0].provider.name.as_str(), found[0].alias.as_deref()),
            ("aws", Some("west"))
        );
        assert_eq!(
            Vec::from_iter(found.iter().map(|i| &i.name)),
            ["net-private-a-b", "net-private-a-b-2"]
        );
    }

    #[test]
    fn a_module_keeps_its_name_even_if_that_ends_in_module() {
        let group = json!({
            "module": "module.vpc_module[0].module.net", "mode": "managed", "type": "aws_vpc",
            "name": "main", "provider": r#"provider["hashicorp/aws"]"#,
            "instances": [{"attributes": {}}],
        });
        let found = read_state(&json!({"version": 4, "resources": [group]}).to_string()).unwrap();
        assert_eq!(found[0].name, "vpc_module-0-net-main");
    }

    #[test]
    fn other_files_are_refused_without_being_quoted() {
        for (text, cause) in [
            (r#"{"version": 3, "modules": []}"#, "it is in format 3, not 4"),
            (r#"{"version": 3, "deployment": {}}"#, "it is not a Terraform state"),
            (r#"{"version": 4, "resources": ["hunter2"]}"#, "its list of resources is damaged"),
        ] {
            assert_eq!(read_state(text).err().unwrap().message(), cause);
        }
    }

    #[test]
    fn large_numbers_keep_every_digit() {
        let state = r#"{"version": 4, "resources": [{"mode": "managed", "type": "x_firewall",
            "name": "a", "provider": "provider[\"a/x\"]", "instances": [{"attributes":
            {"rule": [{"port": 9007199254740993}, {"port": 123456789012345678901}]}}]}]}"#;
        let kind = crate::provider::terraform::values::samples::kind(0);
        let outputs = read_state(state).unwrap()[0].outputs(&kind).unwrap();
        let stored = Stored::read(&kind, MISSING_ID, &outputs, "/".as_ref()).unwrap();
        let rules = json!([{"port": "9007199254740993"}, {"port": "123456789012345678901"}]);
        assert_eq!(stored.json["rule"], rules);
    }
}
