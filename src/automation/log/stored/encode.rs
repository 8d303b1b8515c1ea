//! From a run's records to the frames of its stored log.

use std::collections::HashMap;
use std::sync::Arc;

use ring::digest::{self, SHA256};

use super::{Entry, Frame, Line, VERSION, remask};
use crate::json;
use crate::model::{
    Context, Error, Event, LogRecord, Plan, Resource, Result, RunInfo, RunStatus, Scrubber,
    Settings, Step, StepKey, Urn, Value,
};
use crate::secrets::Masker;

/// A frame is closed once it has this many bytes, so that readers can share out a large plan.
const FRAME_SIZE: usize = 2 << 20;

pub struct Encoder {
    masker: Masker,
    /// Whether unchanged resources keep their values, which only a reviewer has a use for.
    is_for_review: bool,
    latest: HashMap<StepKey, Latest>,
    resources: usize,
    steps: usize,
    hash: digest::Context,
    text: Vec<u8>,
    frames: Vec<Frame>,
    /// Why the log is not whole.
    failure: Option<Error>,
}

/// What was written last for one key, as it was before masking, and under which numbers.
struct Latest {
    step: (Arc<Step>, usize),
    old: Option<usize>,
    new: Option<usize>,
    has_values: bool,
}

impl Encoder {
    pub fn new(run: &RunInfo, scrubber: Scrubber, is_for_review: bool) -> Self {
        let mut encoder = Self {
            masker: Masker::for_one_log(scrubber),
            is_for_review,
            latest: HashMap::new(),
            resources: 0,
            steps: 0,
            hash: digest::Context::new(&SHA256),
            text: Vec::new(),
            frames: Vec::new(),
            failure: None,
        };
        let mut run = Box::new(run.clone());
        encoder.masker.value_text(&mut run.message);
        encoder.write(&Line::Start { version: VERSION, run });
        encoder.close_frame();
        encoder
    }

    pub fn record(&mut self, record: LogRecord) {
        let LogRecord { number, at, event } = record;
        let event = self.entry(event).into();
        self.write(&Line::Record { number, at, event });
    }

    /// Of all that is written so far. Fails unless a reader will get all of it.
    pub fn digest(&self) -> Result<String> {
        match &self.failure {
            Some(error) => Err(error.clone()),
            None => Ok(hex::encode(self.hash.clone().finish())),
        }
    }

    pub fn end(&mut self, status: RunStatus) {
        self.write(&Line::End(status));
    }

    pub fn take_frames(&mut self) -> Vec<Frame> {
        self.close_frame();
        std::mem::take(&mut self.frames)
    }

    /// Takes out the secrets that have become known since `frames` were written, and returns the
    /// places of those that had any. Call it at the end.
    pub fn remask(&mut self, frames: &mut [Frame]) -> Vec<usize> {
        let mut replaced = Vec::new();
        if self.masker.has_missed_a_secret() {
            for (place, frame) in frames.iter_mut().enumerate() {
                if let Some(masked) = remask::frame(frame, &mut self.masker) {
                    *frame = masked;
                    replaced.push(place);
                }
            }
        }
        replaced
    }

    fn entry(&mut self, event: Event) -> Entry {
        match event {
            Event::Proposed(plan) => {
                let (plan, steps) = self.plan(&plan, self.is_for_review);
                Entry::Proposed { plan, steps }
            }
            Event::Approved(approval) => {
                let (plan, steps) = self.plan(approval.plan(), false);
                let left_out = approval.all_left_out().clone().into_iter().collect();
                Entry::Approved { plan, steps, left_out }
            }
            Event::Planned(step) => Entry::Planned(self.step(&step, false)),
            Event::Revised(step) => Entry::Revised(self.step(&step, false)),
            Event::Held { step, approved, mut why } => {
                self.masker.hold_reason(&mut why);
                let approved = approved.map(|approved| self.step(&approved, true));
                Entry::Held { step: self.step(&step, true), approved, why }
            }
            Event::Started { step, op } => Entry::Started { step: self.step(&step, false), op },
            Event::Finished { step, op, state } => {
                let number = self.step(&step, false);
                let state = match state {
                    Some(state) if needs_values(&step) => {
                        Some(self.resource(&state, &step.key, true))
                    }
                    state => state.and(self.latest[&step.key].new),
                };
                Entry::Finished { step: number, op, state }
            }
            Event::Failed { step, op, kind, mut message } => {
                self.masker.text(&mut message);
                Entry::Failed { step: self.step(&step, false), op, kind, message }
            }
            Event::NotApplied { step, why } => {
                Entry::NotApplied { step: self.step(&step, false), why }
            }
            Event::OldCopyKept { step, why } => {
                Entry::OldCopyKept { step: self.step(&step, false), why }
            }
            mut other => {
                self.masker.event(&mut other);
                Entry::Other(other)
            }
        }
    }

    fn plan(&mut self, plan: &Plan, has_all_values: bool) -> (Plan, Vec<usize>) {
        let steps = plan.steps().map(|step| self.step(step, has_all_values)).collect();
        let mut rest = plan.without_steps();
        // Only the run compares them, and variables may be credentials that nobody marked.
        if let Some(settings) = rest.basis.as_mut().and_then(|basis| basis.settings.as_mut()) {
            *settings = Settings::default();
        }
        self.masker.plan(&mut rest);
        (rest, steps)
    }

    fn step(&mut self, step: &Arc<Step>, has_all_values: bool) -> usize {
        let has_values = has_all_values || needs_values(step);
        if let Some(Latest { step: (written, number), .. }) = self.latest(&step.key, has_values)
            && reads_the_same(written, step, has_values)
        {
            return *number;
        }
        let old = step.old.as_ref().map(|old| self.resource(old, &step.key, has_values));
        let new = match &step.new {
            Some(_) if step.new == step.old => old,
            new => new.as_ref().map(|new| self.resource(new, &step.key, has_values)),
        };
        let mut bare = Step { old: None, new: None, seed: None, ..Step::clone(step) };
        // Readers ask only which were declared, and a provider may have marked any as a secret.
        for value in bare.declared_inputs.iter_mut().flat_map(|inputs| inputs.values_mut()) {
            *value = Value::Null;
        }
        if !has_values {
            bare.declared_inputs = None;
            bare.provider_settings.clear();
        }
        self.masker.step(&mut bare);
        if !self.write(&Line::Step { step: bare.into(), old, new }) {
            self.write(&Line::Step {
                step: Step::new(step.key.clone(), step.action).into(),
                old,
                new,
            });
        }
        let number = self.steps;
        self.steps += 1;
        self.latest.insert(
            step.key.clone(),
            Latest { step: (step.clone(), number), old, new, has_values },
        );
        number
    }

    fn resource(&mut self, record: &Arc<Resource>, key: &StepKey, has_values: bool) -> usize {
        if let Some(Latest { step: (step, _), old, new, .. }) = self.latest(key, has_values) {
            for (written, number) in [(&step.new, new), (&step.old, old)] {
                if let (Some(written), Some(number)) = (written, number)
                    && (Arc::ptr_eq(written, record) || written == record)
                {
                    return *number;
                }
            }
        }
        if !has_values || !self.write_resource(record.clone(), &key.urn) {
            let mut bare = Resource::clone(record);
            bare.inputs.clear();
            bare.outputs.clear();
            bare.stack_trace.clear();
            if !self.write_resource(bare.into(), &key.urn) {
                self.write(&Line::Resource(Resource::new(record.urn.clone()).into()));
            }
        }
        self.resources += 1;
        self.resources - 1
    }

    fn latest(&self, key: &StepKey, needs_values: bool) -> Option<&Latest> {
        self.latest.get(key).filter(|latest| latest.has_values || !needs_values)
    }

    fn write_resource(&mut self, mut record: Arc<Resource>, urn: &Urn) -> bool {
        self.masker.record(&mut record, urn);
        self.write(&Line::Resource(record))
    }

    /// Returns false for a line that is too large or too deep to be read back.
    fn write(&mut self, line: &Line) -> bool {
        let mut encoded = match json::encode(line).context("a value cannot be put in the log") {
            Ok(encoded) => encoded,
            Err(error) => {
                self.failure.get_or_insert(error);
                return false;
            }
        };
        encoded.push(b'\n');
        self.hash.update(&encoded);
        if encoded.len() >= FRAME_SIZE {
            // It gets a frame of its own, so as not to be copied.
            self.close_frame();
            self.frames.push(Frame::of(&encoded));
        } else {
            self.text.extend_from_slice(&encoded);
        }
        if self.text.len() >= FRAME_SIZE {
            self.close_frame();
        }
        true
    }

    fn close_frame(&mut self) {
        if !self.text.is_empty() {
            self.frames.push(Frame::of(&self.text));
            self.text.clear();
        }
    }
}

/// An update of one resource is not to cost the size of the stack.
fn needs_values(step: &Step) -> bool {
    step.action.is_change() || step.urn().is_root_stack()
}

fn reads_the_same(written: &Arc<Step>, step: &Arc<Step>, has_values: bool) -> bool {
    if has_values {
        return Arc::ptr_eq(written, step) || written == step;
    }
    written.action == step.action && written.not_applied == step.not_applied
}
