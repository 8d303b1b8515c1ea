//! Connection settings from a `postgres://` URL and the `PG` variables, as Pulumi reads them.

use std::net::IpAddr;
use std::path::Path;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{SslMode, TargetSessionAttrs};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::tls::{Checks, Tls};
use crate::model::{Error, Result};
use crate::store::Settings;
use crate::store::address::{Address, decoded};

/// Also returns the server's address, to name it in messages.
pub fn read(
    address: &mut Address,
    settings: &Settings,
) -> Result<(Config, MakeRustlsConnect, String)> {
    let url = address.url.clone();
    let database = address.path();
    let mut setting = |name, variable, in_url: Option<String>| {
        let given = address.take(name).or(in_url).filter(|value| !value.is_empty());
        given.or(settings.variable(variable).map(String::from))
    };
    let invalid = |name: &str| Error::other(format!("the {name} of the database is not valid"));

    let mut config = Config::new();
    let host = url.host_str().map(|host| decoded(host.trim_matches(['[', ']'])));
    let host = setting("host", "PGHOST", host).unwrap_or("localhost".into());
    let port = setting("port", "PGPORT", url.port().map(|port| port.to_string()));
    let port = port.map_or(Ok(5432), |port| port.parse().map_err(|_| invalid("port")))?;
    config.host(&host).port(port);
    config
        .application_name(setting("application_name", "PGAPPNAME", None).unwrap_or("plumb".into()));
    if let Some(user) = setting("user", "PGUSER", Some(decoded(url.username()))) {
        config.user(user);
    }
    if let Some(password) = setting("password", "PGPASSWORD", url.password().map(decoded)) {
        config.password(password);
    }
    if let Some(database) = setting("dbname", "PGDATABASE", Some(database)) {
        config.dbname(database);
    }
    if let Some(text) = setting("connect_timeout", "PGCONNECT_TIMEOUT", None).filter(|it| it != "0")
    {
        let seconds = text.parse().map_err(|_| invalid("connect_timeout"))?;
        config.connect_timeout(Duration::from_secs(seconds));
    }
    if setting("target_session_attrs", "PGTARGETSESSIONATTRS", None)
        .is_some_and(|it| it == "read-write")
    {
        config.target_session_attrs(TargetSessionAttrs::ReadWrite);
    }

    let roots = setting("sslrootcert", "PGSSLROOTCERT", None).or_else(|| default_roots(settings));
    let identity = setting("sslcert", "PGSSLCERT", None).zip(setting("sslkey", "PGSSLKEY", None));
    let mode = setting("sslmode", "PGSSLMODE", None);
    let (mode, checks) = protection(&host, mode.as_deref(), roots.as_deref())?;
    config.ssl_mode(mode);
    let tls = Tls { checks, roots: roots.filter(|path| path != "system"), identity }.connector()?;

    // Any other parameter is a setting for the session, such as `search_path`, which the server
    // refuses by name if it does not know it.
    let mut options = Vec::new();
    options.extend(setting("options", "PGOPTIONS", None));
    let escaped = |text: &str| text.replace('\\', r"\\").replace(' ', r"\ ");
    for (name, value) in address.take_rest() {
        options.push(format!("-c {}={}", escaped(&name), escaped(&value)));
    }
    if !options.is_empty() {
        config.options(options.join(" "));
    }
    Ok((config, tls, format!("{host}:{port}")))
}

/// The file of authorities that PostgreSQL's own clients look for.
fn default_roots(settings: &Settings) -> Option<String> {
    let path = format!("{}/.postgresql/root.crt", settings.variable("HOME")?);
    if Path::new(&path).exists() { Some(path) } else { None }
}

/// Without an `sslmode`, a server on another machine has to prove who it is: it is about to be
/// given the password and the state.
fn protection(host: &str, mode: Option<&str>, roots: Option<&str>) -> Result<(SslMode, Checks)> {
    if host.starts_with('/') {
        return Ok((SslMode::Disable, Checks::Nothing));
    }
    let trusts_system = roots == Some("system");
    if trusts_system && mode.is_some_and(|mode| mode != "verify-full") {
        return Err(Error::other("sslrootcert=system needs sslmode=verify-full").with_hint(
            "anyone can get a certificate from those authorities, so its name must match",
        ));
    }
    let given_issuer = if roots.is_some() { Checks::Issuer } else { Checks::Nothing };
    Ok(match mode {
        None if is_loopback(host) && !trusts_system => (SslMode::Require, given_issuer),
        None | Some("verify-full") => (SslMode::Require, Checks::IssuerAndName),
        Some("verify-ca") => (SslMode::Require, Checks::Issuer),
        Some("require") => (SslMode::Require, given_issuer),
        Some("allow" | "prefer") => (SslMode::Prefer, given_issuer),
        Some("disable") => (SslMode::Disable, Checks::Nothing),
        Some(_) => return Err(Error::other("the sslmode of the database is not valid")),
    })
}

fn is_loopback(host: &str) -> bool {
    host.eq_ignore_ascii_case("localhost")
        || host.parse::<IpAddr>().is_ok_and(|address| address.is_loopback())
}
