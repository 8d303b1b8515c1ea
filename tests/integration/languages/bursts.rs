//! Registrations sent all at once, of which none may be shed.

use crate::support::Sandbox;

fn assert_all_arrive(sandbox: &Sandbox, count: usize) {
    sandbox.up().success();
    assert_eq!(sandbox.yard().objects().len(), count);
    assert_eq!(sandbox.names().len(), count);
}

fn from_python(count: usize) {
    let program =
        format!("from yard import Crate\nfor n in range({count}): Crate(f'c{{n}}', size=n)\n");
    let Some(sandbox) = Sandbox::python(&program) else { return };
    assert_all_arrive(&sandbox, count);
}

fn from_node(count: usize) {
    let program = format!(
        "const {{ Crate }} = require('./yard');\n\
         for (let n = 0; n < {count}; n++) new Crate(`c${{n}}`, {{ size: n }});\n"
    );
    let Some(sandbox) = Sandbox::node("index.js", &program) else { return };
    assert_all_arrive(&sandbox, count);
}

/// More than the 200 streams that an HTTP/2 server allows by default.
#[test]
fn three_hundred_from_node() {
    from_node(300);
}

#[test]
#[ignore = "long"]
fn ten_thousand_from_node() {
    from_node(10_000);
}

#[test]
#[ignore = "long"]
fn ten_thousand_from_python() {
    from_python(10_000);
}
