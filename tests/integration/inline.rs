//! Programs written in Rust, run through the public API.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use plumb::automation::inline::{Input, Program, Resource};
use plumb::automation::{NewStack, Request, Stack, Workspace, WorkspaceOptions};
use plumb::model::{Error, Operation, Result, Snapshot, Urn, Value};
use serde_json::json;

use crate::support::{PASSPHRASE, Sandbox};

async fn stack(sandbox: &Sandbox) -> Stack {
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\nconfig: {greeting: hello}\n");
    open(sandbox).await
}

async fn open(sandbox: &Sandbox) -> Stack {
    let mut options = WorkspaceOptions::default();
    options.backend_url = Some(format!("file://{}/backend", sandbox.root().display()));
    options.home = Some(sandbox.root().join("home/.pulumi"));
    options.passphrase = Some(PASSPHRASE.to_owned());
    let workspace = Workspace::open(sandbox.path("."), options).await.unwrap();
    workspace.ensure_stack("dev", NewStack::default()).await.unwrap()
}

fn update<F>(body: impl Fn(Program) -> F + Send + Sync + 'static) -> Request
where
    F: Future<Output = Result<()>> + Send + 'static,
{
    Request::new(Operation::Update).with_program(body)
}

fn file(program: &Program, name: &str, content: impl Into<Input>) -> Resource {
    program
        .resource("plumb:index:File", name)
        .input("path", name)
        .input("content", content)
        .register()
}

fn dependencies<'a>(state: &'a Snapshot, name: &str) -> Vec<&'a str> {
    let resource = state.resources.iter().find(|it| it.urn.name() == name).unwrap();
    let mut names = Vec::from_iter(resource.dependencies.iter().map(Urn::name));
    names.sort_unstable();
    names
}

#[tokio::test]
async fn outputs_carry_dependencies_unknowns_and_secrecy() {
    let sandbox = Sandbox::new();
    let stack = stack(&sandbox).await;
    let calls = Arc::new(AtomicUsize::new(0));
    let counter = calls.clone();
    let request = update(move |program| {
        let counter = counter.clone();
        async move {
            let group = program.component("shop:index:Keys", "keys").register();
            let random =
                |kind, name| program.resource(kind, name).input("length", 8).parent(&group);
            let user = random("plumb:index:RandomString", "user").register().text("result");
            let key = random("plumb:index:RandomPassword", "key").register().text("result");
            let greeting = program.config("greeting").unwrap();
            let line = program.all([greeting, user.clone(), key]).apply(move |words| {
                counter.fetch_add(1, Ordering::Relaxed);
                words.join(" ")
            });
            file(&program, "line", &line);
            program.resource("plumb:index:RandomUuid", "last").depends_on(&group).register();
            let inner = program.clone();
            let late = user.and_then(move |user| file(&inner, "late", user).id());
            program.export("late", &late);
            program.export("both", late.zip(&line).apply(|(path, line)| path + &line));
            program.export("length", line.apply(|line| line.len() as f64).reveal());
            Ok(())
        }
    });

    let previewed = stack.run(request.previewed()).await.unwrap().state;
    let line = previewed.resources.iter().find(|it| it.urn.name() == "line").unwrap();
    assert!(line.inputs["content"].contains_unknown() && calls.load(Ordering::Relaxed) == 0);

    let state = stack.run(request).await.unwrap().state;
    assert_eq!(dependencies(&state, "line"), ["key", "user"]);
    assert_eq!(dependencies(&state, "last"), ["key", "user"]);
    assert!(sandbox.read("line").starts_with(&format!("hello {} ", sandbox.read("late"))));
    let outputs = Value::from(stack.outputs().await.unwrap()).to_masked_json();
    assert_eq!(outputs, json!({"late": "late", "both": "[secret]", "length": 23}));
}

#[tokio::test]
async fn a_program_that_fails_or_panics_deletes_nothing() {
    let sandbox = Sandbox::new();
    let stack = stack(&sandbox).await;
    let keeping = update(async |program| {
        file(&program, "kept", "x");
        Ok(())
    });
    stack.run(keeping).await.unwrap();

    let failing = update(async |program| {
        program.known(1).try_apply(|_| Err::<(), _>(Error::other("no luck")));
        Ok(())
    });
    let panicking = update(async |program| {
        program.known(1).apply(|_| -> u8 { panic!("on purpose") });
        Ok(())
    });
    for (request, said) in [(failing, "no luck"), (panicking, "panicked")] {
        let error = stack.run(request).await.unwrap_err();
        assert!(error.message().contains(said), "{error}");
        assert!(sandbox.path("kept").exists());
    }
    stack.run(update(async |_| Ok(()))).await.unwrap();
    assert!(!sandbox.path("kept").exists());
}

#[tokio::test]
async fn functions_and_lookups_go_to_the_provider_that_is_named() {
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    sandbox.write("../yard/objects/old-1", r#"{"size": 7}"#);
    let request = update(async |program| {
        let west =
            program.resource("pulumi:providers:yard", "west").input("region", "west").register();
        let group = program.component("shop:index:Group", "group").provider(&west).register();
        let new = program.resource("yard:index:Crate", "new").parent(&group).register();
        let old = program.resource("yard:index:Crate", "old").existing("old-1").register();
        let arguments = || Input::map([("id", new.id().secret())]);
        let echo = |provider| program.invoke("yard:index:echo", arguments(), provider);
        let region = |answer: Value| answer.as_object().unwrap()["region"].clone();
        program.export(
            "regions",
            Input::list([Some(&west), None].map(|it| echo(it).apply(region).reveal())),
        );
        program.export("size", old.output("size"));
        program.resource("yard:index:Crate", "last").input("note", echo(None)).register();
        Ok(())
    });
    let stack = open(&sandbox).await;
    let previewed = stack.run(request.previewed()).await.unwrap().state;
    assert!(previewed.stack_outputs().unwrap()["regions"].contains_unknown());
    assert_eq!(previewed.stack_outputs().unwrap()["size"].as_number(), Some(7.0));

    let state = stack.run(request).await.unwrap().state;
    assert_eq!(sandbox.outputs(), json!({"regions": ["west", ""], "size": 7}));
    assert!(sandbox.resource("new")["provider"].as_str().unwrap().contains("::west::"));
    assert_eq!(dependencies(&state, "last"), ["new"]);
    assert!(sandbox.resource("last")["inputs"]["note"]["ciphertext"].is_string());

    let absent = update(async |program| {
        program.resource("yard:index:Crate", "old").existing("nowhere").register();
        Ok(())
    });
    assert!(stack.run(absent).await.unwrap_err().message().contains("nowhere"));
    stack.run(Request::new(Operation::Destroy)).await.unwrap();
    assert_eq!(sandbox.yard().calls(), ["create new", "create last", "delete last", "delete new"]);
}

#[tokio::test]
async fn a_remote_component_gets_dependencies_secrets_and_providers() {
    let Some(sandbox) = Sandbox::project("yaml") else { return };
    sandbox.add_pallets();
    let request = update(async |program| {
        let west = program.resource("pulumi:providers:yard", "west").register();
        let first = program.resource("yard:index:Crate", "a").register();
        let pallet = program.remote_component("pallets:index:Pallet", "p").provider(&west);
        let pallet = pallet.input("note", first.id().secret()).register();
        program.resource("yard:index:Crate", "b").input("note", pallet.text("label")).register();
        Ok(())
    });
    let stack = open(&sandbox).await;
    stack.run(request.previewed()).await.unwrap();
    let state = stack.run(request).await.unwrap().state;
    assert_eq!(sandbox.yard().calls(), ["create a", "create p-crate", "create b"]);
    assert_eq!(sandbox.yard().objects()["b-1"], json!({"note": "crate p-crate-1"}));
    assert_eq!(dependencies(&state, "p-crate"), ["a"]);
    assert!(dependencies(&state, "b").contains(&"p-crate"));
    let inside = sandbox.resource("p-crate");
    assert!(inside["provider"].as_str().unwrap().contains("::west::"));
    assert!(inside["inputs"]["note"]["ciphertext"].is_string());
}
