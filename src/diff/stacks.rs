//! What differs between two stacks of one program, such as dev and prod.
//!
//! Much always differs and means nothing: names that carry the stack's name, generated names, and
//! the IDs that resources hand each other. Those are lined up.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;

use crate::model::{PropertyMap, Resource, Snapshot, Urn, Value, same_properties};

/// A shorter ID or output turns up inside other text by chance.
const SHORTEST_REFERENCE: usize = 8;
/// Stands for either stack's name. No name or value has it.
const PLACEHOLDER: &str = "\u{10ffff}";

/// What Pulumi's providers add to a resource's name.
static RANDOM_SUFFIX: LazyLock<Regex> =
    LazyLock::new(|| Regex::new("^-?[0-9a-f]{7,8}$").expect("the pattern is valid"));

#[derive(Clone, Copy)]
pub struct Side<'s> {
    pub name: &'s str,
    pub state: &'s Snapshot,
    pub config: &'s PropertyMap,
}

/// Values that were lined up are the same in both maps.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Difference {
    pub part: Part,
    /// Of a resource, its inputs and the options that guard it. `None` if the stack lacks it.
    pub here: Option<PropertyMap>,
    pub there: Option<PropertyMap>,
}

#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Part {
    Config,
    /// By its URN in the first stack, unless only the other has it.
    Resource(Urn),
    Outputs,
}

pub fn stacks(here: Side, there: Side) -> Vec<Difference> {
    let pairs = pair(here, there);
    let aligner = Aligner::new(here.name, there.name, &pairs);
    let mut differences = Vec::new();
    let mut compare = |part, ours: Option<PropertyMap>, mut theirs: Option<PropertyMap>| {
        if let (Some(ours), Some(theirs)) = (&ours, &mut theirs) {
            aligner.line_up_maps(ours, theirs);
            if same_properties(ours, theirs) {
                return;
            }
        }
        differences.push(Difference { part, here: ours, there: theirs });
    };
    compare(Part::Config, Some(here.config.clone()), Some(there.config.clone()));
    for (ours, theirs) in &pairs {
        if let Some(record) = ours.or(*theirs) {
            compare(Part::Resource(record.urn.clone()), ours.map(declared), theirs.map(declared));
        }
    }
    let outputs = |side: Side| Some(side.state.stack_outputs().cloned().unwrap_or_default());
    compare(Part::Outputs, outputs(here), outputs(there));
    differences
}

type Pair<'s> = (Option<&'s Resource>, Option<&'s Resource>);

/// Equal names go first, so that `prod-logs` in both stacks is one resource.
fn pair<'s>(here: Side<'s>, there: Side<'s>) -> Vec<Pair<'s>> {
    let live = |side: Side<'s>| {
        let records = side.state.resources.iter().map(AsRef::as_ref);
        records.filter(|record: &&Resource| !record.delete && !record.urn.is_root_stack())
    };
    let mut pairs: Vec<Pair> = live(here).map(|record| (Some(record), None)).collect();
    let mut unpaired: Vec<_> = live(there).map(Some).collect();
    for (our_name, their_name) in [("", ""), (here.name, there.name)] {
        let key = |record: &'s Resource, stack| {
            (record.urn.qualified_type(), without_word(record.urn.name(), stack))
        };
        let places = unpaired.iter().enumerate();
        let places: HashMap<_, _> =
            places.filter_map(|(place, it)| Some((key((*it)?, their_name), place))).collect();
        for pair in &mut pairs {
            if let (Some(ours), None) = *pair
                && let Some(place) = places.get(&key(ours, our_name))
            {
                pair.1 = unpaired[*place].take();
            }
        }
    }
    pairs.extend(unpaired.into_iter().flatten().map(|record| (None, Some(record))));
    // A state lists its resources in the order in which they happened to finish.
    pairs.sort_by_key(|(ours, theirs)| {
        (ours.is_none(), ours.or(*theirs).map(|it| (it.urn.name(), &it.urn)))
    });
    pairs
}

fn declared(record: &Resource) -> PropertyMap {
    let mut values = record.inputs.clone();
    values.retain(|key, _| !key.starts_with("__"));
    for (option, is_set) in
        [("(protect)", record.protect), ("(retainOnDelete)", record.retain_on_delete)]
    {
        if is_set {
            values.insert(option.to_owned(), Value::Bool(true));
        }
    }
    values
}

/// Puts the placeholder wherever `word` stands between characters that are no letters or digits.
fn without_word(text: &str, word: &str) -> String {
    if word.is_empty() {
        return text.to_owned();
    }
    let mut result = String::new();
    let mut copied = 0;
    for (start, _) in text.match_indices(word) {
        let end = start + word.len();
        if !text[..start].ends_with(char::is_alphanumeric)
            && !text[end..].starts_with(char::is_alphanumeric)
        {
            result.extend([&text[copied..start], PLACEHOLDER]);
            copied = end;
        }
    }
    result + &text[copied..]
}

struct Aligner<'s> {
    our_name: &'s str,
    their_name: &'s str,
    /// Finds what the cloud has given the other stack's resources.
    theirs: Option<AhoCorasick>,
    /// What it has given ours in the place of each.
    ours: Vec<&'s str>,
}

impl<'s> Aligner<'s> {
    fn new(our_name: &'s str, their_name: &'s str, pairs: &[Pair<'s>]) -> Self {
        let mut counterparts = BTreeMap::new();
        for pair in pairs {
            if let (Some(ours), Some(theirs)) = *pair {
                counterparts.extend(assigned(ours, theirs));
            }
        }
        counterparts
            .retain(|theirs: &&str, ours| theirs.len() >= SHORTEST_REFERENCE && theirs != ours);
        let finder = AhoCorasick::builder()
            .match_kind(MatchKind::LeftmostLongest)
            .build(counterparts.keys());
        Self {
            our_name,
            their_name,
            theirs: finder.ok(),
            ours: counterparts.into_values().collect(),
        }
    }

    fn line_up_maps(&self, ours: &PropertyMap, theirs: &mut PropertyMap) {
        for (key, theirs) in theirs {
            if let Some(ours) = ours.get(key) {
                self.line_up(ours, theirs);
            }
        }
    }

    /// A secret is only ever compared as it is.
    fn line_up(&self, ours: &Value, theirs: &mut Value) {
        match (ours, theirs) {
            (Value::Object(ours), Value::Object(theirs)) => self.line_up_maps(ours, theirs),
            (Value::Array(ours), Value::Array(theirs)) => {
                for (ours, theirs) in ours.iter().zip(theirs) {
                    self.line_up(ours, theirs);
                }
            }
            (Value::String(ours), Value::String(theirs)) if self.mean_the_same(ours, theirs) => {
                theirs.clone_from(ours);
            }
            (Value::Reference(ours), Value::Reference(theirs))
                if self.mean_the_same(ours.urn.as_str(), theirs.urn.as_str()) =>
            {
                theirs.clone_from(ours);
            }
            _ => {}
        }
    }

    fn mean_the_same(&self, ours: &str, theirs: &str) -> bool {
        if ours == theirs {
            return true;
        }
        let ours = without_word(ours, self.our_name);
        let mut translated = String::new();
        let mut copied = 0;
        for found in self.theirs.iter().flat_map(|finder| finder.find_iter(theirs)) {
            translated += &without_word(&theirs[copied..found.start()], self.their_name);
            translated += &without_word(self.ours[found.pattern().as_usize()], self.our_name);
            copied = found.end();
        }
        translated += &without_word(&theirs[copied..], self.their_name);
        ours == translated || ours == without_word(theirs, self.their_name)
    }
}

/// What neither program chose, each with the other stack's first: the ID, the outputs that repeat
/// no input, and generated names.
fn assigned<'s>(ours: &'s Resource, theirs: &'s Resource) -> Vec<(&'s str, &'s str)> {
    let text = |values: &'s PropertyMap, key: &str| match values.get(key) {
        Some(Value::String(text)) => Some(text.as_str()),
        _ => None,
    };
    let is_generated = |record: &Resource, name: &str| {
        name.strip_prefix(record.urn.name()).is_some_and(|suffix| RANDOM_SUFFIX.is_match(suffix))
    };
    let mut found = vec![(theirs.id.as_str(), ours.id.as_str())];
    for key in theirs.outputs.keys().filter(|key| !key.starts_with("__")) {
        found.extend(text(&theirs.outputs, key).zip(text(&ours.outputs, key)));
    }
    let inputs = theirs
        .inputs
        .keys()
        .filter_map(|key| text(&theirs.inputs, key).zip(text(&ours.inputs, key)));
    for (their_input, our_input) in inputs {
        if is_generated(theirs, their_input) && is_generated(ours, our_input) {
            found.push((their_input, our_input));
        } else {
            found.retain(|(assigned, _)| *assigned != their_input);
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::diff::{Diff, Masking};

    /// Each resource is a name, an ID and its inputs, which its outputs repeat.
    fn state(stack: &str, resources: &[(&str, &str, serde_json::Value)]) -> Snapshot {
        let record = |(name, id, inputs): &(&str, &str, serde_json::Value)| {
            let inputs: PropertyMap = serde_json::from_value(inputs.clone()).unwrap();
            let urn = Urn::new(stack, "shop", "x:y:Z", name);
            Resource { id: (*id).into(), outputs: inputs.clone(), inputs, ..Resource::new(urn) }
                .into()
        };
        Snapshot { resources: resources.iter().map(record).collect(), ..Snapshot::default() }
    }

    /// Each resource that differs, with the keys that do or the stack that alone has it.
    fn listed(dev: &Snapshot, prod: &Snapshot) -> Vec<String> {
        let config = &PropertyMap::new();
        let differences = stacks(
            Side { name: "dev", state: dev, config },
            Side { name: "prod", state: prod, config },
        );
        let line = |difference: &Difference| {
            let Part::Resource(urn) = &difference.part else { panic!("{difference:?}") };
            let (Some(here), Some(there)) = (&difference.here, &difference.there) else {
                return format!("{} only in {}", urn.name(), urn.stack());
            };
            assert!(!Diff::of_maps(here, there, &Masking::default()).is_empty());
            let keys: Vec<_> =
                crate::model::changed_keys(here, there).into_iter().cloned().collect();
            format!("{}: {}", urn.name(), keys.join(" "))
        };
        differences.iter().map(line).collect()
    }

    #[test]
    fn stack_names_generated_names_and_ids_are_lined_up() {
        let dev = state(
            "dev",
            &[
                ("dev-vpc", "vpc-0a1b2c3d", json!({"tags": {"env": "dev"}})),
                ("logs", "logs-1a2b3c4", json!({"bucket": "logs-1a2b3c4"})),
                (
                    "db",
                    "db-1",
                    json!({"vpc": ["vpc-0a1b2c3d"], "policy": "s3://logs-1a2b3c4/dev/*", "size": "small"}),
                ),
            ],
        );
        let prod = state(
            "prod",
            &[
                ("prod-vpc", "vpc-99887766", json!({"tags": {"env": "prod"}})),
                ("logs", "logs-fedcba9", json!({"bucket": "logs-fedcba9"})),
                (
                    "db",
                    "db-2",
                    json!({"vpc": ["vpc-99887766"], "policy": "s3://logs-fedcba9/prod/*", "size": "large"}),
                ),
                ("replica", "db-3", json!({})),
            ],
        );
        assert_eq!(listed(&dev, &prod), ["db: size", "replica only in prod"]);
    }

    #[test]
    fn what_a_program_chose_or_wired_differently_is_not_lined_up() {
        let stack = |name, file: &str, ids: [&str; 2], used: usize, word: &str| {
            state(
                name,
                &[
                    ("file", file, json!({"path": file})),
                    ("a", ids[0], json!({})),
                    ("b", ids[1], json!({})),
                    ("user", "1", json!({"subnet": ids[used], "word": word, "both": "prod"})),
                ],
            )
        };
        let dev = stack("dev", "first-choice.txt", ["subnet-aaaa", "subnet-bbbb"], 0, "device");
        let prod = stack("prod", "other-choice.txt", ["subnet-cccc", "subnet-dddd"], 1, "prodice");
        assert_eq!(listed(&dev, &prod), ["file: path", "user: subnet word"]);
    }
}
