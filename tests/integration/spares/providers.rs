use super::{Watch, assert_all_end, assert_has, noted};
use crate::support::Sandbox;

const PLUGIN: &str = "../home/.pulumi/plugins/resource-yard-v1.0.0/pulumi-resource-yard";

#[test]
fn a_provider_serves_one_run_and_gives_way_to_a_new_plugin_new_settings_or_new_credentials() {
    let Some(sandbox) = Sandbox::python("") else { return };
    let install = |edition: &str| {
        let start = sandbox.yard().launcher().unwrap();
        sandbox.script(
            PLUGIN,
            &format!("echo $$ >> ../noted\nexport YARD_REGION={edition}-$$\n{start}"),
        );
    };
    let save = |name: &str| {
        let echo = "pulumi.runtime.invoke('yard:index:echo', {}).value['region']";
        sandbox.write("__main__.py", format!("import pulumi\nprint('{name}', {echo})\n"));
    };
    install("first");
    save("a");
    let mut watch = Watch::start(sandbox.start("preview --watch"));
    assert_has(&watch.next(), &format!("first-{}", noted(&sandbox, 1)[0]));

    let changes: [(&dyn Fn(), _); 4] = [
        (&|| {}, true),
        (&|| install("second"), false),
        (&|| sandbox.write("../home/.aws/credentials", "[default]\n"), false),
        (&|| {}, true),
    ];
    let mut started = 2;
    for (number, (change, is_kept)) in changes.into_iter().enumerate() {
        noted(&sandbox, started);
        change();
        save(&format!("b{number}"));
        let preview = watch.next();
        started += if is_kept { 1 } else { 2 };
        assert_has(&preview, &format!("-{}", noted(&sandbox, started)[started - 2]));
    }
    sandbox.up().success();
    save("c");
    assert_has(&watch.next(), "no changes");
    sandbox.run("config set yard:region north").success();
    assert_has(&watch.next(), "north");
    watch.stop();
    assert_all_end(&sandbox);
}
