use super::*;

#[tokio::test]
async fn a_mistake_is_named_with_its_place_and_its_cure() {
    let resource = |body: &str| format!("resources:\n  a: {{type: {body}}}");
    let cases = [
        (
            resource("farm:Crates"),
            "2:13: the package `farm` has no resource type `farm:Crates`; did you mean `farm:Crate`?",
        ),
        (
            resource("farm:Crate, properties: {sise: 1}"),
            "2:38: `a` has no property `sise`; did you mean `size`?",
        ),
        (
            resource("farm:Crate, properties: {size: big}"),
            "2:44: `a.size` takes a number, not a string",
        ),
        (
            resource("farm:Crate, protect: true"),
            "2:25: a resource has no key `protect`; put it under `options`",
        ),
        (
            resource("farm:Crate, options: {protct: true}"),
            "2:35: there is no option `protct`; did you mean `protect`?",
        ),
        (
            resource("farm:Crate, options: {parent: b}"),
            "2:43: `parent` takes a resource, not a string; refer to one as ${name}",
        ),
        (
            resource("farm:Crate, options: {import: {fn::secret: x}}"),
            "2:43: `import` cannot hold a secret",
        ),
        (
            resource("farm:barn:Stable, properties: {door: {}}"),
            "2:50: `a.door` needs the property `side`",
        ),
        (
            resource("farm:barn:Stable, properties: {door: {side: nort}}"),
            "2:57: `a.door.side` does not allow this value; did you mean `north`?",
        ),
        (
            resource("farm:barn:Stable, properties: {stalls: many}"),
            "2:52: `a.stalls` takes a number or a list, not a string",
        ),
        (
            resource("farm:Crate") + "\noutputs: {x: '${a.lable}'}",
            "3:14: `${a.lable}`: there is no property `lable`; did you mean `label`?",
        ),
        (
            "variables: {name: 1, x: '${nme}'}".into(),
            "1:25: no resource, variable or config key is named `nme`; did you mean `name`?",
        ),
        (
            "variables: {a: '${b}', b: '${a}'}".into(),
            "1:13: circular dependency: a needs b needs a",
        ),
        ("variables: {pulumi: 1}".into(), "1:13: the name `pulumi` is reserved"),
        (
            "variables: {a: '${b'}".into(),
            "1:16: `${` has no closing `}`; write `$${` where you mean the characters `${`",
        ),
        (
            "variables: {a: {fn::join: [x]}}".into(),
            "1:27: `fn::join` takes a list of two values: [separator, list]",
        ),
        (
            "variables: {a: {fn::select: [2, [x]]}}".into(),
            "1:29: `fn::select` has an index beyond its list of 1",
        ),
        (
            "config: {size: {type: integer}}".into(),
            "1:10: the config key `size` has no value; run `plumb config set size`, or give it a `default`",
        ),
    ];
    for (program, expected) in cases {
        assert_eq!(refusal(&program).await, format!("Main.yaml:{expected}"));
    }
}

#[tokio::test]
async fn all_mistakes_are_found_before_any_resource_is_registered() {
    let program = "resources:
      fine: {type: farm:Crate}
      a: {type: farm:Crate, properties: {sise: 1}}
      b: {type: farm:Crate, properties: {label: '${nobody}'}}";
    let recorder = Recorder::default();
    let error = recorder.play(program, &[]).await.unwrap_err();
    assert!(error.message().starts_with("the program has 2 errors\n  Main.yaml:3:"), "{error}");
    assert_eq!(recorder.registered.lock().unwrap().len(), 1);
}

#[tokio::test]
async fn a_program_that_was_cut_short_does_not_pass_for_an_empty_one() {
    for program in ["", "resources:\n"] {
        assert!(refusal(program).await.contains("write `resources: {}`"));
    }
    let warnings = run("resource: {}").await.warnings.into_inner().unwrap();
    let expected =
        "Main.yaml:1:1: `resource` is not a section, and is ignored; did you mean `resources`?";
    assert_eq!(warnings, [expected]);
}

#[tokio::test]
async fn an_error_does_not_show_a_secret() {
    for function in ["readFile", "fromBase64", "singleOrNone"] {
        let message =
            refusal(&format!("outputs: {{a: {{fn::{function}: {{fn::secret: hush!}}}}}}")).await;
        assert!(message.contains(function) && !message.contains("hush"), "{message}");
    }
}

#[tokio::test]
async fn variables_cannot_nest_without_end() {
    let nested = (1..200).map(|level| format!("  v{level}: ['${{v{}}}']\n", level - 1));
    let program = format!("variables:\n  v0: x\n{}", String::from_iter(nested));
    assert!(refusal(&program).await.contains("`v101` is beyond the limits"));
}

#[tokio::test]
async fn a_version_that_is_not_met_stops_the_program_first() {
    let program = "variables: {range: '>=9.0.0'}
pulumi: {requiredVersion: '${range}'}
resources: {a: {type: farm:Crate}}";
    let recorder = Recorder::default();
    let error = recorder.play(program, &[]).await.unwrap_err();
    assert!(error.message().contains(">=9.0.0"), "{error}");
    assert_eq!(recorder.registered.lock().unwrap().len(), 1);
}
