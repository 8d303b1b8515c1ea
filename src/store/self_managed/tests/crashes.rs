//! A crash or a failure at every single write of a run, and of the recovery that follows.

use std::sync::Mutex;

use super::*;
use crate::model::ErrorKind;
use crate::store::Verdict;

const NAMES: [&str; 8] = ["a", "b", "c", "d", "e", "f", "g", "h"];

type Cloud = Arc<Mutex<Vec<&'static str>>>;

fn stores() -> [Memory; 2] {
    [Memory::default(), Memory::like_a_disk()]
}

/// A stack so small that the checkpoint is rewritten during the run.
async fn small(store: Memory) -> World {
    let world = World::on(store).await;
    world.backend.create(&dev(), None).await.unwrap();
    world
}

async fn deploy(world: &World, cloud: &Cloud) -> Result<()> {
    let mut run = world.run().await?;
    for name in NAMES {
        if run.intend(name).await.is_err() {
            break;
        }
        cloud.lock().unwrap().push(name);
        if run.complete(name).await.is_err() {
            break;
        }
    }
    run.finish().await
}

/// Recovers, and checks that the stack is then usable and as readers saw it before.
async fn recovered(world: &World) -> Snapshot {
    let recovery = world.backend.recover(&dev()).await.unwrap();
    assert_eq!(recovery.warnings, [""; 0]);
    assert_eq!(world.keys("/runs/"), [""; 0]);
    assert_eq!(world.keys("/kept/"), [""; 0]);
    assert_eq!(world.keys("/locks/"), [""; 0]);
    assert!(world.machine.contents().is_empty());
    assert!(!world.text(CHECKPOINT).contains("plumb cancel"));
    world.state().await
}

fn assert_accounts_for(state: &Snapshot, cloud: &[&str]) {
    let (recorded, unsure) = (names(&state.resources), pending(&state.pending_operations));
    assert!(cloud.starts_with(&recorded), "{recorded:?} is more than {cloud:?}");
    assert!(
        cloud[recorded.len()..].iter().all(|name| unsure.contains(name)),
        "{cloud:?} {state:?}"
    );
}

fn copies_after_each_write(store: &Memory, cloud: &Cloud) -> Arc<Mutex<Vec<(Memory, usize)>>> {
    let (copies, cloud) = (Arc::new(Mutex::new(Vec::new())), cloud.clone());
    let shared = copies.clone();
    store.on_write(move |_, after| {
        shared.lock().unwrap().push((after, cloud.lock().unwrap().len()));
        Verdict::Succeed
    });
    copies
}

#[tokio::test]
async fn a_crash_after_any_write_of_a_run_or_its_recovery_loses_nothing() {
    for store in stores() {
        let (world, cloud) = (small(store).await, Cloud::default());
        let crashes = copies_after_each_write(&world.store, &cloud);
        deploy(&world, &cloud).await.unwrap();
        let crashes = crashes.lock().unwrap().clone();
        let mut checkpoints: Vec<_> =
            crashes.iter().map(|(left, _)| left.contents()[CHECKPOINT].clone()).collect();
        checkpoints.dedup();
        assert!(checkpoints.len() > 3, "the checkpoint was never rewritten during the run");

        for (left, created) in crashes {
            let world = World::on(left).await;
            let seen = world.state().await;
            assert_accounts_for(&seen, &NAMES[..created]);
            let second_crashes = copies_after_each_write(&world.store, &cloud);
            assert_eq!(recovered(&world).await, seen);
            let second_crashes = second_crashes.lock().unwrap().clone();
            for (left, _) in second_crashes {
                assert_eq!(recovered(&World::on(left).await).await, seen);
            }
        }
    }
}

#[tokio::test]
async fn a_store_that_fails_at_any_write_for_a_moment_or_for_good_loses_no_outcome() {
    let verdicts = [Verdict::Fail, Verdict::LoseAnswer, Verdict::Tear];
    for (verdict, length) in verdicts.into_iter().flat_map(|v| [(v, 1), (v, 2), (v, 1000)]) {
        for (first, store) in (0..60).flat_map(|first| stores().map(|store| (first, store))) {
            let (world, cloud) = (small(store).await, Cloud::default());
            let mut writes = 0..;
            world.store.on_write(move |_, _| match writes.next() {
                Some(write) if (first..first + length).contains(&write) => verdict,
                _ => Verdict::Succeed,
            });
            deploy(&world, &cloud).await.ok();
            world.store.on_write(|_, _| Verdict::Succeed);
            let state = recovered(&world).await;
            let created = cloud.lock().unwrap().clone();
            assert_eq!(names(&state.resources), created, "{verdict:?} x{length} from {first}");
        }
    }
}

#[tokio::test]
async fn writers_refuse_until_a_journal_is_folded_in_even_without_a_lock() {
    let world = World::new(Memory::default()).await;
    let mut run = world.run().await.unwrap();
    run.create("a").await;
    run.intend("b").await.unwrap();
    world.delete_locks().await;

    let error = world.run().await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Locked);
    assert!(error.message().starts_with("the stack is currently locked by"), "{error}");
    assert!(error.hint().unwrap().contains("`plumb cancel`"));
    assert!(world.text(CHECKPOINT).contains("run `plumb cancel` first"));

    let recovery = world.backend.recover(&dev()).await.unwrap();
    assert!(recovery.folded);
    assert_eq!(pending(&recovery.in_flight), ["b"]);
    let history = world.backend.history(&dev(), None).await.unwrap();
    assert_eq!(history.iter().map(|update| &update.result).collect::<Vec<_>>(), ["failed"]);
    assert_eq!(names(&world.run().await.unwrap().state.to_snapshot().resources), ["a"]);
}

#[tokio::test]
async fn outcomes_wait_on_this_machine_while_the_store_is_down() {
    let world = World::new(Memory::default()).await;
    let mut run = world.run().await.unwrap();
    run.intend("a").await.unwrap();
    world.store.on_write(|_, _| Verdict::Fail);
    run.complete("a").await.unwrap_err();
    let error = run.finish().await.unwrap_err();
    let (place, rescue) = world.machine.contents().pop_first().unwrap();
    assert!(error.hint().unwrap().contains(&place), "{error:?}");
    assert_eq!(names(&crate::store::import(&rescue).unwrap().resources), ["a"]);
    assert_eq!(world.keys("/locks/").len(), 1);
}

#[tokio::test]
async fn when_nothing_can_be_written_the_error_lists_what_was_created() {
    let world = World::new(Memory::like_a_disk()).await;
    let mut run = world.run().await.unwrap();
    run.intend("a").await.unwrap();
    world.store.on_write(|_, _| Verdict::Fail);
    world.machine.on_write(|_, _| Verdict::Fail);
    run.complete("a").await.unwrap_err();
    let error = run.finish().await.unwrap_err();
    assert!(error.hint().unwrap().ends_with("::yard:index:Crate::a  a"), "{error:?}");
}

#[tokio::test]
async fn what_is_written_grows_with_the_work_and_not_with_the_stack() {
    let world = small(Memory::default()).await;
    let written = Arc::new(Mutex::new(0));
    let count = written.clone();
    world.store.on_write(move |key, after| {
        if key == CHECKPOINT || key.ends_with(".journal") {
            *count.lock().unwrap() += after.contents().get(key).map_or(0, |bytes| bytes.len());
        }
        Verdict::Succeed
    });
    let mut costs = Vec::new();
    for (batch, size) in [("few", 50), ("many", 400)] {
        let mut run = world.run().await.unwrap();
        for index in 0..size {
            run.create(&format!("{batch}{index}")).await;
        }
        run.finish().await.unwrap();
        costs.push(std::mem::take(&mut *written.lock().unwrap()) / size);
    }
    assert!(costs[1] < 2 * costs[0], "bytes for each create: {costs:?}");
}

#[tokio::test]
async fn a_run_that_changes_nothing_writes_no_journal() {
    let world = World::new(Memory::default()).await;
    world.store.on_write(|key, _| match key.contains("/runs/") {
        true => Verdict::Fail,
        false => Verdict::Succeed,
    });
    world.run().await.unwrap().finish().await.unwrap();
}
