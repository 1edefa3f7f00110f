//! Which certificates we trust: those that OpenCode does, and the system's.

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme};
use rustls_platform_verifier::Verifier;
use x509_parser::certificate::X509Certificate;
use x509_parser::parse_x509_certificate;

use crate::base::env::Env;

type Loader = Box<dyn FnOnce() -> Result<Verifier, Error> + Send>;

#[derive(Debug)]
struct Trust {
    /// Those of `NODE_EXTRA_CA_CERTS`.
    extra: Vec<CertificateDer<'static>>,
    /// `NODE_TLS_REJECT_UNAUTHORIZED=0`.
    accepts_any: bool,
    /// Loading the roots is slow, and plain HTTP never needs them.
    verifier: LazyLock<Result<Verifier, Error>, Loader>,
    provider: Arc<CryptoProvider>,
}

pub fn config(env: &Env) -> Result<ClientConfig, Error> {
    let file =
        env.path("NODE_EXTRA_CA_CERTS").and_then(|path| CertificateDer::pem_file_iter(path).ok());
    let extra: Vec<_> = file.into_iter().flatten().flatten().collect();
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let roots = extra.clone();
    let loaders_provider = Arc::clone(&provider);
    let load: Loader = Box::new(move || {
        let bundled = webpki_root_certs::TLS_SERVER_ROOT_CERTS.iter().cloned();
        Verifier::new_with_extra_roots(bundled.chain(roots), loaders_provider)
    });
    let accepts_any = env.var("NODE_TLS_REJECT_UNAUTHORIZED") == Some("0");
    let trust = Trust {
        extra,
        accepts_any,
        verifier: LazyLock::new(load),
        provider: Arc::clone(&provider),
    };
    let builder =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    Ok(builder.dangerous().with_custom_certificate_verifier(Arc::new(trust)).with_no_client_auth())
}

impl Trust {
    /// A certificate that needs no authority, since the user named it or switched the check off. It is
    /// read here because rustls refuses what `openssl req -x509` makes: a CA's certificate as a server's.
    fn taken_as_it_is<'a>(&self, certificate: &'a CertificateDer) -> Option<X509Certificate<'a>> {
        let is_named = self.extra.iter().any(|extra| **extra == **certificate);
        let parsed = (self.accepts_any || is_named).then(|| parse_x509_certificate(certificate))?;
        Some(parsed.ok()?.1)
    }

    fn algorithms(&self) -> &WebPkiSupportedAlgorithms {
        &self.provider.signature_verification_algorithms
    }
}

/// Without a list of names, the common name counts, as it does in OpenCode.
fn check_dates_and_name(
    certificate: &CertificateDer,
    parsed: &X509Certificate,
    name: &ServerName,
) -> Result<(), Error> {
    if !parsed.validity().is_valid() {
        return Err(CertificateError::Expired.into());
    }
    if parsed.subject_alternative_name().is_ok_and(|names| names.is_none()) {
        let mut names =
            parsed.subject().iter_common_name().filter_map(|common| common.as_str().ok());
        let fits = names.any(|common| common.eq_ignore_ascii_case(&name.to_str()));
        return fits.then_some(()).ok_or_else(|| CertificateError::NotValidForName.into());
    }
    rustls::client::verify_server_name(&certificate.try_into()?, name)
}

impl ServerCertVerifier for Trust {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer,
        chain: &[CertificateDer],
        name: &ServerName,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        match self.taken_as_it_is(certificate) {
            Some(_) if self.accepts_any => {}
            Some(parsed) => check_dates_and_name(certificate, &parsed, name)?,
            None => {
                let verifier = self.verifier.as_ref().map_err(Clone::clone)?;
                return verifier.verify_server_cert(certificate, chain, name, ocsp, now);
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(parsed) = self.taken_as_it_is(certificate) else {
            return crypto::verify_tls12_signature(message, certificate, signed, self.algorithms());
        };
        let key = &parsed.public_key().subject_public_key.data;
        let named = self.algorithms().mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = named.flat_map(|(_, algorithms)| *algorithms);
        algorithms
            .any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok())
            .then(HandshakeSignatureValid::assertion)
            .ok_or_else(|| CertificateError::BadSignature.into())
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let Some(parsed) = self.taken_as_it_is(certificate) else {
            return crypto::verify_tls13_signature(message, certificate, signed, self.algorithms());
        };
        let key = parsed.public_key().raw.into();
        crypto::verify_tls13_signature_with_raw_key(message, &key, signed, self.algorithms())
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms().supported_schemes()
    }
}
