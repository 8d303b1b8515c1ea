//! One plan, applied by each front end: the provider must see the same, and the state be the same.

use std::collections::BTreeSet;
use std::fs;
use std::path::PathBuf;

use plumb::automation::{PolicyPack, Request, Review};
use plumb::model::{Approval, Operation};
use serde_json::Value;

use super::{add_pack, declare, open};
use crate::console::terminal::Terminal;
use crate::support::{Sandbox, files_below, wait_until};

const BEFORE: &str = "
resources:
  base: { type: yard:Crate, properties: { size: 1 } }
  user: { type: yard:Crate, properties: { size: 1, note: '${base.id}' } }
  vault: { type: yard:Crate, options: { protect: true } }
  orders: { type: yard:Crate }
  spare: { type: yard:Crate, options: { protect: true } }
outputs: { size: '${base.size}', motto: old }
";

const AFTER: &str = "
resources:
  base: { type: yard:Crate, properties: { size: 2 } }
  user: { type: yard:Crate, properties: { size: 2, note: '${base.id}' } }
  vault: { type: yard:Crate }
  sales: { type: yard:Crate, options: { aliases: ['urn:pulumi:dev::shop::yard:index:Crate::orders'] } }
  fresh: { type: yard:Crate, properties: { size: 3 } }
outputs: { size: '${base.size}', motto: new }
";

const TAGS_THE_LARGE: &str = "ResourceValidationPolicy('tagged', 'Tags.', \
    enforcement_level=EnforcementLevel.REMEDIATE, \
    remediate=lambda it: {**it.props, 'tags': 'large'} if it.props.get('size') == 3 else None)";

#[derive(Clone, Copy, Debug)]
enum FrontEnd {
    Console,
    Prompt,
    PlanFile,
    PlanFileInConsole,
    Api,
}

/// What a run did: the provider's calls, its objects, and the state.
#[derive(Debug, PartialEq)]
struct Effect {
    calls: Vec<String>,
    objects: Value,
    records: Vec<Value>,
}

impl Effect {
    fn of(sandbox: &Sandbox) -> Self {
        let state = sandbox.state();
        let mut records = state["resources"].as_array().unwrap().clone();
        for record in records.iter_mut().map(|record| record.as_object_mut().unwrap()) {
            record.retain(|field, _| !matches!(field.as_str(), "created" | "modified"));
        }
        records.sort_by_key(|record| record["urn"].to_string());
        let objects = serde_json::to_value(sandbox.yard().objects()).unwrap();
        Self { calls: sandbox.yard().take_calls(), objects, records }
    }

    fn record(&self, name: &str) -> Option<&Value> {
        let suffix = format!("::{name}");
        self.records.iter().find(|record| record["urn"].as_str().unwrap().ends_with(&suffix))
    }
}

fn apply(sandbox: &Sandbox, front_end: FrontEnd, flags: &str, request: &Request) {
    let approve_in_console = |arguments: &str| {
        let mut console = Terminal::reviewing(sandbox, arguments);
        console.press("a").sees("Approve this update");
        if console.frame().contains("Destroys") {
            console.answer("dev");
        } else {
            console.press("y");
        }
        console.sees("The update succeeded");
        assert_eq!(console.quit(), 0);
    };
    let save_plan = || sandbox.run(&format!("preview --save-plan ../plan.json {flags}")).success();
    match front_end {
        FrontEnd::Console => approve_in_console(&format!("up {flags}")),
        FrontEnd::Prompt => {
            let mut prompt = Terminal::open(sandbox, &format!("up --strict {flags}"));
            wait_until("the question", || prompt.transcript().contains("as shown? [y/N]"));
            assert_eq!(prompt.answer("y").exit_code(), 0);
        }
        FrontEnd::PlanFile => {
            save_plan();
            sandbox.run("up --yes --skip-preview --plan ../plan.json").success();
        }
        FrontEnd::PlanFileInConsole => {
            save_plan();
            approve_in_console("up --plan ../plan.json");
        }
        FrontEnd::Api => tokio::runtime::Runtime::new().unwrap().block_on(async {
            let stack = open(sandbox).await;
            let preview = stack.run(request.previewed()).await.unwrap();
            // The approval alone says what to do, even after it has been through JSON.
            let approval = serde_json::to_string(&Approval::new(preview.plan, &BTreeSet::new()));
            let review = Review::Strict(serde_json::from_str(&approval.unwrap()).unwrap());
            stack.run(Request::new(Operation::Update).reviewed(review)).await.unwrap();
        }),
    }
}

/// What every front end comes to, each from the same start.
fn same_effect(flags: &str, shape: impl Fn(&Sandbox, &mut Request)) -> Option<Effect> {
    let sandbox = Sandbox::project("yaml")?;
    add_pack(&sandbox, TAGS_THE_LARGE)?;
    declare(&sandbox, BEFORE);
    sandbox.up().success();
    sandbox.yard().take_calls();
    declare(&sandbox, AFTER);
    let mut request = Request::new(Operation::Update);
    shape(&sandbox, &mut request);

    let files = || ["backend", "yard"].map(|name| files_below(&sandbox.root().join(name))).concat();
    let read = |path: PathBuf| (fs::read(&path).unwrap(), path);
    let start: Vec<_> = files().into_iter().map(read).collect();
    let mut first = None;
    use FrontEnd::*;
    for front_end in [Console, Prompt, PlanFile, PlanFileInConsole, Api] {
        files().iter().for_each(|path| fs::remove_file(path).unwrap());
        start.iter().for_each(|(content, path)| fs::write(path, content).unwrap());
        apply(&sandbox, front_end, flags, &request);
        let effect = Effect::of(&sandbox);
        match &first {
            Some(first) => assert_eq!(effect, *first, "{front_end:?} against the console"),
            None => first = Some(effect),
        }
    }
    first
}

#[test]
fn with_a_policy_pack_and_protection_ignored() {
    let flags = "--policy-pack rules --ignore-protect --continue-on-error --parallel 1";
    let effect = same_effect(flags, |sandbox, request| {
        request.policy_packs.push(PolicyPack { directory: sandbox.path("rules"), config: None });
        request.options.ignore_protect = true;
        request.options.continue_on_error = true;
        request.parallel = Some(1);
    });
    let Some(effect) = effect else { return };
    assert_eq!(effect.calls, ["create fresh", "delete spare", "update base", "update user"]);
    assert_eq!(effect.objects["fresh-1"]["tags"], "large");
    assert_eq!(effect.record("sales").unwrap()["id"], "orders-1");
    assert_eq!(effect.record("vault").unwrap()["protect"], Value::Null);
    assert_eq!(effect.record("shop-dev").unwrap()["outputs"]["motto"], "new");
}

#[test]
fn with_a_target_and_its_dependents() {
    let effect = same_effect("--target '**::base' --target-dependents", |_, request| {
        request.options.targets = vec!["**::base".into()];
        request.options.target_dependents = true;
    });
    let Some(effect) = effect else { return };
    assert_eq!(effect.calls, ["update base", "update user"]);
    assert_eq!(effect.record("sales"), None);
    assert_eq!(effect.record("vault").unwrap()["protect"], true);
    let outputs = &effect.record("shop-dev").unwrap()["outputs"];
    assert_eq!(*outputs, serde_json::json!({"motto": "old", "size": 2}));
}

#[test]
fn with_exclusions_a_forced_replace_and_a_refresh() {
    let flags = "--exclude '**::base' --exclude '**::spare' --exclude-dependents \
                 --replace '**::vault' --refresh";
    let effect = same_effect(flags, |sandbox, request| {
        fs::remove_file(sandbox.root().join("yard/objects/orders-1")).unwrap();
        request.options.excludes = vec!["**::base".into(), "**::spare".into()];
        request.options.exclude_dependents = true;
        request.options.replace = vec!["**::vault".into()];
        request.options.refresh = true;
    });
    let Some(effect) = effect else { return };
    assert_eq!(effect.calls, ["create fresh", "create sales", "create vault", "delete vault"]);
}
