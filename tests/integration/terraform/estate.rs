//! A network in Python, a platform in TypeScript and apps in YAML, on the AWS provider against moto.

use std::os::unix::fs::symlink;

use serde_json::Value;

use super::cloud::mirror;
use super::python_project;
use crate::estate::{changes, entry, project};
use crate::support::servers::Moto;
use crate::support::{Running, Sandbox, tools};

const NETWORK: &str = r#"
import pulumi
import pulumi_aws as aws

vpc = aws.ec2.Vpc("vpc", cidr_block="10.0.0.0/16")
logs = aws.cloudwatch.LogGroup("logs", name="flow-1")
pulumi.export("vpcId", vpc.id)
pulumi.export("logGroup", logs.arn)
pulumi.export("domain", "one.example")
"#;

const PLATFORM: &str = r#"
import * as aws from "@pulumi/aws";
import * as pulumi from "@pulumi/pulumi";

const network = new pulumi.StackReference("organization/network/dev");
const firewall = new aws.SecurityGroup("firewall", { vpcId: network.requireOutput("vpcId") });
new aws.SsmParameter("logs", { name: "/platform/logs", type: "String", insecureValue: network.requireOutput("logGroup") });
export const firewallId = firewall.id;
export const url = pulumi.interpolate`https://api.${network.requireOutput("domain")}`;
"#;

const APPS: &str = r#"
resources:
  platform: { type: pulumi:pulumi:StackReference, properties: { name: organization/platform/dev } }
  url:
    type: aws:SsmParameter
    properties: { name: /apps/url, type: String, insecureValue: '${platform.outputs["url"]}' }
  firewall:
    type: aws:SsmParameter
    properties: { name: /apps/firewall, type: String, insecureValue: '${platform.outputs["firewallId"]}' }
"#;

fn estate() -> Option<(Sandbox, Moto)> {
    let ((mut sandbox, packages), moto, node) =
        (python_project()?, Moto::start()?, tools::node_sdk()?);
    std::fs::remove_file(sandbox.path("Pulumi.yaml")).unwrap();
    moto.configure(&mut sandbox);
    sandbox.env("PLUMB_TERRAFORM_MIRROR", mirror()?).env("PULUMI_STACK", "dev");

    project(&sandbox, "network", "name: network\nruntime: python\n");
    sandbox.write("network/__main__.py", NETWORK);
    sandbox
        .run(&format!(
            "-C network package map {}/pulumi_aws hashicorp/aws 6.46.0",
            packages.display()
        ))
        .success();

    project(&sandbox, "platform", "name: platform\nruntime: nodejs\n");
    sandbox.write("platform/package.json", r#"{"name": "platform", "main": "index.ts"}"#);
    sandbox.write("platform/index.ts", PLATFORM);
    project(&sandbox, "apps", "name: apps\nruntime: yaml\n");
    sandbox.write("apps/Main.yaml", APPS);
    for name in ["platform", "apps"] {
        let add = "package add terraform-provider hashicorp/aws --include aws_security_group,aws_ssm_parameter";
        sandbox.run(&format!("-C {name} {add}")).success();
    }
    // As `npm install` would leave them.
    let modules = sandbox.path("platform/node_modules");
    std::fs::create_dir_all(modules.join("@pulumi")).unwrap();
    for name in ["@pulumi/pulumi", "typescript", "@types"] {
        symlink(node.join("node_modules").join(name), modules.join(name)).unwrap();
    }
    symlink("../../sdks/aws", modules.join("@pulumi/aws")).unwrap();
    for name in ["network", "platform", "apps"] {
        sandbox.run(&format!("-C {name} config set aws:skipMetadataApiCheck true")).success();
    }
    Some((sandbox, moto))
}

/// What moto has: the parameters by name, and the number of networks besides its own.
fn cloud(sandbox: &Sandbox, moto: &Moto) -> Value {
    let script = "import boto3, json\n\
        found = {it['Name']: it['Value'] for it in boto3.client('ssm').get_parameters_by_path(Path='/', Recursive=True)['Parameters']}\n\
        found['networks'] = sum(not it['IsDefault'] for it in boto3.client('ec2').describe_vpcs()['Vpcs'])\n\
        print(json.dumps(found))";
    let mut python = sandbox.tool(&moto.python);
    Running::start(python.args(["-c", script]).env("AWS_DEFAULT_REGION", "us-east-1"))
        .finish()
        .success()
        .json()
}

#[test]
#[ignore = "long"]
fn three_languages_are_deployed_changed_resumed_and_destroyed_as_one() {
    let Some((sandbox, moto)) = estate() else { return };
    sandbox.run("up --all --yes --strict").success();
    assert_eq!(cloud(&sandbox, &moto)["/apps/url"], "https://api.one.example");

    sandbox.edit("network/__main__.py", "one.example", "two.example");
    sandbox.edit("network/__main__.py", "flow-1", "flow-2");
    let preview = sandbox.run("preview --all --json").success().json();
    assert_eq!(changes(&preview, "network"), ["replace logs"]);
    assert_eq!(changes(&preview, "platform"), ["update? logs"]);
    assert_eq!(changes(&preview, "apps"), ["update url"]);
    assert_eq!(
        entry(&preview, "apps")["steps"][1]["newState"]["inputs"]["insecureValue"],
        "https://api.two.example"
    );

    // The name is taken, which only the cloud can tell.
    let clash = r#"new aws.SsmParameter("clash", { name: "/apps/url", type: "String", insecureValue: "x" });"#;
    sandbox.write("platform/index.ts", format!("{PLATFORM}{clash}"));
    let failed =
        sandbox.run("up --all --yes").stderr_has("failed: platform/dev; stopped: apps/dev");
    assert_eq!(
        (failed.code, &cloud(&sandbox, &moto)["/apps/url"]),
        (1, &"https://api.one.example".into())
    );

    sandbox.write("platform/index.ts", PLATFORM);
    sandbox.run("up --all --yes").success();
    let found = cloud(&sandbox, &moto);
    assert_eq!(found["/apps/url"], "https://api.two.example");
    assert!(found["/platform/logs"].as_str().unwrap().contains("flow-2"), "{found}");

    sandbox.run("destroy --all --yes").success();
    assert_eq!(cloud(&sandbox, &moto), serde_json::json!({"networks": 0}));
}
