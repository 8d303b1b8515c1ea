//! Timings of plumb on Terraform providers, for docs/performance.md.

use std::env;
use std::path::PathBuf;

use super::{OpenTofu, cloud, project};
use crate::benchmark::meter::{Cost, measure, plumb};
use crate::support::servers::Moto;

const ROUNDS: usize = 3;

/// Both tools plan before they change anything, and neither refreshes. `PLUMB_PEER_TOFU` names
/// another OpenTofu or Terraform.
#[test]
#[ignore = "benchmark"]
fn a_thousand_ids_beside_opentofu() {
    const WORK: [[&str; 4]; 3] = [
        ["up --yes", "1001 created", "apply -auto-approve", "1000 added"],
        ["preview", "no changes, 1001 unchanged", "plan -refresh=false", "No changes"],
        ["destroy --yes", "1001 deleted", "destroy -auto-approve -refresh=false", "1000 destroyed"],
    ];
    let peer = env::var_os("PLUMB_PEER_TOFU").map(PathBuf::from).or_else(OpenTofu::install);
    let (Some(mut sandbox), Some(peer)) = (project("yaml"), peer) else { return };
    let counted = "resource \"random_id\" \"id\" {\n  count = 1000\n  byte_length = 8\n}\n";
    let tofu = OpenTofu::init(peer, &mut sandbox, counted);
    measure(&sandbox, &plumb(), "package add terraform-provider hashicorp/random 3.9.0");
    let ids = (0..1000)
        .map(|n| format!("  id-{n}: {{type: random:Id, properties: {{byteLength: 8}}}}\n"));
    sandbox.write("Main.yaml", format!("resources:\n{}", String::from_iter(ids)));

    let mut costs = WORK.map(|_| (Vec::new(), Vec::new()));
    for _ in 0..ROUNDS {
        for ([ours, we_say, theirs, they_say], costs) in WORK.iter().zip(&mut costs) {
            let (cost, outcome) = measure(&sandbox, &plumb(), ours);
            outcome.stdout_has(we_say);
            costs.0.push(cost);
            let (cost, outcome) = measure(&sandbox, &tofu.binary, &tofu.line(theirs));
            outcome.stdout_has(they_say);
            costs.1.push(cost);
        }
    }
    println!("\n| Work | plumb | OpenTofu | Times as fast |\n|---|---|---|---|");
    for ([work, ..], (ours, theirs)) in WORK.iter().zip(costs) {
        let (ours, theirs) = (Cost::median(&ours), Cost::median(&theirs));
        println!("| `{work}` | {ours} | {theirs} | {:.1} |", theirs.seconds / ours.seconds);
    }
}

#[test]
#[ignore = "benchmark"]
fn a_warm_preview_with_the_whole_aws_package() {
    let (Some(mut sandbox), Some(aws), Some(moto)) =
        (project("yaml"), cloud::mirror(), Moto::start())
    else {
        return;
    };
    moto.configure(sandbox.env("PLUMB_TERRAFORM_MIRROR", aws));
    let run = |line| measure(&sandbox, &plumb(), line);
    run("package add terraform-provider hashicorp/aws 6.46.0");
    let users = (0..20).map(|n| {
        format!("  user-{n}: {{type: aws:IamUser, properties: {{tags: {{n: '{n}'}}}}}}\n")
    });
    sandbox.write("Main.yaml", format!("resources:\n{}", String::from_iter(users)));
    run("up --yes --skip-preview");

    let costs = [(); ROUNDS].map(|()| {
        let (cost, outcome) = run("preview --expect-no-changes");
        outcome.stdout_has("21 unchanged");
        cost
    });
    println!("\nA warm preview of 20 AWS resources: {}", Cost::median(&costs));
}
