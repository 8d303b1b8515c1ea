//! Which imported resources refer to which, and an order in which each comes after those.

use std::collections::{BTreeSet, HashMap};

use super::parent_of;
use crate::model::{Resource, Urn, Value};

/// An ID such as `1` says nothing of where an equal input comes from.
const SHORTEST_ID: usize = 4;

pub struct Ordered<'a> {
    pub record: &'a Resource,
    /// For each text among its inputs that is an earlier resource's, that resource and its output.
    pub links: HashMap<&'a str, (&'a Urn, &'static str)>,
}

/// Where references would form a cycle, some stay the text that they are.
pub fn arrange<'a>(records: &[&'a Resource]) -> Vec<Ordered<'a>> {
    let owners = owners(records);
    let positions: HashMap<_, _> = records.iter().map(|record| &record.urn).zip(0..).collect();
    let parents: Vec<_> = records.iter().map(|it| positions.get(parent_of(it)?).copied()).collect();
    let mut wanted = Vec::new();
    let mut waiting_for = Vec::new();
    let mut awaited_by = vec![Vec::new(); records.len()];
    for (position, record) in records.iter().enumerate() {
        let texts = record.inputs.values().flat_map(texts);
        let found = texts.filter_map(|text| Some((text, (*owners.get(text)?)?)));
        let found: Vec<_> = found.filter(|(_, (owner, _))| *owner != position).collect();
        let needs: BTreeSet<usize> =
            found.iter().map(|it| it.1.0).chain(parents[position]).collect();
        needs.iter().for_each(|need| awaited_by[*need].push(position));
        waiting_for.push(needs.len());
        wanted.push(found);
    }

    let mut is_placed = vec![false; records.len()];
    let mut ready: BTreeSet<_> = (0..records.len()).filter(|it| waiting_for[*it] == 0).collect();
    let mut possible: BTreeSet<_> =
        (0..records.len()).filter(|it| parents[*it].is_none()).collect();
    let mut ordered = Vec::new();
    while let Some(next) = ready.pop_first().or_else(|| possible.first().copied()) {
        possible.remove(&next);
        let earlier = wanted[next].iter().filter(|(_, (owner, _))| is_placed[*owner]);
        let links = earlier.map(|(text, (owner, output))| (*text, (&records[*owner].urn, *output)));
        ordered.push(Ordered { record: records[next], links: links.collect() });
        is_placed[next] = true;
        for &other in awaited_by[next].iter().filter(|other| !is_placed[**other]) {
            waiting_for[other] -= 1;
            possible.extend((parents[other] == Some(next)).then_some(other));
            ready.extend((waiting_for[other] == 0).then_some(other));
        }
    }
    ordered
}

type Owner = (usize, &'static str);

/// For each ID and ARN, the position of the resource that it stands for, unless several might be.
fn owners<'a>(records: &[&'a Resource]) -> HashMap<&'a str, Option<Owner>> {
    let mut owners = HashMap::new();
    for (position, record) in records.iter().enumerate() {
        let arn = record.outputs.get("arn").and_then(Value::as_str).filter(|arn| *arn != record.id);
        for (text, output) in [(Some(record.id.as_str()), "id"), (arn, "arn")] {
            let Some(text) = text.filter(|text| text.len() >= SHORTEST_ID) else { continue };
            owners.entry(text).or_insert_with(Vec::new).push((position, output));
        }
    }
    // A bucket's policy has the bucket's ID. It names the bucket by the word for its own type.
    let is_part = |(position, _): &Owner, others: &[Owner]| {
        let names_it = |(other, _): &Owner| {
            let kind = records[*other].type_token.rsplit(':').next().unwrap_or_default();
            let own = records[*position].type_token.rsplit(':').next().unwrap_or_default();
            own != kind && own.starts_with(kind)
        };
        others.iter().any(names_it)
    };
    let only = |found: Vec<Owner>| {
        let mut wholes = found.iter().filter(|owner| !is_part(owner, &found));
        wholes.next().copied().filter(|_| wholes.next().is_none())
    };
    owners.into_iter().map(|(text, found)| (text, only(found))).collect()
}

/// Those inside a secret are none of them.
fn texts(value: &Value) -> Vec<&str> {
    match value {
        Value::String(text) => vec![text],
        Value::Array(items) => items.iter().flat_map(texts).collect(),
        Value::Object(map) => map.values().flat_map(texts).collect(),
        _ => Vec::new(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn record(kind: &str, name: &str, id: &str, input: &str) -> Resource {
        let urn = Urn::new("dev", "shop", &format!("a:b:{kind}"), name);
        let inputs = [("of".to_owned(), input.into())].into();
        Resource { custom: true, id: id.into(), inputs, ..Resource::new(urn) }
    }

    /// Each name, with those that it refers to.
    fn arranged(records: &[Resource]) -> Vec<String> {
        let describe = |it: Ordered<'_>| {
            let links = it.links.values().map(|(urn, _)| format!(">{}", urn.name()));
            it.record.urn.name().to_owned() + &links.collect::<String>()
        };
        arrange(&Vec::from_iter(records)).into_iter().map(describe).collect()
    }

    #[test]
    fn what_is_referred_to_comes_first_also_where_its_parts_share_its_id() {
        let records = [
            record("BucketPolicy", "policy", "logs", "logs"),
            record("Bucket", "bucket", "logs", "logs"),
            record("Disk", "first", "twin", "1"),
            record("Disk", "second", "twin", ""),
            record("Disk", "third", "1", "twin"),
        ];
        assert_eq!(arranged(&records), ["bucket", "policy>bucket", "first", "second", "third"]);
    }

    #[test]
    fn a_cycle_is_broken_without_putting_a_child_before_its_parent() {
        let parent = record("Group", "parent", "id-p", "id-o");
        let child =
            Resource { parent: Some(parent.urn.clone()), ..record("Rule", "child", "id-c", "") };
        let records = [child, parent, record("Rule", "other", "id-o", "id-c")];
        assert_eq!(arranged(&records), ["parent", "child", "other>child"]);
    }
}
