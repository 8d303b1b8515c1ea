//! A stack that vanishes under a run, and the commands that `cancel` prints, run as printed.

use std::fs;

use serde_json::json;

use super::site::{Kind, Site, UP, gated};
use crate::console::terminal::{ENTER, Terminal};
use crate::support::{Outcome, PLUMB, Running, Sandbox};

fn with_secret(site: &Site, name: &str) -> Sandbox {
    let mut program = gated();
    program["resources"]["before"]["properties"]["content"] = json!({"fn::secret": "hush"});
    site.project(name, program)
}

fn end_badly(shop: &Sandbox, run: Running) -> Outcome {
    shop.open_gate();
    run.finish().failure().stdout_has("cannot save the state")
}

fn shell(sandbox: &Sandbox, line: &str) -> Outcome {
    let mut bash = sandbox.tool("bash");
    bash.args(["-c", &format!("plumb() {{ \"$PLUMB\" \"$@\"; }}; {line}")]);
    Running::start(bash.env("PLUMB", PLUMB).env("PULUMI_SKIP_CONFIRMATIONS", "1")).finish()
}

/// Runs the `plumb cancel` that is advised.
#[track_caller]
fn cancel_as_advised(sandbox: &Sandbox, advice: &Outcome) -> Outcome {
    let said = format!("{}{}", advice.stdout, advice.stderr);
    let command = said.split('`').find(|part| part.starts_with("plumb cancel"));
    shell(sandbox, command.unwrap_or_else(|| panic!("no advice: {advice}")))
}

/// Returns how many commands there were.
#[track_caller]
fn adopt_as_printed(sandbox: &Sandbox, cancelled: &Outcome) -> usize {
    let is_command = |line: &&str| line.starts_with("  plumb ") && !line.contains(" URN ");
    let lines: Vec<_> = cancelled.stdout.lines().filter(is_command).collect();
    for line in &lines {
        shell(sandbox, line).success().never_says("hush");
    }
    lines.len()
}

#[track_caller]
fn assert_goes_on(shop: &Sandbox) {
    shop.run("stack select dev").success();
    assert_eq!(shop.names(), ["before", "gate"]);
    shop.up().success().stdout_has("1 created");
    shop.run("stack export --show-secrets").success().stdout_has("hush");
}

#[test]
fn every_error_about_a_removed_backend_names_the_command_that_brings_it_back() {
    for legacy in ["false", "true"] {
        let site = Site::start(Kind::Disk).unwrap();
        let shop = with_secret(&site, "shop");
        let backend = site.server::<tempfile::TempDir>().path().join(".pulumi");
        if legacy == "true" {
            fs::remove_dir_all(&backend).unwrap();
            let mut init = shop.command("stack init dev");
            Running::start(init.env("PULUMI_DIY_BACKEND_LEGACY_LAYOUT", legacy)).finish().success();
        }
        let run = shop.up_to_gate();
        fs::remove_dir_all(&backend).unwrap();
        end_badly(&shop, run);
        let advice = "`plumb cancel organization/shop/dev` brings it back";
        fs::rename(shop.path("Pulumi.dev.yaml"), shop.path("aside.yaml")).unwrap();
        shop.run("stack init dev").failure().stderr_has(advice);
        assert!(!shop.path("Pulumi.dev.yaml").exists(), "it has declared another key");
        fs::rename(shop.path("aside.yaml"), shop.path("Pulumi.dev.yaml")).unwrap();
        let refused = shop.up().failure().stderr_has(advice);
        cancel_as_advised(&shop, &refused).success().stdout_has("Brought the stack back");
        assert_goes_on(&shop);
    }
}

#[test]
fn a_stack_that_is_removed_comes_back_with_its_key_even_if_it_was_made_anew() {
    for (kind, anew) in
        [(Kind::Gcs, false), (Kind::Disk, true), (Kind::Cloud, false), (Kind::Cloud, true)]
    {
        let site = Site::start(kind).unwrap();
        let shop = with_secret(&site, "shop");
        let (run, key) = (shop.up_to_gate(), shop.state()["secrets_providers"].take());
        shop.run("cancel --yes").success();
        shop.run("stack rm --force --yes").success();
        if anew {
            shop.run("stack init dev").success();
        }
        let ended = end_badly(&shop, run);
        cancel_as_advised(&shop, &ended).success().stdout_has("Brought the stack back");
        let export = shop.run("stack export --stack dev").success().json();
        assert_eq!(export["deployment"]["secrets_providers"], key);
        assert_goes_on(&shop);
    }
}

#[test]
fn a_stack_that_was_renamed_under_a_run_stays_the_one_owner() {
    for kind in [Kind::Disk, Kind::Cloud] {
        let site = Site::start(kind).unwrap();
        let shop = site.project("shop", gated());
        let run = shop.up_to_gate();
        shop.run("cancel --yes").success();
        shop.run("stack rename prod").success();
        let ended = end_badly(&shop, run);
        let redirected = cancel_as_advised(&shop, &ended).failure().stderr_has("not brought back");
        assert_eq!(adopt_as_printed(&shop, &cancel_as_advised(&shop, &redirected)), 1);
        assert_eq!(shop.names(), ["before", "gate"]);
        assert_eq!(shop.run("stack ls --json").json().as_array().unwrap().len(), 1);
    }
}

#[test]
fn the_console_brings_a_stack_back_and_shows_the_imports() {
    let site = Site::start(Kind::Disk).unwrap();
    let shop = with_secret(&site, "shop");
    let run = shop.up_to_gate();
    fs::remove_dir_all(site.server::<tempfile::TempDir>().path().join(".pulumi")).unwrap();
    end_badly(&shop, run);
    let mut console = Terminal::open(&shop, "");
    console.sees("the work of an interrupted command").press("Uy").sees("The stack is back");
    console.press(ENTER).press("1").sees("Review the update");
    assert_eq!(console.quit(), 0);
    assert_goes_on(&shop);

    let shop = site.project("blog", gated());
    let run = shop.up_to_gate();
    shop.run("cancel --yes").success();
    shop.run("refresh --yes --clear-pending-creates").success();
    end_badly(&shop, run);
    let mut console = Terminal::open(&shop, "");
    console
        .sees("the work of an interrupted command")
        .press("Uy")
        .sees("plumb import --protect=false");
    console.sees("--stack=organization/blog/dev");
}

const NESTED: &str = r#"
import pulumi
from pulumi import ResourceOptions as Options
from yard import Crate

group = pulumi.ComponentResource("shop:index:Group", "my group=1")
west = pulumi.ProviderResource(
    "yard", "we$t", {"region": pulumi.Output.secret("hush")}, Options(parent=group, version="1.0.0")
)
outer = Crate("it's a=b", Options(parent=group, provider=west, protect=True), size=1)
plain = Crate("--plain", note=pulumi.Output.secret("hush"))
Crate("last", Options(parent=outer, provider=west, depends_on=[outer, plain]))
"#;

#[test]
fn the_imports_that_cancel_prints_restore_parents_providers_and_protection() {
    let Some(shop) = Sandbox::python("") else { return };
    shop.up().success();
    shop.run("stack export --file bare.json").success();
    shop.write("__main__.py", NESTED);
    shop.yard().fault("create last", "hold");
    let mut run = shop.start(UP);
    run.until("the last create begins", || shop.yard().has_begun("create last"));
    shop.run("cancel --yes").success();
    shop.run("stack import --file bare.json").success();
    shop.run("stack init other").success();
    shop.yard().fault("create last", "");
    let ended = run.finish().failure();

    let cancelled = cancel_as_advised(&shop, &ended).failure().never_says("hush");
    assert_eq!(adopt_as_printed(&shop, &cancelled), 6, "{cancelled}");
    shop.run("stack select dev").success();
    shop.run("stack export").success().never_says("hush");
    shop.run("preview --expect-no-changes").success();
    assert_eq!(shop.resource("it's a=b")["protect"], true);
    assert!(shop.resource("last")["provider"].as_str().unwrap().contains("::we$t::"));
}

#[test]
fn an_object_whose_name_was_taken_is_imported_under_another() {
    let site = Site::start(Kind::Cloud).unwrap();
    let shop = site.project("shop", gated());
    let run = shop.up_to_gate();
    let theirs = site.colleague(&shop);
    theirs.run("cancel --yes").success();
    theirs.run("refresh --yes --clear-pending-creates --target **::gate").success();
    theirs.open_gate();
    theirs.up().success();
    let cancelled =
        cancel_as_advised(&shop, &end_badly(&shop, run)).stderr_has("the name gate is taken");
    assert_eq!(adopt_as_printed(&shop, &cancelled), 1);
    assert_eq!(shop.names(), ["after", "before", "gate", "recovered-gate"]);
}
