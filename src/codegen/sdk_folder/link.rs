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

pub const INSTALL: &str = "plumb install";

/// Names the SDK in the program's manifest, unless that has it already. It installs nothing.
pub async fn link(launcher: &Launcher, language: Language, sdk: &Sdk) -> Result<AddedPackage> {
    let root = launcher.root();
    let relative = format!("sdks/{}", sdk.folder);
    let text = |file: &str| input::read_optional_text(&root.join(file), Limit::WRITTEN);
    let has = |file: &str| root.join(file).exists();
    // Gives the command that is left, which is this one if it cannot be run here.
    let edit = async |manifest: &str, words: &[&str]| -> Result<String> {
        match text(manifest)? {
            Some(text) if names(&text, &relative) => {}
            Some(_) if launcher.which(words[0]).is_some() => {
                let mut command = launcher.command(words[0]);
                command.args(&words[1..]).current_dir(root);
                launcher.run_quietly(words[0], command).await?;
            }
            _ => return Ok(words.join(" ")),
        }
        Ok(INSTALL.to_owned())
    };
    let runtime = launcher.project().and_then(|project| project.runtime.as_ref());
    let toolchain = runtime.and_then(|runtime| runtime.options.get("toolchain")?.as_str());
    let uses = |tool: &str| toolchain.map_or(has(&format!("{tool}.lock")), |named| named == tool);
    let path = format!("./{relative}");
    let next_command = match language {
        Language::Yaml => None,
        Language::Python if uses("uv") => {
            Some(edit("pyproject.toml", &["uv", "add", "--frozen", &path]).await?)
        }
        Language::Python if uses("poetry") => {
            Some(edit("pyproject.toml", &["poetry", "add", "--lock", &path]).await?)
        }
        Language::Python if has("requirements.txt") => {
            let (requirements, line) = (root.join("requirements.txt"), relative.clone());
            crate::blocking::run(move || add_line(&requirements, &line)).await?;
            Some(INSTALL.to_owned())
        }
        Language::Python => Some(format!("pip install {path}")),
        Language::NodeJs => {
            let is_bun = runtime.is_some_and(|runtime| runtime.name == "bun");
            let tool: &[&str] = if is_bun { &["bun", "pm"] } else { &["npm"] };
            let setting = format!("dependencies.{}=file:{relative}", sdk.import);
            Some(edit("package.json", &[tool, &["pkg", "set", &setting]].concat()).await?)
        }
        Language::Go => {
            let manifest = sdk.files.get("go.mod").map_or("", String::as_str);
            let module = manifest.lines().find_map(|line| line.strip_prefix("module "));
            let replace = format!("-replace={}={path}", module.unwrap_or_default());
            Some(edit("go.mod", &["go", "mod", "edit", &replace]).await?)
        }
    };
    let (name, import) = (sdk.package.clone(), sdk.import.clone());
    Ok(AddedPackage { name, folder: root.join(relative), import, next_command })
}

/// Whether the text has this path, and not only one that starts so.
fn names(text: &str, path: &str) -> bool {
    let goes_on = |c: char| c.is_ascii_alphanumeric() || "-_".contains(c);
    text.split(path).skip(1).any(|after| !after.starts_with(goes_on))
}

fn add_line(path: &Path, line: &str) -> Result<()> {
    let mut text = input::read_text(path, Limit::WRITTEN)?;
    if text.lines().any(|found| !found.trim_start().starts_with('#') && names(found, line)) {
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
