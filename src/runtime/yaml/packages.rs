//! Which plugin serves each package that a program uses, and what its schema holds.

use std::collections::{HashMap, HashSet};
use std::fs;
use std::path::Path;
use std::sync::Arc;

use base64::prelude::*;

use super::expr::Token;
use super::faults::unknown_name;
use super::schema::{FunctionSpec, Members, ResourceSpec, Schema};
use crate::input::{self, Limit};
use crate::model::{Context, Error, PackageSpec, Parameterization, Result};
use crate::project::Project;
use crate::runtime::Monitor;
use crate::yaml::{Document, Fault, Node};

/// The engine's own types, which no plugin describes.
pub const ENGINE_SCHEMA: &str = include_str!("../../../assets/yaml/pulumi.json");

/// The packages that the project has pinned, and the schemas of those in use.
pub struct Packages {
    pinned: HashMap<String, PackageSpec>,
    /// Declared with parameters, but without the file that says what those come to.
    uninstalled: HashSet<String>,
    schemas: HashMap<PackageSpec, Arc<Schema>>,
}

/// A resource type or a function, found in its package.
pub struct Member<T> {
    pub token: String,
    pub spec: Arc<T>,
    pub schema: Arc<Schema>,
}

impl Packages {
    /// Reads the project's `packages`, and the files that installing them leaves.
    pub fn find(project: &Project) -> Result<Self> {
        let mut pinned = HashMap::new();
        let mut uninstalled = HashSet::new();
        for (name, source) in &project.packages {
            if source.parameters.is_empty() {
                // Types start with the key, whatever the plugin is called.
                let mut package = source.plugin(name);
                package.plugin.clone_from(name);
                package.version.take_if(|version| semver::Version::parse(version).is_err());
                pinned.insert(name.clone(), package);
            } else {
                uninstalled.insert(name.clone());
            }
        }
        for package in declared_below(&project.program()?.0)? {
            uninstalled.remove(package.package());
            pinned.insert(package.package().to_owned(), package);
        }
        Ok(Self { pinned, uninstalled, schemas: HashMap::new() })
    }

    pub fn pinned(&self, token: &Token) -> Option<&PackageSpec> {
        self.pinned.get(token.package())
    }

    /// The pinned package, with the version and URL that this use of it asks for.
    pub fn spec(&self, token: &Token) -> PackageSpec {
        let mut package =
            self.pinned(token).cloned().unwrap_or_else(|| PackageSpec::named(token.package()));
        if package.parameterization.is_none() {
            package.version = token.version.clone().or(package.version);
        }
        package.download_url = token.download_url.clone().or(package.download_url);
        package
    }

    /// Each package once. As in Pulumi, its first use sets the version for uses that name none.
    pub fn required(&self, tokens: &[&Token]) -> Vec<PackageSpec> {
        let mut seen = HashSet::from(["pulumi"]);
        let firsts = tokens.iter().filter(|token| seen.insert(token.package()));
        firsts
            .map(|token| self.pinned(token).cloned().unwrap_or_else(|| self.spec(token)))
            .collect()
    }

    pub async fn load(
        &mut self,
        tokens: &[&Token],
        monitor: &dyn Monitor,
        document: &Document,
    ) -> Result<()> {
        let mut seen = HashSet::new();
        let uninstalled = &self.uninstalled;
        let firsts = tokens.iter().map(|token| (self.spec(token), *token));
        let mut loads = Vec::new();
        for (package, token) in firsts.filter(|(package, _)| seen.insert(package.clone())) {
            loads.push(async move {
                let name = token.package();
                let schema = if uninstalled.contains(name) {
                    Err(Error::other("it is not installed").with_hint("run `plumb install`"))
                } else {
                    load_schema(&package, monitor).await
                };
                let place =
                    || document.error(token.at, format!("cannot load the package `{name}`"));
                schema.with_context(place).map(|schema| (package, Arc::new(schema)))
            });
        }
        self.schemas = futures::future::try_join_all(loads).await?.into_iter().collect();
        Ok(())
    }

    pub fn resource(&self, token: &Token) -> Result<Member<ResourceSpec>, Fault> {
        if token.provided_package().is_none() {
            return self.member(token, "resource type", |schema| &schema.resources);
        }
        let schema = self.schema(token)?;
        Ok(Member { token: token.text.clone(), spec: schema.provider.clone(), schema })
    }

    pub fn function(&self, token: &Token) -> Result<Member<FunctionSpec>, Fault> {
        self.member(token, "function", |schema| &schema.functions)
    }

    fn schema(&self, token: &Token) -> Result<Arc<Schema>, Fault> {
        let schema = self.schemas.get(&self.spec(token)).cloned();
        schema.ok_or_else(|| Fault::new(token.at, "this package has no schema"))
    }

    fn member<T: serde::de::DeserializeOwned>(
        &self,
        token: &Token,
        kind: &str,
        section: fn(&Schema) -> &Members<T>,
    ) -> Result<Member<T>, Fault> {
        let schema = self.schema(token)?;
        let written = &token.text;
        let members = section(&schema);
        let Some(full) = members.resolve(written) else {
            let message = format!("the package `{}` has no {kind} `{written}`", token.package());
            let known = members.spellings(written);
            return Err(unknown_name(token.at, message, written, known.iter().map(String::as_str)));
        };
        let malformed = || Fault::new(token.at, format!("the schema of `{full}` is not valid"));
        let spec = members.get(full).ok_or_else(malformed)?;
        Ok(Member { token: full.to_owned(), spec, schema: schema.clone() })
    }
}

async fn load_schema(package: &PackageSpec, monitor: &dyn Monitor) -> Result<Schema> {
    let text = match package.package() {
        "pulumi" => ENGINE_SCHEMA.into(),
        _ => monitor.schema(package).await?,
    };
    crate::blocking::run(move || Schema::parse(&text)).await
}

/// Pulumi writes these files to `sdks/`, but takes them from anywhere below the program.
fn declared_below(directory: &Path) -> Result<Vec<PackageSpec>> {
    const MARK: &str = "packageDeclarationVersion";
    let mut folders = vec![directory.to_owned()];
    let mut files = Vec::new();
    while let Some(folder) = folders.pop() {
        for entry in fs::read_dir(folder).into_iter().flatten().flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if entry.file_type().is_ok_and(|kind| kind.is_dir()) {
                if !name.starts_with('.') && name != "node_modules" {
                    folders.push(entry.path());
                }
            } else if name.ends_with(".yaml") && entry.path().is_file() {
                files.push(entry.path());
            }
        }
    }
    files.sort();
    let mut packages = Vec::new();
    for file in files {
        if input::read_text(&file, Limit::WRITTEN).is_ok_and(|text| text.contains(MARK)) {
            let document = Document::read(&file)?;
            if document.root.get(MARK).is_some() {
                packages.push(declared(&document.root).map_err(|fault| document.locate(fault))?);
            }
        }
    }
    Ok(packages)
}

fn declared(node: &Node) -> Result<PackageSpec, Fault> {
    let needed = |node: &Node, key: &str| {
        node.text_at(key)?.ok_or_else(|| node.fault(format!("the package has no `{key}`")))
    };
    if let Some(extension) = node.get("extension") {
        return Err(extension.fault("plumb cannot use packages that extend another provider"));
    }
    let mut package = PackageSpec::named(needed(node, "name")?);
    package.version = node.text_at("version")?;
    package.download_url = node.text_at("downloadUrl")?;
    if let Some(node) = node.get("parameterization") {
        let value = BASE64_STANDARD.decode(node.text_at("value")?.unwrap_or_default());
        package.parameterization = Some(Parameterization {
            name: needed(node, "name")?,
            version: needed(node, "version")?,
            value: value.map_err(|_| node.fault("the package's `value` is not base64"))?,
        });
    }
    Ok(package)
}
