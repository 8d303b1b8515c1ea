//! The real engine and store against an in-memory cloud, with the invariants checked after every
//! write. `histories` plays random programs, operators and faults; `scenarios` plays chosen ones.

mod approvals;
mod cloud;
mod dice;
mod edits;
mod histories;
mod invariants;
mod operator;
mod program;
mod replay;
mod scenarios;
mod world;
