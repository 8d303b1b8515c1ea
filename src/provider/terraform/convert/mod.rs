//! Between Pulumi's properties and Terraform's values.

mod delta;
mod files;
mod inputs;
mod outputs;
mod stored;

pub use files::Files;
pub use inputs::{DEFAULTS, Encoded, encode, encode_settings, encode_value, outside_secrets};
pub use outputs::{decode, inputs_of, keep_secrets, mark_sensitive};
pub use stored::{MISSING_ID, Stored, id_of, record};
