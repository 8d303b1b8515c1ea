//! A generated SDK on disk, and in the program's list of dependencies.

use std::fs;
use std::path::{Path, PathBuf};

use base64::prelude::*;

use crate::codegen::{Language, NOTICE, Sdk};
use crate::input::{self, Limit};
use crate::model::{Context, Error, PackageSpec, Result};
use crate::plugin::Launcher;
use crate::project::{Project, write_atomically};

/// In the `.gitattributes` of each SDK that Pulumi generates.
const PULUMIS_MARK: &str = "linguist-generated";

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
    [NOTICE, PULUMIS_MARK, "packageDeclarationVersion"].iter().any(|mark| is_marked(folder, mark))
}

/// Whether Pulumi generated this folder, for exactly this package.
pub(super) fn is_pulumis(folder: &Path, package: &PackageSpec) -> bool {
    let Some(parameters) = &package.parameterization else { return false };
    let parameter = format!("\"{}\"", BASE64_STANDARD.encode(&parameters.value));
    let mut manifests = (entries(folder).map(|inner| inner.join("pulumi-plugin.json")))
        .chain([folder.join("package.json")]);
    is_marked(folder, PULUMIS_MARK) && manifests.any(|file| text_of(&file).contains(&parameter))
}

fn is_marked(folder: &Path, mark: &str) -> bool {
    entries(folder)
        .any(|file| text_of(&file).lines().next().is_some_and(|line| line.contains(mark)))
}

fn entries(folder: &Path) -> impl Iterator<Item = PathBuf> {
    fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path())
}

fn text_of(file: &Path) -> String {
    fs::read_to_string(file).unwrap_or_default()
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
    let mut text = input::read_text(path, Limit::WRITTEN)?;
    if text.lines().any(|found| found.trim_start_matches(['.', '/']).trim() == line) {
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

    #[test]
    fn requirements_that_powershell_wrote_are_read() {
        let file = tempfile::NamedTempFile::new().unwrap();
        let wide = "\u{feff}pulumi\r\n".encode_utf16().flat_map(u16::to_le_bytes);
        fs::write(&file, Vec::from_iter(wide)).unwrap();
        add_line(file.path(), "sdks/x").unwrap();
        assert_eq!(fs::read_to_string(&file).unwrap(), "pulumi\r\nsdks/x\r\n");
    }
}
