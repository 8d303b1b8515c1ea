use serde_json::{Value as Json, json};

use super::*;
use crate::model::{Urn, Value};

const REPLACE: Action = Action::Replace(ReplaceOrder::CreateFirst);

fn step(kind: &str, action: Action, old: Json, new: Json) -> Step {
    let urn = Urn::new("dev", "shop", kind, "orders");
    let record = |inputs: Json| {
        let inputs = Value::from(inputs).as_object()?.clone();
        Some(Resource { custom: true, inputs, ..Resource::new(urn.clone()) }.into())
    };
    Step { old: record(old), new: record(new), ..Step::new(urn.clone(), action) }
}

fn kind_of(step: &Step) -> Option<RiskKind> {
    RiskRules::default().risk_of(step).map(|risk| risk.kind)
}

#[test]
fn data_is_lost_only_if_the_object_goes() {
    for kind in
        ["aws:rds/instance:Instance", "aws:index/sqsQueue:SqsQueue", "gcp:storage/bucket:Bucket"]
    {
        let mut delete = step(kind, Action::Delete, json!({}), Json::Null);
        assert_eq!(kind_of(&delete), Some(RiskKind::DataLoss));
        assert_eq!(kind_of(&step(kind, REPLACE, json!({}), json!({}))), Some(RiskKind::DataLoss));
        assert_eq!(
            kind_of(&step(kind, Action::Update, json!({}), json!({"tags": {"a": "b"}}))),
            None
        );
        std::sync::Arc::make_mut(delete.old.as_mut().unwrap()).retain_on_delete = true;
        assert_eq!(kind_of(&delete), None);
    }
}

#[test]
fn access_opens_with_a_new_entry_and_not_with_a_new_description() {
    let group = |old: Json, new: Json| {
        let kind = "aws:ec2/securityGroup:SecurityGroup";
        kind_of(&step(kind, Action::Update, json!({"ingress": old}), json!({"ingress": new})))
    };
    let open = |port: u16, note: &str| json!({"cidrBlocks": ["0.0.0.0/0"], "fromPort": port, "description": note});
    assert_eq!(group(json!([open(443, "a")]), json!([open(443, "b")])), None);
    assert_eq!(group(json!([open(443, "a")]), json!([open(22, "a")])), Some(RiskKind::Access));
    assert_eq!(group(json!([open(443, "a")]), json!([])), None);
    assert_eq!(group(json!([]), json!([{"cidrBlocks": ["10.0.0.0/8"]}])), None);
}

#[test]
fn a_policy_is_read_inside_its_text() {
    let policy = |statement: Json| {
        let inputs = json!({"policy": json!({"Statement": statement}).to_string()});
        kind_of(&step("aws:s3/bucketPolicy:BucketPolicy", Action::Create, Json::Null, inputs))
    };
    assert_eq!(
        policy(json!([{"Effect": "Allow", "Principal": {"AWS": "*"}}])),
        Some(RiskKind::Access)
    );
    assert_eq!(policy(json!({"Effect": "Allow", "Principal": "*"})), Some(RiskKind::Access));
    assert_eq!(policy(json!([{"Effect": "Deny", "Principal": "*"}, {"Effect": "Allow"}])), None);
}

#[test]
fn a_restart_and_a_delete_before_the_create_are_downtime() {
    let sized = |size| json!({"instanceClass": size});
    let database = "aws:rds/instance:Instance";
    assert_eq!(
        kind_of(&step(database, Action::Update, sized("a"), sized("b"))),
        Some(RiskKind::Downtime)
    );
    assert_eq!(kind_of(&step(database, Action::Create, Json::Null, sized("b"))), None);
    let first = Action::Replace(ReplaceOrder::DeleteFirst);
    assert_eq!(kind_of(&step("a:b:C", first, json!({}), json!({}))), Some(RiskKind::Downtime));
    assert_eq!(kind_of(&step("a:b:C", REPLACE, json!({}), json!({}))), None);
}

#[test]
fn a_team_adds_rules_up_to_the_top_of_its_repository() {
    let outside = tempfile::tempdir().unwrap();
    let top = outside.path().join("repository");
    let project = top.join("shop");
    for folder in [&project, &top.join(".git")] {
        std::fs::create_dir_all(folder).unwrap();
    }
    std::fs::write(outside.path().join(FILE_NAME), "not read").unwrap();
    let rule = "\u{feff}[[rule]]\r\nrisk = 'data-loss'\r\nnames = ['ord*']\r\nmessage = 'ours'\r\n";
    std::fs::write(top.join(FILE_NAME), rule).unwrap();
    let delete = step("a:b:C", Action::Delete, json!({}), Json::Null);
    assert_eq!(RiskRules::load(&project).unwrap().risk_of(&delete).unwrap().reason, "ours");

    for (text, complaint) in [
        ("version = 2", "not 2"),
        ("[[rule]]\nrisk = 'access'\nmessage = ''", "rule 1: it needs `types` or `names`"),
        ("[[rule]]\nrisk = 'fire'", "line 2"),
    ] {
        std::fs::write(project.join(FILE_NAME), text).unwrap();
        let error = RiskRules::load(&project).err().unwrap().to_string();
        assert!(error.contains(FILE_NAME) && error.contains(complaint), "{error}");
    }
}
