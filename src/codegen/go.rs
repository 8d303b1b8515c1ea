//! A Go module, in the idiom of Pulumi's own SDKs: `ThingArgs`, `ThingArray`, `ThingOutput`.

use std::collections::HashSet;

use super::names::{Scope, comment_lines, pascal, quoted, snake};
use super::package::{Member, Object, Package, Property, Role, Type, secret_names};
use super::{Files, NOTICE, PULUMI_SDK, emit, fill, go_defaults, plugin_manifest};

const SUPPORT: &str = include_str!("../../assets/codegen/support.go.in");

/// Methods of the structs that properties become fields or methods of.
const RESERVED: [&str; 8] = [
    "ElementType",
    "Elem",
    "ApplyT",
    "ApplyTWithContext",
    "OutputState",
    "CustomResourceState",
    "ID",
    "URN",
];

pub fn generate(package: &Package) -> (String, Files) {
    let name = package.name.replace(['-', '_'], "").to_lowercase();
    // The path that Pulumi gives to the same SDK, so that a program works with either.
    let base = package.base.as_ref().map_or(&package.name, |base| &base.name);
    let major = package.version.split('.').next().filter(|major| !matches!(*major, "0" | "1"));
    let module = format!(
        "github.com/pulumi/pulumi-{}/sdks/go/{}{}",
        snake(base).replace('_', "-"),
        package.name,
        major.map(|major| format!("/v{major}")).unwrap_or_default()
    );

    let header = format!("// {NOTICE}\n\npackage {name}\n\n");
    let resources = package.members.iter().filter(|member| member.role == Role::Resource);
    let getters: HashSet<_> = resources.map(|member| format!("Get{}", member.name)).collect();
    let mut files = Files::new();
    let mut write = |file: String, objects: &[&Object], member: Option<&Member>| {
        let mut writer = Writer { package, code: String::new(), outputs: Vec::new() };
        match member {
            Some(member) if member.role == Role::Function => writer.function(member, &getters),
            Some(member) => writer.resource(member),
            None => {}
        }
        for object in objects {
            writer.object(object);
        }
        files.insert(format!("{name}/{file}.go"), header.clone() + &writer.finish());
    };
    let (own, shared) = package.objects_by_user();
    let mut stems = Scope::default();
    for (member, objects) in package.members.iter().zip(&own) {
        // Without a suffix, Go would take `thing_test.go` and `thing_linux.go` for what they seem.
        let suffix = if member.role == Role::Function { "function" } else { "resource" };
        write(format!("{}_{suffix}", stems.claim_one(snake(&member.name))), objects, Some(member));
    }
    if !shared.is_empty() {
        write("types".into(), &shared, None);
    }
    files.insert(format!("{name}/support.go"), header + &fill(SUPPORT, package));
    files.insert(format!("{name}/pulumi-plugin.json"), format!("{:#}\n", plugin_manifest(package)));
    let requirement = format!("require github.com/pulumi/pulumi/sdk/v3 v{PULUMI_SDK}");
    files.insert(
        "go.mod".into(),
        format!("// {NOTICE}\nmodule {module}\n\ngo 1.25\n\n{requirement}\n"),
    );
    (format!("{module}/{name}"), files)
}

struct Writer<'a> {
    package: &'a Package,
    code: String,
    /// The output types that Pulumi has to be told of.
    outputs: Vec<String>,
}

/// Go has three types for each of a schema's.
#[derive(Clone, Copy)]
enum Use {
    /// A value that is known.
    Plain,
    Input,
    Output,
}

/// Properties with their Go names.
fn named(properties: &[Property]) -> Vec<(String, &Property)> {
    let mut scope = Scope::reserving(RESERVED);
    let mut field = |property: &Property| {
        let name = pascal(&property.name);
        // Each object type has methods such as `ToThingPtrOutput`.
        let stem = name.strip_prefix("To").and_then(|rest| rest.strip_suffix("Output"));
        let is_method = stem.is_some_and(|stem| stem.starts_with(char::is_uppercase));
        scope.claim_one(if is_method { name + "_" } else { name })
    };
    properties.iter().map(|property| (field(property), property)).collect()
}

/// An expression for the options that the schema asks for, followed by the program's.
fn resource_options(member: &Member) -> String {
    let outputs = if member.role == Role::Resource { &member.outputs[..] } else { &[] };
    let secrets: Vec<_> = secret_names(outputs).into_iter().map(String::from).collect();
    let mut options = String::new();
    for (option, texts) in [
        ("pulumi.AdditionalSecretOutputs", &secrets),
        ("formerTypes", &member.aliases),
        ("pulumi.ReplaceOnChanges", &member.replace_on_changes),
    ] {
        if !texts.is_empty() {
            let texts: Vec<_> = texts.iter().map(|text| quoted(text)).collect();
            options.push_str(&format!(", {option}([]string{{{}}})", texts.join(", ")));
        }
    }
    format!("resourceOptions(opts{options})...")
}

impl Writer<'_> {
    fn finish(mut self) -> String {
        if !self.outputs.is_empty() {
            emit!(self.code, "\nfunc init() {{");
            for output in &self.outputs {
                emit!(self.code, "\tpulumi.RegisterOutputType({output}{{}})");
            }
            emit!(self.code, "}}");
        }
        format!(
            "import (\n\t\"reflect\"\n\n\t\"github.com/pulumi/pulumi/sdk/v3/go/pulumi\"\n)\n{}",
            self.code
        )
    }

    /// The type as it is when known, and the stem of its `Input` and `Output`, if Pulumi has those.
    fn spelling(&self, ty: &Type) -> Option<(String, String)> {
        let builtin = |plain: &str, stem: &str| Some((plain.to_owned(), format!("pulumi.{stem}")));
        let (item, prefix, suffix) = match ty {
            Type::Bool => return builtin("bool", "Bool"),
            Type::Integer => return builtin("int", "Int"),
            Type::Number => return builtin("float64", "Float64"),
            Type::String => return builtin("string", "String"),
            Type::Asset => return builtin("pulumi.AssetOrArchive", "AssetOrArchive"),
            Type::Archive => return builtin("pulumi.Archive", "Archive"),
            Type::Any => return None,
            Type::Object(index) => {
                let name = &self.package.objects[*index].name;
                return Some((name.clone(), name.clone()));
            }
            Type::List(item) => (item, "[]", "Array"),
            Type::Map(item) => (item, "map[string]", "Map"),
        };
        let depth = |ty: &Type| std::iter::successors(Some(ty), |ty| ty.item()).count();
        let deepest = if item.object().is_some() { 1 } else { 2 };
        let (plain, stem) = match self.spelling(item) {
            Some(spelling) if depth(item) <= deepest => spelling,
            _ => ("any".into(), "pulumi.".into()),
        };
        Some((format!("{prefix}{plain}"), format!("{stem}{suffix}")))
    }

    fn annotation(&self, property: &Property, used: Use) -> String {
        let ty = &property.ty;
        let can_be_nil = ty.item().is_some() || matches!(ty, Type::Asset | Type::Archive);
        let (star, pointer) = if property.required || can_be_nil { ("", "") } else { ("*", "Ptr") };
        match (self.spelling(ty), used) {
            (Some((plain, _)), Use::Plain) => format!("{star}{plain}"),
            (Some((_, stem)), Use::Input) => format!("{stem}{pointer}Input"),
            (Some((_, stem)), Use::Output) => format!("{stem}{pointer}Output"),
            (None, Use::Plain) => "any".into(),
            (None, Use::Input) => "pulumi.Input".into(),
            (None, Use::Output) => "pulumi.AnyOutput".into(),
        }
    }

    fn comment(&mut self, indent: &str, text: &str) {
        for line in comment_lines(text) {
            emit!(self.code, "{indent}{}", format!("// {line}").trim_end());
        }
    }

    fn structure(
        &mut self,
        name: &str,
        embedded: Option<&str>,
        properties: &[Property],
        used: Use,
    ) {
        emit!(self.code, "type {name} struct {{");
        if let Some(embedded) = embedded {
            emit!(self.code, "\t{embedded}\n");
        }
        for (field, property) in named(properties) {
            self.comment("\t", &property.description);
            let tag = format!("pulumi:{}", quoted(&property.name));
            let tag = if tag.contains('`') { quoted(&tag) } else { format!("`{tag}`") };
            emit!(self.code, "\t{field} {} {tag}", self.annotation(property, used));
        }
        emit!(self.code, "}}");
    }

    fn element_type(&mut self, name: &str, element: &str) {
        emit!(
            self.code,
            "\nfunc ({name}) ElementType() reflect.Type {{ return reflect.TypeFor[{element}]() }}"
        );
    }

    /// A struct of known values, and its twin that takes outputs.
    fn arguments(&mut self, plain: &str, inputs: &str, properties: &[Property]) {
        for (name, used) in [(plain, Use::Plain), (inputs, Use::Input)] {
            self.code.push('\n');
            self.structure(name, None, properties, used);
        }
        self.element_type(inputs, plain);
        if self.package.has_defaults(properties) {
            let methods = go_defaults::methods(self.package, [plain, inputs], &named(properties));
            self.code.push_str(&methods);
        }
    }

    /// The call that fills in the defaults of these arguments, if they have any.
    fn defaults_call(&self, inputs: &[Property]) -> &'static str {
        if self.package.has_defaults(inputs) { ".withDefaults()" } else { "" }
    }

    fn output(&mut self, name: String, element: &str) {
        emit!(self.code, "\ntype {name} struct{{ *pulumi.OutputState }}");
        self.element_type(&name, element);
        self.outputs.push(name);
    }

    /// A method that derives another output. `body` is an expression of the value `v`.
    fn derived(
        &mut self,
        (receiver, element): (&str, &str),
        method: &str,
        [plain, output]: [&str; 2],
        body: &str,
    ) {
        emit!(self.code, "\nfunc (o {receiver}) {method}() {output} {{");
        emit!(
            self.code,
            "\treturn o.ApplyT(func(v {element}) {plain} {{ return {body} }}).({output})\n}}"
        );
    }

    fn accessors(&mut self, receiver: (&str, &str), value: &str, properties: &[Property]) {
        for (field, property) in named(properties) {
            let [plain, output] =
                [Use::Plain, Use::Output].map(|used| self.annotation(property, used));
            self.derived(receiver, &field, [&plain, &output], &format!("{value}.{field}"));
        }
    }

    fn object(&mut self, object: &Object) {
        let Object { name, properties, .. } = object;
        self.arguments(name, &format!("{name}Args"), properties);
        self.inputs_and_outputs(name);
        let output = format!("{name}Output");
        let pointer = format!("{name}PtrOutput");
        let pointed = format!("*{name}");
        self.derived((&output, name), &format!("To{pointer}"), [&pointed, &pointer], "&v");
        self.derived((&pointer, &pointed), "Elem", [name, &output], "orZero(v)");
        self.accessors((&output, name), "v", properties);
        self.accessors((&pointer, &pointed), "orZero(v)", properties);
        self.indexers(name);
    }

    /// The `Input` and `Output` types of an object, a pointer to one, a list and a map of them.
    fn inputs_and_outputs(&mut self, name: &str) {
        for (shape, element) in [("", ""), ("Ptr", "*"), ("Array", "[]"), ("Map", "map[string]")] {
            let stem = format!("{name}{shape}");
            let element = format!("{element}{name}");
            let own =
                if matches!(shape, "" | "Ptr") { format!("{name}Args") } else { stem.clone() };
            if own == stem {
                emit!(self.code, "\ntype {stem} {element}Input");
                self.element_type(&stem, &element);
            }
            emit!(
                self.code,
                "\ntype {stem}Input interface {{\n\tpulumi.Input\n\tTo{stem}Output() {stem}Output\n}}"
            );
            let converted = match shape {
                "Ptr" => format!("i.To{name}Output().To{stem}Output()"),
                _ => format!("pulumi.ToOutput(i).({stem}Output)"),
            };
            emit!(
                self.code,
                "\nfunc (i {own}) To{stem}Output() {stem}Output {{ return {converted} }}"
            );
            self.output(format!("{stem}Output"), &element);
            emit!(
                self.code,
                "\nfunc (o {stem}Output) To{stem}Output() {stem}Output {{ return o }}"
            );
        }
    }

    /// The methods that pick one object from the output of a list or a map.
    fn indexers(&mut self, name: &str) {
        let output = format!("{name}Output");
        for (shape, method, key, plain_key, container) in [
            ("Array", "Index", "Int", "int", "[]"),
            ("Map", "MapIndex", "String", "string", "map[string]"),
        ] {
            emit!(
                self.code,
                "\nfunc (o {name}{shape}Output) {method}(key pulumi.{key}Input) {output} {{"
            );
            emit!(
                self.code,
                "\treturn pulumi.All(o, key).ApplyT(func(v []any) {name} {{ \
                 return v[0].({container}{name})[v[1].({plain_key})] }}).({output})\n}}"
            );
        }
    }

    /// Gives a resource's arguments the method `marked`, if some are secret, and returns its call.
    fn secret_marker(&mut self, member: &Member) -> &'static str {
        if !member.inputs.iter().any(|input| input.secret) {
            return "";
        }
        emit!(self.code, "\nfunc (args {0}Args) marked() {0}Args {{", member.name);
        for (field, _) in named(&member.inputs).iter().filter(|(_, input)| input.secret) {
            emit!(self.code, "\targs.{field} = secret(args.{field})");
        }
        emit!(self.code, "\treturn args\n}}");
        ".marked()"
    }

    fn resource(&mut self, member: &Member) {
        let name = &member.name;
        let token = quoted(&member.token);
        let (state, register) = match member.role {
            Role::Provider => ("pulumi.ProviderResourceState", "RegisterPackageResource"),
            Role::Component => ("pulumi.ResourceState", "RegisterPackageRemoteComponentResource"),
            _ => ("pulumi.CustomResourceState", "RegisterPackageResource"),
        };
        let options = resource_options(member);
        let defaults = self.defaults_call(&member.inputs);
        self.code.push('\n');
        self.comment("", &member.description);
        self.structure(name, Some(state), &member.outputs, Use::Output);
        self.arguments(&format!("plain{name}Args"), &format!("{name}Args"), &member.inputs);
        let marked = self.secret_marker(member);

        let mut constructor = |function: &str, parameters: &str, call: String| {
            emit!(
                self.code,
                "\nfunc {function}{name}(ctx *pulumi.Context, name string, {parameters}, \
                 opts ...pulumi.ResourceOption) (*{name}, error) {{\n\
                 \treturn withPackage(ctx, func(made *{name}, ref string) error {{\n\
                 \t\treturn ctx.{call}, made, ref, {options})\n\t}})\n}}"
            );
        };
        constructor(
            "New",
            &format!("args *{name}Args"),
            format!("{register}({token}, name, orZero(args){defaults}{marked}"),
        );
        if member.role == Role::Resource {
            let parameters = format!("id pulumi.IDInput, state *{name}Args");
            constructor(
                "Get",
                &parameters,
                format!("ReadPackageResource({token}, name, id, orZero(state){marked}"),
            );
        }
    }

    fn function(&mut self, member: &Member, getters: &HashSet<String>) {
        let name = if getters.contains(&member.name) {
            member.name.replacen("Get", "Lookup", 1)
        } else {
            member.name.clone()
        };
        let token = quoted(&member.token);
        let result = format!("{name}Result");
        let defaults = self.defaults_call(&member.inputs);
        self.code.push('\n');
        self.comment("", &member.description);
        emit!(
            self.code,
            "func {name}(ctx *pulumi.Context, args *{name}Args, opts ...pulumi.InvokeOption) (*{result}, error) {{\n\
             \treturn withPackage(ctx, func(made *{result}, ref string) error {{\n\
             \t\treturn ctx.InvokePackage({token}, orZero(args){defaults}, made, ref, invokeOptions(opts)...)\n\t}})\n}}\n\n\
             func {name}Output(ctx *pulumi.Context, args {name}OutputArgs, opts ...pulumi.InvokeOption) {result}Output {{\n\
             \toptions := pulumi.InvokeOutputOptions{{InvokeOptions: invokeOptions(opts), PackageRefF: packageRef}}\n\
             \treturn ctx.InvokeOutput({token}, args{defaults}, {result}Output{{}}, options).({result}Output)\n}}"
        );
        self.arguments(&format!("{name}Args"), &format!("{name}OutputArgs"), &member.inputs);
        self.code.push('\n');
        self.structure(&result, None, &member.outputs, Use::Plain);
        self.output(format!("{result}Output"), &result);
        self.accessors((&format!("{result}Output"), &result), "v", &member.outputs);
    }
}
