//! How long a stack's providers took over their changes, the last time that they made each.

use std::collections::{BTreeMap, HashMap};
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::{Op, Urn};

/// A quicker call is remembered only as one of its type.
const NOTABLE: Duration = Duration::from_millis(500);
const MOST_RESOURCES: usize = 2000;

/// In milliseconds, under keys such as `create aws:s3:Bucket` and `create aws:s3:Bucket::logs`.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Durations {
    types: BTreeMap<String, u64>,
    resources: BTreeMap<String, u64>,
}

/// A call to a provider that changes something.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Call {
    Create,
    Update,
    Delete,
}

impl Call {
    pub fn of(op: Op) -> Option<Self> {
        match op {
            Op::Create | Op::CreateReplacement => Some(Self::Create),
            Op::Update => Some(Self::Update),
            Op::Delete | Op::DeleteReplaced => Some(Self::Delete),
            _ => None,
        }
    }

    fn type_key(self, urn: &Urn) -> String {
        let verb = match self {
            Self::Create => "create",
            Self::Update => "update",
            Self::Delete => "delete",
        };
        format!("{verb} {}", urn.type_token())
    }

    fn resource_key(self, urn: &Urn) -> String {
        format!("{}::{}", self.type_key(urn), urn.name())
    }
}

impl Durations {
    pub fn is_empty(&self) -> bool {
        self.types.is_empty()
    }

    /// What it took for this resource, or else for the middle one of its type.
    pub fn expected(&self, call: Call, urn: &Urn) -> Option<Duration> {
        if self.is_empty() {
            return None;
        }
        let own = self.resources.get(&call.resource_key(urn));
        own.or_else(|| self.types.get(&call.type_key(urn))).copied().map(Duration::from_millis)
    }

    /// `None` if none of these calls was slow, or was expected to be.
    pub fn after(&self, calls: &[(Call, Urn, Duration)]) -> Option<Self> {
        let is_notable = |(call, urn, took): &(Call, Urn, Duration)| {
            self.expected(*call, urn).unwrap_or_default().max(*took) >= NOTABLE
        };
        if !calls.iter().any(is_notable) {
            return None;
        }
        let mut next = self.clone();
        let mut by_type: HashMap<String, Vec<u64>> = HashMap::new();
        for (call, urn, took) in calls {
            let milliseconds = took.as_millis().try_into().unwrap_or(u64::MAX);
            by_type.entry(call.type_key(urn)).or_default().push(milliseconds);
            if *took >= NOTABLE {
                next.resources.insert(call.resource_key(urn), milliseconds);
            } else {
                next.resources.remove(&call.resource_key(urn));
            }
        }
        for (key, mut all) in by_type {
            all.sort_unstable();
            next.types.insert(key, all[(all.len() - 1) / 2]);
        }
        let mut slowest = Vec::from_iter(next.resources);
        slowest.sort_by_key(|(_, took)| std::cmp::Reverse(*took));
        next.resources = slowest.into_iter().take(MOST_RESOURCES).collect();
        Some(next)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_slow_resource_is_remembered_by_name_and_the_others_by_type() {
        let urn = |name| Urn::new("dev", "shop", "x:y:Z", name);
        let created = |name, took| (Call::Create, urn(name), Duration::from_millis(took));
        assert_eq!(Durations::default().after(&[created("a", 499)]), None);

        let calls = [created("a", 10), created("b", 30), created("db", 9000)];
        let first = Durations::default().after(&calls).unwrap();
        let expected =
            |of: &Durations, name| of.expected(Call::Create, &urn(name)).unwrap().as_millis();
        assert_eq!([expected(&first, "db"), expected(&first, "new")], [9000, 30]);
        assert_eq!(first.expected(Call::Delete, &urn("db")), None);
        assert_eq!(expected(&first.after(&[created("db", 20)]).unwrap(), "db"), 20);
    }
}
