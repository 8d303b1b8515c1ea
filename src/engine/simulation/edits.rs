//! Random edits to a program, its config and the cloud behind its back.

use std::collections::HashSet;
use std::sync::Arc;

use super::program::{Wish, Wishes};
use super::world::World;
use crate::model::{ConfigValue, Snapshot, Urn};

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

impl World {
    pub async fn edit_at_random(&mut self) {
        let (dice, state) = (self.dice.clone(), self.state().await);
        // A program that imports one object under two types is wrong, so the option goes when done.
        let is_managed = |id: &String| state.resources.iter().any(|record| record.id == *id);
        for wish in &mut self.wishes.0 {
            wish.fields.retain(|field, id| field != "import" || !is_managed(id));
        }
        let count = self.wishes.0.len();
        let at = dice.below(count.max(1));
        match dice.below(if count < 3 { 1 } else { 26 }) {
            0..=2 => self.add_wish(),
            3 | 4 => drop(self.wishes.0.remove(at)),
            5 | 6 => {
                dice.hit("edit: reorder");
                let wish = self.wishes.0.remove(at);
                self.wishes.0.insert(dice.below(count), wish);
                self.set_field(count - 1);
            }
            7 | 8 if self.wishes.0[at].kind() != "reference" => self.rename(at, &state),
            9 => self.change_ownership(at, &state),
            10 => self.change_config(),
            11 => self.meddle(&state).await,
            12 => {
                let fields = &mut self.wishes.0[at].fields;
                let keys: Vec<_> = fields.keys().filter(|key| *key != "is").cloned().collect();
                dice.pick(&keys).map(|key| fields.remove(key));
            }
            13 | 14 => self.turn_round(at),
            _ => self.set_field(at),
        }
        self.wishes.drop_dangling_references();
    }

    fn fresh_name(&self) -> String {
        format!("r{}", self.dice.below(1 << 40))
    }

    fn add_wish(&mut self) {
        let kinds = ["component", "component", "provider", "provider", "remote", "reference"];
        let kind = if self.dice.below(5) < 3 { "thing" } else { self.dice.pick(&kinds).unwrap() };
        self.dice.hit(format!("kind: {kind}"));
        let at = self.wishes.0.len() - self.dice.below(self.wishes.0.len() + 1) / 2;
        self.wishes.0.insert(
            at,
            Wish { name: self.fresh_name(), fields: [("is".into(), kind.into())].into() },
        );
        (0..self.dice.below(5)).for_each(|_| self.set_field(at));
    }

    fn set_field(&mut self, at: usize) {
        let (earlier, rest) = self.wishes.0.split_at_mut(at);
        let (dice, wish) = (&self.dice, &mut rest[0]);
        let fields = match wish.kind() {
            "reference" => return,
            "provider" => PROVIDER_FIELDS,
            _ if dice.one_in(2) => THEMES[self.theme % THEMES.len()],
            _ => FIELDS,
        };
        let (field, choices) = dice.pick(fields).unwrap();
        let choice = *dice.pick(&choices.split(' ').collect::<Vec<_>>()).unwrap();
        let value = match choice.strip_prefix('$') {
            Some(kind) => {
                let candidates: Vec<_> =
                    earlier.iter().filter(|other| other.kind() == kind).collect();
                let Some(other) = dice.pick(&candidates) else { return };
                format!("${}", other.name)
            }
            None => choice.to_owned(),
        };
        dice.hit(format!("option: {field}"));
        wish.fields.insert((*field).into(), value);
    }

    /// Makes a resource need one that needed it. If that one is left out, the two close a cycle.
    fn turn_round(&mut self, at: usize) {
        let wishes = &mut self.wishes.0;
        let is_needed = |other: &Wish| wishes[at].references().any(|name| name == other.name);
        let needed = wishes.iter().rposition(|other| other.kind() == "thing" && is_needed(other));
        let Some(needed) = needed.filter(|_| wishes[at].kind() == "thing") else { return };
        self.dice.hit("edit: turn a dependency round");
        let mut former = wishes.remove(needed);
        former.fields.insert("note".into(), format!("${}", wishes[at - 1].name));
        wishes.insert(at, former);
    }

    /// Gives a resource another name, type or parent, with an alias that says so.
    fn rename(&mut self, at: usize, state: &Snapshot) {
        let (old_name, fresh) = (self.wishes.0[at].name.clone(), self.fresh_name());
        let recorded = state.resources.iter().find(|r| r.urn.name() == old_name && !r.delete);
        let mut alias = recorded.map_or(old_name.clone(), |record| record.urn.to_string());
        let parents: Vec<_> = self.wishes.0[..at]
            .iter()
            .filter(|w| w.kind() == "component")
            .map(|w| format!("${}", w.name))
            .collect();
        let wish = &mut self.wishes.0[at];
        match (self.dice.below(3), self.dice.pick(&parents)) {
            (0, Some(parent)) => drop(wish.fields.insert("parent".into(), parent.clone())),
            (1, _) => drop(wish.fields.insert("module".into(), format!("v{}", self.dice.below(2)))),
            _ => {
                alias = old_name.clone();
                wish.name = fresh.clone();
            }
        }
        self.dice.hit("option: aliases");
        let aliases = wish.get("was").map_or(alias.clone(), |earlier| format!("{alias},{earlier}"));
        wish.fields.insert("was".into(), aliases);
        let name = wish.name.clone();
        let values = self.wishes.0.iter_mut().flat_map(|wish| wish.fields.values_mut());
        values
            .filter(|value| value.strip_prefix('$') == Some(&old_name))
            .for_each(|value| *value = format!("${name}"));
    }

    /// Imports or reads an object, gives one up, or manages a resource that was only read.
    fn change_ownership(&mut self, at: usize, state: &Snapshot) {
        let outside = self.fresh_name();
        let wish = &mut self.wishes.0[at];
        if wish.kind() != "thing"
            || wish.fields.remove("id").or(wish.fields.remove("import")).is_some()
        {
            return;
        }
        self.cloud.preexisting(&outside);
        let own = state
            .resources
            .iter()
            .find(|r| r.urn.name() == wish.name && !r.delete && !r.pending_replacement);
        // A read has no aliases and no transforms, so its URN must be the recorded one to give it up.
        let own = own.filter(|own| {
            self.dice.one_in(2)
                && !wish.has("was")
                && own.parent.as_ref().is_some_and(Urn::is_root_stack)
                && !wish.has("parent")
        });
        let (field, id) = match own {
            Some(own) => ("id", own.id.clone()),
            None => (if self.dice.one_in(2) { "id" } else { "import" }, outside),
        };
        self.dice.hit(format!("option: {field}"));
        wish.fields.insert(field.into(), id);
    }

    fn change_config(&mut self) {
        let choices = [
            ("sim:region", "north"),
            ("sim:region", "south"),
            ("sim:account", "other"),
            ("pulumi:autonaming", r#"{"mode":"verbatim"}"#),
            ("pulumi:autonaming", r#"{"pattern":"${name}-${hex(4)}"}"#),
        ];
        let (key, value) = self.dice.pick(&choices).unwrap();
        self.dice.hit(format!("config: {key}"));
        self.config.insert((*key).into(), ConfigValue((*value).into()));
    }

    /// Taints a resource, or changes or deletes its object in the cloud.
    async fn meddle(&mut self, state: &Snapshot) {
        let things: Vec<_> = state
            .resources
            .iter()
            .filter(|r| r.type_token.ends_with("Thing") && !r.external)
            .collect();
        let Some(&victim) = self.dice.pick(&things) else { return };
        let kind = *self.dice.pick(&["taint", "drift", "vanish"]).unwrap();
        self.dice.hit(format!("edit: {kind}"));
        match kind {
            "taint" => {
                let taint = |state: &mut Snapshot| {
                    let records = state.resources.iter_mut().filter(|record| *record == victim);
                    records.for_each(|record| Arc::make_mut(record).taint = true);
                };
                self.edit_state(taint).await;
            }
            "drift" => {
                let objects = &mut self.cloud.lock().objects;
                objects
                    .entry(victim.id.clone())
                    .and_modify(|o| drop(o.inputs.insert("size".into(), "9".into())));
            }
            _ => drop(self.cloud.lock().objects.remove(&victim.id)),
        }
    }
}

impl Wishes {
    /// A program can refer only to what it has declared above.
    fn drop_dangling_references(&mut self) {
        let mut declared = HashSet::new();
        for wish in &mut self.0 {
            wish.fields.retain(|_, value| {
                value.strip_prefix('$').is_none_or(|name| declared.contains(name))
            });
            declared.insert(wish.name.clone());
        }
    }
}
