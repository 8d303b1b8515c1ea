//! A folder. It owns nothing inside it, so it is removed only when it is empty.

use std::fs::{self, Metadata, Permissions};
use std::io::ErrorKind;
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};

use async_trait::async_trait;

use super::disk::{self, Place};
use super::inputs::Inputs;
use super::{Builtin, Kind};
use crate::model::{Context, Error, PropertyMap, Result};
use crate::provider::{
    CheckFailure, CreateRequest, DeleteRequest, Live, ReadRequest, UpdateRequest,
};

const DEFAULT_MODE: u32 = 0o755;

pub struct Directory;

#[async_trait]
impl Kind for Directory {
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
        let id = Place::of(host, inputs)?.visit(move |place| make(&place, mode).map(|()| place.id));
        Ok(inputs.live(id.await?, self.predict(inputs)))
    }

    async fn read(&self, host: &Builtin, request: ReadRequest<'_>) -> Result<Option<Live>> {
        let found = Place::new(host, request.id)?.visit(|place| inspect(&place)).await?;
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
        let work = move |place: Place| match inspect(&place)? {
            Some(_) => set_mode(&place, mode),
            None => make(&place, mode),
        };
        Place::new(host, request.id)?.visit(work).await?;
        Ok(inputs.live(request.id, self.predict(inputs)))
    }

    async fn delete(&self, host: &Builtin, request: DeleteRequest<'_>) -> Result<()> {
        Place::new(host, request.id)?.visit(|place| remove(&place)).await
    }
}

fn inspect(place: &Place) -> Result<Option<Metadata>> {
    place.inspect(Metadata::is_dir, "folder")
}

fn make(place: &Place, mode: u32) -> Result<()> {
    place.make_parent()?;
    match fs::DirBuilder::new().mode(mode).create(&place.path) {
        Err(error) if error.kind() == ErrorKind::AlreadyExists => Err(place.taken()),
        Err(error) => Err(error).with_context(|| format!("cannot create {}", place.id)),
        // The umask may have taken some of the mode away.
        Ok(()) => set_mode(place, mode),
    }
}

fn remove(place: &Place) -> Result<()> {
    if inspect(place)?.is_none() {
        return Ok(());
    }
    match fs::remove_dir(&place.path) {
        Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {
            Err(Error::other(format!("{} is not empty, so it is left alone", place.id))
                .with_hint("empty it, or keep it with the option `retainOnDelete`"))
        }
        outcome => outcome.with_context(|| format!("cannot remove {}", place.id)),
    }
}

fn set_mode(place: &Place, mode: u32) -> Result<()> {
    fs::set_permissions(&place.path, Permissions::from_mode(mode))
        .with_context(|| format!("cannot set the mode of {}", place.id))
}
