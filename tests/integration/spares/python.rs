use serde_json::json;

use super::{Watch, assert_all_end, assert_has, noted};
use crate::support::Sandbox;

const SDK: &str = "../site-packages/pulumi_dock";
const PROGRAM: &str = r#"
import os, sys, pulumi
from pulumi.runtime.rpc import get_resource_module
from yard import Crate
def loaded(): return "pulumi_dock" in sys.modules, bool(get_resource_module("dock", "index", ""))
print("before", loaded())
os.environ["SHIFT"] = "night"
import house_rules, pulumi_dock
pulumi_dock.berth.crane
Crate("a", size=pulumi_dock.SIZE)
print("after", loaded(), house_rules.SEEN, "size", pulumi_dock.SIZE, "in", os.getpid())
"#;

/// With a stand-in for a generated SDK, whose lazy module notes each process that loads it.
fn project() -> Option<Sandbox> {
    let mut sandbox = Sandbox::python(PROGRAM)?;
    let helpers = r#"
import pulumi.runtime
class Module(pulumi.runtime.ResourceModule):
    def version(self): return None
    def construct(self, name, typ, urn): raise NotImplementedError
pulumi.runtime.register_resource_module("dock", "index", Module())
"#;
    sandbox.write(format!("{SDK}/_utilities.py"), helpers);
    let package = "import pulumi._utils\nfrom . import _utilities\nSIZE = 1\n\
                   berth = pulumi._utils.lazy_import('pulumi_dock.berth')\n";
    sandbox.write(format!("{SDK}/__init__.py"), package);
    sandbox.write(format!("{SDK}/berth/__init__.py"), "from . import crane\n");
    let note = "import os\nwith open('../noted', 'a') as noted: print(os.getpid(), file=noted)\n";
    sandbox.write(format!("{SDK}/berth/crane.py"), note);
    sandbox.write(format!("{SDK}/pulumi-plugin.json"), "{}");
    let rules = "import os, pulumi\nSEEN = os.getenv('SHIFT'), pulumi.runtime.is_dry_run()\n";
    sandbox.write("../site-packages/house_rules.py", rules);
    let packages = sandbox.root().join("site-packages");
    sandbox.env("PYTHONPATH", packages);
    Some(sandbox)
}

#[test]
fn a_saved_program_runs_in_a_spare_and_sees_what_it_would_in_a_new_interpreter() {
    let Some(sandbox) = project() else { return };
    let mut watch = Watch::start(sandbox.start("preview --watch"));
    let seen = "after (True, True) ('night', True) size";
    assert_has(&watch.next(), &format!("{seen} 1 in {}", noted(&sandbox, 1)[0]));

    let spare = noted(&sandbox, 2)[1].clone();
    sandbox.edit("__main__.py", "\"a\"", "\"b\"");
    let warm = watch.next();
    assert_has(&warm, "before (False, False)");
    assert_has(&warm, &format!("{seen} 1 in {spare}"));
    assert_has(&warm, "create   b");

    noted(&sandbox, 3);
    sandbox.edit(&format!("{SDK}/__init__.py"), "SIZE = 1", "SIZE = 22");
    sandbox.edit("__main__.py", "\"b\"", "\"c\"");
    let upgraded = watch.next();
    assert_has(&upgraded, &format!("{seen} 22 in {}", noted(&sandbox, 4)[3]));
    assert_eq!(upgraded.matches("before").count(), 1);

    noted(&sandbox, 5);
    sandbox.write("requirements.txt", "pulumi\n");
    assert_has(&watch.next(), &format!("{seen} 22 in {}", noted(&sandbox, 6)[5]));

    noted(&sandbox, 7);
    sandbox.write("pulumi_dock.py", "SIZE = 333\nclass berth: crane = None\n");
    assert_has(&watch.next(), "after (True, False) ('night', True) size 333");
    watch.stop();
    assert_all_end(&sandbox);
}

#[test]
fn an_update_runs_in_the_spare_that_its_preview_has_started_unless_that_is_turned_off() {
    let Some(mut sandbox) = project() else { return };
    let wait = "import time\nwhile len(open('../noted').readlines()) < 2: time.sleep(0.01)\n";
    sandbox.write("__main__.py", format!("{PROGRAM}{wait}"));
    let up = sandbox.run("up --yes").success().stdout_has("('night', True)");
    let [_, spare] = &noted(&sandbox, 2)[..] else { panic!("there was another interpreter") };
    up.stdout_has(&format!("after (True, True) ('night', False) size 1 in {spare}"));
    assert_eq!(sandbox.yard().objects()["a-1"]["size"], 1);
    assert_all_end(&sandbox);

    sandbox.write(
        "__main__.py",
        format!(
            "{PROGRAM}import time; time.sleep(1)\nprint('of', len(open('../noted').readlines()))"
        ),
    );
    sandbox
        .env("PLUMB_NO_SPARES", "1")
        .run("up --yes")
        .success()
        .stdout_has("of 3")
        .stdout_has("of 4");
}

#[test]
fn the_installed_packages_are_listed_again_once_they_have_changed() {
    let Some(mut sandbox) = project() else { return };
    sandbox.env("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true");
    let manifest = format!("{SDK}/pulumi-plugin.json");
    let require = |version: &str| {
        sandbox.write(
            &manifest,
            json!({"resource": true, "name": "yard", "version": version}).to_string(),
        );
    };
    let save = |name: &str| {
        let program =
            format!("import pulumi\npulumi.CustomResource('yard:index:Crate', '{name}')\n");
        sandbox.write("__main__.py", program);
    };
    require("7.0.0");
    save("a");
    let mut watch = Watch::start(sandbox.start("preview --watch"));
    assert_has(&watch.next(), "create   a");

    sandbox.write(format!("{SDK}-1.0.0.dist-info/METADATA"), "");
    save("b");
    assert_has(&watch.next(), "7.0.0");
    require("8.0.0");
    save("c");
    assert_has(&watch.next(), "8.0.0");
    watch.stop();
}
