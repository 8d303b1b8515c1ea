//! Arguments and plain output.
