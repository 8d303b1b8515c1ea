//! The type checker leaves out an SDK's unnamed services and resources, and judges as TypeScript does with all.

use serde_json::json;

use super::{NODE_SDK, Watch, assert_has, install_node_sdk};
use crate::support::Sandbox;

const IMPORT: &str = "import * as dock from '@pulumi/dock';\n";

/// With a stand-in for a generated SDK. A crane has a winch's drum, and a barge needs nothing.
fn project() -> Option<Sandbox> {
    let sandbox = Sandbox::node("index.ts", "")?;
    let options = json!({"strict": true, "lib": ["es2020"], "types": []});
    sandbox.write("tsconfig.json", json!({"compilerOptions": options}).to_string());
    let index = ["barge", "crane", "shed", "winch"]
        .map(|it| format!("import * as {it} from \"./{it}\";\n"));
    let crane = "import * as inputs from \"../types/input\";\n\
                 export interface Crane {\n    drum: import(\"..\").winch.Drum;\n    hook: inputs.crane.Hook;\n}\n\
                 export declare const weight: 1;\n";
    let inputs = "import * as inputs from \"../types/input\";\n\
                  export declare namespace crane {\n    interface Hook {\n        rope: inputs.rigging.Rope;\n    }\n}\n\
                  export declare namespace rigging {\n    interface Rope {\n        length: number;\n    }\n}\n";
    let shed = r#"export { DoorArgs } from "./door";
export type Door = import("./door").Door;
export declare const Door: typeof import("./door").Door;
export declare const hinges: typeof import("./hinges").hinges;
export declare const windows: typeof import("./windows").windows;
export declare const weight: 1 & { weight: 1 };
"#;
    let door = r#"export interface DoorArgs { width: number }
export declare class Door {
    static readonly weight: 1;
    hinges: typeof import(".").hinges;
}
"#;
    let files = [
        ("shed/index.d.ts", shed),
        ("shed/door.d.ts", door),
        ("shed/hinges.d.ts", "export declare const hinges: { weight: 1 };\n"),
        ("shed/windows.d.ts", "export declare const windows: { weight: 2 };\n"),
        ("utilities.js", ""),
        (
            "index.js",
            "exports.barge = exports.crane = exports.shed = exports.winch = { weight: 1 };\n",
        ),
        ("index.d.ts", &(index.concat() + "export { barge, crane, shed, winch, };\n")),
        ("barge/index.d.ts", "export declare const weight: 2;\n"),
        ("crane/index.d.ts", crane),
        (
            "winch/index.d.ts",
            "export interface Drum {\n    turns: number;\n}\nexport declare const weight: 1;\n",
        ),
        ("types/input.d.ts", inputs),
    ];
    install_node_sdk(&sandbox, &files);
    Some(sandbox)
}

#[test]
fn a_program_passes_or_fails_as_it_does_against_the_whole_sdk() {
    let Some(mut sandbox) = project() else { return };
    sandbox.write("lookup.ts", format!("{IMPORT}export const shed = () => dock.shed;\n"));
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
        ("export const of = (it: dock.shed.DoorArgs): string => it.width;", Some(not_text)),
        ("export const of = (it: dock.shed.Door): string => it.hinges.weight;", Some(not_text)),
        (
            "export const all: Record<string, { weight: 1 }> = dock.shed;",
            Some("Type '2' is not assignable to type '1'."),
        ),
        (
            "import { shed } from './lookup';\nexport const all: Record<string, { weight: 1 }> = shed();",
            Some("Type '2' is not assignable to type '1'."),
        ),
        ("export const all = Object.values(dock.shed).map((it) => it.weight);", None),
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
    is_read_once_named("barge/index.d.ts", "weight", "dock.crane.weight", "dock.barge.weight");
}

#[test]
fn so_is_a_member_of_a_service() {
    is_read_once_named("shed/windows.d.ts", "windows", "dock.shed.hinges", "dock.shed.windows");
}

fn is_read_once_named(file: &str, export: &str, other_name: &str, name: &str) {
    let Some(sandbox) = project() else { return };
    // No generated SDK declares a global name, but it shows whether the file was read.
    let global = "declare global { interface Sign { read: 1 } }";
    sandbox.write(
        format!("{NODE_SDK}/{file}"),
        format!("{global}\nexport declare const {export}: 2;\n"),
    );
    let sign = "declare global { interface Sign {} }\nexport const sign: Sign = {};\n";
    sandbox.write("index.ts", format!("{IMPORT}{sign}export const it = {other_name};\n"));
    let mut watch = Watch::start(sandbox.start("preview --watch"));
    assert_has(&watch.next(), "1 to create");

    sandbox.edit("index.ts", other_name, name);
    assert_has(&watch.next(), "Property 'read' is missing in type '{}'");
    watch.stop();
}
