//! A stand-in for the XML API of Google Cloud Storage, for which there is no usable emulator.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Mutex};

use axum::Router;
use axum::body::Bytes;
use axum::extract::{Path, Query, State};
use axum::http::{HeaderMap, Method, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use percent_encoding::percent_decode_str;

use super::servers::{BUCKET, StandIn};

#[derive(Default)]
struct Bucket {
    /// Each with its generation.
    objects: BTreeMap<String, (Bytes, u64)>,
    writes: u64,
}

type Shared = State<Arc<Mutex<Bucket>>>;

pub fn start() -> StandIn {
    let routes = Router::new()
        .route(&format!("/{BUCKET}"), get(list))
        .route(&format!("/{BUCKET}/{{*key}}"), any(object));
    StandIn::serve(routes.with_state(Arc::default()))
}

async fn list(State(bucket): Shared, Query(query): Query<HashMap<String, String>>) -> String {
    let bucket = bucket.lock().unwrap();
    let matching = bucket.objects.iter().filter(|(key, _)| key.starts_with(&query["prefix"]));
    let entries = matching.map(|(key, (bytes, _))| {
        let time = "<LastModified>2026-03-01T12:00:00Z</LastModified>";
        format!("<Contents><Key>{key}</Key><Size>{}</Size>{time}</Contents>", bytes.len())
    });
    format!("<ListBucketResult>{}</ListBucketResult>", entries.collect::<String>())
}

async fn object(
    State(bucket): Shared,
    method: Method,
    Path(key): Path<String>,
    headers: HeaderMap,
    mut body: Bytes,
) -> Response {
    let mut bucket = bucket.lock().unwrap();
    let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
    let found = bucket.objects.get(&key).cloned();
    let answer = |bytes: Bytes, generation: u64| {
        let headers = [
            ("etag", format!("\"tag{generation}\"")),
            ("x-goog-generation", generation.to_string()),
            ("last-modified", "Sun, 01 Mar 2026 12:00:00 GMT".into()),
        ];
        (headers, bytes).into_response()
    };
    match (method, found) {
        (Method::PUT, found) => {
            let current = found.map_or(0, |(_, generation)| generation).to_string();
            if header("x-goog-if-generation-match").is_some_and(|wanted| wanted != current) {
                return StatusCode::PRECONDITION_FAILED.into_response();
            }
            if let Some(source) = header("x-goog-copy-source") {
                let source = percent_decode_str(source).decode_utf8_lossy();
                match bucket.objects.get(source.split_once('/').unwrap().1) {
                    Some((bytes, _)) => body = bytes.clone(),
                    None => return StatusCode::NOT_FOUND.into_response(),
                }
            }
            bucket.writes += 1;
            let generation = bucket.writes;
            bucket.objects.insert(key, (body, generation));
            answer(Bytes::new(), generation)
        }
        (_, None) => StatusCode::NOT_FOUND.into_response(),
        (Method::DELETE, Some(_)) => {
            bucket.objects.remove(&key);
            StatusCode::NO_CONTENT.into_response()
        }
        (_, Some((bytes, generation))) => answer(bytes, generation),
    }
}
