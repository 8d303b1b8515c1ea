//! Downloads, as bars on a terminal and as one line each elsewhere.

use std::collections::HashMap;

use indicatif::{MultiProgress, ProgressBar, ProgressStyle};
use parking_lot::Mutex;

use super::output;
use crate::model::{Diagnostic, Event, Progress, Severity, printable};

#[derive(Default)]
pub(super) struct Bars {
    area: MultiProgress,
    running: HashMap<String, ProgressBar>,
}

impl Bars {
    pub fn show(&mut self, progress: &Progress) {
        let bar = self.running.entry(progress.label.clone()).or_insert_with(|| {
            if self.area.is_hidden() {
                output::note(&progress.label);
            }
            let style = ProgressStyle::with_template("{msg} {wide_bar} {bytes}/{total_bytes}")
                .expect("the template is valid");
            let bar = ProgressBar::no_length().with_style(style);
            self.area.add(bar.with_message(printable(&progress.label).into_owned()))
        });
        if let Some(total) = progress.total {
            bar.set_length(total);
        }
        bar.set_position(progress.received);
        if progress.done {
            bar.finish_and_clear();
            self.running.remove(&progress.label);
        }
    }
}

/// A listener for work outside a run, which shows its downloads and waits, and passes its
/// messages to `say`.
pub(super) fn show(say: fn(Diagnostic)) -> impl Fn(Event) + Send + Sync {
    let bars = Mutex::new(Bars::default());
    move |event| match event {
        Event::Progress(progress) => bars.lock().show(&progress),
        Event::Wait(wait) if !wait.done => output::note(wait.label),
        Event::Diagnostic(said) if said.severity > Severity::Debug => say(said),
        _ => {}
    }
}

pub(super) fn show_warnings() -> impl Fn(Event) + Send + Sync {
    show(|said| {
        if said.severity == Severity::Warning {
            output::warn(said.message);
        }
    })
}
