//! Journals that are not as a run left them, and the pinned format.

use super::*;
use crate::store::Recovery;
use crate::store::format::sha256;

/// Creates `a`, `b` and `c`, and dies creating `d`. The records are: the start, the intent for `a`,
/// the checkpoint, and then outcomes and intents in turn.
async fn interrupted(store: Memory) -> World {
    let world = World::new(store).await;
    let mut run = world.run().await.unwrap();
    for name in ["a", "b", "c"] {
        run.create(name).await;
    }
    run.intend("d").await.unwrap();
    world
}

async fn recover_after(edit: impl Fn(String) -> String) -> (World, Recovery) {
    let world = interrupted(Memory::like_a_disk()).await;
    let key = &world.keys(".journal")[0];
    world.put(key, &edit(world.text(key))).await;
    let recovery = world.backend.recover(&dev()).await.unwrap();
    (world, recovery)
}

#[tokio::test]
async fn a_torn_last_record_is_dropped() {
    let (world, recovery) = recover_after(|text| text[..text.len() - 20].into()).await;
    assert_eq!((recovery.warnings, recovery.in_flight), (vec![], vec![]));
    assert_eq!(names(&world.state().await.resources), ["a", "b", "c"]);
}

#[tokio::test]
async fn nothing_past_damage_is_applied_and_its_creates_stay_pending() {
    let (world, recovery) = recover_after(|text| text.replace(r#""id":"b""#, r#""id":"x""#)).await;
    assert!(recovery.warnings[0].contains("damaged (line 6 of"), "{recovery:?}");
    assert_eq!(names(&recovery.unrecorded), ["c"]);
    let state = world.state().await;
    assert_eq!(names(&state.resources), ["a"]);
    assert_eq!(pending(&state.pending_operations), ["c", "b", "d"]);
    assert_eq!(world.keys("/kept/").len(), 2);
}

#[tokio::test]
async fn damage_to_any_one_byte_is_reported_and_loses_track_of_nothing_that_was_created() {
    let pristine = interrupted(Memory::like_a_disk()).await;
    let key = &pristine.keys(".journal")[0];
    let text = pristine.text(key);
    let line_ends = text.trim_end().match_indices('\n').map(|(position, _)| position);
    for position in (0..text.len() - 1).step_by(23).chain(line_ends) {
        let world = World::on(pristine.store.fork()).await;
        let mut bytes = text.clone().into_bytes();
        bytes[position] ^= 0x40;
        world.store.put(key, bytes.into()).await.unwrap();
        let warnings = world.backend.load(&dev()).await.unwrap().warnings;
        assert!(warnings[0].contains("is damaged"), "{position}: {warnings:?}");
        let recovery = world.backend.recover(&dev()).await.unwrap();
        assert!(recovery.warnings[0].contains("is damaged"), "{position}: {recovery:?}");
        let state = world.state().await;
        let known = [names(&state.resources), pending(&state.pending_operations)].concat();
        // A damaged line end takes two records with it, and they may be all there was of one.
        let lost = ["a", "b", "c"].iter().filter(|name| !known.contains(name)).count();
        assert!(lost <= usize::from(text.as_bytes()[position] == b'\n'), "{position}: {known:?}");
    }
}

#[tokio::test]
async fn a_missing_segment_is_damage() {
    let world = interrupted(Memory::default()).await;
    world.store.delete_one(&world.keys(".journal")[2]).await.unwrap();
    let recovery = world.backend.recover(&dev()).await.unwrap();
    assert!(recovery.warnings[0].contains("record 5 is missing"), "{recovery:?}");
    assert_eq!(names(&recovery.unrecorded), ["b", "c"]);
}

#[tokio::test]
async fn a_checkpoint_that_moved_on_is_kept_and_so_is_the_journal() {
    let world = interrupted(Memory::default()).await;
    let segments = world.keys(".journal").len();
    // Pulumi keeps pending creates, and so the marker.
    let mut moved: serde_json::Value = serde_json::from_str(&world.text(CHECKPOINT)).unwrap();
    moved["checkpoint"]["latest"]["resources"] = serde_json::json!([thing("b", "b")]);
    world.put(CHECKPOINT, &moved.to_string()).await;

    let seen = world.backend.load(&dev()).await.unwrap();
    assert_eq!(pending(&seen.snapshot.pending_operations), ["a"]);
    assert!(seen.warnings[0].contains("lacks the work of an interrupted run"));

    let recovery = world.backend.recover(&dev()).await.unwrap();
    assert!(!recovery.folded);
    assert!(recovery.warnings[0].contains(".pulumi/plumb/kept/shop/dev"), "{recovery:?}");
    assert_eq!(
        (names(&recovery.unrecorded), pending(&recovery.in_flight)),
        (vec!["a", "c"], vec!["d"])
    );
    assert_eq!(world.state().await, seen.snapshot);
    assert_eq!(world.keys("/kept/").len(), segments + 1);
    assert!(!world.text(CHECKPOINT).contains("plumb cancel"));
}

#[tokio::test]
async fn the_old_checkpoint_put_back_does_not_hide_the_journal() {
    let world = interrupted(Memory::default()).await;
    world.put(CHECKPOINT, &world.text(&format!("{CHECKPOINT}.bak"))).await;
    let recovery = world.backend.recover(&dev()).await.unwrap();
    assert_eq!(names(&recovery.unrecorded), ["a", "b", "c"]);
}

#[tokio::test]
async fn a_journal_of_a_newer_plumb_is_left_alone() {
    let world = interrupted(Memory::like_a_disk()).await;
    let (key, body) = (&world.keys(".journal")[0], "v2 1 {}");
    world.put(key, &format!("{} {body}\n", &sha256(body.as_bytes())[..16])).await;
    let error = world.backend.recover(&dev()).await.unwrap_err();
    assert!(error.message().contains("a format that this plumb does not know"), "{error}");
    assert_eq!((world.keys(".journal").len(), world.keys("/locks/").len()), (1, 1));
}

#[tokio::test]
async fn a_journal_in_the_first_format_still_folds() {
    let world = World::on(Memory::default()).await;
    let journal = include_str!("../../../../tests/fixtures/store/journal-v1.txt");
    let checkpoint = include_str!("../../../../tests/fixtures/store/journal-v1-checkpoint.json");
    world.put(CHECKPOINT, checkpoint).await;
    world.put(".pulumi/plumb/runs/shop/dev/1772366400-0a1b2c3d.00000001.journal", journal).await;
    let recovery = world.backend.recover(&dev()).await.unwrap();
    assert_eq!((recovery.warnings, pending(&recovery.in_flight)), (vec![], vec!["c"]));
    assert_eq!(names(&world.state().await.resources), ["a", "b"]);
    assert_eq!(world.backend.history(&dev(), None).await.unwrap()[0].message, "golden");
}
