//! Hands plumb's credentials, which renew themselves, to the storage clients.

use std::fmt;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::BoxFuture;
use object_store::CredentialProvider;

use crate::model::Result;

type Fetch<Source, Credential> = for<'a> fn(&'a Source) -> BoxFuture<'a, Result<Credential>>;

/// `fetch` is called for every request.
pub fn provider<Source: Send + Sync + 'static, Credential: 'static>(
    source: Source,
    fetch: Fetch<Source, Credential>,
) -> Arc<dyn CredentialProvider<Credential = Credential>> {
    Arc::new(Provider { source, fetch })
}

struct Provider<Source, Credential> {
    source: Source,
    fetch: Fetch<Source, Credential>,
}

impl<Source, Credential> fmt::Debug for Provider<Source, Credential> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("Provider")
    }
}

#[async_trait]
impl<Source: Send + Sync, Credential> CredentialProvider for Provider<Source, Credential> {
    type Credential = Credential;

    async fn get_credential(&self) -> object_store::Result<Arc<Credential>> {
        match (self.fetch)(&self.source).await {
            Ok(credential) => Ok(Arc::new(credential)),
            Err(error) => {
                Err(object_store::Error::Generic { store: "bucket", source: error.into() })
            }
        }
    }
}
