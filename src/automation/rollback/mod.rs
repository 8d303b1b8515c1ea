//! An update that runs the code and the config of an earlier version against today's state.

mod worktree;

use std::collections::{BTreeMap, HashMap, HashSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use jiff::Timestamp;

use self::worktree::Worktree;
use super::stack::audit::ROLLBACK_KEY;
use super::stack::config::restore_update;
use super::{Request, Stack, Update, git};
use crate::model::{
    Action, Context, Error, ErrorKind, Operation, Plan, Resource, Result, Snapshot, Urn,
};
use crate::policy::RiskRules;

/// The files that say which libraries a program needs.
const MANIFESTS: [&str; 7] = [
    "package.json",
    "package-lock.json",
    "pnpm-lock.yaml",
    "yarn.lock",
    "requirements.txt",
    "pyproject.toml",
    "uv.lock",
];

pub(crate) struct Rollback {
    /// The same stack, in the checkout.
    pub stack: Stack,
    /// The program's folder in the real project.
    pub files_directory: PathBuf,
    /// That project's own.
    pub project: PathBuf,
    pub update: Update,
    /// As that version left it.
    state: Snapshot,
    notes: Vec<String>,
    _worktree: Worktree,
}

pub(super) async fn request(stack: &Stack, version: u64, mut request: Request) -> Result<Request> {
    if request.operation != Operation::Update {
        return Err(Error::new(ErrorKind::Usage, "a rollback is an update"));
    }
    let rollback = Box::pin(prepare(stack, version)).await;
    let rollback = rollback
        .map_err(|error| error.during(format_args!("cannot roll back to version {version}")))?;
    request
        .message
        .get_or_insert_with(|| format!("Roll back to {}", rollback.update.version_and_commit()));
    request.metadata.insert(ROLLBACK_KEY.into(), version.to_string());
    // The links to packages would count as changes.
    request.metadata.insert("git.dirty".into(), "false".into());
    request.options.aliases = renamed_since(&rollback.state, &stack.state().await?);
    request.rollback = Some(Arc::new(rollback));
    Ok(request)
}

async fn prepare(stack: &Stack, version: u64) -> Result<Rollback> {
    let (update, commit) = find_update(stack, version).await?;
    stack.config_file().refuse_if_in_cloud()?;
    let project = stack.project()?;
    let root = project.root().canonicalize().context("cannot find the project's folder")?;
    let top = git::top(&root).await?;
    git::require_commit(&top, &commit).await?;
    let worktree = Worktree::add(&top, &commit).await?;
    let below = root.strip_prefix(&top).context("the project is outside its repository")?;
    let then = stack.in_checkout(&worktree.path.join(below), None);
    let then = then.map_err(|error| {
        error.during(format_args!("in {} of that commit", Path::new(".").join(below).display()))
    })?;

    // The commit's stack file has what the history does not: values under `environment`.
    let config = worktree.scratch.path().join("config.yaml");
    let committed = then.config_file().path()?;
    if committed.exists() {
        std::fs::copy(committed, &config).context("cannot copy the stack file")?;
    }
    let then = stack.in_checkout(&worktree.path.join(below), Some(config))?;
    let lacks_inline_values = restore_update(then.keys(), &update).await?;
    let program = project.program_directory();
    worktree.link_packages(&program.canonicalize().unwrap_or(root.clone()))?;

    let mut notes = vec![format!(
        "this runs the code and the config of {}. Your own files stay as they are, so the next update \
         from them undoes it, unless you revert them too",
        update.version_and_commit()
    )];
    let changed = [&["diff", "--name-only", "--relative", &commit, "--"], &MANIFESTS[..]].concat();
    let changed = git::text(&program, &changed).await.unwrap_or_default().replace('\n', ", ");
    let has_environments = !then.environments()?.is_empty();
    let doubts = [
        (
            !changed.is_empty(),
            format!(
                "it runs on the libraries that are installed today, although {changed} changed"
            ),
        ),
        (has_environments, "its environments are read as they are today".to_owned()),
        (
            lacks_inline_values,
            "the values under `environment` in its stack file were never committed".to_owned(),
        ),
        (
            worktree.path.join(".gitmodules").exists(),
            "its Git submodules are not checked out".to_owned(),
        ),
        (update.result != "succeeded", format!("version {version} did not succeed")),
    ];
    notes.extend(doubts.into_iter().filter(|(holds, _)| *holds).map(|(_, note)| note));
    let state = stack.state_at(version).await?;
    Ok(Rollback {
        stack: then,
        files_directory: program,
        project: root,
        update,
        state,
        notes,
        _worktree: worktree,
    })
}

/// The older program cannot know of a later rename, and would delete the object to create it again.
fn renamed_since(then: &Snapshot, now: &Snapshot) -> BTreeMap<Urn, Urn> {
    let mut renamed = BTreeMap::new();
    let later = objects_only_in(now, then);
    for (object, earlier) in objects_only_in(then, now) {
        if let ([earlier], Some([later])) = (&earlier[..], later.get(&object).map(Vec::as_slice)) {
            renamed.insert(earlier.urn.clone(), later.urn.clone());
        }
    }
    renamed
}

/// What a rename leaves as it is: the type, the ID and the time of creation.
type Object<'s> = (&'s str, &'s str, Option<Timestamp>);

fn objects_only_in<'s>(
    state: &'s Snapshot,
    other: &Snapshot,
) -> HashMap<Object<'s>, Vec<&'s Resource>> {
    let shared: HashSet<_> = other.resources.iter().map(|record| &record.urn).collect();
    let mut objects: HashMap<_, Vec<&Resource>> = HashMap::new();
    for record in &state.resources {
        if record.is_cloud_object() && !record.delete && !shared.contains(&record.urn) {
            let object = (record.type_token.as_str(), record.id.as_str(), record.created);
            objects.entry(object).or_default().push(record);
        }
    }
    objects
}

async fn find_update(stack: &Stack, version: u64) -> Result<(Update, String)> {
    let newest = stack.history(0, 1).await?.first().map_or(0, |update| update.version);
    let skip =
        newest.checked_sub(version).filter(|_| version > 0).and_then(|it| usize::try_from(it).ok());
    let found = match skip {
        Some(skip) => stack.history(skip, 1).await?.pop(),
        None => None,
    };
    let refuse =
        |why: &str| Error::other(why).with_hint("`plumb stack history` lists the versions");
    let update = found
        .filter(|it| it.version == version)
        .ok_or_else(|| refuse("the stack has no such version"))?;
    match update.commit().map(str::to_owned) {
        _ if update.kind != "update" => Err(refuse("it is not an update of the program")),
        _ if update.is_dirty() => {
            Err(refuse("it ran from a dirty tree, so its commit is not what was deployed"))
        }
        None => Err(refuse("it has no Git commit on record")),
        Some(commit) => Ok((update, commit)),
    }
}

impl Rollback {
    /// What to know before approving `plan`, and what that does not bring back.
    pub fn warnings(&self, plan: &Plan, risks: &RiskRules) -> Vec<String> {
        let then: HashMap<&Urn, _> = self
            .state
            .resources
            .iter()
            .filter(|it| !it.delete && it.is_cloud_object())
            .map(|it| (&it.urn, it))
            .collect();
        let mut emptied = Vec::new();
        let mut remade = Vec::new();
        for step in plan.steps().filter(|step| step.not_applied.is_none() && step.new.is_some()) {
            let Some(then) = then.get(step.urn()).filter(|then| !then.external) else { continue };
            let is_made = matches!(step.action, Action::Create | Action::Replace(_));
            let was_remade = step
                .old
                .as_ref()
                .is_some_and(|now| now.id != then.id || now.created != then.created);
            if risks.holds_data(then) && (is_made || was_remade) {
                emptied.push(step.urn().name());
            } else if is_made {
                remade.push(step.urn().name());
            }
        }
        let version = self.update.version;
        let mut warnings = self.notes.clone();
        if !emptied.is_empty() {
            let names = emptied.join(", ");
            warnings.push(format!(
                "the data of {names} cannot come back: what version {version} had has been deleted since"
            ));
        }
        if !remade.is_empty() {
            let names = remade.join(", ");
            warnings.push(format!(
                "{names} cannot come back as before: each is created anew, without any data, ID or \
                 generated value that it had in version {version}"
            ));
        }
        warnings
    }
}
