//! Protobuf's `Struct` and `Value`, with each nested message left as bytes.
//!
//! prost's own types give up at about 30 levels of nesting, which Kubernetes schemas exceed.
//! These are read one level at a time, so the limit is ours to choose.

use std::collections::BTreeMap;

use bytes::Bytes;
use prost::{Message, Oneof};

#[derive(Clone, PartialEq, Message)]
pub(crate) struct Struct {
    /// Each is a [`WireValue`].
    #[prost(btree_map = "string, bytes", tag = "1")]
    pub(super) fields: BTreeMap<String, Vec<u8>>,
}

#[derive(Clone, PartialEq, Message)]
pub(crate) struct WireValue {
    #[prost(oneof = "Kind", tags = "1, 2, 3, 4, 5, 6")]
    pub(super) kind: Option<Kind>,
}

#[derive(Clone, PartialEq, Oneof)]
pub(super) enum Kind {
    #[prost(int32, tag = "1")]
    Null(i32),
    #[prost(double, tag = "2")]
    Number(f64),
    #[prost(string, tag = "3")]
    Text(String),
    #[prost(bool, tag = "4")]
    Bool(bool),
    /// A [`Struct`].
    #[prost(bytes = "bytes", tag = "5")]
    Map(Bytes),
    /// A [`List`].
    #[prost(bytes = "bytes", tag = "6")]
    List(Bytes),
}

#[derive(Clone, PartialEq, Message)]
pub(super) struct List {
    /// Each is a [`WireValue`].
    #[prost(bytes = "bytes", repeated, tag = "1")]
    pub(super) values: Vec<Bytes>,
}
