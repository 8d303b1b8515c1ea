//! Stores that throttle, fail, lose answers, go silent, go down, or lack conditional writes.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, mpsc};

use serde_json::json;

use super::proxy::Fault;
use super::site::{Kind, Site, file, gated};
use crate::support::servers::Moto;

fn is_write(request: &str) -> bool {
    ["put ", "patch ", "post ", "delete "].iter().any(|method| request.starts_with(method))
        || ["insert into", "update pulumi", "delete from"].iter().any(|sql| request.contains(sql))
}

/// Part of the contract. Each kind of write loses its answer once, and other faults come between.
pub fn passing_faults_are_ridden_out(site: &Site) {
    let resources = json!({"a": file("a", &[]), "b": file("b", &["a"]), "c": file("c", &["b"])});
    let shop = site.project("flaky", json!({"resources": resources}));
    let others = match site.kind {
        Kind::Postgres => vec![Fault::Cut],
        _ => vec![Fault::Status(503), Fault::Cut, Fault::Status(429), Fault::Status(500)],
    };
    let (mut others, mut requests) = (others.into_iter().cycle(), 0..);
    let (lost, mut seen) = (Arc::new(AtomicUsize::new(0)), HashSet::new());
    let count = lost.clone();
    site.proxy().spoil(move |request| {
        // A repeat is known by how it starts, with anything that counts up left out.
        let line =
            request.lines().next().unwrap_or_default().chars().filter(|c| !c.is_ascii_digit());
        if is_write(request) && seen.insert(line.take(100).collect::<String>()) {
            count.fetch_add(1, Ordering::Relaxed);
            return Some(Fault::LoseAnswer);
        }
        requests.next().filter(|number| number % 7 == 0).and_then(|_| others.next())
    });
    shop.up().success();
    site.proxy().mend();
    assert!(lost.load(Ordering::Relaxed) >= 3);
    assert_eq!((shop.names(), shop.pending()), (["a", "b", "c"].map(String::from).into(), vec![]));
    shop.run("cancel --yes").success().stdout_has("was not locked");
}

/// Part of the contract.
pub fn outcomes_wait_out_an_outage_on_this_machine(site: &Site) {
    let mut shop = site.project("outage", gated());
    shop.env("PLUMB_BACKEND_TIMEOUT", "9");
    let run = shop.up_to_gate();
    site.proxy().spoil(|_| Some(Fault::Cut));
    shop.open_gate();
    run.finish().failure().stdout_has("run `plumb cancel` on this machine");
    assert_eq!(Vec::from_iter(shop.files()), ["before"]);

    site.proxy().mend();
    shop.unset("PLUMB_BACKEND_TIMEOUT");
    shop.run("cancel --yes").success().stdout_has("Saved");
    assert_eq!(
        (shop.names(), shop.pending()),
        (["before", "gate"].map(String::from).into(), vec![])
    );
}

#[test]
fn a_write_that_gets_no_answer_is_tried_again() {
    let Some(site) = Site::start(Kind::Gcs) else { return };
    let mut shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    let mut once = Some(Fault::Hang);
    site.proxy()
        .spoil(move |request| once.take_if(|_| request.contains("x-goog-if-generation-match")));
    shop.env("PLUMB_BACKEND_TIMEOUT", "15").up().success();
    assert_eq!(shop.names(), ["a"]);
}

#[test]
fn s3_without_conditional_writes_works_and_a_run_without_changes_writes_no_segment() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let (refusals, segments) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counts = (refusals.clone(), segments.clone());
    site.proxy().spoil(move |request| {
        let is_conditional =
            request.contains("\nif-match:") || request.contains("\nif-none-match:");
        counts.0.fetch_add(is_conditional.into(), Ordering::Relaxed);
        counts.1.fetch_add(request.contains(".journal http").into(), Ordering::Relaxed);
        is_conditional.then_some(Fault::Status(501))
    });
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    shop.up().success();
    assert_eq!(shop.names(), ["a"]);
    assert_eq!(refusals.load(Ordering::Relaxed), 2, "once for each command that wrote");
    assert_ne!(segments.swap(0, Ordering::Relaxed), 0);
    shop.up().success();
    assert_eq!(segments.load(Ordering::Relaxed), 0);

    let mut typo = site.machine();
    let url = typo.environment()["PULUMI_BACKEND_URL"].to_str().unwrap().to_owned();
    typo.env("PULUMI_BACKEND_URL", url.replace("/team?", "?prefix=team/&"));
    typo.run("stack ls --all").success().stdout_has("shop/dev");
    typo.env("PULUMI_BACKEND_URL", url.replace("s3://state", "s3://staet"));
    typo.run("stack ls --all").failure().stderr_has("s3://staet/team/").stderr_has("NoSuchBucket");
    typo.env("PULUMI_BACKEND_URL", url + "&profiel=prod");
    typo.run("stack ls --all").failure().stderr_has("\"profiel\"");
}

#[test]
fn s3_that_refuses_a_quoted_entity_tag_is_sent_a_bare_one() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let (quoted, bare) = (Arc::new(AtomicUsize::new(0)), Arc::new(AtomicUsize::new(0)));
    let counts = (quoted.clone(), bare.clone());
    site.proxy().spoil(move |request| {
        let (_, tag) = request.split_once("\nif-match: ")?;
        if tag.starts_with('"') {
            counts.0.fetch_add(1, Ordering::Relaxed);
            return Some(Fault::Status(412));
        }
        counts.1.fetch_add(1, Ordering::Relaxed);
        None
    });
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    shop.up().success();
    assert_eq!(shop.names(), ["a"]);
    assert_eq!((quoted.load(Ordering::Relaxed), bare.load(Ordering::Relaxed)), (1, 2));
}

#[test]
fn azure_is_never_asked_for_a_copy_that_it_could_make_later() {
    let Some(site) = Site::start(Kind::Azure) else { return };
    // Accepted, and never made.
    let pending = Fault::Status(202);
    site.proxy().spoil(move |request| request.contains("\nx-ms-copy-source:").then_some(pending));
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    shop.up().success();
    shop.run("stack rename prod").success();
    shop.run("stack export --version 1").success().stdout_has("File::a");
}

#[test]
fn a_state_that_cannot_be_fetched_is_not_taken_for_a_corrupt_one() {
    let Some(site) = Site::start(Kind::Gcs) else { return };
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    shop.up().success();
    shop.run("stack export --file old.json").success();
    shop.run("state protect a --yes").success();
    for line in ["state restore 1 --yes", "stack import --file old.json", "stack rm --force --yes"]
    {
        let mut once = Some(Fault::Status(400));
        site.proxy().spoil(move |request| {
            let line = request.lines().next().unwrap_or_default();
            once.take_if(|_| line.starts_with("get /state/") && line.contains("stacks"))
        });
        shop.run(line).failure().stderr_has("cannot read");
        assert_eq!(shop.resource("a")["protect"], true, "{line}");
    }
}

#[test]
fn a_run_that_overwrites_another_on_s3_without_conditions_says_so_and_it_is_restored() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let mut slow = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    slow.up().success();
    // The proxy is going to stall, so the colleague goes round it.
    let mut other = site.colleague(&slow);
    let endpoint = &site.server::<Moto>().url;
    other
        .env("PULUMI_BACKEND_URL", format!("s3://state/team?endpoint={endpoint}&region=us-east-1"));
    other.run("stack select dev").success();
    other.program("shop", json!({"resources": {"a": file("a", &[]), "b": file("b", &[])}}));

    let ((stalled, has_stalled), (resume, resumed)) = (mpsc::channel(), mpsc::channel::<()>());
    site.proxy().spoil(move |request| {
        if request.contains("\nif-match:") {
            return Some(Fault::Status(501));
        }
        let line = request.lines().next().unwrap_or_default();
        if line.starts_with("put ") && line.ends_with("/shop/dev.json http/1.1") {
            stalled.send(()).ok();
            resumed.recv().ok();
        }
        None
    });
    let mut edit = slow.env("PLUMB_BACKEND_TIMEOUT", "900").start("state protect a --yes");
    edit.until("its write is on the way", || has_stalled.try_recv().is_ok());
    other.run("cancel --yes").success();
    other.up().success();
    drop(resume);

    let offer = "`plumb state restore 2`";
    edit.finish()
        .failure()
        .stderr_has("has overwritten the state that version 2 left")
        .stderr_has(offer);
    other.up().failure().stderr_has(offer);
    other.run("cancel --yes").failure().stderr_has(offer);
    other.run("state restore 2 --yes").success();
    other.run("preview --expect-no-changes").success();
}
