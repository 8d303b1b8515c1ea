//! What a lease tells the history, the lock file and Pulumi Cloud.

use super::config::{ConfigFile, environments_entry};
use super::provenance;
use crate::model::Result;
use crate::store::LeaseRequest;

/// Without a `message`, the subject of the Git commit is used.
pub async fn lease_request(config: ConfigFile<'_>, message: Option<&str>) -> Result<LeaseRequest> {
    config.store.check_writable()?;
    let (environment, subject) = provenance::gather(&config.folder.directory).await;
    let mut request = LeaseRequest {
        lock_timeout: config.store.lock_timeout,
        message: message.map(str::to_owned).or(subject).unwrap_or_default(),
        environment,
        ..LeaseRequest::default()
    };
    if let Ok(project) = config.project() {
        let file = config.load()?;
        request.config = file.config().to_stored()?;
        request.environment.extend([environments_entry(&file)]);
        request.runtime = project.runtime.iter().map(|runtime| runtime.name.clone()).collect();
        request.main = project.main.clone().unwrap_or_default();
        request.description = project.description.clone().unwrap_or_default();
    }
    Ok(request)
}
