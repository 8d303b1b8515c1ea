//! Goes through the folders that people keep their own files in.

use std::ffi::OsStr;
use std::path::Path;

use ignore::WalkBuilder;

/// Beside `.gitignore` and `.ignore`.
const IGNORE_FILES: [&str; 2] = [".pulumiignore", ".plumbignore"];

/// It leaves out what is hidden or ignored. Give it a filter that uses [`holds_packages`].
pub fn walker(root: &Path) -> WalkBuilder {
    let mut builder = WalkBuilder::new(root);
    builder.require_git(false).git_global(false).sort_by_file_name(Ord::cmp);
    for name in IGNORE_FILES {
        builder.add_custom_ignore_filename(name);
    }
    builder
}

/// Whether a package manager has filled the folder.
pub fn holds_packages(folder: &Path) -> bool {
    folder.ends_with("node_modules") || folder.join("pyvenv.cfg").exists()
}

/// Such as `Pulumi.prod.yaml`, which is for one stack only.
pub fn is_stack_file(file: &Path) -> bool {
    let name = file.file_name().and_then(OsStr::to_str).unwrap_or_default();
    let stack = name.strip_prefix("Pulumi.").and_then(|rest| rest.rsplit_once('.'));
    matches!(stack, Some((_, "yaml" | "yml" | "json")))
}
