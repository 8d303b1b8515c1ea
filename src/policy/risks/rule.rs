//! One rule, and whether it applies to a step.

use std::collections::BTreeMap;

use globset::{Glob, GlobSet, GlobSetBuilder};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer};

use super::deletes_its_object;
use crate::model::{Error, PropertyMap, Resource, Result, RiskKind, Step, Value};
use crate::policy::pattern::Pattern;

/// Without `has` and `changes`, it is about deleting or replacing the resource.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Rule {
    pub risk: RiskKind,
    pub message: String,
    types: Option<Globs>,
    names: Option<Globs>,
    /// The maps that the next two are about. By default that is the inputs.
    #[serde(default)]
    each: Vec<Pattern>,
    /// A map counts only if each of these places holds one of its values.
    #[serde(default)]
    has: BTreeMap<Pattern, Vec<serde_json::Value>>,
    /// And only if no map was like it before, in these places and those of `has`.
    #[serde(default)]
    changes: Vec<Pattern>,
}

struct Globs(GlobSet);

impl<'de> Deserialize<'de> for Globs {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        let mut set = GlobSetBuilder::new();
        for text in Vec::<String>::deserialize(from)? {
            set.add(Glob::new(&text).map_err(D::Error::custom)?);
        }
        set.build().map(Self).map_err(D::Error::custom)
    }
}

impl Rule {
    pub fn check(&self) -> Result<()> {
        if self.types.is_none() && self.names.is_none() {
            return Err(Error::other("it needs `types` or `names`"));
        }
        if !self.each.is_empty() && self.is_about_deleting() {
            return Err(Error::other("`each` needs `has` or `changes`"));
        }
        Ok(())
    }

    pub fn is_for_deleting(&self, record: &Resource) -> bool {
        self.is_about_deleting() && self.is_for(record)
    }

    pub fn applies_to(&self, step: &Step) -> bool {
        if !step.record().is_some_and(|record| self.is_for(record)) {
            return false;
        }
        if self.is_about_deleting() {
            return deletes_its_object(step);
        }
        let Some(new) = &step.new else { return false };
        let before = match &step.old {
            Some(old) => self.likenesses(&old.inputs),
            None if self.has.is_empty() => return false,
            None => Vec::new(),
        };
        self.likenesses(&new.inputs).iter().any(|now| !before.iter().any(|was| was.same_as(now)))
    }

    fn is_about_deleting(&self) -> bool {
        self.has.is_empty() && self.changes.is_empty()
    }

    fn is_for(&self, record: &Resource) -> bool {
        let fits =
            |globs: &Option<Globs>, text| globs.as_ref().is_none_or(|it| it.0.is_match(text));
        fits(&self.types, record.urn.type_token()) && fits(&self.names, record.urn.name())
    }

    /// For each map that counts, what it has in the places that matter.
    fn likenesses(&self, inputs: &PropertyMap) -> Vec<Value> {
        if self.each.is_empty() {
            return self.likeness(inputs).into_iter().collect();
        }
        let maps = self.each.iter().flat_map(|pattern| values_at(pattern, inputs));
        maps.filter_map(|map| self.likeness(map.as_object()?)).collect()
    }

    fn likeness(&self, map: &PropertyMap) -> Option<Value> {
        for (pattern, wanted) in &self.has {
            let mut is_wanted =
                |leaf: &Value| wanted.iter().any(|it| Value::from(it.clone()) == *leaf);
            if !values_at(pattern, map).iter().any(|value| value.any(&mut is_wanted)) {
                return None;
            }
        }
        let places = self.has.keys().chain(&self.changes);
        Some(Value::Array(places.map(|pattern| values_at(pattern, map).into()).collect()))
    }
}

fn values_at(pattern: &Pattern, map: &PropertyMap) -> Vec<Value> {
    let mut values = Vec::new();
    pattern.find(map, &mut |_, value| {
        if !value.is_null() {
            values.push(value.reveal_deeply());
        }
    });
    values
}
