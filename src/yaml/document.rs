//! A parsed file, and errors that point into it.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;
use std::sync::Arc;

use super::parse::{MAX_BYTES, too_large};
use super::{Fault, Node, Position, parse};
use crate::model::{Context, Error, Result};

#[derive(Clone, Debug)]
pub struct Document {
    /// What errors call it.
    pub name: String,
    pub text: Arc<str>,
    /// Null if the file is empty.
    pub root: Node,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).with_context(|| format!("cannot read {name}"))?;
        Self::parse(&name, &decode(&name, file)?)
    }

    pub fn parse(name: &str, text: &str) -> Result<Self> {
        let root = parse(text).map_err(|fault| locate(name, fault))?;
        Ok(Self { name: name.to_owned(), text: text.into(), root })
    }

    /// An error that starts with `<file>:<line>:<column>`.
    pub fn error(&self, position: Position, message: impl Display) -> Error {
        self.blame(Fault::new(position, message))
    }

    pub fn blame(&self, fault: Fault) -> Error {
        locate(&self.name, fault)
    }
}

/// The text of a file, without its byte order mark.
pub fn decode(name: &str, source: impl Read) -> Result<String> {
    let mut bytes = Vec::new();
    let mut limited = source.take(MAX_BYTES as u64 + 1);
    limited.read_to_end(&mut bytes).with_context(|| format!("cannot read {name}"))?;
    if bytes.len() > MAX_BYTES {
        return Err(locate(name, too_large()));
    }
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(&bytes);
    if is_malformed || text.contains('\0') {
        let line = text.split(['\0', '\u{fffd}']).next().unwrap_or_default().split('\n').count();
        return Err(Error::other(format!("{name}:{line}: this line is not UTF-8 text"))
            .with_hint("save the file as UTF-8"));
    }
    Ok(text.into_owned())
}

fn locate(name: &str, fault: Fault) -> Error {
    let error = Error::other(format!("{name}:{fault}"));
    fault.hint.into_iter().fold(error, Error::with_hint)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_no_part_of_the_text() {
        let utf16: Vec<u8> = "\u{feff}a: é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(decode("f", utf16.as_slice()).unwrap(), "a: é");
        assert_eq!(decode("f", "\u{feff}a: é".as_bytes()).unwrap(), "a: é");
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        let error = decode("f.yaml", b"a: 1\nb: caf\xe9\n".as_slice()).unwrap_err();
        assert_eq!(error.to_string(), "f.yaml:2: this line is not UTF-8 text");
    }

    #[test]
    fn an_endless_file_is_refused() {
        let error = decode("f.yaml", std::io::repeat(b'#')).unwrap_err();
        assert_eq!(error.to_string(), "f.yaml:1:1: the file is larger than 64 MiB");
    }
}
