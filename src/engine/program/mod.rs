//! What a program asks of the engine: to declare resources, to call providers and to take outputs.

mod calls;
mod defaults;
mod goal;
mod monitor;
mod outputs;
mod registrar;
mod transforms;

pub use self::calls::Calls;
pub use self::defaults::DefaultProviders;
pub use self::goal::{Goal, InheritedOptions, package_of};
pub use self::monitor::{ProgramEnd, ProgramMonitor, RunningProgram};
pub use self::outputs::{HeldOutputs, Outputs};
pub use self::registrar::Registrar;
pub use self::transforms::Transforms;
