//! Prints an estate's runs. A preview is printed whole when it ends. The lines of runs that change
//! things are printed as they come, each behind its stack's name.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use serde::Serialize;
use serde_json::value::{RawValue, to_raw_value};
use serde_json::{Value as Json, json};

use super::markdown::{self, Page};
use super::queue::PrintQueue;
use super::transcript::Transcript;
use super::{Format, MemberLabel, View, words};
use crate::automation::{
    Control, Estate, EstateReport, EstateRun, Member, MemberReport, RunHandle, Standing,
};
use crate::cli::output;
use crate::cli::style::Style;
use crate::model::{Context, ErrorKind, Result, advice};

pub(in crate::cli) struct EstatePrinter {
    estate: Estate,
    view: View,
    queue: PrintQueue,
}

/// What is kept of the previews for a format that has one document for all.
#[derive(Default)]
struct Kept {
    documents: HashMap<usize, Box<RawValue>>,
    pages: HashMap<usize, Page>,
}

impl EstatePrinter {
    pub fn new(estate: &Estate, view: View, control: &Control) -> Self {
        Self { estate: estate.clone(), view, queue: PrintQueue::new(control) }
    }

    /// `on_end` gets each member's report, and may take its plan.
    pub async fn previews(
        &mut self,
        mut run: EstateRun,
        mut on_end: impl FnMut(usize, &mut MemberReport),
    ) -> Result<EstateReport> {
        let kept = Arc::<Mutex<Kept>>::default();
        let mut possible = HashMap::new();
        while let Some((member, report)) = run.next_ended().await {
            possible.extend(report.plan.as_ref().map(|plan| (member, words::possible(plan))));
            let has_steps =
                report.summary.is_some() && !matches!(report.standing, Standing::Blocked(_));
            let is_notable = report.standing.blocks()
                || report.summary.as_ref().is_some_and(|it| it.has_changes());
            on_end(member, report);
            let Some(log) = run.take_log(member).filter(|_| has_steps) else { continue };
            let Some(mut transcript) = self.transcript(member, true, &log) else { continue };
            let (format, kept) = (self.view.format, kept.clone());
            self.queue.add(async move {
                transcript.follow(log, None).await?;
                match format {
                    Format::Json => {
                        let document =
                            to_raw_value(&transcript.document()).context("cannot write JSON")?;
                        kept.lock().documents.insert(member, document);
                    }
                    Format::Markdown if is_notable => {
                        kept.lock().pages.extend(transcript.page().map(|it| (member, it)))
                    }
                    Format::Markdown => {}
                    Format::Text | Format::Messages | Format::Summary => transcript.conclude()?,
                }
                Ok(())
            })?;
        }
        let report = run.finish().await;
        let mut shown = report.clone();
        for member in &mut shown.members {
            member.plan = None;
        }
        let (estate, format) = (self.estate.clone(), self.view.format);
        self.queue.add(async move {
            let ending = Ending { estate: &estate, report: &shown, possible };
            let kept = std::mem::take(&mut *kept.lock());
            match format {
                Format::Text => ending.print_table()?,
                Format::Json => ending.print_json(kept.documents)?,
                Format::Markdown => ending.print_comment(kept.pages)?,
                Format::Messages | Format::Summary => {}
            }
            ending.print_errors();
            Ok(())
        })?;
        Ok(report)
    }

    /// Returns when the runs have ended, however far their printing is.
    pub async fn runs(&mut self, mut run: EstateRun) -> Result<EstateReport> {
        let mut transcripts = Vec::new();
        for member in 0..self.estate.members().len() {
            if let Some(log) = run.take_log(member)
                && let Some(transcript) = self.transcript(member, false, &log)
            {
                transcripts.push(transcript.print(log, None));
            }
        }
        let started = self
            .queue
            .add(async { futures::future::join_all(transcripts).await.into_iter().collect() });
        let report = run.finish().await;
        started?;
        let (estate, shown, format) = (self.estate.clone(), report.clone(), self.view.format);
        self.queue.add(async move {
            let ending = Ending { estate: &estate, report: &shown, possible: HashMap::new() };
            if format == Format::Text {
                output::line("")?;
                ending.print_table()?;
            }
            ending.print_errors();
            Ok(())
        })?;
        Ok(report)
    }

    /// Waits until everything is printed, and fails if some of it could not be.
    pub async fn catch_up(&mut self) -> Result<()> {
        self.queue.catch_up().await
    }

    fn transcript(&self, member: usize, is_preview: bool, log: &RunHandle) -> Option<Transcript> {
        let members = self.estate.members();
        let member = &members[member];
        let name = member.name();
        let prefix = match self.view.format {
            Format::Text if is_preview => String::new(),
            Format::Text => {
                let width = members.iter().map(|it| it.name().len()).max().unwrap_or_default();
                self.view.styling.apply(Style::Faint, &format!("{name:width$} │ "))
            }
            _ => format!("{name}: "),
        };
        let label = MemberLabel { prefix, advice: advice_for(&self.estate, member) };
        let view = View { member: Some(label), ..self.view.clone() };
        Some(Transcript::new(
            member.stack.as_ref().ok()?.identity(),
            is_preview,
            &view,
            log.scrubber(),
        ))
    }
}

fn advice_for(estate: &Estate, member: &Member) -> advice::Scope {
    advice::for_member(estate.name(), &member.path)
}

/// What is printed once every member has ended.
struct Ending<'e> {
    estate: &'e Estate,
    report: &'e EstateReport,
    /// For each member, a word on the changes that are not certain.
    possible: HashMap<usize, String>,
}

impl Ending<'_> {
    fn rows(&self) -> Vec<[String; 3]> {
        let members = &self.report.members;
        let row = |member: usize| {
            let MemberReport { name, needs, summary, .. } = &members[member];
            let needs: Vec<_> = needs.iter().map(|need| members[*need].name.as_str()).collect();
            let result = self.report.why_not(member).unwrap_or_else(|| {
                let tally = summary.as_ref().map(|it| words::tally(self.report.operation, it));
                tally.unwrap_or_default() + self.possible.get(&member).map_or("", String::as_str)
            });
            [name.clone(), needs.join(", "), result]
        };
        self.report.order().into_iter().map(row).collect()
    }

    fn print_table(&self) -> Result<()> {
        output::table(["STACK", "NEEDS", "RESULT"], &self.rows())?;
        output::line("")
    }

    /// An error from before the engine is in no transcript.
    fn print_errors(&self) {
        for (member, report) in self.estate.members().iter().zip(&self.report.members) {
            if let Standing::Failed(error) = &report.standing
                && (report.summary.is_none() || error.kind() == ErrorKind::Applied)
            {
                let error = advice_for(self.estate, member).apply_to_error(error);
                output::report(&error.during(&report.name));
            }
        }
    }

    fn print_comment(&self, mut pages: HashMap<usize, Page>) -> Result<()> {
        let members = &self.report.members;
        let changing = members.iter().filter(|it| !it.standing.blocks());
        let changing =
            changing.filter(|it| it.summary.as_ref().is_some_and(|it| it.has_changes())).count();
        let stacks = words::counted(members.len(), "stack");
        let mut title =
            format!("{}: changes in {changing} of {stacks}", markdown::span(self.estate.name()));
        if let failed @ 1.. = members.iter().filter(|it| it.standing.blocks()).count() {
            title += &format!(", and {failed} without a plan");
        }
        let pages: Vec<_> =
            self.report.order().iter().filter_map(|member| pages.remove(member)).collect();
        output::raw(markdown::estate_comment(&title, &self.rows(), &pages).as_bytes())
    }

    /// One member's document is parsed at a time.
    fn print_json(&self, mut documents: HashMap<usize, Box<RawValue>>) -> Result<()> {
        let order = self.report.order();
        output::json_text("{\n  \"version\": 1,\n  \"stacks\": [")?;
        for (place, member) in order.into_iter().enumerate() {
            let mut entry = member_json(self.estate, self.report, member);
            entry["steps"] = json!([]);
            if let Some(document) = documents.remove(&member) {
                let document: serde_json::Map<_, _> =
                    serde_json::from_str(document.get()).context("cannot write JSON")?;
                for (key, value) in document {
                    entry[key] = value;
                }
            }
            let separator = if place == 0 { "" } else { "," };
            output::json_text(&format!("{separator}\n    {}", indented(&entry)?))?;
        }
        output::json_text("\n  ]\n}\n")
    }
}

/// What every JSON document on an estate says of a member.
pub(in crate::cli) fn member_json(estate: &Estate, report: &EstateReport, member: usize) -> Json {
    let members = estate.members();
    let MemberReport { standing, needs, .. } = &report.members[member];
    let status = match standing {
        Standing::Failed(_) => "failed",
        Standing::Blocked(_) => "stopped",
        Standing::Cancelled => "cancelled",
        _ => "succeeded",
    };
    let mut entry = json!({
        "stack": members[member].full_name(),
        "path": members[member].path.to_string_lossy(),
        "needs": needs.iter().map(|need| members[*need].full_name()).collect::<Vec<_>>(),
        "status": status,
    });
    match standing {
        Standing::Failed(error) => entry["error"] = error.message().into(),
        Standing::Blocked(_) => entry["error"] = report.why_not(member).into(),
        _ => {}
    }
    entry
}

fn indented(value: &impl Serialize) -> Result<String> {
    Ok(serde_json::to_string_pretty(value).context("cannot write JSON")?.replace('\n', "\n    "))
}
