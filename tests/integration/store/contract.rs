//! What every backend has to do. Each test starts one server, and plays every clause on it.

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::faults;
use super::site::{Kind, Site, UP, file, gated};

macro_rules! on_every_backend {
    ($($name:ident: $kind:expr,)*) => {$(
        mod $name {
            use super::*;

            #[test]
            fn keeps_the_contract() {
                let Some(site) = Site::start($kind) else { return };
                stacks_have_state_history_and_tags(&site);
                a_killed_update_is_recovered_from_another_machine(&site);
                a_holder_that_lost_its_lock_writes_over_nothing(&site);
                a_step_that_outlasts_a_cancel_is_not_lost(&site);
                if site.kind != Kind::Cloud {
                    environments_are_kept_for_the_team(&site);
                }
                racing_updates_take_turns(&site, if site.kind == Kind::Disk { 16 } else { 3 });
                if site.kind != Kind::Disk {
                    faults::passing_faults_are_ridden_out(&site);
                    faults::outcomes_wait_out_an_outage_on_this_machine(&site);
                }
            }

            #[test]
            #[ignore = "long"]
            fn lets_sixteen_racing_updates_take_turns() {
                let Some(site) = Site::start($kind) else { return };
                racing_updates_take_turns(&site, 16);
            }
        }
    )*};
}

on_every_backend! {
    disk: Kind::Disk,
    s3: Kind::S3,
    azure: Kind::Azure,
    gcs: Kind::Gcs,
    postgres: Kind::Postgres,
    cloud: Kind::Cloud,
}

fn column(rows: &Value, name: &str) -> Value {
    rows.as_array().unwrap().iter().map(|row| row[name].clone()).collect()
}

fn stacks_have_state_history_and_tags(site: &Site) {
    let outputs = json!({"region": "eu", "password": {"fn::secret": "hush-1"}});
    let shop =
        site.project("shop", json!({"resources": {"a": file("a", &[])}, "outputs": outputs}));
    shop.run("stack init dev").failure().stderr_has("already exists");
    assert_eq!(shop.run("stack output --stack absent").code, 6);
    shop.run(&format!("{UP} --message first")).success();
    assert_eq!(shop.outputs(), json!({"region": "eu", "password": "hush-1"}));
    let export = shop.run("stack export").success().never_says("hush-1").stdout;

    let name = format!("{}/shop/dev", site.organization());
    let reference = json!({"type": "pulumi:pulumi:StackReference", "properties": {"name": name}});
    let outputs =
        json!({"theirs": "${shop.outputs[\"region\"]}", "key": "${shop.outputs[\"password\"]}"});
    let blog = site.project("blog", json!({"resources": {"shop": reference}, "outputs": outputs}));
    blog.up().success();
    assert_eq!(blog.outputs(), json!({"theirs": "eu", "key": "hush-1"}));
    assert_eq!(blog.run("stack output --json").json()["key"], "[secret]");
    assert_eq!(column(&blog.run("stack ls --all --json").json(), "name"), json!(["dev", name]));

    shop.run("stack tag set team web").success();
    shop.run("stack rm dev --yes").failure().stderr_has("still has resources");
    shop.run("destroy --yes").failure().stdout_has("is read by").stdout_has("/blog/dev");
    shop.run("destroy --yes --skip-preview --force --message second").success();
    let history = shop.run("stack history --json").json();
    assert_eq!(column(&history, "message"), json!(["second", "first"]));
    assert_eq!(column(&history, "result"), json!(["succeeded", "succeeded"]));
    assert_eq!(shop.run("stack export --version 1").success().stdout, export);

    shop.write("first.json", export);
    shop.run("stack import --file first.json").success();
    shop.run("stack rename prod").success();
    assert_eq!(shop.resource("a")["urn"], "urn:pulumi:prod::shop::plumb:index:File::a");
    shop.run("stack tag get team").success().stdout_has("web");
    shop.run("stack rm prod --yes --force").success();
    assert_eq!(shop.run("stack ls --json").json(), json!([]));
}

fn a_killed_update_is_recovered_from_another_machine(site: &Site) {
    let ours = site.project("killed", gated());
    let theirs = site.colleague(&ours);
    let run = ours.up_to_gate();
    assert_eq!(theirs.names(), ["before"]);
    let mut waiting = theirs.start("destroy --yes --lock-timeout 1h");
    waiting.until_it_says("Waiting for the lock");
    waiting.signal(Signal::SIGINT);
    assert_eq!(waiting.finish().code, 8);
    run.signal(Signal::SIGKILL);
    run.finish();

    theirs
        .up()
        .failure()
        .stderr_has("the stack is currently locked by 1 lock")
        .stderr_has("plumb cancel");
    theirs
        .run("cancel --yes")
        .success()
        .stdout_has("creating urn:pulumi:dev::killed::plumb:index:Command::gate");
    assert_eq!(
        (theirs.names(), theirs.pending()),
        (vec!["before".into()], vec!["creating gate".into()])
    );
    theirs.open_gate();
    theirs.up().failure().stdout_has("a create of it is pending");
    // Untargeted, it would miss the file that was made on the other machine.
    theirs.run("refresh --yes --clear-pending-creates --target **::gate").success();
    theirs.up().success();
    assert_eq!(Vec::from_iter(theirs.files()), ["after"]);
}

fn a_holder_that_lost_its_lock_writes_over_nothing(site: &Site) {
    let ours = site.project("fenced", gated());
    let theirs = site.colleague(&ours);
    let run = ours.up_to_gate();
    theirs.run("cancel --yes").success();
    theirs.run("refresh --yes --clear-pending-creates --target **::gate").success();
    theirs.program(
        "fenced",
        json!({"resources": {"before": file("before", &[]), "own": file("own", &[])}}),
    );
    theirs.up().success();

    ours.open_gate();
    run.finish().failure().stdout_has("cannot save the state").stdout_has(".rescue.json");
    assert_eq!(Vec::from_iter(ours.files()), ["before"]);
    ours.run("cancel --yes").stdout_has(" -- plumb:index:Command gate");
    assert_eq!(theirs.names(), ["before", "own"]);
}

fn a_step_that_outlasts_a_cancel_is_not_lost(site: &Site) {
    let shop = site.project("late", gated());
    let run = shop.up_to_gate();
    shop.run("cancel --yes").success();
    shop.open_gate();
    run.finish().failure().stdout_has("plumb cancel");
    shop.run("cancel --yes").success().stdout_has("Saved");
    assert_eq!((shop.names(), shop.pending()), (vec!["before".into(), "gate".into()], vec![]));
}

fn environments_are_kept_for_the_team(site: &Site) {
    let (ours, theirs) = (site.machine(), site.machine());
    ours.run("env init acme/base").success();
    ours.run("env set acme/base pulumiConfig.size 3").success();
    assert_eq!(theirs.run("env ls").success().stdout, "acme/base\n");
    assert_eq!(theirs.run("env open acme/base pulumiConfig").success().json(), json!({"size": 3}));
    theirs.run("env rm acme/base --yes").success();
    assert_eq!(ours.run("env ls").success().stdout, "");
}

/// Each update adds a resource of its own, and fails if it finds another at work.
fn racing_updates_take_turns(site: &Site, racers: usize) {
    let alone = json!({"type": "plumb:Command", "properties": {"create": "mkdir busy && sleep 0.1 && rmdir busy"}});
    let names: Vec<_> = (0..racers).map(|number| format!("r{number:02}")).collect();
    let resources: Value = names.iter().map(|name| (name, alone.clone())).collect();
    let shared = site.project("race", json!({"resources": resources}));
    let start = |name| shared.start(&format!("{UP} --lock-timeout 10m --target '**::{name}'"));
    for run in names.iter().map(start).collect::<Vec<_>>() {
        run.finish().success();
    }
    assert_eq!(shared.names(), names);
    assert_eq!(
        shared.run("stack history --json --page-size 100").json().as_array().unwrap().len(),
        racers
    );
}
