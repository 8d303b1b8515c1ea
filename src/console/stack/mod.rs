//! One open stack: its screen, its views, and what they share.

pub mod across;
pub mod blame;
pub mod config;
mod describe;
pub mod drift;
pub mod edits;
mod estate;
pub mod history;
pub mod log;
mod outputs;
mod production;
pub mod recovery;
pub mod review;
mod runs;
mod screen;
mod source;
mod state;
pub mod steps;
pub mod stored;
mod view;

pub use self::screen::{StackScreen, Start};
use self::view::View;
pub use self::view::{Env, Notice, Output, StackInfo, WIDE};

/// Makes [`Tab`] and [`Views`] from one list.
macro_rules! views {
    ($($tab:ident => $field:ident: $view:ty,)*) => {
        /// Names a view. Its key is `show-NAME` in the keymap, in lower case.
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub enum Tab {
            $($tab,)*
        }

        impl Tab {
            pub const ALL: &[Self] = &[$(Self::$tab,)*];

            pub fn name(self) -> &'static str {
                match self {
                    $(Self::$tab => stringify!($tab),)*
                }
            }
        }

        #[derive(Default)]
        struct Views {
            $($field: $view,)*
        }

        impl Views {
            fn get(&self, tab: Tab) -> &dyn View {
                match tab {
                    $(Tab::$tab => &self.$field,)*
                }
            }

            fn get_mut(&mut self, tab: Tab) -> &mut dyn View {
                match tab {
                    $(Tab::$tab => &mut self.$field,)*
                }
            }
        }
    };
}

// Every view, in the order of the tabs.
views! {
    Estate => estate: estate::EstateView,
    Review => review: review::ReviewView,
    State => state: state::StateView,
    Drift => drift: drift::DriftView,
    History => history: history::HistoryView,
    Outputs => outputs: outputs::OutputsView,
    Log => log: log::LogView,
    Recovery => recovery: recovery::RecoveryView,
    Across => across: across::AcrossView,
}
