//! Runs that are watched and approved through each kind of backend.

use super::site::{Kind, Site, file, gated};
use crate::console::attached::two_reviewers_approve_a_job;
use crate::runs::reviewer;

fn approve_through(kind: Kind) {
    let Some(site) = Site::start(kind) else { return };
    let mut program = gated();
    program["resources"]["spare"] = file("spare", &[]);
    two_reviewers_approve_a_job(&site.project("shop", program));
}

#[test]
fn a_job_is_approved_on_disk() {
    approve_through(Kind::Disk);
}

#[test]
fn a_job_is_approved_in_s3() {
    approve_through(Kind::S3);
}

#[test]
fn a_job_is_approved_in_azure() {
    approve_through(Kind::Azure);
}

#[test]
fn a_job_is_approved_in_gcs() {
    approve_through(Kind::Gcs);
}

#[test]
fn a_job_is_approved_in_postgres() {
    approve_through(Kind::Postgres);
}

#[test]
fn on_pulumi_cloud_only_attaching_on_the_runners_machine_works() {
    let Some(site) = Site::start(Kind::Cloud) else { return };
    let shop = site.project("shop", gated());
    for line in ["up --wait-for-approval", "runs", "approve 1 --yes", "reject 1"] {
        assert_eq!(shop.run(line).stderr_has("does not work on Pulumi Cloud").code, 2, "{line}");
    }
    let update = shop.up_to_gate();
    reviewer(&shop).run("attach -s acme/shop/dev").failure().stderr_has("only on its own machine");
    let mut watcher = shop.start("attach");
    watcher.until_it_says("creating  gate");
    shop.open_gate();
    update.finish().success();
    watcher.finish().success().stdout_has("created   after");
}
