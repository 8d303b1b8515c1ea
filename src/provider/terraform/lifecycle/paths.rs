//! A provider's attribute paths, in the program's terms.

use crate::model::{PropertyPath, Segment};
use crate::provider::terraform::values::{Datum, Type};
use crate::provider::terraform::wire::Path;
use crate::provider::terraform::wire::path::step::Selector;

fn selectors(path: &Path) -> impl Iterator<Item = &Selector> {
    path.steps.iter().map_while(|step| step.selector.as_ref())
}

/// Ends early at a set, whose items have no place.
pub fn property_path(mut ty: &Type, path: &Path) -> PropertyPath {
    let mut segments = Vec::new();
    let mut flattened = false;
    for selector in selectors(path) {
        let was_flattened = std::mem::take(&mut flattened);
        ty = match (selector, ty) {
            (Selector::Attribute(name) | Selector::Key(name), Type::Object(object)) => {
                let Some(field) = object.field(name) else { break };
                segments.push(Segment::Key(field.property.clone()));
                flattened = field.flattened;
                &field.ty
            }
            (Selector::Index(_), Type::List(item) | Type::Set(item)) if was_flattened => item,
            (_, Type::Set(_)) => break,
            (Selector::Attribute(key) | Selector::Key(key), _) => {
                segments.push(Segment::Key(key.clone()));
                ty.under(key).unwrap_or(&Type::Dynamic)
            }
            (Selector::Index(index), _) => {
                let Ok(index) = usize::try_from(*index) else { break };
                segments.push(Segment::Index(index));
                ty.at(index).unwrap_or(&Type::Dynamic)
            }
        };
    }
    PropertyPath(segments)
}

/// Providers list the paths that would force a replacement if they changed. These are those that do.
pub fn forcing_paths(
    ty: &Type,
    listed: &[Path],
    prior: &Datum,
    planned: &Datum,
) -> Vec<PropertyPath> {
    let changed = listed.iter().filter(|path| is_changed(ty, path, prior, planned));
    let mut forcing: Vec<_> = changed.map(|path| property_path(ty, path)).collect();
    // Older providers list the ID whenever anything else forces a replacement.
    if let Some(id) = ty.object().and_then(|object| object.field("id")) {
        let id = PropertyPath::key(&id.property);
        if forcing.iter().any(|path| *path != id) {
            forcing.retain(|path| *path != id);
        }
    }
    forcing
}

fn is_changed<'a>(
    mut ty: &'a Type,
    path: &Path,
    mut prior: &'a Datum,
    mut planned: &'a Datum,
) -> bool {
    for selector in selectors(path) {
        if let Datum::Typed(typed) = prior {
            prior = &typed.1;
        }
        if let Datum::Typed(typed) = planned {
            ty = &typed.0;
            planned = &typed.1;
        }
        if *planned == Datum::Unknown || matches!(ty, Type::Set(_)) {
            break;
        }
        let inner = match selector {
            Selector::Attribute(key) | Selector::Key(key) => {
                if matches!(ty, Type::Object(o) if o.field(key).is_some_and(|f| f.write_only)) {
                    return true;
                }
                prior = prior.get(key);
                planned = planned.get(key);
                ty.under(key)
            }
            Selector::Index(index) => {
                let index = usize::try_from(*index).unwrap_or(usize::MAX);
                prior = prior.at(index);
                planned = planned.at(index);
                ty.at(index)
            }
        };
        ty = inner.unwrap_or(&Type::Dynamic);
    }
    !planned.same_as(prior, ty)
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
