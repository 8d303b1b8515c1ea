//! YAML programs on the built-in provider, which need nothing but the binary.

use std::io::{BufRead, BufReader};
use std::process::Stdio;

use serde_json::json;

use crate::support::Sandbox;

fn project(program: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("Pulumi.yaml", format!("name: shop\nruntime: yaml\n{program}"));
    sandbox.run("stack init dev").success();
    sandbox
}

/// The first YAML block of a page of the manual.
fn example(page: &str) -> String {
    let text =
        std::fs::read_to_string(format!("{}/docs/{page}", env!("CARGO_MANIFEST_DIR"))).unwrap();
    let (_, rest) = text.split_once("```yaml\n").unwrap();
    rest.split_once("```").unwrap().0.to_owned()
}

#[test]
fn the_manuals_stack_is_deployed_repaired_replaced_and_destroyed() {
    let sandbox = project(&example("builtin-provider.md"));
    sandbox.up().success();
    let deployed = sandbox.read("out/app.env");
    let password = deployed.strip_prefix("PASSWORD=").unwrap();
    assert_eq!(sandbox.resource("count")["outputs"]["stdout"].as_str().unwrap().trim(), "33");
    assert!(!sandbox.state().to_string().contains(password));

    sandbox.write("out/app.env", "PASSWORD=changed-by-hand");
    assert_eq!(sandbox.run("drift").never_says("changed-by-hand").code, 7);
    sandbox.run("up --refresh --yes --skip-preview --diff").success().never_says(password);
    assert_eq!(sandbox.read("out/app.env"), deployed);

    let urn = "urn:pulumi:dev::shop::plumb:index:File::env";
    sandbox.run(&format!("up --yes --skip-preview --replace {urn}")).success();
    assert_eq!(sandbox.read("out/app.env"), deployed);

    sandbox.run("destroy --yes --skip-preview").success();
    assert!(!sandbox.path("out").exists());
}

#[test]
fn the_manuals_program_gives_the_same_file_however_it_was_saved() {
    let program = &example("yaml.md");
    let sandbox = project("");
    sandbox.write("Pulumi.yaml", program);
    sandbox.up().success();
    let written: serde_json::Value = serde_json::from_str(&sandbox.read("shop-dev.json")).unwrap();
    assert_eq!(written["greeting"], "Hello");
    sandbox.write("Pulumi.yaml", format!("\u{feff}{}", program.replace('\n', "\r\n")));
    sandbox.run("preview --expect-no-changes").success();

    sandbox.write("Pulumi.yaml", program.replace("length", "lenght"));
    sandbox.up().failure().stdout_has("Pulumi.yaml:10:19: `password` has no property `lenght`");
    assert!(sandbox.path("shop-dev.json").exists());
}

#[test]
fn a_file_that_exists_is_refused_until_it_is_imported() {
    let file =
        "resources:\n  notes:\n    type: plumb:File\n    properties: {path: notes, content: hi}\n";
    let sandbox = project(file);
    sandbox.write("notes", "hi");
    sandbox.up().failure().stdout_has("notes already exists");
    let importing = sandbox.read("Pulumi.yaml") + "    options: {import: notes}\n";
    sandbox.write("Pulumi.yaml", importing);
    sandbox.up().success();
    assert_eq!(sandbox.resource("notes")["id"], "notes");
}

#[test]
fn an_update_that_runs_and_draws_nothing_leaves_dependents_alone_in_its_preview() {
    let sandbox = project(
        "resources:
  id: {type: plumb:RandomId, properties: {byteLength: 2, keepers: one}}
  word: {type: plumb:Command, properties: {create: echo a, delete: 'true'}}
  file: {type: plumb:File, properties: {path: '${id.result}-${word.stdout}', content: x}}
",
    );
    sandbox.up().success();
    let program = sandbox.read("Pulumi.yaml").replace("'true'", "'exit 0'");
    sandbox.write("Pulumi.yaml", program.replace("one", "{fn::secret: one}"));
    sandbox.run("preview").success().stdout_has("2 to update, 2 unchanged");
}

#[test]
fn the_program_may_be_in_another_folder_or_come_from_a_compiler() {
    let sandbox = project("main: infra\n");
    sandbox.write("infra/word", "nearby");
    sandbox.write("infra/Main.yaml", "outputs: {word: {fn::readFile: word}}");
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"word": "nearby"}));

    sandbox.write("Pulumi.yaml", "name: shop\nruntime: {name: yaml, options: {compiler: sh gen}}");
    sandbox.write("gen", r#"echo "outputs: {word: $PULUMI_STACK}""#);
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"word": "dev"}));
    sandbox.write("gen", "echo 'outputs: {}'; echo no luck >&2; exit 1");
    sandbox.up().failure().stdout_has("no luck");
}

#[test]
fn the_linked_binary_starts_as_a_plugin() {
    let sandbox = Sandbox::new();
    sandbox.run("link-provider").success();
    sandbox.run("link-provider").success();
    let folder = format!("home/.pulumi/plugins/resource-plumb-v{}", env!("CARGO_PKG_VERSION"));
    let link = sandbox.root().join(folder).join("pulumi-resource-plumb");
    let mut plugin = sandbox.tool(&link).stdout(Stdio::piped()).spawn().unwrap();
    let port = BufReader::new(plugin.stdout.take().unwrap()).lines().next().unwrap().unwrap();
    plugin.kill().and_then(|()| plugin.wait()).unwrap();
    assert!(port.parse::<u16>().is_ok(), "{port}");
}

#[test]
fn an_output_in_a_command_stays_one_word_and_config_stays_code() {
    let sandbox = project(
        r#"variables:
  print: printf '<%s>' ${name.content}
resources:
  name: {type: plumb:File, properties: {path: name, content: "it's $(touch ran) \"a\"; b"}}
  quoted:
    type: plumb:Command
    properties:
      create: printf '<%s>' "${name.content}" '${name.content}' ${pipe}
  joined:
    type: plumb:Command
    properties:
      create: {fn::join: [" ", ["${print}", "${name.content}", "${pipe}"]]}
  plain: {type: plumb:Command, properties: {create: "wc -c ${name.path}"}}
"#,
    );
    sandbox.run("config set pipe '| tr b B'").success();
    sandbox.up().success();
    for name in ["quoted", "joined"] {
        assert_eq!(
            sandbox.resource(name)["outputs"]["stdout"],
            "<it's $(touch ran) \"a\"; B>".repeat(2)
        );
    }
    assert_eq!(sandbox.resource("plain")["inputs"]["create"], "wc -c name");

    let other = "  other:\n    type: plumb:Command\n    \
                 properties: {interpreter: [perl, -e], create: 'print \"${name.content}\"'}\n";
    sandbox.write("Pulumi.yaml", sandbox.read("Pulumi.yaml") + other);
    sandbox.up().failure().stdout_has("`create` has an output that could become code");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn a_failed_command_does_not_show_a_stream_that_is_secret() {
    let sandbox = project(
        "resources:
  token:
    type: plumb:Command
    properties: {create: 'printf hush-%s one; printf no-%s disk >&2; exit 1'}
    options: {additionalSecretOutputs: [stdout]}
",
    );
    sandbox.up().failure().stdout_has("no-disk").never_says("hush-one");
}
