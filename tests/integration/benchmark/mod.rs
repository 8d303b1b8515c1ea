//! Benchmarks, which print the tables in docs/performance.md. They read `/proc`, so they need Linux.

mod critical_path;
mod estate;
pub mod meter;
mod peer;
mod real_sdks;
mod scaling;
mod secrecy;
