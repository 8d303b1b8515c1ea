//! What follows from the way objects hold one another: their uses, defaults and replacing paths.

use std::sync::Arc;

use super::{Kind, Name, Package, Property, Returns, Type, Usage};

pub(super) fn trace(package: &mut Package) {
    let usages = usages(package);
    for (object, usage) in package.objects.iter_mut().zip(usages) {
        // One that nothing here uses is for other packages, which may use it either way.
        let is_unused = !usage.is_input && !usage.is_output;
        object.usage =
            if is_unused { Usage { is_input: true, is_output: true, ..usage } } else { usage };
    }
    spread_defaults(package);

    // As in Pulumi's SDKs, it is the marks on a resource's outputs that count.
    let mut is_worth_entering = holders_of_marks(package);
    for position in 0..package.resources.len() {
        let outputs = &package.resources[position].outputs;
        let paths = replacing_paths(package, outputs, &mut is_worth_entering);
        package.resources[position].replace_on_changes = paths;
    }
}

/// The positions of the package's own objects that a type is, or is a collection or a choice of.
fn objects_in(package: &Package, ty: &Type) -> Vec<usize> {
    let position = |part: &Type| match &part.kind {
        Kind::Object(name) if package.owns(name) => Some(name.position),
        _ => None,
    };
    ty.parts().into_iter().filter_map(position).collect()
}

fn types(properties: &[Property]) -> Vec<&Type> {
    properties.iter().map(|property| &property.ty).collect()
}

fn usages(package: &Package) -> Vec<Usage> {
    let mut usages = vec![Usage::default(); package.objects.len()];
    let mut mark = |user: &Arc<Name>, roots: Vec<&Type>, flag: fn(&mut Usage) -> &mut bool| {
        let mut waiting = roots;
        while let Some(ty) = waiting.pop() {
            for position in objects_in(package, ty) {
                let usage = &mut usages[position];
                usage.first_user.get_or_insert_with(|| user.clone());
                if !std::mem::replace(flag(usage), true) {
                    waiting.extend(types(&package.objects[position].properties));
                }
            }
        }
    };
    for resource in &package.resources {
        let given = [types(&resource.inputs), types(&resource.state)].concat();
        mark(&resource.name, given, |usage| &mut usage.is_input);
        mark(&resource.name, types(&resource.outputs), |usage| &mut usage.is_output);
    }
    for function in package.callables() {
        let results = match &function.returns {
            Returns::Value(ty) => vec![ty],
            other => types(other.properties()),
        };
        mark(&function.name, types(&function.inputs), |usage| &mut usage.is_input);
        mark(&function.name, types(&function.inputs), |usage| &mut usage.in_arguments);
        mark(&function.name, results.clone(), |usage| &mut usage.is_output);
        mark(&function.name, results, |usage| &mut usage.in_results);
    }
    if let Some(provider) = package.resources.first() {
        mark(&provider.name, types(&package.config), |usage| &mut usage.is_output);
    }
    usages
}

fn spread_defaults(package: &mut Package) {
    let mut has_spread = true;
    while has_spread {
        has_spread = false;
        for position in 0..package.objects.len() {
            let object = &package.objects[position];
            if !object.has_defaults && package.has_defaults(&object.properties) {
                package.objects[position].has_defaults = true;
                has_spread = true;
            }
        }
    }
}

/// For each object, whether it has a mark at any depth. Some types have millions of paths.
fn holders_of_marks(package: &Package) -> Vec<bool> {
    let mut holds = vec![false; package.objects.len()];
    loop {
        let leads_to_mark = |property: &Property| {
            property.replace_on_changes
                || objects_in(package, &property.ty).iter().any(|position| holds[*position])
        };
        let objects = package.objects.iter();
        let wider: Vec<_> = objects.map(|it| it.properties.iter().any(leads_to_mark)).collect();
        if wider == holds {
            return holds;
        }
        holds = wider;
    }
}

fn replacing_paths(
    package: &Package,
    properties: &[Property],
    is_worth_entering: &mut [bool],
) -> Vec<String> {
    let mut found = Vec::new();
    for property in properties {
        let step = match property.ty.kind {
            Kind::List(_) => format!("{}[*]", property.name),
            Kind::Map(_) => format!("{}.*", property.name),
            _ => property.name.clone(),
        };
        if property.replace_on_changes {
            found.push(step);
        } else if let [position] = objects_in(package, &property.ty)[..]
            && is_worth_entering[position]
        {
            // An object that holds itself is entered once.
            is_worth_entering[position] = false;
            let inner = &package.objects[position].properties;
            let paths = replacing_paths(package, inner, is_worth_entering);
            is_worth_entering[position] = true;
            found.extend(paths.iter().map(|path| format!("{step}.{path}")));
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
        let package = Package::read(&schema, &[]).unwrap();
        assert_eq!(
            package.resources[1].replace_on_changes,
            ["disks[*].kind", "spares.*.kind", "zone"]
        );
    }
}
