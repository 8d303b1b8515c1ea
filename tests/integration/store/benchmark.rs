//! What a run sends to a bucket, which prints the figures in docs/performance.md.

use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

use super::site::{Kind, Site, UP};
use crate::benchmark::meter::{measure, plumb};

/// Each resource holds a 1 kB document, and needs the one 32 before it.
fn program(revision: usize) -> Value {
    let resource = |n: usize| {
        let needs = n.checked_sub(32).map(|other| format!("${{r{other}.result}}"));
        let keepers = json!(["x".repeat(1000), needs, (n == 999).then_some(revision)]);
        (format!("r{n}"), json!({"type": "plumb:RandomUuid", "properties": {"keepers": keepers}}))
    };
    json!({"resources": (0..1000).map(resource).collect::<Value>()})
}

#[test]
#[ignore = "benchmark"]
fn uploads_to_s3() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let shop = site.project("shop", program(0));
    let writes = Arc::<Mutex<Vec<f64>>>::default();
    let seen = writes.clone();
    site.proxy().spoil(move |request| {
        let size = request.lines().find_map(|line| line.strip_prefix("content-length: "));
        let size = size.filter(|_| request.starts_with("put "))?;
        seen.lock().unwrap().push(size.parse::<f64>().unwrap() / 1e6);
        None
    });
    println!("\n| Work | Writes | Uploaded | The largest write |\n|---|---|---|---|");
    for (revision, work) in ["Create all", "Update, one change"].into_iter().enumerate() {
        shop.program("shop", program(revision));
        measure(&shop, &plumb(), &format!("{UP} --parallel 32"));
        let sizes = std::mem::take(&mut *writes.lock().unwrap());
        let (sum, largest) = (sizes.iter().sum::<f64>(), sizes.iter().copied().fold(0.0, f64::max));
        println!("| {work} | {} | {sum:.1} MB | {largest:.1} MB |", sizes.len());
    }
    assert_eq!(shop.names().len(), 1000);
}
