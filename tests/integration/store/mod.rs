//! Backends: one contract for all of them, and what happens when runs die or stores fail.

mod aws;
mod benchmark;
mod cloud;
mod contract;
mod crashes;
mod faults;
mod gcs;
mod history;
mod limits;
mod logins;
mod postgres;
mod proxies;
mod proxy;
mod pulumi;
mod required_policies;
mod review_lock;
mod runs;
mod servers;
mod service;
mod silence;
pub mod site;
mod vanished;
