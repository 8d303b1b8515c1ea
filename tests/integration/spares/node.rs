use serde_json::json;

use super::{NODE_SDK, Watch, assert_all_end, assert_has, install_node_sdk, noted};
use crate::support::Sandbox;

const PROGRAM: &str = r#"
const { getResourceModule } = require("@pulumi/pulumi/runtime/rpc");
const loaded = () => [require.resolve("@pulumi/dock") in require.cache, Boolean(getResourceModule("dock", "index"))];
console.log(`before ${loaded()}`);
const dock = require("@pulumi/dock");
new (require("./yard").Crate)("a", { size: dock.size });
console.log(`after ${loaded()} of ${dock.stack} size ${dock.size} in ${process.pid}`);
"#;

/// With a stand-in for a generated SDK, which notes each process that loads it.
fn project() -> Option<Sandbox> {
    let sandbox = Sandbox::node("index.js", PROGRAM)?;
    let helpers = r#"
require("@pulumi/pulumi").runtime.registerResourceModule("dock", "index", { version: "1.0.0" });
require("fs").appendFileSync("../noted", `${process.pid}\n`);
"#;
    let index = "require('./utilities');\nexports.size = 1;\n";
    install_node_sdk(&sandbox, &[("utilities.js", helpers), ("index.js", index)]);
    Some(sandbox)
}

#[test]
fn a_saved_program_runs_in_a_spare_and_sees_what_it_would_in_a_new_interpreter() {
    let Some(sandbox) = project() else { return };
    let mut watch = Watch::start(sandbox.start("preview --watch"));
    assert_has(&watch.next(), "after true,true of undefined size 1");

    let spare = noted(&sandbox, 2)[1].clone();
    sandbox.edit("index.js", "\"a\"", "\"b\"");
    let warm = watch.next();
    assert_has(&warm, "before false,false");
    assert_has(&warm, &format!("after true,true of undefined size 1 in {spare}"));
    assert_has(&warm, "create   b");

    // A package that looks at the run as it loads cannot be loaded ahead.
    noted(&sandbox, 3);
    let looks = "size = 22;\nexports.stack = require('@pulumi/pulumi').getStack()";
    sandbox.edit(&format!("{NODE_SDK}/index.js"), "size = 1", looks);
    for (from, to, count) in [("\"b\"", "\"c\"", 5), ("\"c\"", "\"d\"", 7)] {
        sandbox.edit("index.js", from, to);
        let cold = watch.next();
        assert_has(&cold, &format!("of dev size 22 in {}", noted(&sandbox, count)[count - 2]));
    }
    watch.stop();
    assert_all_end(&sandbox);
}

#[test]
fn types_are_checked_against_the_files_as_they_are_at_each_save() {
    let program = "import { Size } from './sizes';\ndeclare const console: any;\nconsole.log('size', Size.Large);\n";
    let Some(sandbox) = Sandbox::node("index.ts", program) else { return };
    let options = json!({"strict": true, "lib": ["es2020"], "types": []});
    sandbox.write("tsconfig.json", json!({"compilerOptions": options}).to_string());
    sandbox.write("sizes/index.ts", "export const enum Size { Large = 1 }\n");
    let mut watch = Watch::start(sandbox.start("preview --watch"));
    assert_has(&watch.next(), "size 1");

    sandbox.edit("index.ts", "Size.Large", "Size.Huge");
    let complaint =
        "index.ts(3,26): error TS2339: Property 'Huge' does not exist on type 'typeof Size'.";
    assert_has(&watch.next(), complaint);
    sandbox.run("preview").failure().stdout_has(complaint);

    sandbox.edit("sizes/index.ts", "Large = 1", "Huge = 22");
    assert_has(&watch.next(), "size 22");

    // The same import now leads to another file.
    sandbox.write("sizes.ts", "export const enum Size { Huge = 333 }\n");
    sandbox.edit("index.ts", "'size'", "'now'");
    let preview = std::iter::repeat_with(|| watch.next()).find(|it| it.contains("now "));
    assert_has(&preview.unwrap(), "now 333");
    watch.stop();
}

#[test]
fn an_edited_file_that_is_no_longer_imported_lends_the_others_no_names() {
    let Some(sandbox) = Sandbox::node("index.ts", "import './a';\nimport './b';\n") else { return };
    let options = json!({"strict": true, "lib": ["es2020"], "types": []});
    sandbox.write("tsconfig.json", json!({"compilerOptions": options}).to_string());
    // Outside the project, so that to save it starts no preview.
    sandbox.write("../names.ts", "declare const size: number;\n");
    sandbox.write("a.ts", "/// <reference path='../names.ts' />\nexport {};\n");
    sandbox.write("b.ts", "export const first = () => size;\n");
    let mut watch = Watch::start(sandbox.start("preview --watch"));
    assert_has(&watch.next(), "1 to create");

    for edition in 0..2 {
        sandbox.write("../names.ts", format!("declare const size: {edition};\n"));
        sandbox.write("b.ts", format!("export const next{edition} = () => size;\n"));
        let complaint = "error TS2304: Cannot find name 'size'";
        assert_has(&watch.next(), complaint);
        sandbox.run("preview").failure().stdout_has(complaint);
    }
    watch.stop();
}

#[test]
fn a_file_that_the_program_writes_is_checked_as_it_is_by_then() {
    let program = "declare const require: any;\nconst fs = require('fs');\n\
                   fs.writeFileSync('../made.ts', fs.readFileSync('../next'));\nrequire('./user');\n";
    let Some(sandbox) = Sandbox::node("index.ts", program) else { return };
    let options = json!({"strict": true, "lib": ["es2020", "dom"], "types": []});
    sandbox.write("tsconfig.json", json!({"compilerOptions": options}).to_string());
    let mut watch = None;
    for size in 1..=3 {
        sandbox.write("../next", format!("export const enum Size {{ Large = {size} }}\n"));
        let user =
            format!("import {{ Size }} from '../made';\nconsole.log('{size} is', Size.Large);\n");
        sandbox.write("user.ts", user);
        let watch = watch.get_or_insert_with(|| Watch::start(sandbox.start("preview --watch")));
        assert_has(&watch.next(), &format!("{size} is {size}"));
    }
    watch.unwrap().stop();
}
