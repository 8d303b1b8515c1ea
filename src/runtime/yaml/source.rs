//! Finds the text of a program.

use crate::model::{Error, Result};
use crate::project::Project;
use crate::yaml::Document;

/// The program's own file, or else the project file, named by its path within the project.
/// `of_project` gives the latter.
pub fn read(project: &Project, of_project: fn(&Project) -> Result<Document>) -> Result<Document> {
    let directory = project.program()?.0;
    let candidates = ["Main.json", "Main.yaml", "Pulumi.yaml"].map(|name| directory.join(name));
    let found = candidates.into_iter().find(|path| path.exists());
    let path = match found {
        Some(path) => path,
        None if directory == project.root() => project.path.clone(),
        None => {
            return Err(Error::other(format!("{} holds no Main.yaml", directory.display()))
                .with_hint("`main` in the project file names the folder of the program"));
        }
    };
    let document = if path == project.path { of_project(project)? } else { Document::read(&path)? };
    let name = path.strip_prefix(project.root()).unwrap_or(&path).display().to_string();
    Ok(Document { name, ..document })
}
