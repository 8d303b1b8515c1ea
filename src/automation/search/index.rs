//! The plain texts of a state, one resource to a line, so that most lines need not be parsed.

use regex::{Regex, RegexBuilder};
use serde::{Deserialize, Serialize};

use super::{Hit, Match};
use crate::model::{
    Context, Error, ErrorKind, PropertyPath, Resource, Result, Segment, Snapshot, StackIdentity,
    Urn, Value,
};

/// Of an excerpt, on each side of the text.
const CONTEXT: usize = 60;
const LONGEST_TEXT: usize = 4096;

#[derive(Clone)]
pub struct Needle {
    plain: Regex,
    /// As it stands in a line of the index.
    escaped: Regex,
}

impl Needle {
    /// Case is ignored, and so is the space around the text.
    pub fn new(text: &str) -> Result<Self> {
        let text = text.trim();
        if !(1..=LONGEST_TEXT).contains(&text.len()) {
            let message = format!("the text to search for must have 1 to {LONGEST_TEXT} bytes");
            return Err(Error::new(ErrorKind::Usage, message));
        }
        let literal = |text: &str| {
            let pattern = RegexBuilder::new(&regex::escape(text)).case_insensitive(true).build();
            pattern.context("cannot search for that")
        };
        let quoted = serde_json::Value::from(text).to_string();
        Ok(Self { plain: literal(text)?, escaped: literal(&quoted[1..quoted.len() - 1])? })
    }

    fn excerpt(&self, value: &str) -> Option<String> {
        let found = self.plain.find(value)?;
        let start = value.floor_char_boundary(found.start().saturating_sub(CONTEXT));
        let end = value.ceil_char_boundary(found.end() + CONTEXT);
        let before = if start > 0 { "…" } else { "" };
        let after = if end < value.len() { "…" } else { "" };
        Some(format!("{before}{}{after}", &value[start..end]))
    }
}

#[derive(Serialize, Deserialize)]
struct Line {
    urn: Urn,
    id: String,
    /// Each with its place.
    values: Vec<(String, String)>,
}

pub fn of(state: &Snapshot) -> String {
    let mut text = String::new();
    for record in &state.resources {
        text += &serde_json::to_string(&Line::of(record)).expect("a line holds only text");
        text.push('\n');
    }
    text
}

pub fn find(index: &str, stack: &StackIdentity, needle: &Needle) -> Result<Vec<Hit>> {
    let mut hits = Vec::new();
    for line in index.lines().filter(|line| needle.escaped.is_match(line)) {
        let line: Line = serde_json::from_str(line).context("cannot read the index")?;
        let matches = line.matches(needle);
        if !matches.is_empty() {
            hits.push(Hit { stack: stack.clone(), urn: line.urn, id: line.id, matches });
        }
    }
    Ok(hits)
}

impl Line {
    /// An output that repeats its input is there once.
    fn of(record: &Resource) -> Self {
        let mut values = Vec::new();
        let outputs = record.outputs.iter().filter(|(key, it)| record.inputs.get(key) != Some(it));
        let parts =
            record.inputs.iter().map(|it| ("inputs", it)).chain(outputs.map(|it| ("outputs", it)));
        for (part, (key, value)) in parts.filter(|(_, (key, _))| !key.starts_with("__")) {
            let path = PropertyPath::key(part).child(Segment::Key(key.clone()));
            collect(path, value, &mut values);
        }
        Self { urn: record.urn.clone(), id: record.id.clone(), values }
    }

    fn matches(&self, needle: &Needle) -> Vec<Match> {
        let mut places =
            vec![("name", self.urn.name()), ("type", self.urn.type_token()), ("id", &self.id)];
        // Only as a whole, or every resource would match its project's and its stack's name.
        if needle
            .plain
            .find(self.urn.as_str())
            .is_some_and(|it| it.len() == self.urn.as_str().len())
        {
            places.push(("urn", self.urn.as_str()));
        }
        places.extend(self.values.iter().map(|(place, value)| (place.as_str(), value.as_str())));
        let matching = places.into_iter().filter_map(|(place, value)| {
            Some(Match { place: place.to_owned(), excerpt: needle.excerpt(value)? })
        });
        matching.collect()
    }
}

/// Leaves out every secret, be it encrypted or imported in the open.
fn collect(path: PropertyPath, value: &Value, values: &mut Vec<(String, String)>) {
    match value {
        Value::String(text) => values.push((path.to_string(), text.clone())),
        Value::Number(number) => values.push((path.to_string(), number.to_string())),
        Value::Array(items) => {
            for (index, item) in items.iter().enumerate() {
                collect(path.child(Segment::Index(index)), item, values);
            }
        }
        Value::Object(map) => {
            for (key, item) in map {
                collect(path.child(Segment::Key(key.clone())), item, values);
            }
        }
        _ => {}
    }
}
