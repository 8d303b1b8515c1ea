//! Secrets under a key service: moto and Vault are real servers, the other two are stand-ins.

mod azure;
mod google;
mod stand_in;

use base64::prelude::*;
use serde_json::json;

use self::stand_in::Services;
use crate::support::Sandbox;
use crate::support::servers::{Moto, Vault};

/// Deploys a stack with one plain and one secret output, with no passphrase anywhere.
fn deploy_under(url: &str, configure: impl FnOnce(&mut Sandbox)) -> Sandbox {
    let mut sandbox = Sandbox::new();
    configure(sandbox.unset("PULUMI_CONFIG_PASSPHRASE"));
    let program = "config: {key: {type: string, secret: true}}\noutputs: {key: '${key}', plain: a}";
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{program}"));
    sandbox.run(&format!("stack init dev --secrets-provider '{url}'")).success();
    sandbox.run("config set --secret key hunter2").success();
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"key": "hunter2", "plain": "a"}));
    let provider =
        json!({"type": "cloud", "state": {"url": url, "encryptedkey": encrypted_key(&sandbox)}});
    assert_eq!(sandbox.state()["secrets_providers"], provider);
    sandbox
}

fn encrypted_key(sandbox: &Sandbox) -> String {
    let file = sandbox.read("Pulumi.dev.yaml");
    file.lines().find_map(|line| line.strip_prefix("encryptedkey: ")).unwrap().to_owned()
}

/// Everything that is no secret can still be read, and nothing can be changed.
fn assert_locked_out(sandbox: &Sandbox, reason: &str) {
    assert_eq!(sandbox.run("stack output plain").success().stdout, "a\n");
    for line in ["stack history", "stack export", "config"] {
        sandbox.run(line).success();
    }
    for line in ["stack output key --show-secrets", "config get key", "config --show-secrets"] {
        assert_eq!(sandbox.run(line).failure().stderr_has(reason).stdout, "");
    }
    sandbox.up().failure().stderr_has(reason);
}

#[test]
fn aws_kms() {
    let Some(moto) = Moto::start() else { return };
    let kms = |action, input| moto.call("kms", &format!("TrentService.{action}"), &input);
    let key = kms("CreateKey", json!({}))["KeyMetadata"]["Arn"].as_str().unwrap().to_owned();
    kms("CreateAlias", json!({"AliasName": "alias/shop", "TargetKeyId": key}));
    let url = "awskms://alias/shop?region=us-east-1&context_team=a&awssdk=v2";
    let mut sandbox = deploy_under(url, |sandbox| moto.configure(sandbox));

    let wrapped =
        json!({"CiphertextBlob": encrypted_key(&sandbox), "EncryptionContext": {"team": "a"}});
    let data_key = kms("Decrypt", wrapped)["Plaintext"].as_str().unwrap().to_owned();
    assert_eq!(BASE64_STANDARD.decode(data_key).unwrap().len(), 32);

    // Keys and region from a profile, and the key by its ARN.
    sandbox.write(
        "../home/.aws/config",
        "[profile ops]\naws_access_key_id=a\naws_secret_access_key=b",
    );
    sandbox.unset("AWS_ACCESS_KEY_ID").unset("AWS_REGION");
    sandbox.env("AWS_PROFILE", "ops");
    sandbox.run(&format!("stack change-secrets-provider awskms:///{key}?profile=ops")).success();
    sandbox.unset("AWS_PROFILE");
    assert_eq!(sandbox.run("config get key").success().stdout, "hunter2\n");

    let denial = Services::start();
    sandbox.env("AWS_ENDPOINT_URL_KMS", &denial.url);
    assert_locked_out(&sandbox, "needs kms:Decrypt");
}

#[test]
fn vault_transit() {
    let Some(vault) = Vault::start() else { return };
    vault.write("sys/mounts/keys", &json!({"type": "transit"}));
    vault.write("keys/keys/shop", &json!({}));
    let mut sandbox = deploy_under("hashivault://shop?engine=keys", |it| vault.configure(it));
    assert!(BASE64_STANDARD.decode(encrypted_key(&sandbox)).unwrap().starts_with(b"vault:v1:"));
    vault.write("keys/keys/shop/rotate", &json!({}));
    assert_eq!(sandbox.run("config get key").success().stdout, "hunter2\n");

    // The history opens although the key service is gone.
    sandbox.env("PULUMI_CONFIG_PASSPHRASE", "for a while");
    sandbox.run("stack change-secrets-provider passphrase").success();
    sandbox.unset("VAULT_TOKEN");
    sandbox.run("stack export --version 1 --show-secrets").success().stdout_has("hunter2");
    vault.configure(&mut sandbox);
    sandbox.run("stack change-secrets-provider hashivault://shop?engine=keys").success();
    sandbox.unset("PULUMI_CONFIG_PASSPHRASE");
    sandbox.run("stack export --version 2 --show-secrets").success().stdout_has("hunter2");

    let policy = r#"path "keys/encrypt/shop" { capabilities = ["update"] }"#;
    vault.write("sys/policies/acl/writer", &json!({"policy": policy}));
    let login = vault.write("auth/token/create", &json!({"policies": ["writer"]}));
    sandbox.env("VAULT_TOKEN", login["auth"]["client_token"].as_str().unwrap());
    assert_locked_out(&sandbox, r#"the capability "update" on keys/decrypt/shop"#);
    sandbox.run("stack init prod --secrets-provider hashivault://shop?engine=keys").failure();
}

#[test]
fn azure_key_vault() {
    let azure = Services::start();
    let mut sandbox = deploy_under("azurekeyvault://acme.vault.azure.net/keys/shop", |sandbox| {
        sandbox
            .env("PLUMB_AZURE_KEY_VAULT_ENDPOINT", &azure.url)
            .env("AZURE_AUTHORITY_HOST", &azure.url);
        sandbox.env("AZURE_TENANT_ID", "acme").env("AZURE_CLIENT_ID", "app");
        sandbox.env("AZURE_CLIENT_SECRET", "owner");
    });

    // The key is encoded twice, but some Pulumi releases left out the inner layer.
    let twice = encrypted_key(&sandbox);
    let wrapped = BASE64_URL_SAFE_NO_PAD.decode(BASE64_STANDARD.decode(&twice).unwrap()).unwrap();
    let once = sandbox.read("Pulumi.dev.yaml").replace(&twice, &BASE64_STANDARD.encode(wrapped));
    sandbox.write("once.yaml", once);
    assert_eq!(sandbox.run("config get key --config-file once.yaml").success().stdout, "hunter2\n");

    sandbox.write("token", "owner\n");
    sandbox.env("AZURE_TOKEN_CREDENTIALS", "WorkloadIdentityCredential");
    sandbox.unset("AZURE_CLIENT_SECRET").env("AZURE_FEDERATED_TOKEN_FILE", "token");
    assert_eq!(sandbox.run("config get key").success().stdout, "hunter2\n");
    sandbox.write("token", "reader");
    assert_locked_out(&sandbox, "the permission keys/decrypt");

    sandbox.script("bin/az", &azure::az("owner"));
    let bin = sandbox.path("bin");
    sandbox.env("AZURE_TOKEN_CREDENTIALS", "dev").add_to_path(bin);
    assert_eq!(sandbox.run("config get key").success().stdout, "hunter2\n");
}

#[test]
fn google_cloud_kms() {
    let google = Services::start();
    let url = "gcpkms://projects/acme/locations/global/keyRings/ring/cryptoKeys/shop";
    let mut sandbox = deploy_under(url, |sandbox| {
        sandbox.env("CLOUDSDK_API_ENDPOINT_OVERRIDES_CLOUDKMS", &google.url);
        sandbox.env("GOOGLE_OAUTH_ACCESS_TOKEN", "owner");
    });
    google.fail_next(2);
    assert_eq!(sandbox.run("config get key").success().stdout, "hunter2\n");
    sandbox.env("GOOGLE_OAUTH_ACCESS_TOKEN", "reader");
    assert_locked_out(&sandbox, "cloudkms.cryptoKeyVersions.useToDecrypt");
}
