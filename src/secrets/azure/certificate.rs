//! Proves to Microsoft Entra ID that an application holds the key of its certificate.

use std::path::Path;

use base64::prelude::*;
use ring::digest::{SHA256, digest};
use ring::rand::SystemRandom;
use ring::signature::{RSA_PSS_SHA256, RsaKeyPair};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use serde_json::json;
use url::Url;

use crate::input::{self, Limit};
use crate::model::{Error, Result};

const ASSERTION_SECONDS: i64 = 600;

pub(super) struct Certificate {
    /// The key's own certificate is the first.
    chain: Vec<CertificateDer<'static>>,
    key: RsaKeyPair,
}

impl Certificate {
    /// The file is PEM, with the key and its certificates in any order.
    pub fn read(path: &Path) -> Result<Self> {
        let bytes = input::read(path, Limit::WRITTEN)?;
        let text = input::decode(&bytes).unwrap_or_default();
        let key = match PrivateKeyDer::from_pem_slice(text.as_bytes()) {
            Ok(PrivateKeyDer::Pkcs1(key)) => RsaKeyPair::from_der(key.secret_pkcs1_der()),
            Ok(key) => RsaKeyPair::from_pkcs8(key.secret_der()),
            Err(_) => {
                return Err(Error::other("it has no unencrypted private key in PEM").with_hint(
                    "`openssl pkcs12 -in app.pfx -out app.pem -nodes` converts a PKCS #12 file",
                ));
            }
        };
        let key = key.map_err(|_| Error::other("its key is not RSA of 2048 to 4096 bits"))?;

        let mut chain: Vec<_> = CertificateDer::pem_slice_iter(text.as_bytes()).flatten().collect();
        let public = key.public().as_ref();
        let own = chain.iter().position(|it| it.windows(public.len()).any(|part| part == public));
        let own = own.ok_or_else(|| {
            Error::other("it has no certificate for its key")
                .with_hint("put the key and its certificate into the one file")
        })?;
        chain[..=own].rotate_right(1);
        Ok(Self { chain, key })
    }

    /// A signed JSON Web Token that is good only at `endpoint`.
    pub fn assert(&self, client: &str, endpoint: &Url, sends_chain: bool) -> Result<String> {
        let thumbprint = BASE64_URL_SAFE_NO_PAD.encode(digest(&SHA256, &self.chain[0]));
        let mut header = json!({"alg": "PS256", "typ": "JWT", "x5t#S256": thumbprint});
        if sends_chain {
            header["x5c"] = self.chain.iter().map(|it| BASE64_STANDARD.encode(it)).collect();
        }
        let now = jiff::Timestamp::now().as_second();
        let claims = json!({
            "aud": endpoint.as_str(), "iss": client, "sub": client,
            "jti": uuid::Uuid::new_v4().to_string(), "nbf": now, "exp": now + ASSERTION_SECONDS,
        });
        let parts = [header, claims].map(|part| BASE64_URL_SAFE_NO_PAD.encode(part.to_string()));
        let signed = parts.join(".");

        let mut signature = vec![0; self.key.public().modulus_len()];
        self.key
            .sign(&RSA_PSS_SHA256, &SystemRandom::new(), signed.as_bytes(), &mut signature)
            .map_err(|_| Error::other("cannot sign with the certificate's key"))?;
        Ok(format!("{signed}.{}", BASE64_URL_SAFE_NO_PAD.encode(signature)))
    }
}
