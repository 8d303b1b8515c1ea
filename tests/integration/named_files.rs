//! A file that the user names is replaced whole or not at all, and may be a stream.

use std::fs;
use std::os::unix::fs::{FileTypeExt, PermissionsExt};

use crate::support::{Outcome, PLUMB, Running, Sandbox, files_below};

/// Has enough to say that each of its files is larger than two blocks.
fn shop() -> Sandbox {
    let sandbox = Sandbox::new();
    let resource = |n| format!("  id{n}: {{type: plumb:RandomUuid}}\n");
    let resources = String::from_iter((0..30).map(resource));
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\nresources:\n{resources}"));
    sandbox.run("stack init dev").success();
    sandbox
}

fn shell(sandbox: &Sandbox, script: &str) -> Outcome {
    Running::start(sandbox.tool("/bin/sh").args(["-c", script]).env("PLUMB", PLUMB)).finish()
}

#[test]
fn a_write_past_the_size_limit_is_an_error_and_keeps_the_earlier_file() {
    let sandbox = shop();
    let fails = |line: &str, file: &str| {
        sandbox.write(file, "earlier");
        let before = files_below(&sandbox.path("")).len();
        // The pipe keeps the limit off what plumb prints.
        let script = format!("(ulimit -f 2; \"$PLUMB\" {line}; echo exit $?) 2>&1 | cat");
        shell(&sandbox, &script).stdout_has("File too large").stdout_has("exit 1\n");
        assert_eq!(sandbox.read(file), "earlier", "{line}");
        assert_eq!(files_below(&sandbox.path("")).len(), before, "{line}");
    };
    fails("preview --save-plan kept", "kept");
    fails("preview --import-file kept", "kept");
    sandbox.up().success();
    fails("stack export --file kept", "kept");
    fails("stack graph kept", "kept");
    fails("man --dir pages", "pages/plumb-preview.1");
    let description = "x".repeat(3000);
    fails(&format!("new yaml -g --force --dir new -d {description}"), "new/Pulumi.yaml");
}

#[test]
fn pipes_devices_and_descriptors_are_written_in_place() {
    let sandbox = shop();
    sandbox.run("preview --save-plan /dev/stdout").success().stdout_has("plumbPlan");
    sandbox.run("stack export --file /dev/null").success();
    assert!(fs::metadata("/dev/null").unwrap().file_type().is_char_device());
    shell(&sandbox, "\"$PLUMB\" stack export --file /dev/stdout | cat").stdout_has("deployment");
    shell(&sandbox, "mkfifo pipe; cat pipe & \"$PLUMB\" stack graph pipe; wait")
        .stdout_has("digraph");
    assert!(fs::metadata(sandbox.path("pipe")).unwrap().file_type().is_fifo());

    sandbox.write("log", "first\n");
    let script =
        "{ \"$PLUMB\" stack export --show-secrets --file /dev/fd/3; echo last >&3; } 3>>log";
    shell(&sandbox, script).success();
    let log = sandbox.read("log");
    assert!(log.starts_with("first\n{") && log.ends_with("}\nlast\n"), "{log}");
    assert_eq!(fs::metadata(sandbox.path("log")).unwrap().permissions().mode() & 0o777, 0o600);
}

#[test]
fn an_import_checks_its_file_first_and_never_loses_its_code() {
    let sandbox = shop();
    sandbox.write("found.txt", "here");
    let import = "import plumb:index:File found found.txt --yes --out";
    sandbox
        .run(&format!("{import} missing/code.yaml"))
        .failure()
        .stderr_has("nothing was imported");
    assert!(sandbox.names().is_empty());

    if cfg!(target_os = "linux") {
        let full = sandbox.run(&format!("{import} /dev/full")).failure();
        full.stderr_has("the import was applied").stderr_has("path: found.txt");
        assert_eq!(sandbox.names(), ["found"]);
    }
}
