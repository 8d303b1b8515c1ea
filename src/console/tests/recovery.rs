//! Someone else's lock.

use std::time::Duration;

use super::shop::{self, step};
use super::*;
use crate::automation::{Edit, Liveness};
use crate::console::stack::recovery::Trouble;
use crate::model::{ErrorKind, PendingKind, PendingOperation};

fn holder(liveness: Liveness) -> LockHolder {
    LockHolder { user: "deploy".into(), host: "ci-7".into(), liveness, ..Default::default() }
}

/// Refused by a run that was creating the cache.
fn locked_out(liveness: Liveness) -> Rig {
    let mut state = shop::state();
    let resource = step("cache").new.clone().unwrap();
    state.pending_operations.push(PendingOperation { resource, kind: PendingKind::Creating });
    let mut rig = Rig::new(false);
    rig.store(state, vec![holder(liveness)]);
    rig.end(Plan::default(), Some(Error::new(ErrorKind::Locked, "locked"))).screen();
    rig
}

#[test]
fn only_a_holder_that_is_known_to_be_dead_is_unlocked_by_a_plain_yes() {
    let silent = Liveness::Silent(Duration::from_secs(300));
    for (liveness, row, unlocks) in [
        (Liveness::Alive, "live lock", 0),
        (silent, "silent lock", 0),
        (Liveness::Unknown, "has no heartbeat", 0),
        (Liveness::Gone, "dead lock", 1),
    ] {
        let mut rig = locked_out(liveness);
        rig.shows(row).keys("U y");
        assert_eq!(rig.count(|effect| matches!(effect, StackEffect::Unlock(_))), unlocks, "{row}");
    }
}

#[test]
fn a_lock_that_cannot_be_read_is_not_said_to_be_absent() {
    let mut rig = Rig::reviewing();
    rig.keys("7").shows("No lock");
    let denied = Err(Error::other("access denied"));
    let stored = Stored::new(shop::state(), Ok(shop::config()), denied, &Scrubber::default());
    rig.tell(StackMessage::Stored(Ok(stored.into()))).shows("Cannot read the lock: access denied");
    assert!(!rig.screen().contains("No lock"));
}

#[test]
fn what_a_live_run_is_doing_is_not_offered_for_clearing() {
    let mut rig = locked_out(Liveness::Alive);
    rig.keys("j X I").shows("The run that holds the lock is creating it");
    assert!(!rig.app.has_dialog());
    assert_eq!(rig.count(|effect| matches!(effect, StackEffect::PreviewEdit(_))), 0);
}

#[test]
fn a_lock_is_watched_only_while_it_is_shown_and_its_release_starts_the_preview() {
    let watches = |effect: &StackEffect| matches!(effect, StackEffect::WatchLock);
    let mut rig = locked_out(Liveness::Alive);
    let refused = rig.run().0;
    rig.keys("r").store(shop::state(), vec![holder(Liveness::Alive)]).screen();
    rig.keys("2").tell(ViewMessage::Holders(Some(vec![holder(Liveness::Alive)]))).screen();
    assert_eq!((rig.count(watches), rig.run().0), (1, refused));
    rig.keys("7").tell(ViewMessage::Holders(Some(Vec::new()))).shows("Previewing");
    assert_eq!(rig.count(watches), 2);
}

#[test]
fn a_state_that_nothing_can_run_on_comes_with_the_edit_that_mends_it() {
    for (trouble, row, edit) in [
        (Trouble::Overwritten(4), "the state of version 4", Edit::Restore { version: 4 }),
        (Trouble::Foreign("it is prod's".into()), "the URNs of another stack", Edit::Repair),
    ] {
        let (mut rig, scrubber) = (Rig::new(false), Scrubber::default());
        let mut stored = Stored::new(shop::state(), Ok(shop::config()), Ok(vec![]), &scrubber);
        stored.troubles.push(trouble);
        rig.tell(StackMessage::Stored(Ok(stored.into())));
        rig.end(Plan::default(), Some(Error::new(ErrorKind::InvalidState, "refused"))).screen();
        rig.shows(row).keys("R");
        assert!(rig.asked().any(|it| matches!(it, StackEffect::PreviewEdit(e) if *e == edit)));
    }
}
