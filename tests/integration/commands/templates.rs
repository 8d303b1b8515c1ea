//! `new` from a template that is not plumb's own.

use crate::support::{Sandbox, tools};

const PROJECT: &str = "name: ${PROJECT}
description: ${DESCRIPTION}
runtime: yaml
template:
  description: A bakery
  config:
    oven: {default: gas}
    recipe: {secret: true}
outputs: {oven: '${oven}'}
config: {oven: {type: string}}
";

#[test]
fn a_folder_is_filled_in_and_its_config_is_set() {
    let sandbox = Sandbox::new();
    sandbox.write("../bakery/Pulumi.yaml", PROJECT);
    sandbox.write("../bakery/notes/README.md", "# ${PROJECT}\n");
    sandbox.script("../bakery/bake", "true");
    let new = "new ../bakery --yes --name shop --stack dev --config recipe=hush-hush";
    sandbox.run(&format!("{new} --description 'a: #b'")).success();
    assert_eq!(sandbox.read("notes/README.md"), "# shop\n");
    tools::run(&mut sandbox.tool(sandbox.path("bake")));
    assert!(!sandbox.read("Pulumi.yaml").contains("template"));
    assert!(!sandbox.read("Pulumi.dev.yaml").contains("hush-hush"));
    sandbox.up().success();
    assert_eq!(sandbox.outputs()["oven"], "gas");
    assert!(sandbox.read("Pulumi.yaml").contains("description: \"a: #b\""));
}

#[test]
fn a_repository_gives_a_folder_of_a_branch_and_no_link() {
    let (library, sandbox) = (Sandbox::new(), Sandbox::new());
    library.write("bakery/Pulumi.yaml", PROJECT);
    library.write("linked/Pulumi.yaml", PROJECT);
    std::os::unix::fs::symlink("/etc/hostname", library.path("linked/name")).unwrap();
    let Some(()) = library.commit("Templates") else { return };
    tools::run(library.tool("git").args(["branch", "next/year"]));
    let url = format!("file://{}/tree/next/year", library.path(".git").display());
    let new = |folder| sandbox.run(&format!("new {url}{folder} --yes --generate-only --name shop"));
    new("").failure().stderr_has("bakery, linked");
    new("/linked").failure().stderr_has("symbolic link");
    new("/bakery").success();
    assert!(sandbox.read("Pulumi.yaml").starts_with("name: shop\ndescription: A bakery\n"));
}
