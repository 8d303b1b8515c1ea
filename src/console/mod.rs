//! The terminal console.

mod theme;
