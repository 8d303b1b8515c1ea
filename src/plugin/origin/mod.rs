//! Where a plugin is published, and the requests that fetch it from there.

mod git;

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use regex::Regex;
use reqwest::header::ACCEPT;
use reqwest::{Response, StatusCode};
use semver::Version;
use serde::Deserialize;

pub(super) use self::git::Repository;
use super::{Kind, Launcher, Wanted};
use crate::http::{self, shown};
use crate::input::Limit;
use crate::model::{Context, Error, Result};
use crate::retry::{Retry, is_passing};

const PULUMI_ON_GITHUB: &str = "github://api.github.com/pulumi";
const PULUMI_DOWNLOADS: &str = "https://get.pulumi.com/releases/plugins";
const PULUMIVERSE_ON_GITHUB: &str = "github://api.github.com/pulumiverse";
/// The providers that Pulumi looks for there, where no URL is given.
const OF_PULUMIVERSE: &str = "acme aquasec astra aws-eksa buildkite clickhouse cockroach concourse \
    configcat cpln doppler dynatrace esxi-native exoscale fortios gandi github-credentials \
    googleworkspace grafana harbor hcp heroku ibm matchbox mssql ngrok purrl redpanda scaleway \
    sentry statuscake talos time unifi vercel vra zitadel";
const OVERRIDES: &str = "PULUMI_PLUGIN_DOWNLOAD_URL_OVERRIDES";
/// The one character of an archive's name that servers misread: a version's build separator.
const PLUS: &AsciiSet = &CONTROLS.add(b'+');

/// `<os>` and `<arch>`, as Go names them.
pub(crate) fn platform() -> (&'static str, &'static str) {
    let os = if cfg!(target_os = "macos") { "darwin" } else { std::env::consts::OS };
    match std::env::consts::ARCH {
        "x86_64" => (os, "amd64"),
        "aarch64" => (os, "arm64"),
        other => (os, other),
    }
}

#[derive(Debug, PartialEq)]
pub(super) enum Origin {
    GitHub {
        api: String,
        repository: String,
    },
    GitLab {
        host: String,
        project: String,
    },
    Git(Repository),
    /// A folder on a web server. The URL may hold `${NAME}`, `${VERSION}`, `${OS}` and `${ARCH}`.
    Web(String),
}

#[derive(Deserialize)]
struct Release {
    tag_name: String,
    #[serde(default)]
    assets: serde_json::Value,
}

impl Origin {
    /// The place to try, and perhaps a second one for when that fails.
    pub fn of(launcher: &Launcher, wanted: &Wanted) -> Result<(Self, Option<Self>)> {
        Self::under(launcher.variable(OVERRIDES).as_deref(), wanted)
    }

    fn under(overrides: Option<&str>, wanted: &Wanted) -> Result<(Self, Option<Self>)> {
        let rewrite = |url: &str| overrides.map_or(Ok(None), |rules| rewritten(rules, url));
        let is_pulumiverses = wanted.kind == Kind::Resource
            && OF_PULUMIVERSE.split_whitespace().any(|name| name == wanted.name);
        let server = wanted.server.as_deref().or(is_pulumiverses.then_some(PULUMIVERSE_ON_GITHUB));
        let first = Self::parse(server.unwrap_or(PULUMI_ON_GITHUB), wanted)?;
        if let Some(url) = rewrite(&first.name())? {
            return Ok((Self::parse(&url, wanted)?, None));
        }
        if server.is_some() {
            return Ok((first, None));
        }
        let second = rewrite(PULUMI_DOWNLOADS)?.unwrap_or_else(|| PULUMI_DOWNLOADS.to_owned());
        Ok((first, Some(Self::parse(&second, wanted)?)))
    }

    fn parse(url: &str, wanted: &Wanted) -> Result<Self> {
        let (scheme, rest) = url.split_once("://").unwrap_or_default();
        let parts: Vec<&str> = rest.trim_matches('/').split('/').collect();
        let github = |api: &str, repository| Self::GitHub { api: api.to_owned(), repository };
        match (scheme, parts.as_slice()) {
            ("http" | "https", _) => Ok(Self::Web(url.to_owned())),
            ("github", [api, owner]) => {
                let infix = match wanted.kind {
                    Kind::Converter | Kind::Tool => format!("{}-", wanted.kind),
                    _ => String::new(),
                };
                Ok(github(api, format!("{owner}/pulumi-{infix}{}", wanted.name)))
            }
            ("github", [api, owner, name]) => Ok(github(api, format!("{owner}/{name}"))),
            ("gitlab", [host, project]) => {
                Ok(Self::GitLab { host: (*host).to_owned(), project: (*project).to_owned() })
            }
            ("git", _) => Repository::parse(url).map(Self::Git),
            ("registry", _) => {
                Err(Error::other(format!("plumb cannot look {rest} up in Pulumi's registry"))
                    .with_hint("give the package's `pluginDownloadURL` in the project file"))
            }
            _ => Err(Error::other(format!("{:?} is not a place to download from", shown(url)))
                .with_hint(
                    "use https://..., github://<API host>/<owner>[/<repository>] or \
                     gitlab://<host>/<project ID>",
                )),
        }
    }

    /// What an override is matched against.
    fn name(&self) -> String {
        match self {
            Self::GitHub { api, repository } => format!("github://{api}/{repository}"),
            Self::GitLab { host, project } => format!("gitlab://{host}/{project}"),
            Self::Git(repository) => repository.url.clone(),
            Self::Web(url) => url.clone(),
        }
    }

    /// Where someone with a browser finds the archive.
    pub fn archive_url(&self, wanted: &Wanted, version: &Version) -> String {
        let archive = archive_name(wanted, version);
        let archive = utf8_percent_encode(&archive, PLUS);
        match self {
            Self::GitHub { api, repository } => {
                let site = api.trim_start_matches("api.");
                format!("https://{site}/{repository}/releases/download/v{version}/{archive}")
            }
            Self::GitLab { host, project } => format!(
                "https://{host}/api/v4/projects/{project}/releases/v{version}/downloads/{archive}"
            ),
            Self::Git(repository) => repository.url.clone(),
            Self::Web(url) => {
                let (os, arch) = platform();
                let folder = url
                    .replace("${NAME}", &wanted.name)
                    .replace("${VERSION}", &version.to_string())
                    .replace("${OS}", os)
                    .replace("${ARCH}", arch);
                format!("{}/{archive}", folder.trim_end_matches('/'))
            }
        }
    }

    pub async fn latest(&self, launcher: &Launcher) -> Result<Version> {
        let url = match self {
            Self::GitHub { api, repository } => {
                format!("https://{api}/repos/{repository}/releases/latest")
            }
            Self::GitLab { host, project } => {
                format!("https://{host}/api/v4/projects/{project}/releases/permalink/latest")
            }
            Self::Git(repository) => return repository.latest(launcher).await,
            Self::Web(url) => {
                return Err(Error::other(format!("{} has no list of versions", shown(url))));
            }
        };
        let tag = self.release(launcher, &url).await?.tag_name;
        Version::parse(tag.trim_start_matches('v')).with_context(|| format!("release {tag:?}"))
    }

    pub async fn download(
        &self,
        launcher: &Launcher,
        wanted: &Wanted,
        version: &Version,
    ) -> Result<Response> {
        const BINARY: &str = "application/octet-stream";
        let url = self.archive_url(wanted, version);
        let Self::GitHub { api, repository } = self else {
            return get(&url, BINARY, self.token(launcher)).await;
        };
        // The public link is free of the API's rate limit, but does not serve private releases.
        let direct = get(&url, BINARY, None).await;
        if direct.is_ok() || self.token(launcher).is_none() {
            return direct;
        }
        let url = format!("https://{api}/repos/{repository}/releases/tags/v{version}");
        let release = self.release(launcher, &url).await?;
        let name = archive_name(wanted, version);
        let mut assets = release.assets.as_array().into_iter().flatten();
        match assets.find(|asset| asset["name"] == *name).and_then(|asset| asset["url"].as_str()) {
            Some(url) => get(url, BINARY, self.token(launcher)).await,
            None => Err(Error::other(format!("release v{version} of {repository} has no {name}"))),
        }
    }

    async fn release(&self, launcher: &Launcher, url: &str) -> Result<Release> {
        let response = get(url, "application/json", self.token(launcher)).await?;
        let failure = || format!("{} did not answer with a release", shown(url));
        let body = http::body(response, Limit::WRITTEN).await.with_context(failure)?;
        serde_json::from_slice(&body).with_context(failure)
    }

    fn token(&self, launcher: &Launcher) -> Option<String> {
        match self {
            Self::GitHub { .. } => launcher.variable("GITHUB_TOKEN"),
            Self::GitLab { .. } => launcher.variable("GITLAB_TOKEN"),
            Self::Git(_) | Self::Web(_) => None,
        }
    }
}

fn archive_name(wanted: &Wanted, version: &Version) -> String {
    let (os, arch) = platform();
    format!("{}-v{version}-{os}-{arch}.tar.gz", wanted.executable())
}

/// Applies the first of the comma-separated `<regex>=<url>` rules that matches.
fn rewritten(rules: &str, url: &str) -> Result<Option<String>> {
    for rule in rules.split(',') {
        let (pattern, replacement) = rule
            .split_once('=')
            .ok_or_else(|| Error::other(format!("{OVERRIDES} must be a list of <regex>=<url>")))?;
        let pattern = Regex::new(pattern.trim()).context(OVERRIDES)?;
        let Some(groups) = pattern.captures(url) else { continue };
        // Not `Captures::expand`, which would also empty `${VERSION}` and its like.
        let mut result = replacement.trim().to_owned();
        for (index, name) in pattern.capture_names().enumerate() {
            let text = groups.get(index).map_or("", |group| group.as_str());
            result = result.replace(&format!("${index}"), text);
            if let Some(name) = name {
                result = result.replace(&format!("${{{name}}}"), text);
            }
        }
        return Ok(Some(result));
    }
    Ok(None)
}

pub(super) async fn get(url: &str, accept: &str, token: Option<String>) -> Result<Response> {
    let client = http::client()?;
    let attempt = |token: Option<&String>| {
        let request = client.get(url).header(ACCEPT, accept);
        let request = token.into_iter().fold(request, |request, token| request.bearer_auth(token));
        async { request.send().await?.error_for_status() }
    };
    // Not being able to connect is not waited out, so that a machine that is offline says so at once.
    let may_pass = |error: &reqwest::Error| error.status().is_some_and(is_passing);
    let mut response = Retry::default().run(|| attempt(token.as_ref()), may_pass).await;
    // A token that has expired must not bar the way to what is public.
    let status = response.as_ref().err().and_then(reqwest::Error::status);
    if token.is_some() && matches!(status, Some(StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)) {
        response = Retry::default().run(|| attempt(None), may_pass).await.or(response);
    }
    response.map_err(reqwest::Error::without_url).with_context(|| shown(url))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn urls(server: Option<&str>, overrides: Option<&str>) -> Vec<String> {
        let plugin = Wanted::new(Kind::Resource, "aws", None).unwrap();
        let wanted = Wanted { server: server.map(Into::into), ..plugin };
        let (os, arch) = platform();
        let archive = format!("/pulumi-resource-aws-v6.0.0-{os}-{arch}.tar.gz");
        let (first, second) = Origin::under(overrides, &wanted).unwrap();
        let origins = [first].into_iter().chain(second);
        let urls = origins.map(|origin| origin.archive_url(&wanted, &Version::new(6, 0, 0)));
        urls.map(|url| url.strip_suffix(&archive).unwrap().to_owned()).collect()
    }

    #[test]
    fn each_kind_of_server_has_its_url() {
        assert_eq!(
            urls(None, None),
            ["https://github.com/pulumi/pulumi-aws/releases/download/v6.0.0", PULUMI_DOWNLOADS]
        );
        assert_eq!(
            urls(Some("github://api.github.com/acme/cloud"), None),
            ["https://github.com/acme/cloud/releases/download/v6.0.0"]
        );
        assert_eq!(
            urls(Some("gitlab://gitlab.example/42"), None),
            ["https://gitlab.example/api/v4/projects/42/releases/v6.0.0/downloads"]
        );
        assert_eq!(
            urls(Some("https://a.example/${NAME}/v${VERSION}/"), None),
            ["https://a.example/aws/v6.0.0"]
        );
    }

    #[test]
    fn an_override_replaces_every_default_place() {
        let rules =
            "^gitlab=x,^github://.*/(?P<repo>[^/]+)$=https://m.example/${repo}/$1/${VERSION}";
        assert_eq!(urls(None, Some(rules)), ["https://m.example/pulumi-aws/pulumi-aws/6.0.0"]);
    }

    #[test]
    fn credentials_in_a_url_are_not_shown() {
        assert_eq!(shown("https://me:p@ss@a.example/x@y?signature=1"), "https://a.example/x@y");
        let wanted = Wanted::new(Kind::Resource, "aws", None).unwrap();
        for server in ["git://me:hush@a.example/x", "me:hush@a.example/x"] {
            let refusal = Origin::parse(server, &wanted).unwrap_err().to_string();
            assert!(refusal.contains("a.example/x") && !refusal.contains("hush"), "{refusal}");
        }
    }
}
