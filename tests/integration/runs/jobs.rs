//! The scripts of the GitHub and GitLab jobs in docs/ci.md, with the variables that those set.

use super::*;

const MANUAL: &str = include_str!("../../../docs/ci.md");

#[test]
fn the_jobs_in_the_manual_wait_for_a_signature_and_then_deploy() {
    let script = Regex::new(r"(?s)(?:run:|-) >-\n(\s+exec plumb up.*?)\n(?:```|\s+env:)").unwrap();
    let scripts: Vec<_> =
        script.captures_iter(MANUAL).map(|found| found[1].replace('\n', " ")).collect();
    assert_eq!(scripts.len(), 2);
    for script in scripts {
        let mut shop = shop(SHOP);
        let Some(keys) = enrol(&shop, &[("lead", ED25519), ("author", ED25519)]) else { return };
        let binaries = std::path::Path::new(crate::support::PLUMB).parent().unwrap();
        shop.add_to_path(binaries).env("CI", "true");
        shop.env("GITHUB_ACTOR", "author").env("GITLAB_USER_LOGIN", "author");
        let mut job = Running::start(shop.tool("sh").args(["-c", &script]));
        job.until("it waits", || newest(&shop)["status"] == "waiting");

        let run = newest(&shop);
        assert_eq!(run["requestedBy"], "author");
        let id = run["id"].as_str().unwrap();
        reviewer(&shop).run(&format!("approve {id} --yes --key {}/lead", keys.display())).success();
        job.finish().success();
        assert_eq!(shop.names().len(), 3);
    }
}
