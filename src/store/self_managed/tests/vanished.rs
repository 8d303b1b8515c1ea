//! A stack that vanishes under a run, and a recovery or a release that fails halfway.

use std::sync::atomic::{AtomicUsize, Ordering};

use super::*;
use crate::model::{ErrorKind, Operation, SecretsProvider};
use crate::store::{Recovery, Removal, Verdict};

fn key() -> Option<SecretsProvider> {
    Some(SecretsProvider { kind: "passphrase".into(), state: serde_json::json!({"salt": "ours"}) })
}

/// An update has created `old`. The next has created `a`, and is creating `b`.
async fn under_way(store: Memory) -> (World, Run) {
    let world = World::new(store).await;
    let mut first = world.run().await.unwrap();
    first.state.header.secrets_providers = key();
    first.create("old").await;
    first.finish().await.unwrap();
    let mut run = world.run().await.unwrap();
    run.create("a").await;
    run.intend("b").await.unwrap();
    (world, run)
}

async fn end_badly(mut run: Run) {
    run.complete("b").await.ok();
    let error = run.finish().await.unwrap_err();
    assert!(error.hint().unwrap().contains("`plumb cancel"), "{error:?}");
}

async fn remove(world: &World, part: &str) {
    world.store.delete(&world.keys(part)).await.unwrap();
}

async fn remove_stack(world: &World) {
    world.backend.recover(&dev()).await.unwrap();
    world.backend.remove(&dev(), Removal { force: true, backups: true }).await.unwrap();
    world.backend.clear_remains(&dev(), true).await.unwrap();
}

/// Fails the recovery at each write in turn, and then runs it again.
async fn after_each_failure(world: &World) -> Vec<(World, Recovery)> {
    let mut endings = Vec::new();
    for failing in 0.. {
        let (store, machine) = (world.store.fork(), world.machine.fork());
        let world = World { backend: store.backend(&machine).await, store, machine };
        let writes = Arc::new(AtomicUsize::new(0));
        let count = writes.clone();
        world.store.on_write(move |_, _| {
            let write = count.fetch_add(1, Ordering::Relaxed);
            if write >= failing { Verdict::Fail } else { Verdict::Succeed }
        });
        let first = world.backend.recover(&dev()).await;
        world.store.on_write(|_, _| Verdict::Succeed);
        if writes.load(Ordering::Relaxed) <= failing {
            endings.push((world, first.unwrap()));
            break;
        }
        let said = first.map_or_else(|error| error.message_and_hint(), |it| it.warnings.concat());
        assert!(said.contains("run `plumb cancel` again"), "{failing}: {said}");
        let second = world.backend.recover(&dev()).await.unwrap();
        assert_eq!((world.keys("/runs/"), world.keys("/locks/")), (vec![], vec![]));
        endings.push((world, second));
    }
    endings
}

#[tokio::test]
async fn a_rescue_brings_back_a_stack_however_much_of_it_has_vanished() {
    for part in [".pulumi", CHECKPOINT, "shop/dev", "/stacks/", "/runs/"] {
        for store in [Memory::default(), Memory::like_a_disk()] {
            let (world, run) = under_way(store).await;
            remove(&world, part).await;
            if part == "/runs/" {
                remove(&world, CHECKPOINT).await;
            }
            end_badly(run).await;
            let refusal = world.backend.create(&dev(), None).await.unwrap_err();
            assert!(refusal.hint().unwrap().contains("`plumb cancel organization/shop/dev`"));

            for (world, recovery) in after_each_failure(&world).await {
                assert_eq!(recovery.warnings, [""; 0], "{part}");
                let state = world.state().await;
                assert_eq!(names(&state.resources), ["old", "a", "b"], "{part}");
                assert_eq!((state.secrets_providers, world.keys("meta.yaml").len()), (key(), 1));
                world.run().await.unwrap().finish().await.unwrap();
            }
        }
    }
}

#[tokio::test]
async fn a_journal_brings_back_a_stack_from_the_backup_or_the_history() {
    for part in [CHECKPOINT, "/stacks/"] {
        let (world, _killed) = under_way(Memory::default()).await;
        let backup = world.text(&format!("{CHECKPOINT}.bak"));
        remove(&world, part).await;
        if part == CHECKPOINT {
            world.put(&format!("{CHECKPOINT}.bak"), &backup).await;
            remove(&world, "/history/").await;
        }
        for (world, recovery) in after_each_failure(&world).await {
            assert_eq!(recovery.warnings, [""; 0]);
            let state = world.state().await;
            assert_eq!(names(&state.resources), ["old", "a"]);
            assert_eq!(pending(&state.pending_operations), ["b"]);
            assert_eq!(state.secrets_providers, key());
            let newest = world.backend.history(&dev(), None).await.unwrap().remove(0);
            assert_eq!(world.backend.snapshot_at(&dev(), newest.version).await.unwrap(), state);
        }
    }
}

#[tokio::test]
async fn a_journal_without_the_state_before_it_is_offered_for_import() {
    let (world, _killed) = under_way(Memory::default()).await;
    remove(&world, "/stacks/").await;
    remove(&world, "/history/").await;
    for (world, recovery) in after_each_failure(&world).await {
        assert_eq!(names(&recovery.unrecorded), ["a"]);
        let state = world.state().await;
        assert_eq!((state.resources, state.secrets_providers), (vec![], key()));
    }
}

#[tokio::test]
async fn a_stack_made_anew_is_filled_only_while_nobody_has_used_it() {
    let (world, run) = under_way(Memory::default()).await;
    remove_stack(&world).await;
    world.backend.create(&dev(), None).await.unwrap();
    end_badly(run).await;
    assert!(world.backend.recover(&dev()).await.unwrap().restored);
    assert_eq!(names(&world.state().await.resources), ["old", "a", "b"]);

    let (world, run) = under_way(Memory::default()).await;
    remove_stack(&world).await;
    let mut theirs = holding(&["theirs"]);
    let root =
        Resource { created: Some(jiff::Timestamp::now()), ..Resource::new(dev().root_urn()) };
    theirs.resources.insert(0, root.into());
    world.backend.create(&dev(), Some(&theirs)).await.unwrap();
    end_badly(run).await;
    for (world, recovery) in after_each_failure(&world).await {
        assert_eq!(names(&recovery.unrecorded), ["old", "a", "b"]);
        assert_eq!(world.state().await.resources, theirs.resources);
    }
}

#[tokio::test]
async fn a_stack_that_was_destroyed_does_not_come_back() {
    let (world, run) = under_way(Memory::default()).await;
    world.backend.recover(&dev()).await.unwrap();
    let operation = Some(Operation::Destroy);
    let request = LeaseRequest { operation, ..LeaseRequest::default() };
    let (lease, _) = world.backend.lease(&dev(), request).await.unwrap();
    Run { lease, state: Instances::default(), next: 0 }.finish().await.unwrap();
    end_badly(run).await;
    assert!(!world.backend.recover(&dev()).await.unwrap().folded);
    assert_eq!(world.state().await.resources, []);
}

#[tokio::test]
async fn a_release_says_what_is_left_and_unlocks_if_it_can() {
    for (failing, kind, left) in [
        ("/history/", ErrorKind::Applied, "history"),
        ("/backups/", ErrorKind::Applied, "backup"),
        (".journal", ErrorKind::Locked, "journal is still there"),
        ("/locks/", ErrorKind::Locked, "still locked"),
    ] {
        let (world, mut run) = under_way(Memory::default()).await;
        run.complete("b").await.unwrap();
        world.store.on_write(move |key, after| {
            let is_added = failing == ".journal" && after.contents().contains_key(key);
            if key.contains(failing) && !is_added { Verdict::Fail } else { Verdict::Succeed }
        });
        run.lease.commit(&run.state.to_snapshot()).await.unwrap();
        let outcome =
            Outcome { result: RunResult::Succeeded, changes: Default::default(), amended: 0 };
        let error = run.lease.release(Some(outcome)).await.unwrap_err();
        assert_eq!((error.kind(), error.message().contains(left)), (kind, true), "{error}");
        assert_eq!(world.keys("/locks/").is_empty(), failing != "/locks/");

        world.store.on_write(|_, _| Verdict::Succeed);
        assert_eq!(error.hint().unwrap().contains("`plumb cancel`"), kind == ErrorKind::Locked);
        if kind == ErrorKind::Locked {
            world.backend.recover(&dev()).await.unwrap();
            assert_eq!(world.backend.history(&dev(), None).await.unwrap().len(), 2);
        }
        let state = world.run().await.unwrap().state.to_snapshot();
        assert_eq!(names(&state.resources), ["old", "a", "b"]);
    }
}

#[tokio::test]
async fn a_history_that_cannot_be_written_does_not_stop_a_recovery() {
    let (world, _killed) = under_way(Memory::default()).await;
    world.store.on_write(
        |key, _| {
            if key.contains("/history/") { Verdict::Fail } else { Verdict::Succeed }
        },
    );
    let recovery = world.backend.recover(&dev()).await.unwrap();
    assert!(recovery.remarks[0].starts_with("the run's work is saved, but"), "{recovery:?}");
    assert_eq!(names(&world.run().await.unwrap().state.to_snapshot().resources), ["old", "a"]);
}
