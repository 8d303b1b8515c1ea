use std::io::Write;

use serde_json::json;

use crate::support::{Sandbox, tools};

const WHEEL: &str = "pulumi_yard-1.0.0-py3-none-any.whl";

/// A provider's SDK as a wheel. It brings the stock SDK along as a path, so that installing it needs
/// no network.
fn write_wheel(sandbox: &Sandbox) -> Option<()> {
    let version = std::fs::read_dir(tools::python_sdk()?.join("lib")).unwrap().next()?.unwrap();
    let stock = version.path().join("site-packages");
    let files = [
        ("stock.pth", stock.to_str()?),
        ("pulumi_yard/pulumi-plugin.json", r#"{"resource": true}"#),
        (
            "pulumi_yard-1.0.0.dist-info/METADATA",
            "Metadata-Version: 2.1\nName: pulumi-yard\nVersion: 1.0.0\n",
        ),
        (
            "pulumi_yard-1.0.0.dist-info/WHEEL",
            "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        ),
        ("pulumi_yard-1.0.0.dist-info/RECORD", ""),
    ];
    let mut wheel = zip::ZipWriter::new(std::fs::File::create(sandbox.path(WHEEL)).unwrap());
    for (name, text) in files {
        wheel.start_file(name, zip::write::SimpleFileOptions::default()).unwrap();
        wheel.write_all(text.as_bytes()).unwrap();
    }
    wheel.finish().unwrap();
    Some(())
}

/// Installs and deploys, and returns the folder of the environment in which the program ran.
fn install_and_deploy(sandbox: &Sandbox) -> String {
    write_wheel(sandbox).unwrap();
    sandbox.write(
        "__main__.py",
        r#"
import sys, pulumi
pulumi.CustomResource("yard:index:Crate", "a", {})
pulumi.export("environment", sys.prefix)
"#,
    );
    sandbox.run("install").success();
    sandbox.up().success();
    // The resource names no version, so this one comes from the installed package.
    assert!(sandbox.resource("a")["provider"].as_str().unwrap().contains("::default_1_0_0::"));
    sandbox.outputs()["environment"].as_str().unwrap().to_owned()
}

#[test]
fn a_pip_project_gets_its_environment_from_its_first_run() {
    let Some(sandbox) = Sandbox::project("{name: python, options: {virtualenv: venv}}") else {
        return;
    };
    sandbox.write("requirements.txt", format!("--no-index\n./{WHEEL}\n"));
    sandbox.write("venv/notes.txt", "");
    sandbox.up().failure().stderr_has("no virtual environment").stderr_has("plumb install");
    std::fs::remove_file(sandbox.path("venv/notes.txt")).unwrap();

    // The wheel is missing at first, and what the failed install leaves must not pass for done.
    sandbox.write("__main__.py", "import pulumi");
    sandbox
        .up()
        .failure()
        .stdout_has("creating the virtual environment")
        .stderr_has("pip install failed");
    write_wheel(&sandbox).unwrap();
    sandbox.up().success().stdout_has("Successfully installed");
    sandbox.up().success().never_says("virtual environment");
    assert_eq!(install_and_deploy(&sandbox), sandbox.path("venv").to_str().unwrap());
}

#[test]
fn a_uv_project_runs_in_its_environment() {
    let Some(uv) = tools::pip("uv", &["uv==0.13.15"]) else { return };
    let Some(mut sandbox) = Sandbox::project("{name: python, options: {toolchain: uv}}") else {
        return;
    };
    sandbox.add_to_path(uv.join("bin")).env("UV_OFFLINE", "1");
    sandbox.write(
        "pyproject.toml",
        format!(
            "[project]\nname = 'shop'\nversion = '1'\ndependencies = ['pulumi-yard']\n\
             [tool.uv.sources]\npulumi-yard = {{ path = '{WHEEL}' }}\n"
        ),
    );
    assert_eq!(install_and_deploy(&sandbox), sandbox.path(".venv").to_str().unwrap());

    // The lock file is enough to tell, and the environment is made again without an install.
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: python\n");
    std::fs::remove_dir_all(sandbox.path(".venv")).unwrap();
    sandbox.run("preview --expect-no-changes").success();
}

#[test]
fn a_poetry_project_runs_in_its_environment() {
    let Some(poetry) = tools::pip("poetry", &["poetry==2.5.3"]) else { return };
    let Some(mut sandbox) = Sandbox::project("{name: python, options: {toolchain: poetry}}") else {
        return;
    };
    sandbox.add_to_path(poetry.join("bin")).env("POETRY_KEYRING_ENABLED", "false");
    sandbox.write(
        "pyproject.toml",
        format!(
            "[tool.poetry]\npackage-mode = false\n\
             [tool.poetry.dependencies]\npython = '^3.10'\npulumi-yard = {{ path = '{WHEEL}' }}\n"
        ),
    );
    write_wheel(&sandbox).unwrap();
    sandbox.write("__main__.py", "import pulumi");
    sandbox.run("preview").success().stdout_has("Installing pulumi-yard");
    assert!(install_and_deploy(&sandbox).contains("pypoetry/virtualenvs"));
}

#[test]
fn a_type_error_stops_the_program_from_running() {
    let Some(mypy) = tools::pip("mypy", &["mypy==2.5.0"]) else { return };
    let Some(mut sandbox) = Sandbox::project("{name: python, options: {typechecker: mypy}}") else {
        return;
    };
    sandbox.add_to_path(mypy.join("bin"));
    sandbox.write("__main__.py", "size: int = 'large'\n");
    sandbox.up().failure().stdout_has("__main__.py:1: error: Incompatible types");

    // That environment has no SDK.
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: python\n");
    sandbox.up().failure().stdout_has("cannot import the Pulumi SDK");
    sandbox.env("PATH", "/nowhere");
    sandbox.up().failure().stderr_has("python3 is not on the PATH").stderr_has("install Python");
}

#[test]
fn config_and_properties_of_any_size_get_through() {
    let program = r#"
import pulumi
from yard import Crate
config = pulumi.Config()
print("the note is", config.require("note"))
Crate("a", note=config.require_secret("note"), tags="x" * 5_000_000)
pulumi.export("length", len(config.require("long")))
"#;
    let Some(sandbox) = Sandbox::python("") else { return };
    let long = "x".repeat(200_000);
    sandbox.write(
        "Pulumi.yaml",
        format!("name: shop\nruntime: python\nmain: app.py\nconfig:\n  long: {long}\n"),
    );
    sandbox.write("app.py", program);
    sandbox.run("config set --secret note hush-hush").success();
    sandbox.up().success().stdout_has("the note is [secret]").never_says("hush-hush");
    assert_eq!(sandbox.outputs(), json!({"length": 200_000}));
    assert_eq!(sandbox.resource("a")["sourcePosition"], "project:///app.py#6");
    assert_eq!(sandbox.yard().objects()["a-1"]["note"], "hush-hush");
}

#[test]
fn a_program_that_ends_early_deletes_nothing() {
    let Some(sandbox) = Sandbox::python("from yard import Crate\nCrate('a')\n") else { return };
    sandbox.up().success();
    for (ending, message) in [
        ("import sys; sys.exit(0)", "ended early"),
        ("import os; os._exit(0)", "ended early"),
        ("import os; os.kill(os.getpid(), 9)", "the program was killed"),
        ("{}['missing']", "KeyError: 'missing'"),
    ] {
        sandbox.write("__main__.py", ending);
        sandbox.up().failure().stdout_has(message).never_says("runpy");
    }
    assert_eq!(sandbox.yard().calls(), ["create a"]);
    assert_eq!(sandbox.names(), ["a"]);
}

#[test]
fn a_create_that_is_left_out_looks_unknown() {
    let program = r#"
from yard import Crate
Crate("a").label.apply(lambda label: print("a has", label))
Crate("b").label.apply(lambda label: print("b has", label))
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    let up = sandbox.run("up --yes --skip-preview --target **::b");
    up.success().stdout_has("b has crate b-1").never_says("a has");
}

#[test]
fn an_untargeted_component_shows_the_outputs_of_its_targeted_child() {
    let program = r#"
import pulumi
from yard import Crate
group = pulumi.ComponentResource("shop:index:Group", "group")
crate = Crate("a", pulumi.ResourceOptions(parent=group), size=1)
group.register_outputs({"size": crate.size})
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.up().success();
    sandbox.write("__main__.py", program.replace("size=1", "size=2"));
    sandbox.run("up --yes --skip-preview --target **::a").success();
    assert_eq!(sandbox.resource("group")["outputs"], json!({"size": 2}));
}

#[test]
fn transforms_and_hooks_run_in_the_program() {
    let program = r#"
import pulumi
from yard import Crate

def tag(args):
    return pulumi.ResourceTransformResult({**args.props, "tags": args.name}, args.opts)

def greet(args):
    return pulumi.InvokeTransformResult({**args.args, "greeting": "hello"}, args.opts)

def retry(args):
    print("failed to", args.failed_operation, len(args.errors))
    open("../yard/faults/create a", "w").close()
    return True

pulumi.runtime.register_resource_transform(tag)
pulumi.runtime.register_invoke_transform(greet)
hooks = pulumi.ResourceHookBinding(
    after_create=[pulumi.ResourceHook("made", lambda args: print("made", args.new_outputs["label"]))],
    before_delete=[pulumi.ResourceHook("going", lambda args: print("going", args.id))],
    on_error=[pulumi.ErrorHook("retry", retry)],
)
if pulumi.Config().get_bool("empty") is None:
    Crate("a", pulumi.ResourceOptions(hooks=hooks))
pulumi.export("greeting", pulumi.runtime.invoke("yard:index:echo", {}).value["greeting"])
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.yard().fault("create a", "partial");
    sandbox.up().success().stdout_has("failed to create 1").stdout_has("made crate a-");
    assert_eq!(sandbox.resource("a")["inputs"], json!({"tags": "a"}));
    assert_eq!(sandbox.outputs(), json!({"greeting": "hello"}));

    sandbox.run("config set empty true").success();
    sandbox.up().success().stdout_has("going a-");
    assert!(sandbox.names().is_empty());
}

#[test]
fn a_dynamic_provider_manages_a_file() {
    let program = r#"
import os, pulumi
from pulumi.dynamic import CreateResult, Resource, ResourceProvider

class Notes(ResourceProvider):
    def configure(self, request):
        self.path = request.config.require("path")

    def create(self, props):
        with open(self.path, "w") as file:
            file.write(props["text"])
        return CreateResult(self.path, props)

    def delete(self, id, props):
        os.remove(id)

class Note(Resource):
    pass

Note(Notes(), "note", {"text": pulumi.Output.secret("hush-hush")})
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.run("config set path note.txt").success();
    sandbox.up().success();
    assert_eq!(sandbox.read("note.txt"), "hush-hush");
    assert!(!sandbox.state().to_string().contains("hush-hush"));
    sandbox.run("destroy --yes --skip-preview").success();
    assert!(!sandbox.path("note.txt").exists());
}

#[test]
fn a_call_that_plumb_lacks_stops_the_run_by_name() {
    let program = r#"
import grpc, pulumi
from pulumi.runtime.proto import resource_pb2
try:
    pulumi.runtime.settings.get_monitor().ExistsResource(resource_pb2.ExistsResourceRequest())
except grpc.RpcError:
    pass
"#;
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.up().failure().stdout_has("plumb does not support asking whether a resource exists");
}

#[test]
fn debug_messages_are_shown_on_request_but_not_the_secrets_in_the_sdks_own() {
    let program = "import pulumi\npulumi.log.debug('so far so good')\n\
                   pulumi.export('key', pulumi.Output.secret('hush' + '-hush'))\n";
    let Some(sandbox) = Sandbox::python(program) else { return };
    sandbox.run("preview --json").success().never_says("so far");
    sandbox
        .run("preview --debug")
        .success()
        .stdout_has("debug: so far so good")
        .never_says("hush-");
}
