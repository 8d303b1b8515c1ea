//! The tar stream whose hash identifies an archive.
//!
//! One byte of difference from Go's `archive/tar` would show as a change to every archive in a
//! stack that Pulumi last deployed, so the headers are laid out here and not by a library.

use std::io::{self, Read, Write};

use super::Content;
use super::members::join;

const BLOCK: usize = 512;
const NAME_SIZE: usize = 100;
const PREFIX_SIZE: usize = 155;
const LARGEST_OCTAL_SIZE: u64 = 0o77_777_777_777;

pub(super) fn append(to: &mut impl Write, name: &[u8], content: Content<'_>) -> io::Result<()> {
    let size = content.size;
    let mut records = Vec::new();
    if !name.is_ascii() || name.len() > NAME_SIZE {
        records.extend(pax_record("path", name));
    }
    if size > LARGEST_OCTAL_SIZE {
        records.extend(pax_record("size", size.to_string().as_bytes()));
    }
    let kind = if name.ends_with(b"/") { b'5' } else { b'0' };
    match fit_name(name) {
        Some((prefix, name)) if size <= LARGEST_OCTAL_SIZE => {
            to.write_all(&header(prefix, name, kind, size))?
        }
        _ => {
            let (folder, file) = name.split_at(last_slash(name).map_or(0, |slash| slash + 1));
            let mut label = only_ascii(&join(&[folder, b"PaxHeaders.0", file]));
            label.truncate(NAME_SIZE);
            let length = records.len() as u64;
            to.write_all(&header(&[], without_end_slashes(&label), b'x', length))?;
            to.write_all(&records)?;
            pad(to, length)?;
            let size = if size > LARGEST_OCTAL_SIZE { 0 } else { size };
            to.write_all(&header(&[], &shorten(only_ascii(name)), kind, size))?;
        }
    }
    if io::copy(&mut content.take(size.saturating_add(1)), to)? != size {
        return Err(io::Error::other("its size changed while it was being read"));
    }
    pad(to, size)
}

pub(super) fn finish(to: &mut impl Write) -> io::Result<()> {
    to.write_all(&[0; 2 * BLOCK])
}

fn pad(to: &mut impl Write, written: u64) -> io::Result<()> {
    let used = (written % BLOCK as u64) as usize;
    to.write_all(&[0; BLOCK][..(BLOCK - used) % BLOCK])
}

fn header(prefix: &[u8], name: &[u8], kind: u8, size: u64) -> [u8; BLOCK] {
    let mut block = [0; BLOCK];
    let mut put = |at: usize, field: &[u8]| block[at..at + field.len()].copy_from_slice(field);
    let mode = if kind == b'x' { 0 } else { 0o600 };
    put(0, name);
    // Mode, owner, group, size, time, and the checksum as it is counted.
    put(100, format!("{mode:07o}\0{0:07}\0{0:07}\0{size:011o}\0{0:011}\0{1:8}", 0, "").as_bytes());
    put(156, &[kind]);
    put(257, b"ustar\x0000");
    if kind != b'x' {
        put(329, b"0000000\x000000000\0");
    }
    put(345, prefix);
    let checksum: u32 = block.iter().copied().map(u32::from).sum();
    block[148..156].copy_from_slice(format!("{checksum:06o}\0 ").as_bytes());
    block
}

/// The name as the prefix and name fields of a plain header, if it fits them.
fn fit_name(name: &[u8]) -> Option<(&[u8], &[u8])> {
    if !name.is_ascii() {
        return None;
    }
    if name.len() <= NAME_SIZE {
        return Some((&[], name));
    }
    let slash = last_slash(&name[..(name.len() - 1).min(PREFIX_SIZE + 1)])?;
    let (prefix, rest) = (&name[..slash], &name[slash + 1..]);
    if prefix.is_empty() || rest.len() > NAME_SIZE { None } else { Some((prefix, rest)) }
}

/// A name that is cut off at a slash would read as a folder, so it is ended before that.
fn shorten(mut name: Vec<u8>) -> Vec<u8> {
    if name.len() > NAME_SIZE {
        name.truncate(NAME_SIZE);
        let end = without_end_slashes(&name).len();
        if let Some(slash) = name.get_mut(end) {
            *slash = 0;
        }
    }
    name
}

/// `<length> <key>=<value>\n`, where the length counts its own digits.
fn pax_record(key: &str, value: &[u8]) -> Vec<u8> {
    let rest = [b" ", key.as_bytes(), b"=", value, b"\n"].concat();
    let with_digits_of = |length: usize| rest.len() + length.to_string().len();
    [with_digits_of(with_digits_of(rest.len())).to_string().as_bytes(), &rest].concat()
}

fn last_slash(name: &[u8]) -> Option<usize> {
    name.iter().rposition(|byte| *byte == b'/')
}

fn without_end_slashes(name: &[u8]) -> &[u8] {
    &name[..name.iter().rposition(|byte| *byte != b'/').map_or(0, |last| last + 1)]
}

fn only_ascii(name: &[u8]) -> Vec<u8> {
    name.iter().copied().filter(u8::is_ascii).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::asset::sha256;

    #[test]
    fn a_member_that_claims_the_largest_size_is_refused() {
        let error = append(&mut io::sink(), b"a", Content::new(u64::MAX, &b"x"[..])).unwrap_err();
        assert_eq!(error.to_string(), "its size changed while it was being read");
    }

    /// Each hash begins as that of the tar which Go writes for one such file.
    #[test]
    fn awkward_names_are_laid_out_as_go_does() {
        let run = |letter: &str, count| letter.repeat(count);
        let cases = [
            (run("a", 100), "f599684330a09c36"),
            (run("a", 101), "8efe9f492f2b8c53"),
            (run("d", 60) + "/" + &run("f", 60), "acd05855d7984f86"),
            (run("d", 155) + "/" + &run("f", 100), "25b933bf85716491"),
            (run("d", 156) + "/f", "62f8f91e8d241dfa"),
            ("héllo/wörld.txt".into(), "91427666600d606f"),
            ("日本語".into(), "b0b5b002f80907b2"),
            (run("d", 99) + "/" + &run("f", 101), "38d9b208330c8046"),
            (format!("é{}", run("x", 88)), "3e3a5312896f1675"),
            (format!("é{}", run("x", 89)), "7ef7322a72fa7b3c"),
            (format!("é{}", run("x", 90)), "a004d5a3a26e394a"),
            ("./é/../é".into(), "7107d776d95a0177"),
            ("folder/".into(), "0024c5fe8758007c"),
        ];
        for (name, expected) in cases {
            let body: &[u8] = if name.ends_with('/') { b"" } else { b"x" };
            let mut tar = Vec::new();
            append(&mut tar, name.as_bytes(), Content::new(body.len() as u64, body)).unwrap();
            finish(&mut tar).unwrap();
            assert_eq!(&sha256(&tar[..]).unwrap()[..16], expected, "{name}");
        }
    }
}
