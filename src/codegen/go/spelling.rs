//! What Go calls a package's modules, types and properties.

use std::collections::{BTreeMap, HashMap};

use crate::codegen::emit;
use crate::codegen::names::{Scope, identifier, title};
use crate::codegen::schema::{
    Identity, Kind, Name, Package, Primitive, Property, Returns, Role, Type,
};

pub const SDK: &str = "github.com/pulumi/pulumi/sdk/v3/go/pulumi";

/// Go's own words, and those that generated code uses where it names a type.
pub const RESERVED: &str = "break case chan const continue default defer else fallthrough for func \
    go goto if import interface map package range return select struct switch type var any bool \
    error false float64 int nil string true main init args config context ctx err errors given \
    internal key made name opts out pulumi ref reflect result state value i o r v";

/// The path of the Go module, and that of the package at its top.
pub fn paths(package: &Identity) -> (String, String) {
    let name = &package.name;
    if let Some(base) = &package.go.import_base_path {
        let above = base.rsplit_once('/').map_or(base.as_str(), |(above, _)| above);
        let holds_base = |module: &&str| format!("{base}/").starts_with(&format!("{module}/"));
        let given = package.go.module_path.as_deref().filter(holds_base);
        return (given.unwrap_or(above).to_owned(), base.clone());
    }
    let root = match (&package.repository, &package.namespace) {
        (Some(repository), _) => repository.clone(),
        (None, Some(namespace)) => format!("github.com/{namespace}/pulumi-{name}"),
        (None, None) => format!("example.com/pulumi-{name}"),
    };
    let major = Some(package.version.major).filter(|major| *major > 1);
    let module = format!("{root}/sdk/go{}", major.map(|it| format!("/v{it}")).unwrap_or_default());
    let module = package.go.module_path.clone().unwrap_or(module);
    let base = format!("{module}/{}", name.replace('-', ""));
    (module, base)
}

pub fn import_path(name: &Name) -> String {
    let folders = name.package.go.folders(&name.module);
    let below = folders.iter().map(|folder| folder.trim_start_matches('_').to_lowercase());
    Vec::from_iter([paths(&name.package).1].into_iter().chain(below)).join("/")
}

/// The name in the package clause.
pub fn package_name(path: &str) -> String {
    let name = identifier(&path.rsplit('/').next().unwrap_or(path).replace('-', ""));
    let is_keyword = RESERVED.split_whitespace().take_while(|it| *it != "any").any(|it| it == name);
    if is_keyword || name == "main" { name + "_" } else { name }
}

/// The names of a package's parts, which share one scope in each Go package.
#[derive(Default)]
pub struct Names {
    resources: HashMap<String, String>,
    types: HashMap<String, String>,
    functions: HashMap<String, String>,
}

impl Names {
    pub fn of(package: &Package) -> Self {
        const FAMILY: [&str; 3] = ["{}", "{}Input", "{}Output"];
        let mut names = Self::default();
        let mut scopes = HashMap::<_, Scope>::new();
        for resource in &package.resources {
            let scope = scopes.entry(import_path(&resource.name)).or_default();
            let mut forms = [&FAMILY[..], &["{}Args", "New{}", "{}Array", "{}Map"]].concat();
            if resource.role == Role::Custom {
                forms.extend(["{}State", "Get{}"]);
            }
            let name = scope.claim(resource.name.member.clone(), "Resource", &forms);
            for (method, _) in &resource.methods {
                scope.claim(name.clone() + &title(method), "_", &["{}Args", "{}Result"]);
            }
            names.resources.insert(resource.name.token.clone(), name);
        }
        let objects = package.objects.iter().map(|it| (&it.name, "Type"));
        for (name, padding) in objects.chain(package.enums.iter().map(|it| (&it.name, "Enum"))) {
            let scope = scopes.entry(import_path(name)).or_default();
            let forms = [&FAMILY[..], &["{}Args", "{}Ptr", "{}Array", "{}Map"]].concat();
            names
                .types
                .insert(name.token.clone(), scope.claim(name.member.clone(), padding, &forms));
        }
        for function in &package.functions {
            let scope = scopes.entry(import_path(&function.name)).or_default();
            let mut forms = vec!["{}", "{}Args", "{}Output", "{}OutputArgs"];
            if matches!(function.returns, Returns::Properties(_)) {
                forms.extend(["{}Result", "{}ResultOutput"]);
            }
            let mut name = function.name.member.clone();
            if forms.iter().any(|form| scope.has(&form.replace("{}", &name))) {
                for (taken, other) in [("Get", "Lookup"), ("New", "Create")] {
                    name = name.strip_prefix(taken).map(|it| other.to_owned() + it).unwrap_or(name);
                }
            }
            names
                .functions
                .insert(function.name.token.clone(), scope.claim(name, "Function", &forms));
        }
        names
    }

    pub fn resource(&self, name: &Name) -> String {
        self.resources.get(&name.token).unwrap_or(&name.member).clone()
    }

    pub fn of_type(&self, name: &Name) -> String {
        let of_another = || name.member.clone() + if name.is_also_resource { "Type" } else { "" };
        self.types.get(&name.token).cloned().unwrap_or_else(of_another)
    }

    pub fn function(&self, name: &Name) -> String {
        self.functions.get(&name.token).unwrap_or(&name.member).clone()
    }
}

/// Properties with the names of their fields.
pub fn fields(properties: &[Property]) -> Vec<(String, &Property)> {
    let mut scope = Scope::reserving(["ID", "URN", "GetProvider", "ElementType", "Defaults"]);
    let mut field = |property: &Property| {
        let name = title(&property.name);
        // Each type has methods such as `ToThingPtrOutput`.
        let stem = name.strip_prefix("To").map(|rest| rest.trim_end_matches("WithContext"));
        let is_method =
            stem.is_some_and(|it| it.starts_with(char::is_uppercase) && it.ends_with("Output"));
        scope.claim_one(if is_method || name.ends_with("ResourceState") {
            name + "_"
        } else {
            name
        })
    };
    properties.iter().map(|property| (field(property), property)).collect()
}

/// Go has three types for each of a schema's.
#[derive(Clone, Copy, PartialEq)]
pub enum Use {
    /// A value that is known.
    Plain,
    Input,
    Output,
}

/// Go has no unions. One with an enum is that enum's underlying type, and any other is anything.
pub fn kind_of(ty: &Type) -> Kind {
    let Kind::Union(choices) = &ty.kind else { return ty.kind.clone() };
    let underlying = |choice: &Type| match choice.kind {
        Kind::Enum(_, primitive) => Some(Kind::Primitive(primitive)),
        _ => None,
    };
    choices.iter().find_map(underlying).unwrap_or(Kind::Any)
}

/// As it is when known, and the stem of its `Input` and `Output`.
pub fn primitive(primitive: Primitive) -> (&'static str, &'static str) {
    match primitive {
        Primitive::Bool => ("bool", "Bool"),
        Primitive::Integer => ("int", "Int"),
        Primitive::Number => ("float64", "Float64"),
        Primitive::String => ("string", "String"),
    }
}

/// Whether a missing value is a pointer, since the type itself has no `nil`.
pub fn needs_pointer(ty: &Type) -> bool {
    matches!(kind_of(ty), Kind::Primitive(_) | Kind::Enum(..) | Kind::Object(_))
}

/// The packages that one file imports.
pub struct Imports {
    /// The path of the file's own package.
    home: String,
    pub scope: Scope,
    aliases: BTreeMap<String, String>,
}

impl Imports {
    pub fn new(home: String) -> Self {
        Self {
            home,
            scope: Scope::reserving(RESERVED.split_whitespace()),
            aliases: BTreeMap::new(),
        }
    }

    /// What goes before a member of the package at `path`.
    pub fn prefix(&mut self, path: String) -> String {
        if path == self.home {
            return String::new();
        }
        let name = package_name(&path);
        format!("{}.", self.aliases.entry(path).or_insert_with(|| self.scope.claim_one(name)))
    }

    pub fn lines(&self) -> String {
        let mut lines = String::new();
        for (path, alias) in &self.aliases {
            let is_implied = path.ends_with(&format!("/{alias}"));
            emit!(
                lines,
                "\t{}\"{path}\"",
                if is_implied { String::new() } else { format!("{alias} ") }
            );
        }
        lines
    }
}

/// Writes types, and notes the packages that they are from.
pub struct Speller<'a> {
    pub package: &'a Package,
    pub names: &'a Names,
    pub imports: &'a mut Imports,
}

impl Speller<'_> {
    pub fn resource(&mut self, name: &Name) -> String {
        self.imports.prefix(import_path(name)) + &self.names.resource(name)
    }

    pub fn named(&mut self, name: &Name) -> String {
        self.imports.prefix(import_path(name)) + &self.names.of_type(name)
    }

    /// The type as it is when known, and the stem of its `Input` and `Output`.
    pub fn family(&mut self, ty: &Type) -> (String, String) {
        let levels: Vec<_> = std::iter::successors(Some(ty), |ty| ty.item()).collect();
        let (mut containers, mut suffix) = (String::new(), String::new());
        for level in &levels[..levels.len() - 1] {
            let is_list = matches!(level.kind, Kind::List(_));
            containers.push_str(if is_list { "[]" } else { "map[string]" });
            suffix.insert_str(0, if is_list { "Array" } else { "Map" });
        }
        let builtin = |plain: &str, stem: &str| (plain.to_owned(), format!("pulumi.{stem}"));
        let is_builtin_shape = levels.len() <= 4 && suffix != "MapArrayArray";
        let has_shape = |name: &Name| self.package.owns(name) || levels.len() <= 2;
        let (plain, stem) = match kind_of(levels[levels.len() - 1]) {
            Kind::Object(name) | Kind::Enum(name, _) if has_shape(&name) => {
                (self.named(&name), self.named(&name))
            }
            Kind::Resource(name) if has_shape(&name) => {
                (format!("*{}", self.resource(&name)), self.resource(&name))
            }
            // Pulumi has no type for such a collection, but its outermost level holds anything.
            _ if !is_builtin_shape && containers.starts_with('[') => {
                return builtin("[]any", "Array");
            }
            _ if !is_builtin_shape => return builtin("map[string]any", "Map"),
            Kind::Primitive(kind) => builtin(primitive(kind).0, primitive(kind).1),
            Kind::Asset => builtin("pulumi.AssetOrArchive", "AssetOrArchive"),
            Kind::Archive => builtin("pulumi.Archive", "Archive"),
            _ => builtin("any", ""),
        };
        (containers + &plain, stem + &suffix)
    }

    pub fn annotation(&mut self, ty: &Type, is_required: bool, used: Use) -> String {
        let is_pointer = !is_required && needs_pointer(ty);
        let (star, pointer) = if is_pointer { ("*", "Ptr") } else { ("", "") };
        let (plain, stem) = self.family(ty);
        match (used, kind_of(ty)) {
            (Use::Input, Kind::List(item)) if ty.is_plain => {
                format!("[]{}", self.annotation(&item, true, used))
            }
            (Use::Input, Kind::Map(item)) if ty.is_plain => {
                format!("map[string]{}", self.annotation(&item, true, used))
            }
            (Use::Input, Kind::Object(_)) if ty.is_plain => format!("{star}{stem}Args"),
            (Use::Input, _) if !ty.is_plain => format!("{stem}{pointer}Input"),
            (Use::Output, Kind::Any) => "pulumi.AnyOutput".to_owned(),
            (Use::Output, _) => format!("{stem}{pointer}Output"),
            _ => format!("{star}{plain}"),
        }
    }

    pub fn of_property(&mut self, property: &Property, used: Use) -> String {
        self.annotation(&property.ty, property.required, used)
    }
}
