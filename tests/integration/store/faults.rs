//! Stores that throttle, fail, lose answers, go silent, go down, or lack conditional writes.

use std::collections::HashSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::json;

use super::proxy::Fault;
use super::site::{Kind, Site, file, gated};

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
    shop.run("cancel --yes").success().says("was not locked");
}

/// Part of the contract.
pub fn outcomes_wait_out_an_outage_on_this_machine(site: &Site) {
    let mut shop = site.project("outage", gated());
    shop.env("PLUMB_BACKEND_TIMEOUT", "9");
    let run = shop.up_to_gate();
    site.proxy().spoil(|_| Some(Fault::Cut));
    shop.open_gate();
    run.finish().failure().says("run `plumb cancel` on this machine");
    assert_eq!(Vec::from_iter(shop.files()), ["before"]);

    site.proxy().mend();
    shop.unset("PLUMB_BACKEND_TIMEOUT");
    shop.run("cancel --yes").success().says("Saved");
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
    typo.run("stack ls --all").success().says("shop/dev");
    typo.env("PULUMI_BACKEND_URL", url.replace("s3://state", "s3://staet"));
    typo.run("stack ls --all").failure().says("s3://staet/team/").says("NoSuchBucket");
    typo.env("PULUMI_BACKEND_URL", url + "&profiel=prod");
    typo.run("stack ls --all").failure().says("\"profiel\"");
}
