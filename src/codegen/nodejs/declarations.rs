//! The types that TypeScript reads from an SDK's `.d.ts` files.

use serde_json::Value as Json;

use super::spelling::{Use, annotation, key, member, unreserved};
use super::{enum_members, lifted_result};
use crate::codegen::emit;
use crate::codegen::names::{Scope, doc_lines, identifier, title, uncapitalized};
use crate::codegen::schema::{
    Docs, Enum, Function, Kind, Package, Property, Resource, Returns, Role,
};

/// Of one module or namespace.
pub struct Declarations<'a> {
    package: &'a Package,
    pub names: Scope,
    pub code: String,
}

impl<'a> Declarations<'a> {
    pub fn new(package: &'a Package) -> Self {
        Self { package, names: Scope::default(), code: String::new() }
    }

    fn comment(&mut self, indent: &str, docs: &Docs) {
        let lines = doc_lines(docs, "@deprecated");
        if !lines.is_empty() {
            emit!(self.code, "{indent}/**");
            for line in lines {
                emit!(
                    self.code,
                    "{}",
                    format!("{indent} * {}", line.replace("*/", "*\\/")).trim_end()
                );
            }
            emit!(self.code, "{indent} */");
        }
    }

    /// Returns the name that it got.
    pub fn interface(&mut self, name: String, docs: &Docs, all: &[Property], used: Use) -> String {
        let name = self.names.claim_one(name);
        self.code.push('\n');
        self.comment("", docs);
        emit!(self.code, "export interface {name} {{");
        for property in all {
            self.comment("  ", &property.docs);
            let key = key(&property.name);
            // By such a constant, TypeScript tells the objects of a union apart.
            let constant = property.default.as_ref().filter(|default| default.is_constant);
            match (constant.and_then(|it| it.value.as_ref()), &property.ty.kind, used) {
                (Some(value), Kind::Primitive(_), Use::Output) if property.required => {
                    emit!(self.code, "  {key}: {value};");
                }
                (Some(value), Kind::Primitive(_), Use::Input) if !property.ty.is_plain => {
                    emit!(self.code, "  {key}?: pulumi.Input<{value} | undefined>;");
                }
                _ => emit!(self.code, "  {};", member(self.package, &key, property, used)),
            }
        }
        emit!(self.code, "}}");
        name
    }

    fn companion(&mut self, name: String, properties: &[Property], used: Use) -> String {
        self.interface(name, &Docs::default(), properties, used)
    }

    pub fn enumeration(&mut self, enumeration: &Enum) {
        let name = &enumeration.name.member;
        self.code.push('\n');
        self.comment("", &enumeration.docs);
        emit!(self.code, "export const {name}: {{");
        for (label, value) in enum_members(enumeration) {
            self.comment("  ", &value.docs);
            emit!(self.code, "  readonly {label}: {};", value.value);
        }
        emit!(self.code, "}};\nexport type {name} = (typeof {name})[keyof typeof {name}];");
    }

    pub fn setting(&mut self, name: &str, setting: &Property) {
        let value = setting.default.as_ref().and_then(|default| default.value.as_ref());
        let absent = if value.is_none_or(Json::is_null) { " | undefined" } else { "" };
        self.code.push('\n');
        self.comment("", &setting.docs);
        let ty = annotation(self.package, &setting.ty, Use::Output);
        emit!(self.code, "export const {name}: {ty}{absent};");
    }

    pub fn resource(&mut self, resource: &Resource) {
        let name = &resource.name.member;
        let (base, options) = match resource.role {
            Role::Provider => ("Provider", "opts?: pulumi.ResourceOptions"),
            Role::Component => ("Component", "opts?: pulumi.ComponentResourceOptions"),
            Role::Custom => ("Custom", "opts?: pulumi.CustomResourceOptions"),
        };
        let arguments = self.companion(format!("{name}Args"), &resource.inputs, Use::Input);
        let mut state = String::new();
        if !resource.state.is_empty() {
            let interface = self.companion(format!("{name}State"), &resource.state, Use::Input);
            state = format!("state?: {interface}, ");
        }
        self.code.push('\n');
        self.comment("", &resource.docs);
        let mark = optional_mark(&resource.inputs);
        emit!(self.code, "export class {name} extends pulumi.{base}Resource {{");
        emit!(self.code, "  constructor(name: string, args{mark}: {arguments}, {options});");
        emit!(self.code, "  static readonly __pulumiType: string;");
        emit!(self.code, "  static isInstance(obj: any): obj is {name};");
        if resource.role == Role::Custom {
            emit!(self.code, "  /** Reads one that exists, without managing it. */");
            let id = "id: pulumi.Input<pulumi.ID>";
            emit!(self.code, "  static get(name: string, {id}, {state}{options}): {name};");
        }
        for output in &resource.outputs {
            self.comment("  ", &output.docs);
            let ty = annotation(self.package, &output.ty, Use::Output);
            let absent = if output.required { "" } else { " | undefined" };
            emit!(self.code, "  readonly {}: pulumi.Output<{ty}{absent}>;", key(&output.name));
        }
        let mut inner = Self::new(self.package);
        for (own_name, method) in &resource.methods {
            let signature = inner.method(name, own_name, method);
            self.comment("  ", &method.docs);
            emit!(self.code, "  {}{signature};", key(&uncapitalized(own_name)));
        }
        emit!(self.code, "}}");
        self.code.push_str(&namespace(name, &inner.code));
    }

    /// Declares the method's types, and returns its signature in the class `owner`.
    fn method(&mut self, owner: &str, name: &str, method: &Function) -> String {
        let mut parameter = String::new();
        if !method.inputs.is_empty() {
            let interface = self.companion(title(name) + "Args", &method.inputs, Use::Input);
            parameter = format!("args{}: {owner}.{interface}", optional_mark(&method.inputs));
        }
        let value = match (&method.returns, lifted_result(method)) {
            (Returns::Nothing, _) => return format!("({parameter}): void"),
            (Returns::Value(ty), _) => annotation(self.package, ty, Use::Output),
            (_, Some(only)) => annotation(self.package, &only.ty, Use::Output),
            (Returns::Properties(all), None) => {
                format!("{owner}.{}", self.companion(title(name) + "Result", all, Use::Output))
            }
        };
        let wrapper = if method.is_plain { "Promise" } else { "pulumi.Output" };
        format!("({parameter}): {wrapper}<{value}>")
    }

    pub fn function(&mut self, function: &Function, name: &str) {
        let stem = &function.name.member;
        let value = match &function.returns {
            Returns::Nothing => "void".to_owned(),
            Returns::Value(ty) => annotation(self.package, ty, Use::Output),
            Returns::Properties(all) => self.companion(format!("{stem}Result"), all, Use::Output),
        };
        for (suffix, used, wrapper) in
            [("", Use::Plain, "Promise"), ("Output", Use::Input, "pulumi.Output")]
        {
            if used == Use::Plain && !function.is_plain {
                continue;
            }
            let mut parameters = self.parameters(function, format!("{stem}{suffix}Args"), used);
            parameters.push(format!("opts?: pulumi.Invoke{suffix}Options"));
            let parameters = parameters.join(", ");
            self.code.push('\n');
            self.comment("", &function.docs);
            emit!(self.code, "export function {name}{suffix}({parameters}): {wrapper}<{value}>;");
        }
    }

    fn parameters(&mut self, function: &Function, interface: String, used: Use) -> Vec<String> {
        let inputs = &function.inputs;
        if function.is_positional {
            let mut scope = Scope::reserving(["opts"]);
            let parameter = |input: &Property| {
                let name = scope.claim_one(unreserved(identifier(&input.name)));
                member(self.package, &name, input, used)
            };
            return inputs.iter().map(parameter).collect();
        }
        vec![format!("args{}: {}", optional_mark(inputs), self.companion(interface, inputs, used))]
    }
}

/// Empty if `code` is.
pub fn namespace(name: &str, code: &str) -> String {
    if code.is_empty() {
        return String::new();
    }
    let mut wrapped = format!("\nexport namespace {name} {{\n");
    for line in code.trim_start().lines() {
        emit!(wrapped, "{}", format!("  {line}").trim_end());
    }
    wrapped + "}\n"
}

/// `?` if the arguments as a whole may be left out.
fn optional_mark(inputs: &[Property]) -> &'static str {
    if inputs.iter().any(Property::must_be_given) { "" } else { "?" }
}
