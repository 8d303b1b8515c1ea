//! One line of a journal: `<checksum> v1 <number> <JSON>`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};

use crate::model::{Context, Error, Layout, Result};
use crate::store::format::sha256;
use crate::store::{Transaction, Update};

const VERSION: &str = "v1";
const CHECKSUM_LENGTH: usize = 16;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Entry<'a> {
    Start(Start),
    /// Everything that one flush made durable, so that only a last line can ever be torn.
    Steps(Cow<'a, [Transaction]>),
    /// A checkpoint that holds everything up to here is about to be written.
    Checkpoint {
        hash: String,
        layout: Layout,
    },
    /// The same, for the last checkpoint of the run.
    End {
        hash: String,
    },
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Start {
    /// The hash of the checkpoint that the run began with.
    pub extends: String,
    /// For the history, should the run not live to write it.
    pub update: Update,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Counts from 1 through all segments, so that a missing record shows.
    pub number: u64,
    pub entry: Entry<'static>,
}

pub fn encode(number: u64, entry: &Entry<'_>) -> Result<String> {
    let json = serde_json::to_string(entry).context("cannot encode a journal record")?;
    let body = format!("{VERSION} {number} {json}");
    Ok(format!("{} {body}\n", &sha256(body.as_bytes())[..CHECKSUM_LENGTH]))
}

/// `None` if the line is not as it was written. An error if it is, and yet cannot be understood.
pub fn decode(line: &[u8]) -> Result<Option<Record>> {
    let parts = str::from_utf8(line).ok().and_then(|line| line.trim_ascii_end().split_once(' '));
    let Some((_, body)) =
        parts.filter(|(checksum, body)| sha256(body.as_bytes())[..CHECKSUM_LENGTH] == **checksum)
    else {
        return Ok(None);
    };
    let newer = |finding: String| {
        Error::other(finding).with_hint("use the version of plumb that wrote it, or a newer one")
    };
    let mut fields = body.splitn(3, ' ');
    match (fields.next(), fields.next().and_then(|number| number.parse().ok()), fields.next()) {
        (Some(VERSION), Some(number), Some(json)) => serde_json::from_str(json)
            .map(|entry| Some(Record { number, entry }))
            .map_err(|error| newer(format!("record {number} cannot be understood: {error}"))),
        _ => Err(newer("it is in a format that this plumb does not know".into())),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_format_is_pinned() {
        for line in
            include_str!("../../../tests/fixtures/store/journal-v1.txt").split_inclusive('\n')
        {
            let record = decode(line.as_bytes()).unwrap().unwrap();
            assert_eq!(encode(record.number, &record.entry).unwrap(), line);
        }
    }
}
