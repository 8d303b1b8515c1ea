//! Tells which item of a set is which. Their order means nothing, so only their content can say.

use std::collections::{BTreeMap, BTreeSet};

use super::changes::fit;
use super::propose::{Target, ignore_changes};
use crate::model::{Error, PropertyMap, PropertyPath, Result, Segment, Value};
use crate::provider::terraform::convert::encode_value;
use crate::provider::terraform::schema::Kind;
use crate::provider::terraform::values::{Datum, Type};

/// What is left of the paths in `ignoreChanges`, at some depth.
type Paths<'p> = [&'p [Segment]];

pub(super) struct Pairing {
    /// For each new item, the index of the old one that it is.
    pub partners: Vec<Option<usize>>,
    /// An item without a partner may be an old one all the same, with other ignored values.
    pub is_in_doubt: bool,
}

/// Two items are one if the old has all that the new says, outside the `ignored` paths. Those start
/// with an index among the new items.
pub(super) fn pair(ty: &Type, olds: &[Datum], news: &[Datum], ignored: &Paths<'_>) -> Pairing {
    let mut equal: BTreeMap<_, _> =
        (0..).zip(olds).map(|(at, it)| (it.canonical(ty), at)).collect();
    let mut partners = Vec::from_iter(news.iter().map(|new| equal.remove(&new.canonical(ty))));
    let mut free: BTreeSet<usize> = equal.into_values().collect();

    let mut alike = BTreeMap::<Datum, Vec<usize>>::new();
    for at in (0..news.len()).filter(|at| partners[*at].is_none()) {
        let mut rest = news[at].clone();
        blank(ty, &mut rest, &under(ignored, &Segment::Index(at)));
        rest.forget_unknowns();
        alike.entry(rest.canonical(ty)).or_default().push(at);
    }
    // An item that says less would also fit the partner of one that says more.
    let mut alike = Vec::from_iter(alike);
    alike.sort_by_cached_key(|(rest, _)| std::cmp::Reverse(fit(rest, rest)));
    for (rest, group) in alike {
        let mut fitting = Vec::from_iter(free.iter().copied());
        fitting.retain(|old| fit(&rest, &olds[*old]).is_some());
        if fitting.len() > group.len() {
            fitting.retain(|old| group.iter().any(|new| fit(&news[*new], &olds[*old]).is_some()));
        }
        if fitting.len() == group.len() {
            for (new, old) in group.into_iter().zip(fitting) {
                partners[new] = free.take(&old);
            }
        }
    }

    let keeps_its_values = |at: usize, old: &Datum| {
        let mut kept = news[at].clone();
        for path in under(ignored, &Segment::Index(at)) {
            ignore_changes(ty, &mut kept, old, path, Target::Config);
        }
        kept.means_the_same_as(&news[at], ty)
    };
    let is_in_doubt = !free.is_empty()
        && (0..news.len())
            .filter(|at| partners[*at].is_none() && !news[*at].contains_unknown())
            .any(|at| !free.iter().any(|old| keeps_its_values(at, &olds[*old])));
    Pairing { partners, is_in_doubt }
}

fn encode_all(ty: &Type, items: &[Value]) -> Vec<Datum> {
    items.iter().map(|item| encode_value(ty, item)).collect()
}

/// What is left of the paths that lead through `segment`.
fn under<'p>(paths: &Paths<'p>, segment: &Segment) -> Vec<&'p [Segment]> {
    let split = paths.iter().filter_map(|path| path.split_first());
    split.filter(|(first, _)| first.is_wildcard() || *first == segment).map(|it| it.1).collect()
}

/// Makes null whatever is at one of the paths.
fn blank(ty: &Type, datum: &mut Datum, paths: &Paths<'_>) {
    match (ty, &mut *datum) {
        _ if paths.is_empty() => {}
        _ if paths.iter().any(|path| path.is_empty()) => *datum = Datum::Null,
        (Type::Object(_), _) => datum.for_each_field(ty, &mut |field, value| {
            let paths = under(paths, &Segment::Key(field.property.clone()));
            match value {
                Datum::List(items) if field.flattened && !paths.contains(&&[][..]) => {
                    for item in items {
                        blank(field.visible_type(), item, &paths);
                    }
                }
                _ => blank(&field.ty, value, &paths),
            }
        }),
        (Type::Map(ty), Datum::Map(map)) => {
            for (key, item) in map {
                blank(ty, item, &under(paths, &Segment::Key(key.clone())));
            }
        }
        (Type::List(ty) | Type::Set(ty), Datum::List(items)) => {
            for (at, item) in items.iter_mut().enumerate() {
                blank(ty, item, &under(paths, &Segment::Index(at)));
            }
        }
        _ => {}
    }
}

/// The old inputs, with each set that an ignored path leads into laid out like the new one: every
/// item faces its own old value, and an item that is new faces itself.
pub fn align_sets(
    kind: &Kind,
    olds: &PropertyMap,
    news: &PropertyMap,
    ignored: &[String],
) -> Result<PropertyMap> {
    let parsed: Vec<PropertyPath> = ignored.iter().flat_map(|path| path.parse()).collect();
    let ignored: Vec<_> = parsed.iter().map(|path| &path.0[..]).collect();
    align_entries(&kind.ty, olds, news, &ignored).map_err(|set| {
        let set = set.outside_secrets(&[olds, news]);
        Error::other(format!(
            "cannot ignore changes inside {set}: it is a set, and it is not clear which of its old \
             items a changed one is"
        ))
        .with_hint(
            "give that item the ignored values that it has now, remove and add items in separate \
             updates, or ignore the whole set",
        )
    })
}

/// An error is the path of the set that is in doubt.
fn align(ty: &Type, old: &Value, new: &Value, ignored: &Paths<'_>) -> Result<Value, PropertyPath> {
    if ignored.is_empty() || ignored.iter().any(|path| path.is_empty()) {
        return Ok(old.clone());
    }
    let aligned = match (ty, old.reveal(), new.reveal()) {
        (_, Value::Object(olds), Value::Object(news)) => {
            align_entries(ty, olds, news, ignored)?.into()
        }
        (Type::List(item), Value::Array(olds), Value::Array(news)) => {
            let mut olds = olds.clone();
            for (at, (old, new)) in olds.iter_mut().zip(news).enumerate() {
                *old = align_child(item, old, new, ignored, Segment::Index(at))?;
            }
            Value::Array(olds)
        }
        (Type::Set(item), Value::Array(olds), Value::Array(news)) => {
            let pairing = pair(item, &encode_all(item, olds), &encode_all(item, news), ignored);
            if pairing.is_in_doubt {
                return Err(PropertyPath::default());
            }
            let mut items = news.clone();
            for (at, partner) in pairing.partners.into_iter().enumerate() {
                let Some(partner) = partner else { continue };
                items[at] =
                    align_child(item, &olds[partner], &news[at], ignored, Segment::Index(at))?;
            }
            Value::Array(items)
        }
        _ => return Ok(old.clone()),
    };
    Ok(if old.is_secret() { Value::secret(aligned) } else { aligned })
}

fn align_entries(
    ty: &Type,
    olds: &PropertyMap,
    news: &PropertyMap,
    ignored: &Paths<'_>,
) -> Result<PropertyMap, PropertyPath> {
    let mut olds = olds.clone();
    for (key, old) in &mut olds {
        let inner = match ty {
            Type::Object(object) => object.property(key).map(|field| field.visible_type()),
            _ => ty.under(key),
        };
        if let (Some(inner), Some(new)) = (inner, news.get(key)) {
            *old = align_child(inner, old, new, ignored, Segment::Key(key.clone()))?;
        }
    }
    Ok(olds)
}

fn align_child(
    ty: &Type,
    old: &Value,
    new: &Value,
    ignored: &Paths<'_>,
    segment: Segment,
) -> Result<Value, PropertyPath> {
    align(ty, old, new, &under(ignored, &segment)).map_err(|mut path| {
        path.0.insert(0, segment);
        path
    })
}

/// What the cloud has `now` in a set, in the order of the program's `inputs`. An item that is as it
/// was `before` keeps the program's spelling, without the provider's defaults.
pub(super) fn refreshed(
    ty: &Type,
    inputs: &[Value],
    before: &[Value],
    now: &[Value],
) -> Vec<Value> {
    let found = encode_all(ty, now);
    let before: BTreeSet<_> = encode_all(ty, before).iter().map(|it| it.canonical(ty)).collect();
    let partners = pair(ty, &found, &encode_all(ty, inputs), &[]).partners;
    let mut items = Vec::new();
    for (input, partner) in inputs.iter().zip(&partners) {
        let Some(at) = *partner else { continue };
        items.push(if before.contains(&found[at].canonical(ty)) { input } else { &now[at] });
    }
    let paired: BTreeSet<_> = partners.into_iter().flatten().collect();
    items.extend((0..now.len()).filter(|at| !paired.contains(at)).map(|at| &now[at]));
    items.into_iter().cloned().collect()
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::provider::terraform::values::samples::{kind, properties};

    fn rules(rules: &[(u32, &str)]) -> Json {
        rules.iter().map(|(port, note)| json!({"port": port, "note": note})).collect()
    }

    fn aligned(old: &[(u32, &str)], new: &[(u32, &str)], path: &str) -> Result<Json> {
        let [old, new] = [old, new].map(|it| properties(json!({"rules": rules(it)})));
        Ok(align_sets(&kind(0), &old, &new, &[path.to_owned()])?["rules"].to_masked_json())
    }

    #[test]
    fn each_item_faces_its_own_old_value() {
        let old = [(22, "a"), (80, "b"), (99, "gone")];
        assert_eq!(
            aligned(&old, &[(80, "x"), (22, "y")], "rules[*].note").unwrap(),
            rules(&[(80, "b"), (22, "a")])
        );
        assert_eq!(
            aligned(&old[..2], &[(443, "new"), (80, "x"), (22, "a")], "rules[*].note").unwrap(),
            rules(&[(443, "new"), (80, "b"), (22, "a")])
        );
        for path in ["rules[0].note", "rules[0]"] {
            let found = aligned(&old[..2], &[(80, "x"), (22, "a")], path).unwrap();
            assert_eq!(found, rules(&[(80, "b"), (22, "a")]));
        }
        assert_eq!(aligned(&old, &[(1, "x")], "rules").unwrap(), rules(&old));
    }

    #[test]
    fn an_item_that_could_be_another_is_refused_unless_nothing_depends_on_that() {
        let path = "rules[*].note";
        for old in [&[(22, "a")][..], &[(80, "a"), (80, "b")]] {
            let error = aligned(old, &[(80, "x")], path).unwrap_err();
            assert!(error.message().starts_with("cannot ignore changes inside rules:"), "{error}");
        }
        assert_eq!(aligned(&[(22, "a")], &[(80, "a")], path).unwrap(), rules(&[(80, "a")]));
    }

    #[test]
    fn a_refresh_keeps_the_order_and_spelling_of_items_that_did_not_move() {
        let list = |json: Json| Value::from(json).as_array().unwrap().to_vec();
        let inputs = list(json!([{"port": "80"}, {"port": 22}, {"port": 25}]));
        let before = list(rules(&[(22, "default"), (25, "default"), (80, "default")]));
        let now = list(rules(&[(21, "added"), (22, "edited"), (80, "default")]));
        let kind = kind(0);
        let ty = kind.ty.under("rule").and_then(Type::item).unwrap();
        assert_eq!(
            Value::from(refreshed(ty, &inputs, &before, &now)).to_masked_json(),
            json!([{"port": "80"}, {"port": 22, "note": "edited"}, {"port": 21, "note": "added"}])
        );
    }
}
