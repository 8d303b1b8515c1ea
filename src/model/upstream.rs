//! What a plan takes from the planned outputs of other stacks, and what it does to the stacks that
//! read its own.

use std::collections::BTreeSet;

use serde::{Deserialize, Serialize};

use super::{Error, PropertyMap, Result, StackIdentity};

/// Why a stack output changes, in words.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct OutputCause {
    /// As a stack reference names it.
    pub stack: String,
    pub output: String,
    /// Such as `vpc.cidrBlock changed`.
    pub chain: String,
    /// The same as a sentence for each link.
    pub lines: Vec<String>,
}

/// What a program declares if the outputs that are not known yet stay as they are. If it declares
/// the same just before the update, then whatever else differs in the update follows from them.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Baseline {
    /// What each reference was answered with, by the name of its stack.
    pub outputs: PropertyMap,
    /// By URN, the values that the plan itself does not know.
    pub values: PropertyMap,
}

/// A stack that has a reference to another.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Reader {
    pub stack: StackIdentity,
    /// Those whose values its state has.
    pub outputs: BTreeSet<String>,
    /// The others, if it has a value that none of those accounts for.
    pub possible_outputs: BTreeSet<String>,
}

impl Reader {
    /// As a reader of these outputs alone. `None` if it reads none of them.
    pub(crate) fn of(&self, outputs: &[&String]) -> Option<Self> {
        let among = |read: &BTreeSet<String>| -> BTreeSet<_> {
            outputs.iter().copied().filter(|output| read.contains(*output)).cloned().collect()
        };
        let outputs = among(&self.outputs);
        let possible_outputs = among(&self.possible_outputs);
        if outputs.is_empty() && possible_outputs.is_empty() {
            return None;
        }
        Some(Self { stack: self.stack.clone(), outputs, possible_outputs })
    }

    pub(crate) fn names(readers: &[Self]) -> String {
        let name = |reader: &Self| {
            let is_guess = reader.outputs.is_empty() && !reader.possible_outputs.is_empty();
            format!("{}{}", reader.stack, if is_guess { " (perhaps)" } else { "" })
        };
        readers.iter().map(name).collect::<Vec<_>>().join(", ")
    }
}

/// The readers that a run leaves without what they read.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub(crate) struct Stranded {
    /// Each with the outputs that it loses. None are named if the whole stack goes.
    pub readers: Vec<Reader>,
}

impl Stranded {
    pub fn is_empty(&self) -> bool {
        self.readers.is_empty()
    }

    pub fn without(&self, stacks: &[StackIdentity]) -> Self {
        let readers = self.readers.iter().filter(|reader| !stacks.contains(&reader.stack));
        Self { readers: readers.cloned().collect() }
    }

    /// `None` if there are none.
    pub fn describe(&self) -> Option<String> {
        let outputs = self.readers.iter().flat_map(|it| it.outputs.union(&it.possible_outputs));
        let outputs: BTreeSet<_> = outputs.map(String::as_str).collect();
        let outputs: Vec<_> = outputs.into_iter().collect();
        let stacks = Reader::names(&self.readers);
        match outputs[..] {
            _ if self.is_empty() => None,
            [] => Some(format!("this destroys a stack that is read by {stacks}")),
            [output] => {
                Some(format!("this removes the output {output}, which is read by {stacks}"))
            }
            _ => {
                let outputs = outputs.join(", ");
                Some(format!("this removes the outputs {outputs}, which are read by {stacks}"))
            }
        }
    }

    pub fn refuse(&self) -> Result<()> {
        let Some(message) = self.describe() else { return Ok(()) };
        Err(Error::other(message).with_hint("update or destroy the readers first, or pass --force"))
    }
}

/// The config key that an input's new value comes from.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct ConfigCause {
    pub urn: super::Urn,
    /// The property alone, since a key below it may be a secret.
    pub input: String,
    pub key: String,
    /// Where that is set, in words.
    pub origin: String,
}
