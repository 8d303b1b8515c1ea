//! Drives the real binary, with stock SDKs and real providers.

mod advice;
mod approval;
mod benchmark;
mod builtin;
mod commands;
mod config;
mod console;
mod environments;
mod estate;
#[cfg(all(target_os = "linux", target_arch = "x86_64"))]
mod halfway;
mod inline;
mod key_services;
mod languages;
mod limits;
mod named_files;
mod open_files;
mod packages;
mod plugins;
mod pressure;
mod runs;
mod scheduling;
mod secrets;
mod spares;
mod starting;
mod store;
mod support;
mod terraform;
