//! Weighs whether two records with one ID stand for one object, by what their providers read.
//!
//! One object reads the same through both records. But a provider hands back from the record what
//! it cannot read, such as a password, and a dynamic provider may read nothing at all. So a
//! difference counts only as far as it must belong to the object.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{PropertyChange, PropertyMap, PropertyPath, Resource, Segment, Value};
use crate::provider::Live;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Likeness {
    Same,
    Distinct,
    Unknown,
}

/// Plain values by path, without the empty ones. Secrets are revealed, so it is never shown.
type Leaves = BTreeMap<PropertyPath, Value>;

/// A record, and what its provider reads for it now.
pub struct Reading {
    id: String,
    /// The object was found by its ID alone.
    was_looked_up: bool,
    /// The provider answered with inputs, which one that only hands back the record does not.
    tells_inputs: bool,
    secret_inputs: BTreeSet<String>,
    settings: Leaves,
    inputs: Leaves,
    recorded: Leaves,
    answer: Answer,
}

enum Answer {
    Found(Leaves),
    Gone,
    Failed,
}

impl Reading {
    /// The provider could not be asked.
    pub fn failed(record: &Resource, settings: &PropertyMap) -> Self {
        let secrets = record.inputs.iter().filter(|(_, value)| value.is_secret());
        Self {
            tells_inputs: false,
            secret_inputs: secrets.map(|(key, _)| key.clone()).collect(),
            id: record.id.clone(),
            was_looked_up: record.external || record.import_id.is_some(),
            settings: leaves(&[settings]),
            inputs: leaves(&[&record.inputs]),
            recorded: leaves(&[&record.inputs, &record.outputs]),
            answer: Answer::Failed,
        }
    }

    pub fn new(record: &Resource, settings: &PropertyMap, live: Option<&Live>) -> Self {
        let answer = match live {
            Some(live) if !live.id.is_empty() => {
                let inputs = live.inputs.as_ref().filter(|inputs| !inputs.is_empty());
                Answer::Found(leaves(&[inputs.unwrap_or(&record.inputs), &live.outputs]))
            }
            _ => Answer::Gone,
        };
        let tells_inputs = live.is_some_and(|live| live.inputs.is_some());
        Self { answer, tells_inputs, ..Self::failed(record, settings) }
    }

    /// `None` if it depends on what forces a replace: see [`Self::compare_by_diff`].
    pub fn compare(&self, other: &Self) -> Option<Likeness> {
        let live = match (&self.answer, &other.answer) {
            (Answer::Found(ours), Answer::Found(theirs)) => [ours, theirs],
            (Answer::Found(_), Answer::Gone) | (Answer::Gone, Answer::Found(_)) => {
                return Some(Likeness::Distinct);
            }
            _ if self.recorded == other.recorded => return Some(self.if_alike(other)),
            _ => return Some(Likeness::Unknown),
        };
        if live[0] == live[1] {
            return Some(self.if_alike(other));
        }
        let pair = Pair { readings: [self, other], live };
        pair.own_outputs().next()?;
        let is_distinct = self.settings != other.settings
            || pair.is_credible() && !pair.id_is_a_name()
            || pair.outputs_name_their_inputs();
        if is_distinct { Some(Likeness::Distinct) } else { None }
    }

    /// `changes` are those from this record to the other's inputs. A value that only one object
    /// shows does not count, since it may just be missing from an import.
    pub fn compare_by_diff(&self, other: &Self, changes: &[PropertyChange]) -> Likeness {
        let (Answer::Found(ours), Answer::Found(theirs)) = (&self.answer, &other.answer) else {
            return Likeness::Unknown;
        };
        let pair = Pair { readings: [self, other], live: [ours, theirs] };
        let forces = |path: &&PropertyPath| {
            changes.iter().any(|change| change.forces_replace && change.path.contains(path))
        };
        let forcing: Vec<_> =
            differences(ours, theirs).map(|(path, _)| path).filter(forces).collect();
        if forcing.is_empty() && (pair.have_converged() || pair.id_is_a_name()) {
            self.if_alike(other)
        } else if pair.is_credible() && forcing.iter().any(|path| !pair.is_secret(path)) {
            Likeness::Distinct
        } else {
            Likeness::Unknown
        }
    }

    /// Two accounts or regions can each have an object that looks just like the other's.
    fn if_alike(&self, other: &Self) -> Likeness {
        if self.settings == other.settings { Likeness::Same } else { Likeness::Unknown }
    }
}

/// Two objects that were both found, and that do not read the same.
#[derive(Clone, Copy)]
struct Pair<'a> {
    readings: [&'a Reading; 2],
    live: [&'a Leaves; 2],
}

impl<'a> Pair<'a> {
    fn is_input(self, path: &PropertyPath) -> bool {
        self.readings.iter().any(|reading| reading.inputs.contains_key(path))
    }

    /// A cloud seldom gives a secret back.
    fn is_secret(self, path: &PropertyPath) -> bool {
        let key = path.root_key().unwrap_or_default();
        self.readings.iter().any(|reading| reading.secret_inputs.contains(key))
    }

    /// Whether what differs can be taken to differ in the cloud.
    fn is_credible(self) -> bool {
        self.readings.iter().all(|reading| reading.tells_inputs) && !self.have_converged()
    }

    /// The computed values that differ, where each object still has the one that it was recorded with.
    fn own_outputs(self) -> impl Iterator<Item = [&'a Value; 2]> {
        let [ours, theirs] = self.readings.map(|reading| &reading.recorded);
        differences(self.live[0], self.live[1]).filter_map(move |(path, values)| {
            let is_stable =
                ours.get(path) == Some(values[0]) && theirs.get(path) == Some(values[1]);
            if is_stable && !self.is_input(path) { Some(values) } else { None }
        })
    }

    /// As two ARNs each hold the region that their object was given.
    fn outputs_name_their_inputs(self) -> bool {
        let mut inputs =
            differences(self.live[0], self.live[1]).filter(|(path, _)| self.is_input(path));
        inputs.any(|(_, [our_input, their_input])| {
            self.own_outputs().any(|[ours, theirs]| {
                let each_its_own = mentions(ours, our_input) && mentions(theirs, their_input);
                each_its_own && !(mentions(ours, their_input) && mentions(theirs, our_input))
            })
        })
    }

    /// A value that was recorded differently now reads the same: one write reached both.
    fn have_converged(self) -> bool {
        let [ours, theirs] = self.readings;
        differences(&ours.recorded, &theirs.recorded)
            .any(|(path, _)| self.live[0].get(path) == self.live[1].get(path))
    }

    /// The ID is made from an input, or an output such as an ARN is made from the ID.
    fn id_is_a_name(self) -> bool {
        let [ours, theirs] = self.readings;
        let id = Value::from(ours.id.as_str());
        let mut shared =
            self.live[0].iter().filter(|(path, value)| self.live[1].get(*path) == Some(*value));
        ours.was_looked_up
            || theirs.was_looked_up
            || shared.any(|(path, value)| {
                if self.is_input(path) {
                    mentions(&id, value)
                } else {
                    *value != id && mentions(value, &id)
                }
            })
    }
}

/// The paths at which both sides have a value, and not the same one.
fn differences<'a>(
    ours: &'a Leaves,
    theirs: &'a Leaves,
) -> impl Iterator<Item = (&'a PropertyPath, [&'a Value; 2])> {
    ours.iter().filter_map(|(path, our)| {
        let their = theirs.get(path)?;
        if our.same_as(their) { None } else { Some((path, [our, their])) }
    })
}

/// Whether one text has the other in it as whole words.
fn mentions(whole: &Value, part: &Value) -> bool {
    let (Some(whole), Some(part)) = (whole.as_str(), part.as_str()) else { return false };
    whole.match_indices(part).any(|(start, _)| {
        !whole[..start].ends_with(char::is_alphanumeric)
            && !whole[start + part.len()..].starts_with(char::is_alphanumeric)
    })
}

/// A later map's values take the place of an earlier one's.
fn leaves(maps: &[&PropertyMap]) -> Leaves {
    let mut found = Leaves::new();
    for (key, value) in maps.iter().copied().flatten() {
        if key != "id" && !key.starts_with("__") {
            collect(PropertyPath::key(key), value, &mut found);
        }
    }
    found
}

fn collect(path: PropertyPath, value: &Value, found: &mut Leaves) {
    match value.reveal() {
        Value::Null => {}
        Value::String(text) if text.is_empty() => {}
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(path.child(Segment::Index(index)), item, found);
            }
        }
        Value::Object(members) => {
            for (key, member) in members {
                collect(path.child(Segment::Key(key.clone())), member, found);
            }
        }
        leaf => {
            found.insert(path, leaf.clone());
        }
    }
}

#[cfg(test)]
mod tests {
    use super::Likeness::{Distinct, Same, Unknown};
    use super::*;
    use crate::model::{ChangeKind, Urn};

    fn map(text: &str) -> PropertyMap {
        let value =
            |key: &str, text: &str| if key == "token" { Value::secret(text) } else { text.into() };
        let pairs = text.split_whitespace().map(|pair| pair.split_once('=').unwrap());
        pairs.map(|(key, text)| (key.to_owned(), value(key, text))).collect()
    }

    /// `inputs | computed outputs | what has changed since | provider settings`. The provider of an
    /// object with the input `dynamic` tells no inputs.
    fn reading(id: &str, text: &str) -> Reading {
        let mut parts = text.split('|').map(map);
        let [inputs, outputs, changed, settings] =
            [(); 4].map(|()| parts.next().unwrap_or_default());
        let mut live = Live { id: id.into(), outputs: outputs.clone(), ..Live::default() };
        live.outputs.extend(changed);
        if !inputs.contains_key("dynamic") {
            live.inputs = Some(inputs.clone());
        }
        let urn = Urn::new("dev", "shop", "x:y:Z", "a");
        let record = Resource { id: id.into(), inputs, outputs, ..Resource::new(urn) };
        Reading::new(&record, &settings, Some(&live))
    }

    /// With a provider for which `zone`, `file` and `token` force a replace.
    fn likeness(id: &str, ours: &str, theirs: &str) -> Likeness {
        let ours = reading(id, ours);
        let theirs = reading(id, theirs);
        let changes = ["zone", "file", "token"].map(|key| PropertyChange {
            path: PropertyPath::key(key),
            kind: ChangeKind::Update,
            forces_replace: true,
            input_diff: true,
        });
        ours.compare(&theirs).unwrap_or_else(|| ours.compare_by_diff(&theirs, &changes))
    }

    #[test]
    fn an_overwritten_object_is_one_although_a_replacing_input_differs() {
        assert_eq!(likeness("7", "zone=a || zone=b", "zone=b"), Same);
        assert_eq!(likeness("7", "zone=a password=x || zone=b", "zone=b password=y"), Same);
    }

    #[test]
    fn values_that_are_never_read_back_do_not_make_two_objects() {
        assert_eq!(likeness("q", "name=q password=x", "name=q password=y"), Same);
        assert_eq!(likeness("i-1", "force=yes | arn=vm/i-1", "force=no | arn=vm/i-1"), Same);
        assert_eq!(likeness("i-1", "force=yes", "force=no"), Unknown);
        assert_eq!(likeness("i-1", "zone=a", "size=1"), Unknown);
        assert_eq!(likeness("q", "name=q token=x", "name=q token=y"), Unknown);
    }

    #[test]
    fn an_output_that_keeps_changing_does_not_make_two_objects() {
        assert_eq!(likeness("i-1", "| seen=1 | seen=3", "| seen=2 | seen=4"), Unknown);
    }

    #[test]
    fn a_hash_or_a_constant_as_the_id_does_not_make_one_object() {
        assert_eq!(
            likeness("5e1", "file=one text=e | sha=5e1", "file=two text=e | sha=5e1"),
            Distinct
        );
        assert_eq!(likeness("none", "length=8 | result=x", "length=8 | result=y"), Distinct);
    }

    #[test]
    fn a_name_in_two_regions_is_two_objects_if_they_show_it() {
        let (east, west) =
            ("name=q | arn=east:q || region=east", "name=q | arn=west:q || region=west");
        assert_eq!(likeness("q", east, west), Distinct);
        let (east, west) = ("name=q zone=east | arn=east:q", "name=q zone=west | arn=west:q");
        assert_eq!(likeness("q", east, west), Distinct);
        let (east, west) =
            ("name=q | arn=iam:q || region=east", "name=q | arn=iam:q || region=west");
        assert_eq!(likeness("q", east, west), Unknown);
    }

    #[test]
    fn a_name_in_two_containers_is_two_objects() {
        assert_eq!(likeness("q", "name=q zone=a", "name=q zone=b"), Distinct);
    }

    #[test]
    fn a_provider_that_may_read_nothing_proves_no_difference() {
        let (ours, theirs) = ("dynamic=1 zone=a | etag=1", "dynamic=1 zone=b | etag=2");
        assert_eq!(likeness("q", ours, theirs), Unknown);
    }
}
