//! What holds for any records, also those that no engine would write.

use std::sync::Arc;

use proptest::prelude::*;

use super::record::{self, Record};
use super::{Entry, Fold, Journal};
use crate::model::{
    Change, Instance, InstanceId, Instances, OperationId, PendingKind, PendingOperation, Resource,
    Urn, Value,
};

fn value() -> impl Strategy<Value = Value> {
    let leaf = prop_oneof![
        any::<bool>().prop_map(Value::Bool),
        (prop::num::f64::NORMAL | prop::num::f64::INFINITE).prop_map(Value::Number),
        any::<String>().prop_map(Value::String),
        "[\r\n\u{2028}\"\\\\ ]{0,3}".prop_map(Value::String),
        any::<Vec<u8>>().prop_map(Value::Bytes),
    ];
    leaf.prop_recursive(3, 8, 3, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..3).prop_map(Value::Array),
            prop::collection::btree_map(any::<String>(), inner, 0..3)
                .prop_map(|map| Value::Object(map.into())),
        ]
    })
}

fn change() -> impl Strategy<Value = Change> {
    let record = (any::<String>(), value()).prop_map(|(name, value)| {
        let urn = Urn::new("dev", "shop", "x:y:Z", &name);
        Arc::new(Resource { inputs: [("key".into(), value)].into(), ..Resource::new(urn) })
    });
    let id = || (0..4usize).prop_map(InstanceId);
    let operation = || (0..3usize).prop_map(OperationId);
    let record = record.boxed();
    prop_oneof![
        (id(), record.clone(), prop::collection::vec(id(), 0..3))
            .prop_map(|(id, record, uses)| Change::Put(id, Instance { record, uses })),
        id().prop_map(Change::Remove),
        (operation(), record).prop_map(|(id, resource)| {
            Change::Begin(id, PendingOperation { resource, kind: PendingKind::Creating })
        }),
        operation().prop_map(Change::End),
    ]
}

fn steps(changes: Vec<Change>) -> Entry<'static> {
    Entry::Steps(vec![changes].into())
}

proptest! {
    #![proptest_config(ProptestConfig::with_cases(64))]

    #[test]
    fn a_record_is_one_line_and_reads_back(number: u64, changes in prop::collection::vec(change(), 0..4)) {
        let entry = steps(changes);
        let line = record::encode(number, &entry).unwrap();
        prop_assert_eq!(line.find('\n'), Some(line.len() - 1));
        prop_assert_eq!(record::decode(line.as_bytes()).unwrap(), Some(Record { number, entry }));
    }

    #[test]
    fn a_journal_cut_anywhere_folds_to_the_state_after_its_whole_records(
        changes in prop::collection::vec(change(), 1..6),
        cut: prop::sample::Index,
    ) {
        let start = Entry::Checkpoint { hash: "empty".into(), layout: Default::default() };
        let lines = (2..).zip(&changes).map(|(n, one)| record::encode(n, &steps(vec![one.clone()])));
        let lines: Vec<_> = lines.map(Result::unwrap).collect();
        let mut kept = lines.concat().into_bytes();
        kept.truncate(cut.index(kept.len() + 1));

        let (mut expected, mut end) = (Instances::default(), 0);
        for (change, line) in changes.into_iter().zip(&lines) {
            end += line.len();
            // A record that lacks only its newline is whole.
            if end <= kept.len() + 1 {
                expected.apply(change);
            }
        }
        let bytes = [record::encode(1, &start).unwrap().into_bytes(), kept].concat();
        let journal = Journal::parse([("run.1.journal".to_owned(), bytes.into())]).unwrap();
        prop_assert_eq!(journal.damage(), None);
        let folded = journal.fold("empty", &Default::default()).unwrap();
        prop_assert_eq!(folded, Fold::Extended(Box::new(expected.to_snapshot())));
    }
}
