//! The tags that a project gives its stacks on Pulumi Cloud, under Pulumi's names for them.
//! Policies read them, and an organization may choose a stack's policies by them.

use std::path::Path;

use url::Url;

use super::config::ConfigReader;
use super::provenance::git;
use super::store::StackStore;
use crate::environment::Access;
use crate::model::{Config, Context, Error, Result, Value};
use crate::project::Project;
use crate::store::{TagChanges, Tags};

const CONFIG_KEY: &str = "pulumi:tags";
/// The service's limits, in bytes.
const LONGEST_NAME: usize = 40;
const LONGEST_VALUE: usize = 256;

/// The stack's tags with the project's laid over them. Unless it is a `preview`, they are saved.
pub async fn apply_project_tags(
    store: StackStore<'_>,
    project: Option<&Project>,
    config: &Config,
    preview: bool,
) -> Result<Tags> {
    let added = match project {
        Some(project) => project_tags(project, config).await?,
        None => Tags::new(),
    };
    let mut tags = store.tags().await?;
    let mut changes = TagChanges::new();
    for (name, value) in added {
        if tags.insert(name.clone(), value.clone()).as_ref() != Some(&value) {
            changes.insert(name, Some(value));
        }
    }
    if !preview && !changes.is_empty() {
        let saved = store.backend.change_tags(store.identity, &changes).await;
        saved.context("cannot set the stack's tags")?;
    }
    Ok(tags)
}

/// A new stack's config may not resolve yet. Its first run adds what is missing, or says why not.
pub async fn apply_first_tags(reader: ConfigReader<'_>) {
    let store = reader.file.store;
    if !store.is_on_pulumi_cloud() {
        return;
    }
    let config = reader.all(Access::NOTHING).await.unwrap_or_default().values();
    let project = reader.file.project().ok().map(AsRef::as_ref);
    if let Err(error) = apply_project_tags(store, project, &config, false).await {
        tracing::warn!("the new stack lacks tags: {error}");
    }
}

/// From the project, its resolved `config` and its repository.
async fn project_tags(project: &Project, config: &Config) -> Result<Tags> {
    let mut tags = Tags::new();

    tags.insert("pulumi:project".into(), project.name.clone());
    if let Some(runtime) = &project.runtime {
        tags.insert("pulumi:runtime".into(), runtime.name.clone());
    }
    if let Some(description) = &project.description {
        tags.insert("pulumi:description".into(), description.clone());
    }
    if let Some(value) = config.get(CONFIG_KEY) {
        tags.extend(from_config(&value.0)?);
    }
    tags.extend(from_repository(project.root()).await);
    for value in tags.values_mut() {
        value.truncate(value.floor_char_boundary(LONGEST_VALUE));
    }
    Ok(tags)
}

fn from_config(value: &Value) -> Result<Tags> {
    if value.contains_secret() {
        return Err(Error::other(format!(
            "{CONFIG_KEY} holds a secret, and tags are not encrypted"
        ))
        .with_hint("set it without --secret, or remove it"));
    }
    let entries = value.as_object().ok_or_else(|| {
        Error::other(format!("{CONFIG_KEY} is not a map of strings")).with_hint(format!(
            "set each tag with `plumb config set --path {CONFIG_KEY}.NAME VALUE`"
        ))
    })?;
    let mut tags = Tags::new();
    for (name, value) in entries {
        let refuse = |why: &str| Error::other(format!("the tag {name:?} in {CONFIG_KEY} {why}"));
        let is_plain = name.bytes().all(|it| it.is_ascii_alphanumeric() || b"-_.:".contains(&it));
        if !is_plain || !(1..=LONGEST_NAME).contains(&name.len()) {
            return Err(refuse("has a name that Pulumi Cloud does not take")
                .with_hint(format!("use up to {LONGEST_NAME} letters, digits and any of -_.:")));
        }
        let text = value
            .as_str()
            .ok_or_else(|| refuse("is not a string").with_hint("put it in quotes"))?;
        if text.len() > LONGEST_VALUE {
            return Err(refuse(&format!("is longer than {LONGEST_VALUE} bytes")));
        }
        tags.insert(name.clone(), text.to_owned());
    }
    Ok(tags)
}

async fn from_repository(folder: &Path) -> Tags {
    let (prefix, remote) = tokio::join!(
        git(folder, &["rev-parse", "--show-prefix"]),
        git(folder, &["config", "--local", "--get", "remote.origin.url"]),
    );
    let mut tags = Tags::new();
    if let Some(prefix) = prefix {
        tags.insert("vcs:root".into(), prefix.strip_suffix('/').unwrap_or(".").into());
    }
    if let Some([kind, owner, name]) = remote.as_deref().and_then(parse_remote) {
        tags.insert("vcs:kind".into(), kind);
        tags.insert("vcs:owner".into(), owner);
        tags.insert("vcs:repo".into(), name);
    }
    tags
}

/// The host, the owner and the repository. A login in the URL is in none of them.
fn parse_remote(remote: &str) -> Option<[String; 3]> {
    let url = if remote.contains("://") {
        Url::parse(remote).ok()?
    } else {
        let (host, path) = remote.split_once(':')?;
        Url::parse(&format!("ssh://{host}/{path}")).ok()?
    };
    let mut host = url.host_str()?.to_owned();
    if let (Some(port), "http" | "https") = (url.port(), url.scheme()) {
        host = format!("{host}:{port}");
    }
    let path = url.path().trim_matches('/');
    let path = path.strip_suffix(".git").unwrap_or(path);

    // Each of Azure DevOps's forms becomes the one that its web pages have.
    const AZURE: &str = "dev.azure.com";
    if let ["v3", owner, project, name] = path.split('/').collect::<Vec<_>>()[..]
        && matches!(&*host, "ssh.dev.azure.com" | "vs-ssh.visualstudio.com")
    {
        return Some([AZURE.into(), owner.into(), format!("{project}/_git/{name}")]);
    }
    if let Some(owner) = host.strip_suffix(".visualstudio.com") {
        return Some([AZURE.into(), owner.into(), path.into()]);
    }
    let (owner, name) = path.split_once('/')?;
    Some([host, owner.into(), name.into()])
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_remote_gives_its_host_owner_and_name() {
        for (remote, expected) in [
            ("git@github.com:acme/shop.git", "github.com acme shop"),
            ("ssh://git@git.example:2222/acme/shop", "git.example acme shop"),
            ("https://me:hush@gitlab.com/acme/web/shop.git/", "gitlab.com acme web/shop"),
            ("https://acme@dev.azure.com/acme/web/_git/shop", "dev.azure.com acme web/_git/shop"),
            ("git@ssh.dev.azure.com:v3/acme/web/shop", "dev.azure.com acme web/_git/shop"),
            ("https://acme.visualstudio.com/web/_git/shop", "dev.azure.com acme web/_git/shop"),
            ("/srv/git/shop.git", ""),
            ("file:///srv/git/shop.git", ""),
        ] {
            assert_eq!(parse_remote(remote).map(|it| it.join(" ")).unwrap_or_default(), expected);
        }
    }

    #[test]
    fn a_tag_that_cannot_be_sent_is_refused_by_name() {
        for (value, why) in [
            (json!({"team": "web", "tier": 1}).into(), r#""tier" in pulumi:tags is not a string"#),
            (json!({"my team": "web"}).into(), r#""my team" in pulumi:tags has a name"#),
            (json!({"team": "w".repeat(257)}).into(), "longer than 256 bytes"),
            (json!("web").into(), "not a map of strings"),
            (Value::secret("hush"), "holds a secret"),
        ] {
            let error = from_config(&value).unwrap_err();
            assert!(error.message().contains(why), "{error}");
        }
    }
}
