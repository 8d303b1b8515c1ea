//! Drives the real binary, with stock SDKs and real providers.

mod builtin;
mod commands;
mod config;
mod console;
mod environments;
mod inline;
mod key_services;
mod starting;
mod store;
mod languages;
mod plugins;
mod support;
mod terraform;
