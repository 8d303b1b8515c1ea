//! Ciphers for a stack's secrets: a passphrase, or a key service.

pub mod aws;
pub mod azure;
mod cipher;
mod data_key;
pub mod gcp;
mod key_service;
mod keyring;
mod known;
mod mask_event;
mod passphrase;
mod plain_texts;
mod request;
mod settings;
mod variables;
pub mod vault;

pub use cipher::{Cipher, expect_answers, open, seal};
pub use data_key::random_bytes;
pub use keyring::{Keyring, Question};
pub use known::{follow_drift, forget_inferred_marks, mark_known, seal_known};
pub use mask_event::Masker;
pub use passphrase::lacks_passphrase;
pub use settings::{KeySettings, is_same_key};
pub use variables::Variables;
