//! The file in which a bootstrap lists the modules that the next interpreter can load ahead.

use std::convert::Infallible;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use tempfile::NamedTempFile;

use crate::model::{Context, Result};
use crate::plugin::Supply;

/// Written by a spare that has loaded something which has changed since, and so has run nothing.
const OUTDATED: &str = "!outdated";
const INTERVAL: Duration = Duration::from_millis(50);

pub(super) struct ModuleNotes {
    supply: Arc<Supply>,
    file: NamedTempFile,
    unfinished_line: Vec<u8>,
    is_outdated: bool,
}

impl ModuleNotes {
    pub fn new(supply: Arc<Supply>) -> Result<Self> {
        let file = NamedTempFile::with_prefix("plumb-").context("cannot make a temporary file")?;
        Ok(Self { supply, file, unfinished_line: Vec::new(), is_outdated: false })
    }

    pub fn path(&self) -> &Path {
        self.file.path()
    }

    /// Lets a spare load each module while the program does.
    pub async fn follow(&mut self) -> Infallible {
        loop {
            tokio::time::sleep(INTERVAL).await;
            self.read();
        }
    }

    /// For when the interpreter has ended. Returns whether it refused to run the program.
    pub fn finish(&mut self) -> bool {
        self.read();
        if self.is_outdated {
            self.supply.forget_modules();
        }
        std::mem::take(&mut self.is_outdated)
    }

    fn read(&mut self) {
        self.file.read_to_end(&mut self.unfinished_line).ok();
        let Some(end) = self.unfinished_line.iter().rposition(|byte| *byte == b'\n') else {
            return;
        };
        let lines: Vec<u8> = self.unfinished_line.drain(..=end).collect();
        for line in String::from_utf8_lossy(&lines).lines() {
            match line {
                OUTDATED => self.is_outdated = true,
                module => self.supply.learn(module),
            }
        }
    }
}
