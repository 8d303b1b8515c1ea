//! `azblob://container/prefix`, with the parameters and variables that Pulumi takes.

use std::collections::HashMap;
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::azure::{AzureConfigKey, AzureCredential, MicrosoftAzureBuilder};

use super::{Transport, credentials};
use crate::model::{Error, Result};
use crate::secrets::azure::Identity;
use crate::store::Settings;
use crate::store::address::Address;

/// The same in every Azure cloud.
const AUDIENCE: &str = "https://storage.azure.com";

#[derive(Debug, PartialEq)]
struct Account {
    name: String,
    endpoint: String,
    /// A shared key or a SAS token. Without one, Microsoft Entra ID is asked.
    secret: Option<(AzureConfigKey, String)>,
}

impl Account {
    fn find(address: &mut Address, settings: &Settings) -> Result<Self> {
        let connection_string = settings
            .variable("AZURE_STORAGE_CONNECTION_STRING")
            .or(settings.variable("AZURE_STORAGEBLOB_CONNECTIONSTRING"))
            .unwrap_or_default();
        let connection: HashMap<_, _> =
            connection_string.split(';').filter_map(|part| part.trim().split_once('=')).collect();
        let part = |name: &str| connection.get(name).copied();

        let mut flag = |parameter, variable| {
            address.take_flag(parameter).map(|flag| flag.unwrap_or(settings.flag(&[variable])))
        };
        let is_cdn = flag("cdn", "AZURE_STORAGE_IS_CDN")?;
        let is_emulator = flag("localemu", "AZURE_STORAGE_IS_LOCAL_EMULATOR")?;
        let mut setting = |parameter, variable, connected: Option<&str>| {
            address.take(parameter).or(settings.variable(variable).or(connected).map(String::from))
        };
        let name = setting("storage_account", "AZURE_STORAGE_ACCOUNT", part("AccountName"));
        let name = name.ok_or_else(|| {
            Error::other("no storage account is named")
                .with_hint("add ?storage_account= to the URL, or set AZURE_STORAGE_ACCOUNT")
        })?;
        let protocol =
            setting("protocol", "AZURE_STORAGE_PROTOCOL", part("DefaultEndpointsProtocol"));
        let protocol = protocol.unwrap_or("https".into());
        let domain = setting("domain", "AZURE_STORAGE_DOMAIN", None).unwrap_or_else(|| {
            format!("blob.{}", part("EndpointSuffix").unwrap_or("core.windows.net"))
        });
        let is_local = domain.starts_with("127.0.0.1") || domain.starts_with("localhost");
        let mut endpoint = match (is_emulator || is_local, is_cdn) {
            (true, _) => format!("{protocol}://{domain}/{name}"),
            (false, true) => format!("{protocol}://{domain}"),
            (false, false) => format!("{protocol}://{name}.{domain}"),
        };

        let either = |key: Option<&str>, token: Option<&str>| {
            let key = key.map(|key| (AzureConfigKey::AccessKey, key.to_owned()));
            key.or(token.map(|token| (AzureConfigKey::SasKey, token.to_owned())))
        };
        let mut secret = either(
            settings.variable("AZURE_STORAGE_KEY"),
            settings.variable("AZURE_STORAGE_SAS_TOKEN"),
        );
        if secret.is_none() {
            endpoint = part("BlobEndpoint").unwrap_or(&endpoint).trim_end_matches('/').into();
            secret = either(part("AccountKey"), part("SharedAccessSignature"));
        }
        Ok(Self { name, endpoint, secret })
    }
}

pub fn connect(
    container: &str,
    address: &mut Address,
    settings: &Settings,
    transport: &Transport,
) -> Result<Arc<dyn ObjectStore>> {
    let Account { name, endpoint, secret } = Account::find(address, settings)?;
    let mut builder = MicrosoftAzureBuilder::new()
        .with_container_name(container)
        .with_account(name)
        .with_client_options(Transport::options(&endpoint))
        .with_endpoint(endpoint)
        .with_retry(Transport::no_retries())
        .with_http_connector(transport.clone());
    if let Some((kind, secret)) = secret {
        builder = builder.with_config(kind, secret);
    } else {
        let identity = Identity::new(AUDIENCE, settings.credential_variables());
        builder = builder.with_credentials(credentials::provider(identity, |identity| {
            Box::pin(async { identity.token().await.map(AzureCredential::BearerToken) })
        }));
    }
    Ok(Arc::new(builder.build().map_err(Error::other)?))
}

#[cfg(test)]
mod tests {
    use super::*;

    fn find(url: &str, variables: &[(&str, &str)]) -> Account {
        let variables = variables.iter().map(|(k, v)| (k.to_string(), v.to_string())).collect();
        let settings = Settings { variables, ..Settings::default() };
        Account::find(&mut Address::parse(url).unwrap(), &settings).unwrap()
    }

    #[test]
    fn the_url_goes_before_the_variables() {
        let variables = [("AZURE_STORAGE_ACCOUNT", "other"), ("AZURE_STORAGE_SAS_TOKEN", "sig=x")];
        let account = find("azblob://state?storage_account=acme", &variables);
        assert_eq!(account.endpoint, "https://acme.blob.core.windows.net");
        assert_eq!(account.secret, Some((AzureConfigKey::SasKey, "sig=x".into())));
    }

    #[test]
    fn a_connection_string_gives_everything() {
        let text = "DefaultEndpointsProtocol=https;AccountName=acme;AccountKey=a2V5==;\
                    EndpointSuffix=core.usgovcloudapi.net";
        let account = find("azblob://state", &[("AZURE_STORAGE_CONNECTION_STRING", text)]);
        assert_eq!(account.endpoint, "https://acme.blob.core.usgovcloudapi.net");
        assert_eq!(account.secret, Some((AzureConfigKey::AccessKey, "a2V5==".into())));
    }
}
