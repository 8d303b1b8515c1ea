//! A create whose object is there already: under another name in the state, or only in the cloud.

use super::{file, shop};
use crate::support::Sandbox;

const FLAT: &str = "import pulumi\nfrom yard import Crate\n
orders = Crate('orders', note='the orders of every customer')
Crate('index', note=orders.id)
Crate('spare', size=1)
";
const NESTED: &str = "import pulumi\nfrom yard import Crate\n
store = pulumi.ComponentResource('shop:index:Store', 'store')
inside = pulumi.ResourceOptions(parent=store)
orders = Crate('orders', inside, note='the orders of every customer')
Crate('index', inside, note=orders.id)
Crate('spare', size=1)
";

#[test]
fn the_alias_that_a_finding_gives_keeps_the_resource() {
    let Some(sandbox) = Sandbox::python(FLAT) else { return };
    sandbox.up().success();
    sandbox.yard().take_calls();
    sandbox.edit("__main__.py", "Crate('orders',", "Crate('purchases',");
    sandbox.edit("__main__.py", "Crate('spare', size=1)", "Crate('cache', size=2)");
    let said = sandbox.run("preview").success().stdout_has("orders under a new name");
    assert!(said.stdout.contains(r#"Alias(name="orders")"#), "{said}");
    assert_eq!(said.stdout.matches("this is probably").count(), 1, "{said}");

    let option = r#"pulumi.ResourceOptions(aliases=[pulumi.Alias(name="orders")])"#;
    sandbox.edit("__main__.py", "'purchases',", &format!("'purchases', {option},"));
    sandbox.up().success();
    assert_eq!(sandbox.yard().take_calls(), ["create cache", "delete spare"]);
}

#[test]
fn a_move_into_a_component_and_its_rename_are_followed_in_the_state() {
    let Some(sandbox) = Sandbox::python(FLAT) else { return };
    sandbox.up().success();
    sandbox.yard().take_calls();
    sandbox.write("__main__.py", NESTED);
    let said = sandbox.run("preview").success().stdout_has("under another parent");
    sandbox.follow("state rename --likely", &said, &[]).success();
    sandbox.run("state rename --likely --yes").success();
    sandbox.up().success();

    sandbox.edit("__main__.py", "'store')", "'depot')");
    sandbox.run("state rename --likely depot --yes").success();
    sandbox.up().success();
    assert_eq!(sandbox.yard().take_calls(), [""; 0]);
    assert_eq!(sandbox.names(), ["depot", "index", "orders", "spare"]);
    assert!(sandbox.resource("index")["parent"].as_str().unwrap().ends_with("::depot"));
    sandbox.run("state rename --likely --yes").failure().stderr_has("nothing looks renamed");
}

#[test]
fn a_create_that_finds_its_object_is_turned_into_an_import() {
    let sandbox = shop(&format!("resources:\n{}", file("notes", "as declared")));
    sandbox.write("notes.txt", "by hand");
    let refused = sandbox.up().failure();
    assert_eq!(sandbox.read("notes.txt"), "by hand");
    sandbox.follow("up --adopt", &refused, &["notes.txt"]).success().stdout_has("import");
    assert_eq!(sandbox.read("notes.txt"), "as declared");
    sandbox.run("preview --expect-no-changes").success();
}
