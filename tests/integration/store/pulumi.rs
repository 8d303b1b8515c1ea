//! Pulumi's own Go packages as the judge of what plumb writes, and of the Pulumi Cloud stand-in.
//! Building them takes minutes.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use nix::sys::signal::Signal;
use serde_json::{Value, json};

use super::cloud::Cloud;
use super::service::journal::rework_a_stack;
use super::site::{Kind, Site, gated};
use crate::support::{Running, Sandbox, tools};

const MODULE: &str = "github.com/pulumi/pulumi/pkg/v3 v3.260.0";
const SOURCES: [(&str, &str); 3] = [
    ("main.go", include_str!("../../fixtures/store/judge/main.go")),
    ("cloud.go", include_str!("../../fixtures/store/judge/cloud.go")),
    ("journal.go", include_str!("../../fixtures/store/judge/journal.go")),
];

fn judge() -> Option<PathBuf> {
    let go = tools::require("go")?;
    let folder =
        tools::cached("judge", &[MODULE, SOURCES[0].1, SOURCES[1].1, SOURCES[2].1], |folder| {
            fs::write(folder.join("go.mod"), format!("module judge\ngo 1.25\nrequire {MODULE}\n"))
                .unwrap();
            SOURCES.iter().for_each(|(name, text)| fs::write(folder.join(name), text).unwrap());
            tools::run(
                Command::new(go).args(["build", "-mod=mod", "-o", "judge"]).current_dir(folder),
            );
        });
    Some(folder.join("judge"))
}

#[test]
#[ignore = "long"]
fn pulumi_loads_decrypts_and_verifies_every_kind_of_checkpoint() {
    let Some(judge) = judge() else { return };
    let mut shop = Sandbox::new();
    let read = |shop: &Sandbox, name: &str| -> Value {
        let path = format!("../backend/.pulumi/stacks/shop/{name}");
        Running::start(shop.tool(&judge).args(["checkpoint", &path])).finish().success().json()
    };
    let mut program = gated();
    let nested = json!({"fn::secret": {"inner": {"fn::secret": "hush-<2>"}, "number": 1.5}});
    program["outputs"] =
        json!({"plain": "é", "secret": {"fn::secret": "hush-1"}, "nested": nested});
    shop.program("shop", program);
    shop.run("stack init dev").success();
    assert_eq!(read(&shop, "dev.json")["resources"], 0);

    let run = shop.up_to_gate();
    run.signal(Signal::SIGKILL);
    run.finish();
    assert!(read(&shop, "dev.json")["pending"].to_string().contains("run `plumb cancel` first"));
    shop.run("cancel --yes").success();
    assert_eq!(read(&shop, "dev.json")["pending"], json!(["gate"]));

    shop.open_gate();
    shop.env("PULUMI_DIY_BACKEND_GZIP", "true").up().success();
    let outputs =
        json!({"plain": "é", "secret": "hush-1", "nested": {"inner": "hush-<2>", "number": 1.5}});
    let verdict = read(&shop, "dev.json.gz");
    assert_eq!((&verdict["outputs"], &verdict["resources"]), (&outputs, &json!(5)));

    shop.unset("PULUMI_DIY_BACKEND_GZIP").env("PULUMI_DIY_BACKEND_ZSTD", "true");
    shop.run("state taint --yes urn:pulumi:dev::shop::plumb:index:File::after").success();
    shop.run("stack rename prod").success();
    let verdict = read(&shop, "prod.json.zst");
    assert_eq!((&verdict["outputs"], &verdict["features"]), (&outputs, &json!(["taint"])));
}

#[test]
#[ignore = "long"]
fn pulumi_folds_each_journal_as_the_stand_in_does() {
    let Some(judge) = judge() else { return };
    let site = Site::start(Kind::Cloud).unwrap();
    let shop = rework_a_stack(&site);
    let service = site.server::<Cloud>().service();
    let journaled: Vec<_> = service.updates.iter().filter(|it| !it.journal.is_empty()).collect();
    assert_eq!(journaled.len(), 3);
    for update in journaled {
        let entries = Vec::from_iter(update.journal.values());
        shop.write("journal.json", json!({"base": update.base, "entries": entries}).to_string());
        let folded = Running::start(shop.tool(&judge).args(["journal", "journal.json"])).finish();
        let outline = |deployment: &Value| {
            let records = deployment["resources"].as_array().unwrap().iter();
            Vec::from_iter(records.map(|it| json!([it["urn"], it["id"], it["outputs"]["key"]])))
        };
        let folded = folded.success().json();
        assert_eq!(outline(&folded), outline(&update.export["deployment"]));
        assert!(folded["pending_operations"].is_null());
    }
}

#[test]
#[ignore = "long"]
fn the_cloud_stand_in_satisfies_pulumis_client() {
    let Some(judge) = judge() else { return };
    let site = Site::start(Kind::Cloud).unwrap();
    let values = json!({"pulumiConfig": {"key": {"fn::secret": "hush-2"}}});
    site.server::<Cloud>().service().environments.values.insert("shop/base".into(), values);
    let machine = site.machine();
    Running::start(machine.tool(judge).arg("cloud")).finish().success();
    let outputs = machine.run("stack output --json --show-secrets --stack acme/shop/prod");
    assert_eq!(outputs.success().json(), json!({"password": "hush-1"}));
}
