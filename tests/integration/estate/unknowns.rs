//! Outputs that an upstream plan does not know yet, in each SDK.

use super::*;
use crate::support::tools;

/// A new `zone` replaces the crate, and so makes `id` unknown.
fn network(sandbox: &Sandbox, zone: &str, domain: &str) {
    let program = format!(
        "resources:\n  vpc: {{type: yard:Crate, properties: {{zone: {zone}}}}}\n\
         outputs:\n  id: ${{vpc.id}}\n  domain: {domain}\n  region: north\n"
    );
    declare(sandbox, "network", &program);
}

const PYTHON: &str = r#"
import hashlib, pulumi
from yard import Crate

network = pulumi.StackReference("organization/network/dev")
Crate("subnet", zone=network.require_output("id"))
Crate("hashed", note=network.get_output("id").apply(lambda it: hashlib.md5(it.encode()).hexdigest()))
Crate("dns", note=network.get_output("domain"))
Crate("logs", zone=network.get_output("region"))
"#;

const NODE: &str = r#"
const pulumi = require("@pulumi/pulumi");
const { Crate } = require("./yard");

const network = new pulumi.StackReference("organization/network/dev");
new Crate("subnet", { zone: network.requireOutput("id") });
new Crate("hashed", { note: network.getOutput("id").apply((it) => [...it].reverse().join("")) });
new Crate("dns", { note: network.getOutput("domain") });
new Crate("logs", { zone: network.getOutput("region") });
"#;

const GO: &str = r#"package main

import (
	"strings"

	"github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
	pulumi.Run(func(ctx *pulumi.Context) error {
		network, err := pulumi.NewStackReference(ctx, "organization/network/dev", nil)
		if err != nil {
			return err
		}
		read := func(name string) pulumi.StringOutput { return network.GetStringOutput(pulumi.String(name)) }
		for name, inputs := range map[string]pulumi.Map{
			"subnet": {"zone": read("id")},
			"hashed": {"note": read("id").ApplyT(strings.ToUpper)},
			"dns":    {"note": read("domain")},
			"logs":   {"zone": read("region")},
		} {
			var crate pulumi.CustomResourceState
			if err := ctx.RegisterResource("yard:index:Crate", name, inputs, &crate); err != nil {
				return err
			}
		}
		return nil
	})
}
"#;

fn with_apps(runtime: &str) -> Option<Sandbox> {
    let sandbox = estate().with_yard()?;
    network(&sandbox, "a", "one.test");
    project(&sandbox, "apps", &format!("name: apps\nruntime: {runtime}\n"));
    Some(sandbox)
}

fn python(program: &str) -> Option<Sandbox> {
    let sandbox = with_apps("python")?;
    sandbox.write("apps/yard.py", include_str!("../../fixtures/yard/yard.py"));
    sandbox.write("apps/__main__.py", program);
    Some(sandbox)
}

fn deploy_and_change(sandbox: &Sandbox) -> Value {
    sandbox.run("up --all --yes --strict").success();
    sandbox.yard().take_calls();
    network(sandbox, "b", "two.test");
    sandbox.run("preview --all --json --save-plan plan.json").success().json()
}

fn is_exact(sandbox: &Sandbox) {
    let preview = deploy_and_change(sandbox);
    assert_eq!(changes(&preview, "apps"), ["replace? subnet", "update dns", "update? hashed"]);
    assert!(preview.to_string().contains(r#""inputs":{"note":"two.test"}"#), "{preview}");
    sandbox.run("up --all --yes --plan plan.json").success();
    let calls = [
        "create subnet",
        "create vpc",
        "delete subnet",
        "delete vpc",
        "update dns",
        "update hashed",
    ];
    assert_eq!(sandbox.yard().take_calls(), calls);
    assert_eq!(sandbox.yard().objects()["subnet-2"]["zone"], "vpc-2");
}

#[test]
fn python_takes_only_the_unknown_output_for_unknown() {
    if let Some(sandbox) = python(PYTHON) {
        is_exact(&sandbox);
    }
}

#[test]
fn node_takes_only_the_unknown_output_for_unknown() {
    let (Some(sandbox), Some(sdk)) = (with_apps("nodejs"), tools::node_sdk()) else { return };
    std::os::unix::fs::symlink(sdk.join("node_modules"), sandbox.path("apps/node_modules"))
        .unwrap();
    sandbox.write("apps/package.json", r#"{"name": "apps", "main": "index.js"}"#);
    sandbox.write("apps/yard.js", include_str!("../../fixtures/yard/yard.js"));
    sandbox.write("apps/index.js", NODE);
    is_exact(&sandbox);
}

#[test]
fn go_takes_only_the_unknown_output_for_unknown() {
    let Some(mut sandbox) = with_apps("go") else { return };
    if crate::languages::go::add_sdk(&mut sandbox, "apps").is_some() {
        sandbox.write("apps/main.go", GO);
        is_exact(&sandbox);
    }
}

/// As the SDKs for Java and .NET always do.
const ALL_AT_ONCE: &str = r#"
import pathlib, pulumi
from yard import Crate

outputs = pulumi.StackReference("organization/network/dev").outputs
suffix = pathlib.Path("suffix").read_text()
Crate("subnet", zone=outputs.apply(lambda it: it["id"]))
Crate("dns", note=outputs.apply(lambda it: it["domain"]))
Crate("logs", note=outputs.apply(lambda it: it["region"] + suffix))
"#;

#[test]
fn a_possible_change_approves_only_what_follows_from_the_output() {
    let Some(sandbox) = python(ALL_AT_ONCE) else { return };
    sandbox.write("apps/suffix", "");
    let preview = deploy_and_change(&sandbox);
    assert_eq!(changes(&preview, "apps"), ["replace? subnet", "update dns", "update? logs"]);

    sandbox.write("apps/suffix", "-unreviewed");
    sandbox
        .run("up --all --yes --plan plan.json")
        .failure()
        .stdout_has("logs: this step violates the plan: note is not");
    assert_eq!(sandbox.yard().take_calls(), [""; 0]);

    // The same, if the program changes while the stack before it runs.
    sandbox.write("apps/suffix", "");
    sandbox.yard().fault("create vpc", "hold");
    let mut running = sandbox.start("up --all --yes --plan plan.json");
    running.until("the network runs", || sandbox.yard().has_begun("create vpc"));
    sandbox.write("apps/suffix", "-unreviewed");
    sandbox.yard().fault("create vpc", "");
    running.finish().failure().stdout_has("note is not the value reviewed");
    assert_eq!(sandbox.yard().objects()["logs-1"]["note"], "north");
}

#[test]
fn on_a_first_deploy_an_unknown_input_must_still_come_from_its_stack() {
    let Some(sandbox) = python(PYTHON) else { return };
    sandbox.run("preview --all --save-plan plan.json").success();
    let elsewhere = r#"zone="elsewhere", opts=pulumi.ResourceOptions(depends_on=[network])"#;
    sandbox.edit("apps/__main__.py", r#"zone=network.require_output("id")"#, elsewhere);
    sandbox
        .run("up --all --yes --plan plan.json")
        .failure()
        .stdout_has("zone no longer comes from the stack");
    assert_eq!(sandbox.yard().calls(), [""; 0]);
}
