//! Tells generated files by their content, in an SDK that has no list of them.

use std::path::{Path, PathBuf};

use walkdir::{DirEntry, WalkDir};

use crate::codegen::NOTICE;
use crate::input::{Limit, read_text};

/// In the first lines of the code that Pulumi generates.
const PULUMIS_NOTICE: &str =
    "Do not edit by hand unless you're certain you know what you are doing";

/// Relative to the folder. Empty unless it is an SDK that plumb or Pulumi generated.
pub fn generated_files(folder: &Path) -> Vec<PathBuf> {
    let mut marked = Vec::new();
    let mut companions = Vec::new();
    for file in own_files(folder) {
        let Ok(text) = read_text(&folder.join(&file), Limit::GENERATED) else { continue };
        if is_marked(&text) {
            marked.push(file);
        } else if is_companion(&file, &text) {
            companions.push(file);
        }
    }
    // An SDK has code at its top or in its one package. Deeper down, it is part of something else.
    if !marked.iter().any(|file| file.components().count() <= 2) {
        return Vec::new();
    }
    [marked, companions].concat()
}

fn is_marked(text: &str) -> bool {
    let mut head = text.lines().take(4);
    text.starts_with("packageDeclarationVersion:")
        || head.any(|line| line.contains(NOTICE) || line.contains(PULUMIS_NOTICE))
}

/// The files that are generated without a notice.
fn is_companion(file: &Path, text: &str) -> bool {
    match file.file_name().and_then(|name| name.to_str()).unwrap_or_default() {
        "pulumi-plugin.json" => true,
        "py.typed" => text.is_empty(),
        "pyproject.toml" => text.contains("pulumi-plugin.json"),
        "package.json" => serde_json::from_str::<serde_json::Value>(text)
            .is_ok_and(|manifest| manifest["pulumi"]["resource"] == true),
        "go.mod" => text.lines().any(|line| line.starts_with("module ") && line.contains("/sdk")),
        "support.js" | "_support.py" => text.contains("What the generated classes and functions"),
        _ => false,
    }
}

/// Leaves out links, and the folders in which package managers keep other packages' SDKs.
fn own_files(folder: &Path) -> Vec<PathBuf> {
    let is_own = |entry: &DirEntry| {
        let name = entry.file_name().to_string_lossy();
        !name.starts_with('.') && !matches!(&*name, "node_modules" | "vendor" | "site-packages")
    };
    let entries = WalkDir::new(folder).min_depth(1).into_iter().filter_entry(is_own).flatten();
    let files = entries.filter(|entry| entry.file_type().is_file());
    files.filter_map(|file| Some(file.path().strip_prefix(folder).ok()?.to_owned())).collect()
}
