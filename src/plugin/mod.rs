//! Finds, downloads, starts and stops child processes.

mod group;
mod process;

pub(crate) use group::ProcessGroup;
pub(crate) use process::{Output, Process, Stream, discard};
