//! A resource's properties as the values and files that its provider takes.

use std::path::Path;

use crate::model::{PropertyMap, Result};
use crate::provider::terraform::convert::{Encoded, Stored, encode};
use crate::provider::terraform::schema::Kind;

#[derive(Clone, Copy)]
pub struct Converter<'a> {
    pub kind: &'a Kind,
    /// Where assets are put.
    pub assets: &'a Path,
    /// What the program's paths are relative to.
    pub base: &'a Path,
}

impl Converter<'_> {
    pub(super) fn config(self, inputs: &PropertyMap) -> Encoded {
        encode(self.kind.object(), inputs, self.assets)
    }

    /// Also writes the assets that the config names.
    pub(super) async fn config_with_files(self, inputs: &PropertyMap) -> Result<Encoded> {
        let config = self.config(inputs);
        config.files.write(self.base).await?;
        Ok(config)
    }

    pub(super) fn stored(self, id: &str, outputs: &PropertyMap) -> Result<Stored> {
        Stored::read(self.kind, id, outputs, self.assets)
    }
}
