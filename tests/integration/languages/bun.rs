//! TypeScript on bun.

use super::{deploy_break_and_edit, destroy};
use crate::support::{Sandbox, tools};

const PROGRAM: &str = r#"
import * as pulumi from "@pulumi/pulumi";
const { Crate } = require("./yard");
if (!process.versions.bun) throw new Error("this is Node");
const size: number = (1);
const note = new pulumi.Config().requireSecret("note");
export const label = new Crate("a", { size, note }).label;
"#;

#[test]
fn a_program_deploys() {
    let Some(bun) = tools::conda("bun", &["bun=1.3.11"]) else { return };
    let Some(mut sandbox) = Sandbox::node("index.ts", PROGRAM) else { return };
    sandbox.edit("Pulumi.yaml", "nodejs", "bun");
    sandbox.add_to_path(bun.join("bin"));
    deploy_break_and_edit(&sandbox, "index.ts", "(1)", "nonsense");
    destroy(&sandbox);
}
