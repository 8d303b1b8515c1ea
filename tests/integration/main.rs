//! Drives the real binary, with stock SDKs and real providers.

mod support;
