//! Fetches an archive into a file without a name, which no crash can leave behind.

use std::fs::File;
use std::io::Write;
use std::path::Path;
use std::time::Duration;

use reqwest::Response;
use semver::Version;

use crate::http::shown;
use crate::model::{Context, Diagnostic, Error, Progress, Result, Severity};
use crate::plugin::origin::{Origin, platform};
use crate::plugin::unpack::LARGEST;
use crate::plugin::{Launcher, Wanted};

/// How many bytes pass between two reports of progress.
const REPORT_EVERY: u64 = 256 << 10;
const ATTEMPTS: u32 = 5;
const PAUSE: Duration = Duration::from_millis(200);
const BROKE_OFF: &str = "the download broke off";

pub(super) async fn download(
    launcher: &Launcher,
    wanted: &Wanted,
    version: &Version,
    folder: &Path,
) -> Result<File> {
    let (origin, fallback) = Origin::of(launcher, wanted)?;
    if let Origin::Git(repository) = origin {
        if wanted.checksum().is_some() {
            return Err(Error::other("a repository has no archive to hold a checksum against")
                .with_hint("remove the checksum, and give a commit as the version"));
        }
        return repository.archive(launcher, version, folder).await;
    }
    if wanted.checksum().is_none() && !wanted.checksums.is_empty() {
        let (os, arch) = platform();
        let message = format!("the {wanted} has checksums, but none for {os}-{arch}");
        launcher.log(Diagnostic::new(Severity::Warning, None, message));
    }
    let ask = || async {
        let mut response = origin.download(launcher, wanted, version).await;
        if let (Err(_), Some(fallback)) = (&response, &fallback) {
            response = fallback.download(launcher, wanted, version).await.or(response);
        }
        response.map_err(|error| {
            let url = shown(&origin.archive_url(wanted, version));
            error.with_hint(format!("download {url} and unpack it into {}", folder.display()))
        })
    };
    save_download(launcher, &wanted.to_string(), ask, folder).await
}

/// Asks again if the answer breaks off. The file is made beside `near`.
pub(crate) async fn save_download<Asking: Future<Output = Result<Response>>>(
    launcher: &Launcher,
    what: &str,
    ask: impl Fn() -> Asking,
    near: &Path,
) -> Result<File> {
    for attempt in 1..ATTEMPTS {
        match save_once(launcher, what, ask().await?, near).await {
            Err(error) if error.message().starts_with(BROKE_OFF) => {
                tokio::time::sleep(PAUSE * attempt).await;
            }
            outcome => return outcome,
        }
    }
    save_once(launcher, what, ask().await?, near).await
}

async fn save_once(
    launcher: &Launcher,
    what: &str,
    response: Response,
    near: &Path,
) -> Result<File> {
    let label = format!("Downloading {what}");
    let mut progress =
        Progress { label, received: 0, total: response.content_length(), done: false };
    let saved = save(launcher, response, near, &mut progress).await;
    launcher.progress(Progress { done: true, ..progress });
    saved
}

async fn save(
    launcher: &Launcher,
    mut response: Response,
    near: &Path,
    progress: &mut Progress,
) -> Result<File> {
    let activity = "cannot save the download";
    let mut file = tempfile::tempfile_in(near.parent().unwrap_or(near)).context(activity)?;
    launcher.progress(progress.clone());
    loop {
        let chunk = response.chunk().await.map_err(reqwest::Error::without_url);
        let Some(chunk) = chunk.context(BROKE_OFF)? else { return Ok(file) };
        let before = progress.received;
        progress.received += chunk.len() as u64;
        if progress.total.unwrap_or(0).max(progress.received) > LARGEST {
            return Err(Error::other(format!("its archive is over {} GiB", LARGEST >> 30)));
        }
        file.write_all(&chunk).context(activity)?;
        if before / REPORT_EVERY != progress.received / REPORT_EVERY {
            launcher.progress(progress.clone());
        }
    }
}
