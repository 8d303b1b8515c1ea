//! A small stack, and a plan for it with one step of each kind.

use std::sync::Arc;

use jiff::{SignedDuration, Timestamp};

use crate::automation::Update;
use crate::model::{
    Action, ChangeKind, Config, ConfigValue, Drift, PropertyChange, PropertyMap, PropertyPath,
    ReplaceOrder, Resource, Snapshot, Step, Urn, Value,
};

pub const PASSWORD: &str = "canary-7f3a-hunter2";

pub fn now() -> Timestamp {
    "2026-03-02T09:30:00Z".parse().unwrap()
}

pub fn urn(name: &str) -> Urn {
    let kind = match name {
        "shop-prod" => "pulumi:pulumi:Stack",
        "vpc" => "aws:ec2/vpc:Vpc",
        "subnet" => "aws:ec2/subnet:Subnet",
        "app-db" => "aws:rds/instance:Instance",
        "cache" => "aws:elasticache/cluster:Cluster",
        "old-queue" => "aws:sqs/queue:Queue",
        _ => "aws:lambda/function:Function",
    };
    Urn::new("prod", "shop", kind, name)
}

fn map(entries: &[(&str, Value)]) -> PropertyMap {
    entries.iter().map(|(key, value)| (key.to_string(), value.clone())).collect()
}

/// `needs` pairs an input with the resource that it comes from.
fn record(name: &str, inputs: &[(&str, Value)], needs: &[(&str, &str)]) -> Resource {
    let by_property = needs.iter().map(|(input, name)| (input.to_string(), vec![urn(name)]));
    Resource {
        custom: true,
        id: format!("{name}-41f2"),
        parent: Some(urn("shop-prod")),
        inputs: map(inputs),
        outputs: map(inputs),
        dependencies: needs.iter().map(|(_, name)| urn(name)).collect(),
        property_dependencies: by_property.collect(),
        source_position: Some("project:///index.ts#12,3".into()),
        ..Resource::new(urn(name))
    }
}

pub fn state() -> Snapshot {
    let password = Value::secret(PASSWORD);
    let outputs = map(&[
        ("database", map(&[("host", "db.internal".into()), ("password", password.clone())]).into()),
        ("token", password.clone()),
        ("url", "https://shop.example/日本語".into()),
    ]);
    let leaky = format!("postgres://app:{PASSWORD}@db.internal");
    let resources = [
        Resource { outputs, ..Resource::new(urn("shop-prod")) },
        Resource { protect: true, ..record("vpc", &[("cidr", "10.0.0.0/16".into())], &[]) },
        record(
            "subnet",
            &[("cidr", "10.0.1.0/24".into()), ("vpcId", "vpc-41f2".into())],
            &[("vpcId", "vpc")],
        ),
        record(
            "app-db",
            &[("password", password), ("subnetId", "subnet-41f2".into())],
            &[("subnetId", "subnet")],
        ),
        record("api", &[("dsn", leaky.into()), ("memory", 128.into())], &[("dsn", "app-db")]),
        record("old-queue", &[("delay", 5.into())], &[]),
    ];
    Snapshot { resources: resources.map(Arc::new).into(), ..Snapshot::default() }
}

pub fn config() -> Config {
    let values = [("aws:region", "eu-west-1".into()), ("shop:password", Value::secret(PASSWORD))];
    values.map(|(key, value)| (key.to_owned(), ConfigValue(value))).into()
}

/// A step on a resource of the state that sets one input, if any.
pub fn change(name: &str, action: Action, set: Option<(&str, Value)>) -> Arc<Step> {
    let old = state().live(&urn(name)).unwrap().clone();
    let (mut new, mut changes) = (Resource::clone(&old), Vec::new());
    if let Some((key, value)) = set {
        new.inputs.insert(key.into(), value.clone());
        new.outputs.insert(key.into(), value);
        let (path, forces_replace) = (PropertyPath::key(key), matches!(action, Action::Replace(_)));
        changes.push(PropertyChange {
            path,
            kind: ChangeKind::Update,
            forces_replace,
            input_diff: true,
        });
    }
    let stays = !matches!(action, Action::Delete | Action::Refresh(Drift::Gone));
    let new = stays.then(|| new.into());
    Step { old: Some(old), new, changes, ..Step::new(urn(name), action) }.into()
}

pub fn create(name: &str, needs: &str) -> Arc<Step> {
    let new = Resource {
        id: String::new(),
        ..record(name, &[("link", Value::Unknown)], &[("link", needs)])
    };
    Step { new: Some(new.into()), ..Step::new(urn(name), Action::Create) }.into()
}

pub fn plan() -> Vec<Arc<Step>> {
    let replace = Action::Replace(ReplaceOrder::CreateFirst);
    vec![
        change("shop-prod", Action::Same, None),
        change("vpc", Action::Same, None),
        change("subnet", replace, Some(("cidr", "10.0.2.0/24".into()))),
        change("app-db", replace, Some(("subnetId", Value::Unknown))),
        change("api", Action::Update, Some(("dsn", Value::Unknown))),
        create("cache", "vpc"),
        create("worker", "cache"),
        change("old-queue", Action::Delete, None),
    ]
}

pub fn step(name: &str) -> Arc<Step> {
    plan().into_iter().find(|step| step.urn().name() == name).unwrap()
}

pub fn drift() -> Vec<Arc<Step>> {
    vec![
        change("vpc", Action::Refresh(Drift::None), None),
        change("subnet", Action::Refresh(Drift::None), Some(("freeAddresses", 240.into()))),
        change("api", Action::Refresh(Drift::Changed), Some(("memory", 512.into()))),
        change("old-queue", Action::Refresh(Drift::Gone), None),
    ]
}

pub fn history() -> Vec<Update> {
    let updates = [
        (3, "update", "succeeded", "Give the API more memory"),
        (2, "refresh", "failed", ""),
        (1, "update", "succeeded", "First release"),
    ];
    let update = |(version, kind, result, message): (u64, &str, &str, &str)| {
        let started = now() - SignedDuration::from_hours(30 * (3 - version as i64) + 2);
        let details = [("exec.user", "deploy"), ("git.head", "9c41f2ab07")];
        Update {
            version,
            kind: kind.into(),
            started,
            ended: Some(started + SignedDuration::from_secs(75)),
            message: message.into(),
            result: result.into(),
            changes: [("update".to_owned(), 1)].into(),
            environment: details.map(|(key, value)| (key.to_owned(), value.to_owned())).into(),
            config: Default::default(),
        }
    };
    updates.map(update).into()
}
