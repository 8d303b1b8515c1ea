//! Protocol 6: the Kubernetes provider against a real API server, with etcd and nothing else.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use base64::prelude::*;
use serde_json::{Value, json};
use tempfile::TempDir;

use super::{planned, project, python_project};
use crate::support::servers::free_port_pair;
use crate::support::{Running, Sandbox, tools};

const TOKEN: &str = "cluster-test-token";

pub fn mirror() -> Option<PathBuf> {
    super::mirror("kubernetes", &["terraform-provider-kubernetes=3.1.0"])
}

pub struct Cluster {
    url: String,
    _processes: [Running; 2],
    folder: TempDir,
}

impl Cluster {
    pub fn start() -> Option<Self> {
        let bin =
            tools::conda("kubernetes", &["kubernetes-server=1.34.3", "etcd=3.4.16"])?.join("bin");
        let (openssl, folder) = (tools::require("openssl")?, TempDir::new().unwrap());
        tools::require("curl")?;
        tools::run(
            Command::new(openssl).args(["genrsa", "-out", "key", "2048"]).current_dir(&folder),
        );
        fs::write(folder.path().join("tokens"), format!("{TOKEN},admin,1,system:masters\n"))
            .unwrap();
        let start = |program: &str, line: String| {
            let mut command = Command::new(bin.join(program));
            Running::start(command.args(line.split_whitespace()).current_dir(&folder).env_clear())
        };
        let (etcd, port) = (free_port_pair(), free_port_pair());
        let [clients, peers] = [etcd, etcd + 1].map(|port| format!("http://127.0.0.1:{port}"));
        let url = format!("https://127.0.0.1:{port}");
        let store = start("etcd", format!(
            "--listen-client-urls {clients} --advertise-client-urls {clients} --listen-peer-urls {peers}
             --initial-advertise-peer-urls {peers} --initial-cluster default={peers}"
        ));
        let mut server = start("kube-apiserver", format!(
            "--etcd-servers={clients} --bind-address=127.0.0.1 --advertise-address=127.0.0.1 --secure-port={port}
             --cert-dir=certs --token-auth-file=tokens --endpoint-reconciler-type=none
             --service-account-key-file=key --service-account-signing-key-file=key --service-account-issuer={url}"
        ));
        let is_ready =
            || request(&folder, &format!("{url}/api/v1/namespaces/default"), &[]).is_some();
        server.until("the API server is ready", is_ready);
        Some(Self { url, _processes: [server, store], folder })
    }

    pub fn configure(&self, sandbox: &mut Sandbox) {
        let authority = fs::read_to_string(self.folder.path().join("certs/apiserver.crt")).unwrap();
        sandbox
            .env("KUBE_CLUSTER_CA_CERT_DATA", authority)
            .env("KUBE_HOST", &self.url)
            .env("KUBE_TOKEN", TOKEN);
    }

    /// An object of the default namespace, such as `configmaps/settings`. Null if there is none.
    pub fn get(&self, object: &str) -> Value {
        self.call(object, &[])
    }

    fn call(&self, object: &str, flags: &[&str]) -> Value {
        request(&self.folder, &format!("{}/api/v1/namespaces/default/{object}", self.url), flags)
            .unwrap_or_default()
    }
}

fn request(folder: &TempDir, url: &str, flags: &[&str]) -> Option<Value> {
    let mut curl = Command::new("curl");
    curl.args([
        "-sf",
        "--noproxy",
        "*",
        "--cacert",
        "certs/apiserver.crt",
        "--oauth2-bearer",
        TOKEN,
        url,
    ]);
    serde_json::from_slice(&curl.args(flags).current_dir(folder).output().unwrap().stdout).ok()
}

const PROGRAM: &str = r"
resources:
  settings:
    type: kubernetes:ConfigMapV1
    properties:
      metadata: {name: settings, labels: {tier: web}}
      data: {log_level: info}
  token:
    type: kubernetes:SecretV1
    properties:
      metadata: {name: token}
      dataWo: {key: write-only-text}
      dataWoRevision: 1
  free:
    type: kubernetes:Manifest
    properties:
      manifest:
        apiVersion: v1
        kind: ConfigMap
        metadata: {name: free, namespace: default}
        data: {snake_case: '1'}
";

/// No controller runs, so this never rolls out.
const STUCK: &str = r"
  stuck:
    type: kubernetes:DeploymentV1
    properties:
      metadata: {name: stuck}
      spec:
        selector: {matchLabels: {app: a}}
        template:
          metadata: {labels: {app: a}}
          spec: {containers: [{name: a, image: a}]}
    options: {customTimeouts: {create: 3s}}
";

#[test]
fn blocks_dynamic_values_drift_timeouts_and_half_made_objects() {
    let (Some(mut sandbox), Some(mirror), Some(cluster)) =
        (project("yaml"), mirror(), Cluster::start())
    else {
        return;
    };
    cluster.configure(sandbox.env("PLUMB_TERRAFORM_MIRROR", mirror));
    let included = "kubernetes_config_map_v1,kubernetes_secret_v1,kubernetes_manifest,kubernetes_deployment_v1";
    sandbox
        .run(&format!("package add terraform-provider hashicorp/kubernetes --include {included}"))
        .success();
    sandbox.write("Main.yaml", PROGRAM);
    sandbox.run("up --yes").success();
    assert_eq!(cluster.get("configmaps/free")["data"], json!({"snake_case": "1"}));
    let sent = BASE64_STANDARD.encode("write-only-text");
    assert_eq!(cluster.get("secrets/token")["data"], json!({"key": sent}));
    assert!(sandbox.resource("token")["outputs"]["dataWo"].is_null());
    assert!(!sandbox.state().to_string().contains("write-only-text"));
    assert_eq!(planned(&sandbox), [""; 0]);

    sandbox.edit("Main.yaml", "'1'", "'2'");
    let patch = json!({"metadata": {"labels": {"tier": "db"}}, "data": {"added": "x"}}).to_string();
    cluster.call(
        "configmaps/settings",
        &["-XPATCH", "-Hcontent-type:application/merge-patch+json", "-d", &patch],
    );
    sandbox.run("refresh --yes --skip-preview").success();
    assert_eq!(
        planned(&sandbox),
        ["update free manifest.data.snake_case", "update settings data.added metadata.labels.tier"]
    );
    sandbox.edit("Main.yaml", "info}\n", "debug}\n    options: {ignoreChanges: [data.added]}\n");
    sandbox.up().success();
    assert_eq!(
        cluster.get("configmaps/settings")["data"],
        json!({"log_level": "debug", "added": "x"})
    );
    assert_eq!(cluster.get("configmaps/free")["data"], json!({"snake_case": "2"}));

    sandbox.write("Main.yaml", sandbox.read("Main.yaml") + STUCK);
    sandbox.up().failure().stdout_has("rollout");
    let stuck = sandbox.resource("stuck");
    assert_eq!(
        (&stuck["id"], stuck["initErrors"].as_array().unwrap().len()),
        (&json!("default/stuck"), 1)
    );

    sandbox.run("destroy --yes --skip-preview").success();
    assert!(cluster.get("configmaps/free").is_null() && sandbox.names().is_empty());
}

#[test]
fn an_asset_in_the_providers_settings_reaches_it_as_a_file() {
    let program = r#"
import pulumi, pulumi_kubernetes as k8s
cluster = k8s.Provider("cluster", config_path=pulumi.FileAsset("kubeconfig"))
k8s.ConfigMapV1("a", metadata={"name": "a"}, opts=pulumi.ResourceOptions(provider=cluster))
"#;
    let (Some((mut sandbox, _)), Some(mirror), Some(cluster)) =
        (python_project(), mirror(), Cluster::start())
    else {
        return;
    };
    sandbox.env("PLUMB_TERRAFORM_MIRROR", mirror).env("PYTHONPATH", "sdks/kubernetes");
    let add =
        "package add terraform-provider hashicorp/kubernetes --include kubernetes_config_map_v1";
    sandbox.run(add).success();
    let authority = cluster.folder.path().join("certs/apiserver.crt");
    let kubeconfig = json!({
        "clusters": [{"name": "c", "cluster": {"server": cluster.url, "certificate-authority": authority}}],
        "users": [{"name": "u", "user": {"token": TOKEN}}],
        "contexts": [{"name": "x", "context": {"cluster": "c", "user": "u"}}],
        "current-context": "x",
    });
    sandbox.write("kubeconfig", kubeconfig.to_string());
    sandbox.write("__main__.py", program);
    sandbox.up().success();
    assert_eq!(cluster.get("configmaps/a")["metadata"]["name"], "a");
    sandbox.run("destroy --yes --skip-preview").success();
    assert!(cluster.get("configmaps/a").is_null());
}
