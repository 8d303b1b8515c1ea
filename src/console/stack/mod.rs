//! The views beside Review. Each file has one view's state, its commands and its drawing.

pub mod drift;
pub mod edits;
pub mod history;
mod inventory;
pub mod lock;
pub mod log;
pub mod outputs;
pub mod recovery;
pub mod resources;
pub mod review;
pub mod stored;
