//! A snapshot that keeps, as it is read, only the resource with the stack's outputs.

use std::fmt;
use std::sync::Arc;

use serde::de::{SeqAccess, Visitor};
use serde::{Deserialize, Deserializer};

use crate::model::{Resource, Snapshot};

#[derive(Deserialize)]
pub struct RootOnly {
    #[serde(default)]
    resources: Option<Roots>,
    #[serde(flatten)]
    rest: Snapshot,
}

impl From<RootOnly> for Snapshot {
    fn from(read: RootOnly) -> Self {
        Self { resources: read.resources.unwrap_or_default().0, ..read.rest }
    }
}

#[derive(Default)]
struct Roots(Vec<Arc<Resource>>);

impl<'de> Deserialize<'de> for Roots {
    fn deserialize<D: Deserializer<'de>>(from: D) -> Result<Self, D::Error> {
        from.deserialize_seq(Self::default())
    }
}

impl<'de> Visitor<'de> for Roots {
    type Value = Self;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a list of resources")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut list: A) -> Result<Self, A::Error> {
        while let Some(record) = list.next_element::<Resource>()? {
            if record.urn.is_root_stack() {
                self.0.push(record.into());
            }
        }
        Ok(self)
    }
}
