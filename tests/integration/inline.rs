//! Programs written in Rust, run through the public API.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};

use plumb::automation::inline::{Input, Program, Resource};
use plumb::automation::{NewStack, Request, Stack, Workspace, WorkspaceOptions};
use plumb::model::{Error, Operation, Result, Snapshot, Urn, Value};

use crate::support::{PASSPHRASE, Sandbox};

async fn stack(sandbox: &Sandbox) -> Stack {
    sandbox.write("Pulumi.yaml", "name: shop\nruntime: yaml\nconfig: {greeting: hello}\n");
    let mut options = WorkspaceOptions::default();
    options.backend_url = Some(format!("file://{}/backend", sandbox.root().display()));
    options.home = Some(sandbox.root().join("home"));
    options.passphrase = Some(PASSPHRASE.to_owned());
    let workspace = Workspace::open(sandbox.path("."), options).await.unwrap();
    workspace.create_stack("dev", NewStack::default()).await.unwrap()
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
    assert_eq!(outputs, serde_json::json!({"late": "late", "both": "[secret]", "length": 23}));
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
