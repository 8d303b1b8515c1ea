//! `fn::open`: values that other services hold, under the names that Pulumi ESC gives them.

use futures::future::{BoxFuture, try_join_all};
use serde_json::{Value as Json, json};

use super::host::Host;
use super::item::Item;
use crate::model::{Context, Error, Result, Value};
use crate::secrets::aws::{self, Aws};
use crate::secrets::{Variables, vault};

/// An empty `source` is the long form, `fn::open: {provider, inputs}`.
/// The future is large, so it is boxed here rather than inside the evaluator's recursion.
pub(super) fn open<'a>(
    source: &'a str,
    argument: &Item,
    host: &'a dyn Host,
) -> BoxFuture<'a, Result<Item>> {
    Box::pin(fetch(source, argument.to_json(true), host))
}

async fn fetch(source: &str, argument: Json, host: &dyn Host) -> Result<Item> {
    let (source, inputs) = match source {
        "" => (text(&argument, "provider")?, &argument["inputs"]),
        _ => (source, &argument),
    };
    let variables = host.keyring().variables();
    match source {
        "aws-login" => aws_login(inputs),
        "aws-secrets" => aws_secrets(inputs, variables).await,
        "vault-login" => vault_login(inputs, variables).await,
        "vault-secrets" => vault_secrets(inputs, variables).await,
        "pulumi-stacks" => {
            each(inputs, "stacks", |entry| async move {
                Ok(Item::from(&Value::from(host.outputs(text(entry, "stack")?).await?)))
            })
            .await
        }
        _ => Err(Error::other(format!("plumb cannot open {source:?}")).with_hint(
            "it opens aws-login, aws-secrets, vault-login, vault-secrets and pulumi-stacks",
        )),
    }
}

fn aws_login(inputs: &Json) -> Result<Item> {
    let keys = inputs.get("static").ok_or_else(|| only_pulumi_cloud("static"))?;
    aws_variables(keys, &Variables::default())?;
    Ok(Item::from(keys.clone()).secret(true))
}

fn aws_variables(login: &Json, ambient: &Variables) -> Result<Variables> {
    Ok(ambient.clone().with([
        ("AWS_ACCESS_KEY_ID", text(login, "accessKeyId")?),
        ("AWS_SECRET_ACCESS_KEY", text(login, "secretAccessKey")?),
        ("AWS_SESSION_TOKEN", login["sessionToken"].as_str().unwrap_or_default()),
        // A login owes nothing to the profile of whoever opens the environment.
        ("AWS_PROFILE", ""),
        ("AWS_DEFAULT_PROFILE", ""),
    ]))
}

async fn aws_secrets(inputs: &Json, ambient: &Variables) -> Result<Item> {
    let variables = match inputs.get("login") {
        Some(login) => aws_variables(login, ambient)?,
        None => ambient.clone(),
    };
    let region = inputs["region"].as_str().map(str::to_owned);
    let aws = &Aws::load(aws::Options { region, ..aws::Options::default() }, &variables).await?;
    each(inputs, "get", |entry| async move {
        let mut request = json!({"SecretId": text(entry, "secretId")?});
        for (ours, theirs) in [("versionId", "VersionId"), ("versionStage", "VersionStage")] {
            if let Some(value) = entry.get(ours) {
                request[theirs] = value.clone();
            }
        }
        let answer = aws.get_secret_value(&request).await?;
        let secret = text(&answer, "SecretString").or_else(|_| text(&answer, "SecretBinary"))?;
        Ok(Item::from(Json::from(secret)).secret(true))
    })
    .await
}

/// Makes a child of the given token.
async fn vault_login(inputs: &Json, ambient: &Variables) -> Result<Item> {
    let parent = inputs.get("token").ok_or_else(|| only_pulumi_cloud("token"))?;
    let mut login = inputs.clone();
    login["token"] = text(parent, "token")?.into();
    let request = json!({
        "display_name": parent["displayName"].as_str().unwrap_or("pulumi"),
        "explicit_max_ttl": parent["maxTtl"].as_str().unwrap_or("2h"),
        "meta": parent["metadata"],
        "policies": parent["policies"],
    });
    let answer =
        vault::write("auth/token/create", request, &vault_variables(&login, ambient)?).await?;
    let token = Item::from(Json::from(text(&answer["auth"], "client_token")?)).secret(true);
    Ok(Item::from_iter([("token".to_owned(), token)]).over(&login.into()))
}

/// The token is required, so that the user's own never goes to an address that a definition names.
fn vault_variables(login: &Json, ambient: &Variables) -> Result<Variables> {
    Ok(ambient.clone().with([
        (vault::ADDRESS, text(login, "address")?),
        (vault::TOKEN, text(login, "token")?),
        (vault::NAMESPACE, login["namespace"].as_str().unwrap_or_default()),
    ]))
}

async fn vault_secrets(inputs: &Json, ambient: &Variables) -> Result<Item> {
    let variables = &match inputs.get("login") {
        Some(login) => vault_variables(login, ambient)?,
        None => ambient.clone(),
    };
    each(inputs, "read", |entry| async move {
        let data = vault::read(text(entry, "path")?, variables).await?;
        let Some(field) = entry["field"].as_str() else { return Ok(Item::from(data).secret(true)) };
        // Version 2 of the key-value engine keeps its fields one level down.
        let value = data.get(field).or(data["data"].get(field)).cloned();
        let value = value.ok_or_else(|| Error::other(format!("it has no field {field:?}")))?;
        Ok(Item::from(value).secret(true))
    })
    .await
}

/// Fetches every entry of the map under `key`, all at once.
async fn each<'j, F>(inputs: &'j Json, key: &str, fetch: impl Fn(&'j Json) -> F) -> Result<Item>
where
    F: Future<Output = Result<Item>>,
{
    let entries = inputs[key].as_object();
    let entries = entries.ok_or_else(|| Error::other(format!("expected a map under `{key}`")))?;
    let mut fetches = Vec::new();
    for (name, entry) in entries {
        let fetched = fetch(entry);
        fetches.push(async move { fetched.await.context(name).map(|item| (name.clone(), item)) });
    }
    Ok(try_join_all(fetches).await?.into_iter().collect())
}

fn text<'j>(map: &'j Json, key: &str) -> Result<&'j str> {
    let text = map[key].as_str().filter(|text| !text.is_empty());
    text.ok_or_else(|| Error::other(format!("expected a string under `{key}`")))
}

fn only_pulumi_cloud(alternative: &str) -> Error {
    Error::other("only Pulumi Cloud can log in with its OIDC token").with_hint(format!(
        "log in with `{alternative}`, or leave `login` out to use your own credentials"
    ))
}
