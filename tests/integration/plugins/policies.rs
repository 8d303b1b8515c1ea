//! Policy packs on the stock Python and Node SDKs.

use serde_json::json;

use super::{crates, declare};
use crate::support::{Sandbox, tools};

const UP: &str = "up --yes --skip-preview --policy-pack rules";

const PYTHON_PACK: &str = r#"
import os
from pulumi_policy import *

def small(args, report):
    if args.props.get("note") == "crash":
        os._exit(3)
    if args.props.get("size", 0) > args.get_config()["limit"]:
        report("too large")

def noted(args, report):
    if args.resource_type == "yard:index:Crate" and "note" not in args.props:
        report("has no note")

def tagged(args):
    if args.resource_type == "yard:index:Crate":
        return {**args.props, "tags": "checked"}

def few(args, report):
    if sum(it.resource_type == "yard:index:Crate" for it in args.resources) > 1:
        report("too many crates")

limit = PolicyConfigSchema({"limit": {"type": "integer", "default": 5}})
PolicyPack("rules", [
    ResourceValidationPolicy("small", "Size.", small, EnforcementLevel.MANDATORY, limit),
    ResourceValidationPolicy("noted", "Note.", noted, EnforcementLevel.ADVISORY),
    ResourceValidationPolicy("tagged", "Tags.", enforcement_level=EnforcementLevel.REMEDIATE, remediate=tagged),
    StackValidationPolicy("few", "Count.", few, EnforcementLevel.MANDATORY),
])
"#;

fn with_python_pack(resources: &str) -> Option<Sandbox> {
    let sandbox = crates(resources)?;
    sandbox.write("rules/PulumiPolicy.yaml", "runtime: python\nversion: 1.2.3\n");
    sandbox.write("rules/__main__.py", PYTHON_PACK);
    Some(sandbox)
}

#[test]
fn a_python_pack_advises_remediates_and_blocks() {
    let Some(sandbox) = with_python_pack("a: {size: 1, zone: {'fn::secret': hush-hush}}") else {
        return;
    };
    sandbox.run(UP).success().stdout_has("has no note");
    assert_eq!(
        sandbox.yard().objects()["a-1"],
        json!({"size": 1, "tags": "checked", "zone": "hush-hush"})
    );
    assert!(!sandbox.state().to_string().contains("hush-hush"));

    declare(&sandbox, "a: {size: 9}");
    sandbox.run(UP).failure().stdout_has("too large");
    declare(&sandbox, "a: {note: crash}");
    sandbox.run(UP).failure().stdout_has("rules ended (exit status: 3)");
    declare(&sandbox, "a: {}\nb: {}");
    sandbox.run("up --yes --policy-pack rules").failure().stdout_has("too many crates");
    assert_eq!(sandbox.yard().calls(), ["create a"]);
}

#[test]
fn a_configuration_sets_levels_and_settings_and_is_checked() {
    let Some(sandbox) = with_python_pack("a: {size: 9}") else { return };
    let up = |config: &str| {
        sandbox.write("rules.json", config);
        sandbox.run(&format!("{UP} --policy-pack-config rules.json"))
    };
    up(r#"{"smal": "disabled"}"#).failure().stderr_has(r#""smal", which is no policy"#);
    up(r#"{"small": "off"}"#).failure().stderr_has("rules.json:1:11");
    up(r#"{"small": {"limit": "ten"}}"#).failure().stderr_has(r#"limit breaks the rule "type""#);
    sandbox.run("env init acme/rules").success();
    sandbox.run("env set acme/rules policyConfig.small.limit 2").success();
    declare(&sandbox, "a: {size: 3}");
    up(r#"{"environments": ["acme/rules"]}"#).failure().stdout_has("too large");
    assert!(sandbox.yard().calls().is_empty());

    declare(&sandbox, "a: {size: 9}");
    let lenient = "\u{feff}{\r\n\t\"all\": \"disabled\",\r\n\t\"small\": {\"enforcementLevel\": \"mandatory\", \"limit\": 10}\r\n}\r\n";
    up(lenient).success().never_says("has no note");
    assert_eq!(sandbox.yard().objects()["a-1"], json!({"size": 9}));
}

#[test]
fn a_node_pack_blocks_and_knows_the_stack() {
    let pack = r#"
const pulumi = require("@pulumi/pulumi");
new (require("@pulumi/policy").PolicyPack)("rules", {
    policies: [{
        name: "small",
        description: "Size.",
        enforcementLevel: "mandatory",
        validateResource({ props }, report) {
            if (props.size > 5) report(`too large for ${pulumi.getStack()}`);
        },
    }],
});
"#;
    let (Some(sdk), Some(sandbox)) = (tools::node_sdk(), crates("a: {size: 9}")) else { return };
    sandbox.write("rules/PulumiPolicy.yaml", "runtime: nodejs\n");
    sandbox.write("rules/package.json", r#"{"name": "rules", "version": "1.0.0"}"#);
    sandbox.write("rules/index.js", pack);
    std::os::unix::fs::symlink(sdk.join("node_modules"), sandbox.path("rules/node_modules"))
        .unwrap();
    sandbox.run(UP).failure().stdout_has("too large for dev");
    assert!(sandbox.yard().calls().is_empty());
}
