//! Changes go to the service as journal entries.

use serde_json::{Value, json};

use super::start;
use crate::store::cloud::Cloud;
use crate::store::site::{Site, file};
use crate::support::Sandbox;

/// Creates a chain, turns it round, replaces and drops some of it, and refreshes the rest.
pub fn rework_a_stack(site: &Site) -> Sandbox {
    let first = json!({"a": file("a", &[]), "b": file("b", &["a"]), "c": file("c", &["b"])});
    let shop = site.project("shop", json!({"resources": first}));
    shop.up().success();
    let second = json!({"d": file("d", &[]), "c": file("c2", &["d"]), "a": file("a", &["c"])});
    shop.program("shop", json!({"resources": second, "outputs": {"key": {"fn::secret": "hush"}}}));
    shop.up().success();
    std::fs::remove_file(shop.path(shop.resource("d")["inputs"]["path"].as_str().unwrap()))
        .unwrap();
    shop.run("refresh --yes").success();
    shop
}

#[test]
fn the_journal_leaves_the_state_that_whole_saves_do() {
    let states = [false, true].map(|is_old| {
        let site = start();
        site.server::<Cloud>().service().is_old = is_old;
        let shop = rework_a_stack(&site);
        assert_eq!(shop.outputs(), json!({"key": "hush"}));
        let state = shop.state();
        let service = site.server::<Cloud>().service();
        assert_eq!(service.calls.contains(&"checkpoint".into()), is_old);
        assert!(service.updates.iter().all(|it| !json!(it.journal).to_string().contains("hush")));
        let records = state["resources"].as_array().unwrap().iter();
        let mut records: Vec<_> =
            records.map(|it| json!([it["urn"], it["inputs"], it["dependencies"]])).collect();
        records.sort_by_key(Value::to_string);
        records
    });
    assert_eq!(states[0].len(), 4);
    assert_eq!(states[0], states[1]);
}

#[test]
fn what_is_sent_follows_the_changes_and_not_the_state() {
    create_a_chain(60);
}

#[test]
#[ignore = "benchmark"]
fn benchmark_of_a_thousand_creates() {
    create_a_chain(1000);
}

fn create_a_chain(length: usize) {
    let site = start();
    let mut resources = json!({"r0": file("r0", &[])});
    for number in 1..length {
        let name = format!("r{number}");
        resources[&name] = file(&name, &[&format!("r{}", number - 1)]);
    }
    site.project("shop", json!({"resources": resources})).up().success();
    let service = site.server::<Cloud>().service();
    let sent: usize = service.updates.iter().map(|it| json!(it.journal).to_string().len()).sum();
    let state = service.stacks["acme/shop/dev"].export.to_string().len();
    println!("{sent} bytes were sent for a state of {state}");
    assert!(sent < 5 * state);
}
