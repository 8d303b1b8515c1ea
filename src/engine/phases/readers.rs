//! What a run does to the stacks that read its outputs.

use std::collections::BTreeSet;

use crate::engine::context::RunContext;
use crate::engine::state::SharedState;
use crate::engine::{Readers, StackReader};
use crate::model::{PropertyMap, Reader, Result, StackIdentity, Stranded, changed_keys};

#[derive(Clone, Copy)]
pub struct ReaderCheck<'a> {
    pub run: &'a RunContext,
    pub stacks: &'a dyn StackReader,
}

impl ReaderCheck<'_> {
    /// A destroy with targets leaves the stack and its outputs, unless it names that too.
    pub async fn before_destroy(self, state: &SharedState) -> Result<()> {
        let root = self.run.info.stack.root_urn();
        let selection = &self.run.selection;
        let is_spared = selection.is_targeting() && !selection.marks(&root, || false);
        if is_spared || self.is_forced() || state.read().ledger.graph().iter().next().is_none() {
            return Ok(());
        }
        let Readers { found, previewed_too, .. } = self.readers(&PropertyMap::new()).await;
        let whole = |reader: Reader| Reader {
            stack: reader.stack,
            outputs: BTreeSet::new(),
            possible_outputs: BTreeSet::new(),
        };
        let stranded = Stranded { readers: found.into_iter().map(whole).collect() };
        self.object(stranded.without(&previewed_too), &[])
    }

    /// A preview names the readers of each output that changes. An update fails if one is removed.
    pub async fn before_outputs(self, old: &PropertyMap, new: &PropertyMap) -> Result<()> {
        let mut changed = changed_keys(old, new);
        changed.retain(|key| old.contains_key(key));
        let (kept, removed): (Vec<_>, Vec<_>) =
            changed.into_iter().partition(|key| new.contains_key(key));
        let names_readers = self.run.info.preview && !kept.is_empty();
        if !names_readers && (removed.is_empty() || self.is_forced()) {
            return Ok(());
        }
        let Readers { found, previewed_too, .. } = self.readers(old).await;
        if names_readers {
            let others: Vec<_> =
                found.iter().filter(|it| !previewed_too.contains(&it.stack)).collect();
            self.name_readers(&kept, &others);
        }
        let readers = found.iter().filter_map(|reader| reader.of(&removed)).collect();
        self.object(Stranded { readers }, &previewed_too)
    }

    fn name_readers(self, outputs: &[&String], readers: &[&Reader]) {
        for output in outputs {
            let reading: Vec<_> = readers.iter().filter_map(|it| it.of(&[output])).collect();
            if !reading.is_empty() {
                let stacks = Reader::names(&reading);
                self.run
                    .reporter
                    .warn(None, format!("the output {output} changes, and is read by {stacks}"));
            }
        }
    }

    /// A preview only notes it in the plan, so that the operator can still review that and force it.
    fn object(self, stranded: Stranded, unnamed: &[StackIdentity]) -> Result<()> {
        if !self.run.info.preview {
            return stranded.refuse();
        }
        if let Some(warning) = stranded.without(unnamed).describe() {
            self.run.reporter.warn(None, warning);
        }
        self.run.reporter.tally().plan.stranded = stranded;
        Ok(())
    }

    /// A forced preview still warns.
    fn is_forced(self) -> bool {
        self.run.options.force && !self.run.info.preview
    }

    async fn readers(self, outputs: &PropertyMap) -> Readers {
        let readers = self.run.scheduler.unless_cancelled(self.stacks.readers(outputs)).await;
        let readers = readers.unwrap_or_default();
        if let Some(doubt) = &readers.doubt {
            self.run.reporter.warn(None, format!("other stacks may read this one: {doubt}"));
        }
        readers
    }
}
