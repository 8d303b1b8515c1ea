//! The paths of the properties that a schema marks as `replaceOnChanges`.

use super::package::{Object, Package, Property, Type};

/// As in Pulumi's SDKs, it is the marks on a resource's outputs that count.
pub fn find_paths(package: &mut Package) {
    let mut is_worth_entering = holders_of_marks(&package.objects);
    for member in &mut package.members {
        member.replace_on_changes =
            paths(&member.outputs, &package.objects, &mut is_worth_entering);
    }
}

/// For each object, whether it has a mark at any depth. Some types have millions of paths.
fn holders_of_marks(objects: &[Object]) -> Vec<bool> {
    let mut holds = vec![false; objects.len()];
    loop {
        let leads_to_mark = |property: &Property| {
            property.replace_on_changes || property.ty.object().is_some_and(|index| holds[index])
        };
        let wider: Vec<_> =
            objects.iter().map(|object| object.properties.iter().any(leads_to_mark)).collect();
        if wider == holds {
            return holds;
        }
        holds = wider;
    }
}

fn paths(
    properties: &[Property],
    objects: &[Object],
    is_worth_entering: &mut [bool],
) -> Vec<String> {
    let mut found = Vec::new();
    for property in properties {
        let step = match property.ty {
            Type::List(_) => format!("{}[*]", property.name),
            Type::Map(_) => format!("{}.*", property.name),
            _ => property.name.clone(),
        };
        if property.replace_on_changes {
            found.push(step);
        } else if let Some(index) = property.ty.object()
            && is_worth_entering[index]
        {
            // An object that holds itself is entered once.
            is_worth_entering[index] = false;
            let inner = paths(&objects[index].properties, objects, is_worth_entering);
            is_worth_entering[index] = true;
            found.extend(inner.iter().map(|path| format!("{step}.{path}")));
        }
    }
    found
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn marks_are_found_through_lists_maps_and_types_that_hold_themselves() {
        let (disk, marked) =
            (json!({"$ref": "#/types/x:index:Disk"}), json!({"replaceOnChanges": true}));
        let properties = json!({
            "zone": marked,
            "size": {},
            "disks": {"type": "array", "items": disk},
            "spares": {"type": "object", "additionalProperties": disk},
        });
        let schema = json!({
            "name": "x",
            "resources": {"x:index:Server": {"properties": properties}},
            "types": {"x:index:Disk": {"properties": {"kind": marked, "copy": disk}}},
        });
        let package = Package::parse(&schema.to_string()).unwrap();
        assert_eq!(
            package.members[1].replace_on_changes,
            ["zone", "disks[*].kind", "spares.*.kind"]
        );
    }
}
