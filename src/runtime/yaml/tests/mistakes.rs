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
            resource("farm:barn:Stable, properties: {door: {sied: north}}"),
            "2:51: `a.door` has no property `sied`; did you mean `side`?",
        ),
        (
            resource("farm:Crate, options: {version: latest}"),
            "2:44: expected a version such as 1.2.3",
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
    for wrapped in ["[@]", "{fn::assetArchive: {a: @}}"] {
        let level = |n: usize| wrapped.replace('@', &format!("'${{v{}}}'", n - 1));
        let nested = String::from_iter((1..200).map(|n| format!("  v{n}: {}\n", level(n))));
        let message = refusal(&format!("variables:\n  v0: {{fn::stringAsset: x}}\n{nested}")).await;
        assert!(message.contains("is beyond the limits of a value"), "{message}");
    }
}

#[tokio::test]
async fn a_value_is_refused_before_it_fills_the_memory() {
    let large = "x".repeat(1 << 20);
    let many = 1000;
    for made in [
        format!("'{}'", "${text}".repeat(many)),
        format!("[{}]", "'${asset}',".repeat(many)),
        format!("{{fn::join: ['${{text}}', [{}]]}}", "a,".repeat(many)),
        format!("{{fn::split: ['', '{}']}}", "${text}".repeat(3)),
        format!("{{fn::toBase64: '{}'}}", "${text}".repeat(100)),
    ] {
        let variables = format!("{{text: {large}, asset: {{fn::stringAsset: '${{text}}'}}}}");
        let message = refusal(&format!("variables: {variables}\noutputs: {{a: {made}}}")).await;
        assert!(message.ends_with("limits of a value: 100 levels and 128 MiB"), "{message}");
    }
}

#[test]
fn what_a_function_will_make_is_known_before_it_is_made() {
    use super::super::expr::Function;
    use super::super::functions::predict_size;
    let escaped = Value::from("<".repeat(1000));
    assert!((6002..6100).contains(&predict_size(Function::ToJson, &escaped)));
    let empty_parts = Value::from(vec!["<".into(), escaped]);
    assert_eq!(predict_size(Function::Split, &empty_parts), 1001 * size_of::<Value>());
}

#[tokio::test]
async fn the_sum_of_all_values_has_a_limit() {
    let text = format!("{{small: {}, text: '{}'}}", "x".repeat(1 << 16), "${small}".repeat(64));
    let many = |body: &str| String::from_iter((0..200).map(|n| format!("k{n}: {body},")));
    for program in [
        format!("variables: {{{} {}", many("'${text}'"), &text[1..]),
        format!("variables: {text}\noutputs: {{{}}}", many("'${text}'")),
        format!("variables: {{{} {}", many("{fn::farm:getEcho: {value: '${text}'}}"), &text[1..]),
        format!(
            "variables: {text}\nresources: {{{}}}",
            many("{type: farm:Crate, options: {replacementTrigger: '${text}'}}")
        ),
    ] {
        let message = refusal(&program).await;
        assert!(message.contains("values together pass their limit of 512 MiB"), "{message}");
    }
    // What is made and let go again does not count.
    run(&format!("variables: {{{} {}", many("{fn::length: ['${text}']}"), &text[1..])).await;
}

#[tokio::test]
async fn a_huge_file_is_refused() {
    let file = tempfile::NamedTempFile::new().unwrap();
    file.as_file().set_len(1 << 40).unwrap();
    let path = file.path().display();
    for (function, limit) in [("readFile", 128), ("filebase64", 128), ("filebase64sha256", 1024)] {
        let message = refusal(&format!("outputs: {{a: {{fn::{function}: '{path}'}}}}")).await;
        assert!(message.contains(&format!("{path}: it is larger than {limit} MiB")), "{message}");
    }
}

#[tokio::test]
async fn arguments_that_pulumi_drops_are_warned_of() {
    let recorder = run("variables: {given: {value: 1}, a: {fn::farm:getEcho: '${given}'}}").await;
    assert!(recorder.invoked.lock().unwrap()[0].args.is_empty());
    let expected = "Main.yaml:1:54: `fn::farm:getEcho` takes only a map, so this is ignored; \
                    give it to `fn::invoke` as `arguments`";
    assert_eq!(recorder.warnings.into_inner().unwrap(), [expected]);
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
