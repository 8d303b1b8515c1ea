//! A Python package with the modules and names of Pulumi's, in which each file loads on first use.

mod file;
mod functions;
mod resources;
pub mod spelling;
mod types;

use std::collections::{BTreeMap, HashSet};

use serde_json::json;

use self::file::File;
use self::spelling::{class_name, modules, root_module, scope_reserving, unreserved};
use super::names::{Scope, quoted, snake};
use super::schema::{Name, Package};
use super::{Files, NOTICE, emit};

const SUPPORT: &str = include_str!("../../../assets/codegen/_support.py");
/// As Pulumi's own SDKs ask for.
const PULUMI_SDK: &str = "3.256.0";
const OWN_FILES: [&str; 6] = ["__init__", "_support", "_inputs", "outputs", "_enums", "config"];

/// The file that defines each name. A module below has none.
type Homes = BTreeMap<String, Option<String>>;

#[derive(Default)]
struct Module<'a> {
    /// By their names without `.py`.
    files: BTreeMap<String, File<'a>>,
    members: Homes,
    inputs: Homes,
    outputs: Homes,
}

struct Writer<'a> {
    package: &'a Package,
    modules: BTreeMap<Vec<String>, Module<'a>>,
}

/// The name to import, and the files.
pub fn generate(package: &Package) -> (String, Files) {
    let root = root_module(&package.identity);
    let mut writer = Writer { package, modules: BTreeMap::new() };
    writer.types();
    writer.members();
    if !package.config.is_empty() {
        let mut file = File::new(package);
        types::config(&mut file);
        writer.module_at(&["config".to_owned()]).files.insert("__init__".to_owned(), file);
    }

    let mut files = Files::new();
    for (path, module) in writer.modules {
        let folder = [&[root.clone()][..], &path].concat().join("/");
        for (stem, text) in module.finish(&root) {
            files.insert(format!("{folder}/{stem}.py"), text);
        }
    }
    let index = files.entry(format!("{root}/__init__.py")).or_default();
    emit!(index, "\n_support.register(_builtins.globals(), {:#})", classes_by_token(package));
    files.insert(format!("{root}/_support.py"), super::fill(SUPPORT, package));
    files.insert(format!("{root}/py.typed"), String::new());
    let manifest = format!("{:#}\n", super::plugin_manifest(package));
    files.insert(format!("{root}/pulumi-plugin.json"), manifest);
    files.insert("pyproject.toml".into(), project_file(package, &root));
    (root, files)
}

impl<'a> Writer<'a> {
    /// Makes it known to the modules above it.
    fn module_at(&mut self, path: &[String]) -> &mut Module<'a> {
        for (depth, name) in path.iter().enumerate() {
            let above = self.modules.entry(path[..depth].to_vec()).or_default();
            above.members.insert(name.clone(), None);
        }
        self.modules.entry(path.to_vec()).or_default()
    }

    fn types(&mut self) {
        let package = self.package;
        for enumeration in &package.enums {
            let module = self.module_at(&modules(&enumeration.name));
            let name = types::enumeration(module.file("_enums", package), enumeration);
            module.members.insert(name, Some("_enums".to_owned()));
            module.members.insert("_enums".to_owned(), None);
        }
        for object in &package.objects {
            // A program then loads the types of what it uses, and not those of the whole module.
            let user = object.usage.first_user.as_ref().map_or("other", |user| &user.member);
            let module = self.module_at(&modules(&object.name));
            if object.usage.is_input {
                let stem = format!("_inputs_{}", snake(user));
                let names = types::input_object(module.file(&stem, package), object);
                module.inputs.extend(names.into_iter().map(|name| (name, Some(stem.clone()))));
            }
            if object.usage.is_output {
                let stem = format!("_outputs_{}", snake(user));
                let name = types::output_object(module.file(&stem, package), object);
                module.outputs.insert(name, Some(stem));
            }
        }
    }

    fn members(&mut self) {
        let package = self.package;
        let place = |name: &Name, member: &str| format!("{}.{member}", modules(name).join("."));
        let names = package.resources.iter().map(|it| &it.name);
        let classes: HashSet<_> = names.map(|name| place(name, &name.member)).collect();
        for name in package.resources.iter().map(|it| &it.name) {
            self.module_at(&modules(name));
        }
        let mut scopes = BTreeMap::<_, Scope>::new();
        for function in &package.functions {
            let path = modules(&function.name);
            let module = self.module_at(&path);
            let scope = scopes.entry(path).or_insert_with(|| module.scope());
            let name = scope.claim_one(unreserved(snake(&function.name.member)));
            // Importing a file of the function's own name would put the file in its place.
            let stem = scope.claim_one(format!("_{name}"));
            let defined = functions::function(module.file(&stem, package), function, &name);
            module.members.extend(defined.into_iter().map(|name| (name, Some(stem.clone()))));
        }
        for resource in &package.resources {
            let path = modules(&resource.name);
            let module = self.module_at(&path);
            let scope = scopes.entry(path).or_insert_with(|| module.scope());
            let stem = scope.claim_one(snake(&resource.name.member));
            let mut arguments = format!("{}Args", resource.name.member);
            if module.inputs.contains_key(&arguments)
                || classes.contains(&place(&resource.name, &arguments))
            {
                arguments = format!("{}InitArgs", resource.name.member);
            }
            resources::resource(module.file(&stem, package), resource, &arguments);
            for name in [class_name(&resource.name), arguments] {
                module.members.insert(name, Some(stem.clone()));
            }
        }
    }
}

impl<'a> Module<'a> {
    fn file(&mut self, stem: &str, package: &'a Package) -> &mut File<'a> {
        self.files.entry(stem.to_owned()).or_insert_with(|| File::new(package))
    }

    /// Has the names that no further file or function can have.
    fn scope(&self) -> Scope {
        let taken = self.members.keys().chain(self.files.keys()).map(String::as_str);
        scope_reserving(&taken.chain(OWN_FILES).collect::<Vec<_>>())
    }

    fn finish(mut self, root: &str) -> BTreeMap<String, String> {
        let mut texts: BTreeMap<_, _> =
            self.files.into_iter().map(|(stem, file)| (stem, file.finish())).collect();
        let heading = format!(
            "# {NOTICE}\nimport builtins as _builtins\nimport typing as _typing\n\n\
             import {root}._support as _support\n"
        );
        for (stem, homes) in [("_inputs", &self.inputs), ("outputs", &self.outputs)] {
            if !homes.is_empty() {
                texts.insert(stem.to_owned(), heading.clone() + &lazy_imports(homes));
                self.members.insert(stem.to_owned(), None);
            }
        }
        for (name, home) in self.inputs {
            self.members.entry(name).or_insert(home);
        }
        let index = texts.entry("__init__".to_owned()).or_insert(heading);
        if !self.members.is_empty() {
            index.push_str(&lazy_imports(&self.members));
        }
        texts
    }
}

/// Type checkers see plain imports, since they take a `__getattr__` to mean that any name exists.
fn lazy_imports(homes: &Homes) -> String {
    let mut code = String::from("\nif _typing.TYPE_CHECKING:\n");
    for (name, home) in homes {
        emit!(code, "    from .{} import {name} as {name}", home.as_deref().unwrap_or_default());
    }
    emit!(code, "else:\n    _support.load_lazily(_builtins.globals(), {{");
    for (name, home) in homes {
        emit!(code, "        \"{name}\": \"{}\",", home.as_deref().unwrap_or_default());
    }
    code + "    })\n"
}

/// By this, a reference to a resource becomes an object of its class.
fn classes_by_token(package: &Package) -> serde_json::Value {
    let path = |name: &Name| [modules(name), vec![class_name(name)]].concat().join(".");
    package.resources.iter().map(|it| (it.name.token.clone(), path(&it.name))).collect()
}

fn project_file(package: &Package, root: &str) -> String {
    // Python has its own notation for pre-releases, and the plugin's version is kept elsewhere.
    let release = |version: &semver::Version| {
        format!("{}.{}.{}", version.major, version.minor, version.patch)
    };
    let mut needed = vec![format!("pulumi>={PULUMI_SDK},<4"), "typing-extensions>=4.11".to_owned()];
    for other in &package.dependencies {
        needed.push(format!("{}>={}", root_module(other), release(&other.version)));
    }
    let summary = super::names::comment_lines(&package.description).into_iter().next();
    format!(
        r#"# {NOTICE}
[project]
name = "{name}"
version = "{version}"
description = {description}
dependencies = {needed}

[build-system]
requires = ["setuptools>=61"]
build-backend = "setuptools.build_meta"

[tool.setuptools.packages.find]
include = ["{root}*"]

[tool.setuptools.package-data]
{root} = ["py.typed", "pulumi-plugin.json"]
"#,
        name = root.trim_matches('_'),
        version = release(&package.identity.version),
        description = quoted(&summary.unwrap_or_default()),
        needed = json!(needed),
    )
}
