//! A Node.js package with the modules and names of Pulumi's. It is JavaScript with TypeScript's
//! declarations, so that it needs no build.

mod declarations;
pub mod spelling;
mod tables;

use std::collections::BTreeMap;

use serde_json::{Value as Json, json};

use self::declarations::{Declarations, namespace};
use self::spelling::{Use, alias, interface_name, library, modules, namespaces, unreserved};
use super::names::{Scope, capitalized, identifier, quoted, single_underscores, uncapitalized};
use super::schema::{Enum, EnumValue, Function, Package, Property, Role};
use super::{Files, NOTICE, emit, fill, plugin_manifest};

const SUPPORT: &str = include_str!("../../../assets/codegen/support.js");
/// The first with `registerPackage`.
const PULUMI_SDK: &str = "^3.238.0";

struct Module<'a> {
    code: String,
    types: Declarations<'a>,
}

/// By their paths. Each one's parents are there too.
type Modules<'a> = BTreeMap<Vec<String>, Module<'a>>;

/// The name to import, and the files.
pub fn generate(package: &Package) -> (String, Files) {
    let mut files = Files::new();
    let mut write = |path: &str, code: &str, types: &str| {
        let up = match path.matches('/').count() {
            0 => "./".to_owned(),
            depth => "../".repeat(depth),
        };
        files.insert(format!("{path}.js"), script(&up, code));
        files.insert(format!("{path}.d.ts"), imports(package, &up) + types);
    };
    for (path, module) in members(package) {
        write(
            &[&path[..], &["index".to_owned()]].concat().join("/"),
            &module.code,
            &module.types.code,
        );
    }
    let [inputs, outputs, enums] = types(package);
    write("types/input", "", &inputs);
    write("types/output", "", &outputs);
    write("types/enums/index", &enum_values(package), &enums);
    let sections = ["enums", "input", "output"];
    let required = sections.map(|name| format!("exports.{name} = require(\"./{name}\");\n"));
    write("types/index", &required.concat(), &sections.map(reexport).concat());

    let import = library(&package.identity);
    let needed = package.dependencies.iter().map(|it| (library(it), format!("^{}", it.version)));
    let manifest = json!({
        "name": import,
        "version": package.identity.version.to_string(),
        "main": "index.js",
        "types": "index.d.ts",
        "dependencies": Json::from_iter(needed),
        "peerDependencies": {"@pulumi/pulumi": PULUMI_SDK},
        "pulumi": plugin_manifest(package),
    });
    files.insert("package.json".into(), format!("{manifest:#}\n"));
    files.insert("support.js".into(), fill(SUPPORT, package));
    (import, files)
}

fn script(up: &str, code: &str) -> String {
    format!(
        "// {NOTICE}\n\"use strict\";\n\nconst support = require(\"{up}support.js\");\n\n\
         Object.defineProperty(exports, \"__esModule\", {{ value: true }});\n{code}"
    )
}

fn imports(package: &Package, up: &str) -> String {
    let mut code = format!("// {NOTICE}\nimport * as pulumi from \"@pulumi/pulumi\";\n");
    for other in &package.dependencies {
        emit!(code, "import * as {} from \"{}\";", alias(other), library(other));
    }
    emit!(code, "import * as _root from \"{up}index\";");
    for section in ["enums", "input", "output"] {
        emit!(code, "import * as _{section} from \"{up}types/{section}\";");
    }
    code + "\nexport {};\n"
}

fn reexport(name: &str) -> String {
    format!(
        "import * as _module_{name} from \"./{name}\";\nexport {{ _module_{name} as {name} }};\n"
    )
}

fn module_at<'m, 'a>(
    all: &'m mut Modules<'a>,
    package: &'a Package,
    path: &[String],
) -> &'m mut Module<'a> {
    if let Some((name, above)) = path.split_last()
        && !all.contains_key(path)
    {
        let parent = module_at(all, package, above);
        parent.types.names.claim_one(name.clone());
        parent.types.code.push_str(&reexport(name));
        emit!(parent.code, "exports.{name} = require(\"./{name}\");");
    }
    let empty = || Module { code: String::new(), types: Declarations::new(package) };
    all.entry(path.to_vec()).or_insert_with(empty)
}

fn members(package: &Package) -> Modules<'_> {
    let mut all = Modules::new();
    let root = module_at(&mut all, package, &[]);
    root.types.code.push_str(&reexport("types"));
    emit!(root.code, "exports.types = require(\"./types\");");
    for resource in &package.resources {
        let module = module_at(&mut all, package, &modules(&resource.name));
        module.types.names.claim_one(resource.name.member.clone());
    }
    for enumeration in &package.enums {
        let (name, path) = (&enumeration.name.member, modules(&enumeration.name));
        let module = module_at(&mut all, package, &path);
        if !module.types.names.has(name) {
            let home = [namespaces(&enumeration.name), vec![name.clone()]].concat().join(".");
            let up = format!("./{}", "../".repeat(path.len()));
            module.types.names.claim_one(name.clone());
            emit!(module.types.code, "export import {name} = _enums.{home};");
            emit!(module.code, "exports.{name} = require(\"{up}types/enums\").{home};");
        }
    }
    for resource in &package.resources {
        let module = module_at(&mut all, package, &modules(&resource.name));
        let (name, shape) = (&resource.name.member, tables::shape(package, resource));
        let base = match resource.role {
            Role::Provider => "provider",
            Role::Component => "component",
            Role::Custom => "resource",
        };
        emit!(module.code, "exports.{name} = class {name} extends support.{base}({shape}) {{}};");
        emit!(module.code, "support.register({}, exports.{name});", quoted(&resource.name.token));
        module.types.resource(resource);
    }
    for function in &package.functions {
        let module = module_at(&mut all, package, &modules(&function.name));
        let wanted = unreserved(uncapitalized(&function.name.member));
        let name = module.types.names.claim(wanted, "_", &["{}", "{}Output"]);
        let callable = tables::callable(package, function);
        if function.is_plain {
            emit!(module.code, "exports.{name} = support.invoke({callable});");
        }
        emit!(module.code, "exports.{name}Output = support.invokeOutput({callable});");
        module.types.function(function, &name);
    }
    for setting in &package.config {
        let module = module_at(&mut all, package, &["config".to_owned()]);
        let name = module.types.names.claim_one(unreserved(identifier(&setting.name)));
        emit!(module.code, "support.setting(exports, \"{name}\", {});", tables::setting(setting));
        module.types.setting(&name, setting);
    }
    let root = module_at(&mut all, package, &[]);
    // Any module leads to this one, which makes every class known to the engine's references.
    for object in package.objects.iter().filter(|it| it.usage.is_input && it.has_defaults) {
        let defaults = tables::defaults(package, &object.properties);
        emit!(root.code, "support.define({}, {defaults});", quoted(&object.name.token));
    }
    for (path, module) in all.iter_mut().filter(|(path, _)| !path.is_empty()) {
        emit!(module.code, "require(\"{}index.js\");", "../".repeat(path.len()));
    }
    all
}

/// The declarations of `types/input`, `types/output` and `types/enums`.
fn types(package: &Package) -> [String; 3] {
    let mut sections: [BTreeMap<Vec<String>, Declarations<'_>>; 3] = Default::default();
    let [inputs, outputs, enums] = &mut sections;
    let empty = || Declarations::new(package);
    for object in &package.objects {
        let usage = &object.usage;
        for (used, is_used) in [
            (Use::Input, usage.is_input),
            (Use::Plain, usage.in_arguments),
            (Use::Output, usage.is_output),
        ] {
            if is_used {
                let section = if used == Use::Output { &mut *outputs } else { &mut *inputs };
                let name = interface_name(package, &object.name, used);
                let namespace = section.entry(namespaces(&object.name)).or_insert_with(empty);
                namespace.interface(name, &object.docs, &object.properties, used);
            }
        }
    }
    for enumeration in &package.enums {
        enums.entry(namespaces(&enumeration.name)).or_insert_with(empty).enumeration(enumeration);
    }
    let nested = |(path, declared): (Vec<String>, Declarations<'_>)| {
        if path.is_empty() { declared.code } else { namespace(&path.join("."), &declared.code) }
    };
    sections.map(|section| section.into_iter().map(nested).collect())
}

fn enum_values(package: &Package) -> String {
    let mut tree = json!({});
    for enumeration in &package.enums {
        let path = [namespaces(&enumeration.name), vec![enumeration.name.member.clone()]].concat();
        let members = enum_members(enumeration).into_iter();
        let values = Json::from_iter(members.map(|(label, it)| (label, it.value.clone())));
        // A namespace that has the name of one of an enum's values would be lost in it.
        let mut place = Some(&mut tree);
        for part in path {
            let map = place.and_then(Json::as_object_mut);
            place = map.map(|map| map.entry(part).or_insert_with(|| json!({})));
        }
        place.into_iter().for_each(|place| *place = values.clone());
    }
    let top = tree.as_object().into_iter().flatten();
    top.map(|(name, value)| format!("exports.{name} = {value:#};\n")).collect()
}

/// Each value with its name.
fn enum_members(enumeration: &Enum) -> Vec<(String, &EnumValue)> {
    let mut scope = Scope::default();
    let named = |value: &EnumValue| {
        let label = single_underscores(&identifier(&capitalized(&value.label)));
        let prefix = if label.starts_with('_') { enumeration.name.member.as_str() } else { "" };
        format!("{prefix}{label}")
    };
    enumeration.values.iter().map(|value| (scope.claim_one(named(value)), value)).collect()
}

/// The one property of a method's result, where the schema asks for that in the place of the object.
fn lifted_result(method: &Function) -> Option<&Property> {
    let lifts = method.name.package.nodejs.lifts_single_results;
    if let [only] = method.returns.properties() { Some(only).filter(|_| lifts) } else { None }
}
