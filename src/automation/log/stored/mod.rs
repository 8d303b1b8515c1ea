//! A run's log as it is stored and sent: JSON lines without secrets, compressed in frames.
//!
//! A record or a step is written once, and later lines name it by its number.

mod decode;
mod encode;
mod remask;
#[cfg(test)]
mod tests;

use std::io::Read;
use std::sync::Arc;

use bytes::Bytes;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

pub use self::decode::{Decoded, Decoder, Parsed};
pub use self::encode::Encoder;
use crate::input::Limit;
use crate::model::{
    Context, Event, FailureKind, HoldReason, NotApplied, Op, Plan, Resource, Result, RunInfo,
    RunStatus, Step, StepKey,
};

const VERSION: u32 = 1;
const COMPRESSION_LEVEL: i32 = 1;

/// Some whole lines. Frames that follow each other can be read as one.
#[derive(Clone)]
pub struct Frame {
    pub bytes: Bytes,
    /// Before compression.
    pub size: usize,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
enum Line {
    Start {
        version: u32,
        run: Box<RunInfo>,
    },
    /// Resources and steps are each numbered from 0, in the order of their lines.
    Resource(Arc<Resource>),
    /// `step` has no records of its own.
    Step {
        step: Box<Step>,
        old: Option<usize>,
        new: Option<usize>,
    },
    Record {
        number: u64,
        at: Timestamp,
        event: Box<Entry>,
    },
    End(RunStatus),
}

/// An [`Event`], with numbers in the place of its steps and resources.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase", rename_all_fields = "camelCase")]
enum Entry {
    Proposed { plan: Plan, steps: Vec<usize> },
    Approved { plan: Plan, steps: Vec<usize>, left_out: Vec<(StepKey, NotApplied)> },
    Planned(usize),
    Revised(usize),
    Held { step: usize, approved: Option<usize>, why: HoldReason },
    Started { step: usize, op: Op },
    Finished { step: usize, op: Op, state: Option<usize> },
    Failed { step: usize, op: Op, kind: FailureKind, message: String },
    NotApplied { step: usize, why: NotApplied },
    OldCopyKept { step: usize, why: NotApplied },
    Other(Event),
}

impl Frame {
    fn of(text: &[u8]) -> Self {
        let compress = || {
            let mut compressor = zstd::bulk::Compressor::new(COMPRESSION_LEVEL)?;
            compressor.include_checksum(true)?;
            compressor.compress(text)
        };
        let mut bytes = compress().expect("zstd has room for any input");
        bytes.shrink_to_fit();
        Self { bytes: bytes.into(), size: text.len() }
    }
}

fn decompress(frames: &[u8]) -> Result<String> {
    let most = Limit::GENERATED.bytes() as u64 + 1;
    let mut text = String::new();
    let frames = zstd::Decoder::with_buffer(frames).context("cannot decompress it")?;
    frames.take(most).read_to_string(&mut text).context("cannot decompress it")?;
    Limit::GENERATED.check(text.len() as u64)?;
    Ok(text)
}
