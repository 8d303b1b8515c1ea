//! Typed SDKs from a package schema.
