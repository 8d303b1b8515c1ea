//! Which requests go through the system's proxy. Those to this machine never do: a proxy would
//! read their credentials, and pass them on to a machine of its own.

use std::net::IpAddr;

use base64::prelude::*;
use hyper_util::client::proxy::matcher::Matcher;
use percent_encoding::{NON_ALPHANUMERIC, percent_encode};
use url::{Host, Url};

use crate::model::{Error, Result};

/// Those that a child's gRPC or HTTP library may take a proxy from.
const PROXY_VARIABLES: [&str; 7] = [
    "grpc_proxy",
    "https_proxy",
    "http_proxy",
    "all_proxy",
    "HTTPS_PROXY",
    "HTTP_PROXY",
    "ALL_PROXY",
];

pub(super) fn of_system() -> reqwest::Proxy {
    let matcher = Matcher::from_system();
    reqwest::Proxy::custom(move |url| proxy_for(url, &matcher))
}

fn proxy_for(url: &Url, matcher: &Matcher) -> Option<Url> {
    if is_local(url) {
        return None;
    }
    let chosen = matcher.intercept(&url.as_str().parse().ok()?)?;
    let mut proxy = Url::parse(&chosen.uri().to_string()).ok()?;
    // The matcher has made a header of the proxy's login, and the client takes one only in the URL.
    if let Some(header) = chosen.basic_auth() {
        let login = BASE64_STANDARD.decode(header.as_bytes().strip_prefix(b"Basic ")?).ok()?;
        let mut parts = login
            .splitn(2, |byte| *byte == b':')
            .map(|part| percent_encode(part, NON_ALPHANUMERIC).to_string());
        proxy.set_username(&parts.next()?).ok()?;
        proxy.set_password(parts.next().as_deref()).ok()?;
    }
    Some(proxy)
}

/// For a library with a client of its own, which makes no exception for this machine.
pub(crate) fn refuse_proxied_local(url: &str) -> Result<()> {
    let (Ok(parsed), Ok(uri)) = (Url::parse(url), url.parse()) else { return Ok(()) };
    if !is_local(&parsed) || Matcher::from_system().intercept(&uri).is_none() {
        return Ok(());
    }
    let host = parsed.host_str().unwrap_or_default();
    Err(Error::other(format!("credentials for {host} would go through the proxy"))
        .with_hint(format!("add {host} to NO_PROXY")))
}

/// This machine, or the metadata service that gives out its identity.
fn is_local(url: &Url) -> bool {
    let address = match url.host() {
        Some(Host::Ipv4(address)) => IpAddr::V4(address),
        Some(Host::Ipv6(address)) => address.to_canonical(),
        Some(Host::Domain(name)) => {
            let name = name.trim_end_matches('.');
            return matches!(name, "localhost" | "metadata.google.internal")
                || name.ends_with(".localhost");
        }
        None => return false,
    };
    let is_link_local = matches!(address, IpAddr::V4(address) if address.is_link_local());
    address.is_loopback() || address.is_unspecified() || is_link_local
}

/// The variables that keep a child's calls to plumb, which carry secrets, away from a proxy. The
/// gRPC libraries of Python, Node and .NET make no exception for loopback by themselves.
/// `variable` reads the environment that the child would have.
pub(crate) fn loopback_exemptions(
    variable: impl Fn(&str) -> Option<String>,
) -> Vec<(&'static str, String)> {
    if PROXY_VARIABLES.iter().all(|name| variable(name).is_none()) {
        return Vec::new();
    }
    let mut exemptions = Vec::new();
    // A list that is set hides the others, so a new one starts from what was in force.
    for name in ["no_grpc_proxy", "no_proxy", "NO_PROXY"] {
        let listed = [name, "no_proxy", "NO_PROXY"].into_iter().find_map(&variable);
        let hosts = match listed.as_deref() {
            None => "127.0.0.1,localhost".to_owned(),
            // To HTTP libraries this means every host only while it stands alone.
            Some("*") if name != "no_grpc_proxy" => continue,
            Some(listed) => format!("{listed},127.0.0.1,localhost"),
        };
        exemptions.push((name, hosts));
    }
    exemptions
}

#[cfg(test)]
mod tests {
    use super::*;

    fn route(url: &str, proxy: &str) -> Option<String> {
        let matcher = Matcher::builder().all(proxy).no("inside.example").build();
        proxy_for(&url.parse().unwrap(), &matcher).map(String::from)
    }

    #[test]
    fn no_spelling_of_this_machine_is_proxied() {
        for host in [
            "127.0.0.1:8200",
            "127.8.9.1",
            "2130706433",
            "0.0.0.0",
            "LocalHost.",
            "state.localhost",
            "[::1]",
            "[::ffff:127.0.0.1]",
            "169.254.169.254",
            "metadata.google.internal",
            "inside.example",
        ] {
            assert_eq!(route(&format!("http://{host}"), "proxy.example"), None, "{host}");
        }
        for host in ["vault.example", "localhost.example", "127.0.0.1.example", "10.0.0.1"] {
            let proxy = route(&format!("https://{host}"), "proxy.example:3128");
            assert_eq!(proxy.as_deref(), Some("http://proxy.example:3128/"), "{host}");
        }
    }

    #[test]
    fn the_login_to_a_proxy_is_kept() {
        let proxy = "http://me%40acme:a%3Ab%2541@proxy.example:3128/";
        assert_eq!(route("https://vault.example", proxy).as_deref(), Some(proxy));
    }

    #[test]
    fn a_child_keeps_the_exemptions_that_it_had() {
        let exemptions = |set: &[(&str, &str)]| {
            let variable = |name: &str| Some(set.iter().find(|it| it.0 == name)?.1.to_owned());
            let lines = loopback_exemptions(variable).into_iter();
            lines.map(|(name, hosts)| format!("{name}={hosts}")).collect::<Vec<_>>()
        };
        assert!(exemptions(&[("no_proxy", "a")]).is_empty());
        assert_eq!(
            exemptions(&[("https_proxy", "p"), ("NO_PROXY", "a"), ("no_grpc_proxy", "b")]),
            [
                "no_grpc_proxy=b,127.0.0.1,localhost",
                "no_proxy=a,127.0.0.1,localhost",
                "NO_PROXY=a,127.0.0.1,localhost"
            ]
        );
        let all = exemptions(&[("HTTP_PROXY", "p"), ("no_proxy", "*")]);
        assert_eq!(all, ["no_grpc_proxy=*,127.0.0.1,localhost"]);
    }
}
