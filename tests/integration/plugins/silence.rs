//! A plugin that never answers is named, and Ctrl-C ends the wait.

use std::net::TcpListener;

use nix::sys::signal::Signal;

use super::crates;
use crate::console::terminal::Terminal;
use crate::support::Sandbox;

/// A project whose provider `mute`, Terraform provider and language `mute` run this script.
fn with_plugins(runtime: &str, script: &str) -> Sandbox {
    let mut sandbox = Sandbox::new();
    let script = format!("{script}\nexec sleep 3600");
    sandbox.script("../home/.pulumi/plugins/resource-mute-v1.0.0/pulumi-resource-mute", &script);
    sandbox.script("bin/pulumi-language-mute", &script);
    sandbox.script("bin/terraform-provider-mute_v1.0.0", &script);
    let folder = sandbox.path("bin");
    sandbox.add_to_path(folder);
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: {runtime}\n"));
    sandbox.write("Main.yaml", "resources: {a: {type: mute:Thing}}");
    sandbox.run("stack init dev").success();
    sandbox
}

/// One test, so that the waits pass together.
#[test]
fn each_kind_of_plugin_is_named_with_what_is_awaited() {
    let Some(held) = crates("a: {}") else { return };
    held.up().success();
    held.yard().fault("configure", "hold");
    // It takes connections, and never reads from them.
    let socket = TcpListener::bind("127.0.0.1:0").unwrap();
    let port = socket.local_addr().unwrap().port();
    let portless = with_plugins("yaml", "");
    let deaf = with_plugins("yaml", &format!("echo {port}"));
    let terraform = with_plugins("yaml", &format!("echo '1|5|tcp|127.0.0.1:{port}|grpc|'"));
    let language = with_plugins("mute", "");
    held.write("rules/PulumiPolicy.yaml", "runtime: python\n");
    held.write("rules/__main__.py", "import time\ntime.sleep(3600)\n");

    let mut console = Terminal::open(&deaf, "");
    let add = "package add terraform-provider ./bin/terraform-provider-mute_v1.0.0";
    let waits = [
        (portless.start("up --yes"), "the mute provider to print its port"),
        (deaf.start("package get-schema mute"), "the mute provider to answer Handshake"),
        (terraform.start(add), "the Terraform provider mute to answer GetSchema"),
        (language.start("preview --json"), "the mute language plugin to print its port"),
        (held.start("preview --policy-pack rules"), "rules to print its port"),
        (held.start("destroy --yes --skip-preview"), "the yard provider to answer Configure"),
    ];
    console.sees("Waiting for the mute provider to answer Handshake");
    assert_eq!(console.quit(), 0);
    for (mut command, awaited) in waits {
        command.until_it_says(awaited);
        command.signal(Signal::SIGINT);
        command.finish().failure();
    }
    assert_eq!(held.names(), ["a"]);
    assert!(held.state()["pending_operations"].is_null());
}
