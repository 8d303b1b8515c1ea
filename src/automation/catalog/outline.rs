//! A stack in a few facts, and the references that tie it to others.

use std::collections::BTreeSet;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::Digest;
use crate::automation::{Stack, Workspace};
use crate::diff::text_holds;
use crate::model::{
    Context, Error, PropertyMap, Reader, Resource, Result, Snapshot, StackIdentity, Value,
};
use crate::store::Listed;

const OUTLINE: Digest = Digest {
    kind: "outline-1",
    of: |state| serde_json::to_string(&Outline::of(state)).expect("an outline is plain data"),
};

#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Outline {
    pub last_update: Option<Timestamp>,
    pub resource_count: usize,
    references: Vec<Reference>,
}

#[derive(Clone, Serialize, Deserialize)]
struct Reference {
    /// As the program wrote it.
    stack: String,
    project: String,
    outputs: BTreeSet<String>,
    /// Whether it may read others too.
    is_opaque: bool,
}

impl Outline {
    fn of(state: &Snapshot) -> Self {
        let time = state.manifest.time.parse::<Timestamp>().ok();
        Self {
            // Go's zero time stands for none.
            last_update: time.filter(|time| time.as_second() > 0),
            resource_count: state.resources.len(),
            references: state.resources.iter().filter_map(|it| Reference::of(it, state)).collect(),
        }
    }

    /// Where the stacks are that it has references to.
    pub async fn upstream(&self, workspace: &Workspace) -> Vec<String> {
        let mut locations = Vec::new();
        for reference in &self.references {
            locations.extend(reference.locate(workspace).await);
        }
        locations
    }
}

impl Reference {
    /// A state has all the outputs that a reference was given, and which inputs come from that
    /// reference. Only their values tell which outputs those were made of.
    fn of(record: &Resource, state: &Snapshot) -> Option<Self> {
        let stack = record.referenced_stack()?.to_owned();
        let given = record.referenced_outputs().into_iter().flatten();
        let given: Vec<_> = given.map(|(name, value)| (name, value.scalar_texts())).collect();
        let outputs_in = |value: &Value| -> Vec<String> {
            let texts = value.scalar_texts();
            let is_held = |part: &String| texts.iter().any(|text| text_holds(text, part));
            let held = given.iter().filter(|(_, parts)| parts.iter().any(is_held));
            held.map(|(name, _)| (*name).clone()).collect()
        };

        let mut outputs = BTreeSet::new();
        let mut is_opaque = false;
        for user in state.resources.iter().filter(|it| it.dependencies.contains(&record.urn)) {
            for (key, input) in &user.inputs {
                let sources = user.property_dependencies.get(key);
                if sources.is_none_or(|sources| sources.contains(&record.urn)) {
                    let found = outputs_in(input);
                    is_opaque |= sources.is_some() && (found.is_empty() || input.contains_secret());
                    outputs.extend(found);
                }
            }
        }
        let has_secrets = record.outputs.values().any(Value::contains_secret);
        for exported in state.stack_outputs().into_iter().flat_map(PropertyMap::values) {
            outputs.extend(outputs_in(exported));
            is_opaque |= has_secrets && exported.contains_secret();
        }
        let project = record.urn.project().to_owned();
        Some(Self { stack, project, is_opaque: is_opaque || outputs.is_empty(), outputs })
    }

    async fn locate(&self, workspace: &Workspace) -> Option<String> {
        let backend = workspace.backend();
        Some(backend.locate(&backend.parse_reference(&self.stack, Some(&self.project)).await.ok()?))
    }
}

pub async fn outlines(workspace: &Workspace, stacks: Vec<Listed>) -> Vec<Result<Outline>> {
    let read = |_: &StackIdentity, text: &str| {
        serde_json::from_str(text).context("cannot read an outline")
    };
    OUTLINE.read(workspace, stacks, read).await
}

/// The stacks of its backend that have a reference to `stack`, which has these `outputs`, and what
/// went wrong with the first that could not be read.
pub async fn readers_of(
    stack: &Stack,
    outputs: &PropertyMap,
) -> Result<(Vec<Reader>, Option<Error>)> {
    let workspace = stack.workspace();
    let backend = workspace.backend();
    let own = backend.locate(stack.identity());
    let mut others = match backend.possible_readers(stack.identity()).await? {
        Some(named) => named
            .into_iter()
            .map(|stack| Listed { stack, revision: None, is_locked: false })
            .collect(),
        None => {
            let all = backend.catalog().await?;
            OUTLINE.forget_others(workspace, all.clone()).await;
            all
        }
    };
    others.retain(|listed| backend.locate(&listed.stack) != own);

    let mut readers = Vec::new();
    let mut failure = None;
    for (listed, outline) in others.iter().zip(outlines(workspace, others.clone()).await) {
        let mut references = Vec::new();
        match outline {
            Ok(outline) => {
                for reference in outline.references {
                    if reference.locate(workspace).await.as_ref() == Some(&own) {
                        references.push(reference);
                    }
                }
            }
            Err(error) => {
                failure.get_or_insert(error.during(format_args!("cannot read {}", listed.stack)));
            }
        }
        readers.extend(as_reader(&listed.stack, &references, outputs));
    }
    Ok((readers, failure))
}

fn as_reader(stack: &StackIdentity, references: &[Reference], all: &PropertyMap) -> Option<Reader> {
    // The legacy layout lists stacks without their projects.
    let stack = StackIdentity { project: references.first()?.project.clone(), ..stack.clone() };
    let outputs: BTreeSet<_> = references.iter().flat_map(|it| it.outputs.clone()).collect();
    let mut possible_outputs = BTreeSet::new();
    if references.iter().any(|reference| reference.is_opaque) {
        possible_outputs.extend(all.keys().filter(|name| !outputs.contains(*name)).cloned());
    }
    Some(Reader { stack, outputs, possible_outputs })
}
