//! TLS to PostgreSQL, whose `sslmode` says how much of the server's certificate is checked.

use std::sync::Arc;

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::model::{Context, Result};

const FAILURE: &str = "cannot set up TLS to the database";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Checks {
    Nothing,
    Issuer,
    IssuerAndName,
}

pub struct Tls {
    pub checks: Checks,
    /// A file of the authorities to trust, in place of the system's.
    pub roots: Option<String>,
    /// The files of our own certificate and key.
    pub identity: Option<(String, String)>,
}

impl Tls {
    pub fn connector(self) -> Result<MakeRustlsConnect> {
        let crypto = Arc::new(crate::http::crypto());
        let full: Option<Arc<dyn ServerCertVerifier>> = match (self.checks, &self.roots) {
            (Checks::Nothing, _) => None,
            (_, None) => Some(Arc::new(
                rustls_platform_verifier::Verifier::new(crypto.clone()).context(FAILURE)?,
            )),
            (_, Some(path)) => {
                let mut roots = RootCertStore::empty();
                roots.add_parsable_certificates(certificates_in(path)?);
                let builder =
                    WebPkiServerVerifier::builder_with_provider(roots.into(), crypto.clone());
                Some(builder.build().with_context(|| format!("cannot use {path}"))?)
            }
        };
        let verifier = Verifier { full, checks: self.checks, crypto: crypto.clone() };
        let builder = ClientConfig::builder_with_provider(crypto)
            .with_safe_default_protocol_versions()
            .context(FAILURE)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        Ok(MakeRustlsConnect::new(match &self.identity {
            Some((chain, key)) => {
                let key = PrivateKeyDer::from_pem_file(key)
                    .with_context(|| format!("cannot read {key}"))?;
                builder.with_client_auth_cert(certificates_in(chain)?, key).context(FAILURE)?
            }
            None => builder.with_no_client_auth(),
        }))
    }
}

pub fn is_refused_certificate(cause: &(dyn std::error::Error + 'static)) -> bool {
    let inner = cause.downcast_ref::<std::io::Error>().and_then(std::io::Error::get_ref);
    let refusal = inner.and_then(|inner| inner.downcast_ref::<rustls::Error>());
    matches!(refusal, Some(rustls::Error::InvalidCertificate(_)))
}

fn certificates_in(path: &str) -> Result<Vec<CertificateDer<'static>>> {
    let certificates = CertificateDer::pem_file_iter(path).and_then(Iterator::collect);
    certificates.with_context(|| format!("cannot read {path}"))
}

#[derive(Debug)]
struct Verifier {
    full: Option<Arc<dyn ServerCertVerifier>>,
    checks: Checks,
    crypto: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(full) = &self.full else { return Ok(ServerCertVerified::assertion()) };
        match full.verify_server_cert(certificate, chain, name, ocsp, now) {
            // The name is looked at last, so the issuer has passed.
            Err(rustls::Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if self.checks == Checks::Issuer => Ok(ServerCertVerified::assertion()),
            outcome => outcome,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.crypto.signature_verification_algorithms;
        verify_tls12_signature(message, certificate, signature, algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let algorithms = &self.crypto.signature_verification_algorithms;
        verify_tls13_signature(message, certificate, signature, algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.crypto.signature_verification_algorithms.supported_schemes()
    }
}
