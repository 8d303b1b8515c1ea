//! Someone else's lock: whether its holder lives, and breaking it.

use std::mem::discriminant;

use super::Trouble;
use crate::automation::{Liveness, LockHolder, Recovered};
use crate::console::dialogs::{Question, Reader};
use crate::console::intent::Intent;
use crate::console::message::ViewMessage;
use crate::console::stack::view::{Context, Shared};
use crate::console::widgets::{Prose, words};

/// Locks come first among the troubles.
pub fn holders(troubles: &[Trouble]) -> impl Iterator<Item = &LockHolder> {
    troubles.iter().map_while(|trouble| match trouble {
        Trouble::Lock(holder) => Some(holder),
        _ => None,
    })
}

pub fn is_held(troubles: &[Trouble]) -> bool {
    holders(troubles).next().is_some()
}

/// Whether someone else's run is known to be under way.
pub fn is_live(troubles: &[Trouble]) -> bool {
    holders(troubles).any(|holder| holder.liveness == Liveness::Alive)
}

pub fn who(holder: &LockHolder) -> String {
    LockHolder { since: None, liveness: Liveness::Unknown, ..holder.clone() }.to_string()
}

/// The lock in two words, and their role.
pub fn condition(holder: &LockHolder) -> (&'static str, &'static str) {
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

pub fn unlock_question(stack: &Shared) -> Question {
    let holders: Vec<_> = holders(stack.stored.troubles()).cloned().collect();
    let mut body = Prose::default();
    for holder in &holders {
        body.gap().say(format!("The lock is held by {}.", who(holder)), "text");
        body.say(sign_of_life(holder), condition(holder).1);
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
    if may_live { question.confirmed_by_typing(stack.info.name()) } else { question }
}

pub fn unlocked(recovered: &Recovered, cx: &mut Context) {
    let mut body = Prose::of("✓ The stack is unlocked.", "success");
    for note in recovered.notes.iter().chain(&recovered.remarks) {
        let note = cx.stack.info.advice.apply(&cx.stack.masked(note));
        cx.log("warning", &note);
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
        let lost = "A run made objects that the state lacks. These commands adopt them, in order:";
        body.gap().item(("⚠ ", "warning"), lost, "warning");
    }
    for adoption in &recovered.adoptions {
        let command = cx.stack.masked(&adoption.command());
        cx.log("warning", &command);
        body.gap().item(("  ", "text"), command, "text");
    }
    if !recovered.pending.is_empty() {
        let count = words::count(recovered.pending.len(), "operation");
        body.gap().say(format!("{count} had not finished. Settle each one here."), "warning");
    }
    cx.open(Reader::new("Unlocked", body));
    cx.post(ViewMessage::StateChanged);
    cx.request(Intent::PreviewAfresh);
}
