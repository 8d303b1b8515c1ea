//! Finds the projects below a folder, and their stacks of one name.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::path::{Path, PathBuf};

use ignore::DirEntry;

use super::{Estate, Member};
use crate::automation::workspace::folder::ProjectFolder;
use crate::automation::workspace::opener::Opener;
use crate::automation::{Stack, Workspace, WorkspaceOptions};
use crate::blocking;
use crate::model::{Context, Error, ErrorKind, Result, StackIdentity};
use crate::project::{Project, holds_packages, walker};

const MOST_FOLDERS: usize = 100_000;

/// Each project's folder from `root`, or a folder that may hide some and cannot be read.
fn project_folders(root: &Path) -> impl Iterator<Item = (PathBuf, Result<()>)> {
    let mut builder = walker(root);
    builder.filter_entry(may_hold_projects);
    let from_root = move |path: &Path| match path.strip_prefix(root) {
        Ok(below) if below != Path::new("") => below.to_owned(),
        _ => PathBuf::from("."),
    };
    builder.build().take(MOST_FOLDERS + 1).enumerate().filter_map(move |(count, entry)| match entry
    {
        _ if count == MOST_FOLDERS => {
            let error = Error::new(
                ErrorKind::Usage,
                format!("there are more than {MOST_FOLDERS} folders here"),
            );
            Some((
                from_root(root),
                Err(error.with_hint(
                    "go to a folder nearer to the projects, or list some in .plumbignore",
                )),
            ))
        }
        Ok(entry) => Project::file_in(entry.path()).map(|_| (from_root(entry.path()), Ok(()))),
        Err(ignore::Error::WithPath { path, err }) if err.is_io() => {
            Some((from_root(&path), Err(Error::other(format!("cannot look for projects: {err}")))))
        }
        // A line of an ignore file that is no pattern ignores nothing, as in Git.
        Err(_) => None,
    })
}

/// Installed packages come with example projects.
fn may_hold_projects(entry: &DirEntry) -> bool {
    entry.file_type().is_some_and(|kind| kind.is_dir()) && !holds_packages(entry.path())
}

pub(super) fn is_above_projects(directory: &Path) -> bool {
    let Ok(directory) = std::path::absolute(directory) else { return false };
    directory.ancestors().find_map(Project::file_in).is_none()
        && project_folders(&directory).any(|(_, readable)| readable.is_ok())
}

async fn workspaces(
    root: &Path,
    options: WorkspaceOptions,
) -> Result<Vec<(PathBuf, Result<Workspace>)>> {
    if options.config_file.is_some() {
        return Err(Error::new(ErrorKind::Usage, "one config file cannot serve several stacks")
            .with_hint("leave out --config-file"));
    }
    let start = root.to_owned();
    let folders = blocking::run(move || {
        let load = |(path, readable): (PathBuf, Result<()>)| {
            let folder = readable.and_then(|()| ProjectFolder::find(&start.join(&path)));
            (path, folder)
        };
        project_folders(&start).map(load).collect::<Vec<_>>()
    });
    let mut opener = Opener::new(options)?;
    let mut workspaces = Vec::new();
    for (path, folder) in folders.await {
        workspaces.push(match folder {
            Ok(folder) => (path, opener.open(folder).await),
            Err(error) if error.kind() == ErrorKind::Usage => return Err(error),
            Err(error) => (path, Err(error)),
        });
    }
    if workspaces.is_empty() {
        return Err(Error::other(format!(
            "there is no Pulumi.yaml in {} or below it",
            root.display()
        ))
        .with_hint("go to the folder above the projects, or name it with --cwd"));
    }
    Ok(workspaces)
}

/// Lists each backend once, however many projects use it.
#[derive(Default)]
struct Listings(HashMap<String, Result<Listing>>);

struct Listing {
    stacks: Vec<StackIdentity>,
    locations: HashSet<String>,
}

impl Listings {
    async fn of(&mut self, workspace: &Workspace) -> Result<&Listing> {
        let key = workspace.backend_location();
        if !self.0.contains_key(&key) {
            let backend = workspace.backend();
            let listing = backend.identities(None).await.map(|stacks| Listing {
                locations: stacks.iter().map(|stack| backend.locate(stack)).collect(),
                stacks,
            });
            self.0.insert(key.clone(), listing);
        }
        self.0[&key].as_ref().map_err(Clone::clone)
    }

    /// The stack, and whether the backend has it.
    async fn find(&mut self, workspace: Result<Workspace>, name: &str) -> Result<(Stack, bool)> {
        let workspace = workspace?;
        let stack = workspace.stack_of(workspace.finder().identity_of(Some(name)).await?);
        let exists = self.of(&workspace).await?.locations.contains(&stack.store().location());
        Ok((stack, exists))
    }
}

pub(super) async fn estate(
    directory: &Path,
    name: &str,
    options: WorkspaceOptions,
) -> Result<Estate> {
    if name.split('/').count() > 2 {
        return Err(Error::new(ErrorKind::Usage, format!("{name} is the stack of one project"))
            .with_hint("give the name that the stacks share, such as dev"));
    }
    let root = std::path::absolute(directory).context("cannot find the folder")?;
    let mut listings = Listings::default();
    let mut members = Vec::new();
    let mut warnings = Vec::new();
    for (path, workspace) in workspaces(&root, options).await? {
        match listings.find(workspace, name).await {
            Ok((stack, true)) => members.push(Member::of(path, stack)),
            Ok((stack, false)) if stack.config_file().path().is_ok_and(|file| file.exists()) => {
                let backend = stack.workspace().backend_url();
                let path = path.display();
                warnings.push(format!("{path} is left out: it has a config file for {name}, but {backend} has no such stack"));
            }
            Ok(_) => {}
            Err(error) => members.push(Member::unreadable(path, error)),
        }
    }
    if members.is_empty() {
        let message = format!("no project in {} or below it has a stack {name}", root.display());
        return Err(Error::new(ErrorKind::StackMissing, message)
            .with_hint("`plumb stack ls --all` lists the backend's stacks"));
    }
    refuse_copies(&mut members);
    Ok(Estate { warnings, ..Estate::new(root, name.to_owned(), members) })
}

/// Two programs on one stack would each delete the other's resources.
fn refuse_copies(members: &mut [Member]) {
    let mut paths: HashMap<String, Vec<String>> = HashMap::new();
    for member in &*members {
        if let Some(location) = &member.location {
            paths.entry(location.clone()).or_default().push(member.path.display().to_string());
        }
    }
    for member in members {
        if let Some(paths) = member.location.as_ref().map(|location| &paths[location])
            && paths.len() > 1
        {
            let message = format!("the projects in {} have the same stack", paths.join(" and "));
            member.stack =
                Err(Error::other(message)
                    .with_hint("rename one, or list its folder in .plumbignore"));
        }
    }
}

pub(super) async fn stack_names(
    directory: &Path,
    options: WorkspaceOptions,
) -> Result<BTreeSet<String>> {
    let root = std::path::absolute(directory).context("cannot find the folder")?;
    let mut listings = Listings::default();
    let mut names = BTreeSet::new();
    let mut failure = None;
    for (_, workspace) in workspaces(&root, options).await? {
        let listing = async {
            let workspace = workspace?;
            let stacks = listings.of(&workspace).await?.stacks.iter();
            let own = stacks.filter(|it| {
                it.project.is_empty() || Some(&*it.project) == workspace.project_name()
            });
            Ok(own.map(|identity| identity.stack.clone()).collect::<Vec<_>>())
        };
        match listing.await {
            Ok(own) => names.extend(own),
            Err(error) => failure = failure.or(Some(error)),
        }
    }
    match failure {
        Some(error) if names.is_empty() => Err(error),
        _ => Ok(names),
    }
}
