//! What the console says of the lock while a plan is reviewed.

use super::site::{Kind, Site};
use crate::console::terminal::Terminal;

#[test]
fn the_console_claims_the_lock_only_where_it_has_it() {
    for (kind, arguments, is_locked) in [
        (Kind::Disk, "up", true),
        (Kind::Cloud, "up", false),
        (Kind::Cloud, "up --lock-timeout 1m", true),
    ] {
        let site = Site::start(kind).unwrap();
        let machine = site.machine();
        let resources = "{id: {type: plumb:RandomId, properties: {byteLength: 4}}}";
        machine
            .write("Pulumi.yaml", format!("name: shop\nruntime: yaml\nresources: {resources}\n"));
        machine.run("stack init dev").success();
        let mut console = Terminal::reviewing(&machine, arguments);
        assert_eq!(console.frame().contains("holding the lock"), is_locked, "{arguments}");
        assert_eq!(machine.run("up --yes").stderr.contains("locked"), is_locked, "{arguments}");
        assert_eq!(console.quit(), 0);
    }
}
