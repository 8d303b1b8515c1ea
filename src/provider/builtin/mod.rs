//! The package `plumb`: files, folders, random values and commands, with no plugin to install.

mod captured;
mod command;
mod directory;
mod disk;
mod file;
mod inputs;
mod random;
mod schema;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use async_trait::async_trait;
use tokio_util::sync::CancellationToken;

use self::inputs::Inputs;
use self::random::Random;
use super::{
    CallError, Capabilities, CheckFailure, CheckRequest, Checked, CreateRequest, DeleteRequest,
    Diff, DiffRequest, Live, Provider, ReadRequest, Returned, UpdateRequest, ViewStep,
};
use crate::model::{Error, PropertyMap, Result, Scrubber, Urn};

pub const PACKAGE: &str = "plumb";
pub const VERSION: &str = env!("CARGO_PKG_VERSION");

pub struct Builtin {
    /// The program's folder, unless the run has no project.
    directory: Option<PathBuf>,
    /// What commands get beside this process's own.
    environment: BTreeMap<String, String>,
    scrubber: Scrubber,
    cancelled: CancellationToken,
}

/// One type of resource. Inputs have passed the schema, and are known except where said.
#[async_trait]
trait ResourceType: Sync {
    /// What the schema cannot say. Inputs may be unknown.
    fn validate(&self, inputs: Inputs<'_>) -> Option<CheckFailure>;

    /// Whether the old and the new cannot exist side by side. New inputs may be unknown.
    fn deletes_first(&self, _olds: Inputs<'_>, _news: Inputs<'_>) -> bool {
        false
    }

    /// The outputs that can be told in a preview, beside the inputs. Inputs may be unknown.
    fn predict(&self, _inputs: Inputs<'_>) -> PropertyMap {
        PropertyMap::new()
    }

    /// The same for an update, which may leave outputs as they are.
    fn predict_update(&self, request: &UpdateRequest<'_>) -> PropertyMap {
        self.predict(Inputs(request.news))
    }

    async fn create(&self, host: &Builtin, request: CreateRequest<'_>) -> Result<Live>;

    async fn read(&self, host: &Builtin, request: ReadRequest<'_>) -> Result<Option<Live>>;

    async fn update(&self, host: &Builtin, request: UpdateRequest<'_>) -> Result<Live>;

    async fn delete(&self, host: &Builtin, request: DeleteRequest<'_>) -> Result<()>;
}

fn kind(urn: &Urn) -> Result<&'static dyn ResourceType> {
    Ok(match urn.type_token() {
        "plumb:index:Command" => &command::Command,
        "plumb:index:Directory" => &directory::Directory,
        "plumb:index:File" => &file::File,
        "plumb:index:RandomId" => &Random::Id,
        "plumb:index:RandomInteger" => &Random::Integer,
        "plumb:index:RandomPassword" => &Random::Password,
        "plumb:index:RandomString" => &Random::String,
        "plumb:index:RandomUuid" => &Random::Uuid,
        other => return Err(Error::other(format!("the built-in provider has no type {other}"))),
    })
}

impl Builtin {
    pub fn new(directory: Option<PathBuf>, environment: BTreeMap<String, String>) -> Self {
        Self {
            directory,
            environment,
            scrubber: Scrubber::default(),
            cancelled: CancellationToken::new(),
        }
    }

    /// A command may print any secret of the run, not only those in its inputs.
    #[must_use]
    pub(crate) fn with_scrubber(self, scrubber: Scrubber) -> Self {
        Self { scrubber, ..self }
    }

    /// From any other folder, a relative path would lead to somebody else's files.
    fn resolve(&self, path: &str) -> Result<PathBuf> {
        match &self.directory {
            Some(directory) => Ok(directory.join(path)),
            None if path.starts_with('/') => Ok(path.into()),
            None => Err(Error::other("this resource is relative to a project that is not here")
                .with_hint("run this in the folder of the stack's project")),
        }
    }
}

fn preview(urn: &Urn, inputs: &PropertyMap, predicted: PropertyMap) -> Live {
    let mut outputs = schema::unknown_outputs(urn);
    outputs.extend(inputs.clone());
    outputs.extend(predicted);
    Live { outputs, ..Live::default() }
}

#[async_trait]
impl Provider for Builtin {
    async fn schema(&self) -> Result<Arc<str>> {
        Ok(schema::text().into())
    }

    async fn configure(&self, _: &Urn, _: &str, _: &PropertyMap) -> Result<Capabilities> {
        Ok(Capabilities::default())
    }

    async fn check(&self, request: CheckRequest<'_>) -> Result<Checked> {
        let kind = kind(request.urn)?;
        let mut checked = schema::check(request.urn, request.news);
        if checked.failures.is_empty() {
            checked.failures.extend(kind.validate(Inputs(&checked.inputs)));
        }
        Ok(checked)
    }

    /// A read brings the inputs up to date, so comparing inputs finds drift as well.
    async fn diff(&self, request: DiffRequest<'_>) -> Result<Diff> {
        let DiffRequest { urn, old_inputs: olds, news, .. } = request;
        let changes = schema::changes(urn, olds, news);
        let delete_before_replace = self.deletes_first(urn, olds, news);
        Ok(Diff { changed: Some(!changes.is_empty()), changes, delete_before_replace })
    }

    fn deletes_first(&self, urn: &Urn, olds: &PropertyMap, news: &PropertyMap) -> bool {
        kind(urn).is_ok_and(|kind| kind.deletes_first(Inputs(olds), Inputs(news)))
    }

    async fn create(&self, request: CreateRequest<'_>) -> Result<Live, CallError> {
        let kind = kind(request.urn)?;
        let inputs = Inputs(request.inputs);
        if request.preview {
            return Ok(preview(request.urn, request.inputs, kind.predict(inputs)));
        }
        inputs.require_known()?;
        Ok(kind.create(self, request).await?)
    }

    async fn read(&self, request: ReadRequest<'_>) -> Result<Option<Live>, CallError> {
        Ok(kind(request.urn)?.read(self, request).await?)
    }

    async fn update(&self, request: UpdateRequest<'_>) -> Result<Live, CallError> {
        let kind = kind(request.urn)?;
        if request.preview {
            return Ok(preview(request.urn, request.news, kind.predict_update(&request)));
        }
        Inputs(request.news).require_known()?;
        Ok(kind.update(self, request).await?)
    }

    async fn delete(&self, request: DeleteRequest<'_>) -> Result<Vec<ViewStep>, CallError> {
        kind(request.urn)?.delete(self, request).await?;
        Ok(Vec::new())
    }

    async fn invoke(&self, token: &str, _: &PropertyMap, _: bool) -> Result<Returned> {
        Err(Error::other(format!("the built-in provider has no function {token}")))
    }

    async fn cancel(&self) {
        self.cancelled.cancel();
    }
}

/// Answers a read of something that exists only in the state.
fn as_recorded(request: &ReadRequest<'_>) -> Option<Live> {
    Some(Live {
        id: request.id.to_owned(),
        outputs: request.outputs.filter(|outputs| !outputs.is_empty())?.clone(),
        inputs: request.inputs.cloned(),
        ..Live::default()
    })
}
