//! Finds the records that may stand for one object: those of one type and ID, or of one path.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, RandomState};
use std::path::{Component, Path, PathBuf};

use crate::model::{InstanceId, Instances, Resource};

#[derive(Debug, PartialEq, Eq, Hash)]
enum Address {
    /// On this machine. One path is one object, whatever the IDs.
    Path(PathBuf),
    /// The type's family, a NUL and the ID. Equal IDs prove nothing by themselves.
    Id(String),
}

pub struct Addresses {
    /// What relative paths start from.
    directory: PathBuf,
    hasher: RandomState,
    /// By the hash of their address, which the record itself can give again.
    instances: BTreeSet<(u64, InstanceId)>,
}

impl Addresses {
    pub fn new(directory: &Path) -> Self {
        let directory = directory.to_owned();
        Self { directory, hasher: RandomState::new(), instances: BTreeSet::new() }
    }

    pub fn insert(&mut self, id: InstanceId, record: &Resource) {
        if let Some(address) = self.address(record) {
            self.instances.insert((self.hasher.hash_one(address), id));
        }
    }

    pub fn remove(&mut self, id: InstanceId, record: &Resource) {
        if let Some(address) = self.address(record) {
            self.instances.remove(&(self.hasher.hash_one(address), id));
        }
    }

    /// The instances of `graph` other than `own` that are at this record's address.
    pub fn others(&self, own: InstanceId, record: &Resource, graph: &Instances) -> Vec<InstanceId> {
        let Some(address) = self.address(record) else { return Vec::new() };
        let address_of = |id| self.address(&graph.get(id)?.record);
        let found = self.instances.range(InstanceId::all_under(self.hasher.hash_one(&address)));
        let others = found.map(|(_, id)| *id).filter(|id| *id != own);
        others.filter(|id| address_of(*id).as_ref() == Some(&address)).collect()
    }

    fn address(&self, record: &Resource) -> Option<Address> {
        if !record.is_cloud_object() || record.pending_replacement || record.view_of.is_some() {
            return None;
        }
        if let Some(path) = local_path(record) {
            return Some(Address::Path(normalize(&self.directory.join(path))));
        }
        if record.id.is_empty() {
            return None;
        }
        Some(Address::Id([&family(&record.type_token), "\0", &record.id].concat()))
    }
}

/// Where the object is, for the types that are known to be a file or a folder.
pub fn local_path(record: &Resource) -> Option<&str> {
    let property = match record.type_token.as_str() {
        "plumb:index:File" | "plumb:index:Directory" => "path",
        "local:index/file:File" | "local:index/sensitiveFile:SensitiveFile" => "filename",
        _ => return None,
    };
    record.inputs.get(property).or(record.outputs.get(property))?.reveal().as_str()
}

fn normalize(path: &Path) -> PathBuf {
    let mut normal = PathBuf::new();
    for component in path.components() {
        match component {
            Component::CurDir => {}
            Component::ParentDir if normal.file_name().is_some() => {
                normal.pop();
            }
            _ => normal.push(component),
        }
    }
    normal
}

/// A type without its version, since `Bucket` and `BucketV2` manage the same objects.
fn family(type_token: &str) -> String {
    let (module, name) = type_token.rsplit_once(':').unwrap_or(("", type_token));
    let module = module.split('/').next().unwrap_or_default();
    let unnumbered = name.trim_end_matches(|c: char| c.is_ascii_digit());
    match unnumbered.strip_suffix('V') {
        Some(unversioned) if unnumbered != name => format!("{module}:{unversioned}"),
        _ => format!("{module}:{name}"),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Urn;

    #[test]
    fn the_versions_of_a_type_are_one_family() {
        assert_eq!(family("aws:s3/bucketV2:BucketV2"), family("aws:s3/bucket:Bucket"));
        assert_eq!(family("kubernetes:batch/v1beta1:Job"), family("kubernetes:batch/v1:Job"));
        assert_ne!(family("aws:s3/bucketPolicy:BucketPolicy"), family("aws:s3/bucket:Bucket"));
        assert_ne!(family("aws:ecs/cluster:Cluster"), family("aws:eks/cluster:Cluster"));
    }

    #[test]
    fn a_path_has_one_address_however_it_is_spelled() {
        let address = |path: &str| {
            let file = Resource {
                custom: true,
                inputs: [("path".into(), path.into())].into(),
                ..Resource::new(Urn::new("dev", "shop", "plumb:index:File", "a"))
            };
            Addresses::new(Path::new("/shop")).address(&file)
        };
        for spelling in ["./out/a", "out//a/", "/shop/out/a", "../shop/out/a"] {
            assert_eq!(address(spelling), address("out/a"), "{spelling}");
        }
        assert_ne!(address("a"), address("out/a"));
    }
}
