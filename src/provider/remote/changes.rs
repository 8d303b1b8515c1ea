//! Makes one list of the three ways in which a provider reports differences.

use std::collections::{BTreeMap, BTreeSet};

use crate::model::{ChangeKind, PropertyChange, PropertyPath};
use crate::provider::{Diff, DiffRequest};
use crate::rpc::pulumi::diff_response::Changes;
use crate::rpc::pulumi::property_diff::Kind;
use crate::rpc::pulumi::{DiffResponse, PropertyDiff};

pub(super) fn of_diff(answer: &DiffResponse, request: &DiffRequest<'_>) -> Diff {
    let kind_of = |path: &PropertyPath| {
        let [old, new] = [request.old_inputs, request.news].map(|side| path.get(side).is_some());
        match (old, new) {
            (false, true) => ChangeKind::Add,
            (true, false) => ChangeKind::Delete,
            _ => ChangeKind::Update,
        }
    };
    let detailed = answer.has_detailed_diff.then_some(&answer.detailed_diff);
    Diff {
        changed: match answer.changes() {
            Changes::DiffUnknown => None,
            known => Some(known == Changes::DiffSome),
        },
        changes: merge(detailed, &answer.diffs, &answer.replaces, kind_of),
        delete_before_replace: answer.delete_before_replace,
    }
}

/// The detailed entries, and one more for each changed or replacing key that they leave out.
pub(super) fn merge(
    detailed: Option<&BTreeMap<String, PropertyDiff>>,
    changed: &[String],
    replacing: &[String],
    kind_of: impl Fn(&PropertyPath) -> ChangeKind,
) -> Vec<PropertyChange> {
    let mut changes: Vec<_> = detailed.into_iter().flatten().map(from_detail).collect();
    for key in changed.iter().chain(replacing).collect::<BTreeSet<_>>() {
        let path = path_of(key);
        let forces_replace = replacing.contains(key);
        let below: Vec<_> = changes.iter_mut().filter(|it| path.contains(&it.path)).collect();
        if below.is_empty() {
            let kind = kind_of(&path);
            changes.push(PropertyChange { path, kind, forces_replace, input_diff: true });
        } else if forces_replace && !below.iter().any(|change| change.forces_replace) {
            for change in below {
                change.forces_replace = true;
            }
        }
    }
    changes
}

fn path_of(text: &str) -> PropertyPath {
    let path = text.parse().ok().filter(|path: &PropertyPath| path.root_key().is_some());
    path.unwrap_or_else(|| PropertyPath::key(text))
}

fn from_detail((path, detail): (&String, &PropertyDiff)) -> PropertyChange {
    // A kind from a newer protocol counts as an update.
    let reported = Kind::try_from(detail.kind).unwrap_or(Kind::Update);
    PropertyChange {
        path: path_of(path),
        kind: match reported {
            Kind::Add | Kind::AddReplace => ChangeKind::Add,
            Kind::Delete | Kind::DeleteReplace => ChangeKind::Delete,
            Kind::Update | Kind::UpdateReplace => ChangeKind::Update,
        },
        forces_replace: matches!(
            reported,
            Kind::AddReplace | Kind::DeleteReplace | Kind::UpdateReplace
        ),
        input_diff: detail.input_diff,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replacing_key_forces_a_replace_whatever_the_details_say() {
        let detail = |kind: Kind| PropertyDiff { kind: kind.into(), input_diff: false };
        let detailed = [
            ("disk.size", Kind::Update),
            ("disk.type", Kind::UpdateReplace),
            ("net.zone", Kind::Update),
        ];
        let detailed = detailed.map(|(path, kind)| (path.to_owned(), detail(kind))).into();
        let replacing = ["disk", "net", "name"].map(String::from);
        let changes = merge(Some(&detailed), &["tags".into()], &replacing, |_| ChangeKind::Add);
        let summary = changes.iter().map(|it| format!("{} {}", it.path, it.forces_replace));
        assert_eq!(
            summary.collect::<Vec<_>>(),
            ["disk.size false", "disk.type true", "net.zone true", "name true", "tags false"]
        );
    }
}
