//! What keeps a live object from being deleted, made twice or forgotten.

use super::{deployed, rewrite, shop, urn};
use crate::support::Sandbox;

fn files(names: &[&str]) -> String {
    let file = |name| {
        format!("  {name}: {{type: plumb:File, properties: {{path: {name}, content: x}}}}\n")
    };
    format!("resources:\n{}", String::from_iter(names.iter().map(file)))
}

#[test]
fn a_built_in_file_or_folder_outlives_a_rename_without_an_alias() {
    for (kind, more) in [("File", ", content: x"), ("Directory", "")] {
        let program = |name: &str, path: &str, options: &str| {
            let properties = format!("properties: {{path: {path}{more}}}");
            format!("resources:\n  {name}: {{type: plumb:{kind}, {properties}{options}}}")
        };
        let sandbox = deployed(&program("old", "out", ""));
        rewrite(&sandbox, &program("new", "out", ""));
        sandbox.run("up --yes --continue-on-error").failure().stdout_has("out already exists");
        assert!(sandbox.path("out").exists());
        assert_eq!(sandbox.names(), ["old"]);

        rewrite(&sandbox, &program("new", "./out", ", options: {import: ./out}"));
        sandbox.run("preview").success().stdout_has("the object stays for new");
        sandbox.run("up --yes").success();
        assert!(sandbox.path("out").exists());
        assert_eq!(sandbox.names(), ["new"]);
    }
}

/// A dynamic provider that reads nothing back, and whose create overwrites.
const BLIND: &str = r#"
import os, pulumi
from pulumi.dynamic import CreateResult, DiffResult, Resource, ResourceProvider

class Notes(ResourceProvider):
    def create(self, props):
        with open(props["path"], "w") as file:
            file.write(props["text"])
        return CreateResult(props["path"], props)

    def diff(self, id, olds, news):
        return DiffResult(replaces=["revision"])

    def delete(self, id, props):
        os.remove(id)

class Note(Resource):
    pass

Note(Notes(), "note", {"path": "note.txt", "text": "x", "revision": os.environ["REVISION"]})
"#;

#[test]
fn a_delete_in_doubt_is_refused_and_either_flag_settles_it() {
    let Some(mut sandbox) = Sandbox::python(BLIND) else { return };
    let note = "urn:pulumi:dev::shop::pulumi-python:dynamic:Resource::note";
    sandbox.env("REVISION", "1").up().success();
    let refused = sandbox.env("REVISION", "2").up();
    assert_eq!(
        refused.stdout_has("--assume-same").stdout_has("--assume-distinct").stdout_has(note).code,
        1
    );
    assert_eq!(sandbox.names(), ["note", "note"]);
    sandbox.run(&format!("up --yes --skip-preview --assume-same {note}")).success();
    assert_eq!(sandbox.names(), ["note"]);
    assert_eq!(sandbox.read("note.txt"), "x");

    sandbox.env("REVISION", "3");
    sandbox.run(&format!("up --yes --skip-preview --assume-distinct {note}")).success();
    assert!(!sandbox.path("note.txt").exists());
}

#[test]
fn a_dynamic_providers_replacing_key_counts_when_another_input_changes() {
    let program = BLIND.replace(r#""x", "revision": os"#, r#"os.environ["TEXT"], "revision": os"#);
    let Some(mut sandbox) = Sandbox::python(&program) else { return };
    sandbox.env("REVISION", "1").env("TEXT", "one").up().success();
    sandbox.env("TEXT", "two").up().success().stdout_has("1 replaced");
    assert_eq!(sandbox.read("note.txt"), "two");
}

#[test]
fn a_pending_create_is_refused_and_the_rest_of_the_update_runs() {
    let Some(sandbox) = shop("resources: {a: {type: 'yard:Crate'}}").with_yard() else { return };
    sandbox.yard().fault("create a", "die");
    sandbox.up().failure();
    sandbox.yard().fault("create a", "");
    sandbox.yard().take_calls();
    rewrite(&sandbox, "resources: {a: {type: 'yard:Crate'}, b: {type: 'yard:Crate'}}");
    assert_eq!(sandbox.run("up --yes").stdout_has("--import-pending-creates").code, 1);
    sandbox
        .run("import yard:index:Crate a a-1 --yes")
        .failure()
        .stdout_has("--import-pending-creates");
    assert_eq!(sandbox.yard().take_calls(), ["create b"]);
    assert_eq!(sandbox.names(), ["b"]);

    let a = "urn:pulumi:dev::shop::yard:index:Crate::a";
    let adopt = format!("refresh --yes --import-pending-creates {a} --import-pending-creates a-1");
    sandbox.run(&adopt).success();
    sandbox.up().success();
    assert_eq!(sandbox.yard().take_calls(), [""; 0]);
}

#[test]
fn a_refresh_that_finds_most_of_the_stack_gone_changes_nothing_unless_that_is_expected() {
    let sandbox = deployed(&files(&["a", "b", "c", "d"]));
    for name in ["a", "b", "c"] {
        std::fs::remove_file(sandbox.path(name)).unwrap();
    }
    sandbox.write("d", "edited");
    let before = sandbox.state()["resources"].take();
    assert_eq!(sandbox.run("drift").stderr_has("3 of 4 resources seem gone").code, 7);
    sandbox.run("preview --refresh").success().stdout_has("--expect-gone");
    for line in ["refresh --yes", "refresh -yf", "up --refresh --yes", "destroy --refresh -yf"] {
        assert_eq!(sandbox.run(line).stdout_has("--expect-gone").code, 1, "{line}");
    }
    rewrite(&sandbox, &format!("options: {{refresh: always}}\n{}", files(&["a", "b", "c", "d"])));
    sandbox.up().failure().stdout_has("the refresh stopped");
    assert_eq!(sandbox.state()["resources"], before);

    sandbox.run("refresh --yes --expect-gone").success();
    assert_eq!(sandbox.names(), ["d"]);
}

#[test]
fn an_import_uses_the_default_provider_that_the_stack_has() {
    let Some(sandbox) = Sandbox::python("from yard import Crate\nCrate('a')\nCrate('b')") else {
        return;
    };
    sandbox.up().success();
    sandbox.run("state delete urn:pulumi:dev::shop::yard:index:Crate::b --yes").success();
    sandbox.run("import yard:index:Crate b b-1 --yes").success();
    assert_eq!(sandbox.resource("b")["provider"], sandbox.resource("a")["provider"]);
}

#[test]
fn a_destroy_leaves_out_both_the_protected_and_the_excluded() {
    let sandbox = deployed(&files(&["a", "b", "c"]));
    sandbox.run(&format!("state protect {} --yes", urn("a"))).success();
    sandbox.run(&format!("destroy --yes --exclude-protected --exclude {}", urn("b"))).success();
    assert_eq!(sandbox.names(), ["a", "b"]);
}
