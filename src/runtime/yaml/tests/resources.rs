use std::fmt::Write;

use super::*;
use crate::model::{Alias, AliasParent, AliasSpec};

#[tokio::test]
async fn each_input_depends_on_what_it_was_made_from() {
    let recorder = run(r#"
        variables: {label: "on ${a.id}"}
        resources:
          top:
            type: farm:Crate
            properties: {label: "${label}", data: ["${b}"], size: 1}
            options: {dependsOn: ["${c}"]}
          a: {type: "farm:Crate"}
          b: {type: "farm:Crate"}
          c: {type: "farm:Crate"}
    "#)
    .await;
    let top = recorder.resource("top");
    assert_eq!(names(&top.options.depends_on), ["a", "b", "c"]);
    let each = ["label", "data", "size"].map(|key| names(&top.property_dependencies[key]));
    assert_eq!(each, [vec!["a"], vec!["b"], vec![]]);
    assert_eq!(top.source_position.unwrap(), "project:///Main.yaml#4");
}

#[tokio::test]
async fn the_schema_adds_secrets_constants_aliases_and_replacing_paths() {
    let recorder = run("resources: {s: {type: 'farm:barn:Stable', properties: {code: x}}}").await;
    let stable = recorder.resource("s");
    assert_eq!(stable.type_token, "farm:barn/stable:Stable");
    let inputs = Value::from(stable.inputs).to_masked_json();
    assert_eq!(inputs, json!({"code": "[secret]", "kind": "stable"}));
    assert_eq!(stable.options.additional_secret_outputs, ["code"]);
    assert_eq!(stable.options.replace_on_changes, ["doors[*].side"]);
    let former = AliasSpec { type_token: Some("farm:index:Shed".into()), ..AliasSpec::default() };
    assert_eq!(stable.options.aliases, [Alias::Spec(former)]);
}

#[test]
fn types_that_differ_only_in_case_are_told_apart() {
    let tokens = ["a:net/iPSet:IPSet", "a:net/ipSet:IpSet"];
    let resources = serde_json::Map::from_iter(tokens.map(|token| (token.to_owned(), json!({}))));
    let text = json!({"resources": resources}).to_string();
    let types = schema::Schema::parse(&text.into()).unwrap().resources;
    let found = ["a:net:IPSet", "a:net:IpSet", "a:net:ipset"].map(|it| types.resolve(it).unwrap());
    assert_eq!(found, [tokens[0], tokens[1], tokens[0]]);
}

#[tokio::test]
async fn a_stack_reference_without_properties_reads_the_stack_that_its_key_names() {
    let recorder = run("resources: {net: {type: 'pulumi:pulumi:StackReference', name: other}}");
    assert_eq!(recorder.await.resource("other").inputs["name"], "net".into());
}

#[tokio::test]
async fn of_two_spellings_of_a_key_the_last_counts() {
    let recorder = run("resources: {a: {type: 'farm:Crate', name: first, Name: last}}").await;
    assert_eq!(recorder.registered.lock().unwrap()[1].name, "last");
}

#[tokio::test]
async fn options_reach_the_engine() {
    let recorder = run(r#"
        resources:
          a: {type: "farm:Crate"}
          b:
            type: farm:Crate
            name: other
            options:
              parent: ${a}
              deletedWith: ${a}
              replaceWith: ["${a}"]
              aliases: [{name: old, noParent: true}, "${a.urn}"]
              customTimeouts: {create: 2m}
              protect: true
              import: crate-9
              replacementTrigger: ${a.id}
              version: v1.10
    "#)
    .await;
    let Registration { parent, options, .. } = recorder.resource("other");
    let a = parent.unwrap();
    let renamed =
        AliasSpec { name: Some("old".into()), parent: AliasParent::None, ..AliasSpec::default() };
    let expected = crate::model::ResourceOptions {
        deleted_with: Some(a.clone()),
        replace_with: vec![a.clone()],
        aliases: vec![Alias::Spec(renamed), Alias::Urn(a)],
        custom_timeouts: crate::model::Timeouts { create: 120.0, ..Default::default() },
        protect: Some(true),
        import: Some("crate-9".into()),
        replacement_trigger: "a-1".into(),
        version: Some("1.10.0".into()),
        ..Default::default()
    };
    assert_eq!(options, expected);
}

#[tokio::test]
async fn providers_come_from_the_option_the_default_or_the_parent() {
    let inherited = run(r#"
        resources:
          west: {type: "pulumi:providers:farm"}
          herd: {type: "farm:Herd", options: {providers: ["${west}"]}}
          child: {type: "farm:Crate", options: {parent: "${herd}"}}
          alone: {type: "farm:Crate"}
    "#)
    .await;
    let provider = |of: &Recorder, name| of.resource(name).options.provider.map(|it| it.id);
    assert_eq!(inherited.resource("herd").kind, ResourceKind::Remote);
    assert_eq!(provider(&inherited, "child").unwrap(), "west-1");
    assert_eq!(provider(&inherited, "alone"), None);

    let defaulted = run(r#"
        variables: {echo: {fn::farm:getEcho: {}}}
        resources:
          alone: {type: "farm:Crate"}
          east: {type: "pulumi:providers:farm", defaultProvider: true}
    "#)
    .await;
    assert_eq!(provider(&defaulted, "alone").unwrap(), "east-1");
    assert_eq!(defaulted.invoked.lock().unwrap()[0].provider.clone().unwrap().id, "east-1");
}

#[tokio::test]
async fn what_needs_a_skipped_resource_is_declared_with_unknowns() {
    let recorder = run(r#"
        resources:
          skipped: {type: "farm:Crate"}
          next: {type: "farm:Crate", properties: {label: "${skipped.serial}"}}
    "#)
    .await;
    assert!(recorder.resource("next").inputs["label"].contains_unknown());
}

#[tokio::test]
async fn a_failed_resource_holds_back_only_what_needs_it_and_fails_the_program() {
    let program = r#"
        resources:
          broken: {type: "farm:Crate"}
          held: {type: "farm:Crate", properties: {label: "${broken.id}"}}
          first: {type: "farm:Crate"}
          second: {type: "farm:Crate", properties: {label: "${first.id}"}}
    "#;
    let recorder = Recorder::default();
    assert_eq!(recorder.play(program, &[]).await.unwrap_err().kind(), ErrorKind::Reported);
    let registered = recorder.registered.lock().unwrap();
    let registered = Vec::from_iter(registered.iter().map(|it| &*it.name));
    assert_eq!(registered, ["shop-dev", "broken", "first", "second"]);
    assert_eq!(*recorder.outputs.lock().unwrap(), None);
}

#[tokio::test]
async fn a_long_chain_written_backwards_needs_no_deep_stack() {
    const LENGTH: usize = 10_000;
    let mut program = "resources:\n".to_owned();
    for link in (1..LENGTH).rev() {
        let properties = format!("{{size: '${{r{}.size}}'}}", link - 1);
        writeln!(program, "  r{link}: {{type: farm:Crate, properties: {properties}}}").unwrap();
    }
    program += "  r0: {type: farm:Crate, properties: {size: 7}}\n";
    let last = run(&program).await.resource(&format!("r{}", LENGTH - 1));
    assert_eq!(last.inputs["size"].to_masked_json(), 7);
    assert_eq!(last.options.depends_on.len(), 1);
}
