//! Nothing that goes wrong around a run harms it.

use std::fs;

use nix::sys::signal::Signal;

use super::*;

fn at_the_slow_step(shop: &Sandbox) -> Running {
    let mut update = shop.start("up --yes");
    update.until("the slow step begins", || shop.path("begun").exists());
    update
}

#[test]
fn a_log_that_cannot_be_written_is_a_warning_and_nobody_is_waited_for() {
    let shop = shop(SLOW);
    fs::create_dir_all(logs_folder(&shop)).unwrap();
    fs::write(logs_folder(&shop).join("records"), "in the way").unwrap();
    shop.run("up --wait-for-approval").failure().stderr_has("cannot ask for approval");
    assert_eq!(shop.names(), [""; 0]);

    let update = at_the_slow_step(&shop);
    let mut watcher = shop.start("attach");
    watcher.until_it_says("creating  slow");
    shop.write("go", "");
    update.finish().success().stderr_has("warning: the run's log is not stored in full");
    watcher.finish().success();
    assert_eq!(shop.names(), ["first", "last", "slow"]);
}

#[test]
fn a_stopped_or_killed_watcher_holds_nothing_up_and_the_stopped_one_catches_up() {
    let shop = shop(SLOW);
    let update = at_the_slow_step(&shop);
    let [stopped, killed] = [Signal::SIGSTOP, Signal::SIGKILL].map(|signal| {
        let mut watcher = shop.start("attach");
        watcher.until_it_says("creating  slow");
        watcher.signal(signal);
        watcher
    });
    shop.write("go", "");
    let ran = update.finish().success();
    assert_eq!(killed.finish().code, -1);
    stopped.signal(Signal::SIGCONT);
    assert_eq!(without_times(&stopped.finish().success().stdout), without_times(&ran.stdout));
}

#[test]
fn a_killed_runner_is_lost_and_leads_to_recovery() {
    let shop = shop(SLOW);
    let far = reviewer(&shop);
    let update = at_the_slow_step(&shop);
    wait_for_status(&far, "running");
    let mut watchers = [shop.start("attach"), far.start("attach")];
    for watcher in &mut watchers {
        watcher.until_it_says("creating  slow");
    }
    update.signal(Signal::SIGKILL);
    update.finish();
    for watcher in watchers {
        watcher.finish().failure().stderr_has("the run is lost").stderr_has("`plumb cancel");
    }
    assert_eq!(newest(&far)["status"], "lost");
    shop.run("cancel --yes").success();
    assert_eq!(shop.names(), ["first"]);
    assert_eq!(
        files_below(&shop.root().join("home")).iter().filter(|it| it.ends_with("socket")).count(),
        0
    );

    let (job, id) = waiting(&shop, "destroy");
    job.signal(Signal::SIGKILL);
    job.finish();
    far.run(&format!("approve {id} --yes")).failure().stderr_has("its status is lost");
    shop.run("refresh --yes").success();
}

#[test]
fn torn_altered_copied_and_late_answers_are_ignored() {
    let shop = shop(SHOP);
    let Some(keys) = enrol(&shop, &[("lead", ED25519)]) else { return };
    let approve = |id: &str| {
        reviewer(&shop).run(&format!("approve {id} --yes --key {}/lead", keys.display()))
    };
    let answers = |id: &str| logs_folder(&shop).join("answers").join(id);
    let (job, earlier) = waiting(&shop, "refresh --approvers approvers");
    approve(&earlier).success();
    job.finish().success();
    let real = fs::read_to_string(&files_below(&answers(&earlier))[0]).unwrap();

    let (mut job, id) = waiting(&shop, "up --approvers approvers");
    fs::create_dir_all(answers(&id)).unwrap();
    let unsigned =
        Regex::new(r#""signature":"[^"]*""#).unwrap().replace(&real, r#""signature":null"#);
    for (name, text, why) in [
        ("torn", &real[..real.len() / 2], "it cannot be read"),
        ("copied", &real, "it is for another run"),
        ("altered", &real.replace(&earlier, &id), "its signature is not for what it says"),
        ("unsigned", &unsigned.replace(&earlier, &id), "it is not signed"),
    ] {
        shop.write("answer", text);
        fs::rename(shop.path("answer"), answers(&id).join(name)).unwrap();
        job.until_it_says(&format!("An answer is ignored: {why}"));
    }
    assert_eq!(shop.names(), [""; 0]);

    shop.write("version", "2");
    approve(&id).success();
    job.until_it_says("1 held step");
    let of_the_plan =
        files_below(&answers(&id)).into_iter().find(|it| it.extension().is_some()).unwrap();
    fs::hard_link(of_the_plan, answers(&id).join("again")).unwrap();
    job.until_it_says("it is not for what the run is asking now");
    assert!(!shop.path("release.txt").exists());
    approve(&id).success();
    job.finish().success();
    shop.run("verify --approvers approvers").success().stdout_has("held steps: signed by lead");
}

#[test]
fn a_plan_that_was_changed_in_the_backend_cannot_be_approved() {
    let shop = shop(SHOP);
    let (_job, id) = waiting(&shop, "up");
    for segment in files_below(&logs_folder(&shop).join("records")) {
        let text = String::from_utf8(zstd::decode_all(&fs::read(&segment).unwrap()[..]).unwrap());
        let text = text.unwrap().replace("hello", "harmless");
        fs::write(segment, zstd::encode_all(text.as_bytes(), 1).unwrap()).unwrap();
    }
    let approved = reviewer(&shop).run(&format!("approve {id} --yes")).failure();
    approved.stdout_has("harmless").stderr_has("not for what the run is asking now");
    assert_eq!(shop.names(), [""; 0]);
}

#[test]
fn nor_can_one_that_is_covered_by_another_after_the_request() {
    let shop = shop(SHOP);
    let (_job, id) = waiting(&shop, "up");
    let segments = logs_folder(&shop).join("records").join(&id);
    let text = stored_text(&shop);
    let proposal = text.lines().find(|line| line.contains("\"proposed\"")).unwrap();
    let of_nothing =
        Regex::new(r#""steps":\[[\d,]+\]"#).unwrap().replace(proposal, r#""steps":[]"#);
    let next = segments.join(format!("{:06}.jsonl.zst", files_below(&segments).len()));
    fs::write(next, zstd::encode_all(format!("{of_nothing}\n").as_bytes(), 1).unwrap()).unwrap();
    reviewer(&shop).run(&format!("approve {id} --yes")).failure().stderr_has("is not waiting");
}
