//! Opens what an asset stands for.

use std::fs::File;
use std::io::{self, Read, Seek, Write};
use std::path::Path;

use url::Url;

use crate::http;
use crate::model::{Asset, AssetSource, Context, Error, Result};

/// A stream of bytes whose length is known beforehand.
pub struct Content<'a> {
    pub size: u64,
    reader: Box<dyn Read + 'a>,
}

impl<'a> Content<'a> {
    /// A relative path starts at `base`.
    pub fn of(asset: &'a Asset, base: &Path) -> Result<Self> {
        match &asset.source {
            Some(AssetSource::Text(text)) => Ok(Self::new(text.len() as u64, text.as_bytes())),
            Some(AssetSource::Path(path)) => Self::of_file(open_file(&base.join(path))?),
            Some(AssetSource::Uri(uri)) => Self::of_file(open_url(&parse_url(uri)?)?),
            // Pulumi leaves out a text that is empty.
            None if asset.hash.as_ref().is_none_or(|hash| hash == HASH_OF_NOTHING) => {
                Ok(Self::new(0, io::empty()))
            }
            None => Err(Error::other("the asset has a hash but no content")),
        }
    }

    pub(super) fn new(size: u64, reader: impl Read + 'a) -> Self {
        Self { size, reader: Box::new(reader) }
    }

    pub(super) fn of_file(file: File) -> Result<Self> {
        Ok(Self::new(file.metadata().context("cannot read an asset")?.len(), file))
    }
}

impl Read for Content<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.reader.read(buffer)
    }
}

const HASH_OF_NOTHING: &str = "e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855";

pub(super) fn open_file(path: &Path) -> Result<File> {
    let reading = || format!("cannot read {}", path.display());
    // Checked before opening, because opening a named pipe waits for a writer.
    let metadata = path.metadata().with_context(reading)?;
    if metadata.is_dir() {
        return Err(Error::other(format!("{} is a folder", path.display()))
            .with_hint("an asset is one file; use an archive for a folder"));
    }
    if !metadata.is_file() {
        return Err(Error::other(format!("{} is not a regular file", path.display())));
    }
    File::open(path).with_context(reading)
}

pub(super) fn parse_url(uri: &str) -> Result<Url> {
    Url::parse(uri).context("the URI of an asset or archive is not valid")
}

/// A download goes to a temporary file, which gives it a size and lets a ZIP reader seek.
pub(super) fn open_url(url: &Url) -> Result<File> {
    match url.scheme() {
        "file" => match url.to_file_path() {
            Ok(path) => open_file(&path),
            Err(()) => Err(Error::other("a file:// URI cannot name another host")),
        },
        "http" | "https" => tokio::runtime::Handle::current()
            .block_on(download(url))
            .with_context(|| format!("cannot download {}", http::shown(url.as_str()))),
        scheme => Err(Error::other(format!("cannot read an asset or archive from {scheme}://"))
            .with_hint("use a file://, http:// or https:// URI")),
    }
}

async fn download(url: &Url) -> Result<File> {
    let answer = http::client()?.get(url.clone()).send().await;
    let mut response = answer
        .and_then(reqwest::Response::error_for_status)
        .map_err(reqwest::Error::without_url)
        .context("the request failed")?;
    let mut file = tempfile::tempfile().context("cannot create a temporary file")?;
    while let Some(chunk) =
        response.chunk().await.map_err(reqwest::Error::without_url).context("it broke off")?
    {
        file.write_all(&chunk).context("cannot write a temporary file")?;
    }
    file.rewind().context("cannot read a temporary file")?;
    Ok(file)
}
