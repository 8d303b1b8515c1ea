//! A Go module with the packages and names of Pulumi's: `ThingArgs`, `ThingArray`, `ThingOutput`.

mod defaults;
mod file;
mod functions;
mod resources;
pub mod spelling;
mod types;

use std::collections::BTreeMap;

use self::file::File;
use self::spelling::{Names, import_path, paths};
use super::names::{Scope, snake};
use super::schema::Package;
use super::{Files, NOTICE, emit, fill, plugin_manifest};

const SUPPORT: &str = include_str!("../../../assets/codegen/support.go.in");
const REQUIREMENTS: [&str; 2] =
    ["github.com/blang/semver v3.5.1+incompatible", "github.com/pulumi/pulumi/sdk/v3 v3.260.0"];

/// The path to import, and the files.
pub fn generate(package: &Package) -> (String, Files) {
    let (module, base) = paths(&package.identity);
    let names = Names::of(package);
    let in_use = types::collections_in(package);
    let mut written = BTreeMap::<(String, String), File<'_>>::new();
    // Without a suffix, Go would take `thing_test.go` and `thing_linux.go` for what they seem.
    let mut with_file = |home: String, stem: String, write: &mut dyn FnMut(&mut File<'_>)| {
        let key = (home.clone(), stem.trim_start_matches('_').to_owned());
        write(written.entry(key).or_insert_with(|| File::new(package, &names, home)));
    };
    for it in &package.resources {
        let stem = format!("{}_resource", snake(&it.name.member));
        with_file(import_path(&it.name), stem, &mut |file| resources::resource(file, it, &in_use));
    }
    for it in &package.functions {
        let stem = format!("{}_function", snake(&it.name.member));
        with_file(import_path(&it.name), stem, &mut |file| functions::function(file, it));
    }
    for it in &package.objects {
        let stem = "types".to_owned();
        with_file(import_path(&it.name), stem, &mut |file| types::object(file, it, &in_use));
    }
    let mut constants = BTreeMap::<_, Scope>::new();
    for it in &package.enums {
        let scope = constants.entry(import_path(&it.name)).or_default();
        let mut write = |file: &mut File<'_>| types::enumeration(file, it, &in_use, scope);
        with_file(import_path(&it.name), "enums".to_owned(), &mut write);
    }
    if !package.config.is_empty() {
        with_file(format!("{base}/config"), "config".to_owned(), &mut types::config);
    }

    let in_module = |path: String| {
        path.strip_prefix(&format!("{module}/")).map_or_else(|| path.clone(), str::to_owned)
    };
    let mut files = Files::new();
    for ((home, stem), file) in written {
        files.insert(in_module(format!("{home}/{stem}.go")), file.finish());
    }
    let support = format!("// {NOTICE}\n\n{}", fill(SUPPORT, package));
    files.insert(in_module(format!("{base}/internal/support.go")), support);
    let plugin = format!("{:#}\n", plugin_manifest(package));
    files.insert(in_module(format!("{base}/pulumi-plugin.json")), plugin);
    let mut manifest = format!("// {NOTICE}\nmodule {module}\n\ngo 1.25\n\n");
    for requirement in REQUIREMENTS {
        emit!(manifest, "require {requirement}");
    }
    files.insert("go.mod".into(), manifest);
    (base, files)
}
