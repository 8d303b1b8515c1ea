//! With `--attach-debugger`, a program waits where the event says.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::{Value, json};

use crate::support::{Running, Sandbox, tools};

/// Starts an update, and gives the settings for a debugger.
fn start(sandbox: &Sandbox) -> (Running, Value) {
    let line = "up --yes --skip-preview --attach-debugger --event-log ../events";
    let mut run = sandbox.start(line);
    let mut config = None;
    run.until("the program waits", || {
        let log = std::fs::read_to_string(sandbox.path("../events")).unwrap_or_default();
        let mut events = log.lines().filter_map(|line| line.parse::<Value>().ok());
        config = events.find_map(|event| event.pointer("/startDebuggingEvent/config").cloned());
        config.is_some()
    });
    (run, config.unwrap())
}

fn connect(run: &mut Running, port: &Value) -> TcpStream {
    let mut connected = None;
    run.until("the port is open", || {
        connected = TcpStream::connect(format!("127.0.0.1:{port}")).ok();
        connected.is_some()
    });
    connected.unwrap()
}

#[test]
fn python_waits_for_debugpy() {
    let Some(sandbox) = Sandbox::python("from yard import Crate\nCrate('a')\n") else { return };
    let (mut run, config) = start(&sandbox);
    let mut adapter = connect(&mut run, &config["connect"]["port"]);
    assert_eq!(sandbox.yard().calls(), [""; 0]);
    let steps = [
        ("initialize", json!({"adapterID": "test"}), r#""initialize""#),
        ("attach", json!({"justMyCode": true}), r#""initialized""#),
        ("configurationDone", json!({}), r#""configurationDone""#),
    ];
    for (number, (command, arguments, awaited)) in (1..).zip(steps) {
        let request =
            json!({"seq": number, "type": "request", "command": command, "arguments": arguments});
        let request = request.to_string();
        write!(adapter, "Content-Length: {}\r\n\r\n{request}", request.len()).unwrap();
        let mut heard = Vec::new();
        while !heard.ends_with(awaited.as_bytes()) {
            let mut byte = [0];
            adapter.read_exact(&mut byte).unwrap();
            heard.extend(byte);
        }
    }
    run.finish().success();
    assert_eq!(sandbox.yard().calls(), ["create a"]);
}

#[test]
fn node_waits_for_an_inspector() {
    let program = "new (require('./yard').Crate)('a', {});";
    let Some(sandbox) = Sandbox::node("index.js", program) else { return };
    let (mut run, config) = start(&sandbox);
    drop(connect(&mut run, &config["port"]));
    assert_eq!(sandbox.yard().calls(), [""; 0]);
    let inspector = format!(
        r#"const [target] = await (await fetch("http://127.0.0.1:{}/json")).json();
        const socket = new WebSocket(target.webSocketDebuggerUrl);
        socket.onopen = () => socket.send('{{"id":1,"method":"Runtime.runIfWaitingForDebugger"}}');
        socket.onmessage = () => process.exit();"#,
        config["port"]
    );
    tools::run(sandbox.tool("node").args([
        "--experimental-websocket",
        "--input-type=module",
        "--eval",
        &inspector,
    ]));
    run.finish().success();
    assert_eq!(sandbox.yard().calls(), ["create a"]);
}
