//! Someone else's lock: whether its holder lives, waiting for it, and breaking it.

use std::mem::discriminant;

use super::recovery::Trouble;
use crate::automation::{Liveness, LockHolder, Recovered};
use crate::console::dialogs::{Question, Reader};
use crate::console::intent::Intent;
use crate::console::message::Effect;
use crate::console::stack::review::Phase;
use crate::console::state::Console;
use crate::console::widgets::{Prose, words};
use crate::model::ErrorKind;

pub fn who(holder: &LockHolder) -> String {
    LockHolder { since: None, liveness: Liveness::Unknown, ..holder.clone() }.to_string()
}

/// The lock in two words, and their role.
pub fn standing(holder: &LockHolder) -> (&'static str, &'static str) {
    match holder.liveness {
        Liveness::Alive => ("live lock", "info"),
        Liveness::Gone => ("dead lock", "error"),
        Liveness::Silent(_) => ("silent lock", "warning"),
        Liveness::Unknown => ("lock", "warning"),
    }
}

pub fn sign_of_life(holder: &LockHolder) -> String {
    match holder.liveness {
        Liveness::Alive => "That run is still going.".into(),
        Liveness::Gone => "That process has ended, and left its lock behind.".into(),
        Liveness::Silent(time) => format!(
            "Its heartbeat stopped over {} s ago: that run is dead, or cut off from the backend.",
            time.as_secs()
        ),
        Liveness::Unknown => {
            "This lock has no heartbeat, so its run may be under way or dead.".into()
        }
    }
}

/// Whether they are the same locks in the same condition, however much time has passed.
pub fn are_alike(these: &[LockHolder], those: &[LockHolder]) -> bool {
    let key = |it: &LockHolder| (who(it), it.since, discriminant(&it.liveness));
    these.len() == those.len() && these.iter().all(|a| those.iter().any(|b| key(a) == key(b)))
}

impl Console {
    pub fn holders(&self) -> impl Iterator<Item = &LockHolder> {
        self.stored.troubles().iter().map_while(|trouble| match trouble {
            Trouble::Lock(holder) => Some(holder),
            _ => None,
        })
    }

    /// Only a lock that is on the screen is watched.
    pub fn watch_lock(&mut self) {
        if self.holders().next().is_some() && !std::mem::replace(&mut self.watches_lock, true) {
            self.ask(Effect::WatchLock);
        }
    }

    pub fn lock_watched(&mut self, holders: Option<Vec<LockHolder>>) {
        self.watches_lock = false;
        let shown: Vec<_> = self.holders().cloned().collect();
        let Some(holders) = holders.filter(|now| !shown.is_empty() && !are_alike(&shown, now))
        else {
            return;
        };
        self.stack_changed();
        if holders.is_empty()
            && let Phase::Unplanned(Some(error)) = &self.review.phase
            && error.kind() == ErrorKind::Locked
        {
            self.tell("The lock was released");
            self.preview(self.review.request.clone());
        }
    }

    pub fn propose_unlock(&mut self) {
        let holders: Vec<_> = self.holders().cloned().collect();
        let mut body = Prose::default();
        for holder in &holders {
            body.gap().say(format!("The lock is held by {}.", who(holder)), "text");
            body.say(sign_of_life(holder), standing(holder).1);
        }
        if holders.is_empty() {
            body.say("Nobody holds the lock, but a command has left its work unfinished.", "text");
        }
        let may_live = holders.iter().any(|holder| holder.liveness != Liveness::Gone);
        if may_live {
            let risk = "Go on only if that process is dead. If it is still running, two runs \
                        could write the state at once, and resources would be lost.";
            body.gap().item(("⚠ ", "warning"), risk, "warning");
        }
        let question = Question::new("Unlock the stack?", body, "unlock", Intent::Unlock(holders));
        self.open(question.proved_by(may_live.then(|| self.stack_name())));
    }

    pub fn unlocked(&mut self, recovered: &Recovered) {
        let mut body = Prose::of("✓ The stack is unlocked.", "success");
        for note in recovered.notes.iter().chain(&recovered.remarks) {
            let note = self.masked(note);
            self.log.add(self.now, "warning", "", &note);
            body.gap().say(note, "text");
        }
        if recovered.restored {
            body.say("The stack is back, with all that the interrupted run knew.", "text");
        } else if recovered.folded {
            body.say("What the interrupted run had finished is saved in the state.", "text");
        }
        if let Some(settled) = &recovered.settled {
            body.say(settled, "text");
        }
        if !recovered.adoptions.is_empty() {
            let lost =
                "A run made objects that the state lacks. These commands adopt them, in order:";
            body.gap().item(("⚠ ", "warning"), lost, "warning");
        }
        for adoption in &recovered.adoptions {
            let command = self.masked(&adoption.command());
            self.log.add(self.now, "warning", "", &command);
            body.gap().item(("  ", "text"), command, "text");
        }
        if !recovered.pending.is_empty() {
            let count = words::count(recovered.pending.len(), "operation");
            body.gap().say(format!("{count} had not finished. Settle each one here."), "warning");
        }
        self.open(Reader::new("Unlocked", body));
        self.stack_changed();
        self.preview_afresh();
    }
}
