//! How each member of an estate has fared.

use std::collections::BTreeSet;
use std::sync::Arc;

use crate::model::{Error, ErrorKind, Operation, Plan, Result, Scrubber, SecretsProvider, Summary};

#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub enum Standing {
    #[default]
    Queued,
    Running,
    /// For a member that it has a reference to. It does not count against the limit meanwhile.
    Waiting,
    Succeeded,
    /// Its plan changes nothing, so it was left alone.
    Unchanged,
    /// It ran, but a step that was left out keeps the members after it from running.
    Partial,
    Skipped,
    /// By this member, which did not succeed.
    Blocked(usize),
    Failed(Error),
    Cancelled,
}

impl Standing {
    pub fn has_ended(&self) -> bool {
        !matches!(self, Self::Queued | Self::Running | Self::Waiting)
    }

    /// Whether the members after it cannot run.
    pub fn blocks(&self) -> bool {
        self.has_ended() && !matches!(self, Self::Succeeded | Self::Unchanged)
    }
}

#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct MemberReport {
    /// `project/stack`.
    pub name: String,
    pub standing: Standing,
    /// The members that it has references to.
    pub needs: BTreeSet<usize>,
    /// Set if it got as far as the engine.
    pub summary: Option<Summary>,
    /// Of a preview that succeeded. Take it to free its memory, unless it is to be applied.
    pub plan: Option<Arc<Plan>>,
    pub(crate) key: Option<SecretsProvider>,
    pub(crate) scrubber: Scrubber,
}

#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct EstateReport {
    pub operation: Operation,
    /// One for each of the estate's members.
    pub members: Vec<MemberReport>,
    /// Set if reviewers rejected the run, or did not answer in time.
    pub refusal: Option<Error>,
}

impl EstateReport {
    /// The members in an order that they could run in, which does not depend on how they did.
    pub fn order(&self) -> Vec<usize> {
        let mut order =
            upstream_first(&self.members.iter().map(|it| it.needs.clone()).collect::<Vec<_>>());
        if self.operation == Operation::Destroy {
            order.reverse();
        }
        order
    }

    /// Shows what a preview would come to without these members.
    pub(crate) fn skip(&mut self, skipped: &[usize]) {
        for member in skipped {
            self.members[*member].standing = Standing::Skipped;
        }
        let mut edges = Vec::new();
        for member in
            upstream_first(&self.members.iter().map(|it| it.needs.clone()).collect::<Vec<_>>())
        {
            edges.extend(self.members[member].needs.iter().map(|need| (*need, member)));
        }
        match self.operation {
            Operation::Update => {}
            Operation::Destroy => {
                edges = edges.into_iter().rev().map(|(read, reader)| (reader, read)).collect()
            }
            _ => return,
        }
        for (earlier, later) in edges {
            if self.members[earlier].standing.blocks()
                && self.members[later].standing == Standing::Succeeded
            {
                self.members[later].standing = Standing::Blocked(earlier);
            }
        }
    }

    pub fn has_changes(&self) -> bool {
        self.members.iter().filter_map(|it| it.summary.as_ref()).any(Summary::has_changes)
    }

    /// Why a member has no result of its own. `None` if it has one, or has not ended.
    pub fn why_not(&self, member: usize) -> Option<String> {
        Some(match &self.members[member].standing {
            Standing::Unchanged => "no changes".into(),
            Standing::Skipped => "skipped".into(),
            Standing::Cancelled => "cancelled".into(),
            Standing::Failed(error) => {
                format!("failed: {}", error.message().lines().next().unwrap_or_default())
            }
            Standing::Blocked(other) => {
                let other = &self.members[*other];
                let link =
                    if self.operation == Operation::Destroy { "is read by" } else { "needs" };
                format!("stopped: it {link} {}, {}", other.name, shortfall(&other.standing))
            }
            _ => return None,
        })
    }

    /// An error unless every member has succeeded.
    pub fn check(&self) -> Result<()> {
        if let Some(refusal) = &self.refusal {
            return Err(refusal.clone());
        }
        let named = |is_meant: fn(&Standing) -> bool| {
            let members = self.order().into_iter().map(|member| &self.members[member]);
            let names: Vec<_> =
                members.filter(|it| is_meant(&it.standing)).map(|it| &*it.name).collect();
            names.join(", ")
        };
        let failed = named(|it| matches!(it, Standing::Failed(_)));
        let cancelled = named(|it| *it == Standing::Cancelled);
        let kind = if failed.is_empty() && !cancelled.is_empty() {
            ErrorKind::Cancelled
        } else {
            ErrorKind::Other
        };
        let groups = [
            ("failed", failed),
            ("cancelled", cancelled),
            ("skipped", named(|it| *it == Standing::Skipped)),
            ("stopped", named(|it| matches!(it, Standing::Blocked(_)))),
        ];
        let groups = groups.iter().filter(|(_, names)| !names.is_empty());
        let parts: Vec<_> = groups.map(|(what, names)| format!("{what}: {names}")).collect();
        if parts.is_empty() { Ok(()) } else { Err(Error::new(kind, parts.join("; "))) }
    }
}

pub(super) fn shortfall(standing: &Standing) -> &'static str {
    match standing {
        Standing::Partial => "where a step was left out",
        Standing::Skipped => "which was skipped",
        Standing::Blocked(_) => "which was stopped",
        Standing::Cancelled => "which was cancelled",
        _ => "which failed",
    }
}

/// Each member after those that it needs, except where they form a cycle.
pub(crate) fn upstream_first(needs: &[BTreeSet<usize>]) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = vec![false; needs.len()];
    for start in 0..needs.len() {
        let mut path = vec![start];
        if std::mem::replace(&mut seen[start], true) {
            continue;
        }
        while let Some(&member) = path.last() {
            match needs[member].iter().find(|need| !seen[**need]) {
                Some(&need) => {
                    seen[need] = true;
                    path.push(need);
                }
                None => order.extend(path.pop()),
            }
        }
    }
    order
}
