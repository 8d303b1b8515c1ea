//! Drives the real binary, with stock SDKs and real providers.

mod commands;
mod config;
mod console;
mod environments;
mod key_services;
mod store;
mod support;
mod terraform;
