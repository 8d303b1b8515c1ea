//! The changes to a program and its config that keep what the cloud has.

use std::collections::BTreeMap;

use super::DriftReport;
use super::patched_file::{Original, PatchedFile};
use super::remedies::{Finder, Remedy, SECRET};
use crate::automation::{Access, Stack};
use crate::blocking;
use crate::codegen::names::quoted;
use crate::model::{Error, Result, Scrubber, Urn, Value};
use crate::project::{ConfigPath, Setting, StackFile};
use crate::rewrite::Edit;

/// No secret is in it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Patch {
    /// For each live value that it does not keep: the place, the value and what to do.
    pub by_hand: Vec<String>,
    files: Vec<PatchedFile>,
}

impl Patch {
    pub fn is_empty(&self) -> bool {
        self.files.is_empty()
    }

    /// A unified diff, for `git apply` or `patch -p1` in the project's folder.
    pub fn diff(&self) -> String {
        self.files.iter().map(|file| file.original.heading() + &file.hunks).collect()
    }

    /// The name of each file that it changes, and the hunks for that.
    pub(crate) fn files(&self) -> impl Iterator<Item = (&str, &str)> {
        self.files.iter().map(|file| (file.original.name.as_str(), file.hunks.as_str()))
    }

    /// Whether `git apply` needs `--unidiff-zero`, because the lines around a change have secrets.
    pub fn lacks_context(&self) -> bool {
        self.files.iter().any(|file| file.lacks_context)
    }

    /// Writes its files, unless one has changed since. It blocks until they are written.
    pub fn apply(&self) -> Result<()> {
        self.files.iter().try_for_each(PatchedFile::check_unchanged)?;
        self.files.iter().try_for_each(PatchedFile::write)
    }
}

pub(super) async fn patch(
    report: &DriftReport,
    stack: &Stack,
    only: Option<&[Urn]>,
) -> Result<Patch> {
    let stack = stack.reread()?;
    let project = stack.project()?.clone();
    let config = stack.config(Access::NOTHING).await?.values();
    let file = stack.config_file();
    let stack_file = file.refuse_if_in_cloud().and_then(|()| {
        Ok((Original::read(&file.path()?, project.root())?, StackFile::clone(&*file.load()?)))
    });
    let (report, only) = (report.clone(), only.map(<[Urn]>::to_vec));
    Ok(blocking::run(move || {
        let runtime = project.runtime.as_ref().map_or("", |runtime| &runtime.name);
        let (root, project_name) = (project.root(), &project.name);
        let mut finder = Finder {
            report: &report,
            project: root,
            project_name,
            config: &config,
            files: BTreeMap::new(),
        };
        let is_chosen = |urn: &Urn| only.as_ref().is_none_or(|only| only.contains(urn));
        let chosen = report.resources.iter().filter(|it| it.is_undone && is_chosen(&it.urn));
        let mut remedies = finder.remedies(chosen.clone());

        let mut files = Vec::new();
        for (name, source) in &finder.files {
            let Ok((original, Some(program))) = source else { continue };
            let is_here = |remedy: &Remedy, edit: &Edit| {
                !matches!(edit, Edit::Config { .. })
                    && remedy.position.as_ref().is_some_and(|it| it.file == *name)
            };
            files.extend(patched(&mut remedies, is_here, |edits| {
                original.changed_to(&program.edited(edits)?, &report.scrubber)
            }));
        }
        let is_config = |_: &Remedy, edit: &Edit| matches!(edit, Edit::Config { .. });
        files.extend(patched(&mut remedies, is_config, |edits| {
            let (original, file) = stack_file.clone()?;
            with_config(&original, file, edits, &report.scrubber)
        }));

        let gone = chosen.filter(|it| it.is_gone);
        let gone = gone.map(|it| format!("{} is gone: remove it from the program", it.urn.name()));
        Patch {
            by_hand: gone.chain(remedies.iter().filter_map(|it| advice(it, runtime))).collect(),
            files,
        }
    })
    .await)
}

/// One file with the edits that are for it. A remedy whose own cannot be made is refused.
fn patched(
    remedies: &mut [Remedy],
    is_for_it: impl Fn(&Remedy, &Edit) -> bool,
    make: impl Fn(&[&Edit]) -> Result<PatchedFile>,
) -> Option<PatchedFile> {
    let with_edits_of = |remedies: &[Remedy]| {
        let mut edits = Vec::new();
        for remedy in remedies {
            for edit in remedy.edits.iter().flatten().filter(|edit| is_for_it(remedy, edit)) {
                if !edits.contains(&edit) {
                    edits.push(edit);
                }
            }
        }
        if edits.is_empty() { None } else { Some(make(&edits)) }
    };
    if let Ok(file) = with_edits_of(remedies)? {
        return Some(file);
    }
    for last in 0..remedies.len() {
        if let Some(Err(error)) = with_edits_of(&remedies[..=last]) {
            remedies[last].edits = Err(error.message().to_owned());
        }
    }
    with_edits_of(remedies)?.ok()
}

fn with_config(
    original: &Original,
    mut file: StackFile,
    edits: &[&Edit],
    scrubber: &Scrubber,
) -> Result<PatchedFile> {
    let mut values: Vec<(ConfigPath, Setting)> = Vec::new();
    for edit in edits {
        let Edit::Config { key, below, new, .. } = edit else { continue };
        let path = ConfigPath { key: key.clone(), below: below.clone() };
        if values.iter().any(|(other, _)| *other == path) {
            return Err(Error::other(format!("{path} would need two values")));
        }
        if !below.is_empty() && file.config().get(&path).is_none() {
            return Err(Error::other(format!("{path} is not set in the stack file")));
        }
        let setting = match (file.config().get(&path), new) {
            (Some(Setting::Plain(old)), Value::Number(_) | Value::Bool(_)) if old.is_string() => {
                Setting::Plain(new.to_masked_json().to_string().into())
            }
            (Some(Setting::Plain(old)), Value::String(text)) if !old.is_string() => {
                Setting::guess(text)
            }
            _ => Setting::from_data(&new.to_masked_json()),
        };
        values.push((path, setting));
    }
    file.set_config(&values)?;
    original.changed_to(&file.document().text, scrubber)
}

fn advice(remedy: &Remedy, runtime: &str) -> Option<String> {
    let why = remedy.edits.as_ref().err()?;
    let place = remedy.position.as_ref().map_or(String::new(), |it| format!("{it}: "));
    let (name, path) = (remedy.resource.urn.name(), &remedy.property.path);
    let [.., live] = remedy.property.texts();
    let value = match &remedy.property.cloud {
        Value::Null => "Remove it".to_owned(),
        _ if why == SECRET => "Set it by hand".to_owned(),
        _ => format!("Make it {live}"),
    };
    let listed = quoted(&path.to_string());
    let option = match runtime {
        "python" => format!("ignore_changes=[{listed}]"),
        "go" => format!("pulumi.IgnoreChanges([]string{{{listed}}})"),
        _ => format!("ignoreChanges: [{listed}]"),
    };
    Some(format!(
        "{place}{path} of {name} is not patched, since {why}. {value}, or add the option {option}"
    ))
}
