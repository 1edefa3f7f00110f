//! Which certificates we trust: those that OpenCode does, and the system's.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;

use crate::base::env::Env;

type Loader = Box<dyn FnOnce() -> Result<Verifier, Error> + Send>;

#[derive(Debug)]
struct Trust {
    /// Those of `NODE_EXTRA_CA_CERTS`.
    extra: Vec<CertificateDer<'static>>,
    /// Loading the roots is slow, and plain HTTP never needs them.
    verifier: LazyLock<Result<Verifier, Error>, Loader>,
    provider: Arc<CryptoProvider>,
}

pub fn config(env: &Env) -> Result<ClientConfig, Error> {
    let file =
        env.path("NODE_EXTRA_CA_CERTS").and_then(|path| CertificateDer::pem_file_iter(path).ok());
    let extra: Vec<_> = file.into_iter().flatten().flatten().collect();
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let (roots, own_provider) = (extra.clone(), Arc::clone(&provider));
    let load: Loader = Box::new(move || {
        let bundled = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned();
        Verifier::new_with_extra_roots(bundled.chain(roots), own_provider)
    });
    let trust = Trust { extra, verifier: LazyLock::new(load), provider: Arc::clone(&provider) };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(trust)).with_no_client_auth())
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        own: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self
            .verifier
            .as_ref()
            .map_err(Clone::clone)?
            .verify_server_cert(own, chain, name, ocsp, now)
        {
            // A self-signed certificate often calls itself an authority. Its dates are checked before that.
            Err(Error::InvalidCertificate(CertificateError::Other(fault)))
                if format!("{fault:?}").contains("CaUsedAsEndEntity")
                    && self.extra.contains(own) =>
            {
                rustls::client::verify_server_name(&own.try_into()?, name)?;
                Ok(ServerCertVerified::assertion())
            }
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(
            message,
            own,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(
            message,
            own,
            signed,
            &self.provider.signature_verification_algorithms,
        )
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
