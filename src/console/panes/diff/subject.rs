//! What the pane can be asked to show.

use std::sync::Arc;

use crate::diff::{Diff, Masking};
use crate::model::{AssetSource, PropertyMap, Resource, Step, Value};

/// Up to about this many bytes are compared on the drawing thread, which spares a flicker.
const SMALL: usize = 16 * 1024;

#[derive(Clone)]
pub enum Subject {
    Nothing,
    Step(Arc<Step>),
    Held {
        approved: Arc<Step>,
        now: Arc<Step>,
    },
    Records {
        old: Option<Arc<Resource>>,
        new: Option<Arc<Resource>>,
    },
    Maps {
        old: Arc<PropertyMap>,
        new: Arc<PropertyMap>,
    },
    /// These two are listed, not compared.
    Record(Arc<Resource>),
    Values(Arc<PropertyMap>),
}

impl Subject {
    /// By identity, since comparing values is the very work to be saved.
    pub(super) fn is(&self, other: &Self) -> bool {
        fn same<T>(a: &Option<Arc<T>>, b: &Option<Arc<T>>) -> bool {
            a.as_ref().map(Arc::as_ptr) == b.as_ref().map(Arc::as_ptr)
        }
        match (self, other) {
            (Self::Nothing, Self::Nothing) => true,
            (Self::Step(a), Self::Step(b)) => Arc::ptr_eq(a, b),
            (Self::Held { approved: a, now: b }, Self::Held { approved: c, now: d }) => {
                Arc::ptr_eq(a, c) && Arc::ptr_eq(b, d)
            }
            (Self::Records { old: a, new: b }, Self::Records { old: c, new: d }) => {
                same(a, c) && same(b, d)
            }
            (Self::Maps { old: a, new: b }, Self::Maps { old: c, new: d }) => {
                Arc::ptr_eq(a, c) && Arc::ptr_eq(b, d)
            }
            (Self::Record(a), Self::Record(b)) => Arc::ptr_eq(a, b),
            (Self::Values(a), Self::Values(b)) => Arc::ptr_eq(a, b),
            _ => false,
        }
    }

    /// Whether this is a later version of `other`, in which the reader keeps their place.
    pub(super) fn is_version_of(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Step(a), Self::Step(b)) => a.key == b.key,
            (Self::Record(a), Self::Record(b)) => a.urn == b.urn,
            // The same listing, after its secrets were decrypted.
            (Self::Values(a), Self::Values(b)) => {
                a.keys().eq(b.keys())
                    && self.is_small()
                    && a.values().zip(b.values()).all(|(a, b)| a.contains_secret() || a == b)
            }
            _ => false,
        }
    }

    pub(super) fn diff(&self, masking: &Masking) -> Diff {
        match self {
            Self::Nothing => Diff::of_values(&PropertyMap::new(), masking),
            Self::Step(step) => Diff::of_step(step, masking),
            Self::Held { approved, now } => Diff::of_held(approved, now, masking),
            Self::Records { old, new } => Diff::of_records(old.as_deref(), new.as_deref(), masking),
            Self::Maps { old, new } => Diff::of_maps(old, new, masking),
            Self::Record(record) => Diff::of_record(record, masking),
            Self::Values(values) => Diff::of_values(values, masking),
        }
    }

    /// Stops counting as soon as the answer is no.
    pub(super) fn is_small(&self) -> bool {
        fn of_records(records: [&Option<Arc<Resource>>; 2]) -> Vec<&PropertyMap> {
            records.into_iter().flatten().flat_map(|r| [&r.inputs, &r.outputs]).collect()
        }
        let maps = match self {
            Self::Nothing => Vec::new(),
            Self::Step(step) => of_records([&step.old, &step.new]),
            Self::Held { approved, now } => of_records([&approved.new, &now.new]),
            Self::Records { old, new } => of_records([old, new]),
            Self::Maps { old, new } => vec![&**old, &**new],
            Self::Record(record) => vec![&record.inputs, &record.outputs],
            Self::Values(values) => vec![&**values],
        };
        let mut bytes = 0;
        let mut overflows = |value: &Value| {
            bytes += 16
                + match value {
                    Value::String(text) => text.len(),
                    Value::Bytes(raw) => raw.len(),
                    Value::Asset(asset) => match &asset.source {
                        Some(AssetSource::Text(text)) => text.len(),
                        _ => 0,
                    },
                    Value::Archive(_) => SMALL,
                    _ => 0,
                };
            bytes > SMALL
        };
        !maps.into_iter().flat_map(PropertyMap::values).any(|value| value.any(&mut overflows))
    }
}
