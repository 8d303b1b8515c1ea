use async_trait::async_trait;

use super::*;
use crate::environment::Opened;
use crate::model::{PropertyMap, Value};
use crate::project::Origin;
use crate::secrets::Keyring;

/// Definitions in the project `p`, of which the first is evaluated.
struct Texts<'t>(&'t [(&'t str, &'t str)], Keyring);

#[async_trait]
impl Host for Texts<'_> {
    async fn definition(&self, name: &str) -> Result<Definition> {
        let found = self.0.iter().find(|(short, _)| format!("p/{short}") == name);
        Definition::parse(name, found.ok_or_else(|| Error::other("not found"))?.1)
    }

    async fn outputs(&self, stack: &str) -> Result<PropertyMap> {
        Ok([("of".into(), stack.into()), ("key".into(), Value::secret("k"))].into())
    }

    async fn user(&self) -> Result<String> {
        Ok("ada".into())
    }

    fn keyring(&self) -> &Keyring {
        &self.1
    }
}

async fn evaluate_with(open: bool, texts: &[(&str, &str)]) -> Result<Item> {
    let (host, name) = (Texts(texts, Keyring::default()), format!("p/{}", texts[0].0));
    let item = Evaluator::new(&host, Access { decrypt: open, open }, &name).import(&name).await?;
    Ok(Arc::unwrap_or_clone(item))
}

async fn values(text: &str) -> Result<Item> {
    evaluate_with(true, &[("a", &format!("values: {text}"))]).await
}

async fn refusal(text: &str) -> String {
    values(text).await.err().unwrap().to_string()
}

#[tokio::test]
async fn later_imports_and_own_values_win_and_maps_merge() {
    let top = "imports: [p/b, p/c, {p/d: {merge: false}}]\nvalues:\n  pulumiConfig:\n    \
               tags: {own: '${pulumiConfig.tags.b}'}\n    list: [3]\n    locked: 2\n    \
               d: ${imports[\"p/d\"].x}-${environments.p.d.who}";
    let b = "values: {pulumiConfig: {tags: {b: 1, both: b}, list: [1, 2], locked: {fn::final: 1}}}";
    let c = "values: {pulumiConfig: {tags: {both: c}}}";
    let d = "values: {x: 1, who: '${context.rootEnvironment.name}'}";
    let item = evaluate_with(true, &[("a", top), ("b", b), ("c", c), ("d", d)]).await.unwrap();
    let config =
        json!({"d": "1-p/a", "list": [3], "locked": 1, "tags": {"b": 1, "both": "c", "own": 1}});
    assert_eq!(item.to_json(false), json!({"pulumiConfig": config}));

    let origins = Opened(item).config("p").unwrap().pop().unwrap().2;
    assert_eq!(origins, ["p/b", "p/c", "p/a"].map(|name| Origin::Environment(name.into())));
}

#[tokio::test]
async fn each_function_gives_its_result() {
    for (call, expected) in [
        ("fn::join: ['-', [a, b]]", json!("a-b")),
        ("fn::split: [',', 'a,,b']", json!(["a", "", "b"])),
        ("fn::split: ['', 'aé']", json!(["a", "é"])),
        ("fn::concat: [[1], [], [2]]", json!([1, 2])),
        ("fn::toBase64: hi", json!("aGk=")),
        ("fn::fromBase64: aGk=", json!("hi")),
        ("fn::toJSON: {b: 1, a: [x]}", json!(r#"{"a":["x"],"b":1}"#)),
        ("fn::fromJSON: '{\"a\": 9007199254740993}'", json!({"a": 9007199254740993_u64})),
        ("fn::toYAML: {a: 1}", json!("a: 1\n")),
        ("fn::toString: {a: [1, true]}", json!(r#""a"="\"1\",\"true\"""#)),
        ("fn::validate: {schema: {type: number}, value: 1}", json!(1)),
    ] {
        assert_eq!(
            values(&format!("{{x: {{{call}}}}}")).await.unwrap().to_json(true)["x"],
            expected
        );
    }
}

#[tokio::test]
async fn what_is_made_of_a_secret_is_secret() {
    let text = "{s: {fn::secret: '{\"n\": 1, \"t\": \"${x}\"}'}, url: 'a:${s}', plain: x, \
                part: '${parsed.n}', parsed: {fn::fromJSON: '${s}'}, coded: {fn::toBase64: '${s}'}}";
    let item = values(text).await.unwrap();
    let masked = json!({"coded": "[secret]", "parsed": {"n": "[secret]", "t": "[secret]"},
        "part": "[secret]", "plain": "x", "s": "[secret]", "url": "[secret]"});
    assert_eq!(item.to_json(false), masked);
    assert_eq!(item.to_json(true)["parsed"], json!({"n": 1, "t": "${x}"}));
}

#[tokio::test]
async fn sources_are_unknown_until_opened() {
    let text = "values:\n  s: {fn::open::pulumi-stacks: {stacks: {net: {stack: net/dev}}}}\n  \
                of: <${s.net.of}>\n  key: ${s.net.key}";
    let checked = evaluate_with(false, &[("a", text)]).await.unwrap().to_json(false);
    assert_eq!(checked, json!({"key": "[unknown]", "of": "[unknown]", "s": "[unknown]"}));
    let opened = evaluate_with(true, &[("a", text)]).await.unwrap().to_json(false);
    assert_eq!((&opened["of"], &opened["key"]), (&json!("<net/dev>"), &json!("[secret]")));
}

#[tokio::test]
async fn mistakes_are_named_with_their_place() {
    assert_eq!(refusal("{a: '${b}', b: '${a}'}").await, "p/a:1:13: a depends on itself");
    assert_eq!(refusal("{a: '${b.c}', b: {}}").await, "p/a:1:13: there is no value b.c");
    assert_eq!(refusal("{a: {fn::joni: []}}").await, "p/a:1:13: there is no function fn::joni");
    assert_eq!(
        refusal("{a: {fn::fromJSON: {fn::secret: hunter2}}}").await,
        "p/a:1:13: fn::fromJSON: the text is not JSON, from line 1, column 1"
    );
    let cycle = evaluate_with(true, &[("a", "imports: [p/b]"), ("b", "imports: [p/a]")]).await;
    assert!(cycle.err().unwrap().message().ends_with("p/a imports itself"));
}

#[tokio::test]
async fn references_cannot_grow_without_bound() {
    let steps = |step: fn(usize) -> String| (1..200).map(step).collect::<String>();
    let doubling = steps(|n| format!(", k{n}: '${{k{0}}}${{k{0}}}'", n - 1));
    assert!(refusal(&format!("{{k0: x{doubling}}}")).await.ends_with("grow past 256 MiB"));
    let chain = steps(|n| format!("k{}: '${{k{n}}}', ", n - 1));
    assert!(refusal(&format!("{{{chain}k199: x}}")).await.ends_with("more than 50 deep"));
    let wrapping = steps(|n| format!(", k{n}: ['${{k{}}}']", n - 1));
    assert!(refusal(&format!("{{k0: x{wrapping}}}")).await.ends_with("more than 50 deep"));
}

#[tokio::test]
async fn a_deep_list_cannot_grow_without_bound_as_text() {
    let deep = format!("{}x{}", "[".repeat(40), "]".repeat(40));
    let refusal = refusal(&format!("{{a: {{fn::toString: {deep}}}}}")).await;
    assert_eq!(refusal, "p/a:1:13: fn::toString: the result is larger than 64 MiB");
}

#[tokio::test]
async fn a_number_reads_in_text_and_in_config_as_it_was_written() {
    let definition = "
      account: 012345678901
      environmentVariables: {A: '${account}', B: 1.10, C: 0x1F, D: 'v${pulumiConfig.release}'}
      pulumiConfig:
        release: 1e3
        hidden: {fn::fromJSON: {fn::secret: '[9007199254740993, 123456789012345678901]'}}";
    let opened = Opened(values(definition).await.unwrap());
    let variables = json!({"A": "012345678901", "B": "1.10", "C": "0x1F", "D": "v1e3"});
    assert_eq!(json!(opened.describe_variables(true).unwrap()), variables);
    let config = opened.config("p").unwrap().into_iter().map(|(_, it, _)| it.reveal_text());
    assert_eq!(Vec::from_iter(config), [r#"["9007199254740993","123456789012345678901"]"#, "1e3"]);

    let error = values("{a: {fn::toJSON: [0123]}}").await.err().unwrap().to_string();
    assert!(error.ends_with("a number in it would not stay as it is written"), "{error}");
}
