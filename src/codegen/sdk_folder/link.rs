//! Makes a generated SDK a dependency of the program.

use std::path::{Path, PathBuf};

use crate::codegen::{Language, Sdk};
use crate::input::{self, Limit};
use crate::model::Result;
use crate::plugin::Launcher;
use crate::project::write_atomically;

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

pub async fn link(
    launcher: &Launcher,
    language: Language,
    sdk: Sdk,
    folder: PathBuf,
) -> Result<AddedPackage> {
    let root = launcher.root();
    let relative = format!("sdks/{}", sdk.package);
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
            let requirements = root.join("requirements.txt");
            crate::blocking::run(move || add_line(&requirements, &relative)).await?;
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
    use std::fs;

    use super::*;

    #[test]
    fn a_requirement_is_added_once_in_the_files_own_style() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "# pinned\r\npulumi").unwrap();
        add_line(file.path(), "sdks/x").unwrap();
        add_line(file.path(), "sdks/x").unwrap();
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
