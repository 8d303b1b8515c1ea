//! Where a run's events go: past the `on_step` callback, to the log and to a backend that keeps them.

use std::sync::{Arc, OnceLock};

use jiff::Timestamp;
use parking_lot::Mutex;

use super::adoption::says_it_exists;
use super::audit::Audit;
use super::request::StepCallback;
use super::{Request, Verdict};
use crate::automation::log::Log;
use crate::automation::log::pulumi_json::EventEncoder;
use crate::engine::Control;
use crate::model::{
    Confirm, Decision, Diagnostic, Event, EventSink, HoldReason, LogRecord, Op, RunState, Scrubber,
    Severity, shell_word,
};
use crate::store::Lease;

pub(super) struct Events {
    log: Log,
    control: Control,
    on_step: Option<StepCallback>,
    archive: OnceLock<Mutex<Archive>>,
    pub audit: Mutex<Audit>,
}

/// A backend that keeps a run's events, in Pulumi's form.
struct Archive {
    lease: Arc<dyn Lease>,
    state: RunState,
    encoder: EventEncoder,
    count: u64,
}

impl Events {
    pub fn new(request: &Request, control: Control, log: Log) -> Arc<Self> {
        if request.on_step.is_some() && !request.preview {
            control.confirm(Confirm::Every);
        }
        Arc::new(Self {
            log,
            control,
            on_step: request.on_step.clone(),
            archive: OnceLock::new(),
            audit: Mutex::default(),
        })
    }

    pub fn sink(self: &Arc<Self>) -> EventSink {
        let events = self.clone();
        Arc::new(move |event| events.send(event))
    }

    pub fn send(&self, event: Event) {
        if self.is_answered_by_callback(&event) {
            return;
        }
        trace(&event);
        self.archive(&event);
        if matches!(event, Event::NotApplied { .. } | Event::Diagnostic(_)) {
            self.audit.lock().follow(&event);
        }
        let offer = offer_to_adopt(&event);
        self.log.append(event);
        if let Some(offer) = offer {
            self.send(Event::Diagnostic(offer));
        }
    }

    pub fn say(&self, severity: Severity, message: String) {
        self.send(Event::Diagnostic(Diagnostic::new(severity, None, message)));
    }

    pub fn start_archive(&self, lease: Arc<dyn Lease>, scrubber: Scrubber) {
        let encoder = EventEncoder::new(scrubber, false);
        let archive = Archive { lease, state: RunState::default(), encoder, count: 0 };
        self.archive.get_or_init(|| Mutex::new(archive));
    }

    /// Sends the event to the backend alone.
    pub fn archive(&self, event: &Event) {
        let Some(archive) = self.archive.get() else { return };
        if !matches!(event, Event::Diagnostic(said) if said.severity == Severity::Debug) {
            archive.lock().publish(event);
        }
    }

    /// A hold that the callback answers is never asked, so the log has only its decision.
    fn is_answered_by_callback(&self, event: &Event) -> bool {
        let (Some(on_step), Event::Held { step, why, .. }) = (&self.on_step, event) else {
            return false;
        };
        let decision = match on_step(step) {
            Verdict::Skip => Decision::Skip,
            // The callback cannot see that a step strays from the plan.
            Verdict::Approve if *why == HoldReason::Requested => Decision::Run,
            Verdict::Approve | Verdict::Hold => return false,
        };
        self.control.decide(&step.key, decision);
        true
    }
}

impl Archive {
    fn publish(&mut self, event: &Event) {
        let record = LogRecord::new(self.count, Timestamp::now(), event.clone());
        self.count += 1;
        self.state.apply(&record);
        for json in self.encoder.encode(&record, &self.state) {
            self.lease.publish(json);
        }
    }
}

fn offer_to_adopt(event: &Event) -> Option<Diagnostic> {
    let Event::Failed { step, op: Op::Create, message, .. } = event else { return None };
    if !says_it_exists(message) {
        return None;
    }
    let urn = shell_word(step.urn());
    let offer = format!(
        "its object seems to exist. If that is yours, `plumb up --adopt {urn} ID` imports it"
    );
    Some(Diagnostic::new(Severity::Warning, Some(step.urn().clone()), offer))
}

/// No values and no program output: a secret that is not known yet could be in those.
fn trace(event: &Event) {
    match event {
        Event::Began { operation, preview, .. } => tracing::info!(?operation, preview, "run began"),
        Event::Started { step, op } => tracing::debug!(%op, urn = ?step.urn(), "started"),
        Event::Finished { step, op, .. } => tracing::debug!(%op, urn = ?step.urn(), "finished"),
        Event::Failed { step, op, kind, .. } => {
            tracing::error!(%op, urn = ?step.urn(), ?kind, "failed");
        }
        Event::NotApplied { step, why } => tracing::debug!(urn = ?step.urn(), %why, "left out"),
        _ => {}
    }
}
