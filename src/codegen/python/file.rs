//! One generated Python file, and the classes that hold properties.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use super::spelling::{Speller, Use, builtin, is_required, literal, named, root_module};
use crate::codegen::names::{comment_lines, doc_lines, quoted};
use crate::codegen::schema::{Docs, Kind, Package, Property};
use crate::codegen::{NOTICE, emit};

const PRELUDE: &str = "\
from __future__ import annotations

import builtins as _builtins
import enum as _enum
import typing as _typing

import pulumi as _pulumi
import typing_extensions as _extensions
";

/// An object among outputs is a dictionary too, and a resource has methods: a property of one of
/// these names hides what it inherits.
const INHERITED: &str = "clear copy fromkeys get items keys pop popitem setdefault update values \
    get_provider id package pulumi_resource_name pulumi_resource_type";

pub struct File<'a> {
    pub types: Speller<'a>,
    pub code: String,
}

impl<'a> File<'a> {
    pub fn new(package: &'a Package) -> Self {
        Self { types: Speller { package, imports: BTreeSet::new() }, code: String::new() }
    }

    pub fn finish(self) -> String {
        let root = root_module(&self.types.package.identity);
        let mut text = format!("# {NOTICE}\n{PRELUDE}");
        for module in &self.types.imports {
            emit!(text, "import {module} as _{module}");
        }
        emit!(text, "\nimport {root} as _root\nimport {root}._support as _support");
        text + &self.code
    }

    /// Writes a class of the module one level further in, as a member of the class that is open.
    pub fn nested(&mut self, write: impl FnOnce(&mut Self)) {
        let outer = std::mem::take(&mut self.code);
        write(self);
        let inner = std::mem::replace(&mut self.code, outer);
        for line in inner.lines().skip(1) {
            emit!(self.code, "{}", format!("    {line}").trim_end());
        }
    }

    /// `parameters` are described after the text.
    pub fn docstring(&mut self, indent: &str, docs: &Docs, parameters: &[(String, &Property)]) {
        let mut lines = doc_lines(docs, "Deprecated:");
        let described = parameters.iter().filter(|(_, property)| !property.docs.text.is_empty());
        for (position, (name, property)) in described.enumerate() {
            lines.extend((position == 0 && !lines.is_empty()).then(String::new));
            lines.push(format!(":param {name}: {}", comment_lines(&property.docs.text).join(" ")));
        }
        if !lines.is_empty() {
            let text = lines.join(&format!("\n{indent}"));
            emit!(
                self.code,
                "{indent}\"\"\"{}\"\"\"",
                text.replace('\\', "\\\\").replace('"', "\\\"")
            );
        }
    }

    /// Those that are required have no default.
    pub fn keywords(&mut self, properties: &[(String, &Property)], used: Use) {
        if !properties.is_empty() {
            emit!(self.code, "        *,");
        }
        for (name, property) in properties {
            let default = if is_required(property, used) { "" } else { " = None" };
            let annotation = self.types.of_property(property, used);
            emit!(self.code, "        {name}: {annotation}{default},");
        }
    }

    pub fn getter(&mut self, name: &str, property: &Property, annotation: &str) {
        let hides = INHERITED.split_whitespace().any(|inherited| inherited == name);
        let waiver = if hides { "  # type: ignore[override, unused-ignore]" } else { "" };
        emit!(self.code, "\n    @_builtins.property{waiver}");
        emit!(self.code, "    @_pulumi.getter(name={})", quoted(&property.name));
        emit!(self.code, "    def {name}(__self__) -> {annotation}:{waiver}");
        self.docstring("        ", &property.docs, &[]);
        emit!(self.code, "        return _pulumi.get(__self__, \"{name}\")");
    }

    pub fn input_class(&mut self, name: &str, docs: &Docs, properties: &[Property]) {
        let properties = named(properties);
        self.open_class("input", name, docs, &properties, Use::Given);
        for (name, property) in &properties {
            let value = with_default(name, property);
            emit!(self.code, "        _support.keep(__self__, \"{name}\", {value})");
        }
        for (name, property) in &properties {
            let annotation = self.types.of_property(property, Use::Declared);
            // By this, Pulumi tells which of several objects a dictionary is.
            let constant = property.default.as_ref().filter(|default| default.is_constant);
            let annotation = match (constant.and_then(|it| it.value.as_ref()), &property.ty.kind) {
                (Some(value @ Json::String(_)), Kind::Primitive(_)) => {
                    format!("_pulumi.Input[_typing.Literal[{}]]", literal(value))
                }
                _ => annotation,
            };
            self.getter(name, property, &annotation);
            emit!(self.code, "\n    @{name}.setter");
            emit!(self.code, "    def {name}(__self__, value: {annotation}) -> None:");
            emit!(self.code, "        _pulumi.set(__self__, \"{name}\", value)");
        }
    }

    /// `heading` is its name, with any base class.
    pub fn output_class(&mut self, heading: &str, docs: &Docs, properties: &[Property]) {
        let properties = named(properties);
        self.open_class("output", heading, docs, &properties, Use::Output);
        for (name, _) in &properties {
            emit!(self.code, "        _support.keep(__self__, \"{name}\", {name})");
        }
        for (name, property) in &properties {
            let annotation = self.types.of_property(property, Use::Output);
            self.getter(name, property, &annotation);
        }
    }

    /// Up to the body of its constructor.
    fn open_class(
        &mut self,
        kind: &str,
        heading: &str,
        docs: &Docs,
        properties: &[(String, &Property)],
        used: Use,
    ) {
        emit!(self.code, "\n\n@_pulumi.{kind}_type\nclass {heading}:");
        self.docstring("    ", docs, properties);
        emit!(self.code, "    def __init__(\n        __self__,");
        self.keywords(properties, used);
        emit!(self.code, "    ) -> None:{}", if properties.is_empty() { " ..." } else { "" });
    }
}

/// An expression for the input that is in the parameter `name`, or else for its default.
pub fn with_default(name: &str, property: &Property) -> String {
    let Some(default) = &property.default else { return name.to_owned() };
    let value = literal(default.value.as_ref().unwrap_or(&Json::Null));
    if default.is_constant {
        return value;
    }
    let (kind, variables) = (builtin(default.kind), json!(default.variables));
    format!("_support.default({name}, {value}, {kind}, {variables})")
}
