//! Keys, and the commands that they stand for.

pub mod command;
pub mod key;
pub mod keymap;
