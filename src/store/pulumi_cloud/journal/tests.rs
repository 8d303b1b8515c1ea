use std::collections::{BTreeMap, BTreeSet};

use proptest::prelude::*;

use super::*;

/// Folds entries by the rules of the service.
struct Service {
    base: Vec<Option<Arc<Resource>>>,
    appended: BTreeMap<u64, Arc<Resource>>,
}

impl Service {
    /// Returns how many records were sent.
    fn take(&mut self, journal: &mut Journal) -> usize {
        let entries = journal.unsent().entries;
        journal.note_sent();
        for entry in entries.iter().filter(|entry| entry.new_snapshot.is_none()) {
            let in_place = entry.state.clone().filter(|_| entry.kind == Kind::Outputs as u8);
            if let Some(position) = entry.remove_old {
                self.base[position].clone_from(&in_place);
            }
            if let Some(operation) = entry.remove_new {
                self.appended.remove(&operation).unwrap();
                self.appended.extend(in_place.map(|record| (operation, record)));
            }
            if entry.kind == Kind::Success as u8 {
                self.appended
                    .extend(entry.state.clone().map(|record| (entry.operation_id, record)));
            }
        }
        entries.iter().filter(|entry| entry.state.is_some()).count()
    }

    fn state(&self) -> Snapshot {
        let resources = self.appended.values().chain(self.base.iter().flatten()).cloned().collect();
        Snapshot { resources, ..Snapshot::default() }
    }
}

fn started(base: &Snapshot) -> (Journal, Service) {
    let records = base.resources.iter().cloned().map(Some).collect();
    (Journal::on(base), Service { base: records, appended: BTreeMap::new() })
}

/// Each record has a name, an ID, and the name of an earlier one that it needs, if there is such a one.
fn state(records: &[(u8, u8, u8)]) -> Snapshot {
    let urn = |name: u8| Urn::new("dev", "shop", "a:b:C", &name.to_string());
    let (mut names, mut copies, mut resources) = (BTreeSet::new(), BTreeSet::new(), Vec::new());
    for &(name, id, need) in records.iter().filter(|(name, id, _)| copies.insert((*name, *id))) {
        let dependencies =
            Vec::from_iter((need != name && names.contains(&need)).then(|| urn(need)));
        let (id, delete) = (id.to_string(), !names.insert(name));
        resources.push(Arc::new(Resource {
            custom: true,
            id,
            delete,
            dependencies,
            ..Resource::new(urn(name))
        }));
    }
    Snapshot { resources, ..Snapshot::default() }
}

proptest! {
    #[test]
    fn the_service_has_each_state_in_a_valid_order(
        states in prop::collection::vec(prop::collection::vec((0..6u8, 0..2u8, 0..6u8), 0..9), 2..6),
    ) {
        let (mut journal, mut service) = started(&state(&states[0]));
        for wanted in states[1..].iter().map(|records| state(records)) {
            journal.advance_to(&wanted);
            service.take(&mut journal);
            let folded = service.state();
            prop_assert_eq!(folded.faults().len(), 0, "{:?}", folded.faults());
            prop_assert_eq!(folded.resources.len(), wanted.resources.len());
            prop_assert!(wanted.resources.iter().all(|record| folded.resources.contains(record)));
            let first_copies = folded.resources.iter().scan(BTreeSet::new(), |seen, it| {
                Some(seen.insert(it.urn.clone()) != it.delete)
            });
            prop_assert!(first_copies.into_iter().all(|is_right| is_right));
        }
    }
}

#[test]
fn a_new_record_comes_after_its_provider() {
    let urn = Urn::new("dev", "shop", "pulumi:providers:a", "default");
    let provider = Resource { custom: true, id: "1".into(), ..Resource::new(urn.clone()) };
    let mut wanted = Snapshot { resources: vec![Arc::new(provider)], ..Snapshot::default() };
    let (mut journal, mut service) = started(&wanted);
    let record = Resource::clone(&state(&[(0, 0, 0)]).resources[0]);
    let provider = Some(crate::model::ProviderRef { urn, id: "1".into() });
    wanted.resources.push(Arc::new(Resource { provider, ..record }));
    journal.advance_to(&wanted);
    service.take(&mut journal);
    assert_eq!(service.state().resources, wanted.resources);
}

#[test]
fn a_new_record_takes_along_only_what_it_needs() {
    let mut records = Vec::from_iter((0..100).map(|name| (name, 0, 0)));
    let (mut journal, mut service) = started(&state(&records));
    journal.advance_to(&state(&records));
    assert_eq!(service.take(&mut journal), 0);
    records.push((100, 0, 50));
    journal.advance_to(&state(&records));
    assert_eq!(service.take(&mut journal), 3);
}
