//! A value can turn out to be a secret after it was logged, as when a provider marks an output that
//! repeats an input. The log is then masked once more, at its end.

use super::{Entry, Frame, Line, decompress};
use crate::secrets::Masker;

/// `None` if it stays as it is.
pub fn frame(frame: &Frame, masker: &mut Masker) -> Option<Frame> {
    let text = decompress(&frame.bytes).ok()?;
    let mut masked = String::with_capacity(text.len());
    for line in text.lines() {
        masked.extend([mask(line, masker).as_deref().unwrap_or(line), "\n"]);
    }
    if masked == text { None } else { Some(Frame::of(masked.as_bytes())) }
}

/// `None` if it stays as it is.
fn mask(text: &str, masker: &mut Masker) -> Option<String> {
    let mut line = serde_json::from_str(text).ok()?;
    let before = serde_json::to_string(&line).ok()?;
    match &mut line {
        Line::Start { run, .. } => masker.value_text(&mut run.message),
        Line::Resource(record) => masker.record(record, &record.urn.clone()),
        Line::Step { step, .. } => masker.step(step),
        Line::Record { event, .. } => match &mut **event {
            Entry::Proposed { plan, .. } | Entry::Approved { plan, .. } => masker.plan(plan),
            Entry::Held { why, .. } => masker.hold_reason(why),
            Entry::Failed { message, .. } => masker.text(message),
            Entry::Other(event) => masker.event(event),
            _ => {}
        },
        Line::End(_) => {}
    }
    serde_json::to_string(&line).ok().filter(|after| *after != before)
}
