//! One generated Go file, and the declarations that all kinds of type are made of.

use super::spelling::{
    Imports, Names, SDK, Speller, Use, fields, needs_pointer, package_name, paths,
};
use crate::codegen::names::{doc_lines, quoted};
use crate::codegen::schema::{Docs, Package, Property};
use crate::codegen::{NOTICE, emit};

pub struct File<'a> {
    pub package: &'a Package,
    pub names: &'a Names,
    pub code: String,
    home: String,
    imports: Imports,
    /// The calls that tell Pulumi of its types.
    pub registrations: Vec<String>,
}

impl<'a> File<'a> {
    /// `home` is the path of its package.
    pub fn new(package: &'a Package, names: &'a Names, home: String) -> Self {
        let imports = Imports::new(home.clone());
        Self { package, names, code: String::new(), home, imports, registrations: Vec::new() }
    }

    pub fn types(&mut self) -> Speller<'_> {
        Speller { package: self.package, names: self.names, imports: &mut self.imports }
    }

    pub fn finish(self) -> String {
        let base = paths(&self.package.identity).1;
        let mut text = format!("// {NOTICE}\n\npackage {}\n\n", package_name(&self.home));
        emit!(text, "import (\n\t\"context\"\n\t\"reflect\"\n\n\t\"{SDK}\"\n\t\"{base}/internal\"");
        emit!(text, "{})\n", self.imports.lines());
        emit!(
            text,
            "var _, _, _, _ = context.TODO, reflect.TypeOf, pulumi.Run, internal.PackageRef"
        );
        text.push_str(&self.code);
        if !self.registrations.is_empty() {
            emit!(text, "\nfunc init() {{\n\t{}\n}}", self.registrations.join("\n\t"));
        }
        text
    }

    pub fn comment(&mut self, indent: &str, docs: &Docs) {
        for line in doc_lines(docs, "Deprecated:") {
            emit!(self.code, "{indent}{}", format!("// {line}").trim_end());
        }
    }

    /// Starts a declaration.
    pub fn describe(&mut self, docs: &Docs) {
        self.code.push('\n');
        self.comment("", docs);
    }

    pub fn structure(&mut self, name: &str, embedded: Option<&str>, all: &[Property], used: Use) {
        emit!(self.code, "type {name} struct {{");
        if let Some(embedded) = embedded {
            emit!(self.code, "\t{embedded}\n");
        }
        for (field, property) in fields(all) {
            self.comment("\t", &property.docs);
            let tag = format!("pulumi:{}", quoted(&property.name));
            let tag = if tag.contains('`') { quoted(&tag) } else { format!("`{tag}`") };
            let annotation = self.types().of_property(property, used);
            emit!(self.code, "\t{field} {annotation} {tag}");
        }
        emit!(self.code, "}}");
    }

    /// A struct of known values, and its twin that takes outputs.
    pub fn arguments(&mut self, [plain, inputs]: [&str; 2], docs: &Docs, properties: &[Property]) {
        for (name, used) in [(plain, Use::Plain), (inputs, Use::Input)] {
            self.describe(docs);
            self.structure(name, None, properties, used);
            if self.package.has_defaults(properties) {
                super::defaults::method(self, name, properties, used);
            }
        }
        self.element_type(inputs, plain);
    }

    pub fn element_type(&mut self, name: &str, element: &str) {
        let body = format!("return reflect.TypeFor[{element}]()");
        emit!(self.code, "\nfunc ({name}) ElementType() reflect.Type {{ {body} }}");
    }

    /// `{stem}Input`, and the `{stem}Output` that holds an `element`.
    pub fn input_and_output(&mut self, stem: &str, element: &str) {
        let output = format!("{stem}Output");
        emit!(
            self.code,
            "\ntype {stem}Input interface {{\n\tpulumi.Input\n\tTo{output}() {output}"
        );
        emit!(self.code, "\tTo{output}WithContext(context.Context) {output}\n}}");
        self.output(&output, element);
    }

    pub fn output(&mut self, output: &str, element: &str) {
        emit!(self.code, "\ntype {output} struct{{ *pulumi.OutputState }}");
        self.element_type(output, element);
        self.conversion(output, output, "i");
        self.registrations.push(format!("pulumi.RegisterOutputType({output}{{}})"));
    }

    /// The two methods that make an `output` of the `receiver`. `body` is of `i` and `ctx`.
    pub fn conversion(&mut self, receiver: &str, output: &str, body: &str) {
        let method = format!("To{}", output.trim_start_matches("pulumi."));
        emit!(
            self.code,
            "\nfunc (i {receiver}) {method}() {output} {{ return i.{method}WithContext(context.Background()) }}\n\
             \nfunc (i {receiver}) {method}WithContext(ctx context.Context) {output} {{\n\treturn {body}\n}}"
        );
    }

    /// Makes `receiver` a `{stem}Input`.
    pub fn implement_input(&mut self, receiver: &str, stem: &str) {
        let body = format!("pulumi.ToOutputWithContext(ctx, i).({stem}Output)");
        self.conversion(receiver, &format!("{stem}Output"), &body);
    }

    /// A method of an output that derives another. `body` has the statements that use the value `v`.
    pub fn derived(
        &mut self,
        from: [&str; 2],
        method: &str,
        [plain, output]: [&str; 2],
        body: &str,
    ) {
        let [receiver, element] = from;
        emit!(self.code, "func (o {receiver}) {method}() {output} {{");
        emit!(
            self.code,
            "\treturn o.ApplyT(func(v {element}) {plain} {{ {body} }}).({output})\n}}"
        );
    }

    /// A method for each property of the `element` in the output `receiver`. Where the element is
    /// a pointer, each may be missing. Where it is a resource, its fields are outputs already.
    pub fn accessors(&mut self, from: [&str; 2], properties: &[Property], fields_are: Use) {
        let is_optional = from[1].starts_with('*') && fields_are == Use::Plain;
        for (field, property) in fields(properties) {
            let is_required = property.required && !is_optional;
            let [value, output] = [fields_are, Use::Output]
                .map(|used| self.types().annotation(&property.ty, is_required, used));
            let takes_address = is_optional && property.required && needs_pointer(&property.ty);
            let mut body = format!("return {}v.{field}", if takes_address { "&" } else { "" });
            if is_optional {
                body.insert_str(0, "if v == nil { return nil }; ");
            }
            let is_taken = matches!(
                &*field,
                "Elem"
                    | "ApplyT"
                    | "ApplyTWithContext"
                    | "OutputState"
                    | "ElementType_"
                    | "IsSecret"
            );
            let method = if is_taken { format!("Get{field}") } else { field };
            self.describe(&property.docs);
            self.derived(from, &method, [&value, &output], &body);
        }
    }
}
