//! The commands that bring objects which a run created into a state that lacks them.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::model::{
    PendingKind, ProviderRef, Resource, Snapshot, StackIdentity, Urn, printable, shell_word,
};

/// Goes in front of a name that another resource has taken.
pub(super) const RENAMED: &str = "recovered-";

/// One command to run. It may need those before it.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Adoption {
    /// An object that the state lacks, or a component or provider that such an object needs.
    pub record: Arc<Resource>,
    stack: String,
    options: String,
    /// Empty, or from ` -- ` on.
    operands: String,
}

impl Adoption {
    /// A line for a shell in the project's folder.
    pub fn command(&self) -> String {
        self.command_with(|options| format!("{options} --stack={}", self.stack))
    }

    /// `locate` adds the options that name the stack.
    pub(crate) fn command_with(&self, locate: impl Fn(&str) -> String) -> String {
        locate(&self.options) + &self.operands
    }
}

/// Several records can share a URN.
type Key<'a> = (&'a Urn, &'a str);

fn key_of(record: &Resource) -> Key<'_> {
    (&record.urn, &record.id)
}

pub(super) struct Adoptions<'a> {
    pub commands: Vec<Adoption>,
    /// Where a command cannot bring a resource back as it was.
    pub remarks: Vec<String>,
    stack: StackIdentity,
    /// As `--stack` takes it.
    stack_name: String,
    /// What the run knew.
    known: HashMap<Key<'a>, &'a Arc<Resource>>,
    known_live: HashMap<&'a Urn, &'a Arc<Resource>>,
    unrecorded: HashSet<Key<'a>>,
    /// What the state has.
    live: HashMap<&'a Urn, &'a Resource>,
    by_type_and_id: HashMap<(&'a str, &'a str), &'a Urn>,
    pending: HashSet<&'a Urn>,
    /// The URN that a record has once the commands so far have run. `None` if it has no command.
    adopted: HashMap<Key<'a>, Option<Urn>>,
    taken: HashSet<Urn>,
}

impl<'a> Adoptions<'a> {
    pub fn plan(
        stack: StackIdentity,
        stack_name: String,
        unrecorded: &'a [Arc<Resource>],
        known: &'a [Arc<Resource>],
        state: &'a Snapshot,
    ) -> Self {
        let live = || state.resources.iter().filter(|record| !record.delete);
        let creates = state.pending_operations.iter().filter(|it| it.kind == PendingKind::Creating);
        let mut plan = Self {
            commands: Vec::new(),
            remarks: Vec::new(),
            stack,
            stack_name,
            known: known.iter().map(|record| (key_of(record), record)).collect(),
            known_live: known.iter().filter(|it| !it.delete).map(|it| (&it.urn, it)).collect(),
            unrecorded: unrecorded.iter().map(|record| key_of(record)).collect(),
            live: live().map(|record| (&record.urn, record.as_ref())).collect(),
            by_type_and_id: live().map(|it| ((&*it.type_token, &*it.id), &it.urn)).collect(),
            pending: creates.map(|operation| &operation.resource.urn).collect(),
            adopted: HashMap::new(),
            taken: state.resources.iter().map(|record| record.urn.clone()).collect(),
        };
        // An old copy must not get the name before the live one does.
        let (old, current): (Vec<_>, Vec<_>) = unrecorded.iter().partition(|it| it.delete);
        for record in current.into_iter().chain(old) {
            plan.adopt(record);
        }
        plan
    }

    /// Adds the command for `record`, after those for what it needs.
    fn adopt(&mut self, record: &'a Arc<Resource>) -> Option<Urn> {
        if let Some(urn) = self.adopted.get(&key_of(record)) {
            return urn.clone();
        }
        // Ends a cycle of parents, which only a damaged journal can have.
        self.adopted.insert(key_of(record), None);
        let parent = self.parent_of(record);
        let mut provider = None;
        if record.is_cloud_object()
            && let Some(wanted) = &record.provider
        {
            provider = self.provider(wanted);
            // Under another provider, the ID could name another object.
            if provider.is_none() && !wanted.urn.is_default_provider() {
                self.remarks.push(format!(
                    "{} with the ID {} cannot be imported until an update has made its provider {}",
                    record.urn, record.id, wanted.urn
                ));
                return None;
            }
        }
        let is_replacement = record.is_cloud_object() && self.live.contains_key(&record.urn);
        let urn = if is_replacement && self.pending.remove(&record.urn) {
            self.settle_pending_create(record)
        } else {
            self.import(record, parent, provider)
        };
        self.adopted.insert(key_of(record), Some(urn.clone()));
        Some(urn)
    }

    fn parent_of(&mut self, record: &'a Resource) -> Option<Urn> {
        let urn = record.parent.as_ref().filter(|parent| !parent.is_root_stack())?;
        let parent = match self.known_live.get(urn).copied() {
            Some(parent) if self.unrecorded.contains(&key_of(parent)) => self.adopt(parent),
            _ if self.live.contains_key(urn) => Some(urn.clone()),
            // Someone has renamed this object, or deleted it.
            Some(parent) if parent.is_cloud_object() => {
                self.in_state(&parent.type_token, &parent.id)
            }
            Some(parent) => self.adopt(parent),
            None => None,
        };
        if parent.is_none() {
            let name = record.urn.name();
            self.remarks
                .push(format!("{name} is imported without its parent {urn}, which is gone"));
        }
        parent
    }

    fn provider(&mut self, wanted: &'a ProviderRef) -> Option<Urn> {
        if let Some(urn) = self.in_state(wanted.urn.type_token(), &wanted.id) {
            return Some(urn);
        }
        let known = self.known.get(&(&wanted.urn, wanted.id.as_str())).copied();
        match (known, self.live.get(&wanted.urn)) {
            (Some(known), Some(live)) if have_same_settings(known, live) => {
                Some(wanted.urn.clone())
            }
            (Some(known), _) => self.adopt(known),
            (None, live) => live.map(|it| it.urn.clone()),
        }
    }

    fn in_state(&self, type_token: &'a str, id: &'a str) -> Option<Urn> {
        self.by_type_and_id.get(&(type_token, id)).copied().cloned()
    }

    /// An import would need another name, and so would leave the create pending.
    fn settle_pending_create(&mut self, record: &Arc<Resource>) -> Urn {
        let flag = "--import-pending-creates";
        let (urn, id) = (word(record.urn.as_str()), word(&record.id));
        self.add(record, format!("plumb refresh {flag}={urn} {flag}={id}"), String::new());
        record.urn.clone()
    }

    fn import(
        &mut self,
        record: &Arc<Resource>,
        parent: Option<Urn>,
        provider: Option<Urn>,
    ) -> Urn {
        let mut urn = self.stack.urn(parent.as_ref(), &record.type_token, record.urn.name());
        while !self.taken.insert(urn.clone()) {
            urn = urn.with_name(&format!("{RENAMED}{}", urn.name()));
        }
        if urn.name() != record.urn.name() {
            self.remarks.push(format!(
                "the name {} is taken, so {} is imported as {}. Unless the program declares that, \
                 the next update wants to delete it",
                record.urn.name(),
                record.id,
                urn.name()
            ));
        }
        let mut options = format!("plumb import --protect={}", record.protect);
        for (flag, urn) in [("parent", parent), ("provider", provider)] {
            if let Some(urn) = urn {
                options += &format!(" --{flag}={}", word(urn.as_str()));
            }
        }
        if !record.is_cloud_object() {
            options += " --generate-code=false";
        }
        let operands = [&record.type_token, urn.name(), &record.id].map(word).join(" ");
        self.add(record, options, format!(" -- {operands}"));
        urn
    }

    fn add(&mut self, record: &Arc<Resource>, options: String, operands: String) {
        let stack = self.stack_name.clone();
        self.commands.push(Adoption { record: record.clone(), stack, options, operands });
    }
}

/// Sealed secrets cannot be compared, and which plugin it is says nothing of where it leads.
fn have_same_settings(one: &Resource, other: &Resource) -> bool {
    let plain = |provider: &Resource| {
        let mut settings = provider.inputs.clone();
        settings.retain(|key, value| {
            !value.contains_secret() && !["version", "__internal"].contains(&key.as_str())
        });
        settings
    };
    plain(one) == plain(other)
}

/// One word for a shell, on one line, and as a terminal shows it.
fn word(text: &str) -> String {
    if printable(text) == text && !text.contains(['\n', '\t']) {
        return shell_word(text);
    }
    let escaped = text.bytes().map(|byte| match byte {
        b' '..=b'~' if byte != b'\'' && byte != b'\\' => char::from(byte).to_string(),
        _ => format!("\\{byte:03o}"),
    });
    format!("$'{}'", escaped.collect::<String>())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_word_is_one_line_that_a_shell_reads_back() {
        for text in ["", "a=b", "it's $HOME `id`", "two\nlines\\'", "\u{1b}[2J1", "größe\t"] {
            let word = word(text);
            assert!(!word.contains(char::is_control), "{word:?}");
            let mut bash = std::process::Command::new("bash");
            let printed = bash.args(["-c", &format!("printf %s {word}")]).output().unwrap();
            assert_eq!(printed.stdout, text.as_bytes());
        }
    }
}
