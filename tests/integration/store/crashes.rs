//! The real binary killed at any moment, on a full disk, and with its journal tampered with.

use std::collections::BTreeSet;
use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::thread::{sleep, spawn};
use std::time::{Duration, Instant};

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::site::{Kind, Site, UP, file, gated, name_of, pending_in};
use crate::support::{PLUMB, Running, Sandbox};

const FILES: usize = 24;
const DESTROY: &str = "destroy --yes --skip-preview";

/// Four chains, so that several steps are in flight at once.
fn chains() -> Value {
    let resource = |number: usize| {
        let (name, before) =
            (format!("f{number}"), number.checked_sub(4).map(|it| format!("f{it}")));
        let resource = file(&name, &Vec::from_iter(before.as_deref()));
        (name, resource)
    };
    json!({"resources": (0..FILES).map(resource).collect::<Value>()})
}

fn random(below: usize) -> usize {
    uuid::Uuid::new_v4().as_fields().0 as usize % below
}

/// Kills `command` after a random number of its steps and a random part of the time that one takes.
/// Some kills come before the first step, and some while the run is being wound up.
fn kill_at_random(shop: &Sandbox, command: &str) {
    let (before, steps) = (shop.files().len(), random(FILES + 6).saturating_sub(2).min(FILES));
    let mut child = shop.command(command);
    let mut child = child
        .stdout(std::process::Stdio::null())
        .stderr(std::process::Stdio::null())
        .spawn()
        .unwrap();
    let began = Instant::now();
    while shop.files().len().abs_diff(before) < steps && child.try_wait().unwrap().is_none() {
        sleep(Duration::from_micros(200));
    }
    let span = if steps == 0 { Duration::from_millis(500) } else { began.elapsed() / 20 };
    sleep(span.mul_f64((random(1000) as f64 / 1000.0).powi(2)));
    child.kill().unwrap();
    child.wait().unwrap();
}

/// Puts the state and the files back to where `command` has everything to do.
fn set_stage(shop: &Sandbox, command: &str) {
    let verb = command.split(' ').next().unwrap();
    shop.run(&format!("stack import --file before-{verb}.json")).success();
    fs::remove_dir_all(shop.path("cloud")).unwrap();
    fs::create_dir(shop.path("cloud")).unwrap();
    for number in (0..FILES).filter(|_| command == DESTROY) {
        shop.write(format!("cloud/f{number}"), format!("f{number}"));
    }
}

/// Wherever a run is killed, its log can be read, and nothing seems to be under way.
fn check_log(shop: &Sandbox) {
    let replay = shop.run("attach");
    match crate::runs::newest(shop)["status"].as_str() {
        Some("succeeded") => replay.success(),
        Some("lost") if replay.code == 0 => replay.stdout_has("Duration"),
        Some("lost") => replay.stderr_has("the run is lost"),
        status => panic!("the run is {status:?}: {replay}"),
    };
}

/// Returns how many kills left a journal, and how many of those a step in flight.
fn survive_kills(kind: Kind, kills: usize) -> Option<(usize, usize)> {
    let site = Site::start(kind)?;
    let shop = site.project("shop", chains());
    let (mut journals, mut in_flight) = (0, 0);
    shop.run("stack export --file before-up.json").success();
    shop.up().success();
    shop.run("stack export --file before-destroy.json").success();
    for (round, command) in [UP, DESTROY].into_iter().cycle().take(kills).enumerate() {
        set_stage(&shop, command);
        kill_at_random(&shop, command);
        check_log(&shop);
        let report = shop.run("cancel --yes").success().stdout;
        let (state, files) = (shop.state(), shop.files());
        let resources = state["resources"].as_array().into_iter().flatten();
        let recorded = resources.filter(|it| it["type"] == "plumb:index:File").map(name_of);
        let (recorded, pending) =
            (BTreeSet::from_iter(recorded.map(String::from)), pending_in(&state));
        for name in files.symmetric_difference(&recorded) {
            let verb = if files.contains(name) { "creating" } else { "deleting" };
            assert!(
                pending.contains(&format!("{verb} {name}")),
                "{name} is lost: {report}{state:#}"
            );
            assert!(
                report.contains(&format!("::{name}\n")),
                "{name} is not in the report: {report}"
            );
        }
        journals += usize::from(report.contains("Saved"));
        in_flight += usize::from(!pending.is_empty());

        // Now and then, follow the advice, and see the stack through to where it was going.
        if round % 9 == 0 {
            for name in files.difference(&recorded) {
                fs::remove_file(shop.path("cloud").join(name)).unwrap();
            }
            // Only the last kill's deletes are still pending, and earlier ones may have gone through.
            let refresh = "refresh --yes --skip-preview --clear-pending-creates --expect-gone";
            shop.run(refresh).success();
            shop.run(command).success();
            assert_eq!(shop.files().len(), if command == UP { FILES } else { 0 });
        }
    }
    Some((journals, in_flight))
}

#[test]
fn kills_lose_no_resource_on_disk() {
    survive_kills(Kind::Disk, 6);
}

#[test]
fn kills_lose_no_resource_on_s3() {
    survive_kills(Kind::S3, 2);
}

fn survive_many_kills(kind: Kind, kills: usize) {
    const LANES: usize = 4;
    let lanes = [(); LANES].map(|()| spawn(move || survive_kills(kind, kills / LANES)));
    let counts = lanes.into_iter().map(|lane| lane.join().unwrap());
    let Some(counts) = counts.collect::<Option<Vec<_>>>() else { return };
    let (journals, in_flight) = counts.iter().fold((0, 0), |sum, it| (sum.0 + it.0, sum.1 + it.1));
    println!("{kind:?}: {kills} kills, {journals} left a journal, {in_flight} a step in flight");
    assert!(in_flight > kills / 4, "the kills miss the runs");
}

#[test]
#[ignore = "long"]
fn two_hundred_kills_lose_no_resource_on_disk() {
    survive_many_kills(Kind::Disk, 200);
}

#[test]
#[ignore = "long"]
fn forty_kills_lose_no_resource_on_s3() {
    survive_many_kills(Kind::S3, 40);
}

/// The backend and the home share a small disk, which the step `filler` fills to the last byte.
#[test]
fn a_full_disk_stops_the_run_and_loses_no_outcome() {
    let mut shop = Sandbox::new();
    let private_mounts = |script: &str, shop: &Sandbox| {
        let mut command = shop.tool("unshare");
        let script = format!("mount -t tmpfs -o size=3m small ../backend && {script}");
        command.args(["--map-root-user", "--mount", "sh", "-c", &script, PLUMB]);
        command
    };
    if !private_mounts("true", &shop).output().is_ok_and(|output| output.status.success()) {
        return writeln!(io::stderr(), "SKIPPED the full disk: it needs Linux user namespaces")
            .unwrap();
    }
    // Its output is more than the journal's last block has room for.
    let fill = "cat /dev/zero > ../backend/filler; seq 5000";
    let filler = json!({"type": "plumb:Command", "properties": {"create": fill}, "options": {"dependsOn": ["${before}"]}});
    let resources = json!({"before": file("before", &[]), "filler": filler, "after": file("after", &["filler"])});
    shop.program("shop", json!({"resources": resources}));
    let home = shop.root().join("backend/home");
    shop.env("PULUMI_HOME", home);
    let script = format!(
        r#""$0" stack init dev && ! "$0" {UP} && rm ../backend/filler && "$0" cancel --yes &&
           "$0" stack export --file state.json"#
    );
    Running::start(&mut private_mounts(&script, &shop))
        .finish()
        .success()
        .stdout_has("No space left on device");
    let state: Value = serde_json::from_str(&shop.read("state.json")).unwrap();
    let resources = state["deployment"]["resources"].as_array().unwrap();
    let recorded: Vec<_> = resources.iter().map(name_of).collect();
    assert!(recorded.ends_with(&["before", "filler"]), "{recorded:?}");
    assert_eq!(pending_in(&state["deployment"]), [""; 0]);
    assert_eq!(Vec::from_iter(shop.files()), ["before"]);
}

/// Killed at the gate. Also gives the path of the journal.
fn interrupted() -> (Sandbox, PathBuf) {
    let shop = Sandbox::new();
    shop.program("shop", gated());
    shop.run("stack init dev").success();
    let run = shop.up_to_gate();
    run.signal(Signal::SIGKILL);
    run.finish();
    let files =
        fs::read_dir(shop.path("../backend/.pulumi/plumb/runs/shop/dev")).unwrap().flatten();
    let journal = files.map(|it| it.path()).find(|path| path.extension().unwrap() == "journal");
    (shop, journal.unwrap())
}

#[test]
fn a_torn_last_record_is_dropped() {
    let (shop, journal) = interrupted();
    let mut file = fs::File::options().append(true).open(journal).unwrap();
    file.write_all(br#"0123456789abcdef v1 9 {"steps":[[{"en"#).unwrap();
    shop.run("cancel --yes").success().stdout_has("Saved");
    assert_eq!(
        (shop.names(), shop.pending()),
        (vec!["before".into()], vec!["creating gate".into()])
    );
}

#[test]
fn damage_in_the_middle_is_reported() {
    let (shop, journal) = interrupted();
    let text = shop.read(&journal);
    shop.write(&journal, text.replace("\"sha256\"", "\"sha257\""));
    shop.run("stack output").stderr_has("is damaged");
    shop.run("cancel --yes")
        .failure()
        .stderr_has("the journal is damaged (line 4 of")
        .stderr_has("/plumb/kept/");
    // An outcome shares its line with the next intent, if that follows at once.
    let shares_line = text.lines().nth(3).unwrap().contains("::gate");
    let readable = if shares_line { 1 } else { 2 };
    assert_eq!(shop.pending(), ["creating before", "creating gate"][..readable]);
}

#[test]
fn a_checkpoint_that_changed_under_the_journal_is_kept_beside_it() {
    let (shop, _) = interrupted();
    let checkpoint = "../backend/.pulumi/stacks/shop/dev.json";
    shop.write(checkpoint, shop.read(checkpoint) + "\n");
    let report = shop.run("cancel --yes").failure().stderr_has("the state was changed");
    let kept = fs::read_dir(shop.path("../backend/.pulumi/plumb/kept/shop/dev")).unwrap();
    assert_eq!(kept.count(), 2, "the journal, and the state that it leads to");
    assert_eq!(shop.names(), [""; 0]);
    let offer = report.stdout.lines().find_map(|line| line.strip_prefix("  plumb import "));
    shop.run(&format!("import --yes {}", offer.unwrap())).success();
    assert_eq!((shop.names(), shop.pending()), (vec!["before".into()], vec![]));
}
