//! Approvers, with keys from ssh-keygen and a real ssh-agent.

use std::io::Write;
use std::process::Stdio;

use super::*;

#[test]
fn two_listed_people_sign_from_a_file_and_an_agent_and_the_history_proves_it() {
    let shop = shop(SHOP);
    let people = [
        ("lead", "-t rsa -b 2048"),
        ("second", "-t ecdsa"),
        ("author", ED25519),
        ("stranger", ED25519),
    ];
    let Some(keys) = enrol(&shop, &people) else { return };
    let list: Vec<_> = shop.read("approvers").lines().take(3).map(String::from).collect();
    shop.write("approvers", format!("\u{feff}# Who may approve\r\n{}", list.join("\r\n")));
    let too_many = shop
        .run("up --wait-for-approval --approvers approvers --approvals 3 --requested-by author");
    too_many.failure().stderr_has("2 approver(s) besides the requester");

    let (job, id) = waiting(&shop, "up --approvers approvers --approvals 2 --requested-by author");
    // The run has read its list, and the backend has none.
    shop.write(
        "approvers",
        format!("{}\nstranger {}", list.join("\n"), shop.read("keys/stranger.pub")),
    );
    let mut reviewer = reviewer(&shop);
    let approve = |reviewer: &Sandbox, key: &str| {
        reviewer
            .run(&format!("approve {id} --yes --skip release --key {}", keys.join(key).display()))
    };
    reviewer.run(&format!("approve {id} --yes")).failure().stderr_has("takes only signed answers");
    approve(&reviewer, "stranger").failure().stderr_has("is no approver's key");
    approve(&reviewer, "author").failure().stderr_has("author@example.com requested this run");
    approve(&reviewer, "second").success().stdout_has("Approved by second@example.com: 1 of 2");
    approve(&reviewer, "second").failure().stderr_has("has given this answer already");
    approve(&reviewer, "lead.pub").failure().stderr_has("only ssh-agent can sign with it");
    assert_eq!(shop.names(), [""; 0]);

    let socket = reviewer.root().join("agent");
    let _agent = Running::start(reviewer.tool("ssh-agent").arg("-D").arg("-a").arg(&socket));
    wait_until("the agent listens", || socket.exists());
    reviewer.env("SSH_AUTH_SOCK", &socket);
    tools::run(
        reviewer
            .tool("ssh-add")
            .args(["stranger", "author", "second", "lead"].map(|it| keys.join(it))),
    );
    let by_agent = reviewer.run(&format!("approve {id} --yes --skip release")).success();
    by_agent.stdout_has("Approved by lead@example.com: 2 of 2");
    job.finish().success();
    assert_eq!(shop.names(), ["index", "notes"]);
    shop.run("stack history").stdout_has("approved by second@example.com, lead@example.com");

    reviewer.write("all", list.join("\n"));
    reviewer.write("fewer", &list[0]);
    let verified = reviewer.run("verify --approvers all --json").success().json();
    assert_eq!(
        (&verified[0]["skipped"][0], &verified[0]["matchesLog"]),
        (&urn("release").into(), &true.into())
    );
    reviewer.run(&format!("verify {id} --approvers fewer")).failure().stderr_has("lacks 2 valid");
    reviewer.run(&format!("verify {id} --approvers all --approvals 3")).failure();
    openssh_accepts_the_signatures(&shop);
}

fn openssh_accepts_the_signatures(shop: &Sandbox) {
    let history = shop.run("stack history --json").json();
    let answers: Value =
        serde_json::from_str(history[0]["environment"]["plumb.approvals"].as_str().unwrap())
            .unwrap();
    for (answer, name) in
        answers.as_array().unwrap().iter().zip(["second@example.com", "lead@example.com"])
    {
        shop.write("signature", answer["signature"].as_str().unwrap());
        let mut command = shop.tool("ssh-keygen");
        command.args([
            "-Y",
            "verify",
            "-f",
            "approvers",
            "-n",
            "plumb-approval",
            "-s",
            "signature",
            "-I",
            name,
        ]);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::null()).spawn().unwrap();
        child
            .stdin
            .take()
            .unwrap()
            .write_all(answer["statement"].as_str().unwrap().as_bytes())
            .unwrap();
        assert!(child.wait().unwrap().success(), "{name}");
    }
}

#[test]
fn verifying_follows_a_rename_outlasts_the_log_and_notices_a_changed_one() {
    let shop = shop(SHOP);
    let Some(keys) = enrol(&shop, &[("lead", "-t rsa -b 2048")]) else { return };
    let (job, id) = waiting(&shop, "up --approvers approvers");
    let reviewer = reviewer(&shop);
    std::fs::create_dir(reviewer.root().join("home/.ssh")).unwrap();
    std::fs::copy(keys.join("lead"), reviewer.root().join("home/.ssh/id_rsa")).unwrap();
    reviewer.run(&format!("approve {id} --yes")).success();
    job.finish().success();
    shop.run("verify --approvers approvers")
        .success()
        .stdout_has("are for what the run's log shows");

    for segment in files_below(&logs_folder(&shop).join("records")) {
        let text = zstd::decode_all(&std::fs::read(&segment).unwrap()[..]).unwrap();
        let text = String::from_utf8(text).unwrap().replace("hello", "jello");
        std::fs::write(segment, zstd::encode_all(text.as_bytes(), 1).unwrap()).unwrap();
    }
    shop.run("verify --approvers approvers").failure().stderr_has("not the one that was signed");
    std::fs::remove_dir_all(logs_folder(&shop)).unwrap();
    shop.run("verify --approvers approvers").success().stdout_has("no longer there");

    shop.run("stack rename staging").success();
    let moved = shop.run(&format!("verify {id} --approvers approvers")).failure();
    moved.stderr_has("its approvals are for organization/shop/dev");
    shop.run(&format!("verify {id} --approvers approvers --former-name organization/shop/dev"))
        .success();
    shop.run("refresh --yes").success();
    shop.run("verify --approvers approvers").failure().stderr_has("no approval of its plan");
}
