//! The programs that the terminal is lent to.

use std::process::Command;
use std::time::{Duration, Instant};

use tokio::time::sleep;

use crate::model::{Context, Error, Result};
use crate::signals::{Unstoppable, is_in_foreground};

const POLL: Duration = Duration::from_millis(50);
/// No shell that could suspend the job takes longer to do so.
const SLOWEST_SHELL: Duration = Duration::from_secs(2);

pub enum Borrower {
    Shell,
    Editor(Box<Command>),
}

impl Borrower {
    /// Returns once the terminal is this process's again.
    pub async fn use_terminal(self) -> Result<()> {
        let unstoppable = Unstoppable::begin();
        let outcome = match self {
            Self::Editor(editor) => edit(*editor).await,
            Self::Shell => {
                unstoppable.stop_the_job();
                let began = Instant::now();
                while is_in_foreground() && began.elapsed() < SLOWEST_SHELL {
                    sleep(POLL / 5).await;
                }
                Ok(())
            }
        };
        while !is_in_foreground() {
            sleep(POLL).await;
        }
        outcome
    }
}

async fn edit(editor: Command) -> Result<()> {
    let status = tokio::process::Command::from(editor).status().await;
    match status.context("cannot start the editor")? {
        status if status.success() => Ok(()),
        status => Err(Error::other(format!("the editor ended with {status}"))
            .with_hint("check VISUAL and EDITOR")),
    }
}
