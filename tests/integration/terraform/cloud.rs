//! An ordinary program on the stock `pulumi_aws`, deployed with the Terraform binary against moto.

use std::path::PathBuf;

use base64::prelude::*;
use serde_json::{Value, json};

use super::kubernetes::{self, Cluster};
use super::{assert_in_no_file, planned, project, python_project};
use crate::support::servers::{Moto, StandIn};
use crate::support::{Running, Sandbox};

const PASSWORDS: [&str; 2] = ["correct-horse-battery", "staple-battery-horse"];

pub fn mirror() -> Option<PathBuf> {
    super::mirror("aws", &["terraform-provider-aws=6.46.0"])
}

pub struct Shop {
    pub sandbox: Sandbox,
    moto: Moto,
    cluster: Cluster,
}

impl Shop {
    /// The project, ready for its first update.
    pub fn new(database_and_queue: bool) -> Option<Self> {
        let mirrors = [mirror()?, kubernetes::mirror()?];
        let ((mut sandbox, packages), moto, cluster) =
            (python_project()?, Moto::start()?, Cluster::start()?);
        moto.configure(&mut sandbox);
        cluster.configure(&mut sandbox);
        sandbox.env("PLUMB_TERRAFORM_MIRROR", std::env::join_paths(mirrors).unwrap());
        sandbox.env("PYTHONPATH", "sdks/kubernetes");
        sandbox.write("__main__.py", include_str!("../../fixtures/terraform/aws/__main__.py"));
        sandbox.write("witness.py", include_str!("../../fixtures/terraform/aws/witness.py"));
        sandbox.write("index.html", "first");

        let map = format!("package map {}/pulumi_aws hashicorp/aws 6.46.0", packages.display());
        let coverage = "Resources: 1671 matched\n  77 only in the SDK\n  0 only in the provider\n";
        sandbox.run(&map).success().stdout_has(coverage);
        let included = "kubernetes_config_map_v1,kubernetes_secret_v1";
        sandbox
            .run(&format!(
                "package add terraform-provider hashicorp/kubernetes --include {included}"
            ))
            .success();
        // S3 Control puts the account in front of the host's name. As a proxy, moto gets that too.
        let url = &moto.url;
        sandbox
            .run(&format!(
                "config set-all --plaintext aws:httpProxy={url} --plaintext aws:httpsProxy={url} \
             --plaintext aws:s3UsePathStyle=true --plaintext aws:skipMetadataApiCheck=true \
             --plaintext databaseAndQueue={database_and_queue} --secret password={}",
                PASSWORDS[0]
            ))
            .success();
        Some(Self { sandbox, moto, cluster })
    }

    fn witness(&self, argument: &str) -> Value {
        let mut python = self.sandbox.tool(&self.moto.python);
        python.args(["witness.py", argument]).env("AWS_DEFAULT_REGION", "us-east-1");
        serde_json::from_str(&Running::start(&mut python).finish().success().stdout)
            .unwrap_or_default()
    }

    /// Holds the cloud against the program's first or second edition.
    #[track_caller]
    fn confirm(&self, edition: usize, database_and_queue: bool) {
        let (found, outputs) =
            (self.witness("look"), self.sandbox.run("stack output --json").success().json());
        let connection = format!(
            "postgres://shop:{}@{}/shop",
            PASSWORDS[edition],
            outputs["host"].as_str().unwrap()
        );
        let made = |output: &str| Vec::from_iter(database_and_queue.then_some(&outputs[output]));
        let (ports, image, page) =
            [([22, 443], "shop:1", "first"), ([22, 8443], "shop:2", "second")][edition];
        let expected = json!({
            "tags": ["shop"], "subnets": found["zones"], "zones": 6, "ports": ports,
            "databases": made("host"), "queues": made("queueUrl"), "secrets": [connection],
            "policies": ["secretsmanager:GetSecretValue"], "keys": 1, "images": [image],
            "injected": [connection], "pages": [page],
        });
        assert_eq!(found, expected);
        assert_eq!(
            self.cluster.get("configmaps/settings")["data"]["queue_url"],
            outputs["queueUrl"]
        );
        assert_eq!(
            self.cluster.get("secrets/login")["data"]["url"],
            BASE64_STANDARD.encode(connection)
        );
        assert_eq!([&outputs["connection"], &outputs["secretKey"]], ["[secret]"; 2]);
    }

    /// Makes the program's second edition.
    pub fn revise(&self) {
        self.sandbox.run(&format!("config set --secret password {}", PASSWORDS[1])).success();
        self.sandbox.edit("__main__.py", ": 443", ": 8443");
        self.sandbox.edit("__main__.py", "shop:1", "shop:2");
        self.sandbox.write("index.html", "second");
    }
}

fn whole_life(database_and_queue: bool) {
    let Some(shop) = Shop::new(database_and_queue) else { return };
    let sandbox = &shop.sandbox;
    assert!(planned(sandbox).contains(&"create us-east-1f".to_owned()));
    assert_eq!(shop.witness("look")["tags"], json!([]));
    sandbox.up().success().never_says(PASSWORDS[0]);
    shop.confirm(0, database_and_queue);
    assert!(sandbox.resource("task")["outputs"]["uniqueId"]["ciphertext"].is_string());
    assert!(sandbox.resource("Site")["id"].as_str().unwrap().starts_with("site-"));
    assert_eq!(planned(sandbox), [""; 0]);

    shop.revise();
    let mut expected = vec![
        "replace api-task containerDefinitions!",
        "replace current secretString!",
        "update api taskDefinition",
        "update database password",
        "update firewall ingress[0].fromPort ingress[0].toPort",
        "update login data",
        "update page source",
    ];
    expected.retain(|step| database_and_queue || !step.contains("database"));
    assert_eq!(planned(sandbox), expected);
    sandbox.up().success();
    shop.confirm(1, database_and_queue);

    shop.witness("drift");
    sandbox.run("refresh --yes --skip-preview").success();
    assert_eq!(planned(sandbox), ["create page", "update network tags.team"]);
    sandbox.up().success();
    shop.confirm(1, database_and_queue);

    PASSWORDS.iter().for_each(|password| assert_in_no_file(sandbox, password));
    sandbox.run("destroy --yes --skip-preview").success();
    let mut left = shop.witness("look");
    left.as_object_mut().unwrap().retain(|_, found| *found != 0 && *found != json!([]));
    assert_eq!(left, json!({"zones": 6}));
    assert!(shop.cluster.get("secrets/login").is_null());
}

#[test]
fn a_service_goes_through_its_whole_life() {
    whole_life(false);
}

#[test]
#[ignore = "long"]
fn so_it_does_with_a_database_and_a_queue() {
    whole_life(true);
}

/// A conflict is told only by the words of the library that the resource is written with.
#[test]
fn an_automatic_name_gives_way_to_an_input_that_conflicts_with_it() {
    let (Some(mut sandbox), Some(mirror)) = (project("yaml"), mirror()) else { return };
    let unused = StandIn::serve(axum::Router::new());
    sandbox.env("PLUMB_TERRAFORM_MIRROR", mirror).env("AWS_REGION", "us-east-1");
    sandbox.env("AWS_ENDPOINT_URL", format!("http://127.0.0.1:{}", unused.port));
    sandbox.env("AWS_ACCESS_KEY_ID", "test").env("AWS_SECRET_ACCESS_KEY", "test");
    for check in ["CredentialsValidation", "RequestingAccountId", "MetadataApiCheck"] {
        sandbox.run(&format!("config set --plaintext aws:skip{check} true")).success();
    }
    sandbox.run("package add terraform-provider hashicorp/aws --include aws_sqs_queue").success();
    sandbox.write(
        "Main.yaml",
        "resources: {queue: {type: aws:SqsQueue, properties: {namePrefix: a}}}",
    );
    assert_eq!(planned(&sandbox), ["create queue", "create shop-dev"]);
}
