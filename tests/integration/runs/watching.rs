//! `runs` and `attach` without a terminal.

use nix::sys::signal::Signal;

use super::*;

#[test]
fn watchers_here_and_elsewhere_print_the_run_from_its_start_and_exit_as_it_does() {
    let failing = "  bad: { type: plumb:Command, properties: { create: 'exit 3' }, options: { dependsOn: ['${last}'] } }";
    let shop = shop(&format!("{SLOW}{failing}"));
    let far = reviewer(&shop);
    far.run("attach").failure().stderr_has("there is no run to attach to");
    let mut update = shop.start("up --yes");
    update.until("the slow step begins", || shop.path("begun").exists());
    wait_for_status(&far, "running");
    shop.run("refresh --yes").failure().stderr_has("`plumb attach` follows a run");
    let mut watchers = [shop.start("attach"), far.start("attach")];
    for watcher in &mut watchers {
        watcher.until_it_says("creating  slow");
    }
    // The terminal of the command that runs it closes.
    update.signal(Signal::SIGHUP);
    shop.write("go", "");

    let ran = update.finish().stdout_has("created   last").never_says("Cancelling");
    assert_eq!(ran.code, 1);
    let replay = far.run(&format!("attach {}", newest(&far)["id"].as_str().unwrap()));
    for watched in watchers.map(Running::finish).into_iter().chain([replay]) {
        assert_eq!((watched.code, &watched.stderr), (1, &ran.stderr));
        assert_eq!(without_times(&watched.stdout), without_times(&ran.stdout));
    }
    let timeline = far.run("attach --timeline").stderr_has("No run is under way").stdout;
    let critical = Regex::new(r"(?m)^(\w+) +create .*\| *#+$").unwrap();
    let path: Vec<_> = critical.captures_iter(&timeline).map(|found| found[1].to_owned()).collect();
    assert_eq!(path, ["first", "slow", "last", "bad"], "{timeline}");
}

#[test]
fn runs_are_listed_for_one_stack_or_all_and_go_with_their_stack() {
    let shop = shop(SHOP);
    shop.up().success();
    shop.run("preview").success();
    shop.run("destroy --yes").success();
    shop.run("stack init prod").success();
    shop.run("refresh --yes").success();

    let mut far = reviewer(&shop);
    let listed = |sandbox: &Sandbox| -> Vec<String> {
        let runs = sandbox.run("runs --json").success().json();
        let line = |run: &Value| {
            format!("{} {} {}", run["stack"], run["operation"], run["status"]).replace('"', "")
        };
        runs.as_array().unwrap().iter().map(line).collect()
    };
    let of_dev =
        ["organization/shop/dev destroy succeeded", "organization/shop/dev update succeeded"];
    assert_eq!(listed(&far), of_dev);
    assert_eq!(far.run("runs -s missing").code, 6);
    far.unset("PULUMI_STACK");
    assert_eq!(listed(&far).len(), 3);
    far.run("attach ../../x").failure().stderr_has("there is no run");

    shop.run("stack rename -s dev staging").success();
    assert_eq!(listed(&far)[1], "organization/shop/staging destroy succeeded");
    far.run("attach -s staging").success().stdout_has("deleted   notes");
    shop.run("stack rm staging --yes").success();
    assert_eq!(listed(&far).len(), 1);
    assert_eq!(files_below(&shop.root().join("backend/.pulumi/plumb/logs/shop/staging")).len(), 0);
}

#[test]
fn the_log_holds_no_secret_and_still_tells_which_one_changes() {
    let program = "
config: { token: { type: string, secret: true }, kept: { type: string, secret: true } }
resources:
  keys: { type: plumb:RandomId, properties: { byteLength: 4, keepers: { token: '${token}', kept: '${kept}' } } }
  echo: { type: plumb:Command, properties: { create: 'cat copy' } }
  copy: { type: plumb:File, properties: { path: out, content: { fn::readFile: ./copy } } }
outputs: { token: '${token}' }
";
    let shop = shop(program);
    shop.run("config set --secret kept hush-kept-1").success();
    for (version, flags) in [(1, "--skip-preview"), (2, "")] {
        shop.run(&format!("config set --secret token hush-token-{version}")).success();
        shop.write("copy", format!("unmarked hush-token-{version}"));
        shop.run(&format!("up --yes --show-secrets -m 'not hush-token-{version}' {flags}"))
            .success();
    }
    assert!(stored_text(&shop).contains("[secret]") && !stored_text(&shop).contains("hush"));
    let replay = reviewer(&shop).run("attach --diff --show-secrets").success().never_says("hush");
    let changed = Regex::new(r"token.*\[secret\] → \[secret\].*changed").unwrap();
    assert!(
        changed.is_match(&replay.stdout) && !replay.stdout.contains("kept: [secret] →"),
        "{replay}"
    );
}

#[test]
fn a_value_that_a_provider_marks_as_a_secret_later_does_not_stay_in_the_log() {
    let program = "
resources:
  early: { type: yard:Crate, properties: { note: hush-late-1 } }
  late: { type: yard:Crate, properties: { note: '${early.id}' } }
";
    let Some(shop) = shop(program).with_yard() else { return };
    shop.yard().fault("create late", "hold");
    let mut update = shop.start("up --yes --skip-preview");
    wait_for_status(&shop, "running");
    update.until("the value is in the log", || stored_text(&shop).contains("hush-late-1"));
    let secret = r#"{"token": {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "value": "hush-late-1"}}"#;
    shop.yard().fault("create late", secret);
    update.finish().success();
    assert!(!stored_text(&shop).contains("hush-late-1"));
    reviewer(&shop).run("attach").success().stdout_has("created   late");
}
