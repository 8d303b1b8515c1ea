//! Blobs as rows of the table that Pulumi keeps in PostgreSQL.

mod settings;
mod tls;

use std::sync::Arc;

use async_trait::async_trait;
use base64::prelude::*;
use bytes::Bytes;
use jiff::Timestamp;
use tokio::sync::Mutex;
use tokio::time::timeout;
use tokio_postgres::error::SqlState;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Config, Row};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::{Blob, BlobInfo, Blobs, Expect, Version};
use crate::model::{Context, Error, ErrorKind, Result};
use crate::retry::Retry;
use crate::store::address::Address;
use crate::store::{Settings, offload};

/// Every write sets this time, in microseconds, and so it serves as the row's version.
const VERSION: &str = "(extract(epoch FROM updated_at) * 1000000)::bigint";
const UPSERT: &str = "ON CONFLICT (key) DO UPDATE SET data = excluded.data, updated_at = now()";

pub struct Postgres {
    config: Config,
    tls: MakeRustlsConnect,
    retry: Retry,
    client: Mutex<Option<Arc<Client>>>,
    table: String,
    /// Pulumi puts the path of the URL before every key, although here it names the database.
    prefix: String,
    server: String,
}

enum Failure {
    Driver(tokio_postgres::Error),
    Timeout,
}

impl Failure {
    fn code(&self) -> Option<&SqlState> {
        match self {
            Self::Driver(error) => error.code(),
            Self::Timeout => None,
        }
    }

    fn is_transient(&self) -> bool {
        let Self::Driver(error) = self else { return true };
        match error.code().map(SqlState::code) {
            // The connection, a conflict, a lack of resources, a shutdown or a failover.
            Some(code) => ["08", "40", "53", "57", "25006"].iter().any(|it| code.starts_with(it)),
            None => {
                let cause = std::error::Error::source(error);
                let io = cause.and_then(|cause| cause.downcast_ref::<std::io::Error>());
                // A certificate that is refused comes as invalid data.
                error.is_closed()
                    || io.is_some_and(|io| io.kind() != std::io::ErrorKind::InvalidData)
            }
        }
    }

    fn into_error(self) -> Error {
        let Self::Driver(error) = self else { return Error::other("the server does not answer") };
        match error.as_db_error() {
            Some(refusal)
                if ["28", "42501"].iter().any(|it| refusal.code().code().starts_with(it)) =>
            {
                Error::new(ErrorKind::Authentication, refusal.message())
            }
            Some(refusal) => Error::other(refusal.message()),
            None => match std::error::Error::source(&error) {
                Some(cause) if tls::is_refused_certificate(cause) => {
                    Error::other(format!("{error}: {cause}")).with_hint(
                        "name the server's authority with sslrootcert=FILE, and use the host name \
                         that its certificate has; sslmode=require without a file checks nothing",
                    )
                }
                Some(cause) => Error::other(format!("{error}: {cause}")),
                None => Error::other(error),
            },
        }
    }
}

impl Postgres {
    pub fn open(mut address: Address, settings: &Settings) -> Result<Self> {
        let table = address.take("table").unwrap_or("pulumi_state".into());
        if !table.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"_.".contains(&byte)) {
            return Err(Error::other(format!("{table:?} is not the name of a table"))
                .with_hint("use letters, digits and underscores"));
        }
        let (config, tls, server) = settings::read(&mut address, settings)?;
        let retry = settings.retry()?;
        let prefix = address.prefix();
        Ok(Self { config, tls, retry, client: Mutex::default(), table, prefix, server })
    }

    async fn client(&self) -> Result<Arc<Client>, tokio_postgres::Error> {
        let mut slot = self.client.lock().await;
        if let Some(client) = slot.as_ref().filter(|client| !client.is_closed()) {
            return Ok(client.clone());
        }
        let (client, connection) = self.config.connect(self.tls.clone()).await?;
        tokio::spawn(connection);
        Ok(slot.insert(Arc::new(client)).clone())
    }

    /// Takes one round trip and prepares nothing, so it also works behind a connection pooler.
    async fn attempt(&self, sql: &str, texts: &[&str]) -> Result<Vec<Row>, Failure> {
        let parameters: Vec<_> =
            texts.iter().map(|text| (text as &(dyn ToSql + Sync), Type::TEXT)).collect();
        // What a read will bring is not known, so it gets all the time there is.
        let waiting = if sql.starts_with("SELECT data") {
            self.retry.total
        } else {
            self.retry.attempt_timeout(texts.iter().map(|text| text.len()).sum())
        };
        let query = async { self.client().await?.query_typed(sql, &parameters).await };
        let outcome = match timeout(waiting, query).await {
            Ok(rows) => rows.map_err(Failure::Driver),
            Err(_) => Err(Failure::Timeout),
        };
        if outcome.as_ref().is_err_and(Failure::is_transient) {
            *self.client.lock().await = None;
        }
        outcome
    }

    /// `$1` is the key. The table is created only when it is missed, so a reader needs no more
    /// than the right to read.
    async fn query(&self, verb: &str, key: &str, sql: &str, more: &[&str]) -> Result<Vec<Row>> {
        let full_key = self.full(key);
        let texts = [&[full_key.as_str()], more].concat();
        let run = || self.retry.run(|| self.attempt(sql, &texts), Failure::is_transient);
        let mut outcome = run().await;
        if outcome.as_ref().is_err_and(|failure| failure.code() == Some(&SqlState::UNDEFINED_TABLE))
        {
            let created = self.create_table().await;
            // Whoever loses a race to create it gets an error, and the table all the same.
            outcome = run().await.or_else(|failure| created.and(Err(failure)));
        }
        let place =
            || format!("cannot {verb} {key} in the table {} at {}", self.table, self.server);
        outcome.map_err(Failure::into_error).with_context(place)
    }

    async fn create_table(&self) -> Result<(), Failure> {
        let table = &self.table;
        let index = table.replace('.', "_") + "_key_prefix_idx";
        let columns = "key text PRIMARY KEY, data json NOT NULL, \
                       updated_at timestamptz NOT NULL DEFAULT now()";
        self.attempt(&format!("CREATE TABLE IF NOT EXISTS {table} ({columns})"), &[]).await?;
        let sql = format!("CREATE INDEX IF NOT EXISTS {index} ON {table} (key text_pattern_ops)");
        self.attempt(&sql, &[]).await.map(drop)
    }

    fn full(&self, key: &str) -> String {
        format!("{}{key}", self.prefix)
    }
}

fn info_in(row: &Row, column: usize) -> Result<BlobInfo> {
    let micros: i64 = row.try_get(column).context("the table is not in Pulumi's layout")?;
    let modified = Timestamp::from_microsecond(micros).unwrap_or_default();
    Ok(BlobInfo { version: Version(micros.to_string()), modified, size: None })
}

#[async_trait]
impl Blobs for Postgres {
    fn locate(&self, key: &str) -> String {
        format!("{} (table {} at {})", self.full(key), self.table, self.server)
    }

    async fn get(&self, key: &str) -> Result<Option<Blob>> {
        let sql = format!("SELECT data->>'data', {VERSION} FROM {} WHERE key = $1", self.table);
        let Some(row) = self.query("read", key, &sql, &[]).await?.pop() else { return Ok(None) };
        let version = info_in(&row, 1)?.version;
        let decoding = offload(move || {
            let text: &str = row.try_get(0).map_err(Error::other)?;
            BASE64_STANDARD.decode(text).map_err(Error::other)
        });
        let bytes = decoding.await.with_context(|| format!("cannot read {}", self.locate(key)))?;
        Ok(Some(Blob { bytes: bytes.into(), version }))
    }

    async fn head(&self, key: &str) -> Result<Option<BlobInfo>> {
        let sql = format!("SELECT {VERSION} FROM {} WHERE key = $1", self.table);
        self.query("read", key, &sql, &[]).await?.first().map(|row| info_in(row, 0)).transpose()
    }

    async fn put_if(&self, key: &str, bytes: Bytes, expect: Expect) -> Result<Option<Version>> {
        let data =
            offload(move || format!(r#"{{"data":"{}"}}"#, BASE64_STANDARD.encode(bytes))).await;
        let table = &self.table;
        let mut more = vec![data.as_str()];
        let insert = format!("INSERT INTO {table} (key, data) VALUES ($1, $2::json)");
        let write = match &expect {
            Expect::Anything => format!("{insert} {UPSERT}"),
            Expect::Absent => format!("{insert} ON CONFLICT (key) DO NOTHING"),
            Expect::Version(Version(version)) => {
                more.push(version);
                format!(
                    "UPDATE {table} SET data = $2::json, updated_at = now() \
                     WHERE key = $1 AND {VERSION} = $3::bigint"
                )
            }
        };
        let rows = self.query("write", key, &format!("{write} RETURNING {VERSION}"), &more).await?;
        rows.first().map(|row| Ok(info_in(row, 0)?.version)).transpose()
    }

    async fn copy(&self, from: &str, to: &str) -> Result<()> {
        let table = &self.table;
        let sql = format!(
            "INSERT INTO {table} (key, data) SELECT $1, data FROM {table} WHERE key = $2 {UPSERT} \
             RETURNING key"
        );
        if self.query("write", to, &sql, &[&self.full(from)]).await?.is_empty() {
            return Err(Error::other(format!("cannot copy {}: it is gone", self.locate(from))));
        }
        Ok(())
    }

    async fn delete(&self, keys: &[String]) -> Result<()> {
        let Some((first, rest)) = keys.split_first() else { return Ok(()) };
        let rest = serde_json::Value::from_iter(rest.iter().map(|key| self.full(key))).to_string();
        let all = "SELECT $1 UNION ALL SELECT json_array_elements_text($2::json)";
        let sql = format!("DELETE FROM {} WHERE key IN ({all})", self.table);
        self.query("remove", first, &sql, &[&rest]).await.map(drop)
    }

    async fn list(&self, folder: &str) -> Result<Vec<String>> {
        // Compared byte by byte, as the index is. `0` is the character after `/`.
        let range = "key ~>=~ ($1 || '/') AND key ~<~ ($1 || '0')";
        let sql = format!("SELECT key FROM {} WHERE {range}", self.table);
        let rows = self.query("list", folder, &sql, &[]).await?;
        let keys = rows
            .iter()
            .filter_map(|row| row.try_get::<_, &str>(0).ok()?.strip_prefix(&self.prefix));
        let mut keys: Vec<_> = keys.map(String::from).collect();
        keys.sort();
        Ok(keys)
    }
}
