//! What a Terraform provider offers, under the names that Pulumi programs use.

mod cache;
mod catalog;
mod decode;
mod inflect;
mod names;
mod package;
mod signature;

pub use cache::{RawSchemas, SchemaCache};
pub use catalog::{Catalog, Kind, Naming};
pub use inflect::singular;
pub use names::{default_property, first_free, nearest, snake, without_prefix};
pub use package::package_schema;
pub use signature::Signature;

#[cfg(test)]
pub use names::name_fields;
