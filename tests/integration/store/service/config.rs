//! A stack whose config Pulumi Cloud keeps in an environment, against the stand-in.

use serde_json::json;

use crate::store::cloud::Cloud;
use crate::store::site::{Kind, Site};
use crate::support::Sandbox;

fn start() -> (Site, Sandbox) {
    let site = Site::start(Kind::Cloud).unwrap();
    let config = json!({"size": {"type": "string"}, "key": {"default": "none", "secret": true}});
    let outputs = json!({"size": "${size}", "key": "${key}"});
    let shop = site.project("shop", json!({"config": config, "outputs": outputs}));
    {
        let mut service = site.server::<Cloud>().service();
        let values = json!({"pulumiConfig": {"size": "from-the-service"}});
        service.environments.values.insert("shop/dev".into(), values);
        service.stacks.get_mut("acme/shop/dev").unwrap().config =
            json!({"environment": "shop/dev"});
    }
    (site, shop)
}

fn definition(site: &Site) -> String {
    site.server::<Cloud>().service().environments.definitions["shop/dev"].clone()
}

#[test]
fn every_run_reads_it_and_not_the_stack_file() {
    let (_site, shop) = start();
    shop.write("Pulumi.dev.yaml", "config: {size: from-the-file}\n");
    assert_eq!(shop.run("config get size").success().stdout, "from-the-service\n");
    shop.run("preview")
        .success()
        .stdout_has("Pulumi.dev.yaml is ignored")
        .never_says("from-the-file");
    shop.up().success();
    assert_eq!(shop.outputs()["size"], "from-the-service");
    shop.run("preview --expect-no-changes").success();

    let chosen = shop.run("config get size --config-file Pulumi.dev.yaml").success();
    assert_eq!(chosen.stdout, "from-the-file\n");
}

#[test]
fn changes_go_to_the_environment_and_never_to_a_file() {
    let (site, shop) = start();
    let head = "# ours\nvalues:\n  pulumiConfig:\n";
    let (before, sized) =
        (format!("{head}    size: small\n"), format!("{head}    size: \"007\"\n"));
    site.server::<Cloud>().service().environments.definitions.insert("shop/dev".into(), before);
    shop.run("config set size 007").success();
    shop.run("config set --secret key hush-1").success().never_says("hush-1");
    assert_eq!(definition(&site), format!("{sized}    shop:key:\n      fn::secret: hush-1\n"));
    shop.run("config rm key").success();

    shop.up().success();
    shop.run("stack change-secrets-provider passphrase").success();
    assert_eq!(shop.outputs()["key"], "none");

    for line in ["config env add shop/dev --yes", "config refresh"] {
        shop.run(line).failure().stderr_has("its config is in the environment shop/dev");
    }
    shop.run("config set size 1 --read-only").failure().stderr_has("read-only");
    site.server::<Cloud>().service().environments.is_contended = true;
    shop.run("config set size 2").failure().stderr_has("has been modified");
    assert_eq!(definition(&site), sized);
    assert!(!shop.path("Pulumi.dev.yaml").exists());
}
