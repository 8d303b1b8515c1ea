//! What a value costs as a secret, beside the same value in plain, at two sizes a factor of ten
//! apart. The values are inputs of the built-in provider, which repeats them in its outputs.

use base64::prelude::*;
use ring::rand::{SecureRandom, SystemRandom};
use serde_json::{Map, json};

use super::meter::{self, Cost, measure};
use crate::support::Sandbox;

const RUNS: usize = 3;

/// Each with the revision of the program that it meets. Revision 1 replaces the first resource.
const COMMANDS: &[(&str, usize, &str)] = &[
    ("Create", 0, "up --yes --skip-preview"),
    ("Update, no change", 0, "up --yes --skip-preview"),
    ("`preview --json`", 0, "preview --json"),
    ("`preview --diff --save-plan`", 1, "preview --diff --save-plan plan.json"),
    ("Update, one change", 1, "up --yes --skip-preview"),
    ("Refresh", 1, "refresh --yes --skip-preview"),
    ("`stack output`", 1, "stack output"),
    ("`stack export`", 1, "stack export --file state.json"),
    ("Destroy", 1, "destroy --yes --skip-preview"),
];

#[test]
#[ignore = "benchmark"]
fn one_large_value() {
    compare(["5 MB", "50 MB"], [5, 50].map(|megabytes| vec![pem(megabytes * 1_000_000)]));
}

#[test]
#[ignore = "benchmark"]
fn many_keys() {
    let keys = |count| Vec::from_iter((0..count).map(|_| pem(3_200)));
    compare(["100 keys", "1,000 keys"], [100, 1_000].map(keys));
}

/// About `bytes` long. They all start as a 4,096-bit RSA key does.
fn pem(bytes: usize) -> String {
    let mut key = vec![0; bytes / 65 * 48];
    SystemRandom::new().fill(&mut key).unwrap();
    key[..12].copy_from_slice(&[0x30, 0x82, 9, 0x28, 2, 1, 0, 2, 0x82, 2, 1, 0]);
    let lines = String::from_iter(key.chunks(48).map(|line| BASE64_STANDARD.encode(line) + "\n"));
    format!("-----BEGIN RSA PRIVATE KEY-----\n{lines}-----END RSA PRIVATE KEY-----\n")
}

fn compare([small, large]: [&str; 2], [few, many]: [Vec<String>; 2]) {
    // What a command takes whatever the values, which is mostly to derive the key.
    let fixed = costs(&[pem(65)]);
    let (few, many) = (costs(&few), costs(&many));
    println!(
        "\n| Work | {small}: plain | secret | {large}: plain | secret | Secret to plain | Growth |"
    );
    println!("|---|---|---|---|---|---|---|");
    for (index, (work, ..)) in COMMANDS.iter().enumerate() {
        let (fixed, few, many) = (fixed[index], few[index], many[index]);
        let cell = |cost: Cost| format!("{:.2} s, {:.0} MiB", cost.cpu_seconds, cost.peak_mib);
        let cells = [few.plain, few.secret, many.plain, many.secret].map(cell).join(" | ");
        let cpu = (many.secret.cpu_seconds - fixed.secret.cpu_seconds)
            / (many.plain.cpu_seconds - fixed.plain.cpu_seconds);
        let memory = many.secret.peak_mib / many.plain.peak_mib;
        let cpu_growth = many.secret.cpu_seconds / few.secret.cpu_seconds;
        let memory_growth = many.secret.peak_mib / few.secret.peak_mib;
        println!(
            "| {work} | {cells} | {cpu:.1}, {memory:.1} | {cpu_growth:.1}, {memory_growth:.1} |"
        );
    }
}

#[derive(Clone, Copy)]
struct Costs {
    plain: Cost,
    secret: Cost,
}

/// For each command, the middle one of the runs. Plain and secret take turns.
fn costs(values: &[String]) -> Vec<Costs> {
    let (mut plain, mut secret) = (Vec::new(), Vec::new());
    for _ in 0..RUNS {
        plain.push(run_commands(values, false));
        secret.push(run_commands(values, true));
    }
    let median = |runs: &[Vec<Cost>], index: usize| {
        Cost::median(&Vec::from_iter(runs.iter().map(|run| run[index])))
    };
    let both = |index| Costs { plain: median(&plain, index), secret: median(&secret, index) };
    (0..COMMANDS.len()).map(both).collect()
}

fn run_commands(values: &[String], is_secret: bool) -> Vec<Cost> {
    let sandbox = Sandbox::new();
    for (n, value) in values.iter().enumerate() {
        sandbox.write(format!("{n}.pem"), value);
    }
    sandbox.write("Pulumi.yaml", program(values.len(), is_secret, 0));
    measure(&sandbox, &meter::plumb(), "stack init dev");
    let mut costs = Vec::new();
    for (_, revision, line) in COMMANDS {
        sandbox.write("Pulumi.yaml", program(values.len(), is_secret, *revision));
        costs.push(measure(&sandbox, &meter::plumb(), line).0);
    }
    assert_eq!(sandbox.read("state.json").contains("PRIVATE KEY"), !is_secret);
    costs
}

fn program(count: usize, is_secret: bool, revision: usize) -> String {
    let mut resources = Map::new();
    for n in 0..count {
        let plain = json!({"fn::readFile": format!("{n}.pem")});
        let keepers = if is_secret { json!({"fn::secret": plain}) } else { plain };
        let length = if n == 0 { 4 + revision } else { 4 };
        let properties = json!({"byteLength": length, "keepers": keepers});
        resources
            .insert(format!("r{n}"), json!({"type": "plumb:RandomId", "properties": properties}));
    }
    format!("name: shop\nruntime: yaml\nresources: {}\n", json!(resources))
}
