//! Risks, renames, drift and imports of a program on the stock `pulumi_aws`, against moto.

use serde_json::json;

use super::cloud::mirror;
use super::{planned, python_project};
use crate::support::servers::Moto;
use crate::support::tools;

const PROGRAM: &str = r#"import pulumi
import pulumi_aws as aws

orders = aws.sqs.Queue(
    "orders",
    name="orders",
    visibility_timeout_seconds=30,  # longer than a worker takes
    tags={"team": "web"},
)
aws.ec2.SecurityGroup(
    "web",
    ingress=[{"protocol": "tcp", "from_port": 22, "to_port": 22, "cidr_blocks": ["10.0.0.0/8"]}],
)
"#;

#[test]
fn a_queue_is_renamed_and_keeps_its_drift_and_an_open_port_is_a_risk() {
    let (Some(mirror), Some((mut sandbox, packages)), Some(moto)) =
        (mirror(), python_project(), Moto::start())
    else {
        return;
    };
    moto.configure(sandbox.env("PLUMB_TERRAFORM_MIRROR", mirror));
    sandbox.write("__main__.py", PROGRAM);
    sandbox
        .run(&format!("package map {}/pulumi_aws hashicorp/aws 6.46.0", packages.display()))
        .success();
    sandbox.run("config set aws:skipMetadataApiCheck true").success();
    sandbox.up().success();

    sandbox.edit("__main__.py", "Queue(\n    \"orders\"", "Queue(\n    \"purchases\"");
    sandbox.edit("__main__.py", "10.0.0.0/8", "0.0.0.0/0");
    let said = sandbox.run("preview").success().stdout_has("data loss: the queue goes");
    let said = said.stdout_has("opens access: a port opens").stdout_has(r#"Alias(name="orders")"#);
    sandbox.follow("state rename --likely", &said, &[]).success();
    sandbox.edit("__main__.py", "0.0.0.0/0", "10.0.0.0/8");

    let url = &sandbox.resource("purchases")["id"];
    let timeout = json!({"QueueUrl": url, "Attributes": {"VisibilityTimeout": "90"}});
    moto.call("sqs", "AmazonSQS.SetQueueAttributes", &timeout);
    moto.call("sqs", "AmazonSQS.TagQueue", &json!({"QueueUrl": url, "Tags": {"owner": "ops"}}));
    let group = sandbox.resource("web")["id"].as_str().unwrap().to_owned();
    let opening = format!(
        "import boto3; boto3.client('ec2', region_name='us-east-1').authorize_security_group_ingress(\
         GroupId='{group}', IpProtocol='tcp', FromPort=443, ToPort=443, CidrIp='10.1.0.0/16')"
    );
    tools::run(sandbox.tool(&moto.python).args(["-c", &opening]));
    sandbox.run("drift --write").success();
    let program = sandbox.read("__main__.py");
    assert!(program.contains("visibility_timeout_seconds=90,  # longer than"), "{program}");
    assert!(program.contains(r#"tags={"team": "web", "owner": "ops"},"#), "{program}");
    assert!(program.contains(r#"{"cidr_blocks": ["10.1.0.0/16"], "from_port": 443,"#), "{program}");
    sandbox.run("refresh --yes --skip-preview").success();
    assert_eq!(planned(&sandbox), [""; 0]);
}
