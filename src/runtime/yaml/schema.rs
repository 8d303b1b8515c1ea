//! A package's schema. It can be tens of megabytes, so a member is parsed only when it is used.

use std::collections::{BTreeMap, HashMap};
use std::ops::Range;
use std::sync::{Arc, OnceLock};

use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;
use serde_json::value::RawValue;

use crate::model::{Context, Result};

pub struct Schema {
    pub resources: Members<ResourceSpec>,
    pub functions: Members<FunctionSpec>,
    pub types: Members<TypeSpec>,
    pub provider: Arc<ResourceSpec>,
}

/// A property, a named type, or what a list or map holds.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct TypeSpec {
    #[serde(rename = "type")]
    pub kind: String,
    #[serde(rename = "$ref")]
    pub reference: String,
    pub items: Option<Arc<TypeSpec>>,
    pub additional_properties: Option<Arc<TypeSpec>>,
    pub one_of: Vec<Arc<TypeSpec>>,
    pub properties: Option<Properties>,
    pub required: Vec<String>,
    #[serde(rename = "enum")]
    pub choices: Vec<Choice>,
    #[serde(rename = "const")]
    pub constant: Option<Json>,
    pub default: Option<Json>,
    pub secret: bool,
    pub replace_on_changes: bool,
}

pub type Properties = BTreeMap<String, Arc<TypeSpec>>;

#[derive(Deserialize)]
pub struct Choice {
    pub value: Json,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub struct ResourceSpec {
    pub input_properties: Properties,
    pub required_inputs: Vec<String>,
    /// Its outputs.
    pub properties: Properties,
    pub is_component: bool,
    aliases: Vec<Json>,
    #[serde(skip)]
    replacing_paths: OnceLock<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct FunctionSpec {
    pub inputs: Arc<TypeSpec>,
    pub outputs: Option<Arc<TypeSpec>>,
}

/// Where a member is in the schema's text, and what it was parsed into on first use.
type Member<T> = (Range<usize>, OnceLock<Option<Arc<T>>>);

/// One section of a schema, by token.
pub struct Members<T> {
    text: Arc<str>,
    members: HashMap<String, Member<T>>,
    by_lowercase: HashMap<String, Vec<String>>,
}

impl Schema {
    pub fn parse(text: &Arc<str>) -> Result<Self> {
        #[derive(Deserialize)]
        struct Sections<'a> {
            #[serde(borrow)]
            resources: Section<'a>,
            #[serde(borrow)]
            functions: Section<'a>,
            #[serde(borrow)]
            types: Section<'a>,
            provider: Option<Arc<ResourceSpec>>,
        }
        let sections: Sections = serde_json::from_str(text).context("the schema is not valid")?;
        Ok(Self {
            resources: Members::index(text, sections.resources),
            functions: Members::index(text, sections.functions),
            types: Members::index(text, sections.types),
            provider: sections.provider.unwrap_or_default(),
        })
    }

    /// The paths of the properties which the schema marks as `replaceOnChanges`.
    pub fn replacing_paths<'a>(&self, resource: &'a ResourceSpec) -> &'a [String] {
        resource.replacing_paths.get_or_init(|| {
            // Few schemas have the mark, and some types have millions of paths to search.
            if !self.types.text.contains("\"replaceOnChanges\"") {
                return Vec::new();
            }
            self.marked_paths(&resource.properties, &mut HashMap::new())
        })
    }

    /// `known` holds each type's paths, and none yet for the types that are being searched.
    fn marked_paths(
        &self,
        properties: &Properties,
        known: &mut HashMap<String, Vec<String>>,
    ) -> Vec<String> {
        let mut paths = Vec::new();
        for (name, property) in properties {
            let step = match (&property.items, &property.additional_properties) {
                (Some(_), _) => format!("{name}[*]"),
                (_, Some(_)) => format!("{name}.*"),
                _ => name.clone(),
            };
            let mut held = property;
            while let Some(inner) = held.items.as_ref().or(held.additional_properties.as_ref()) {
                held = inner;
            }
            if property.replace_on_changes {
                paths.push(step);
            } else if let Some(named) = self.named_type(&held.reference)
                && let Some(inner) = &named.properties
            {
                if !known.contains_key(&held.reference) {
                    known.insert(held.reference.clone(), Vec::new());
                    let found = self.marked_paths(inner, known);
                    known.insert(held.reference.clone(), found);
                }
                paths.extend(known[&held.reference].iter().map(|path| format!("{step}.{path}")));
            }
        }
        paths
    }

    /// What a `$ref` to a type of this package stands for.
    pub fn named_type(&self, reference: &str) -> Option<Arc<TypeSpec>> {
        let token = percent_encoding::percent_decode_str(reference.strip_prefix("#/types/")?);
        self.types.get(&token.decode_utf8_lossy())
    }
}

impl ResourceSpec {
    /// The tokens that this type had before.
    pub fn former_tokens(&self) -> impl Iterator<Item = &str> {
        self.aliases.iter().filter_map(|alias| alias.get("type").unwrap_or(alias).as_str())
    }
}

impl FunctionSpec {
    /// Whether the one field of the provider's answer is itself the result.
    pub fn returns_single_value(&self) -> bool {
        self.outputs.as_ref().is_some_and(|outputs| {
            outputs.properties.is_none()
                && (outputs.additional_properties.is_some()
                    || !outputs.one_of.is_empty()
                    || outputs.reference.starts_with("pulumi.json")
                    || !matches!(&*outputs.kind, "" | "object"))
        })
    }
}

type Section<'a> = Option<HashMap<String, &'a RawValue>>;

impl<T: DeserializeOwned> Members<T> {
    fn index(text: &Arc<str>, section: Section<'_>) -> Self {
        let mut members = HashMap::new();
        let mut by_lowercase = HashMap::<_, Vec<_>>::new();
        for (token, raw) in section.unwrap_or_default() {
            let start = raw.get().as_ptr().addr() - text.as_ptr().addr();
            by_lowercase.entry(token.to_lowercase()).or_default().push(token.clone());
            members.insert(token, (start..start + raw.get().len(), OnceLock::new()));
        }
        Self { text: text.clone(), members, by_lowercase }
    }

    /// `None` also for a member that is malformed.
    pub fn get(&self, token: &str) -> Option<Arc<T>> {
        let (range, parsed) = self.members.get(token)?;
        parsed.get_or_init(|| serde_json::from_str(&self.text[range.clone()]).ok()).clone()
    }

    /// The full token for one that may be short, or in another case: `random:RandomId` is
    /// `random:index/randomId:RandomId`.
    pub fn resolve(&self, written: &str) -> Option<&str> {
        let (package, rest) = written.split_once(':')?;
        let (module, name) = rest.split_once(':').unwrap_or(("index", rest));
        // Tokens may differ in case alone, and a resource must get the same one in every run.
        let find = |token: &str| {
            let alike = self.by_lowercase.get(&token.to_lowercase())?.iter().map(String::as_str);
            alike.min_by_key(|other| (*other != token, !other.ends_with(name), *other))
        };
        find(written)
            .or_else(|| find(&format!("{package}:{module}:{name}")))
            .or_else(|| find(&format!("{package}:{module}/{name}:{name}")))
    }

    /// Each token as people write it, or in full if that is how `written` is.
    pub fn spellings(&self, written: &str) -> Vec<String> {
        let shorten = |token: &String| match Vec::from_iter(token.split(':'))[..] {
            [package, module, name] if !written.contains('/') => {
                let (outer, last) = module.rsplit_once('/').unwrap_or((module, name));
                let short_module = if last.eq_ignore_ascii_case(name) { outer } else { module };
                match short_module {
                    "index" if !written.contains(":index:") => format!("{package}:{name}"),
                    module => format!("{package}:{module}:{name}"),
                }
            }
            _ => token.clone(),
        };
        self.members.keys().map(shorten).collect()
    }
}
