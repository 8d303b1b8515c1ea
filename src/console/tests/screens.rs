//! A snapshot of every view and dialog.

use insta::assert_snapshot;

use super::shop::{self, step, urn};
use super::*;
use crate::automation::{Edit, EditPreview, StackSummary};
use crate::console::message::Comparison;
use crate::console::stack::edits::ProposedEdit;
use crate::model::{
    Action, Diagnostic, Enforcement, ErrorKind, FailureKind, Finding, HoldReason, Op, PendingKind,
    PendingOperation, PropertyPath, Severity, Violation,
};

/// The subnet is half replaced, the database is being made, and the cache has failed.
fn midway(rig: &mut Rig) {
    let op = Op::CreateReplacement;
    rig.event(Event::Started { step: step("subnet"), op }).wait(3);
    rig.event(Event::Finished { step: step("subnet"), op, state: None });
    rig.event(Event::Started { step: step("app-db"), op }).wait(71);
    let status = Diagnostic::new(Severity::Info, Some(urn("app-db")), "taking a backup");
    rig.event(Event::Diagnostic(Diagnostic { ephemeral: true, ..status }));
    let message = "quota exceeded: 20 of 20 clusters";
    let (op, kind) = (Op::Create, FailureKind::Clean);
    rig.event(Event::Failed { step: step("cache"), op, kind, message: message.into() });
    rig.event(Event::Diagnostic(Diagnostic::new(Severity::Error, Some(urn("cache")), message)));
}

#[test]
fn review() {
    let mut rig = Rig::new(false);
    rig.event(Event::Planned(step("vpc"))).wait(2);
    assert_snapshot!("previewing", rig.screen());

    let (rule, message) = ("leak".into(), "holds a secret that is not marked as one".into());
    rig.event(Event::Finding(Finding {
        urn: urn("api"),
        rule,
        path: PropertyPath::key("dsn"),
        message,
    }));
    rig.finish_preview(shop::plan()).find("cache").keys("space");
    assert_snapshot!("review_narrow", rig.screen());
    assert_snapshot!("approval", rig.keys("a p r").screen());
    assert_snapshot!("flags", rig.keys("esc F").screen());
    assert_snapshot!("why", rig.keys("esc").find("api").keys("w").screen());
    assert_snapshot!("review_wide", rig.sized(160, 30).keys("esc").screen());
}

#[test]
fn policy_violations() {
    let mut rig = Rig::new(false).sized(100, 24);
    let violation = |name, policy: &str, enforcement, message: &str| {
        let (pack, pack_version) = ("guard".into(), "1.0.0".into());
        let (urn, policy, message) = (Some(urn(name)), policy.into(), message.into());
        Event::Violation(Violation { urn, pack, pack_version, policy, enforcement, message })
    };
    rig.event(violation("vpc", "flow-logs", Enforcement::Advisory, "has no flow logs"));
    rig.event(violation("cache", "encrypted", Enforcement::Mandatory, "is not encrypted"));
    for step in shop::plan() {
        rig.event(Event::Planned(step));
    }
    rig.end(shop::plan().into(), Some(Error::new(ErrorKind::Reported, "the preview failed")));
    assert_snapshot!("blocked_summary", rig.screen());
    assert_snapshot!("blocked", rig.keys("esc a").screen());
}

#[test]
fn graph_modes_and_side_by_side() {
    let mut rig = Rig::reviewing().sized(100, 16);
    assert_snapshot!("graph_tree", rig.keys("shift-tab z m").screen());
    assert_snapshot!("side_by_side", rig.keys("esc tab tab z |").screen());
}

#[test]
fn running_held_and_ended() {
    let mut rig = Rig::applying().sized(130, 24);
    midway(&mut rig);
    assert_snapshot!("running", rig.find("app-db").screen());

    let now = shop::change("api", Action::Update, Some(("memory", 4096.into())));
    let why = HoldReason::Differs("memory is not the value reviewed".into());
    rig.event(Event::Held { step: now, approved: Some(step("api")), why });
    assert_snapshot!("held", rig.screen());

    rig.keys("space");
    rig.event(Event::Finished { step: step("app-db"), op: Op::CreateReplacement, state: None });
    rig.end(Plan::default(), Some(Error::new(ErrorKind::Reported, "the update failed")));
    assert_snapshot!("summary", rig.sized(80, 24).screen());
}

#[test]
fn state_and_an_edit() {
    let mut rig = Rig::reviewing();
    assert_snapshot!("state", rig.keys("2").find("app-db").screen());
    assert_snapshot!("links", rig.keys("d").screen());

    let (before, mut after) = (shop::state(), shop::state());
    Arc::make_mut(&mut after.resources[3]).protect = true;
    let changes = crate::diff::snapshots(&before, &after);
    let preview = EditPreview {
        description: "protect app-db".into(),
        before,
        after,
        base: None,
        overwrites: false,
        notes: Vec::new(),
    };
    let edit = Edit::Protect { urns: vec![urn("app-db")], protect: true };
    let proposed = ProposedEdit::new(&edit, preview, &changes, Scrubber::default());
    assert_snapshot!(
        "edit",
        rig.keys("esc P").tell(StackMessage::EditPreviewed(proposed.into())).screen()
    );
}

#[test]
fn drift() {
    let mut rig = Rig::reviewing();
    assert_snapshot!("drift", rig.keys("3").finish_preview(shop::drift()).keys("j").screen());
}

#[test]
fn history() {
    let mut rig = Rig::reviewing().sized(160, 24);
    rig.keys("4").tell(ViewMessage::HistoryPage(Ok(shop::history()))).screen();
    let changed = shop::change("api", Action::Update, Some(("memory", 512.into())));
    rig.tell(ViewMessage::Compared(
        Comparison { from: 2, to: 3 },
        Ok([Step::clone(&changed)].into()),
    ));
    assert_snapshot!("history", rig.screen());
}

#[test]
fn outputs() {
    let mut rig = Rig::reviewing();
    assert_snapshot!("outputs", rig.keys("5").screen());
    let (state, secret) = (shop::state(), crate::model::Value::secret(shop::PASSWORD));
    let places = crate::diff::trace(&secret, state.resources.iter().map(AsRef::as_ref));
    assert_snapshot!("trace", rig.tell(StackMessage::Traced(places)).screen());
}

#[test]
fn log() {
    let mut rig = Rig::applying();
    midway(&mut rig);
    let steering = Diagnostic::new(Severity::Warning, None, "\u{1b}[2Jdeprecated\nsecond line");
    assert_snapshot!("log", rig.event(Event::Diagnostic(steering)).keys("6").screen());
}

#[test]
fn recovery() {
    let mut state = shop::state();
    let resource = step("cache").new.clone().unwrap();
    state.pending_operations.push(PendingOperation { resource, kind: PendingKind::Creating });
    state.resources.remove(2);
    let since = Some(shop::now() - SignedDuration::from_mins(42));
    let holder = LockHolder {
        user: "deploy".into(),
        host: "ci-7".into(),
        pid: Some(4242),
        since,
        ..Default::default()
    };
    let mut rig = Rig::new(false);
    rig.store(state, vec![holder])
        .end(Plan::default(), Some(Error::new(ErrorKind::Locked, "locked")));
    assert_snapshot!("recovery", rig.screen());
    assert_snapshot!("recovery_pending", rig.keys("j").screen());
}

#[test]
fn menus_and_prompts() {
    let mut rig = Rig::reviewing();
    assert_snapshot!("help", rig.keys("?").screen());
    assert_snapshot!("palette", rig.keys("esc : g r a").screen());

    let stack = |name: &str, update_in_progress| StackSummary {
        name: name.into(),
        identity: StackIdentity {
            organization: "acme".into(),
            project: "shop".into(),
            stack: name.into(),
        },
        current: false,
        last_update: Some(shop::now() - SignedDuration::from_hours(5)),
        resource_count: Some(6),
        update_in_progress,
    };
    rig.keys("esc S")
        .send(Message::StacksListed(Ok(vec![stack("dev", true), stack("prod", false)])));
    assert_snapshot!("stacks", rig.screen());

    let missing = Error::new(ErrorKind::PassphraseMissing, "no passphrase");
    rig.keys("esc r").end(Plan::default(), Some(missing));
    assert_snapshot!("passphrase", rig.keys("o p e n").screen());
}

#[test]
fn ascii_mode_has_only_ascii() {
    let mut rig = Rig::applying();
    rig.app.settings.theme = rig.app.settings.theme.clone().with_ascii(true);
    midway(&mut rig);
    for keys in ["1", "?", "esc :", "esc 2 j", "6"] {
        let screen = rig.keys(keys).screen();
        assert!(screen.is_ascii(), "{screen}");
    }
}

#[test]
fn a_restore_names_the_object_that_its_urn_no_longer_stands_for() {
    let (mut before, after) = (shop::state(), shop::state());
    Arc::make_mut(&mut before.resources[3]).id = "db-new".into();
    let changes = crate::diff::snapshots(&before, &after);
    let (description, notes) = ("Restore the state of version 1".into(), Vec::new());
    let preview = EditPreview { description, before, after, base: None, overwrites: true, notes };
    let proposed =
        ProposedEdit::new(&Edit::Restore { version: 1 }, preview, &changes, Scrubber::default());
    let mut rig = Rig::reviewing();
    rig.tell(StackMessage::EditPreviewed(proposed.into()))
        .shows("ID db-new")
        .shows("no longer managed");
    rig.keys("y");
    assert!(!rig.asked().any(|effect| matches!(effect, StackEffect::ApplyEdit(_))));
}

#[test]
fn history_marks_a_dirty_tree_and_a_rename() {
    let mut updates = shop::history();
    updates[0].environment.insert("git.dirty".into(), "true".into());
    let mut rig = Rig::reviewing().sized(160, 24);
    rig.keys("4").tell(ViewMessage::HistoryPage(Ok(updates))).shows("dirty ~1");
    let (before, mut after) = (shop::state(), shop::state());
    let renamed = Arc::make_mut(&mut after.resources[3]);
    renamed.urn = renamed.urn.with_name("orders");
    let steps = crate::diff::snapshots(&before, &after);
    rig.tell(ViewMessage::Compared(Comparison { from: 2, to: 3 }, Ok(steps.into())))
        .shows("app-db → orders");
}
