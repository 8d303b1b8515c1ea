//! Folds one run's log, and prints it in the format that was asked for.

use std::time::Duration;

use serde_json::Value as Json;
use tokio::time::MissedTickBehavior;

use super::event_log::EventLog;
use super::markdown::Page;
use super::text::Text;
use super::{Format, Listing, View, markdown, preview_json, summary_json, timeline};
use crate::automation::RunHandle;
use crate::automation::log::pulumi_json::EventEncoder;
use crate::cli::{advice, output};
use crate::model::{
    Event, LogRecord, Result, RunResult, RunState, Scrubber, Severity, StackIdentity,
};

/// How often a quiet run says what it is waiting for.
pub(super) const HEARTBEAT: Duration = Duration::from_secs(30);

pub(super) struct Transcript {
    stack: StackIdentity,
    view: View,
    listing: Listing,
    run: RunState,
    text: Text,
    encoder: EventEncoder,
    /// Whether `--json` prints each event, rather than one document at the end.
    streams_json: bool,
}

impl Transcript {
    pub fn new(stack: &StackIdentity, is_preview: bool, view: &View, scrubber: &Scrubber) -> Self {
        let listing = view.listing(scrubber);
        Self {
            stack: stack.clone(),
            view: view.clone(),
            text: Text::new(stack, view, &listing),
            listing,
            run: RunState::default(),
            encoder: EventEncoder::new(scrubber.clone(), view.args.show_secrets),
            streams_json: view.format == Format::Json && !is_preview,
        }
    }

    /// Blocks while it writes. It goes on after a write has failed, since the other stream or the
    /// event log may still be read.
    pub async fn print(mut self, handle: RunHandle, event_log: Option<EventLog>) -> Result<()> {
        let written = self.follow(handle, event_log).await;
        written.and(self.conclude())
    }

    /// The same without what is printed at the end.
    pub async fn follow(
        &mut self,
        mut handle: RunHandle,
        mut event_log: Option<EventLog>,
    ) -> Result<()> {
        let mut written = Ok(());
        let mut heartbeat = tokio::time::interval(HEARTBEAT);
        heartbeat.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            let printed = tokio::select! {
                record = handle.next_record() => match record {
                    Some(record) => self.show(record, event_log.as_mut()).await,
                    None => break,
                },
                _ = heartbeat.tick() => self.heartbeat(),
            };
            written = written.and(printed);
        }
        if let Some(event_log) = event_log {
            written = written.and(event_log.close().await);
        }
        written
    }

    pub fn run(&self) -> &RunState {
        &self.run
    }

    pub fn heartbeat(&mut self) -> Result<()> {
        self.text.heartbeat(&self.run)
    }

    pub fn print_timeline(&self) -> Result<()> {
        timeline::print(&self.run, &self.listing)
    }

    pub async fn show(
        &mut self,
        mut record: LogRecord,
        mut log: Option<&mut EventLog>,
    ) -> Result<()> {
        if let Event::Diagnostic(said) = &mut record.event {
            if said.severity == Severity::Debug && !self.view.args.debug {
                return Ok(());
            }
            said.message = match &self.view.member {
                Some(member) => member.advice.apply(&said.message),
                None => advice::scoped(&said.message),
            };
        }
        self.run.apply(&record);

        let mut written = Ok(());
        if self.streams_json || log.is_some() {
            for mut json in self.encoder.encode(&record, &self.run) {
                if self.view.member.is_some() {
                    json["stack"] = self.stack.to_string().into();
                }
                let line = format!("{json}\n");
                if self.streams_json {
                    written = written.and(output::json_text(&line));
                }
                if let Some(log) = &mut log {
                    written = written.and(log.write(line).await);
                }
            }
        }
        written.and(self.text.show(&record, &self.run))
    }

    pub fn conclude(&self) -> Result<()> {
        let Some(summary) = &self.run.summary else { return Ok(()) };
        match self.view.format {
            Format::Json if !self.streams_json && self.run.has_begun() => {
                output::json(&self.document())
            }
            Format::Summary if self.run.has_begun() => {
                let goes_on = summary.preview && summary.result == RunResult::Succeeded;
                if goes_on && self.view.is_followed_by_run {
                    return Ok(());
                }
                output::json_text(&format!(
                    "{}\n",
                    summary_json::of(&self.run, summary, &self.listing)
                ))
            }
            Format::Markdown => output::raw(self.page().unwrap_or_default().comment().as_bytes()),
            _ => self.text.conclude(&self.run, summary),
        }
    }

    /// Of a preview that has ended.
    pub fn document(&self) -> Option<Json> {
        Some(preview_json::of(&self.run, self.run.summary.as_ref()?, &self.listing, &self.encoder))
    }

    pub fn page(&self) -> Option<Page> {
        Some(markdown::page(&self.stack, &self.run, self.run.summary.as_ref()?, &self.listing))
    }
}
