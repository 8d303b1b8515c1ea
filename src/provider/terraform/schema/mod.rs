//! What a Terraform provider offers, under the names that Pulumi programs use.

mod cache;
mod catalog;
mod decode;
mod inflect;
mod names;
mod package;

pub use cache::{RawSchemas, SchemaCache};
pub use catalog::{Catalog, Kind, Naming};
pub use inflect::singular;
pub use names::{default_property, first_free, nearest, snake, without_prefix};
pub use package::package_schema;

#[cfg(test)]
pub use names::name_fields;
