//! `--wait-for-approval`, `approve` and `reject`, without signatures.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn a_job_waits_without_the_lock_and_runs_what_was_approved_less_the_skips() {
    let shop = shop(SHOP);
    let (mut job, id) = waiting(&shop, "up --yes -m 'Add notes'");
    job.until_it_says(&format!("plumb attach {id} --stack organization/shop/dev"));
    assert!(!is_locked(&shop));

    let reviewer = reviewer(&shop);
    assert_eq!(reviewer.run(&format!("approve {id}")).failure().code, 2, "no terminal is no yes");
    reviewer
        .run(&format!("approve {id} --yes --skip missing"))
        .failure()
        .stderr_has("no step for missing");
    reviewer.run(&format!("approve {id} --yes --digest 00")).failure().stderr_has("something else");
    reviewer.run(&format!("--read-only approve {id} --yes")).failure().stderr_has("read-only");
    assert_eq!(shop.names(), [""; 0]);

    let approved =
        reviewer.run(&format!("approve {} --yes --skip {}", &id[16..], urn("notes"))).success();
    approved.stdout_has("needs notes").stdout_has(": 1 of 1");
    let ran = job.finish().success();
    assert_eq!(shop.names(), ["release"]);
    let run = newest(&reviewer);
    assert_eq!(
        [&run["status"], &run["operation"], &run["message"]],
        ["succeeded", "update", "Add notes"]
    );
    assert_eq!(without_times(&reviewer.run("attach").success().stdout), without_times(&ran.stdout));
    reviewer.run(&format!("approve {id} --yes")).failure().stderr_has("its status is succeeded");
}

#[test]
fn a_rejection_a_timeout_and_a_signal_change_nothing_and_exit_with_8() {
    let shop = shop(SHOP);
    shop.up().success();
    let before = shop.state();
    let reviewer = reviewer(&shop);

    let (job, id) = waiting(&shop, "destroy");
    reviewer.run(&format!("reject {id} --message 'not \u{1b}[2Jtoday'")).success();
    let ended = job.finish().stderr_has("rejected the plan: not \\u{1b}[2Jtoday");
    assert_eq!((ended.code, &newest(&shop)["status"]), (8, &"rejected".into()));
    assert_eq!(reviewer.run("attach").stderr_has("rejected the plan").code, 8);

    let ended = shop.run("refresh --wait-for-approval --approval-timeout 1s");
    assert_eq!(ended.stderr_has("the plan was not approved within 1s").code, 8);
    assert_eq!(newest(&shop)["status"], "cancelled");

    let (job, _) = waiting(&shop, "destroy");
    job.signal(Signal::SIGHUP);
    job.signal(Signal::SIGTERM);
    assert_eq!((job.finish().code, &newest(&shop)["status"]), (8, &"cancelled".into()));
    assert_eq!(shop.state(), before);
    assert_eq!(shop.run("stack history --json").json().as_array().unwrap().len(), 1);
}

#[test]
fn an_approval_of_a_state_that_has_moved_runs_nothing() {
    let shop = shop(SHOP);
    let (job, id) = waiting(&shop, "up");
    shop.run(&format!("up --yes --target {}", urn("release"))).success();
    reviewer(&shop).run(&format!("approve {id} --yes")).success();
    job.finish().failure().stderr_has("the state has changed since the plan was made");
    assert_eq!(shop.names(), ["release"]);
}

#[test]
fn a_step_that_strays_from_the_plan_is_asked_about_in_the_same_way() {
    for (answer, code, content) in [
        ("approve RUN --yes", 0, Some("2")),
        ("approve RUN --yes --skip release", 0, None),
        ("reject RUN", 8, None),
    ] {
        let shop = shop(SHOP);
        let reviewer = reviewer(&shop);
        let (mut job, id) = waiting(&shop, "up");
        shop.write("version", "2");
        reviewer.run(&format!("approve {id} --yes")).success();
        job.until_it_says("Waiting for approval of 1 held step");
        assert_eq!(newest(&reviewer)["status"], "waiting");

        reviewer.run(&answer.replace("RUN", &id)).success();
        assert_eq!(job.finish().code, code, "{answer}");
        assert_eq!(std::fs::read_to_string(shop.path("release.txt")).ok().as_deref(), content);
        assert_eq!(reviewer.run("attach").code, code, "{answer}");
    }
}

#[test]
fn an_import_waits_too_and_an_update_without_changes_does_not() {
    let shop = shop("resources: {}");
    shop.up().success();
    shop.run("up --wait-for-approval").success().stderr_has("nothing to approve");
    assert_eq!(newest(&shop)["status"], "succeeded");
    shop.run("attach").success();

    let (job, id) = waiting(&shop, "import plumb:index:File version version");
    assert_eq!(newest(&shop)["operation"], "import");
    reviewer(&shop).run(&format!("approve {id} --yes")).success();
    job.finish().success().stdout_has("Declare this in the program");
    assert_eq!(shop.names(), ["version"]);
}

#[test]
fn a_hook_gets_the_facts_as_text_and_its_failure_is_a_warning() {
    let mut shop = shop(SHOP);
    let facts =
        "$PLUMB_EVENT $PLUMB_STATUS $PLUMB_OPERATION $PLUMB_STACK: $PLUMB_CHANGES, $PLUMB_MESSAGE";
    shop.env("PLUMB_HOOK", format!("echo \"{facts}\" >> chat; echo \"$PLUMB_ATTACH\" > command"));
    let (mut job, id) = waiting(&shop, "up -m '$(touch injected)'");
    job.until("the hook has run", || shop.path("command").exists());
    reviewer(&shop).run(&format!("approve {id} --yes")).success();
    job.finish().success();
    let expected = "update organization/shop/dev: 4 create, $(touch injected)";
    assert_eq!(
        shop.read("chat"),
        format!("waiting waiting {expected}\nended succeeded {expected}\n")
    );
    assert!(!shop.path("injected").exists());
    reviewer(&shop).run(shop.read("command").trim().strip_prefix("plumb ").unwrap()).success();

    let failing =
        shop.run("destroy --yes --json --hook 'echo noise; echo no chat >&2; exit 3'").success();
    failing.stderr_has("the hook failed: exit status: 3\nno chat").never_says("noise");
}

#[test]
fn flags_that_would_let_a_run_go_unapproved_are_refused() {
    let shop = shop(SHOP);
    for line in [
        "up --wait-for-approval --skip-preview",
        "destroy --wait-for-approval --remove",
        "up --yes --approvers missing",
        "up --wait-for-approval --approvals 2",
        "up --wait-for-approval --approvals 0",
        "up --wait-for-approval --requested-by ''",
    ] {
        assert_eq!(shop.run(line).code, 2, "{line}");
    }
    assert_eq!(shop.run("runs --json").json(), serde_json::json!([]));
}
