//! A stack whose config Pulumi Cloud keeps in an environment, against the stand-in.

use serde_json::{Value, json};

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

fn stored(site: &Site) -> Value {
    site.server::<Cloud>().service().environments.values["shop/dev"]["pulumiConfig"].clone()
}

#[test]
fn every_run_reads_it_and_not_the_stack_file() {
    let (_site, shop) = start();
    shop.write("Pulumi.dev.yaml", "config: {size: from-the-file}\n");
    assert_eq!(shop.run("config get size").success().stdout, "from-the-service\n");
    shop.run("preview").success().says("Pulumi.dev.yaml is ignored").never_says("from-the-file");
    shop.up().success();
    assert_eq!(shop.outputs()["size"], "from-the-service");
    shop.run("preview --expect-no-changes").success();

    let chosen = shop.run("config get size --config-file Pulumi.dev.yaml").success();
    assert_eq!(chosen.stdout, "from-the-file\n");
}

#[test]
fn changes_go_to_the_environment_and_never_to_a_file() {
    let (site, shop) = start();
    shop.run("config set size 007").success();
    shop.run("config set --secret key hush-1").success();
    assert_eq!(stored(&site), json!({"size": "007", "shop:key": {"fn::secret": "hush-1"}}));
    shop.up().success().never_says("hush-1");
    assert_eq!(shop.outputs(), json!({"size": "007", "key": "hush-1"}));
    shop.run("stack change-secrets-provider passphrase").success();
    assert_eq!(shop.outputs()["key"], "hush-1");
    shop.run("config rm key").success();

    for line in ["config env add shop/dev --yes", "config refresh"] {
        shop.run(line).failure().says("its config is in the environment shop/dev");
    }
    shop.run("config set size 1 --read-only").failure().says("read-only");
    site.server::<Cloud>().service().environments.is_contended = true;
    shop.run("config set size 2").failure().says("has been modified");
    assert_eq!(stored(&site), json!({"size": "007"}));
    assert!(!shop.path("Pulumi.dev.yaml").exists());
}
