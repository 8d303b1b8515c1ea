//! What an estate can see of one member's review.

use std::sync::Arc;

use super::deployment::{Deployment, Phase};
use super::describe::{self, Describer, Length};
use super::{ReviewView, answers, approval, banner, freshness, summary};
use crate::console::dialogs::Reader;
use crate::console::estate::StepLine;
use crate::console::stack::view::Context;
use crate::console::widgets::{Ink, Prose, words};
use crate::diff;
use crate::model::{Answer, Approval, Plan, RunInfo, StepKey};

pub struct Member<'m> {
    deployment: &'m Deployment,
    cx: Context<'m>,
}

/// A run's open request, with the answer that the marks make.
pub struct Asking {
    pub digest: String,
    pub answer: Answer,
    pub account: Prose,
    pub is_grave: bool,
}

impl<'m> Member<'m> {
    pub fn new(review: &'m ReviewView, cx: Context<'m>) -> Self {
        Self { deployment: &review.deployment, cx }
    }

    /// Its part of the estate's plan, if that is ready.
    pub fn plan(&self) -> Option<&'m Arc<Plan>> {
        let deployment = self.deployment;
        let is_ready = matches!(deployment.phase, Phase::Ready { .. })
            && deployment.is_in_estate(self.cx.stack);
        if is_ready { Some(&deployment.table.layout().plan) } else { None }
    }

    /// Whether its part of the estate's plan is still to come.
    pub fn is_planning(&self) -> bool {
        let is_under_way =
            matches!(self.deployment.phase, Phase::Previewing { .. } | Phase::Opening(_));
        is_under_way && self.deployment.is_in_estate(self.cx.stack)
    }

    /// Whether it has a plan of its own, such as one that reverts drift.
    pub fn is_aside(&self) -> bool {
        let has_plan =
            matches!(self.deployment.phase, Phase::Previewing { .. } | Phase::Ready { .. });
        has_plan && self.attached().is_none() && !self.deployment.is_in_estate(self.cx.stack)
    }

    /// Whether the marks leave out every change of its plan.
    pub fn is_skipped(&self) -> bool {
        let tally = self.deployment.table.tally();
        self.plan().is_some() && tally.changing() == 0 && tally.left_out > 0
    }

    pub fn is_outdated(&self) -> bool {
        self.deployment.saved().is_some_and(|saved| saved.is_outdated)
            || (self.deployment.freshness.has_state_moved && self.plan().is_some())
    }

    pub fn nameplate(&self) -> Prose {
        self.cx.stack.nameplate()
    }

    pub fn approval(&self) -> Approval {
        self.deployment.approval()
    }

    /// As [`approval::account`].
    pub fn account(&self, stranding: Option<String>) -> (Prose, bool) {
        approval::account(self.deployment, stranding, &self.cx)
    }

    pub fn attached(&self) -> Option<&'m RunInfo> {
        self.deployment.attached.as_ref().map(|attached| &attached.info)
    }

    pub fn asking(&self) -> Option<Asking> {
        let deployment = self.deployment;
        let request = deployment.open_request().filter(|_| deployment.attached.is_some())?;
        let answer = answers::marked_answer(deployment, request);
        let (mut account, is_grave) = if request.is_for_plan() {
            self.account(deployment.approval().stranded().describe())
        } else {
            answers::account_of_held(deployment, request, &self.cx)
        };
        account.append(answers::standing(deployment, request, &answer));
        Some(Asking { digest: request.digest.clone(), answer, account, is_grave })
    }

    /// Such as `+2 ~1 ⊘1`.
    pub fn counts(&self) -> Vec<(String, Ink)> {
        let tally = self.deployment.table.tally();
        let changes = tally
            .changes()
            .map(|(action, count)| (format!("{}{count} ", diff::symbol(action)), action.into()));
        let others = [
            ("▲", tally.risks, "error"),
            ("⊘", tally.left_out, "op.skipped"),
            ("⚠", tally.findings, "warning"),
        ];
        let stale =
            freshness::why_stale(self.deployment).map(|_| ("stale ".into(), "error".into()));
        let others = others.into_iter().filter(|(_, count, _)| *count > 0);
        changes
            .chain(others.map(|(glyph, count, role)| (format!("{glyph}{count} "), role.into())))
            .chain(stale)
            .collect()
    }

    pub fn verdict(&self) -> (String, &'static str) {
        summary::verdict(self.deployment)
    }

    /// Its errors and its warnings.
    pub fn remarks(&self) -> Prose {
        let mut prose = summary::failures(self.deployment, self.cx.stack);
        if let Some(warnings) = banner::warnings(self.deployment, &[]) {
            prose.gap().append(warnings);
        }
        prose
    }

    /// The first `most` of its changes, and how many more there are. While it is being previewed,
    /// not all of its secrets are known, and nothing is listed.
    pub fn steps(&self, most: usize) -> (Vec<StepLine>, usize) {
        if matches!(self.deployment.phase, Phase::Previewing { .. }) {
            return (Vec::new(), 0);
        }
        let describer = self.describer();
        let mut rows =
            self.deployment.table.rows().filter(|row| row.is_notable() && !row.is_withdrawn());
        let lines = rows.by_ref().take(most).map(|row| StepLine {
            step: row.step().clone(),
            name: if row.is_stack() {
                "outputs".to_owned()
            } else {
                words::name(row.step()).into_owned()
            },
            marker: describe::marker(row),
            progress: describer.progress(row).or(row.risk().map(|_| ("▲", "error"))),
            verb: format!(
                "{}{}",
                describe::verb(row),
                if row.step().is_possible { "?" } else { "" }
            ),
            remark: describer.remark(row),
            about: describer.about(row, Length::Brief),
        });
        (lines.collect(), rows.count())
    }

    pub fn explain(&self, key: &StepKey) -> Option<Reader> {
        let table = &self.deployment.table;
        Some(self.describer().explain(table.row(table.index_of(key)?)))
    }

    fn describer(&self) -> Describer<'_> {
        Describer::new(self.deployment, self.cx.stack, self.cx.env.now)
    }
}
