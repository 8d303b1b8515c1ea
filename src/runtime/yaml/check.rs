//! Holds a program against its providers' schemas, before any of it runs.

use std::fmt::Display;
use std::sync::Arc;

use indexmap::IndexMap;

use super::assignable::Shape;
use super::expr::{Expr, Form, Function, Invoke};
use super::faults::{Faults, unknown_name};
use super::graph::Graph;
use super::interpolation::{Access, Part};
use super::packages::Packages;
use super::template::{Body, ResourceBody, Template};
use super::types::{Type, Written};
use crate::model::Segment;
use crate::yaml::{Fault, Position};

/// How many variables a type is followed through, which bounds how deep one can nest.
const MOST_HOPS: usize = 8;

pub fn check(template: &Template, graph: &Graph, packages: &Packages, faults: &mut Faults) {
    let count = template.declarations.len();
    let mut checker = Checker { graph, packages, faults, types: vec![Type::Any; count] };
    let mut hops = vec![0; count];
    for &index in &graph.order {
        let declaration = &template.declarations[index];
        checker.types[index] = match &declaration.body {
            Body::Resource(resource) => checker.resource(&declaration.name, resource),
            Body::Variable(expr) => {
                let found = checker.infer(expr, Place::Other);
                let farthest = graph.needs[index].iter().map(|need| hops[*need]).max();
                hops[index] = (farthest.unwrap_or(0) + 1) % MOST_HOPS;
                if hops[index] == 0 { Type::Any } else { found }
            }
        };
    }
    for expr in template.results() {
        checker.infer(expr, Place::Other);
    }
}

/// Pulumi holds a value against an enum only if it is written right under its property.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Property,
    Other,
}

struct Checker<'a> {
    graph: &'a Graph,
    packages: &'a Packages,
    faults: &'a mut Faults,
    types: Vec<Type>,
}

impl Checker<'_> {
    fn resource(&mut self, name: &str, resource: &ResourceBody) -> Type {
        for expr in resource.options.iter().map(|(_, expr)| expr).chain(&resource.existing_id) {
            self.infer(expr, Place::Other);
        }
        let given = resource.properties.as_ref().map(|expr| self.written(expr, Place::Property));
        let Some(member) = self.faults.keep(self.packages.resource(&resource.token)) else {
            return Type::Any;
        };
        let (properties, required) = match resource.existing_id {
            Some(_) => (&member.spec.properties, &[][..]),
            None => (&member.spec.input_properties, &*member.spec.required_inputs),
        };
        if let Some(given) = given {
            Shape { schema: &member.schema, properties, required }.check(&given, name, self.faults);
        }
        Type::Resource(Arc::new(member))
    }

    fn written(&mut self, expr: &Expr, place: Place) -> Written {
        let constant = match &expr.form {
            Form::Literal(value) if place == Place::Property => Some(value.clone()),
            _ => None,
        };
        Written { at: expr.at, found: self.infer(expr, place), constant }
    }

    fn infer(&mut self, expr: &Expr, place: Place) -> Type {
        match &expr.form {
            Form::Literal(value) => Type::of_value(value),
            Form::Untyped(untyped) => untyped.static_type(),
            Form::Access(access) => {
                let found = self.access(access, expr.at);
                self.faults.keep(found).unwrap_or(Type::Any)
            }
            Form::Text(parts) => {
                for part in parts {
                    // A resource may have outputs that its schema lacks. The run tells.
                    if let Part::Access(access) = part
                        && let Err(fault) = self.access(access, expr.at)
                    {
                        self.faults.warn_with(|| fault);
                    }
                }
                Type::String
            }
            Form::List(items) => {
                Type::Items(items.iter().map(|item| self.written(item, Place::Other)).collect())
            }
            Form::Map(pairs) => {
                let mut entries = IndexMap::with_capacity(pairs.len());
                for (key, item) in pairs {
                    self.infer(key, Place::Other);
                    let item = self.written(item, place);
                    if let Some(name) = key.as_text() {
                        entries.insert(name.to_owned(), (key.at, item));
                    }
                }
                entries.sort_unstable_keys();
                if entries.len() == pairs.len() { Type::Entries(entries.into()) } else { Type::Any }
            }
            Form::Call(function, argument) => {
                let argument = self.infer(argument, Place::Other);
                result_of(*function, argument)
            }
            Form::Invoke(call) => {
                let found = self.invoke(call);
                self.faults.keep(found).unwrap_or(Type::Any)
            }
        }
    }

    fn access(&self, access: &Access, at: Position) -> Result<Type, Fault> {
        let root = self.graph.find(&access.root).map_or(Type::Any, |it| self.types[it].clone());
        let mut path = access.path.iter();
        path.try_fold(root, |found, segment| step(&found.widened(), segment, at, access))
    }

    fn invoke(&mut self, call: &Invoke) -> Result<Type, Fault> {
        for option in [&call.parent, &call.provider, &call.depends_on].into_iter().flatten() {
            self.infer(option, Place::Other);
        }
        let arguments = call.arguments.as_ref().map(|expr| self.infer(expr, Place::Other));
        let function = self.packages.function(&call.token)?;
        if let Some(Type::Entries(arguments)) = arguments {
            let known = || function.spec.inputs.properties.iter().flatten().map(|it| &**it.0);
            for (key, (at, _)) in arguments.iter().filter(|it| known().all(|name| name != it.0)) {
                let message = format!("`{}` has no argument `{key}`", call.token.text);
                self.faults.warn_with(|| unknown_name(*at, message, key, known()));
            }
        }
        let outputs = function.spec.outputs.as_ref();
        let result = outputs.map_or(Type::Any, |spec| Type::from_spec(&function.schema, spec));
        match &call.returned {
            Some(_) if function.spec.returns_single_value() => {
                Err(Fault::new(call.token.at, "this function returns a single value")
                    .with_hint("remove `return`"))
            }
            Some(key) => {
                let segment = Segment::Key(key.clone());
                step(&result.widened(), &segment, call.token.at, &format!("return: {key}"))
            }
            None => Ok(result),
        }
    }
}

fn step(from: &Type, segment: &Segment, at: Position, whole: &dyn Display) -> Result<Type, Fault> {
    let missing = |key: &str, known: Vec<&str>| {
        unknown_name(at, format!("`{whole}`: there is no property `{key}`"), key, known)
    };
    match (from, from.properties(), segment) {
        (Type::Any, ..) => Ok(Type::Any),
        (Type::List(item), _, Segment::Index(_)) | (Type::Map(item), _, Segment::Key(_)) => {
            Ok(Type::clone(item))
        }
        (Type::Items(items), _, Segment::Index(index)) => {
            Ok(items.get(*index).map_or(Type::Any, |item| item.found.clone()))
        }
        (Type::Resource(_), _, Segment::Key(key)) if key == "id" || key == "urn" => {
            Ok(Type::String)
        }
        (Type::Entries(entries), _, Segment::Key(key)) => entries
            .get(key)
            .map(|(_, item)| item.found.clone())
            .ok_or_else(|| missing(key, entries.keys().map(String::as_str).collect())),
        (_, Some((schema, properties)), Segment::Key(key)) => properties
            .get(key)
            .map(|spec| Type::from_spec(schema, spec))
            .ok_or_else(|| missing(key, properties.keys().map(String::as_str).collect())),
        (_, _, Segment::Key(key)) => {
            Err(Fault::new(at, format!("`{whole}`: {} has no key `{key}`", from.describe())))
        }
        (_, _, Segment::Index(_)) => {
            Err(Fault::new(at, format!("`{whole}`: {} has no index", from.describe())))
        }
    }
}

fn result_of(function: Function, argument: Type) -> Type {
    use Function::*;
    match function {
        Secret | Unsecret => argument,
        Join | ToJson => Type::String,
        Split => Type::List(Arc::new(Type::String)),
        FileAsset | RemoteAsset | StringAsset => Type::Asset,
        AssetArchive | FileArchive | RemoteArchive => Type::Archive,
        _ => Type::Any,
    }
}
