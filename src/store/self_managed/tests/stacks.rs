//! The layout of a backend, and what is done to stacks as a whole.

use super::*;
use crate::model::ErrorKind;
use crate::store::format::Compression;
use crate::store::self_managed::{Options, SelfManagedBackend};
use crate::store::{Environments, Page, Removal, Shortcut, Tags};

async fn deploy(world: &World, name: &str) {
    let mut run = world.run().await.unwrap();
    run.create(name).await;
    run.finish().await.unwrap();
}

/// Every key, with `N` for the time in it.
fn outline(world: &World) -> Vec<String> {
    let time = regex::Regex::new(r"\d{19}").unwrap();
    world.keys("").iter().map(|key| time.replace(&key[".pulumi/".len()..], "N").into()).collect()
}

#[tokio::test]
async fn a_run_leaves_the_files_that_pulumi_would() {
    let world = World::new(Memory::like_a_disk()).await;
    let before = world.text(CHECKPOINT);
    deploy(&world, "a").await;
    assert_eq!(
        outline(&world),
        [
            "backups/shop/dev/dev.N.json",
            "history/shop/dev/dev-N.checkpoint.json",
            "history/shop/dev/dev-N.history.json",
            "meta.yaml",
            "plumb/versions/shop/dev.json",
            "stacks/shop/dev.json",
            "stacks/shop/dev.json.bak",
        ]
    );
    assert_eq!(world.text(&format!("{CHECKPOINT}.bak")), before);
}

#[tokio::test]
async fn a_change_of_compression_leaves_one_checkpoint_and_all_history() {
    let mut world = World::new(Memory::default()).await;
    let forms = [Compression::Gzip, Compression::Zstd, Compression::None];
    for (name, compression) in ["a", "b", "c"].into_iter().zip(forms) {
        let options = Options { compression, ..Options::default() };
        let (store, machine) = (Arc::new(world.store.clone()), Arc::new(world.machine.clone()));
        world.backend =
            Arc::new(SelfManagedBackend::open("".into(), store, machine, options).await.unwrap());
        deploy(&world, name).await;
        let mut checkpoints = world.keys("/stacks/");
        checkpoints.retain(|key| !key.ends_with(".bak"));
        assert_eq!(checkpoints, [format!(".pulumi/stacks/shop/dev{}", compression.extension())]);
    }
    let page = world.backend.history(&dev(), Some(Page { size: 2, number: 2 })).await.unwrap();
    assert_eq!(page.iter().map(|update| update.version).collect::<Vec<_>>(), [1]);
    assert_eq!(names(&world.backend.snapshot_at(&dev(), 2).await.unwrap().resources), ["a", "b"]);
    assert!(world.backend.snapshot_at(&dev(), 4).await.is_err());
}

async fn messages(world: &World) -> Vec<(u64, String)> {
    let history = world.backend.history(&dev(), None).await.unwrap();
    history.into_iter().rev().map(|update| (update.version, update.message)).collect()
}

async fn file_record(world: &World, time: &str, message: &str) {
    let key = format!(".pulumi/history/shop/dev/dev-{time}.history.json");
    world.put(&key, &format!(r#"{{"kind": "update", "message": "{message}"}}"#)).await;
}

#[tokio::test]
async fn a_version_keeps_its_number_whatever_the_clocks_say() {
    let world = World::new(Memory::default()).await;
    file_record(&world, "9000000000000000000", "fast").await;
    deploy(&world, "a").await;
    assert_eq!(world.keys("dev-9000000000000000001.").len(), 2, "Pulumi goes by the names");
    file_record(&world, "1000000000000000000", "slow").await;
    assert_eq!(messages(&world).await, [(1, "fast".into()), (2, "".into()), (3, "slow".into())]);
    assert_eq!(names(&world.backend.snapshot_at(&dev(), 2).await.unwrap().resources), ["a"]);
}

#[tokio::test]
async fn the_end_of_a_long_history_is_numbered_as_the_whole_is() {
    let world = World::new(Memory::default()).await;
    let time = |number: u64| (1_000_000_000_000_000_000 + 10 * number).to_string();
    for number in 1..=200 {
        file_record(&world, &time(number), &number.to_string()).await;
    }
    deploy(&world, "a").await;
    file_record(&world, &format!("{}5", &time(190)[..18]), "slow").await;
    deploy(&world, "b").await;
    let page = async |size, number| {
        let page = world.backend.history(&dev(), Some(Page { size, number })).await.unwrap();
        Vec::from_iter(page.into_iter().map(|it| format!("{} {}", it.version, it.message)))
    };
    assert_eq!(page(4, 1).await, ["203 ", "202 slow", "201 ", "200 200"]);
    assert_eq!(page(2, 101).await, ["3 3", "2 2"]);
    assert_eq!(names(&world.backend.snapshot_at(&dev(), 201).await.unwrap().resources), ["a"]);

    let recent =
        (100..=200).map(|it| format!(".pulumi/history/shop/dev/dev-{}.history.json", time(it)));
    world.store.delete(&Vec::from_iter(recent)).await.unwrap();
    assert_eq!(page(4, 1).await, ["203 ", "202 slow", "201 ", "99 99"]);
}

#[tokio::test]
async fn a_record_that_is_damaged_or_gone_hides_no_other() {
    let world = World::new(Memory::default()).await;
    for name in ["a", "b", "c"] {
        deploy(&world, name).await;
    }
    let records = world.keys(".history.json");
    world.store.delete_one(&records[0]).await.unwrap();
    world.put(&records[1], "{\"kind").await;
    let history = world.backend.history(&dev(), None).await.unwrap();
    let kinds: Vec<_> = history.iter().map(|it| (it.version, it.result.as_str())).collect();
    assert_eq!(kinds, [(3, "succeeded"), (2, "unreadable")]);
    assert!(history[1].message.contains(&records[1]), "{}", history[1].message);
    assert_eq!(names(&world.backend.snapshot_at(&dev(), 2).await.unwrap().resources), ["a", "b"]);
}

#[tokio::test]
async fn a_rename_takes_history_and_tags_along_and_overwrites_nothing() {
    let (world, prod) = (World::new(Memory::default()).await, identity("store", "prod"));
    deploy(&world, "a").await;
    let tags = Tags::from([("team".into(), "web".into())]);
    world.backend.change_tags(&dev(), &[("team".into(), Some("web".into()))].into()).await.unwrap();
    world.backend.rename(&dev(), &prod).await.unwrap();
    assert_eq!(world.backend.tags(&prod).await.unwrap(), tags);
    assert_eq!(world.backend.history(&prod, None).await.unwrap().len(), 1);
    let urn = &world.backend.load(&prod).await.unwrap().snapshot.resources[0].urn;
    assert_eq!(urn.as_str(), "urn:pulumi:prod::store::yard:index:Crate::a");
    assert_eq!(world.backend.load(&dev()).await.unwrap_err().kind(), ErrorKind::StackMissing);

    world.backend.create(&dev(), None).await.unwrap();
    let refused = world.backend.rename(&dev(), &prod).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::StackExists);
}

#[tokio::test]
async fn a_rename_neither_takes_nor_discards_the_history_of_a_stack_that_was_lost() {
    let (world, prod) = (World::new(Memory::default()).await, identity("shop", "prod"));
    deploy(&world, "a").await;
    world.put(".pulumi/history/shop/prod/prod-1.checkpoint.json", "{}").await;
    let refused = world.backend.rename(&dev(), &prod).await.unwrap_err();
    assert!(refused.message().contains("the history of an earlier stack"), "{refused}");
    assert!(world.backend.discard_copy(&dev(), &prod).await.unwrap());
    assert_eq!(world.keys("/prod/").len(), 1);
}

#[tokio::test]
async fn a_copy_that_has_changed_since_is_not_discarded() {
    let (world, prod) = (World::new(Memory::default()).await, identity("shop", "prod"));
    world.backend.create(&prod, Some(&holding(&["theirs"]))).await.unwrap();
    assert!(!world.backend.discard_copy(&dev(), &prod).await.unwrap());
    assert!(world.backend.exists(&prod).await.unwrap());
}

#[tokio::test]
async fn removal_needs_force_and_leaves_backups() {
    let world = World::new(Memory::default()).await;
    deploy(&world, "a").await;
    let refused = world.backend.remove(&dev(), Removal::default()).await.unwrap_err();
    assert!(refused.message().contains("still has resources"));
    world.backend.remove(&dev(), Removal { force: true, backups: false }).await.unwrap();
    world.backend.clear_remains(&dev(), false).await.unwrap();
    let left = ["backups/shop/dev/dev.N.json", "meta.yaml", "stacks/shop/dev.json.bak"];
    assert_eq!(outline(&world), left);
}

#[tokio::test]
async fn a_create_that_only_the_journal_has_stops_a_removal_before_and_after_recovery() {
    let world = World::new(Memory::default()).await;
    let mut run = world.run().await.unwrap();
    run.intend("a").await.unwrap();
    drop(run);
    world.delete_locks().await;
    let refused = world.backend.remove(&dev(), Removal::default()).await.unwrap_err();
    assert_eq!(refused.kind(), ErrorKind::Locked);
    world.backend.recover(&dev()).await.unwrap();
    let refused = world.backend.remove(&dev(), Removal::default()).await.unwrap_err();
    assert!(refused.message().contains("has pending creates"), "{refused}");
}

#[tokio::test]
async fn a_newer_format_is_not_leased_for_overwriting() {
    let world = World::new(Memory::default()).await;
    world.put(CHECKPOINT, r#"{"version": 5}"#).await;
    let request = LeaseRequest { overwrites: true, ..LeaseRequest::default() };
    let refused = world.backend.lease(&dev(), request).await.err().unwrap();
    assert_eq!(refused.kind(), ErrorKind::NewerFormat);
}

#[tokio::test]
async fn a_broken_checkpoint_is_listed_and_can_only_be_overwritten() {
    let world = World::new(Memory::default()).await;
    world.put(CHECKPOINT, "{\"version\": 3, \"check").await;
    assert_eq!(world.backend.list(None).await.unwrap()[0].resource_count, None);
    let error = world.run().await.err().unwrap();
    assert!(error.message().starts_with(&format!("cannot read the state in {CHECKPOINT}")));

    let request = LeaseRequest { overwrites: true, ..LeaseRequest::default() };
    let (lease, _) = world.backend.lease(&dev(), request).await.unwrap();
    lease.commit(&holding(&["a"])).await.unwrap();
    assert_eq!(world.state().await, holding(&["a"]));
    assert_eq!(world.text(&format!("{CHECKPOINT}.bak")), "{\"version\": 3, \"check");
}

#[tokio::test]
async fn the_legacy_layout_is_read_and_upgraded() {
    let old = World::on(Memory::default()).await;
    let body = serde_json::json!({"stack": "dev", "latest": holding(&["a"])});
    old.put(".pulumi/stacks/dev.json", &format!(r#"{{"version":3,"checkpoint":{body}}}"#)).await;
    old.put(".pulumi/stacks/empty.json", r#"{"version":3,"checkpoint":{"stack":"empty"}}"#).await;
    old.put(".pulumi/history/dev/dev-1.history.json", r#"{"kind":"update","config":null}"#).await;

    let world = World::on(old.store).await;
    assert_eq!(world.backend.parse_reference("dev", Some("shop")).await.unwrap(), dev());
    let stored = world.backend.load(&dev()).await.unwrap();
    assert!(stored.warnings[0].contains("plumb state upgrade"));

    let upgrade = world.backend.begin_upgrade(None).await.unwrap();
    assert_eq!(upgrade.renames, [(identity("", "dev"), dev())]);
    assert_eq!(upgrade.skipped[0].0, "empty");
    assert!(world.backend.awaits_upgrade(&dev()).await.unwrap());
    assert!(!world.backend.awaits_upgrade(&identity("other", "dev")).await.unwrap());
    world.backend.rename(&identity("", "dev"), &dev()).await.unwrap();
    let world = World::on(world.store).await;
    assert_eq!(world.state().await, stored.snapshot);
    assert_eq!(world.backend.history(&dev(), None).await.unwrap()[0].kind, "update");
    let rest = world.backend.begin_upgrade(Some("shop")).await.unwrap();
    assert_eq!(rest.renames, [(identity("", "empty"), identity("shop", "empty"))]);
}

#[tokio::test]
async fn an_edit_of_an_environment_that_has_changed_is_refused() {
    let world = World::on(Memory::default()).await;
    let Environments::Stored(definitions) = world.backend.environments() else { panic!() };
    definitions.write("shop/dev", None, "one").await.unwrap();
    definitions.write("shop/dev", None, "two").await.unwrap_err();
    definitions.write("shop/dev", Some("one"), "two").await.unwrap();
    definitions.write("shop/dev", Some("one"), "three").await.unwrap_err();
    definitions.write("../dev", None, "out").await.unwrap_err();
    assert_eq!(definitions.list().await.unwrap(), ["shop/dev"]);
    assert_eq!(definitions.read("shop/dev").await.unwrap().unwrap(), "two");
}

#[tokio::test]
async fn files_that_an_editor_saved_with_a_byte_order_mark_are_read() {
    let edited = World::on(Memory::default()).await;
    edited.put(".pulumi/meta.yaml", "\u{feff}version: 1\r\n").await;
    edited.put(".pulumi/plumb/environments/shop/dev.yaml", "\u{feff}one").await;
    let world = World::on(edited.store).await;
    let Environments::Stored(definitions) = world.backend.environments() else { panic!() };
    assert_eq!(definitions.read("shop/dev").await.unwrap().unwrap(), "one");
    definitions.write("shop/dev", Some("one"), "two").await.unwrap();
}

#[tokio::test]
async fn the_root_alone_is_read_from_a_disk_with_the_hash_of_the_whole_however_that_is_saved() {
    let world = World::new(Memory::like_a_disk()).await;
    deploy(&world, "a").await;
    let plain = world.text(CHECKPOINT);
    let packed = Compression::Gzip.apply(plain.clone().into()).unwrap();
    for saved in [plain.clone().into(), format!("\u{feff}{plain}").into(), packed] {
        world.store.put(CHECKPOINT, saved.into()).await.unwrap();
        let whole = world.backend.load(&dev()).await.unwrap();
        let root = world.backend.load_by(&dev(), Shortcut::OnlyRoot).await.unwrap();
        assert_eq!((root.hash, root.snapshot.manifest), (whole.hash, whole.snapshot.manifest));
        assert_eq!((root.snapshot.resources.len(), whole.snapshot.resources.len()), (0, 1));
    }
    world.store.put(CHECKPOINT, format!("{plain}}}").into()).await.unwrap();
    let error = world.backend.load_by(&dev(), Shortcut::OnlyRoot).await.err().unwrap();
    assert_eq!(error.kind(), ErrorKind::CorruptState);
}
