//! Pulumi's calls for one resource, carried out with Terraform's.

mod calls;
mod changes;
mod check;
mod diff;
mod naming;
mod paths;
mod propose;
mod read;
mod sets;
mod write;

pub use calls::Calls;
pub use naming::would_keep_its_name;
pub use sets::align_sets;
