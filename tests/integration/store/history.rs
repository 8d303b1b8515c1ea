//! What a backend is told of an update and of a removal, and what it tells of them later.

use std::time::Duration;

use plumb::automation::{Request, Workspace, WorkspaceOptions};
use plumb::model::Operation;
use serde_json::json;

use super::servers::BUCKET;
use super::site::{Kind, Site, file, gated};
use crate::support::servers::{Moto, http};

#[test]
fn pulumi_cloud_has_the_config_that_ran_although_the_lock_is_older() {
    let Some(site) = Site::start(Kind::Cloud) else { return };
    let shop = site.project("shop", json!({"resources": {"a": file("a", &[])}}));
    let url = shop.environment()["PULUMI_BACKEND_URL"].to_str().unwrap();
    shop.run(&format!("login {url}")).success();
    let runtime = tokio::runtime::Runtime::new().unwrap();
    // With a timeout, the update starts on the service as soon as it is locked.
    for seconds in [0, 60] {
        let mut options = WorkspaceOptions::default();
        options.backend_url = Some(url.into());
        options.home = Some(shop.root().join("home/.pulumi"));
        options.lock_timeout = Duration::from_secs(seconds);
        let newest = runtime.block_on(async {
            let workspace = Workspace::open(shop.path(""), options).await.unwrap();
            let stack = workspace.stack(Some("dev")).await.unwrap();
            let request = Request::new(Operation::Update);
            let session = stack.lock(&request).await.unwrap();
            shop.run(&format!("config set size after-{seconds}")).success();
            assert_eq!(session.start(request).finish().await.error, None);
            stack.history(0, 1).await.unwrap().remove(0)
        });
        assert_eq!(newest.config["shop:size"], format!("after-{seconds}"));
    }
}

#[test]
fn pulumi_cloud_is_not_asked_to_remove_a_stack_with_a_pending_create() {
    let Some(site) = Site::start(Kind::Cloud) else { return };
    let shop = site.project("shop", gated());
    let run = shop.up_to_gate();
    run.signal(nix::sys::signal::Signal::SIGKILL);
    shop.open_gate();
    run.finish();
    shop.run("cancel --yes").success();
    shop.run("destroy --remove --yes")
        .failure()
        .stderr_has("has pending creates")
        .stderr_has("Command::gate");
    shop.run("stack rm --force --yes").success();
}

#[test]
fn the_end_of_a_long_history_on_s3_has_what_pulumi_has_added_since() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let shop = site.project("shop", json!({}));
    let folder = format!("{}/{BUCKET}/team/.pulumi/history/shop/dev", site.server::<Moto>().url);
    let add_as_pulumi = |time: u64, message: &str| {
        let record = json!({"kind": "refresh", "message": message}).to_string();
        for (kind, text) in [("history", &*record), ("checkpoint", "{}")] {
            let url = format!("{folder}/dev-{time}.{kind}.json");
            assert_eq!(http("PUT", &url, &[], text).unwrap().0, 200);
        }
    };
    for version in 1..=80 {
        add_as_pulumi(1_700_000_000_000_000_000 + version, "old");
    }
    shop.run("up --yes --skip-preview --message ours").success();
    add_as_pulumi(4_000_000_000_000_000_000, "theirs");

    let page = shop.run("stack history --page-size 3").success().stdout;
    let entries = regex::Regex::new(r"(?s)\b82\b.*theirs.*\b81\b.*ours.*\b80\b.*old").unwrap();
    assert!(entries.is_match(&page) && page.matches("old").count() == 1, "{page}");
}
