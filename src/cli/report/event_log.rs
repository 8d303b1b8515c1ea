//! Where `--event-log` goes.

use std::fs::File;
use std::io::Write;

use crate::automation::EventStream;
use crate::model::{Context, Result};

pub(super) enum EventLog {
    File(File),
    /// To the Automation API client that started plumb.
    Stream(EventStream),
}

impl EventLog {
    /// Starts a file afresh, so that after a preview and an update it holds the update.
    pub fn open(target: &str) -> Result<Self> {
        let opened = match target.strip_prefix("tcp://") {
            Some(address) => EventStream::connect(address).map(Self::Stream),
            None => File::create(target).map(Self::File).context(target),
        };
        opened.context("cannot open the event log")
    }

    pub fn write(&mut self, line: String) -> Result<()> {
        match self {
            Self::File(file) => {
                file.write_all(line.as_bytes()).context("cannot write the event log")
            }
            Self::Stream(stream) => {
                stream.send(line.trim_end().to_owned());
                Ok(())
            }
        }
    }

    pub async fn close(self) -> Result<()> {
        match self {
            Self::File(_) => Ok(()),
            Self::Stream(stream) => stream.close().await.context("cannot send the event log"),
        }
    }
}
