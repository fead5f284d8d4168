//! Whose certificates are trusted.
//!
//! Reading the system's roots takes longer than all the rest of a function's start. So a function first tries Mozilla's,
//! which are compiled in, and reads the system's only for a server that has a private authority. On a person's machine
//! the system alone decides.

use std::sync::{Arc, LazyLock};

use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{CryptoProvider, aws_lc_rs, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme};

static PROVIDER: LazyLock<Arc<CryptoProvider>> = LazyLock::new(|| Arc::new(aws_lc_rs::default_provider()));

static SYSTEM: LazyLock<Result<rustls_platform_verifier::Verifier, Error>> =
    LazyLock::new(|| rustls_platform_verifier::Verifier::new(PROVIDER.clone()));

pub(crate) static TLS: LazyLock<ClientConfig> = LazyLock::new(|| {
    let is_function = std::env::var_os("AWS_LAMBDA_FUNCTION_NAME").is_some();
    let mut config = ClientConfig::builder_with_provider(PROVIDER.clone())
        .with_safe_default_protocol_versions()
        .expect("the default provider has the default versions")
        .dangerous()
        .with_custom_certificate_verifier(Arc::new(Verifier { compiled_in: is_function.then(mozilla) }))
        .with_no_client_auth();
    config.alpn_protocols = vec![b"http/1.1".into()];
    config
});

fn mozilla() -> Arc<WebPkiServerVerifier> {
    let roots = RootCertStore { roots: webpki_roots::TLS_SERVER_ROOTS.to_vec() };
    WebPkiServerVerifier::builder_with_provider(Arc::new(roots), PROVIDER.clone()).build().expect("there are roots")
}

/// It checks nothing itself, and only chooses which of two verifiers to ask.
#[derive(Debug)]
struct Verifier {
    compiled_in: Option<Arc<WebPkiServerVerifier>>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let ask = |verifier: &dyn ServerCertVerifier| verifier.verify_server_cert(certificate, chain, name, ocsp, now);
        match self.compiled_in.as_deref().map(|verifier| ask(verifier)) {
            Some(Ok(verified)) => Ok(verified),
            _ => ask(SYSTEM.as_ref().map_err(Error::clone)?),
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, certificate, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, certificate, signed, &PROVIDER.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        PROVIDER.signature_verification_algorithms.supported_schemes()
    }
}
