//! Benchmarks, which print the tables in docs/performance.md. They read `/proc`, so they need Linux.

mod estate;
pub mod meter;
mod peer;
mod scaling;
mod secrecy;
