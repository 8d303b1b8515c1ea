//! What a command line names as a package, as an entry of the project file.

use std::fs;
use std::path::{Component, Path, PathBuf};

use crate::model::{Context, Error, ErrorKind, Result};
use crate::project::PackageSource;

const EXECUTABLE: &str = "pulumi-resource-";

/// Whether it names a file that holds a schema.
pub fn is_schema_file(source: &str) -> bool {
    [".json", ".yaml", ".yml"].iter().any(|ending| source.ends_with(ending))
}

/// Reads `SOURCE[@VERSION]`, and gives the name of its plugin too. A path is taken from `here`,
/// and is made relative to `root`.
pub fn parse(text: &str, here: &Path, root: &Path) -> Result<(String, PackageSource)> {
    let mut entry = PackageSource { source: text.to_owned(), ..PackageSource::default() };
    if entry.is_path() || text.contains('/') && here.join(text).exists() {
        let path = here.join(text).canonicalize().context(text)?;
        let name = plugin_name(&path);
        // Pulumi takes no executable's path for a source, but it does take its folder.
        let is_named = path.file_name().is_some_and(|it| *it == *format!("{EXECUTABLE}{name}"));
        let place = path.parent().filter(|_| is_named && path.is_file()).unwrap_or(&path);
        let root = root.canonicalize().with_context(|| root.display())?;
        entry.source =
            if Path::new(text).is_absolute() { place.to_owned() } else { relative(place, &root) }
                .display()
                .to_string();
        return Ok((name, entry));
    }
    let address = text.split_once("://").map_or(text, |(_, rest)| rest);
    if address.split_once('/').is_some_and(|(host, _)| host.contains('@')) {
        let problem = "a repository's address must not hold a user or a password";
        return Err(Error::new(ErrorKind::Usage, problem)
            .with_hint("it would be written into the project; give git a credential helper"));
    }
    if let Some((source, version)) = text.rsplit_once('@') {
        entry.source = source.to_owned();
        entry.version = Some(version.to_owned());
    }
    if !entry.is_in_git() {
        entry.version = entry.version.map(|version| version.trim_start_matches('v').to_owned());
    }
    let last = entry.source.trim_end_matches('/').rsplit('/').next().unwrap_or_default();
    Ok((plain(last.trim_end_matches(".git")), entry))
}

/// That of the executable, or of the one in the folder, or else the folder's own.
fn plugin_name(path: &Path) -> String {
    let inside = fs::read_dir(path).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut files: Vec<_> = inside.chain([path.to_owned()]).filter(|it| it.is_file()).collect();
    files.sort();
    let name = |path: &Path| path.file_name().unwrap_or_default().to_string_lossy().into_owned();
    let named = files.iter().find_map(|file| name(file).strip_prefix(EXECUTABLE).map(plain));
    named.unwrap_or_else(|| plain(name(path).trim_start_matches(EXECUTABLE)))
}

fn plain(name: &str) -> String {
    name.replace(|c: char| !c.is_ascii_alphanumeric() && !"-_.".contains(c), "-")
}

/// Starts with a dot. Both paths are canonical.
fn relative(path: &Path, from: &Path) -> PathBuf {
    let shared = path.components().zip(from.components()).take_while(|(a, b)| a == b).count();
    let up = from.components().skip(shared).map(|_| Component::ParentDir);
    let made: PathBuf = up.chain(path.components().skip(shared)).collect();
    if made.starts_with("..") { made } else { Path::new(".").join(made) }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_is_recorded_from_the_project_and_a_repository_without_its_password() {
        let top = tempfile::tempdir().unwrap();
        let (root, here) = (top.path().join("shop"), top.path().join("shop/src"));
        for folder in ["shop/src/my parts", "built"] {
            fs::create_dir_all(top.path().join(folder)).unwrap();
        }
        fs::write(top.path().join("built/pulumi-resource-dock"), "").unwrap();
        let read = |text| {
            let (name, entry) = parse(text, &here, &root).ok()?;
            Some(format!("{name} {} {}", entry.source, entry.version.unwrap_or_default()))
        };
        assert_eq!(read("./my parts").unwrap(), "my-parts ./src/my parts ");
        assert_eq!(read("../../built/pulumi-resource-dock").unwrap(), "dock ../built ");
        assert_eq!(
            read("git.example/a/vpc.git@v1.2.0").unwrap(),
            "vpc git.example/a/vpc.git v1.2.0"
        );
        assert_eq!(read("random@v4.18.2").unwrap(), "random random 4.18.2");
        assert_eq!([read("./missing"), read("https://me:hush@git.example/a/b")], [None, None]);
    }
}
