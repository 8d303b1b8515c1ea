//! Locks, and a holder that loses its own.

use std::time::Duration;

use super::*;
use crate::model::ErrorKind;
use crate::store::{Liveness, Verdict};

const PULUMI_LOCK: &str = ".pulumi/locks/organization/shop/dev/0.json";

#[tokio::test]
async fn a_lock_of_pulumis_is_honoured_even_if_it_does_not_parse() {
    let world = World::new(Memory::default()).await;
    let body =
        r#"{"pid":7,"username":"op","hostname":"ci","timestamp":"2026-03-01T13:00:00.5+01:00"}"#;
    world.put(PULUMI_LOCK, body).await;
    let error = world.run().await.err().unwrap();
    assert_eq!(
        error.message(),
        "the stack is currently locked by 1 lock(s):\n  op@ci (pid 7), since 2026-03-01T12:00:00Z"
    );
    assert_eq!(world.backend.holders(&dev()).await.unwrap()[0].liveness, Liveness::Unknown);
    world.put(PULUMI_LOCK, "").await;
    assert_eq!(world.run().await.err().unwrap().kind(), ErrorKind::Locked);
    assert_eq!(world.keys("/locks/"), [PULUMI_LOCK]);
}

#[tokio::test(start_paused = true)]
async fn a_lock_timeout_waits_for_a_holder_and_then_gives_up() {
    let (world, stack) = (World::new(Memory::default()).await, dev());
    let holder = world.run().await.unwrap();
    let wait = |seconds| {
        let lock_timeout = Duration::from_secs(seconds);
        world.backend.lease(&stack, LeaseRequest { lock_timeout, ..LeaseRequest::default() })
    };
    let (impatient, patient, ()) = tokio::join!(wait(10), wait(60), async {
        tokio::time::sleep(Duration::from_secs(30)).await;
        holder.finish().await.unwrap();
    });
    assert_eq!(impatient.err().unwrap().kind(), ErrorKind::Locked);
    assert!(patient.is_ok());
}

#[tokio::test]
async fn a_lock_broken_during_review_lets_nothing_be_written() {
    let world = World::new(Memory::default()).await;
    let mut run = world.run().await.unwrap();
    world.delete_locks().await;
    let before = world.store.contents();
    assert!(run.intend("a").await.unwrap_err().message().contains("broken this run's lock"));
    run.finish().await.unwrap_err();
    assert_eq!(world.store.contents(), before);
}

#[tokio::test]
async fn a_holder_that_lost_its_lock_saves_beside_the_state_not_over_it() {
    for store in [Memory::default(), Memory::like_a_disk()] {
        let world = World::new(store).await;
        let mut slow = world.run().await.unwrap();
        slow.intend("a").await.unwrap();
        world.backend.recover(&dev()).await.unwrap();
        let mut other = world.run().await.unwrap();
        other.next = 10;
        other.create("b").await;
        other.finish().await.unwrap();
        let theirs = world.text(CHECKPOINT);

        slow.complete("a").await.unwrap_err();
        slow.intend("c").await.unwrap_err();
        let error = slow.finish().await.unwrap_err();
        assert!(error.hint().unwrap().contains(&world.keys(".rescue.json")[0]), "{error:?}");
        assert_eq!(world.text(CHECKPOINT), theirs);

        let recovery = world.backend.recover(&dev()).await.unwrap();
        assert_eq!(names(&recovery.unrecorded), ["a"]);
        assert_eq!(world.text(CHECKPOINT), theirs);
    }
}

#[tokio::test]
async fn what_a_fenced_holder_knew_is_adopted_if_nobody_has_written_since() {
    let world = World::new(Memory::default()).await;
    let mut run = world.run().await.unwrap();
    run.create("a").await;
    run.intend("b").await.unwrap();
    world.delete_locks().await;
    run.intend("b").await.unwrap_err();
    run.complete("b").await.unwrap_err();
    run.finish().await.unwrap_err();
    let elsewhere = World::on(world.store.clone()).await;
    assert!(elsewhere.backend.recover(&dev()).await.unwrap().folded);
    assert_eq!(names(&elsewhere.state().await.resources), ["a", "b"]);
}

#[tokio::test]
async fn a_step_that_ends_after_its_run_was_cancelled_is_saved_by_the_next_cancel() {
    for store in [Memory::default(), Memory::like_a_disk()] {
        let world = World::new(store).await;
        let mut slow = world.run().await.unwrap();
        slow.intend("a").await.unwrap();
        assert_eq!(pending(&world.backend.recover(&dev()).await.unwrap().in_flight), ["a"]);
        slow.complete("a").await.unwrap_err();
        slow.finish().await.unwrap_err();

        let recovery = world.backend.recover(&dev()).await.unwrap();
        assert!(recovery.folded && recovery.warnings.is_empty(), "{recovery:?}");
        let state = world.state().await;
        assert_eq!(
            (names(&state.resources), pending(&state.pending_operations)),
            (vec!["a"], vec![])
        );
        assert_eq!(world.backend.snapshot_at(&dev(), 2).await.unwrap(), state);
        assert_eq!(world.keys("/runs/"), [""; 0]);
        assert_eq!(world.keys("/kept/"), [""; 0]);
    }
}

#[tokio::test]
async fn a_state_changed_in_spite_of_the_lock_is_not_written_over() {
    let world = World::new(Memory::default()).await;
    let mut run = world.run().await.unwrap();
    run.create("a").await;
    let checkpoint = serde_json::json!({"stack": "dev", "latest": holding(&["theirs"])});
    let theirs = &serde_json::json!({"version": 3, "checkpoint": checkpoint}).to_string();
    world.put(CHECKPOINT, theirs).await;
    let error = run.finish().await.unwrap_err();
    assert!(error.message().contains("changed the state during this run"), "{error}");
    assert_eq!(&world.text(CHECKPOINT), theirs);
    assert_eq!(names(&world.backend.recover(&dev()).await.unwrap().unrecorded), ["a"]);
}

#[tokio::test]
async fn a_dropped_lease_unlocks() {
    let world = World::new(Memory::default()).await;
    drop(world.run().await.unwrap());
    tokio::task::yield_now().await;
    assert_eq!(world.keys("/locks/"), [""; 0]);
}

/// A run that created `a`, and died with its last checkpoint on the way to the store.
async fn checkpoint_in_flight(world: &World) -> String {
    let mut run = world.run().await.unwrap();
    run.create("a").await;
    let (sender, in_flight) = std::sync::mpsc::channel();
    world.store.on_write(move |key, after| {
        if key != CHECKPOINT {
            return Verdict::Succeed;
        }
        sender.send(after.contents()[key].to_vec()).unwrap();
        Verdict::Fail
    });
    run.finish().await.unwrap_err();
    world.store.on_write(|_, _| Verdict::Succeed);
    String::from_utf8(in_flight.recv().unwrap()).unwrap()
}

#[tokio::test]
async fn a_late_write_over_another_runs_state_stops_all_but_a_restore() {
    let world = World::new(Memory::without_conditions()).await;
    let late = checkpoint_in_flight(&world).await;
    world.backend.recover(&dev()).await.unwrap();
    let mut other = world.run().await.unwrap();
    other.create("b").await;
    other.finish().await.unwrap();
    world.put(CHECKPOINT, &late).await;

    let offer = "`plumb state restore 2`";
    assert!(world.backend.load(&dev()).await.unwrap().warnings[0].contains(offer));
    assert!(world.backend.recover(&dev()).await.unwrap().warnings[0].contains(offer));
    assert!(world.run().await.err().unwrap().hint().unwrap().contains(offer));

    let request = LeaseRequest { overwrites: true, ..LeaseRequest::default() };
    let (lease, _) = world.backend.lease(&dev(), request).await.unwrap();
    lease.commit(&world.backend.snapshot_at(&dev(), 2).await.unwrap()).await.unwrap();
    lease.release(None).await.unwrap();
    assert_eq!(names(&world.state().await.resources), ["a", "b"]);
    assert_eq!(world.backend.overwritten_version(&dev()).await.unwrap(), None);
}

#[tokio::test]
async fn a_late_write_over_its_own_recovery_is_harmless() {
    let world = World::new(Memory::without_conditions()).await;
    let late = checkpoint_in_flight(&world).await;
    world.backend.recover(&dev()).await.unwrap();
    world.put(CHECKPOINT, &late).await;
    assert_eq!(world.backend.load(&dev()).await.unwrap().warnings, [""; 0]);
    world.run().await.unwrap().finish().await.unwrap();
}
