//! Random edits to a program, its config and the cloud behind its back.

use std::collections::HashSet;
use std::sync::Arc;

use super::cloud::Cloud;
use super::program::{ProgramSpec, ResourceSpec};
use super::random::Random;
use crate::model::{Config, ConfigValue, Resource, Snapshot, Urn};

/// Each field, and what it can be: a word from a list, or a resource of a kind after `$`.
const FIELDS: &[(&str, &str)] = &[
    ("size", "1 2 3"),
    ("size", "1 2 3"),
    ("zone", "1 2 $thing $thing"),
    ("zone", "1 2 $thing $thing"),
    ("fixed", "1 2 $thing"),
    ("fixed", "1 2 3"),
    ("note", "1 $thing $thing"),
    ("note", "1 $thing $thing"),
    ("password", "one two $reference"),
    ("autoname", "1"),
    ("views", "1"),
    ("version", "1 2"),
    ("parent", "$component $component $thing $remote"),
    ("provider", "$provider"),
    ("providers", "$provider"),
    ("dependsOn", "$thing $component $provider"),
    ("deletedWith", "$thing $thing $component"),
    ("replaceWith", "$thing"),
    ("inside", "$thing"),
    ("traced", "1"),
    ("protect", "1"),
    ("retainOnDelete", "1"),
    ("ignoreChanges", "size zone note"),
    ("replaceOnChanges", "size note #initerror"),
    ("trigger", "1 2"),
    ("deleteBeforeReplace", "0 1 1"),
    ("secretOutputs", "token"),
    ("hideDiffs", "size"),
    ("timeouts", "1"),
    ("transform", "1"),
    ("hook", "fine fine fails"),
    ("deleteHook", "fine"),
    ("retry", "1"),
];
const PROVIDER_FIELDS: &[(&str, &str)] = &[
    ("region", "east west $thing $thing"),
    ("account", "1 2 $thing"),
    ("password", "one two"),
    ("version", "1 2"),
    ("parent", "$component"),
    ("deleteBeforeReplace", "1"),
];

/// A history sets the fields of its theme half of the time. Left to chance, options that only matter
/// together would seldom meet.
const THEMES: &[&[(&str, &str)]] = &[
    &[("fixed", "1 2 3 4"), ("zone", "$thing"), ("fixed", "$thing")],
    &[("provider", "$provider"), ("providers", "$provider"), ("parent", "$component")],
    &[("deletedWith", "$thing"), ("replaceWith", "$thing"), ("zone", "1 2 3")],
    &[("trigger", "1 2 3"), ("deleteBeforeReplace", "1"), ("zone", "$thing")],
    &[("note", "$thing"), ("inside", "$thing"), ("size", "1 2 3")],
    FIELDS,
];

pub struct Editor<'a> {
    pub random: &'a Random,
    pub cloud: &'a Cloud,
    pub program: &'a mut ProgramSpec,
    pub config: &'a mut Config,
    pub state: &'a Snapshot,
    /// Chooses the options that edits favour.
    pub theme: usize,
}

impl Editor<'_> {
    /// Makes one edit. If that is to taint a record, it returns the record.
    pub fn edit(&mut self) -> Option<Arc<Resource>> {
        let Self { random, state, .. } = *self;
        let mut tainted = None;
        // A program that imports one object under two types is wrong, so the option goes when done.
        let is_managed = |id: &String| state.resources.iter().any(|record| record.id == *id);
        for resource in &mut self.program.0 {
            resource.fields.retain(|field, id| field != "import" || !is_managed(id));
        }
        let count = self.program.0.len();
        let at = random.below(count.max(1));
        match random.below(if count < 3 { 1 } else { 26 }) {
            0..=2 => self.add_resource(),
            3 | 4 => {
                self.program.0.remove(at);
            }
            5 | 6 => {
                random.count("edit: reorder");
                let resource = self.program.0.remove(at);
                self.program.0.insert(random.below(count), resource);
                self.set_field(count - 1);
            }
            7 | 8 if self.program.0[at].kind() != "reference" => self.rename(at),
            9 => self.change_ownership(at),
            10 => self.change_config(),
            11 => tainted = self.edit_outside_program(),
            12 => {
                let fields = &mut self.program.0[at].fields;
                let keys: Vec<_> = fields.keys().filter(|key| *key != "is").cloned().collect();
                if let Some(key) = random.pick(&keys) {
                    fields.remove(key);
                }
            }
            13 | 14 => self.reverse_dependency(at),
            _ => self.set_field(at),
        }
        self.program.drop_dangling_references();
        tainted
    }

    fn fresh_name(&self) -> String {
        format!("r{}", self.random.below(1 << 40))
    }

    fn add_resource(&mut self) {
        let kinds = ["component", "component", "provider", "provider", "remote", "reference"];
        let kind =
            if self.random.below(5) < 3 { "thing" } else { self.random.pick(&kinds).unwrap() };
        self.random.count(format!("kind: {kind}"));
        let at = self.program.0.len() - self.random.below(self.program.0.len() + 1) / 2;
        self.program.0.insert(
            at,
            ResourceSpec { name: self.fresh_name(), fields: [("is".into(), kind.into())].into() },
        );
        for _ in 0..self.random.below(5) {
            self.set_field(at);
        }
    }

    fn set_field(&mut self, at: usize) {
        let (earlier, rest) = self.program.0.split_at_mut(at);
        let random = self.random;
        let resource = &mut rest[0];
        let fields = match resource.kind() {
            "reference" => return,
            "provider" => PROVIDER_FIELDS,
            _ if random.one_in(2) => THEMES[self.theme % THEMES.len()],
            _ => FIELDS,
        };
        let (field, choices) = random.pick(fields).unwrap();
        let choice = *random.pick(&choices.split(' ').collect::<Vec<_>>()).unwrap();
        let value = match choice.strip_prefix('$') {
            Some(kind) => {
                let candidates: Vec<_> =
                    earlier.iter().filter(|other| other.kind() == kind).collect();
                let Some(other) = random.pick(&candidates) else { return };
                format!("${}", other.name)
            }
            None => choice.to_owned(),
        };
        random.count(format!("option: {field}"));
        resource.fields.insert((*field).into(), value);
    }

    /// Makes a resource need one that needed it. If that one is left out, the two close a cycle.
    fn reverse_dependency(&mut self, at: usize) {
        let program = &mut self.program.0;
        if program[at].kind() != "thing" {
            return;
        }
        let is_needed =
            |other: &ResourceSpec| program[at].references().any(|name| name == other.name);
        let needed = program.iter().rposition(|other| other.kind() == "thing" && is_needed(other));
        let Some(needed) = needed else { return };
        self.random.count("edit: turn a dependency round");
        let mut former = program.remove(needed);
        former.fields.insert("note".into(), format!("${}", program[at - 1].name));
        program.insert(at, former);
    }

    /// Gives a resource another name, type or parent, with an alias that says so.
    fn rename(&mut self, at: usize) {
        let old_name = self.program.0[at].name.clone();
        let fresh = self.fresh_name();
        let recorded = self.state.resources.iter().find(|r| r.urn.name() == old_name && !r.delete);
        let mut alias = recorded.map_or(old_name.clone(), |record| record.urn.to_string());
        let parents: Vec<_> = self.program.0[..at]
            .iter()
            .filter(|w| w.kind() == "component")
            .map(|w| format!("${}", w.name))
            .collect();
        let resource = &mut self.program.0[at];
        match (self.random.below(3), self.random.pick(&parents)) {
            (0, Some(parent)) => {
                resource.fields.insert("parent".into(), parent.clone());
            }
            (1, _) => {
                resource.fields.insert("module".into(), format!("v{}", self.random.below(2)));
            }
            _ => {
                alias = old_name.clone();
                resource.name = fresh.clone();
            }
        }
        self.random.count("option: aliases");
        let aliases =
            resource.get("was").map_or(alias.clone(), |earlier| format!("{alias},{earlier}"));
        resource.fields.insert("was".into(), aliases);
        let name = resource.name.clone();
        let values = self.program.0.iter_mut().flat_map(|resource| resource.fields.values_mut());
        for value in values.filter(|value| value.strip_prefix('$') == Some(&old_name)) {
            *value = format!("${name}");
        }
    }

    /// Imports or reads an object, gives one up, or manages a resource that was only read.
    fn change_ownership(&mut self, at: usize) {
        let outside = self.fresh_name();
        let resource = &mut self.program.0[at];
        if resource.kind() != "thing"
            || resource.fields.remove("id").or(resource.fields.remove("import")).is_some()
        {
            return;
        }
        self.cloud.preexisting(&outside);
        let mut records = self.state.resources.iter();
        let own =
            records.find(|r| r.urn.name() == resource.name && !r.delete && !r.pending_replacement);
        // A read has no aliases and no transforms, so its URN must be the recorded one to give it up.
        let own = own.filter(|own| {
            self.random.one_in(2)
                && !resource.has("was")
                && own.parent.as_ref().is_some_and(Urn::is_root_stack)
                && !resource.has("parent")
        });
        let (field, id) = match own {
            Some(own) => ("id", own.id.clone()),
            None => (if self.random.one_in(2) { "id" } else { "import" }, outside),
        };
        self.random.count(format!("option: {field}"));
        resource.fields.insert(field.into(), id);
    }

    fn change_config(&mut self) {
        let choices = [
            ("sim:region", "north"),
            ("sim:region", "south"),
            ("sim:account", "other"),
            ("pulumi:autonaming", r#"{"mode":"verbatim"}"#),
            ("pulumi:autonaming", r#"{"pattern":"${name}-${hex(4)}"}"#),
        ];
        let (key, value) = self.random.pick(&choices).unwrap();
        self.random.count(format!("config: {key}"));
        self.config.insert((*key).into(), ConfigValue((*value).into()));
    }

    /// Changes or deletes an object in the cloud, or else returns a record to taint.
    fn edit_outside_program(&self) -> Option<Arc<Resource>> {
        let is_own_thing = |it: &&Arc<Resource>| it.type_token.ends_with("Thing") && !it.external;
        let things: Vec<_> = self.state.resources.iter().filter(is_own_thing).collect();
        let record = *self.random.pick(&things)?;
        let kind = *self.random.pick(&["taint", "drift", "vanish"]).unwrap();
        self.random.count(format!("edit: {kind}"));
        let objects = &mut self.cloud.lock().objects;
        if kind == "taint" {
            return Some(record.clone());
        } else if kind == "vanish" {
            objects.remove(&record.id);
        } else if let Some(object) = objects.get_mut(&record.id) {
            object.inputs.insert("size".into(), "9".into());
        }
        None
    }
}

impl ProgramSpec {
    /// A program can refer only to what it has declared above.
    fn drop_dangling_references(&mut self) {
        let mut declared = HashSet::new();
        for resource in &mut self.0 {
            resource.fields.retain(|_, value| {
                value.strip_prefix('$').is_none_or(|name| declared.contains(name))
            });
            declared.insert(resource.name.clone());
        }
    }
}
