//! One line of a journal: `<checksum> v1 <number> <JSON>`.

use std::borrow::Cow;

use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;

use crate::input::Limit;
use crate::json;
use crate::model::{Context, Error, Layout, Result, SecretsProvider};
use crate::store::format::sha256;
use crate::store::{Transaction, Update};

const VERSION: &str = "v1";
const CHECKSUM_LENGTH: usize = 16;
/// `{"steps": [[`
const LEVELS_AROUND_A_CHANGE: usize = 3;

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[expect(clippy::large_enum_variant, reason = "a journal has one start, and few entries are kept")]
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
    /// What the run's secrets are sealed under, should its checkpoints vanish.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub key: Option<SecretsProvider>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    /// Counts from 1 through all segments, so that a missing record shows.
    pub number: u64,
    pub entry: Entry<'static>,
}

pub fn encode(number: u64, entry: &Entry<'_>) -> Result<String> {
    let levels = match entry {
        Entry::Steps(_) => json::DEEPEST + LEVELS_AROUND_A_CHANGE,
        _ => json::DEEPEST,
    };
    // One record can be most of a large stack, so it stays where it was encoded.
    let line = || {
        let mut line = json::encode_within(entry, Limit::GENERATED, levels)?;
        line.splice(..0, format!("{VERSION} {number} ").into_bytes());
        let checksum = format!("{} ", &sha256(&line)[..CHECKSUM_LENGTH]);
        line.splice(..0, checksum.into_bytes());
        line.push(b'\n');
        Limit::GENERATED.check(line.len() as u64)?;
        String::from_utf8(line).map_err(Error::other)
    };
    line().context("cannot encode a journal record")
}

/// Each change is parsed on its own, so that it may hold whatever a checkpoint may.
fn parse(json: &str) -> serde_json::Result<Entry<'static>> {
    #[derive(Deserialize)]
    struct Outline<'a> {
        #[serde(borrow)]
        steps: Option<Vec<Vec<&'a RawValue>>>,
    }
    let Outline { steps: Some(steps) } = serde_json::from_str(json)? else {
        return serde_json::from_str(json);
    };
    let transaction = |changes: Vec<&RawValue>| -> serde_json::Result<Transaction> {
        changes.into_iter().map(|change| serde_json::from_str(change.get())).collect()
    };
    let transactions: Vec<_> = steps.into_iter().map(transaction).collect::<Result<_, _>>()?;
    Ok(Entry::Steps(transactions.into()))
}

/// `None` if the line is not as it was written, or too deep for any version to read. An error if it
/// cannot be understood for another reason.
pub fn decode(line: &[u8]) -> Result<Option<Record>> {
    let Ok(text) = str::from_utf8(line) else { return Ok(None) };
    let Some((checksum, body)) = text.trim_ascii_end().split_once(' ') else { return Ok(None) };
    if sha256(body.as_bytes())[..CHECKSUM_LENGTH] != *checksum {
        return Ok(None);
    }
    let newer = |finding: String| {
        Error::other(finding).with_hint("use the version of plumb that wrote it, or a newer one")
    };
    let mut fields = body.splitn(3, ' ');
    match (fields.next(), fields.next().and_then(|number| number.parse().ok()), fields.next()) {
        (Some(VERSION), Some(number), Some(json)) => match parse(json) {
            Ok(entry) => Ok(Some(Record { number, entry })),
            Err(error) if json::is_too_deep(&error) => Ok(None),
            Err(error) => Err(newer(format!("record {number} cannot be understood: {error}"))),
        },
        _ => Err(newer("it is in a format that this plumb does not know".into())),
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Arc;

    use super::*;
    use crate::model::{Change, Instance, InstanceId, Resource, Snapshot, Urn, Value};
    use crate::store::format::{Checkpoint, Extras};

    #[test]
    fn the_format_is_pinned() {
        for line in
            include_str!("../../../tests/fixtures/store/journal-v1.txt").split_inclusive('\n')
        {
            let record = decode(line.as_bytes()).unwrap().unwrap();
            assert_eq!(encode(record.number, &record.entry).unwrap(), line);
        }
    }

    #[test]
    fn whatever_a_checkpoint_holds_a_journal_holds_and_nothing_unreadable_is_written() {
        for levels in 115..130 {
            let mut record = Resource::new(Urn::new("dev", "shop", "a:b:C", "c"));
            let deep = (0..levels).fold(Value::Null, |inner, _| vec![inner].into());
            record.inputs.insert("deep".into(), deep);
            let record = Arc::new(record);

            let state = Snapshot { resources: vec![record.clone()], ..Snapshot::default() };
            match Checkpoint::encode("dev".into(), Some(&state), &Extras::default()) {
                Ok(bytes) => assert_eq!(Checkpoint::decode(&bytes).unwrap().latest, Some(state)),
                Err(error) => assert!(levels > 121 && error.message().contains("deep of urn:")),
            }
            let put = Change::Put(InstanceId(0), Instance { record, uses: Vec::new() });
            let entry = Entry::Steps(vec![vec![put]].into());
            match encode(1, &entry) {
                Ok(line) => assert_eq!(decode(line.as_bytes()).unwrap().unwrap().entry, entry),
                Err(error) => assert!(levels > 121, "{error}"),
            }
        }
    }
}
