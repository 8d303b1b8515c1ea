//! A folder. It owns nothing inside it, so it is removed only when it is empty.

use std::fs::{self, Metadata, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

use async_trait::async_trait;

use super::disk::{self, DiskPath};
use super::inputs::Inputs;
use super::{Builtin, ResourceType};
use crate::model::{Context, Error, PropertyMap, Result};
use crate::provider::{
    CheckFailure, CreateRequest, DeleteRequest, Live, ReadRequest, UpdateRequest,
};

const DEFAULT_MODE: u32 = 0o755;

pub struct Directory;

#[async_trait]
impl ResourceType for Directory {
    fn validate(&self, inputs: Inputs<'_>) -> Option<CheckFailure> {
        disk::validate(inputs)
    }

    fn deletes_first(&self, olds: Inputs<'_>, news: Inputs<'_>) -> bool {
        disk::has_same_path(olds, news)
    }

    fn predict(&self, inputs: Inputs<'_>) -> PropertyMap {
        if inputs.0.contains_key("mode") { [].into() } else { disk::mode_property(DEFAULT_MODE) }
    }

    async fn create(&self, host: &Builtin, request: CreateRequest<'_>) -> Result<Live> {
        let inputs = Inputs(request.inputs);
        let mode = disk::mode(inputs).unwrap_or(DEFAULT_MODE);
        let id = DiskPath::of(host, inputs)?
            .run_blocking(move |target| make(&target, mode).map(|()| target.id));
        Ok(inputs.live(id.await?, self.predict(inputs)))
    }

    async fn read(&self, host: &Builtin, request: ReadRequest<'_>) -> Result<Option<Live>> {
        let found =
            DiskPath::new(host, request.id)?.run_blocking(|target| inspect(&target)).await?;
        Ok(found.map(|metadata| {
            let olds = request.inputs.cloned().unwrap_or_default();
            let inputs =
                disk::found_inputs(request.id, olds, disk::mode_of(&metadata), DEFAULT_MODE);
            let live = Inputs(&inputs).live(request.id, self.predict(Inputs(&inputs)));
            Live { inputs: Some(inputs), ..live }
        }))
    }

    async fn update(&self, host: &Builtin, request: UpdateRequest<'_>) -> Result<Live> {
        let inputs = Inputs(request.news);
        let mode = disk::mode(inputs).unwrap_or(DEFAULT_MODE);
        let work = move |target: DiskPath| match inspect(&target)? {
            Some(_) => set_mode(&target, mode),
            None => make(&target, mode),
        };
        DiskPath::new(host, request.id)?.run_blocking(work).await?;
        Ok(inputs.live(request.id, self.predict(inputs)))
    }

    async fn delete(&self, host: &Builtin, request: DeleteRequest<'_>) -> Result<()> {
        DiskPath::new(host, request.id)?.run_blocking(|target| remove(&target)).await
    }
}

fn inspect(target: &DiskPath) -> Result<Option<Metadata>> {
    target.inspect(Metadata::is_dir, "folder")
}

fn make(target: &DiskPath, mode: u32) -> Result<()> {
    target.make_parent()?;
    match fs::DirBuilder::new().mode(mode).create(&target.path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(target.already_exists()),
        Err(error) => Err(error).with_context(|| format!("cannot create {}", target.id)),
        // The umask may have taken some of the mode away.
        Ok(()) => set_mode(target, mode),
    }
}

fn remove(target: &DiskPath) -> Result<()> {
    if inspect(target)?.is_none() {
        return Ok(());
    }
    match fs::remove_dir(&target.path) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            Err(Error::other(format!("{} is not empty, so it is left alone", target.id))
                .with_hint("empty it, or keep it with the option `retainOnDelete`"))
        }
        outcome => outcome.with_context(|| format!("cannot remove {}", target.id)),
    }
}

fn set_mode(target: &DiskPath, mode: u32) -> Result<()> {
    fs::set_permissions(&target.path, Permissions::from_mode(mode))
        .with_context(|| format!("cannot set the mode of {}", target.id))
}
