//! Drives the real binary, with stock SDKs and real providers.

mod store;
mod support;
