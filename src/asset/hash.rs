//! Computes the hashes of assets and archives.

use std::io::{self, Read, Write};
use std::path::Path;

use ring::digest;

use super::members::{for_each_file, open_packed};
use super::{Content, links, tar};
use crate::model::{Archive, ArchiveSource, Context, Error, PropertyMap, Result, Value};

/// Fills in each missing hash, at any depth. Relative paths start at `base`.
pub async fn hash_all(properties: &mut PropertyMap, base: &Path) -> Result<()> {
    for (key, value) in properties.iter_mut().filter(|(_, value)| lacks_hash(value)) {
        let mut copy = value.clone();
        let base = base.to_owned();
        let hashed = crate::blocking::run(move || fill(&mut copy, &base).map(|()| copy)).await;
        *value = hashed.with_context(|| format!("cannot hash the property {key:?}"))?;
    }
    Ok(())
}

/// Hex SHA-256 of a stream.
pub fn sha256(mut content: impl Read) -> io::Result<String> {
    let mut hasher = Hasher::new();
    io::copy(&mut content, &mut hasher)?;
    Ok(hasher.finish())
}

fn lacks_hash(value: &Value) -> bool {
    value.any(&mut |value| match value {
        Value::Asset(asset) => asset.hash.is_none(),
        Value::Archive(archive) => match &archive.source {
            Some(ArchiveSource::Members(members)) => {
                archive.hash.is_none() || members.values().any(lacks_hash)
            }
            _ => archive.hash.is_none(),
        },
        _ => false,
    })
}

fn fill(value: &mut Value, base: &Path) -> Result<()> {
    match value {
        Value::Array(items) => items.iter_mut().try_for_each(|item| fill(item, base))?,
        Value::Object(map) => map.values_mut().try_for_each(|item| fill(item, base))?,
        Value::Output(output) => fill(&mut output.value, base)?,
        Value::Secret(secret) => {
            if let Some(mut inner) = secret.reveal().filter(|inner| lacks_hash(inner)).cloned() {
                // The cause would name the path or URI, which is the secret.
                fill(&mut inner, base)
                    .map_err(|_| Error::other("a secret asset or archive cannot be read"))?;
                *value = Value::secret(inner);
            }
        }
        Value::Asset(asset) if asset.hash.is_none() => {
            let hash = sha256(Content::of(asset, base)?).context("cannot read an asset")?;
            asset.hash = Some(hash);
        }
        Value::Archive(archive) => {
            if archive.hash.is_none() {
                links::resolve_folder_links(archive, base)?;
            }
            fill_archive(archive, base)?;
        }
        _ => {}
    }
    Ok(())
}

fn fill_archive(archive: &mut Archive, base: &Path) -> Result<()> {
    if let Some(ArchiveSource::Members(members)) = &mut archive.source {
        for member in members.values_mut() {
            match member {
                // Its links were judged as a part of the whole.
                Value::Archive(inner) => fill_archive(inner, base)?,
                other => fill(other, base)?,
            }
        }
    }
    if archive.hash.is_none() {
        archive.hash = Some(hash_archive(archive, base)?);
    }
    Ok(())
}

fn hash_archive(archive: &Archive, base: &Path) -> Result<String> {
    if let Some((_, file)) = open_packed(archive, base)? {
        return sha256(file).context("cannot read an archive");
    }
    let mut hasher = Hasher::new();
    for_each_file(archive, base, &mut |name, content| {
        tar::append(&mut hasher, name, content)
            .with_context(|| format!("cannot read {:?}", String::from_utf8_lossy(name)))
    })?;
    tar::finish(&mut hasher).map_err(Error::other)?;
    Ok(hasher.finish())
}

struct Hasher(digest::Context);

impl Hasher {
    fn new() -> Self {
        Self(digest::Context::new(&digest::SHA256))
    }

    fn finish(self) -> String {
        hex::encode(self.0.finish())
    }
}

impl Write for Hasher {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.0.update(bytes);
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::os::unix::fs::symlink;

    use axum::routing::get;

    use super::*;
    use crate::asset::members::HASH_OF_NO_FILES;
    use crate::model::{Asset, AssetSource};

    const HELLO: &str = "2cf24dba5fb0a30e26e83b2ac5b9e29e1b161e5c1fa7425e73043362938b9824";

    fn asset(source: AssetSource) -> Value {
        Asset { hash: None, source: Some(source) }.into()
    }

    fn text(text: &str) -> Value {
        asset(AssetSource::Text(text.into()))
    }

    fn archive(source: ArchiveSource) -> Value {
        Archive { hash: None, source: Some(source) }.into()
    }

    fn members<const N: usize>(members: [(&str, Value); N]) -> Value {
        archive(ArchiveSource::Members(members.map(|(name, item)| (name.into(), item)).into()))
    }

    async fn hash(value: Value, base: &Path) -> Result<String> {
        let mut properties = PropertyMap::from([("code".into(), value)]);
        hash_all(&mut properties, base).await?;
        assert!(!lacks_hash(&properties["code"]));
        Ok(match properties["code"].reveal() {
            Value::Asset(asset) => asset.hash.clone().unwrap(),
            Value::Archive(archive) => archive.hash.clone().unwrap(),
            other => panic!("{other:?}"),
        })
    }

    #[tokio::test]
    async fn hashes_are_those_of_pulumi() {
        let here = Path::new(".");
        assert_eq!(hash(Value::secret(text("hello")), here).await.unwrap(), HELLO);
        assert_eq!(hash(members([]), here).await.unwrap(), HASH_OF_NO_FILES);
        assert_eq!(
            hash(members([("foo", text("a test asset"))]), here).await.unwrap(),
            "27ab4a14a617df10cff3e1cf4e30cf510302afe56bf4cc91f84041c9f7b62fd8"
        );
    }

    #[tokio::test]
    async fn a_folder_hashes_as_its_files_without_bookkeeping_and_folder_links() {
        let base = tempfile::tempdir().unwrap();
        let site = base.path().join("site");
        for (name, body) in [("a/x", "1"), ("b", "2"), (".pulumi/state", "3")] {
            fs::create_dir_all(site.join(name).parent().unwrap()).unwrap();
            fs::write(site.join(name), body).unwrap();
        }
        symlink("b", site.join("c")).unwrap();
        symlink("a", site.join("d")).unwrap();
        let listed = members([("a/x", text("1")), ("b", text("2")), ("c", text("2"))]);
        assert_eq!(
            hash(archive(ArchiveSource::Path("site".into())), base.path()).await.unwrap(),
            hash(listed, base.path()).await.unwrap()
        );
    }

    #[tokio::test]
    async fn a_link_to_a_folder_outside_is_refused_unless_the_archive_has_that_folder() {
        let base = tempfile::tempdir().unwrap();
        for folder in ["app/src", "common"] {
            fs::create_dir_all(base.path().join(folder)).unwrap();
        }
        fs::write(base.path().join("common/lib.py"), "1").unwrap();
        symlink("../../common", base.path().join("app/src/lib")).unwrap();
        let folder = |path: &str| archive(ArchiveSource::Path(path.into()));
        for lacking in [folder("app"), members([("in", folder("app")), ("lib", text(""))])] {
            let error = hash(lacking, base.path()).await.unwrap_err().to_string();
            assert!(error.contains("app/src/lib is a link to a folder outside"), "{error}");
        }
        let whole = members([(".", folder("app")), ("src/lib", folder("common"))]);
        assert_eq!(
            hash(whole, base.path()).await.unwrap(),
            hash(members([("src/lib/lib.py", text("1"))]), base.path()).await.unwrap()
        );

        symlink("nowhere", base.path().join("common/broken")).unwrap();
        let error = hash(folder("common"), base.path()).await.unwrap_err().to_string();
        assert!(error.contains("common/broken"), "{error}");
    }

    #[tokio::test]
    async fn a_folder_named_by_a_link_is_handed_on_by_its_own_path() {
        let base = tempfile::tempdir().unwrap();
        fs::create_dir_all(base.path().join("builds/7")).unwrap();
        symlink("builds/7", base.path().join("latest")).unwrap();
        let code = archive(ArchiveSource::Path("./latest/".into()));
        let mut properties = PropertyMap::from([("code".into(), code)]);
        hash_all(&mut properties, base.path()).await.unwrap();
        assert_eq!(properties["code"].to_masked_json()["path"], "builds/7");
    }

    #[tokio::test]
    async fn a_packed_file_hashes_as_it_is_and_is_flattened_inside_another_archive() {
        let base = tempfile::tempdir().unwrap();
        let mut zip = zip::ZipWriter::new(fs::File::create(base.path().join("a.zip")).unwrap());
        zip.start_file("./x", zip::write::SimpleFileOptions::default()).unwrap();
        zip.write_all(b"1").unwrap();
        zip.finish().unwrap();
        let packed = archive(ArchiveSource::Path("a.zip".into()));
        let raw = sha256(fs::File::open(base.path().join("a.zip")).unwrap()).unwrap();
        assert_eq!(hash(packed.clone(), base.path()).await.unwrap(), raw);
        assert_eq!(
            hash(members([("in", packed), ("in/x", text("shadowed"))]), base.path()).await.unwrap(),
            hash(members([("in/x", text("1"))]), base.path()).await.unwrap()
        );
    }

    #[tokio::test]
    async fn a_download_is_hashed_and_an_error_page_is_not() {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap();
        let site = axum::Router::new().route("/hello", get(async || "hello"));
        tokio::spawn(async { axum::serve(listener, site).await });
        let remote = |path| asset(AssetSource::Uri(format!("http://{address}/{path}?sig=hush")));
        assert_eq!(hash(remote("hello"), Path::new(".")).await.unwrap(), HELLO);
        let error = hash(remote("gone"), Path::new(".")).await.unwrap_err().to_string();
        assert!(error.contains("404") && !error.contains("hush"), "{error}");
    }

    #[tokio::test]
    async fn an_unreadable_path_is_named_unless_it_is_secret() {
        let base = tempfile::tempdir().unwrap();
        let missing = asset(AssetSource::Path("hush.txt".into()));
        let message = async |value| hash(value, base.path()).await.unwrap_err().to_string();
        assert!(message(missing.clone()).await.contains("hush.txt"));
        assert!(!message(Value::secret(missing)).await.contains("hush"));
        assert!(message(asset(AssetSource::Path(".".into()))).await.contains("is a folder"));
    }
}
