//! A stand-in for Pulumi Cloud. `pulumi.rs` holds it against Pulumi's own client.

mod environments;
mod journal;

use std::collections::{BTreeMap, HashMap};
use std::io::Read;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::body::Bytes;
use axum::extract::{Query, State};
use axum::http::{HeaderMap, Method, StatusCode, Uri};
use axum::response::IntoResponse;
use axum::{Json, Router};
use base64::prelude::*;
use jiff::Timestamp;
use serde_json::{Value, json};

use self::environments::{Environments, UNKNOWN_IMPORT};
use super::servers::StandIn;

pub const TOKEN: &str = "pul-hush";

type Answer = Result<Value, (u16, &'static str)>;
const NOT_FOUND: (u16, &str) = (404, "Not Found");

#[derive(Default)]
pub struct Service {
    /// By `<organization>/<project>/<stack>`.
    pub stacks: BTreeMap<String, Stack>,
    /// The ID of each is its position.
    pub updates: Vec<Update>,
    /// Makes it one that has no capabilities, and takes no journal.
    pub is_old: bool,
    pub required_policies: Vec<Value>,
    /// Those of audit groups, which an update is not told of.
    pub audited_policies: Vec<Value>,
    pub environments: Environments,
    pub refuses_completion: bool,
    /// What each stack is said to be busy with while no update runs.
    pub other_operation: Option<&'static str>,
    pub lease_seconds: Option<i64>,
    /// The form of each request for an access token.
    pub grants: Vec<HashMap<String, String>>,
    /// The last part of the path of each call.
    pub calls: Vec<String>,
}

#[derive(Default)]
pub struct Stack {
    pub tags: Value,
    pub export: Value,
    pub config: Value,
    /// The updates that were started, oldest first.
    pub versions: Vec<usize>,
}

#[derive(Default)]
pub struct Update {
    pub kind: String,
    pub program: Value,
    pub status: String,
    pub events: Vec<Value>,
    /// Only the latest two tokens are good, as one may be on its way while the next is issued.
    pub renewals: usize,
    /// The state that it started from, and what it has said of changes to that.
    pub base: Value,
    pub journal: BTreeMap<u64, Value>,
    pub export: Value,
}

pub struct Cloud {
    pub server: StandIn,
    service: Arc<Mutex<Service>>,
}

impl Cloud {
    pub fn start() -> Self {
        let service = Arc::<Mutex<Service>>::default();
        Self {
            server: StandIn::serve(Router::new().fallback(handle).with_state(service.clone())),
            service,
        }
    }

    pub fn service(&self) -> MutexGuard<'_, Service> {
        self.service.lock().unwrap()
    }
}

struct Call {
    query: HashMap<String, String>,
    authorization: String,
    etag: String,
    text: String,
    body: Value,
}

async fn handle(
    State(service): State<Arc<Mutex<Service>>>,
    (method, uri, headers): (Method, Uri, HeaderMap),
    Query(query): Query<HashMap<String, String>>,
    bytes: Bytes,
) -> impl IntoResponse {
    let mut plain = bytes.to_vec();
    if headers.get("content-encoding").is_some_and(|encoding| encoding == "gzip") {
        plain.clear();
        flate2::read::GzDecoder::new(&bytes[..]).read_to_end(&mut plain).unwrap();
    }
    let header = |name| headers.get(name).map_or("", |it| it.to_str().unwrap()).to_owned();
    let text = String::from_utf8(plain).unwrap();
    let body = serde_json::from_str(&text).unwrap_or_default();
    let call =
        Call { query, authorization: header("authorization"), etag: header("etag"), text, body };
    let path: Vec<_> = uri.path().split('/').skip(2).collect();
    let mut service = service.lock().unwrap();
    let (status, answer) = match service.answer(method.as_str(), &path, &call) {
        Ok(answer) => (StatusCode::OK, answer),
        Err((code, message)) => {
            let mut complaint = json!({"code": code, "message": message});
            if (code, message) == UNKNOWN_IMPORT {
                complaint["message"] = "invalid environment".into();
                complaint["diagnostics"] = json!([{"summary": message}]);
            }
            (StatusCode::from_u16(code).unwrap(), complaint)
        }
    };
    let etag = [("etag", service.environments.revision.to_string())];
    match answer {
        Value::String(yaml) => (status, etag, yaml).into_response(),
        json => (status, etag, Json(json)).into_response(),
    }
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap()
}

/// Its own inverse.
fn scramble(base64: &Value) -> Value {
    let bytes: Vec<_> = BASE64_STANDARD.decode(text(base64)).unwrap().iter().map(|b| !b).collect();
    BASE64_STANDARD.encode(bytes).into()
}

impl Service {
    fn answer(&mut self, method: &str, path: &[&str], call: &Call) -> Answer {
        self.calls.extend(path.last().map(ToString::to_string));
        if let ["stacks", organization, project, stack, "update", id, action @ ..] = path
            && !matches!(action, [] | ["cancel"])
        {
            let name = format!("{organization}/{project}/{stack}");
            return self.under_lease(&name, id.parse().unwrap(), action, call);
        }
        if path == ["oauth", "token"] {
            return self.grant_access(call);
        }
        if call.authorization != format!("token {TOKEN}") {
            return Err((401, "Unauthorized: No credentials provided or are invalid."));
        }
        match (method, path) {
            ("GET", ["user"]) => {
                Ok(json!({"githubLogin": "operator", "organizations": [{"githubLogin": "acme"}]}))
            }
            ("GET", ["user", "organizations", "default"]) => Ok(json!({"GitHubLogin": "acme"})),
            ("GET", ["capabilities"]) if !self.is_old => Ok(json!({"capabilities": [
                {"capability": "batch-encrypt"},
                {"capability": "stack-policy-packs", "version": 1},
                {"capability": "deployment-schema-version", "version": 1, "configuration": {"version": 4}},
            ]})),
            (_, ["esc", "environments", "acme", rest @ ..]) => {
                self.environments.answer(method, rest, call)
            }
            ("GET", ["user", "stacks"]) => Ok(self.page(call)),
            ("POST", ["stacks", organization, project]) => {
                let name = format!("{organization}/{project}/{}", text(&call.body["stackName"]));
                if self.stacks.contains_key(&name) {
                    return Err((409, "Stack already exists"));
                }
                let empty = json!({"version": 3, "deployment": {"manifest": {"time": "0001-01-01T00:00:00Z"}}});
                let export = call.body.get("state").cloned().unwrap_or(empty);
                self.stacks.insert(
                    name,
                    Stack { tags: call.body["tags"].clone(), export, ..Stack::default() },
                );
                Ok(json!({}))
            }
            (_, ["stacks", organization, project, stack, rest @ ..]) => {
                self.about_stack(&format!("{organization}/{project}/{stack}"), method, rest, call)
            }
            _ => Err(NOT_FOUND),
        }
    }

    fn grant_access(&mut self, call: &Call) -> Answer {
        let form: HashMap<_, _> =
            url::form_urlencoded::parse(call.text.as_bytes()).into_owned().collect();
        let is_good = form.get("refresh_token").is_none_or(|token| token == "fresh");
        self.grants.push(form);
        let grant = json!({"access_token": TOKEN, "expires_in": 7200, "refresh_token": "fresher"});
        if is_good { Ok(grant) } else { Err((400, "invalid_grant")) }
    }

    /// One stack at a time, so that every listing needs its continuation tokens.
    fn page(&self, call: &Call) -> Value {
        let after = call.query.get("continuationToken").map_or("", String::as_str);
        let mut wanted = self.stacks.iter().filter(|(name, _)| {
            name.as_str() > after
                && call.query.get("project").is_none_or(|it| name.contains(&format!("/{it}/")))
        });
        let Some((name, stack)) = wanted.next() else { return json!({"stacks": []}) };
        let parts: Vec<_> = name.split('/').collect();
        let count = stack.export["deployment"]["resources"].as_array().map(Vec::len);
        let entry = json!({"orgName": parts[0], "projectName": parts[1], "stackName": parts[2], "resourceCount": count});
        json!({"stacks": [entry], "continuationToken": wanted.next().map(|_| name)})
    }

    fn readers_of(&self, name: &str) -> Value {
        let mut readers = Vec::new();
        for (reader, stack) in &self.stacks {
            let mut resources =
                stack.export["deployment"]["resources"].as_array().into_iter().flatten();
            if resources.any(|it| it["type"] == "pulumi:pulumi:StackReference" && it["id"] == name)
            {
                let parts: Vec<_> = reader.split('/').collect();
                readers.push(json!({"organization": parts[0], "routingProject": parts[1], "name": parts[2], "version": 1}));
            }
        }
        json!({"referencedStacks": readers})
    }

    fn about_stack(&mut self, name: &str, method: &str, path: &[&str], call: &Call) -> Answer {
        if (method, path) == ("GET", &["downstreamreferences"]) {
            return Ok(self.readers_of(name));
        }
        let (body, next_id) = (&call.body, self.updates.len());
        let stack = self.stacks.get_mut(name).ok_or(NOT_FOUND)?;
        let latest = stack.versions.last().copied();
        let running = latest.filter(|id| self.updates[*id].status == "in-progress");
        let each = |field: &str| body[field].as_array().unwrap().iter();
        Ok(match (method, path) {
            ("GET", []) => {
                let parts: Vec<_> = name.split('/').collect();
                let kind = running.map(|id| &*self.updates[id].kind).or(self.other_operation);
                let operation =
                    kind.map(|kind| json!({"kind": kind, "author": "operator", "started": 1}));
                json!({
                    "orgName": parts[0], "projectName": parts[1], "stackName": parts[2],
                    "tags": stack.tags, "config": stack.config, "currentOperation": operation,
                    "activeUpdate": latest.map(|id| id.to_string()).unwrap_or_default(),
                })
            }
            ("DELETE", []) => {
                if call.query["force"] != "true"
                    && stack.export["deployment"]["resources"][0].is_object()
                {
                    return Err((400, "Bad Request: Stack still contains resources."));
                }
                self.stacks.remove(name);
                json!({})
            }
            ("PATCH", ["tags"]) => std::mem::replace(&mut stack.tags, body.clone()),
            ("POST", ["tags"]) if !stack.tags[text(&body["name"])].is_null() => {
                return Err((400, "Bad Request: The tag exists."));
            }
            (_, ["tags", name]) if stack.tags[*name].is_null() => return Err(NOT_FOUND),
            ("POST", ["tags"]) | ("PATCH", ["tags", _]) => {
                stack.tags[text(&body["name"])] = body["value"].clone();
                json!({})
            }
            ("DELETE", ["tags", name]) => {
                stack.tags.as_object_mut().unwrap().remove(*name);
                json!({})
            }
            ("GET", ["export"]) => stack.export.clone(),
            ("GET", ["export", version]) => {
                let id =
                    stack.versions.get(version.parse::<usize>().unwrap() - 1).ok_or(NOT_FOUND)?;
                self.updates[*id].export.clone()
            }
            ("GET", ["updates"]) => {
                let number = |name| call.query.get(name).map(|it| it.parse::<usize>().unwrap());
                let size = number("pageSize").unwrap_or(1000);
                let page = stack
                    .versions
                    .iter()
                    .enumerate()
                    .rev()
                    .skip(size * (number("page").unwrap_or(1) - 1));
                let entries = page.take(size).map(|(index, id)| {
                    let Update { kind, program, status, .. } = &self.updates[*id];
                    json!({
                        "kind": kind, "version": index + 1, "startTime": 1, "endTime": 2,
                        "result": status.replace("cancelled", "failed"), "config": program["config"],
                        "message": program["metadata"]["message"].as_str().unwrap_or_default(),
                    })
                });
                json!({"updates": entries.collect::<Vec<_>>()})
            }
            ("GET", ["policypacks"]) if !self.is_old => {
                let mut packs = self.required_policies.clone();
                if call.query.get("mode").is_none_or(|mode| mode != "preventative") {
                    packs.extend(self.audited_policies.clone());
                }
                json!({"requiredPolicies": packs})
            }
            ("POST", ["encrypt"]) => json!({"ciphertext": scramble(&body["plaintext"])}),
            ("POST", ["decrypt"]) => json!({"plaintext": scramble(&body["ciphertext"])}),
            ("POST", ["batch-encrypt"]) if !self.is_old => {
                json!({"ciphertexts": each("plaintexts").map(scramble).collect::<Value>()})
            }
            ("POST", ["batch-decrypt"]) if !self.is_old => {
                json!({"plaintexts": each("ciphertexts").map(|it| (text(it), scramble(it))).collect::<Value>()})
            }
            ("POST", [kind @ ("update" | "preview" | "refresh" | "destroy")]) => {
                self.updates.push(Update {
                    kind: kind.to_string(),
                    program: body.clone(),
                    ..Update::default()
                });
                json!({"updateID": next_id.to_string(), "requiredPolicies": self.required_policies})
            }
            ("GET", ["update", id]) => {
                json!({"status": self.updates[id.parse::<usize>().unwrap()].status})
            }
            ("POST", ["update", id, "cancel"]) => {
                let id = running.filter(|running| running.to_string() == *id);
                self.updates[id.ok_or((409, "The Update has already completed"))?].status =
                    "cancelled".into();
                json!({})
            }
            ("POST", _) if running.is_some() => {
                return Err((409, "Conflict: Another update is currently in progress."));
            }
            ("POST", ["update", id]) => {
                let id: usize = id.parse().unwrap();
                let update = &mut self.updates[id];
                (update.status, update.export) = ("in-progress".into(), stack.export.clone());
                update.base = stack.export["deployment"].clone();
                if update.kind != "preview" {
                    stack.tags = body["tags"].clone();
                    stack.versions.push(id);
                }
                let mut started = self.grant(id);
                if !self.is_old {
                    started["journalVersion"] = body["journalVersion"].clone();
                }
                started
            }
            ("POST", ["import"]) => {
                stack.export = body.clone();
                stack.versions.push(next_id);
                let (kind, status) = ("import".into(), "succeeded".into());
                self.updates.push(Update {
                    kind,
                    status,
                    export: body.clone(),
                    ..Update::default()
                });
                json!({"updateId": next_id.to_string()})
            }
            ("POST", ["rename"]) => {
                let parts: Vec<_> = name.split('/').collect();
                let (project, new) = (text(&body["newProject"]), text(&body["newName"]));
                let export = (stack.export.to_string())
                    .replace(
                        &format!("pulumi:{}::{}::", parts[2], parts[1]),
                        &format!("pulumi:{new}::{project}::"),
                    )
                    .replace(
                        &format!("Stack::{}-{}", parts[1], parts[2]),
                        &format!("Stack::{project}-{new}"),
                    )
                    .replace(&format!(r#""stack":"{}""#, parts[2]), &format!(r#""stack":"{new}""#));
                let stack =
                    Stack { export: export.parse().unwrap(), ..self.stacks.remove(name).unwrap() };
                self.stacks.insert(format!("{}/{project}/{new}", parts[0]), stack);
                json!({})
            }
            _ => return Err(NOT_FOUND),
        })
    }

    fn grant(&self, id: usize) -> Value {
        let expiration = Timestamp::now().as_second() + self.lease_seconds.unwrap_or(300);
        let token = format!("{id}-{}", self.updates[id].renewals);
        json!({"version": id + 1, "token": token, "tokenExpiration": expiration})
    }

    fn under_lease(&mut self, name: &str, id: usize, action: &[&str], call: &Call) -> Answer {
        let update = &mut self.updates[id];
        let mut tokens = update.renewals.saturating_sub(1)..=update.renewals;
        let is_good =
            tokens.any(|number| call.authorization == format!("update-token {id}-{number}"));
        if !is_good || update.status != "in-progress" {
            return Err((403, "The provided update token has expired."));
        }
        match action {
            ["renew_lease"] => {
                update.renewals += 1;
                return Ok(self.grant(id));
            }
            ["checkpoint"] if self.is_old && call.body["version"] != 3 => {
                return Err((400, "Bad Request: unsupported deployment version"));
            }
            ["checkpoint"] => {
                update.export = call.body.clone();
                self.stacks.get_mut(name).unwrap().export = call.body.clone();
            }
            ["journalentries"] if !self.is_old => {
                for entry in call.body["entries"].as_array().unwrap() {
                    update.journal.insert(entry["sequenceID"].as_u64().unwrap(), entry.clone());
                }
                update.export = journal::fold(&update.base, update.journal.values());
                self.stacks.get_mut(name).unwrap().export = update.export.clone();
            }
            ["events", "batch"] => {
                update.events.extend(call.body["events"].as_array().unwrap().clone())
            }
            ["complete"] if self.refuses_completion => return Err((400, "Bad Request")),
            ["complete"] => update.status = text(&call.body["status"]).into(),
            _ => return Err(NOT_FOUND),
        }
        Ok(json!({}))
    }
}
