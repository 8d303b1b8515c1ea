//! gzip and zstd, told apart by their first bytes as Pulumi does, whatever a file is called.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use crate::input::{self, Limit};
use crate::model::{Context, Result};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Compression {
    #[default]
    None,
    Gzip,
    Zstd,
}

impl Compression {
    pub const ALL: [Self; 3] = [Self::None, Self::Gzip, Self::Zstd];

    /// How the name of a JSON file in this form ends.
    pub fn extension(self) -> &'static str {
        match self {
            Self::None => ".json",
            Self::Gzip => ".json.gz",
            Self::Zstd => ".json.zst",
        }
    }

    /// Takes any of the extensions off `name`.
    pub fn split(name: &str) -> Option<(&str, Self)> {
        Self::ALL.into_iter().find_map(|form| Some((name.strip_suffix(form.extension())?, form)))
    }

    pub fn apply(self, plain: Vec<u8>) -> Result<Vec<u8>> {
        let stored = match self {
            Self::None => Ok(plain),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(&plain).and_then(|()| encoder.finish())
            }
            Self::Zstd => zstd::encode_all(plain.as_slice(), zstd::DEFAULT_COMPRESSION_LEVEL),
        }
        .context("cannot compress the state")?;
        Limit::GENERATED.check(stored.len() as u64).context("cannot store the state")?;
        Ok(stored)
    }
}

/// The JSON text in `stored`.
pub fn expand(stored: &[u8]) -> Result<Cow<'_, str>> {
    let unpack: fn(&[u8]) -> io::Result<Box<dyn Read + '_>> = match stored {
        [0x1f, 0x8b, ..] => |packed| Ok(Box::new(flate2::read::MultiGzDecoder::new(packed))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => |packed| Ok(Box::new(zstd::Decoder::new(packed)?)),
        _ => return input::decode(stored),
    };
    let copy_to = |sink: &mut dyn Write| {
        let most = Limit::GENERATED.bytes() as u64 + 1;
        let copied = unpack(stored).and_then(|plain| io::copy(&mut plain.take(most), sink));
        copied.context("its compressed data is damaged")
    };
    // Measured first, so that a small file cannot fill the memory.
    let size = copy_to(&mut io::sink())?;
    Limit::GENERATED.check(size)?;
    let mut plain = Vec::with_capacity(size as usize);
    copy_to(&mut plain)?;
    Ok(input::decode(&plain)?.into_owned().into())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_comes_back() {
        for form in Compression::ALL {
            assert_eq!(expand(&form.apply(b"{}".into()).unwrap()).unwrap(), "{}");
        }
    }

    #[test]
    fn a_small_file_that_expands_past_the_limit_is_refused() {
        let frame = Compression::Zstd.apply(vec![b' '; 1 << 20]).unwrap();
        let error = expand(&frame.repeat(1025)).unwrap_err();
        assert_eq!(error.message(), "it is larger than 1024 MiB, the most that plumb reads");
    }

    #[test]
    fn a_cut_off_stream_is_an_error() {
        for form in [Compression::Gzip, Compression::Zstd] {
            let stored = form.apply(b"{\"version\": 3}".into()).unwrap();
            let error = expand(&stored[..stored.len() - 3]).unwrap_err();
            assert!(error.message().starts_with("its compressed data is damaged"), "{error}");
        }
    }
}
