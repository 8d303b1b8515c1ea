//! The list of modules that Go writes into each binary, which `go version -m` prints.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::path::{Path, PathBuf};

use aho_corasick::AhoCorasick;

use super::go::release_of;
use crate::blocking;
use crate::model::{Context, PackageSpec, Result};

/// Go's marker, and the start of the list's first line.
const START: &[u8] = b"\x30\x77\xaf\x0c\x92\x74\x08\x02\x41\xe1\xc1\x07\xe6\xd6\x18\xe6path\t";
/// The first byte of the marker after the list, which no UTF-8 text has.
const END: u8 = 0xf9;
const LONGEST_LIST: u64 = 4 << 20;

pub(super) struct Sdk {
    pub package: PackageSpec,
    pub is_pulumis: bool,
}

/// Finds none in a script or a packed binary.
pub(super) async fn provider_sdks(binary: PathBuf) -> Result<Vec<Sdk>> {
    let read = move || module_list(&binary).with_context(|| binary.display());
    let list = blocking::run(read).await?;
    Ok(list.lines().filter_map(provider_sdk).collect())
}

fn module_list(binary: &Path) -> io::Result<String> {
    let mut file = File::open(binary)?;
    let marker = AhoCorasick::new([START]).map_err(io::Error::other)?;
    let Some(found) = marker.stream_find_iter(&file).next().transpose()? else {
        return Ok(String::new());
    };
    file.seek(SeekFrom::Start(found.end() as u64))?;
    let mut list = Vec::new();
    BufReader::new(file.take(LONGEST_LIST)).read_until(END, &mut list)?;
    Ok(String::from_utf8_lossy(&list).into_owned())
}

/// A provider's SDK is by convention the module `<host>/<owner>/pulumi-<name>/sdk`.
fn provider_sdk(line: &str) -> Option<Sdk> {
    let mut fields = line.strip_prefix("dep\t")?.split('\t');
    let module = fields.next()?;
    let version = release_of(fields.next()?);
    let name = match module.split('/').collect::<Vec<_>>()[..] {
        [_, _, repository, "sdk", ..] => repository.strip_prefix("pulumi-")?,
        // It has a module for each service, and this one for what they share.
        [_, _, "pulumi-azure-native-sdk", major] if major.starts_with('v') => "azure-native",
        _ => return None,
    };
    // Go gives 0.0.0 to a module that was never released.
    if name == "policy" || version.starts_with("0.0.0") || semver::Version::parse(&version).is_err()
    {
        return None;
    }
    Some(Sdk {
        package: PackageSpec { version: Some(version), ..PackageSpec::named(name) },
        is_pulumis: module.starts_with("github.com/pulumi/"),
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_released_sdk_of_a_provider_names_a_version() {
        let found = |module: &str, version: &str| {
            let package =
                provider_sdk(&format!("dep\tgithub.com/{module}\t{version}\th1:x"))?.package;
            Some(format!("{} {}", package.plugin, package.version?))
        };
        assert_eq!(found("pulumi/pulumi-aws/sdk/v6", "v6.1.0").unwrap(), "aws 6.1.0");
        assert_eq!(
            found("acme/pulumi-a-b/sdk", "v1.2.4-0.20260101000000-ab").unwrap(),
            "a-b 1.2.3"
        );
        assert_eq!(
            found("pulumi/pulumi-azure-native-sdk/v3", "v3.1.0").unwrap(),
            "azure-native 3.1.0"
        );
        assert_eq!(found("pulumi/pulumi/sdk/v3", "v3.260.0"), None);
        assert_eq!(found("pulumi/pulumi-go-provider", "v1.0.0"), None);
        assert_eq!(found("pulumi/pulumi-aws/sdk", "v0.0.0-00010101000000-000000000000"), None);
    }
}
