//! SSH signatures, as `ssh-keygen -Y` makes and checks them.

mod agent;
mod approvers;
mod key;

pub use self::approvers::Approvers;
pub(crate) use self::approvers::Person;
pub use self::key::SigningKey;

/// Keeps a signature on a commit or a file from passing for an approval.
const NAMESPACE: &str = "plumb-approval";
