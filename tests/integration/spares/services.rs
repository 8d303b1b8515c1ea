//! The type checker leaves out an SDK's unnamed services, and judges as TypeScript does with all.

use std::os::unix::fs::symlink;

use serde_json::json;

use super::{Watch, assert_has};
use crate::support::Sandbox;

const SDK: &str = "../node_modules/@pulumi/dock";
const IMPORT: &str = "import * as dock from '@pulumi/dock';\n";

/// With a stand-in for a generated SDK. A crane has a winch's drum, and a barge needs nothing.
fn project() -> Option<Sandbox> {
    let sandbox = Sandbox::node("index.ts", "")?;
    let options = json!({"strict": true, "lib": ["es2020"], "types": []});
    sandbox.write("tsconfig.json", json!({"compilerOptions": options}).to_string());
    let manifest = json!({"name": "@pulumi/dock", "pulumi": {"resource": true, "name": "yard", "version": "1.0.0"}});
    let index =
        ["barge", "crane", "winch"].map(|it| format!("import * as {it} from \"./{it}\";\n"));
    let crane = "import * as inputs from \"../types/input\";\n\
                 export interface Crane {\n    drum: import(\"..\").winch.Drum;\n    hook: inputs.crane.Hook;\n}\n\
                 export declare const weight: 1;\n";
    let inputs = "import * as inputs from \"../types/input\";\n\
                  export declare namespace crane {\n    interface Hook {\n        rope: inputs.rigging.Rope;\n    }\n}\n\
                  export declare namespace rigging {\n    interface Rope {\n        length: number;\n    }\n}\n";
    for (name, text) in [
        ("package.json", &*manifest.to_string()),
        ("utilities.js", ""),
        ("index.js", "exports.barge = exports.crane = exports.winch = { weight: 1 };\n"),
        ("index.d.ts", &(index.concat() + "export { barge, crane, winch, };\n")),
        ("barge/index.d.ts", "export declare const weight: 2;\n"),
        ("crane/index.d.ts", crane),
        (
            "winch/index.d.ts",
            "export interface Drum {\n    turns: number;\n}\nexport declare const weight: 1;\n",
        ),
        ("types/input.d.ts", inputs),
    ] {
        sandbox.write(format!("{SDK}/{name}"), text);
    }
    symlink(
        sandbox.path("node_modules/@pulumi/pulumi"),
        sandbox.path("../node_modules/@pulumi/pulumi"),
    )
    .unwrap();
    Some(sandbox)
}

#[test]
fn a_program_passes_or_fails_as_it_does_against_the_whole_sdk() {
    let Some(mut sandbox) = project() else { return };
    let not_text = "error TS2322: Type 'number' is not assignable to type 'string'.";
    let cases = [
        ("export const of = (it: dock.crane.Crane): string => it.drum.turns;", Some(not_text)),
        (
            "export const of = (it: dock.crane.Crane): string => it.hook.rope.length;",
            Some(not_text),
        ),
        (
            "export const all: Record<string, { weight?: 1 }> = dock;",
            Some("Type '2' is not assignable to type '1'."),
        ),
        ("export const all = Object.values(dock).map((it) => it.weight);", None),
    ];
    for no_spares in ["0", "1"] {
        sandbox.env("PLUMB_NO_SPARES", no_spares);
        for (line, complaint) in cases {
            // The comment keeps ts-node from finding the last round's result.
            sandbox.write("index.ts", format!("{IMPORT}{line} // {no_spares}\n"));
            match complaint {
                Some(complaint) => sandbox.run("preview").failure().stdout_has(complaint),
                None => sandbox.run("preview").success().stdout_has("1 to create"),
            };
        }
    }
}

#[test]
fn a_service_is_read_once_a_save_names_it_and_not_before() {
    let Some(sandbox) = project() else { return };
    // No generated SDK declares a global name, but it shows whether the file was read.
    let barge = "declare global { interface Sign { barge: 1 } }\nexport declare const weight: 2;\n";
    sandbox.write(format!("{SDK}/barge/index.d.ts"), barge);
    let sign = "declare global { interface Sign {} }\nexport const sign: Sign = {};\n";
    sandbox.write("index.ts", format!("{IMPORT}{sign}export const it = dock.crane.weight;\n"));
    let mut watch = Watch::start(sandbox.start("preview --watch"));
    assert_has(&watch.next(), "1 to create");

    sandbox.edit("index.ts", "dock.crane", "dock.barge");
    assert_has(&watch.next(), "Property 'barge' is missing in type '{}'");
    watch.stop();
}
