//! Chooses what to compare for a step and for two records.

use super::compare::Comparer;
use super::item::Item;
use super::marks::{Mark, Marks};
use super::tree::{Node, Section};
use super::{Diff, Masking, Sign, sets};
use crate::model::{
    Action, Amendment, ChangeKind, PropertyMap, PropertyPath, Resource, Segment, Step, Value,
    same_properties,
};

impl Diff {
    pub fn of_maps(old: &PropertyMap, new: &PropertyMap, masking: &Masking) -> Self {
        learn([old, new], masking);
        let [old, new] = [old, new].map(Item::of_map);
        Self::new(Comparer::new(masking).properties([Some(&old), Some(&new)], &Marks::default()))
    }

    /// Lists values, masked and decoded as in a diff.
    pub fn of_values(values: &PropertyMap, masking: &Masking) -> Self {
        Self { is_listing: true, ..Self::of_maps(values, values, masking) }
    }

    /// What a step does to a resource's inputs or, for a refresh, what drifted.
    pub fn of_step(step: &Step, masking: &Masking) -> Self {
        let (old, new) = (step.old.as_deref(), step.new.as_deref());
        learn_records([old, new], masking);
        let comparer = Comparer::new(masking);
        if step.urn().is_root_stack() && new.is_some() {
            return Self::of_stack_outputs(&comparer, [old, new]);
        }
        let mut marks = marks_of([old, new]);
        for change in &step.changes {
            marks.add(&change.path, Mark::Reported);
            if change.forces_replace {
                marks.add(&change.path, Mark::Forces);
            }
        }
        let (Some(old), Some(new)) = (old, new) else {
            let sides = [old, new].map(|record| record.map(|r| shown(&r.inputs, step)));
            return Self::new(comparer.properties(sides.each_ref().map(Option::as_ref), &marks));
        };
        sets::mark_reported(&mut marks, [old, new], &step.changes);
        if matches!(step.action, Action::Refresh(_)) {
            marks.add_listed(&old.ignore_changes, Mark::Ignored);
            return Self::new(drift(&comparer, step, [old, new], &marks));
        }
        let [before, after] = inputs(step, old, new).map(|inputs| shown(&inputs, step));
        let mut nodes = comparer.properties([Some(&before), Some(&after)], &marks);
        nodes.extend(changed_options(&comparer, [old, new]));
        Self::new(nodes)
    }

    /// How a held step's inputs differ from those that were approved.
    pub fn of_held(approved: &Step, now: &Step, masking: &Masking) -> Self {
        let (Some(old), Some(new)) = (approved.new.as_deref(), now.new.as_deref()) else {
            return Self::of_step(now, masking);
        };
        learn_records([Some(old), Some(new)], masking);
        learn([&approved.provider_settings, &now.provider_settings], masking);
        let mut comparer = Comparer::new(masking);
        comparer.old_is_preview = true;
        if now.urn().is_root_stack() {
            return Self::of_stack_outputs(&comparer, [Some(old), Some(new)]);
        }
        let [before, after] = [old, new].map(|record| shown(&record.inputs, now));
        let mut nodes =
            comparer.properties([Some(&before), Some(&after)], &marks_of([Some(old), Some(new)]));
        let settings = [approved, now].map(|step| Item::of_map(&step.provider_settings));
        let section = Section::open("(provider settings)");
        let settings = comparer.section(section, settings.each_ref().map(Some), &Marks::default());
        nodes.extend(settings.filter(|node| node.sign != Sign::Same));
        nodes.extend(changed_options(&comparer, [old, new]));
        Self::new(nodes)
    }

    /// Everything that two records of one resource hold: inputs, outputs and the rest.
    pub fn of_records(old: Option<&Resource>, new: Option<&Resource>, masking: &Masking) -> Self {
        learn_records([old, new], masking);
        let comparer = Comparer::new(masking);
        let marks = marks_of([old, new]);
        let none = Marks::default();
        let section = |name, marks, part: fn(&Resource) -> Item| {
            let sides = [old, new].map(|record| record.map(part));
            comparer.section(Section::open(name), sides.each_ref().map(Option::as_ref), marks)
        };
        let sections = [
            section("inputs", &marks, |record| Item::of_map(&own(&record.inputs))),
            section("outputs", &marks, |record| Item::of_map(&own(&record.outputs))),
            section("record", &none, |record| Item::of_map(&metadata(record)).with_short_urns()),
        ];
        let internal = [old, new].map(|record| record.map(|it| Item::of_map(&internal(it))));
        let internal = comparer.section(
            Section::closed("(internal)"),
            internal.each_ref().map(Option::as_ref),
            &none,
        );
        Self::new(sections.into_iter().chain([internal]).flatten().collect())
    }

    /// Lists a record's inputs and outputs.
    pub fn of_record(record: &Resource, masking: &Masking) -> Self {
        let sides = [("inputs", own(&record.inputs)), ("outputs", own(&record.outputs))];
        let sides = sides.into_iter().filter(|(_, values)| !values.is_empty());
        let values = sides.map(|(side, values)| (side.to_owned(), values.into())).collect();
        let mut listing = Self::of_values(&values, masking);
        let internal = internal(record);
        learn([&internal], masking);
        let internal = Item::of_map(&internal);
        let section = Section::closed("(internal)");
        listing.nodes.extend(Comparer::new(masking).section(
            section,
            [Some(&internal); 2],
            &Marks::default(),
        ));
        listing
    }

    fn of_stack_outputs(comparer: &Comparer, records: [Option<&Resource>; 2]) -> Self {
        let sides = records.map(|record| record.map(|record| Item::of_map(&record.outputs)));
        Self::new(comparer.properties(sides.each_ref().map(Option::as_ref), &Marks::default()))
    }

    fn new(nodes: Vec<Node>) -> Self {
        Self { nodes, is_listing: false }
    }
}

fn own(properties: &PropertyMap) -> PropertyMap {
    let mut properties = properties.clone();
    properties.retain(|key, _| !key.starts_with("__"));
    properties
}

/// What SDKs and providers keep for themselves, such as `__meta`.
fn internal(record: &Resource) -> PropertyMap {
    let all = record.inputs.iter().chain(&record.outputs);
    let internal = all.filter(|(key, _)| key.starts_with("__"));
    internal.map(|(key, value)| (key.clone(), value.clone())).collect()
}

pub(super) fn same_record(a: &Resource, b: &Resource) -> bool {
    a == b
        || same_properties(&a.inputs, &b.inputs)
            && same_properties(&a.outputs, &b.outputs)
            && same_properties(&metadata(a), &metadata(b))
}

fn learn<'m>(maps: impl IntoIterator<Item = &'m PropertyMap>, masking: &Masking) {
    for value in maps.into_iter().flat_map(PropertyMap::values) {
        masking.scrubber.learn(value);
    }
}

fn learn_records(records: [Option<&Resource>; 2], masking: &Masking) {
    learn(records.into_iter().flatten().flat_map(|r| [&r.inputs, &r.outputs]), masking);
}

/// What the records themselves say about paths: which are hidden, and which are sets.
fn marks_of(records: [Option<&Resource>; 2]) -> Marks {
    let mut marks = Marks::default();
    if let Some(record) = records[1].or(records[0]) {
        marks.add_listed(&record.hide_diff, Mark::Hidden);
    }
    for record in records.into_iter().flatten() {
        sets::mark_recorded(&mut marks, record);
    }
    marks
}

/// Without the properties that SDKs and providers keep for themselves, unless those are the news.
fn shown(properties: &PropertyMap, step: &Step) -> Item {
    let is_shown = |key: &str| {
        !key.starts_with("__") || step.changes.iter().any(|c| c.path.root_key() == Some(key))
    };
    let entries = properties.iter().filter(|(key, value)| !value.is_null() && is_shown(key));
    Item::map(entries.map(|(key, value)| (key.clone(), Item::of(value))))
}

/// The old and new inputs. Where those agree and the provider still reports a change, it compared
/// with what is live, so the old side takes the recorded output.
fn inputs(step: &Step, old: &Resource, new: &Resource) -> [PropertyMap; 2] {
    let (mut before, mut after) = (old.inputs.clone(), new.inputs.clone());
    for change in step.changes.iter().filter(|change| !change.input_diff) {
        let path = &change.path.outside_secrets(&[&old.outputs, &new.outputs]);
        let wanted = path.get(&new.inputs);
        if !same(path.get(&old.inputs), wanted) {
            continue;
        }
        put(&mut before, path, path.get(&old.outputs));
        if wanted.is_none() && change.kind != ChangeKind::Delete {
            put(&mut after, path, path.get(&new.outputs).or(Some(&Value::Unknown)));
        }
    }
    [before, after]
}

pub(super) fn same(a: Option<&Value>, b: Option<&Value>) -> bool {
    a.unwrap_or(&Value::Null).same_as(b.unwrap_or(&Value::Null))
}

/// Sets a value wherever the way to it exists already, or is only missing maps.
pub fn put(properties: &mut PropertyMap, path: &PropertyPath, value: Option<&Value>) {
    let Some(root) = path.root_key() else { return };
    let top = properties.entry(root.to_owned()).or_default();
    let place = path.0[1..].iter().try_fold(top, |place, segment| {
        if place.is_null() && value.is_some() && matches!(segment, Segment::Key(_)) {
            *place = PropertyMap::new().into();
        }
        match (place, segment) {
            (Value::Object(map), Segment::Key(key)) => Some(map.entry(key.clone()).or_default()),
            (Value::Array(items), Segment::Index(index)) => items.get_mut(*index),
            _ => None,
        }
    });
    if let Some(place) = place {
        *place = value.cloned().unwrap_or_default();
    }
}

/// Changes to what the program sets come first. Those to other outputs are folded below them.
fn drift(comparer: &Comparer, step: &Step, records: [&Resource; 2], marks: &Marks) -> Vec<Node> {
    let [set, rest] = drift_sides(step, records).map(|sides| sides.map(|side| shown(&side, step)));
    let mut nodes = comparer.properties(set.each_ref().map(Some), marks);
    let section = Section::closed("(outputs only)");
    nodes.extend(comparer.section(section, rest.each_ref().map(Some), marks));
    nodes
}

/// What a program can set of a resource that was refreshed: as the state has it, and as the cloud does.
pub fn recorded_and_live(step: &Step) -> Option<[PropertyMap; 2]> {
    let [set, _] = drift_sides(step, [step.old.as_ref()?, step.new.as_ref()?]);
    Some(set)
}

/// The old and new values of what can be set, and those of the other outputs that differ.
fn drift_sides(step: &Step, [old, new]: [&Resource; 2]) -> [[PropertyMap; 2]; 2] {
    let is_set = |key: &String| {
        old.inputs.contains_key(key)
            || new.inputs.contains_key(key)
            || step.changes.iter().any(|change| change.path.root_key() == Some(key))
    };
    let mut set = [old.inputs.clone(), new.inputs.clone()];
    let mut rest = [PropertyMap::new(), PropertyMap::new()];
    for key in old.outputs.keys().chain(new.outputs.keys().filter(|k| !old.outputs.contains_key(k)))
    {
        let outputs = [old.outputs.get(key), new.outputs.get(key)];
        let inputs_differ = !same(old.inputs.get(key), new.inputs.get(key));
        if inputs_differ || same(outputs[0], outputs[1]) {
            continue;
        }
        let sides = if is_set(key) && step.action.is_change() { &mut set } else { &mut rest };
        // A provider that reads a secret input back as a plain output has not made it public.
        let secret = old.inputs.get(key).is_some_and(Value::contains_secret);
        for (side, output) in sides.iter_mut().zip(outputs) {
            let output = output.cloned().map(|v| if secret { Value::secret(v) } else { v });
            side.insert(key.clone(), output.unwrap_or_default());
        }
    }
    [set, rest]
}

fn changed_options(comparer: &Comparer, [old, new]: [&Resource; 2]) -> Option<Node> {
    let mut sides = [PropertyMap::new(), PropertyMap::new()];
    for amendment in Amendment::of_options(old, new) {
        if let Amendment::Option { name, old, new } = amendment {
            sides[0].insert(name.to_owned(), old);
            sides[1].insert(name.to_owned(), new);
        }
    }
    let sides = sides.map(|side| Item::of_map(&side).with_short_urns());
    comparer.section(Section::open("(options)"), sides.each_ref().map(Some), &Marks::default())
}

/// A record's fields as they are stored, less its properties and what every edit moves.
fn metadata(record: &Resource) -> PropertyMap {
    let bare = Resource {
        inputs: PropertyMap::new(),
        outputs: PropertyMap::new(),
        replacement_trigger: Value::Null,
        created: None,
        modified: None,
        source_position: None,
        stack_trace: Vec::new(),
        ..record.clone()
    };
    let stored = Value::from(serde_json::to_value(bare).unwrap_or_default());
    let mut fields = stored.as_object().cloned().unwrap_or_default();
    fields.insert("replacementTrigger".into(), record.replacement_trigger.clone());
    fields
}
