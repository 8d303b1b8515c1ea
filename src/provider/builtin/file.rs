//! A file. It is written whole or not at all, and never over one that it did not create.

use std::fs::{self, Metadata, Permissions};
use std::io::{self, ErrorKind, Seek};
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use async_trait::async_trait;

use super::disk::{self, DiskPath};
use super::inputs::{Inputs, failure, secret_if};
use super::{Builtin, ResourceType};
use crate::asset::{Content, sha256};
use crate::model::{Asset, AssetSource, Context, Error, PropertyMap, Result, Value};
use crate::provider::{
    CheckFailure, CreateRequest, DeleteRequest, Live, ReadRequest, UpdateRequest,
};

/// A larger file that a read finds changed is recorded by its hash alone.
const LARGEST_RECORDED: u64 = 1 << 20;

pub struct File;

#[async_trait]
impl ResourceType for File {
    fn validate(&self, inputs: Inputs<'_>) -> Option<CheckFailure> {
        if inputs.0.contains_key("content") == inputs.0.contains_key("source") {
            return Some(failure("", "give either `content` or `source`"));
        }
        disk::validate(inputs)
    }

    fn deletes_first(&self, olds: Inputs<'_>, news: Inputs<'_>) -> bool {
        disk::has_same_path(olds, news)
    }

    fn predict(&self, inputs: Inputs<'_>) -> PropertyMap {
        let Some(text) = inputs.text("content") else { return PropertyMap::new() };
        computed(inputs, sha256(text.as_bytes()).unwrap_or_default(), text.len() as u64)
    }

    async fn create(&self, host: &Builtin, request: CreateRequest<'_>) -> Result<Live> {
        let target = DiskPath::of(host, Inputs(request.inputs))?;
        let inputs = request.inputs.clone();
        let base = host.resolve("")?;
        target
            .run_blocking(move |target| write(&target, Inputs(&inputs), &base, Existing::Keep))
            .await
    }

    async fn read(&self, host: &Builtin, request: ReadRequest<'_>) -> Result<Option<Live>> {
        let olds = request.inputs.cloned().unwrap_or_default();
        let work = move |target: DiskPath| {
            let Some(metadata) = inspect(&target)? else { return Ok(None) };
            let found = read_live(&target, &metadata, olds);
            found.map(Some).with_context(|| format!("cannot read {}", target.id))
        };
        DiskPath::new(host, request.id)?.run_blocking(work).await
    }

    async fn update(&self, host: &Builtin, request: UpdateRequest<'_>) -> Result<Live> {
        let inputs = request.news.clone();
        let base = host.resolve("")?;
        let work = move |target: DiskPath| {
            inspect(&target)?;
            write(&target, Inputs(&inputs), &base, Existing::Replace)
        };
        DiskPath::new(host, request.id)?.run_blocking(work).await
    }

    async fn delete(&self, host: &Builtin, request: DeleteRequest<'_>) -> Result<()> {
        let work = |target: DiskPath| match inspect(&target)? {
            Some(_) => fs::remove_file(&target.path)
                .with_context(|| format!("cannot remove {}", target.id)),
            None => Ok(()),
        };
        DiskPath::new(host, request.id)?.run_blocking(work).await
    }
}

enum Existing {
    Keep,
    Replace,
}

fn inspect(target: &DiskPath) -> Result<Option<Metadata>> {
    target.inspect(Metadata::is_file, "regular file")
}

fn holds_secret(inputs: Inputs<'_>) -> bool {
    inputs.is_secret("content") || inputs.is_secret("source")
}

fn default_mode(is_secret: bool) -> u32 {
    if is_secret { 0o600 } else { 0o644 }
}

/// The hash and size of a short secret would give it away.
fn computed(inputs: Inputs<'_>, hash: String, size: u64) -> PropertyMap {
    let is_secret = holds_secret(inputs);
    let mut outputs = PropertyMap::from([
        ("sha256".to_owned(), secret_if(is_secret, hash)),
        ("size".to_owned(), secret_if(is_secret, size as f64)),
    ]);
    if !inputs.0.contains_key("mode") {
        outputs.extend(disk::mode_property(default_mode(is_secret)));
    }
    outputs
}

fn write(target: &DiskPath, inputs: Inputs<'_>, base: &Path, existing: Existing) -> Result<Live> {
    let source = match inputs.reveal("source") {
        Some(Value::Asset(asset)) => Asset::clone(asset),
        _ => {
            let text = inputs.text("content").unwrap_or_default().to_owned();
            Asset { hash: None, source: Some(AssetSource::Text(text)) }
        }
    };
    let mut content = Content::of(&source, base)?;
    let mode = disk::mode(inputs).unwrap_or(default_mode(holds_secret(inputs)));
    let writing = || format!("cannot write {}", target.id);

    let mut draft = tempfile::NamedTempFile::new_in(target.make_parent()?).with_context(writing)?;
    let size = io::copy(&mut content, &mut draft).with_context(writing)?;
    let hash = draft.rewind().and_then(|()| sha256(&mut draft)).with_context(writing)?;
    if source.hash.as_ref().is_some_and(|planned| *planned != hash) {
        return Err(Error::other(format!("the source of {} changed during the run", target.id)));
    }
    draft.as_file().set_permissions(Permissions::from_mode(mode)).with_context(writing)?;
    let placed = match existing {
        Existing::Keep => draft.persist_noclobber(&target.path),
        Existing::Replace => draft.persist(&target.path),
    };
    match placed.map_err(|failed| failed.error) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(target.already_exists()),
        Err(error) => Err(error).with_context(writing),
        Ok(_) => Ok(inputs.live(&target.id, computed(inputs, hash, size))),
    }
}

fn read_live(target: &DiskPath, metadata: &Metadata, mut inputs: PropertyMap) -> io::Result<Live> {
    let mode = disk::mode_of(metadata);
    let hash = sha256(fs::File::open(&target.path)?)?;
    let olds = Inputs(&inputs);
    let recorded = match (olds.text("content"), olds.reveal("source")) {
        (Some(text), _) => Some(sha256(text.as_bytes())?),
        (_, Some(Value::Asset(asset))) => asset.hash.clone(),
        _ => None,
    };
    // With nothing else to go by, a file that only its owner may read is taken for a secret.
    let is_secret = if recorded.is_some() { holds_secret(olds) } else { mode & 0o044 == 0 };
    if recorded.as_ref() != Some(&hash) {
        let wants_text = inputs.remove("source").is_none() && metadata.len() <= LARGEST_RECORDED;
        inputs.remove("content");
        if wants_text && let Ok(text) = String::from_utf8(fs::read(&target.path)?) {
            inputs.insert("content".to_owned(), secret_if(is_secret, text));
        } else {
            let source = Asset { hash: Some(hash.clone()), source: None };
            inputs.insert("source".to_owned(), secret_if(is_secret, source));
        }
    }
    let inputs = disk::found_inputs(&target.id, inputs, mode, default_mode(is_secret));
    let live = Inputs(&inputs).live(&target.id, computed(Inputs(&inputs), hash, metadata.len()));
    Ok(Live { inputs: Some(inputs), ..live })
}
