//! Benchmarks, which print the tables in docs/performance.md. They read `/proc`, so they need Linux.

pub mod meter;
mod peer;
mod scaling;
mod secrecy;
