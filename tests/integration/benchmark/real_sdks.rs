//! How long an operator waits on a program that imports the stock AWS SDK.
//!
//! Beside `PLUMB_PEER`, the program loads the modules of a shop's resources, and deploys fifty of the
//! test provider's. On its own, plumb also deploys the real ones against moto.

use std::env;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::thread::sleep;
use std::time::{Duration, Instant};

use serde_json::json;

use super::meter::{measure, plumb};
use crate::console::terminal::Terminal;
use crate::spares::Watch;
use crate::support::{Running, Sandbox, tools, wait_until};
use crate::terraform::cloud::Shop;
use crate::terraform::stock_python_sdks;

/// As an operator reads a plan, or edits a file.
const PAUSE: Duration = Duration::from_secs(4);
const CLASSES: [&str; 10] = [
    "ec2.Vpc",
    "ecs.Service",
    "iam.Role",
    "s3.Bucket",
    "rds.Instance",
    "sqs.Queue",
    "kms.Key",
    "lb.LoadBalancer",
    "cloudwatch.LogGroup",
    "secretsmanager.Secret",
];

/// Writes a revision of its program, in which one resource has changed.
type Program = fn(&Sandbox, usize);

fn python_program(sandbox: &Sandbox, revision: usize) {
    let classes = CLASSES.map(|class| format!("aws.{class}")).join(", ");
    let program = format!(
        "import pulumi_aws as aws\nfrom yard import Crate\nused = [{classes}]\ncrates = []\n\
         for n in range(50):\n    zone = crates[n // 5].id if n else 'none'\n    \
         crates.append(Crate(f'r{{n}}', zone=zone, size={revision} if n == 0 else 0))\n"
    );
    sandbox.write("__main__.py", program);
}

fn typescript_program(sandbox: &Sandbox, revision: usize) {
    let classes = CLASSES.map(|class| format!("aws.{class}")).join(", ");
    let program = format!(
        "import * as aws from '@pulumi/aws';\nimport * as pulumi from '@pulumi/pulumi';\n\
         const used = [{classes}];\nclass Crate extends pulumi.CustomResource {{}}\nconst crates: Crate[] = [];\n\
         for (let n = 0; n < 50; n++) {{\n\
         const inputs = {{ zone: n ? crates[Math.floor(n / 5)].id : 'none', size: n ? 0 : {revision} }};\n\
         crates.push(new Crate('yard:index:Crate', `r${{n}}`, inputs, {{ version: '1.0.0' }}));\n}}\n"
    );
    sandbox.write("index.ts", program);
}

fn sandbox() -> Option<Sandbox> {
    let mut sandbox = Sandbox::new().with_yard()?;
    let home = sandbox.root().join("home/.pulumi");
    sandbox.unset("PYTHONDONTWRITEBYTECODE").env("PULUMI_HOME", home);
    sandbox.env("PULUMI_SKIP_UPDATE_CHECK", "true");
    sandbox.env("PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION", "true");
    Some(sandbox)
}

#[test]
#[ignore = "benchmark"]
fn python() {
    let project = || {
        let mut sandbox = sandbox()?;
        sandbox.add_to_path(stock_python_sdks()?.join("bin"));
        sandbox.write("Pulumi.yaml", "name: shop\nruntime: python\n");
        sandbox.write("yard.py", include_str!("../../fixtures/yard/yard.py"));
        Some(sandbox)
    };
    compare(project, python_program);
}

#[test]
#[ignore = "benchmark"]
fn typescript() {
    let project = || {
        let pins = [
            "@pulumi/pulumi@3.248.0",
            "@pulumi/aws@7.48.0",
            "typescript@5.9.3",
            "@types/node@20.19.0",
        ];
        let sandbox = sandbox()?;
        sandbox.write("Pulumi.yaml", "name: shop\nruntime: nodejs\n");
        symlink(tools::npm("node-aws", &pins)?.join("node_modules"), sandbox.path("node_modules"))
            .unwrap();
        sandbox.write("package.json", r#"{"name": "shop", "main": "index.ts"}"#);
        let options = json!({"strict": true, "target": "es2020", "module": "commonjs", "moduleResolution": "node"});
        sandbox.write("tsconfig.json", json!({"compilerOptions": options}).to_string());
        Some(sandbox)
    };
    compare(project, typescript_program);
}

#[test]
#[ignore = "benchmark"]
fn the_real_stack_on_moto() {
    let Some(shop) = Shop::new(false) else { return };
    let sandbox = &shop.sandbox;
    let more =
        "for n in range(30):\n    aws.cloudwatch.LogGroup(f'log-{n}', retention_in_days=7)\n";
    let program = sandbox.read("__main__.py") + more;
    sandbox.write("__main__.py", &program);
    measure(sandbox, &plumb(), "up --yes --skip-preview");
    let save = |sandbox: &Sandbox, revision| {
        sandbox.write("__main__.py", program.replace(": 443", &format!(": 844{revision}")));
    };
    let cold = median(1, |revision| {
        save(sandbox, revision);
        measure(sandbox, &plumb(), "preview").0.seconds
    });
    let warm = from_save_to_plan(sandbox, save);
    let count = sandbox.names().len();
    println!(
        "\n{count} resources: a preview takes {cold:.2} s, and a save {warm:.2} s: {:.1} times",
        cold / warm
    );
}

fn compare(project: impl Fn() -> Option<Sandbox>, program: Program) {
    let peer = PathBuf::from(env::var_os("PLUMB_PEER").expect("PLUMB_PEER names no pulumi"));
    let deployed = |binary: &Path| {
        let sandbox = project()?;
        program(&sandbox, 0);
        measure(&sandbox, binary, "stack init dev");
        measure(&sandbox, binary, "up --yes --skip-preview");
        Some(sandbox)
    };
    let (Some(mut ours), Some(theirs)) = (deployed(&plumb()), deployed(&peer)) else { return };
    let time = |sandbox: &Sandbox, binary: &Path, line: &str, first| {
        median(first, |revision| {
            program(sandbox, revision);
            measure(sandbox, binary, line).0.seconds
        })
    };
    println!("\n| Work | plumb | Compared with | Times as fast |\n|---|---|---|---|");
    let row = |work: &str, ours: f64, other: f64| {
        println!("| {work} | {ours:.2} s | {other:.2} s | {:.1} |", other / ours);
    };
    let preview = time(&theirs, &peer, "preview", 10);
    row("`preview`, beside Pulumi", time(&ours, &plumb(), "preview", 10), preview);
    row(
        "From a save to the plan, beside Pulumi's preview",
        from_save_to_plan(&ours, program),
        preview,
    );
    row(
        "`up --yes`, beside Pulumi",
        time(&ours, &plumb(), "up --yes", 20),
        time(&theirs, &peer, "up --yes", 20),
    );
    let warm = median(30, |revision| from_approval_to_call(&ours, program, revision));
    ours.env("PLUMB_NO_SPARES", "1");
    let cold = median(40, |revision| from_approval_to_call(&ours, program, revision));
    row("From approval to the first change, beside no spares", warm, cold);
}

/// Of three revisions.
fn median(first: usize, mut seconds: impl FnMut(usize) -> f64) -> f64 {
    let mut all = [0, 1, 2].map(|offset| seconds(first + offset));
    all.sort_by(f64::total_cmp);
    all[1]
}

fn from_save_to_plan(sandbox: &Sandbox, program: impl Fn(&Sandbox, usize)) -> f64 {
    let mut watch =
        Watch::start(Running::start(sandbox.tool(plumb()).args(["preview", "--watch"])));
    watch.next();
    let seconds = median(4, |revision| {
        sleep(PAUSE);
        let began = Instant::now();
        program(sandbox, revision);
        assert!(watch.next().contains("to update"));
        began.elapsed().as_secs_f64()
    });
    watch.stop();
    seconds
}

fn from_approval_to_call(sandbox: &Sandbox, program: Program, revision: usize) -> f64 {
    program(sandbox, revision);
    sandbox.yard().take_calls();
    let mut console = Terminal::of(&plumb(), sandbox, "up");
    console.sees("Review the update");
    sleep(PAUSE);
    console.press("ay");
    let began = Instant::now();
    wait_until("the provider is called", || sandbox.yard().has_begun("update r0"));
    let seconds = began.elapsed().as_secs_f64();
    console.sees("The update succeeded").quit();
    seconds
}
