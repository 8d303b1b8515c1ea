//! Pulumi's calls for one resource, carried out with Terraform's.

mod calls;
mod changes;
mod check;
mod converter;
mod diagnostics;
mod diff;
mod function;
mod naming;
mod paths;
mod propose;
mod read;
mod sets;
mod write;

pub use calls::Calls;
pub use check::check;
pub use converter::Converter;
pub use diagnostics::Diagnostics;
pub use diff::diff;
pub use function::call_function;
pub use naming::would_keep_its_name;
pub use read::{invoke, read};
pub use sets::align_sets;
pub use write::Writer;
