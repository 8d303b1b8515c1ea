//! A Node.js package: a table of resources in JavaScript, and their types for TypeScript.

use serde_json::{Value as Json, json};

use super::defaults::Primitive;
use super::names::{Scope, comment_lines, quoted};
use super::package::{Member, Package, Property, Role, Type, secret_names};
use super::{Files, NOTICE, emit, fill, plugin_manifest};

const SUPPORT: &str = include_str!("../../assets/codegen/support.js");
/// The first with `registerPackage`.
const PULUMI_SDK: &str = "^3.238.0";

const KEYWORDS: &str = "await break case catch class const continue debugger default delete do else \
    enum export extends false finally for function if import in instanceof new null return super \
    switch this throw true try typeof var void while with pulumi";

pub fn generate(package: &Package) -> (String, Files) {
    let import = format!("@pulumi/{}", package.name.to_lowercase());
    let mut writer = Writer {
        package,
        code: format!(
            "// {NOTICE}\n\"use strict\";\n\nconst support = require(\"./support.js\");\n\n"
        ),
        types: format!("// {NOTICE}\nimport * as pulumi from \"@pulumi/pulumi\";\n"),
    };
    for member in &package.members {
        if member.role == Role::Function {
            writer.function(member)
        } else {
            writer.resource(member)
        }
    }
    for object in &package.objects {
        if object.is_input && object.has_defaults {
            let defaults = writer.defaults(&object.properties);
            emit!(writer.code, "support.define({}, {defaults});", quoted(&object.name));
        }
        if object.is_input {
            writer.interface(&format!("{}Args", object.name), &object.properties, Use::Input);
        }
        if object.is_output {
            writer.interface(&object.name, &object.properties, Use::Output);
        }
    }
    let manifest = json!({
        "name": import,
        "version": package.version,
        "main": "index.js",
        "types": "index.d.ts",
        "peerDependencies": {"@pulumi/pulumi": PULUMI_SDK},
        "pulumi": plugin_manifest(package),
    });
    let files = [
        ("package.json", format!("{manifest:#}\n")),
        ("support.js", fill(SUPPORT, package)),
        ("index.js", writer.code),
        ("index.d.ts", writer.types),
    ];
    (import, files.into_iter().map(|(path, text)| (path.to_owned(), text)).collect())
}

#[derive(Clone, Copy, PartialEq)]
enum Use {
    Input,
    /// By a function that runs at once.
    Plain,
    Output,
}

struct Writer<'a> {
    package: &'a Package,
    code: String,
    types: String,
}

fn key(name: &str) -> String {
    let is_bare = name.starts_with(|c: char| c.is_ascii_alphabetic())
        && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
    if is_bare { name.to_owned() } else { quoted(name) }
}

/// `?` if the arguments as a whole may be left out.
fn optional_mark(inputs: &[Property]) -> &'static str {
    if inputs.iter().any(Property::must_be_given) { "" } else { "?" }
}

impl Writer<'_> {
    fn annotation(&self, ty: &Type, used: Use) -> String {
        let bare = match ty {
            Type::Bool => "boolean".into(),
            Type::Integer | Type::Number => "number".into(),
            Type::String => "string".into(),
            Type::Asset => "(pulumi.asset.Asset | pulumi.asset.Archive)".into(),
            Type::Archive => "pulumi.asset.Archive".into(),
            Type::Any => return "any".into(),
            Type::List(item) => format!("{}[]", self.annotation(item, used)),
            Type::Map(item) => format!("Record<string, {}>", self.annotation(item, used)),
            Type::Object(index) => {
                let name = &self.package.objects[*index].name;
                if used == Use::Output { name.clone() } else { format!("{name}Args") }
            }
        };
        if used == Use::Input { format!("pulumi.Input<{bare}>") } else { bare }
    }

    fn comment(&mut self, indent: &str, text: &str) {
        let lines = comment_lines(text);
        if !lines.is_empty() {
            emit!(self.types, "{indent}/**");
            for line in lines {
                emit!(self.types, "{indent} * {}", line.replace("*/", "*\\/"));
            }
            emit!(self.types, "{indent} */");
        }
    }

    fn interface(&mut self, name: &str, properties: &[Property], used: Use) {
        emit!(self.types, "\nexport interface {name} {{");
        for property in properties {
            self.comment("  ", &property.description);
            let is_required =
                if used == Use::Output { property.required } else { property.must_be_given() };
            let mark = if is_required { "" } else { "?" };
            let ty = self.annotation(&property.ty, used);
            emit!(self.types, "  {}{mark}: {ty};", key(&property.name));
        }
        emit!(self.types, "}}");
    }

    /// The `Defaults` of the support file.
    fn defaults(&self, properties: &[Property]) -> Json {
        let entry = |property: &Property| {
            let Some(default) = &property.default else {
                let object = self.package.object_with_defaults(property)?;
                return Some(json!({"key": property.name, "object": object.name}));
            };
            let kind = match default.kind {
                Primitive::Bool => "boolean",
                Primitive::Integer => "integer",
                Primitive::Number => "number",
                Primitive::String => "string",
            };
            Some(json!({
                "key": property.name,
                "kind": kind,
                "value": default.value,
                "variables": default.variables,
                "isConstant": default.is_constant,
            }))
        };
        properties.iter().filter_map(entry).collect()
    }

    fn resource(&mut self, member: &Member) {
        let Member { name, inputs, outputs, .. } = member;
        let shape = json!({
            "outputs": Vec::from_iter(outputs.iter().map(|output| &output.name)),
            "secretInputs": secret_names(inputs),
            "secretOutputs": secret_names(outputs),
            "defaults": self.defaults(inputs),
            "aliases": member.aliases,
            "replaceOnChanges": member.replace_on_changes,
        });
        let token = quoted(&member.token);
        let (base, options, made) = match member.role {
            Role::Provider => ("Provider", "", format!("provider({shape})")),
            Role::Component => ("Component", "Component", format!("component({token}, {shape})")),
            _ => ("Custom", "Custom", format!("resource({token}, {shape})")),
        };
        emit!(self.code, "exports.{name} = class {name} extends support.{made} {{}};");

        self.interface(&format!("{name}Args"), inputs, Use::Input);
        self.types.push('\n');
        self.comment("", &member.description);
        let mark = optional_mark(inputs);
        let options = format!("opts?: pulumi.{options}ResourceOptions");
        emit!(self.types, "export declare class {name} extends pulumi.{base}Resource {{");
        emit!(self.types, "  constructor(name: string, args{mark}: {name}Args, {options});");
        if member.role == Role::Resource {
            emit!(self.types, "  /** Reads one that exists, without managing it. */");
            emit!(
                self.types,
                "  static get(name: string, id: pulumi.Input<pulumi.ID>, state?: Partial<{name}Args>, {options}): {name};"
            );
        }
        for output in outputs {
            self.comment("  ", &output.description);
            let ty = self.annotation(&output.ty, Use::Output);
            let absent = if output.required { "" } else { " | undefined" };
            emit!(self.types, "  readonly {}: pulumi.Output<{ty}{absent}>;", key(&output.name));
        }
        emit!(self.types, "}}");
    }

    fn function(&mut self, member: &Member) {
        let name = &member.name;
        let token = quoted(&member.token);
        let mark = optional_mark(&member.inputs);
        let function = name[..1].to_ascii_lowercase() + &name[1..];
        let function = Scope::reserving(KEYWORDS.split_whitespace()).claim_one(function);
        let defaults = self.defaults(&member.inputs);
        self.interface(&format!("{name}Result"), &member.outputs, Use::Output);
        for (suffix, used, wrapper) in
            [("", Use::Plain, "Promise"), ("Output", Use::Input, "pulumi.Output")]
        {
            emit!(
                self.code,
                "exports.{function}{suffix} = support.invoke{suffix}({token}, {defaults});"
            );
            self.interface(&format!("{name}{suffix}Args"), &member.inputs, used);
            self.types.push('\n');
            self.comment("", &member.description);
            emit!(
                self.types,
                "export declare function {function}{suffix}(args{mark}: {name}{suffix}Args, \
                 opts?: pulumi.Invoke{suffix}Options): {wrapper}<{name}Result>;"
            );
        }
    }
}
