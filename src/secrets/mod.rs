//! Ciphers for a stack's secrets: a passphrase, or a key service.

mod cipher;

pub use cipher::{Cipher, open, seal};
