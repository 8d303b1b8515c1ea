//! Programs in each language, on the stock SDKs.

mod bursts;
mod compiled;
mod external;
mod node;
mod python;
