//! Collects what is wrong with a program, so that one run shows all of it.

use crate::model::{Error, Result};
use crate::yaml::{Document, Fault, Position};

/// Past this, faults are only counted: each suggestion compares against every name.
const MOST_SHOWN: usize = 20;

#[derive(Default)]
pub struct Faults {
    errors: Vec<Fault>,
    unshown: usize,
    pub warnings: Vec<Fault>,
}

impl Faults {
    pub fn add(&mut self, fault: Fault) {
        self.add_with(|| fault);
    }

    pub fn add_with(&mut self, fault: impl FnOnce() -> Fault) {
        if self.errors.len() < MOST_SHOWN { self.errors.push(fault()) } else { self.unshown += 1 }
    }

    pub fn warn_with(&mut self, fault: impl FnOnce() -> Fault) {
        if self.warnings.len() < MOST_SHOWN {
            self.warnings.push(fault());
        }
    }

    pub fn keep<T>(&mut self, result: Result<T, Fault>) -> Option<T> {
        result.map_err(|fault| self.add(fault)).ok()
    }

    pub fn into_errors(self) -> Vec<Fault> {
        self.errors
    }

    /// Fails with all errors so far, in the order of their lines.
    pub fn fail_if_any(&mut self, document: &Document) -> Result<()> {
        self.errors.sort_by_key(|fault| fault.position);
        self.errors.dedup();
        match &self.errors[..] {
            [] => Ok(()),
            [only] => Err(document.locate(only.clone())),
            several => {
                let count = several.len() + self.unshown;
                let mut lines = vec![format!("the program has {count} errors")];
                lines.extend(several.iter().map(|fault| describe(document, fault)));
                if self.unshown > 0 {
                    lines.push(format!("and {} more", self.unshown));
                }
                Err(Error::other(lines.join("\n  ")))
            }
        }
    }
}

/// A fault and its hint on one line.
pub fn describe(document: &Document, fault: &Fault) -> String {
    let hint = fault.hint.as_ref().map(|hint| format!("; {hint}")).unwrap_or_default();
    format!("{}:{fault}{hint}", document.name)
}

/// A fault about a name, with the nearest known one, or all of them if they are few.
pub fn unknown_name<'a>(
    at: Position,
    message: String,
    name: &str,
    known: impl IntoIterator<Item = &'a str>,
) -> Fault {
    let mut known = Vec::from_iter(known);
    known.sort_unstable();
    let fault = Fault::new(at, message);
    match nearest(name, &known) {
        Some(nearest) => fault.with_hint(format!("did you mean `{nearest}`?")),
        None if (1..=12).contains(&known.len()) => {
            fault.with_hint(format!("choose from: {}", known.join(", ")))
        }
        None => fault,
    }
}

pub fn nearest<'a>(name: &str, known: &[&'a str]) -> Option<&'a str> {
    let name = name.to_lowercase();
    let reach = (name.len() / 3).clamp(1, 3);
    let similar = known.iter().filter(|other| other.len().abs_diff(name.len()) <= reach);
    let scored = similar.map(|other| (strsim::osa_distance(&name, &other.to_lowercase()), *other));
    scored.filter(|(distance, _)| *distance <= reach).min().map(|(_, other)| other)
}
