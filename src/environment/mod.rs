//! Evaluates environments (Pulumi ESC).

mod definition;
mod evaluate;
mod functions;
mod given;
mod host;
mod item;
mod loaders;
mod opened;
mod own_values;
mod sources;
mod template;

pub use definition::{Definition, full_name, versioned_name};
pub use evaluate::Access;
pub use given::parse_given;
pub use host::{check, evaluate_inline, evaluate_named, missing};
pub use item::Item;
pub use opened::{Exported, Opened};
