//! Evaluates environments (Pulumi ESC).

mod definition;
mod evaluate;
mod functions;
mod host;
mod item;
mod opened;
mod sources;
mod template;

pub use definition::{Definition, full_name};
pub use evaluate::Access;
pub use host::{check, evaluate_inline, evaluate_named, missing};
pub use item::Item;
pub use opened::{Exported, Opened};
