//! The starting points of `plumb new`.

use std::fs;
use std::path::Path;

use crate::model::{Context, Error, ErrorKind, Result, check_name};
use crate::project::{SHARED, write_atomically};

pub(super) struct Template {
    pub name: &'static str,
    pub summary: &'static str,
    /// Names and texts, the project file first.
    files: &'static [(&'static str, &'static str)],
}

/// The files end in `.in`, so that tools do not take them for parts of this repository.
macro_rules! template {
    ($name:literal, $summary:literal, [$($file:literal),*]) => {
        Template {
            name: $name,
            summary: $summary,
            files: &[$((
                $file,
                include_str!(concat!("../../../assets/templates/", $name, "/", $file, ".in")),
            )),*],
        }
    };
}

impl Template {
    pub const ALL: [Self; 4] = [
        template!("yaml", "needs nothing but plumb", ["Pulumi.yaml"]),
        template!(
            "python",
            "Python, with pip in a virtual environment",
            ["Pulumi.yaml", "__main__.py", "requirements.txt", ".gitignore"]
        ),
        template!(
            "typescript",
            "TypeScript on Node.js, with npm",
            ["Pulumi.yaml", "index.ts", "package.json", "tsconfig.json", ".gitignore"]
        ),
        template!("go", "a Go module", ["Pulumi.yaml", "main.go", "go.mod"]),
    ];

    pub fn named(name: &str) -> Result<Self> {
        Self::ALL.into_iter().find(|template| template.name == name).ok_or_else(|| {
            let known = Self::ALL.map(|template| template.name).join(", ");
            Error::new(ErrorKind::Usage, format!("plumb has no template {name:?}"))
                .with_hint(format!("choose from {known}; templates are not downloaded"))
        })
    }

    /// Without `force`, the folder may hold nothing but hidden files, and none is overwritten.
    pub fn write(
        &self,
        directory: &Path,
        name: &str,
        description: &str,
        force: bool,
    ) -> Result<()> {
        check_name("project", name)?;
        let writing = || format!("cannot write to {}", directory.display());
        fs::create_dir_all(directory).with_context(writing)?;
        let is_visible =
            |entry: &fs::DirEntry| !entry.file_name().as_encoded_bytes().starts_with(b".");
        if !force
            && fs::read_dir(directory).with_context(writing)?.flatten().any(|it| is_visible(&it))
        {
            return Err(Error::other(format!("{} is not empty", directory.display()))
                .with_hint("name a new folder with --dir, or write into this one with --force"));
        }
        let quoted = |text: &str| serde_json::Value::from(text).to_string();
        let mut added = Vec::new();
        for (file, text) in self.files {
            let path = directory.join(file);
            let is_new = path.symlink_metadata().is_err();
            if !is_new && !force {
                continue;
            }
            let text = text.replace("@name@", name).replace("@description@", &quoted(description));
            if let Err(error) = write_atomically(&path, text.as_bytes(), SHARED) {
                // Otherwise the next attempt would find the folder not empty.
                for path in added {
                    fs::remove_file(path).ok();
                }
                return Err(error);
            }
            if is_new {
                added.push(path);
            }
        }
        Ok(())
    }
}
