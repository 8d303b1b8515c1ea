//! The folder that a workspace was opened in, with its project and its stack files.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::Mutex;

use crate::input::{self, Limit};
use crate::model::{Context, Result};
use crate::project::{Project, StackFile};

#[derive(Clone)]
pub struct ProjectFolder {
    /// The project's root, if there is a project.
    pub directory: PathBuf,
    pub project: Option<Arc<Project>>,
    last_parsed: Arc<Mutex<Option<Parsed>>>,
}

struct Parsed {
    path: PathBuf,
    project: String,
    file: Arc<StackFile>,
}

impl ProjectFolder {
    /// Looks for a project in `directory` and above it.
    pub fn find(directory: &Path) -> Result<Self> {
        let directory = std::path::absolute(directory).context("cannot find the folder")?;
        let project = Project::find_optional(&directory)?.map(Arc::new);
        let directory = project.as_ref().map_or(directory, |project| project.root().to_owned());
        Ok(Self { directory, project, last_parsed: Arc::default() })
    }

    pub fn reread(&self) -> Result<Self> {
        let project = self.project.as_ref().map(|project| project.reread()).transpose()?;
        Ok(Self { project, ..self.clone() })
    }

    pub fn project(&self) -> Result<&Arc<Project>> {
        self.project.as_ref().ok_or_else(|| Project::missing(&self.directory))
    }

    pub fn project_name(&self) -> Option<&str> {
        self.project.as_ref().map(|project| project.name.as_str())
    }

    /// The file as it is now. A run asks several times, so it is parsed only when its text changes.
    pub fn stack_file(&self, path: &Path) -> Result<Arc<StackFile>> {
        let project = &self.project()?.name;
        let mut last_parsed = self.last_parsed.lock();
        if let Some(parsed) = &*last_parsed
            && parsed.path == path
            && parsed.project == *project
            && let Ok(text) = input::read_text(path, Limit::WRITTEN)
            && *text == *parsed.file.document().text
        {
            return Ok(parsed.file.clone());
        }
        let file = Arc::new(StackFile::load(path, project)?);
        *last_parsed =
            Some(Parsed { path: path.into(), project: project.clone(), file: file.clone() });
        Ok(file)
    }
}

#[cfg(test)]
mod tests {
    use std::fs;

    use super::*;

    #[test]
    fn a_stack_file_is_parsed_again_only_when_it_has_changed() {
        let root = tempfile::tempdir().unwrap();
        fs::write(root.path().join("Pulumi.yaml"), "name: shop\nruntime: yaml\n").unwrap();
        let folder = ProjectFolder::find(root.path()).unwrap();
        let path = root.path().join("Pulumi.dev.yaml");
        fs::write(&path, "config: {a: 1}\n").unwrap();
        let first = folder.stack_file(&path).unwrap();
        assert!(Arc::ptr_eq(&first, &folder.reread().unwrap().stack_file(&path).unwrap()));

        fs::write(&path, "config: {a: 2}\n").unwrap();
        assert_ne!(folder.stack_file(&path).unwrap().config(), first.config());
        fs::remove_file(&path).unwrap();
        assert!(folder.stack_file(&path).unwrap().config().0.is_empty());
    }
}
