//! gzip and zstd, told apart by their first bytes as Pulumi does, whatever a file is called.

use std::borrow::Cow;
use std::io::{self, Read, Write};

use crate::model::{Context, Result};
use crate::store::blob::{SIZE_LIMIT, check_size};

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
        match self {
            Self::None => Ok(plain),
            Self::Gzip => {
                let mut encoder = flate2::write::GzEncoder::new(Vec::new(), Default::default());
                encoder.write_all(&plain).and_then(|()| encoder.finish())
            }
            Self::Zstd => zstd::encode_all(plain.as_slice(), zstd::DEFAULT_COMPRESSION_LEVEL),
        }
        .context("cannot compress the state")
    }
}

/// The JSON text in `stored`, without the byte order mark that an editor may have added.
pub fn expand(stored: &[u8]) -> Result<Cow<'_, [u8]>> {
    let decoder: io::Result<Box<dyn Read>> = match stored {
        [0x1f, 0x8b, ..] => Ok(Box::new(flate2::read::MultiGzDecoder::new(stored))),
        [0x28, 0xb5, 0x2f, 0xfd, ..] => zstd::Decoder::new(stored).map(|d| Box::new(d) as _),
        [0xef, 0xbb, 0xbf, text @ ..] | text => return Ok(Cow::Borrowed(text)),
    };
    let mut plain = Vec::new();
    (decoder.and_then(|decoder| decoder.take(SIZE_LIMIT + 1).read_to_end(&mut plain)))
        .context("its compressed data is damaged")?;
    check_size(plain.len() as u64)?;
    Ok(Cow::Owned(plain))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_form_comes_back() {
        for form in Compression::ALL {
            assert_eq!(*expand(&form.apply(b"{}".into()).unwrap()).unwrap(), *b"{}");
        }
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
