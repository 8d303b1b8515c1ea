//! Real providers whose IDs say nothing about which object a record stands for.

use super::yaml_project;

#[test]
fn files_are_told_apart_by_their_names_and_not_by_their_ids() {
    let two = "  two: {type: 'local:File', properties: {filename: two.txt, content: same}}\n";
    let program = format!("resources:\n{}{two}", two.replace("two", "one"));
    let Some(sandbox) = yaml_project(&["local"], &program) else { return };
    sandbox.up().success();
    sandbox.edit("Main.yaml", two, "");
    sandbox.edit("Main.yaml", "one.txt", "three.txt");
    sandbox.up().success();
    let exist = ["one.txt", "two.txt", "three.txt"].map(|name| sandbox.path(name).exists());
    assert_eq!(exist, [false, false, true]);

    sandbox.edit("Main.yaml", "one:", "renamed:");
    sandbox.edit("Main.yaml", "content: same", "content: other");
    sandbox.run("up --yes").success().stdout_has("the object stays for renamed");
    assert_eq!(sandbox.read("three.txt"), "other");
    assert_eq!(sandbox.names(), ["renamed"]);
}

#[test]
fn passwords_with_one_id_are_replaced_and_deleted_as_ever() {
    let two = "  two: {type: 'random:Password', properties: {length: 20}}\n";
    let program = format!("resources:\n{}{two}", two.replace("two", "one"));
    let Some(sandbox) = yaml_project(&["random 3.9.0"], &program) else { return };
    sandbox.up().success();
    assert_eq!(sandbox.resource("one")["id"], sandbox.resource("two")["id"]);
    sandbox.edit("Main.yaml", two, "");
    let one = sandbox.resource("one")["urn"].as_str().unwrap().to_owned();
    sandbox.run(&format!("up --yes --replace {one}")).success().never_says("same object");
    assert_eq!(sandbox.names(), ["one"]);
}
