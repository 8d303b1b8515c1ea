//! Writes only JSON that plumb can read back.

use std::io::{self, Write};

use serde::Serialize;
use serde_json::Serializer;
use serde_json::ser::{CompactFormatter, Formatter, PrettyFormatter};

use crate::input::Limit;
pub(crate) use crate::model::DEEPEST_JSON as DEEPEST;
use crate::model::{Error, Result};

/// Most of what is encoded is one record, and should not move while it grows.
const USUAL_RECORD: usize = 2048;

/// On one line.
pub(crate) fn encode(value: &impl Serialize) -> Result<Vec<u8>> {
    encode_within(value, Limit::GENERATED, DEEPEST)
}

pub(crate) fn encode_within(value: &impl Serialize, size: Limit, levels: usize) -> Result<Vec<u8>> {
    write(value, CompactFormatter, size, levels)
}

/// On one line after all, if the white space is what makes it too large.
pub(crate) fn encode_indented(value: &impl Serialize, indent: &str) -> Result<Vec<u8>> {
    indented(value, indent, Limit::GENERATED)
}

fn indented(value: &impl Serialize, indent: &str, size: Limit) -> Result<Vec<u8>> {
    write(value, PrettyFormatter::with_indent(indent.as_bytes()), size, DEEPEST)
        .or_else(|_| encode_within(value, size, DEEPEST))
}

/// Whether the reader gave up at [`DEEPEST`]. It tells so only in words.
pub(crate) fn is_too_deep(error: &serde_json::Error) -> bool {
    error.is_syntax() && error.to_string().starts_with("recursion limit exceeded")
}

pub(crate) fn too_deep() -> Error {
    Error::other(format!("it is nested more than {DEEPEST} levels deep, the most that plumb reads"))
}

/// The length of a text between its quotes, and how many bytes of that are `"` or `\`.
/// `as_go` also escapes what [`go_json`](crate::model::go_json) does.
pub(crate) fn measure_text(text: &str, as_go: bool) -> (usize, usize) {
    let mut length = text.len();
    let mut escapes = 0;
    for byte in text.as_bytes() {
        let (added, special) = match byte {
            b'"' | b'\\' => (1, 2),
            b'\n' | b'\r' | b'\t' | 0x08 | 0x0c => (1, 1),
            0..0x20 => (5, 1),
            b'<' | b'>' | b'&' if as_go => (5, 1),
            _ => continue,
        };
        length += added;
        escapes += special;
    }
    if as_go {
        for separator in ['\u{2028}', '\u{2029}'] {
            let count = text.matches(separator).count();
            length += 3 * count;
            escapes += count;
        }
    }
    (length, escapes)
}

fn write(
    value: &impl Serialize,
    style: impl Formatter,
    size: Limit,
    levels: usize,
) -> Result<Vec<u8>> {
    let mut buffer = Buffer { bytes: Vec::with_capacity(USUAL_RECORD), size };
    let mut serializer = Serializer::with_formatter(&mut buffer, Nesting { style, levels });
    value.serialize(&mut serializer).map_err(Error::other)?;
    Ok(buffer.bytes)
}

struct Buffer {
    bytes: Vec<u8>,
    size: Limit,
}

impl Write for Buffer {
    fn write(&mut self, more: &[u8]) -> io::Result<usize> {
        self.write_all(more).map(|()| more.len())
    }

    #[inline]
    fn write_all(&mut self, more: &[u8]) -> io::Result<()> {
        // One byte is left for the newline that ends a file.
        let length = self.bytes.len() + more.len() + 1;
        self.size.check(length as u64).map_err(io::Error::other)?;
        if length > self.bytes.capacity() {
            // Room that is never written costs nothing, whereas each move leaves a copy behind.
            self.bytes.reserve_exact((4 * length).min(self.size.bytes()) - self.bytes.len());
        }
        self.bytes.extend_from_slice(more);
        Ok(())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

struct Nesting<F> {
    style: F,
    /// How many more may be opened.
    levels: usize,
}

impl<F> Nesting<F> {
    fn descend(&mut self) -> io::Result<()> {
        self.levels = self.levels.checked_sub(1).ok_or_else(|| io::Error::other(too_deep()))?;
        Ok(())
    }
}

impl<F: Formatter> Formatter for Nesting<F> {
    fn begin_array<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.descend()?;
        self.style.begin_array(to)
    }

    fn end_array<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.levels += 1;
        self.style.end_array(to)
    }

    fn begin_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.descend()?;
        self.style.begin_object(to)
    }

    fn end_object<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.levels += 1;
        self.style.end_object(to)
    }

    fn begin_array_value<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        self.style.begin_array_value(to, first)
    }

    fn end_array_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.style.end_array_value(to)
    }

    fn begin_object_key<W: ?Sized + Write>(&mut self, to: &mut W, first: bool) -> io::Result<()> {
        self.style.begin_object_key(to, first)
    }

    fn begin_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.style.begin_object_value(to)
    }

    fn end_object_value<W: ?Sized + Write>(&mut self, to: &mut W) -> io::Result<()> {
        self.style.end_object_value(to)
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value as Json, json};

    use super::*;
    use crate::model::go_json;

    fn nested(levels: usize) -> Json {
        (0..levels).fold(json!(1), |inner, level| match level % 2 {
            0 => json!([inner]),
            _ => json!({"a": inner}),
        })
    }

    #[test]
    fn exactly_what_the_reader_takes_is_written() {
        let deepest = encode(&nested(DEEPEST)).unwrap();
        assert_eq!(serde_json::from_slice::<Json>(&deepest).unwrap(), nested(DEEPEST));

        let deeper = nested(DEEPEST + 1);
        assert!(is_too_deep(&serde_json::from_str::<Json>(&deeper.to_string()).unwrap_err()));
        assert_eq!(encode(&deeper).unwrap_err(), too_deep());
        assert_eq!(encode_indented(&deeper, "  ").unwrap_err(), too_deep());
    }

    #[test]
    fn white_space_goes_before_a_file_is_refused_for_its_size() {
        let (limit, small) = (Limit::mebibytes(1), nested(4));
        assert_eq!(indented(&small, "  ", limit).unwrap(), format!("{small:#}").as_bytes());
        let wide = Json::from(vec![nested(100); 100]);
        assert_eq!(indented(&wide, "  ", limit).unwrap(), wide.to_string().as_bytes());
        let error = indented(&"x".repeat(1 << 20), "  ", limit).unwrap_err();
        assert_eq!(error.message(), "it is larger than 1 MiB, the most that plumb reads");
    }

    #[test]
    fn a_text_measures_as_it_is_written() {
        let text: String = ('\0'..='\u{ff}').chain(['\u{2028}', '\u{2029}']).collect();
        for (as_go, json) in [(false, json!(text).to_string()), (true, go_json(&text).unwrap())] {
            let inside = &json[1..json.len() - 1];
            let expected = (inside.len(), inside.matches(['"', '\\']).count());
            assert_eq!(measure_text(&text, as_go), expected);
        }
    }
}
