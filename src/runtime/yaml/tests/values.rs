use super::*;

#[tokio::test]
async fn functions_give_what_pulumi_gives() {
    let recorder = run(r#"
        variables: {list: [a, b], key: k}
        outputs:
          join: {fn::join: ["-", "${list}"]}
          split: [{fn::split: [",", "a,,b"]}, {fn::split: ["", "aé"]}]
          select: {Fn::Select: [1, "${list}"]}
          json: {fn::toJSON: [0.000001, 1e21, 1.5e-7, {z: null, "${key}": "<é>"}]}
          base64: [{fn::toBase64: héllo}, {fn::fromBase64: "aMOp\nbGxv"}]
          length: [{fn::length: "e\u0301a"}, {fn::length: "${list}"}]
          single: [{fn::singleOrNone: []}, {fn::singleOrNone: [1]}]
          sha1: {fn::sha1: abc}
          bare: {fn::farm:bare: {value: x}}
          field: {fn::invoke: {function: "farm:getEcho", arguments: {value: 2}, return: value}}
          run: ${pulumi.organization}/${pulumi.project}/${pulumi.stack}
          absent: null
    "#)
    .await;
    let expected = json!({
        "join": "a-b", "split": [["a", "", "b"], ["a", "é"]], "select": "b",
        "json": r#"[0.000001,1e+21,1.5e-7,{"k":"\u003cé\u003e","z":null}]"#,
        "base64": ["aMOpbGxv", "héllo"], "length": [2, 2], "single": [null, 1],
        "sha1": "a9993e364706816aba3e25717850c26c9cd0d89d", "bare": "x", "field": 2,
        "run": "acme/shop/dev",
    });
    assert_eq!(recorder.outputs(), expected);
}

#[tokio::test]
async fn whatever_is_made_from_a_secret_is_secret() {
    let recorder = run(r#"
        variables: {hidden: {fn::secret: pw}, mixed: {open: 1, hidden: "${hidden}"}}
        resources:
          a: {type: "farm:Crate", properties: {data: {open: 1, hidden: "${hidden}"}}}
          b: {type: "farm:Crate", properties: {data: "${a.data}", size: "${a.data.open}"}}
        outputs:
          text: user:${hidden}
          length: {fn::length: "${hidden}"}
          key: {"${hidden}": 1}
          sibling: ${mixed.open}
          invoked: {fn::farm:getEcho: {value: "${hidden}"}}
          released: {fn::unsecret: "${hidden}"}
    "#)
    .await;
    let mut outputs = recorder.outputs();
    assert_eq!(outputs.as_object_mut().unwrap().remove("released").unwrap(), "pw");
    assert!(outputs.as_object().unwrap().values().all(|value| value == "[secret]"), "{outputs}");
    let inputs = Value::from(recorder.resource("b").inputs).to_masked_json();
    assert_eq!(inputs, json!({"data": {"open": 1, "hidden": "[secret]"}, "size": 1}));
}

#[tokio::test]
async fn a_preview_knows_inputs_and_calls_no_function_with_unknowns() {
    let recorder = Recorder { preview: true, ..Recorder::default() };
    let program = r#"
        resources: {a: {type: "farm:Crate", properties: {size: 1}}}
        outputs:
          size: ${a.size}
          text: id ${a.id}
          serial: {fn::farm:getEcho: {value: "${a.serial}"}}
    "#;
    recorder.play(program, &[]).await.unwrap();
    assert_eq!(recorder.outputs(), json!({"size": 1, "text": "[unknown]", "serial": "[unknown]"}));
    assert!(recorder.invoked.lock().unwrap().is_empty());
}

#[tokio::test]
async fn config_has_its_declared_type_or_else_the_one_it_looks_like() {
    let program = r#"
        config:
          port: {type: string}
          account: {type: string}
          release: {type: string}
          token: {type: string, secret: true}
        configuration:
          zones: {type: List<String>, default: [a]}
          label: {default: "${pulumi.stack}-${port}"}
          renamed: {type: Boolean, name: flag}
        outputs:
          all: ["${shop:port}", "${account}", "${release}", "${zones}", "${label}", "${renamed}"]
          undeclared: ["${code}", "${limits.cpu}"]
          token: ${token}
    "#;
    let config = [
        ("port", "8080".into()),
        ("account", "123456789012".into()),
        ("release", "1.10".into()),
        ("token", "plain".into()),
        ("flag", "true".into()),
        ("code", "007".into()),
        ("limits", json!({"cpu": 2}).into()),
    ];
    let recorder = Recorder::default();
    recorder.play(program, &config).await.unwrap();
    let all = json!(["8080", "123456789012", "1.10", ["a"], "dev-8080", true]);
    assert_eq!(
        recorder.outputs(),
        json!({"all": all, "undeclared": ["007", 2], "token": "[secret]"})
    );
}

#[tokio::test]
async fn a_stack_is_read_once_and_its_secrets_stay_apart() {
    let recorder = run(r#"
        resources: {net: {type: "pulumi:pulumi:StackReference", properties: {name: acme/net/dev}}}
        outputs:
          host: ${net.outputs["host"]}
          old: {fn::stackReference: [acme/db/dev, host]}
          key: {fn::stackReference: [acme/db/dev, key]}
    "#)
    .await;
    assert_eq!(recorder.outputs(), json!({"host": "db", "old": "db", "key": "[secret]"}));
    assert_eq!(recorder.registered.lock().unwrap().len(), 3);
}

#[tokio::test]
async fn config_stays_as_it_is_wherever_text_is_wanted() {
    let program = r#"
        variables: {inner: {list: ["${given}"]}}
        resources: {a: {type: "farm:Crate", properties: {label: "${inner.list[0]}"}}}
        outputs:
          whole: ${a.label}
          inside: <${given}>
          joined: {fn::join: ["", [<, "${given}", ">"]]}
    "#;
    let numbers = ["8080", "314159265358", "9007199254740993", "007", "1.10", "1e3", "0x1F", "+49"];
    let others = ["t", "True", "null", "\"a\"", "{\"b\": 1.10}", " a: b\r\n# c\n\n"];
    for text in numbers.into_iter().chain(others) {
        let recorder = Recorder::default();
        recorder.play(program, &[("given", text.into())]).await.unwrap();
        let inside = format!("<{text}>");
        assert_eq!(recorder.outputs(), json!({"whole": text, "inside": inside, "joined": inside}));
    }
}

#[tokio::test]
async fn a_number_is_taken_as_its_place_asks() {
    let program = r#"
        variables: {release: 1.10, large: {fn::farm:getEcho: {value: 123456789012}}}
        resources:
          a: {type: "farm:Crate", properties: {label: 012345678901, size: 0644, data: [0x1F, 1e3]}}
          b: {type: "farm:Crate", properties: {label: 9007199254740993, size: "9007199254740993"}}
          c: {type: "farm:Crate", properties: {label: "${large.value}", size: "${count}"}}
        outputs:
          text: v${release} ${large.value}
          json: {fn::toJSON: "${ids}"}
    "#;
    let recorder = Recorder::default();
    let config = [("count", "1e3".into()), ("ids", "[1, 9007199254740993]".into())];
    recorder.play(program, &config).await.unwrap();
    let inputs = |name| Value::from(recorder.resource(name).inputs).to_masked_json();
    assert_eq!(inputs("a"), json!({"label": "012345678901", "size": 420, "data": [31, 1000]}));
    assert_eq!(inputs("b"), json!({"label": "9007199254740993", "size": "9007199254740993"}));
    assert_eq!(inputs("c"), json!({"label": "123456789012", "size": 1000}));
    let expected = json!({"text": "v1.10 123456789012", "json": r#"[1,"9007199254740993"]"#});
    assert_eq!(recorder.outputs(), expected);
}

#[tokio::test]
async fn a_number_that_would_change_is_refused_by_name() {
    for (properties, name) in [
        ("size: 9007199254740993", "size"),
        ("size: 010", "size"),
        ("data: {account: 012345678901}", "data.account"),
        ("data: [1.10]", "data[0]"),
    ] {
        let program =
            format!("resources: {{a: {{type: 'farm:Crate', properties: {{{properties}}}}}}}");
        let said = refusal(&program).await;
        assert!(said.contains(&format!("`resources.a.properties.{name}` would not")), "{said}");
    }
}

#[tokio::test]
async fn what_has_no_text_is_not_put_into_a_string() {
    for (output, expected) in [
        (r#"'db://${net.outputs["hots"]}'"#, "`${net.outputs.hots}` has no value"),
        ("'db://${host}'", "`${host}`, which is `${net.outputs.hots}`, has no value"),
        ("'db://${old}'", "`${old}`, the output `hots` of a stack, has no value"),
        ("{fn::join: ['', [a, '${net.outputs.hots}']]}", "`${net.outputs.hots}` has no value"),
        ("'all ${net.outputs}'", "`${net.outputs}` is a map, which cannot be part of a string"),
    ] {
        let said = refusal(&format!(
            "resources: {{net: {{type: 'pulumi:pulumi:StackReference'}}}}\n\
             variables: {{host: '${{net.outputs.hots}}', old: {{fn::stackReference: [db, hots]}}}}\n\
             outputs: {{a: {output}}}"
        ))
        .await;
        assert!(said.contains(expected), "{said}");
    }
}
