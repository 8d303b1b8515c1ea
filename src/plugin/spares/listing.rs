//! What a command has found out about the installed packages, for as long as it would find the same.

use std::path::PathBuf;

use jiff::Timestamp;

use super::fingerprint::{Fingerprint, Stamp};
use crate::model::PackageSpec;
use crate::plugin::Launch;

pub(crate) struct Listing {
    command: Fingerprint,
    began: Timestamp,
    /// The files and folders that it looked at.
    sources: Vec<(PathBuf, Option<Stamp>)>,
    packages: Vec<PackageSpec>,
}

impl Listing {
    /// Call it before the command runs.
    pub fn begin(launch: &Launch) -> Self {
        let command = Fingerprint::of(launch);
        Self { command, began: Timestamp::now(), sources: Vec::new(), packages: Vec::new() }
    }

    /// `None` if one of `sources` changed while the command ran.
    pub fn end(mut self, packages: &[PackageSpec], sources: Vec<PathBuf>) -> Option<Self> {
        for path in sources {
            let stamp = Stamp::of(&path);
            if stamp.is_some_and(|stamp| stamp.changed >= self.began) {
                return None;
            }
            self.sources.push((path, stamp));
        }
        self.packages = packages.to_vec();
        Some(self)
    }

    /// What the command of `next` would list, if that is known.
    pub(super) fn answer_to(&self, next: &Self) -> Option<Vec<PackageSpec>> {
        let is_current = self.command == next.command
            && self.sources.iter().all(|(path, stamp)| Stamp::of(path) == *stamp);
        is_current.then(|| self.packages.clone())
    }
}
