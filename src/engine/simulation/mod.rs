//! The real engine and store against an in-memory cloud, with the invariants checked after every
//! write. `histories` runs random programs, operators and faults; `scenarios` runs chosen ones.

mod approvals;
mod cloud;

mod edits;
mod faults;
mod histories;
mod invariants;
mod operator;
mod program;
mod random;
mod remote;
mod replay;
mod scenarios;
mod world;
