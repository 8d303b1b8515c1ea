//! The transforms that the program has registered apart from any one resource.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::model::Urn;
use crate::runtime::{InvokeTransform, Transform};

type ResourceTransforms = Vec<Arc<dyn Transform>>;

#[derive(Default)]
pub struct Transforms {
    pub of_stack: Mutex<ResourceTransforms>,
    pub of_invokes: Mutex<Vec<Arc<dyn InvokeTransform>>>,
    /// A remote component's transforms, until its provider registers it.
    pub constructing: Mutex<HashMap<Urn, ResourceTransforms>>,
}
