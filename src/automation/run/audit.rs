//! Collects a run's skips and errors for its entry in the history.

use crate::automation::stack::audit::{ERRORS_KEY, SKIPPED_KEY, TARGETS_KEY};
use crate::diff::conceal;
use crate::model::{Event, NotApplied, Options, Scrubber, Severity, Urn, subject};

const MOST_SKIPS: usize = 100;
const MOST_ERRORS: usize = 5;
const LONGEST_ERROR: usize = 500;

#[derive(Default)]
pub(super) struct Audit {
    skipped: Vec<Urn>,
    errors: Vec<String>,
}

impl Audit {
    pub fn follow(&mut self, event: &Event) {
        match event {
            Event::NotApplied { step, why: NotApplied::Skipped }
                if self.skipped.len() < MOST_SKIPS =>
            {
                self.skipped.push(step.urn().clone());
            }
            Event::Diagnostic(said)
                if said.severity == Severity::Error && self.errors.len() < MOST_ERRORS =>
            {
                let about = subject(said.urn.as_ref()).map(|urn| format!("{}: ", urn.name()));
                self.errors.push(about.unwrap_or_default() + said.message.trim());
            }
            _ => {}
        }
    }

    /// An error is masked with all that the run has come to know, and only then cut short.
    pub fn details(&self, options: &Options, scrubber: &Scrubber) -> Vec<(&'static str, String)> {
        let brief = |error: &String| {
            let masked = conceal(&scrubber.scrub(error), scrubber).into_owned();
            masked[..masked.floor_char_boundary(LONGEST_ERROR)].to_owned()
        };
        let skipped =
            self.skipped.iter().map(ToString::to_string).chain(options.excludes.iter().cloned());
        let lists: [(_, Vec<_>); 3] = [
            (SKIPPED_KEY, skipped.take(MOST_SKIPS).collect()),
            (TARGETS_KEY, options.targets.iter().take(MOST_SKIPS).cloned().collect()),
            (ERRORS_KEY, self.errors.iter().map(brief).collect()),
        ];
        let filled = lists.into_iter().filter(|(_, list)| !list.is_empty());
        filled.map(|(key, list)| (key, serde_json::Value::from(list).to_string())).collect()
    }
}
