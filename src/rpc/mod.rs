//! Pulumi's gRPC protocol: the generated code, and conversion to and from [`crate::model`].

mod engine_service;
mod loader_service;
mod options;
mod sdk_trace;
mod status;
mod transport;
mod value;
mod wire;

pub(crate) use engine_service::engine_routes;
pub(crate) use loader_service::{Load, with_loader};
pub(crate) use options::{
    config_texts, decode_dependencies, encode_dependencies, non_empty, parse_all, parse_optional,
    text_of, texts_of,
};
pub(crate) use status::{describe, detail, is_lost};
pub(crate) use transport::{Listener, MESSAGE_LIMIT, Reply, Serving, connect};
pub(crate) use value::{Dialect, decode, decode_value};
pub(crate) use wire::{Struct, WireValue};

#[expect(clippy::enum_variant_names, reason = "the names are the protocol's")]
pub(crate) mod pulumi {
    tonic::include_proto!("pulumirpc");
}

mod codegen {
    tonic::include_proto!("codegen");
}

mod health {
    tonic::include_proto!("grpc.health.v1");
}

pub(crate) mod google {
    tonic::include_proto!("google.rpc");
}
