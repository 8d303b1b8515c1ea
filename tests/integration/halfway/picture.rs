//! What a sandbox holds, read from its files.

use std::collections::BTreeMap;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use regex::Regex;
use serde_json::Value;

use crate::support::{Sandbox, files_below};

/// Every file of the backend, the project and the Pulumi home, by its path in the sandbox.
pub struct Files(BTreeMap<String, Vec<u8>>);

const FOLDERS: [&str; 3] = ["backend", "project", "home/.pulumi"];

static CIPHERTEXT: LazyLock<Regex> = LazyLock::new(|| Regex::new(SEALED).unwrap());
static SALT: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(&format!("v1:[0-9A-Za-z+/=]+:{SEALED}")).unwrap());
const SEALED: &str = "v1:[0-9A-Za-z+/=]+:[0-9A-Za-z+/=]+";

/// What two runs of one command leave alike.
#[derive(Debug, PartialEq)]
pub struct Picture {
    /// States, tags, environments and stack files.
    pub substance: BTreeMap<String, String>,
    /// The selection, and what stacks that do not exist have left.
    pub rest: Vec<String>,
}

fn paths(sandbox: &Sandbox) -> Vec<PathBuf> {
    let folders = FOLDERS.iter().map(|name| sandbox.root().join(name));
    folders.filter(|folder| folder.exists()).flat_map(|folder| files_below(&folder)).collect()
}

impl Files {
    pub fn of(sandbox: &Sandbox) -> Self {
        let mut files = BTreeMap::new();
        for path in paths(sandbox) {
            let name = path.strip_prefix(sandbox.root()).unwrap().to_str().unwrap();
            // A process that is killed leaves its draft, which nobody reads.
            if !path.file_name().unwrap().to_str().unwrap().starts_with('.') {
                files.insert(name.to_owned(), fs::read(&path).unwrap());
            }
        }
        Self(files)
    }

    pub fn put_back(&self, sandbox: &Sandbox) {
        paths(sandbox).into_iter().for_each(|path| fs::remove_file(path).unwrap());
        for (name, bytes) in &self.0 {
            sandbox.write(sandbox.root().join(name), bytes);
        }
    }

    fn below<'a>(&'a self, folder: &'a str) -> impl Iterator<Item = (&'a str, &'a str)> {
        self.0.iter().filter_map(move |(name, bytes)| {
            Some((name.strip_prefix(folder)?, str::from_utf8(bytes).ok()?))
        })
    }

    /// The deployment of each stack, by its path below `stacks`.
    fn states(&self) -> impl Iterator<Item = (&str, Value)> {
        self.below("backend/.pulumi/stacks/").filter_map(|(name, text)| {
            let name = name.strip_suffix(".json")?;
            let mut checkpoint: Value = serde_json::from_str(text).unwrap();
            Some((name, checkpoint["checkpoint"]["latest"].take()))
        })
    }

    /// The stacks that have a record of each object, by its ID.
    pub fn owners(&self) -> BTreeMap<String, Vec<String>> {
        let mut owners = BTreeMap::<_, Vec<_>>::new();
        for (stack, state) in self.states() {
            for record in state["resources"].as_array().into_iter().flatten() {
                if record["type"] == "plumb:index:RandomId" {
                    owners.entry(record["id"].to_string()).or_default().push(stack.to_owned());
                }
            }
        }
        owners
    }

    /// Locks, journals and the notes of unfinished changes.
    pub fn leftovers(&self) -> Vec<&str> {
        let locks = self.below("backend/.pulumi/locks/");
        locks.chain(self.below("backend/.pulumi/plumb/runs/")).map(|(name, _)| name).collect()
    }

    /// A key shows as old if `start` has it, and else as new.
    pub fn picture(&self, start: &Self) -> Picture {
        let without_chance = |text: &str| {
            let text = SALT.replace_all(text, |found: &regex::Captures| {
                let is_old = start.below("").any(|(_, text)| text.contains(&found[0]));
                if is_old { "the old key" } else { "a new key" }
            });
            CIPHERTEXT.replace_all(&text, "a secret").into_owned()
        };

        let mut substance = BTreeMap::new();
        for (stack, mut state) in self.states() {
            state["manifest"].take();
            substance.insert(format!("the state of {stack}"), without_chance(&state.to_string()));
        }
        let stacks: Vec<_> = self.states().map(|(stack, _)| stack.to_owned()).collect();
        let tags = self
            .below("backend/.pulumi/stacks/")
            .filter(|(name, _)| name.ends_with(".pulumi-tags"));
        // Their versions are a history, with the time of each.
        let environments = self
            .below("backend/.pulumi/plumb/environments/")
            .filter(|(name, _)| name.ends_with(".yaml"));
        let mut rest = Vec::new();
        for (name, text) in tags.chain(environments).chain(self.below("project/")) {
            // The tags and the file of a stack that does not exist mean nothing.
            let file_of = name.strip_prefix("Pulumi.").and_then(|it| it.strip_suffix(".yaml"));
            let is_idle = match (name.strip_suffix(".pulumi-tags"), file_of) {
                (Some(path), _) => stacks.iter().all(|it| it != path),
                (_, Some(stack)) => stacks.iter().all(|it| it.trim_start_matches("shop/") != stack),
                _ => false,
            };
            if is_idle {
                rest.push(name.to_owned());
            } else {
                substance.insert(name.to_owned(), without_chance(text));
            }
        }
        rest.extend(self.below("home/.pulumi/workspaces/").map(|(_, text)| text.to_owned()));
        for (name, _) in self.below("backend/.pulumi/history/") {
            let (stack, _) = name.rsplit_once('/').unwrap();
            if !stacks.iter().any(|it| it == stack) {
                rest.push(format!("a history of {stack}"));
            }
        }
        rest.dedup();
        Picture { substance, rest }
    }
}
