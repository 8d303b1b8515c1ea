//! What a warm preview with the AWS provider costs in plumb itself.

use std::fs;
use std::time::Instant;

use super::{mirror, project};
use crate::support::servers::Moto;
use crate::support::wait_until;

#[test]
#[ignore = "long"]
fn a_warm_preview_with_the_whole_aws_package() {
    let aws = mirror("aws", &["terraform-provider-aws=6.46.0"]);
    let (Some(mut sandbox), Some(aws), Some(moto)) = (project("yaml"), aws, Moto::start()) else {
        return;
    };
    moto.configure(sandbox.env("PLUMB_TERRAFORM_MIRROR", aws));
    sandbox.run("package add terraform-provider hashicorp/aws 6.46.0").success();
    let users = (0..20).map(|n| {
        format!("  user-{n}: {{type: aws:IamUser, properties: {{tags: {{n: '{n}'}}}}}}\n")
    });
    sandbox.write("Main.yaml", format!("resources:\n{}", String::from_iter(users)));
    sandbox.up().success();

    for _ in 0..5 {
        let (started, preview) = (Instant::now(), sandbox.start("preview --expect-no-changes"));
        // Until it is waited for, a process that has ended still shows its own time.
        let mut fields = Vec::new();
        wait_until("the preview ends", || {
            let status = fs::read_to_string(format!("/proc/{}/stat", preview.pid())).unwrap();
            fields = status.split(' ').map(String::from).collect();
            fields[2] == "Z"
        });
        let seconds = |at: usize| {
            fields[at..at + 2]
                .iter()
                .map(|ticks| ticks.parse::<f64>().unwrap() / 100.0)
                .sum::<f64>()
        };
        let (elapsed, own, provider) = (started.elapsed(), seconds(13), seconds(15));
        println!("{elapsed:.2?} in all; CPU seconds: plumb {own:.2}, provider {provider:.2}");
        preview.finish().success().says("21 unchanged");
    }
}
