//! Config values: their keys, their shape in a stack file, and how the layers combine.

mod declaration;
mod key;
mod layers;
mod secrecy;
mod setting;
mod settings;

pub(super) use declaration::Declaration;
pub use key::{ConfigPath, parse_key};
pub use layers::{Layers, Origin};
pub use secrecy::looks_like_a_secret;
pub use setting::Setting;
pub use settings::Settings;
