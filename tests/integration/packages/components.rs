//! Components from a folder or a repository, written in one language and used from another.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::link_node_modules;
use crate::support::{Sandbox, tools};

const IN_YAML: &str = "runtime: yaml
name: racks
components:
  Rack:
    inputs:
      size: {type: integer}
      zone: {type: string, default: north}
    resources:
      crate:
        type: yard:Crate
        properties: {size: '${size}', zone: '${zone}'}
    outputs:
      label: ${crate.label}
";

const IN_PYTHON: &str = "from typing import TypedDict
import pulumi
from pulumi.provider.experimental import component_provider_host

class RackArgs(TypedDict):
    size: pulumi.Input[int]

class Rack(pulumi.ComponentResource):
    'Holds crates.'
    label: pulumi.Output[str]

    def __init__(self, name: str, args: RackArgs, opts: pulumi.ResourceOptions | None = None):
        super().__init__('racks:index:Rack', name, {}, opts)
        self.label = pulumi.Output.from_input(args['size']).apply(lambda size: f'of {size:.0f}')
        self.register_outputs({'label': self.label})

component_provider_host(name='racks', components=[Rack])
";

const IN_TYPESCRIPT: &str = "import * as pulumi from '@pulumi/pulumi';

export interface RackArgs { size: pulumi.Input<number> }

export class Rack extends pulumi.ComponentResource {
  public readonly label: pulumi.Output<string>;

  constructor(name: string, args: RackArgs, opts?: pulumi.ComponentResourceOptions) {
    super('racks:index:Rack', name, args, opts);
    this.label = pulumi.interpolate`of ${args.size}`;
    this.registerOutputs({ label: this.label });
  }
}
";

const FROM_YAML: &str = "resources:
  rack: {type: racks:Rack, properties: {size: 3}}
outputs:
  label: ${rack.label}
";

const FROM_PYTHON: &str = "import pulumi, pulumi_racks
pulumi.export('label', pulumi_racks.Rack('rack', size=3).label)
";

#[test]
fn a_yaml_component_serves_a_python_program() {
    let Some(mut sandbox) = Sandbox::python(FROM_PYTHON) else { return };
    sandbox.write("racks/PulumiPlugin.yaml", IN_YAML);
    sandbox.run("package add --no-install ./racks").success().stderr_has("as pulumi_racks");
    assert!(sandbox.read("Pulumi.yaml").contains("racks:\n    source: ./racks"));
    sandbox.env("PYTHONPATH", "sdks/racks").up().success();
    assert_eq!(sandbox.outputs(), json!({"label": "crate rack-crate-1"}));
    let crate_ = sandbox.resource("rack-crate");
    assert_eq!(crate_["inputs"], json!({"size": 3, "zone": "north"}));
    assert_eq!(crate_["parent"], sandbox.resource("rack")["urn"]);
}

#[test]
fn a_python_component_serves_a_typescript_program() {
    let Some(sandbox) = Sandbox::project("nodejs") else { return };
    sandbox.write("racks/PulumiPlugin.yaml", "runtime: python\n");
    sandbox.write("racks/__main__.py", IN_PYTHON);
    symlink(tools::python_sdk().unwrap(), sandbox.path("racks/venv")).unwrap();
    sandbox.write("package.json", r#"{"name": "shop", "main": "index.ts"}"#);
    let program = "import { Rack } from '@pulumi/racks';
export const label = new Rack('rack', { size: 3 }).label;";
    sandbox.write("index.ts", program);
    sandbox.run("package add --no-install ./racks").success();
    let Some(()) = link_node_modules(&sandbox, "", &["racks"]) else { return };
    sandbox.up().success().never_says("Traceback");
    assert_eq!(sandbox.outputs(), json!({"label": "of 3"}));
    sandbox.run("package info ./racks --resource Rack").success().stdout_has("Holds crates.");
}

#[test]
fn a_typescript_component_serves_a_yaml_program() {
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    sandbox.write("racks/PulumiPlugin.yaml", "runtime: nodejs\n");
    sandbox.write("racks/package.json", r#"{"name": "racks", "main": "index.ts"}"#);
    sandbox.write("racks/tsconfig.json", r#"{"compilerOptions": {"strict": true}}"#);
    sandbox.write("racks/index.ts", IN_TYPESCRIPT);
    let Some(()) = link_node_modules(&sandbox, "racks", &[]) else { return };
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\npackages: {racks: ./racks}\n");
    sandbox.write("Main.yaml", FROM_YAML);
    sandbox.up().success();
    assert_eq!(sandbox.outputs(), json!({"label": "of 3"}));
}

#[test]
fn a_component_from_git_is_pinned_and_installed_on_another_machine() {
    let (library, Some(git)) = (Sandbox::new(), tools::require("git")) else { return };
    library.write("PulumiPlugin.yaml", IN_YAML);
    library.commit("Racks").unwrap();
    tools::run(library.tool(&git).args(["tag", "v1.2.0"]));
    let machine = || {
        let mut sandbox = Sandbox::project("yaml")?;
        sandbox.unset("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION");
        let redirect = format!(
            "[url \"file://{}\"]\ninsteadOf = https://git.example/acme/racks.git\n",
            library.path("").display()
        );
        sandbox.write("../home/.gitconfig", redirect);
        sandbox.write("Main.yaml", FROM_YAML);
        Some(sandbox)
    };
    let (Some(first), Some(second)) = (machine(), machine()) else { return };
    first.run("package add git.example/acme/racks.git").success();
    let project = first.read("Pulumi.yaml");
    assert!(project.contains("version: v1.2.0"), "{project}");

    library.write("PulumiPlugin.yaml", IN_YAML.replace("north", "south"));
    library.commit("Move them").unwrap();
    tools::run(library.tool(&git).args(["tag", "v1.3.0"]));
    second.write("Pulumi.yaml", project);
    second.run("install").success();
    second.up().success();
    assert_eq!(second.resource("rack-crate")["inputs"]["zone"], "north");
}

#[test]
fn components_that_need_each_other_are_refused() {
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    for (own, other) in [("racks", "aisles"), ("aisles", "racks")] {
        let manifest = format!("runtime: yaml\nname: {own}\npackages: {{{other}: ../{other}}}\n");
        sandbox.write(format!("{own}/PulumiPlugin.yaml"), manifest);
    }
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\npackages: {racks: ./racks}\n");
    sandbox.run("install").failure().stderr_has("racks").stderr_has("aisles");
}

#[test]
fn a_plugin_is_run_with_the_words_that_follow() {
    let sandbox = Sandbox::new();
    sandbox
        .script("../home/.pulumi/plugins/tool-crane-v1.0.0/pulumi-tool-crane", "echo $@; exit 4");
    let ran = sandbox.run("plugin run crane -- --lift 'a b'");
    assert_eq!((ran.code, ran.stdout.as_str()), (4, "--lift a b\n"));
}

#[test]
fn a_plugin_gets_schemas_from_the_loader() {
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    sandbox.write("clerk/PulumiPlugin.yaml", "runtime: python\n");
    sandbox.write("clerk/__main__.py", include_str!("../../fixtures/plugins/clerk.py"));
    symlink(tools::python_sdk().unwrap(), sandbox.path("clerk/venv")).unwrap();
    let schema = sandbox.run("package get-schema ./clerk").success().json();
    assert_eq!(schema["description"], "Files yard:index:Crate");
}
