//! What a run sends to a bucket and what its log costs, which prints the figures in docs/performance.md.

use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use ring::digest::{SHA256, digest};
use serde_json::{Value, json};

use super::site::{Kind, Site, UP};
use crate::benchmark::meter::{Cost, measure, plumb};
use crate::console::terminal::Terminal;
use crate::runs::{newest, reviewer};
use crate::support::servers::{Moto, http};
use crate::support::{Running, Sandbox};

/// 1 kB that differs for each resource, and compresses no better than hex digits do.
fn document(n: usize) -> String {
    let part = |part| hex::encode(digest(&SHA256, format!("{n} {part}").as_bytes()));
    (0..16).map(part).collect()
}

/// Each resource holds a 1 kB document, and needs the one 32 before it.
fn program(count: usize, revision: usize) -> Value {
    let resource = |n: usize| {
        let needs = n.checked_sub(32).map(|other| format!("${{r{other}.result}}"));
        let keepers = json!([document(n), needs, (n == 999).then_some(revision)]);
        (format!("r{n}"), json!({"type": "plumb:RandomUuid", "properties": {"keepers": keepers}}))
    };
    json!({"resources": (0..count).map(resource).collect::<Value>()})
}

#[test]
#[ignore = "benchmark"]
fn uploads_to_s3() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let shop = site.project("shop", program(1000, 0));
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
        shop.program("shop", program(1000, revision));
        measure(&shop, &plumb(), &format!("{UP} --parallel 32"));
        let sizes = std::mem::take(&mut *writes.lock().unwrap());
        let (sum, largest) = (sizes.iter().sum::<f64>(), sizes.iter().copied().fold(0.0, f64::max));
        println!("| {work} | {} | {sum:.1} MB | {largest:.1} MB |", sizes.len());
    }
    assert_eq!(shop.names().len(), 1000);
}

/// One resource a second for a while, each of which the watcher is to print.
#[test]
#[ignore = "benchmark"]
fn a_watcher_and_a_waiting_job_on_s3() {
    const STEPS: usize = 15;
    let Some(site) = Site::start(Kind::S3) else { return };
    let step = |n: usize| {
        let after: Vec<_> = n.checked_sub(1).map(|it| format!("${{r{it}}}")).into_iter().collect();
        let properties = json!({"create": format!("sleep 1.{n}; touch done-{n}")});
        (
            format!("r{n}"),
            json!({"type": "plumb:Command", "properties": properties, "options": {"dependsOn": after}}),
        )
    };
    let shop = site.project("shop", json!({"resources": (0..STEPS).map(step).collect::<Value>()}));
    let mut job = Running::start(shop.tool(plumb()).args(["up", "--wait-for-approval"]));
    job.until_it_says("Waiting for approval");

    let requests = Arc::new(AtomicUsize::new(0));
    let counting = requests.clone();
    site.proxy().spoil(move |_| {
        counting.fetch_add(1, Ordering::SeqCst);
        None
    });
    std::thread::sleep(Duration::from_secs(30));
    println!(
        "A waiting job: {:.2} requests a second",
        requests.load(Ordering::SeqCst) as f64 / 30.0
    );

    let far = reviewer(&shop);
    let mut watcher = Running::start(far.tool(plumb()).arg("attach"));
    far.run(&format!("approve {} --yes", newest(&far)["id"].as_str().unwrap())).success();
    let mut delays = Vec::new();
    for n in 0..STEPS {
        watcher.until_it_says(&format!("created   r{n} "));
        let done = shop.path(format!("done-{n}")).metadata().unwrap().modified().unwrap();
        delays.push(done.elapsed().unwrap().as_secs_f64());
    }
    delays.sort_by(f64::total_cmp);
    println!(
        "A watcher: {:.2} s behind in the middle, {:.2} s at most",
        delays[STEPS / 2],
        delays[STEPS - 1]
    );
    job.finish().success();
    watcher.finish().success();
}

/// From the start of the process to the frame that lists the plan's steps.
#[test]
#[ignore = "benchmark"]
fn attaching_to_ten_thousand_resources() {
    for (backend, kind) in [("disk", Kind::Disk), ("S3", Kind::S3)] {
        let Some(site) = Site::start(kind) else { return };
        let shop = site.project("shop", program(10_000, 0));
        let mut job = Running::start(shop.tool(plumb()).args(["up", "--wait-for-approval"]));
        job.until_it_says("Waiting for approval");
        let far = reviewer(&shop);
        let time = |sandbox: &Sandbox, text: &str| {
            let began = Instant::now();
            let mut console = Terminal::of(&plumb(), sandbox, "attach");
            console.sees("of 1000");
            let first = began.elapsed().as_secs_f64();
            console.sees(text);
            format!("{first:.2} s, whole after {:.2} s", began.elapsed().as_secs_f64())
        };
        for _ in 0..3 {
            println!("{backend}, waiting, on its machine: {}", time(&shop, "waits for approval"));
            println!("{backend}, waiting, elsewhere: {}", time(&far, "waits for approval"));
        }
        let id = newest(&far)["id"].as_str().unwrap().to_owned();
        measure(&far, &plumb(), &format!("approve {id} --yes"));
        job.finish().success();
        for _ in 0..3 {
            println!("{backend}, a replay: {}", time(&far, "The update succeeded"));
        }
    }
}

/// `PLUMB_BASELINE` is a build that stores no log.
#[test]
#[ignore = "benchmark"]
fn the_cost_of_the_log() {
    let Some(baseline) = std::env::var_os("PLUMB_BASELINE") else { return };
    for (backend, kind) in [("disk", Kind::Disk), ("S3", Kind::S3)] {
        let Some(site) = Site::start(kind) else { return };
        let mut costs = [Vec::new(), Vec::new()];
        for turn in 0..22 {
            let binary = if turn % 2 == 0 { baseline.clone().into() } else { plumb() };
            let shop = site.project(&format!("shop{turn}"), program(1000, 0));
            costs[turn % 2].push(measure(&shop, &binary, "up --yes --parallel 32").0);
        }
        let [before, after] = costs.map(|runs| Cost::median(&runs));
        println!(
            "{backend}: {before} without the log, {after} with it: {:.2}",
            after.seconds / before.seconds
        );
    }
}

/// Each stack is a copy of one with 100 resources.
#[test]
#[ignore = "benchmark"]
fn five_hundred_stacks_on_s3() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let shop = site.project("shop", program(100, 0));
    measure(&shop, &plumb(), UP);
    let checkpoint = shop.run("stack export").json()["deployment"].take();
    let url = format!(
        "http://127.0.0.1:{}/{}/team/.pulumi/stacks",
        site.proxy().port,
        super::servers::BUCKET
    );
    for number in 1..500 {
        let stack = format!("organization/copy-{number}/dev");
        shop.write(
            format!("copy-{number}/Pulumi.yaml"),
            format!("name: copy-{number}\nruntime: yaml\n"),
        );
        shop.write(
            "copy.json",
            json!({"version": 3, "checkpoint": {"stack": stack, "latest": checkpoint}}).to_string(),
        );
        let mut upload = shop.tool("curl");
        upload.args([
            "-fsS",
            "--aws-sigv4",
            "aws:amz:us-east-1:s3",
            "-u",
            "test:test",
            "-T",
            "copy.json",
        ]);
        crate::support::tools::run(upload.arg(format!("{url}/copy-{number}/dev.json")));
    }
    for turn in ["first", "second", "third", "fourth"] {
        let (cost, outcome) =
            measure(&shop, &plumb(), &format!("search --json {}", &document(7)[..20]));
        assert_eq!(outcome.json().as_array().unwrap().len(), 500);
        println!("The {turn} search: {cost}");
        let (cost, outcome) = measure(&shop, &plumb(), "estate --json --stack dev");
        assert_eq!(outcome.json()["stacks"].as_array().unwrap().len(), 500);
        println!("The {turn} overview: {cost}");
    }
}

/// Both stacks are in one bucket, since moto takes longer over any listing the more it holds.
#[test]
#[ignore = "benchmark"]
fn a_long_history_on_s3() {
    let Some(site) = Site::start(Kind::S3) else { return };
    let bucket = format!("{}/{}", site.server::<Moto>().url, super::servers::BUCKET);
    let shops = [50, 5000].map(|versions| {
        let name = format!("shop{versions}");
        let shop = site.project(&name, program(10, 0));
        for version in 1..versions {
            let time = 1_700_000_000_000_000_000_u64 + version;
            for (kind, text) in [("history", r#"{"kind": "refresh"}"#), ("checkpoint", "{}")] {
                let url =
                    format!("{bucket}/team/.pulumi/history/{name}/dev/dev-{time}.{kind}.json");
                assert_eq!(http("PUT", &url, &[], text).unwrap().0, 200);
            }
        }
        measure(&shop, &plumb(), UP);
        shop
    });
    let requests = Arc::new(AtomicUsize::new(0));
    let counting = requests.clone();
    site.proxy().spoil(move |_| {
        counting.fetch_add(1, Ordering::SeqCst);
        None
    });
    println!("\n| Work | 50 versions | 5,000 versions |\n|---|---|---|");
    for line in ["stack history", UP] {
        let [short, long] = shops.each_ref().map(|shop| {
            let cost = Cost::median(&[(); 3].map(|()| measure(shop, &plumb(), line).0));
            format!("{cost}, {} requests", requests.swap(0, Ordering::SeqCst) / 3)
        });
        println!("| `{line}` | {short} | {long} |");
    }
}
