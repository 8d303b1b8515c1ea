//! From the frames of a stored log back to records. Anyone may have written them.

use std::sync::Arc;

use ring::digest::{self, SHA256};

use super::{Entry, Line, VERSION, decompress};
use crate::model::{
    Approval, Context, Error, ErrorKind, Event, LogRecord, Plan, Resource, Result, RunInfo,
    RunStatus, Step,
};

pub enum Decoded {
    /// As it was when the run started.
    Start(Box<RunInfo>),
    Record(LogRecord),
    End(RunStatus),
}

/// The slow half of decoding, which needs nothing from earlier frames.
pub struct Parsed {
    text: String,
    lines: Vec<Line>,
}

impl Parsed {
    pub fn of(frames: &[u8]) -> Result<Self> {
        let text = decompress(frames)?;
        let parse = |line| serde_json::from_str(line).context("a line cannot be read");
        let lines = text.split_inclusive('\n').map(parse).collect::<Result<_>>()?;
        Ok(Self { text, lines })
    }
}

pub struct Decoder {
    resources: Vec<Arc<Resource>>,
    steps: Vec<Arc<Step>>,
    hash: digest::Context,
}

impl Default for Decoder {
    fn default() -> Self {
        Self { resources: Vec::new(), steps: Vec::new(), hash: digest::Context::new(&SHA256) }
    }
}

impl Decoder {
    pub fn take(&mut self, parsed: Parsed) -> Result<Vec<Decoded>> {
        let mut decoded = Vec::new();
        for (text, line) in parsed.text.split_inclusive('\n').zip(parsed.lines) {
            self.hash.update(text.as_bytes());
            match line {
                Line::Start { version: VERSION, run } => decoded.push(Decoded::Start(run)),
                Line::Start { version, .. } => {
                    let message =
                        format!("it has version {version}, and this plumb reads {VERSION}");
                    return Err(
                        Error::new(ErrorKind::NewerFormat, message).with_hint("upgrade plumb")
                    );
                }
                Line::Resource(record) => self.resources.push(record),
                Line::Step { mut step, old, new } => {
                    step.old = self.resource(old)?;
                    step.new = self.resource(new)?;
                    self.steps.push(step.into());
                }
                Line::Record { number, at, event } => {
                    decoded.push(Decoded::Record(LogRecord::new(number, at, self.event(*event)?)));
                }
                Line::End(status) => decoded.push(Decoded::End(status)),
            }
        }
        Ok(decoded)
    }

    fn event(&self, entry: Entry) -> Result<Event> {
        Ok(match entry {
            Entry::Proposed { plan, steps } => Event::Proposed(self.plan(plan, steps)?),
            Entry::Approved { plan, steps, left_out } => {
                let left_out = left_out.into_iter().collect();
                Event::Approved(Approval::from_parts(self.plan(plan, steps)?, left_out).into())
            }
            Entry::Planned(step) => Event::Planned(self.step(step)?),
            Entry::Revised(step) => Event::Revised(self.step(step)?),
            Entry::Held { step, approved, why } => {
                let approved = approved.map(|number| self.step(number)).transpose()?;
                Event::Held { step: self.step(step)?, approved, why }
            }
            Entry::Started { step, op } => Event::Started { step: self.step(step)?, op },
            Entry::Finished { step, op, state } => {
                Event::Finished { step: self.step(step)?, op, state: self.resource(state)? }
            }
            Entry::Failed { step, op, kind, message } => {
                Event::Failed { step: self.step(step)?, op, kind, message }
            }
            Entry::NotApplied { step, why } => Event::NotApplied { step: self.step(step)?, why },
            Entry::OldCopyKept { step, why } => Event::OldCopyKept { step: self.step(step)?, why },
            Entry::Other(Event::Asked(mut request)) => {
                request.digest = hex::encode(self.hash.clone().finish());
                Event::Asked(request)
            }
            Entry::Other(event) => event,
        })
    }

    fn plan(&self, mut plan: Plan, steps: Vec<usize>) -> Result<Arc<Plan>> {
        for number in steps {
            plan.insert(self.step(number)?);
        }
        Ok(plan.into())
    }

    fn step(&self, number: usize) -> Result<Arc<Step>> {
        self.steps.get(number).cloned().ok_or_else(missing)
    }

    fn resource(&self, number: Option<usize>) -> Result<Option<Arc<Resource>>> {
        number.map(|number| self.resources.get(number).cloned().ok_or_else(missing)).transpose()
    }
}

fn missing() -> Error {
    Error::other("a line names one that is missing")
}
