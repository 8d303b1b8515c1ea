//! A generated SDK on disk, and in the program's list of dependencies.

use std::fs;
use std::path::{Path, PathBuf};

use crate::codegen::{Language, Sdk};
use crate::model::{Context, Error, Result};
use crate::plugin::Launcher;
use crate::project::{Project, write_atomically};

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct AddedPackage {
    pub name: String,
    /// Of its SDK.
    pub folder: PathBuf,
    /// What the program imports.
    pub import: String,
    /// The command that is left to run before it can, if any.
    pub next_command: Option<String>,
}

pub(super) fn of(project: &Project, package: &str) -> PathBuf {
    project.root().join("sdks").join(package)
}

/// Removes nothing but a folder that plumb or Pulumi generated.
pub(super) fn replace(folder: &Path, sdk: &Sdk) -> Result<()> {
    let failed = || format!("cannot write the SDK to {}", folder.display());
    if fs::read_dir(folder).is_ok_and(|mut entries| entries.next().is_some()) {
        if !is_generated(folder) {
            return Err(Error::other(format!("{}: it holds other files", failed()))
                .with_hint("move them away, or delete the folder"));
        }
        fs::remove_dir_all(folder).with_context(failed)?;
    }
    for (path, text) in &sdk.files {
        let path = folder.join(path);
        fs::create_dir_all(path.parent().unwrap_or(folder)).with_context(failed)?;
        fs::write(path, text).with_context(failed)?;
    }
    Ok(())
}

fn is_generated(folder: &Path) -> bool {
    let marks = [crate::codegen::NOTICE, "linguist-generated", "packageDeclarationVersion"];
    let mut files = fs::read_dir(folder).into_iter().flatten().flatten();
    files.any(|file| {
        let text = fs::read_to_string(file.path()).unwrap_or_default();
        text.lines().next().is_some_and(|first| marks.iter().any(|mark| first.contains(mark)))
    })
}

pub(super) async fn link(
    launcher: &Launcher,
    language: Language,
    sdk: Sdk,
    folder: PathBuf,
) -> Result<AddedPackage> {
    let (root, relative) = (launcher.root(), format!("sdks/{}", sdk.package));
    let has = |file: &str| root.join(file).exists();
    let edit = async |tool: &str, arguments: &[&str]| {
        let mut command = launcher.command(tool);
        command.args(arguments).current_dir(root);
        launcher.capture(tool, command).await
    };
    let next_command = match language {
        Language::Yaml => None,
        Language::Python if has("uv.lock") => Some(format!("uv add ./{relative}")),
        Language::Python if has("poetry.lock") => Some(format!("poetry add ./{relative}")),
        Language::Python if has("requirements.txt") => {
            add_line(&root.join("requirements.txt"), &relative)?;
            Some("plumb install".into())
        }
        Language::Python => Some(format!("pip install ./{relative}")),
        Language::NodeJs if has("package.json") && launcher.which("npm").is_some() => {
            edit("npm", &["pkg", "set", &format!("dependencies.{}=file:{relative}", sdk.import)])
                .await?;
            Some("plumb install".into())
        }
        Language::NodeJs => Some(format!("npm add {}@file:{relative}", sdk.import)),
        Language::Go => {
            let module =
                sdk.import.rsplit_once('/').map_or(sdk.import.as_str(), |(module, _)| module);
            let replace = format!("-replace={module}=./{relative}");
            if has("go.mod") && launcher.which("go").is_some() {
                edit("go", &["mod", "edit", &replace]).await?;
                Some("go mod tidy".into())
            } else {
                Some(format!("go mod edit {replace}"))
            }
        }
    };
    Ok(AddedPackage { name: sdk.package, folder, import: sdk.import, next_command })
}

fn add_line(path: &Path, line: &str) -> Result<()> {
    let mut text =
        fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))?;
    if text.lines().any(|found| found.trim_start_matches(['\u{feff}', '.', '/']).trim() == line) {
        return Ok(());
    }
    let ending = if text.contains("\r\n") { "\r\n" } else { "\n" };
    if !text.is_empty() && !text.ends_with('\n') {
        text.push_str(ending);
    }
    write_atomically(path, format!("{text}{line}{ending}").as_bytes(), 0o666)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_requirement_is_added_once_in_the_files_own_style() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "# pinned\r\npulumi").unwrap();
        (0..2).for_each(|_| add_line(file.path(), "sdks/x").unwrap());
        assert_eq!(fs::read_to_string(&file).unwrap(), "# pinned\r\npulumi\r\nsdks/x\r\n");
    }
}
