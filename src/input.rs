//! The files that users hand over: as text, however their editor saved it, and within a size limit.

use std::borrow::Cow;
use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::model::{Context, Error, Result};

/// In MiB.
#[derive(Clone, Copy)]
pub(crate) struct Limit(usize);

impl Limit {
    /// Projects, programs and settings.
    pub const WRITTEN: Self = Self(64);
    /// One value in a YAML program, and so a file that it reads.
    pub const VALUE: Self = Self(128);
    /// States, plans and schemas, before and after decompression.
    pub const GENERATED: Self = Self(1024);

    #[cfg(test)]
    pub const fn mebibytes(count: usize) -> Self {
        Self(count)
    }

    pub const fn bytes(self) -> usize {
        self.0 << 20
    }

    #[inline]
    pub fn check(self, size: u64) -> Result<()> {
        if self.allows(size) { Ok(()) } else { Err(self.refusal()) }
    }

    pub fn allows(self, size: u64) -> bool {
        size <= self.bytes() as u64
    }

    pub fn refusal(self) -> Error {
        Error::other(format!("it is larger than {} MiB, the most that plumb reads", self.0))
    }
}

pub(crate) fn read_text(path: &Path, limit: Limit) -> Result<String> {
    into_text(read(path, limit)?).with_context(|| unreadable(path.display()))
}

/// `None` if there is no such file.
pub(crate) fn read_optional_text(path: &Path, limit: Limit) -> Result<Option<String>> {
    let exists = path.try_exists().with_context(|| unreadable(path.display()))?;
    if exists { read_text(path, limit).map(Some) } else { Ok(None) }
}

pub(crate) fn read(path: &Path, limit: Limit) -> Result<Vec<u8>> {
    let file = open(path, limit)?;
    let size = file.metadata().with_context(|| unreadable(path.display()))?.len();
    read_into(Vec::with_capacity(limit.bytes().min(size as usize)), path.display(), file, limit)
}

/// Hands a file's content to `consume`, so that it need not be in memory.
pub(crate) fn scan<T>(
    path: &Path,
    limit: Limit,
    consume: impl FnOnce(&mut dyn Read) -> std::io::Result<T>,
) -> Result<T> {
    let most = limit.bytes() as u64 + 1;
    let mut content = open(path, limit)?.take(most);
    let result = consume(&mut content).with_context(|| unreadable(path.display()))?;
    limit.check(most - content.limit()).with_context(|| unreadable(path.display()))?;
    Ok(result)
}

fn open(path: &Path, limit: Limit) -> Result<File> {
    let name = path.display();
    let file = File::open(path).with_context(|| unreadable(&name))?;
    let size = file.metadata().with_context(|| unreadable(&name))?.len();
    limit.check(size).with_context(|| unreadable(&name))?;
    Ok(file)
}

pub(crate) fn read_stdin_text(limit: Limit) -> Result<String> {
    into_text(read_stream("stdin", std::io::stdin(), limit)?).with_context(|| unreadable("stdin"))
}

pub(crate) fn read_stream(name: impl Display, stream: impl Read, limit: Limit) -> Result<Vec<u8>> {
    read_into(Vec::new(), name, stream, limit)
}

fn read_into(
    mut bytes: Vec<u8>,
    name: impl Display,
    stream: impl Read,
    limit: Limit,
) -> Result<Vec<u8>> {
    let read = stream.take(limit.bytes() as u64 + 1).read_to_end(&mut bytes);
    let size = read.with_context(|| unreadable(&name))?;
    limit.check(size as u64).with_context(|| unreadable(&name))?;
    Ok(bytes)
}

/// UTF-8, or what a byte order mark says. The mark is no part of the text.
pub(crate) fn decode(bytes: &[u8]) -> Result<Cow<'_, str>> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(bytes);
    if is_malformed || text.contains('\0') {
        let line = text.split(['\0', '\u{fffd}']).next().unwrap_or_default().split('\n').count();
        return Err(Error::other(format!("line {line} is not UTF-8 text"))
            .with_hint("save the file as UTF-8"));
    }
    Ok(text)
}

/// A plan can be hundreds of megabytes, so bytes that are the text already are not copied.
fn into_text(bytes: Vec<u8>) -> Result<String> {
    match decode(&bytes)? {
        Cow::Borrowed(text) if text.len() == bytes.len() => {
            String::from_utf8(bytes).map_err(Error::other)
        }
        text => Ok(text.into_owned()),
    }
}

fn unreadable(name: impl Display) -> String {
    format!("cannot read {name}")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_byte_order_mark_is_no_part_of_the_text() {
        let utf16: Vec<u8> = "\u{feff}a: é".encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(decode(&utf16).unwrap(), "a: é");
        assert_eq!(decode("\u{feff}a: é".as_bytes()).unwrap(), "a: é");
    }

    #[test]
    fn another_encoding_is_refused_at_its_line() {
        let error = decode(b"a: 1\nb: caf\xe9\n").unwrap_err();
        assert_eq!(error.to_string(), "line 2 is not UTF-8 text");
    }

    #[test]
    fn an_endless_stream_and_a_huge_file_are_refused() {
        let error = read_stream("stdin", std::io::repeat(b'#'), Limit(1)).unwrap_err();
        let refusal = "it is larger than 1 MiB, the most that plumb reads";
        assert_eq!(error.to_string(), format!("cannot read stdin: {refusal}"));

        let file = tempfile::NamedTempFile::new().unwrap();
        file.as_file().set_len(1 << 40).unwrap();
        assert!(read(file.path(), Limit(1)).unwrap_err().message().ends_with(refusal));
    }
}
