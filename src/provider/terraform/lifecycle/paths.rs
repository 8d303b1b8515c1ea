//! A provider's attribute paths and diagnostics, in the program's terms.

use crate::model::{PropertyPath, Segment};
use crate::provider::CheckFailure;
use crate::provider::terraform::values::{Datum, Type};
use crate::provider::terraform::wire::path::step::Selector;
use crate::provider::terraform::wire::{Diagnostic, Path};

fn selectors(path: &Path) -> impl Iterator<Item = &Selector> {
    path.steps.iter().map_while(|step| step.selector.as_ref())
}

/// Ends early at a set, whose items have no place.
pub fn property_path(mut ty: &Type, path: &Path) -> PropertyPath {
    let (mut segments, mut flattened) = (Vec::new(), false);
    for selector in selectors(path) {
        let was_flattened = std::mem::take(&mut flattened);
        let inner = match (selector, ty) {
            (Selector::Attribute(name) | Selector::Key(name), Type::Object(object)) => {
                object.field(name).map(|field| {
                    segments.push(Segment::Key(field.property.clone()));
                    flattened = field.flattened;
                    &field.ty
                })
            }
            (Selector::Index(_), _) if was_flattened => ty.item(),
            (_, Type::Set(_)) => None,
            (Selector::Attribute(key) | Selector::Key(key), _) => {
                segments.push(Segment::Key(key.clone()));
                Some(ty.under(key).unwrap_or(&Type::Dynamic))
            }
            (Selector::Index(index), _) => usize::try_from(*index).ok().map(|index| {
                segments.push(Segment::Index(index));
                ty.at(index).unwrap_or(&Type::Dynamic)
            }),
        };
        let Some(inner) = inner else { break };
        ty = inner;
    }
    PropertyPath(segments)
}

/// Providers list paths that would force a replacement if they changed. This says whether one did.
pub fn is_changed(ty: &Type, path: &Path, prior: &Datum, planned: &Datum) -> bool {
    let (mut ty, mut prior, mut planned) = (ty, prior, planned);
    for selector in selectors(path) {
        if let Datum::Typed(typed) = prior {
            prior = &typed.1;
        }
        if let Datum::Typed(typed) = planned {
            (ty, planned) = (&typed.0, &typed.1);
        }
        if *planned == Datum::Unknown || matches!(ty, Type::Set(_)) {
            break;
        }
        let inner;
        (inner, prior, planned) = match selector {
            Selector::Attribute(key) | Selector::Key(key) => {
                if matches!(ty, Type::Object(o) if o.field(key).is_some_and(|f| f.write_only)) {
                    return true;
                }
                (ty.under(key), prior.get(key), planned.get(key))
            }
            Selector::Index(index) => {
                let index = usize::try_from(*index).unwrap_or(usize::MAX);
                (ty.at(index), prior.at(index), planned.at(index))
            }
        };
        ty = inner.unwrap_or(&Type::Dynamic);
    }
    !planned.same_as(prior, ty)
}

pub fn failure(ty: &Type, diagnostic: &Diagnostic) -> CheckFailure {
    let path = diagnostic.path.as_ref().map(|path| property_path(ty, path)).unwrap_or_default();
    let (summary, detail) = (diagnostic.summary.trim(), diagnostic.detail.trim());
    let reason = match detail {
        "" => summary.to_owned(),
        _ => format!("{}: {detail}", summary.trim_end_matches('.')),
    };
    CheckFailure { property: path.to_string(), reason }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;
    use crate::provider::terraform::values::samples::{firewall, state};
    use crate::provider::terraform::wire::path::Step;

    fn path(text: &str) -> Path {
        let selector =
            |word: &str| word.parse().map_or(Selector::Attribute(word.into()), Selector::Index);
        Path {
            steps: text.split('.').map(|word| Step { selector: Some(selector(word)) }).collect(),
        }
    }

    #[test]
    fn paths_use_property_names_and_skip_flattened_lists() {
        let paths = ["login.0.user_name", "rule.3.port", "tags.a_b", "extra.spec.0", "gone.x"];
        assert_eq!(
            paths.map(|text| property_path(&firewall(), &path(text)).to_string()),
            ["login.userName", "rules", "tags.a_b", "extra.spec[0]", ""]
        );
    }

    #[test]
    fn only_a_path_that_differs_or_is_unknown_is_changed() {
        let prior = state(json!({"name": "a", "zone": "z", "tags": {"k": "1"}}));
        let planned = state(json!({"name": "a", "zone": "?", "tags": {"k": "2"}}));
        let changed = |text| is_changed(&firewall(), &path(text), &prior, &planned);
        assert_eq!(
            ["name", "zone", "tags.k", "tags.other"].map(changed),
            [false, true, true, false]
        );
    }
}
