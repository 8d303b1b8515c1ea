//! Timings of plumb on Terraform providers. `PLUMB_BENCHMARK_BINARY` names another build of plumb
//! to time, and `PLUMB_BENCHMARK_TOFU` another OpenTofu or Terraform.

use std::path::PathBuf;
use std::process::Command;
use std::time::Instant;
use std::{env, fmt, fs};

use super::{OpenTofu, cloud, project};
use crate::support::servers::Moto;
use crate::support::{Outcome, PLUMB, Running, Sandbox, wait_until};

const ROUNDS: usize = 3;

/// In seconds.
#[derive(Clone, Copy)]
struct Cost {
    elapsed: f64,
    own_cpu: f64,
    providers_cpu: f64,
}

impl fmt::Display for Cost {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Self { elapsed, own_cpu, providers_cpu } = self;
        write!(f, "{elapsed:.2} s (CPU: own {own_cpu:.2} s, provider {providers_cpu:.2} s)")
    }
}

fn timed(mut command: Command) -> (Cost, Outcome) {
    let (started, running) = (Instant::now(), Running::start(&mut command));
    // Until it is waited for, a process that has ended still shows its own time.
    let mut fields = Vec::new();
    wait_until("the command ends", || {
        let status = fs::read_to_string(format!("/proc/{}/stat", running.pid())).unwrap();
        fields = status.rsplit_once(") ").unwrap().1.split(' ').map(String::from).collect();
        fields[0] == "Z"
    });
    let elapsed = started.elapsed().as_secs_f64();
    let seconds = |at: usize| {
        fields[at..at + 2].iter().map(|ticks| ticks.parse::<f64>().unwrap() / 100.0).sum()
    };
    (Cost { elapsed, own_cpu: seconds(11), providers_cpu: seconds(13) }, running.finish().success())
}

fn median(mut costs: Vec<Cost>) -> Cost {
    costs.sort_by(|a, b| a.elapsed.total_cmp(&b.elapsed));
    costs[costs.len() / 2]
}

fn named_binary(variable: &str) -> Option<PathBuf> {
    env::var_os(variable).map(|path| fs::canonicalize(path).unwrap())
}

fn plumb(sandbox: &Sandbox, line: &str) -> Command {
    let mut command = sandbox.tool(named_binary("PLUMB_BENCHMARK_BINARY").unwrap_or(PLUMB.into()));
    command.args(line.split(' '));
    command
}

/// Both tools plan before they change anything, and neither refreshes.
#[test]
#[ignore = "long"]
fn a_thousand_ids_beside_opentofu() {
    const WORK: [[&str; 4]; 3] = [
        ["up --yes", "1001 created", "apply -auto-approve", "1000 added"],
        ["preview", "no changes, 1001 unchanged", "plan -refresh=false", "No changes"],
        ["destroy --yes", "1001 deleted", "destroy -auto-approve -refresh=false", "1000 destroyed"],
    ];
    let peer = named_binary("PLUMB_BENCHMARK_TOFU").or_else(OpenTofu::install);
    let (Some(sandbox), Some(peer)) = (project("yaml"), peer) else { return };
    let counted = "resource \"random_id\" \"id\" {\n  count = 1000\n  byte_length = 8\n}";
    let tofu = OpenTofu::init(peer, &sandbox, counted);
    timed(plumb(&sandbox, "package add terraform-provider hashicorp/random 3.9.0"));
    let ids = (0..1000)
        .map(|n| format!("  id-{n}: {{type: random:Id, properties: {{byteLength: 8}}}}\n"));
    sandbox.write("Main.yaml", format!("resources:\n{}", String::from_iter(ids)));

    let mut costs = WORK.map(|_| (Vec::new(), Vec::new()));
    for _ in 0..ROUNDS {
        for ([ours, we_say, theirs, they_say], costs) in WORK.iter().zip(&mut costs) {
            let (cost, outcome) = timed(plumb(&sandbox, ours));
            outcome.says(we_say);
            costs.0.push(cost);
            let (cost, outcome) = timed(tofu.command(theirs));
            outcome.says(they_say);
            costs.1.push(cost);
        }
    }
    println!("\n| Work | plumb | OpenTofu | Times as fast |\n|---|---|---|---|");
    for ([work, ..], (ours, theirs)) in WORK.iter().zip(costs) {
        let (ours, theirs) = (median(ours), median(theirs));
        println!("| `{work}` | {ours} | {theirs} | {:.1} |", theirs.elapsed / ours.elapsed);
    }
}

#[test]
#[ignore = "long"]
fn a_warm_preview_with_the_whole_aws_package() {
    let (Some(mut sandbox), Some(aws), Some(moto)) =
        (project("yaml"), cloud::mirror(), Moto::start())
    else {
        return;
    };
    moto.configure(sandbox.env("PLUMB_TERRAFORM_MIRROR", aws));
    timed(plumb(&sandbox, "package add terraform-provider hashicorp/aws 6.46.0"));
    let users = (0..20).map(|n| {
        format!("  user-{n}: {{type: aws:IamUser, properties: {{tags: {{n: '{n}'}}}}}}\n")
    });
    sandbox.write("Main.yaml", format!("resources:\n{}", String::from_iter(users)));
    timed(plumb(&sandbox, "up --yes --skip-preview"));

    let preview = |_| {
        let (cost, outcome) = timed(plumb(&sandbox, "preview --expect-no-changes"));
        outcome.says("21 unchanged");
        cost
    };
    println!(
        "\nA warm preview of 20 AWS resources: {}",
        median((0..ROUNDS).map(preview).collect())
    );
}
