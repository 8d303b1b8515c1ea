//! Keeps count of a program's calls, to tell a program that finished from one that merely stopped.
//!
//! Whatever a program has not declared by its end is deleted, and an exit code of zero does not
//! show that it declared everything.

use std::collections::HashSet;
use std::net::SocketAddr;

use tokio::sync::watch;

use crate::model::{Diagnostic, Error, ErrorKind, Result, Severity};

/// A run that fails thousands of calls fails them for a few reasons.
const REMEMBERED_FAILURES: usize = 64;

#[derive(Default)]
pub(crate) struct CallTracker(watch::Sender<Record>);

#[derive(Default)]
struct Record {
    open_calls: usize,
    /// The caller hung up before a call was answered.
    dropped: bool,
    /// The last thing that every SDK registers of its own accord.
    stack_outputs: bool,
    signalled: bool,
    /// The connections whose SDK is recent enough to ask for the deployment's info.
    recent_peers: HashSet<Option<SocketAddr>>,
    /// The connections whose SDK knows resource hooks, which came with the signal.
    signalling_peers: HashSet<Option<SocketAddr>>,
    program_peer: Option<SocketAddr>,
    logged_error: bool,
    /// Errors that were answered to a call, and that the engine has reported.
    failures: HashSet<String>,
}

/// A call that counts as dropped unless it is answered.
pub(super) struct OpenCall<'a> {
    tracker: &'a CallTracker,
    answered: bool,
}

impl OpenCall<'_> {
    pub fn answer(mut self) {
        self.answered = true;
    }
}

impl Drop for OpenCall<'_> {
    fn drop(&mut self) {
        self.tracker.0.send_modify(|record| {
            record.open_calls -= 1;
            record.dropped |= !self.answered;
        });
    }
}

impl CallTracker {
    pub(super) fn open_call(&self) -> OpenCall<'_> {
        self.0.send_modify(|record| record.open_calls += 1);
        OpenCall { tracker: self, answered: false }
    }

    pub(super) fn note_recent(&self, peer: Option<SocketAddr>) {
        self.0.send_modify(|record| {
            record.recent_peers.insert(peer);
        });
    }

    pub(super) fn note_signalling(&self, peer: Option<SocketAddr>) {
        self.0.send_modify(|record| {
            record.signalling_peers.insert(peer);
        });
    }

    pub(super) fn note_logged_error(&self) {
        self.0.send_modify(|record| record.logged_error = true);
    }

    pub fn has_logged_error(&self) -> bool {
        self.0.borrow().logged_error
    }

    pub(super) fn is_recent(&self, peer: Option<SocketAddr>) -> bool {
        self.0.borrow().recent_peers.contains(&peer)
    }

    pub(super) fn note_stack_outputs(&self, peer: Option<SocketAddr>) {
        self.0.send_modify(|record| {
            record.stack_outputs = true;
            record.program_peer = peer;
        });
    }

    pub(super) fn note_signal(&self) {
        self.0.send_modify(|record| record.signalled = true);
    }

    pub(super) fn note_failure(&self, error: &Error) {
        self.0.send_modify(|record| {
            if record.failures.len() < REMEMBERED_FAILURES {
                record.failures.insert(error.message().to_owned());
            }
        });
    }

    /// Whether this is the program's traceback for an error that the engine has reported already.
    pub(super) fn is_echo(&self, diagnostic: &Diagnostic) -> bool {
        let quoted = |failure: &String| !failure.is_empty() && diagnostic.message.contains(failure);
        diagnostic.severity == Severity::Error && self.0.borrow().failures.iter().any(quoted)
    }

    /// Whether the program's SDK is known to signal the end of a program, and has not.
    pub fn is_signal_missing(&self) -> bool {
        let record = self.0.borrow();
        !record.signalled && record.signalling_peers.contains(&record.program_peer)
    }

    pub fn has_signalled(&self) -> bool {
        self.0.borrow().signalled
    }

    /// For a program that claims to be done: waits for its calls, and checks that none is missing.
    pub async fn confirm_complete(&self) -> Result<()> {
        let mut changes = self.0.subscribe();
        let record =
            changes.wait_for(|record| record.open_calls == 0).await.map_err(Error::other)?;
        let missing = if record.dropped {
            "one of its calls to plumb broke off"
        } else if !record.stack_outputs {
            "it never finished declaring its stack"
        } else {
            return Ok(());
        };
        drop(record);
        Err(self.mark_if_reported(ended_early(missing)))
    }

    /// A program that was answered with an error fails because of it, and that is no news.
    pub fn mark_if_reported(&self, error: Error) -> Error {
        if self.0.borrow().failures.is_empty() {
            error
        } else {
            Error::new(ErrorKind::Reported, error)
        }
    }
}

pub(crate) fn ended_early(why: &str) -> Error {
    Error::other(format!("the program ended early: {why}")).with_hint(
        "no undeclared resource was deleted, since the program may have had more to declare; let \
         it run to its end rather than exit",
    )
}

/// For an update that would delete, after a program whose end cannot be told from an early exit.
pub(crate) fn unproven_end(why: &str, remedy: &str) -> Error {
    Error::other(format!(
        "no undeclared resource is deleted, since the program may have ended early: {why}"
    ))
    .with_hint(format!("{remedy}, or delete with `plumb destroy --target URN`"))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[tokio::test]
    async fn a_dropped_call_is_never_a_clean_end() {
        let tracker = CallTracker::default();
        tracker.open_call().answer();
        assert!(tracker.confirm_complete().await.is_err());
        tracker.note_stack_outputs(None);
        assert_eq!(tracker.confirm_complete().await, Ok(()));

        let call = tracker.open_call();
        let (verdict, ()) = tokio::join!(tracker.confirm_complete(), async { drop(call) });
        assert_eq!(verdict, Err(ended_early("one of its calls to plumb broke off")));
    }
}
