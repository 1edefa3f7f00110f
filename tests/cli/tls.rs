//! Which certificates are trusted, and what a user reads of those that are not.

#![cfg(feature = "tls")]

use std::sync::Arc;

use rcgen::{BasicConstraints, CertificateParams, CertifiedIssuer, DnType, IsCa, KeyPair};
use rustls::crypto::aws_lc_rs::default_provider;
use rustls::{ServerConfig, ServerConnection, StreamOwned};
use serde_json::json;

use crate::assert_has;
use crate::scripted::{as_usual, listen_through, project, remote};
use crate::support::Sandbox;

const HOST: &str = "127.0.0.1";

/// It is valid for some months, since macOS trusts no certificate that lasts for years.
fn certificate_for(name: &str) -> CertificateParams {
    let mut params = CertificateParams::new([name.to_owned()]).unwrap();
    let month = std::time::Duration::from_secs(30 * 86_400);
    let now = rcgen::date_time_ymd(1970, 1, 1) + std::time::UNIX_EPOCH.elapsed().unwrap();
    (params.not_before, params.not_after) = (now - month, now + month);
    params.extended_key_usages = vec![rcgen::ExtendedKeyUsagePurpose::ServerAuth];
    params
}

fn expired() -> CertificateParams {
    let mut params = certificate_for(HOST);
    params.not_after = params.not_before + std::time::Duration::from_secs(86_400);
    params
}

#[derive(Clone, Copy)]
enum Signer {
    PrivateAuthority,
    Itself,
}

/// A project whose server `far` shows this certificate. `signer.pem` is that of its signer.
fn serving(params: CertificateParams, signer: Signer) -> Sandbox {
    let key = KeyPair::generate().unwrap();
    let (certificate, signers_pem) = match signer {
        Signer::Itself => {
            let certificate = params.self_signed(&key).unwrap();
            let pem = certificate.pem();
            (certificate, pem)
        }
        Signer::PrivateAuthority => {
            let mut root = certificate_for("authority.test");
            root.is_ca = IsCa::Ca(BasicConstraints::Unconstrained);
            root.distinguished_name.push(DnType::CommonName, "A private authority");
            let root = CertifiedIssuer::self_signed(root, KeyPair::generate().unwrap()).unwrap();
            (params.signed_by(&key, &root).unwrap(), root.pem())
        }
    };
    let config = ServerConfig::builder_with_provider(Arc::new(default_provider()))
        .with_safe_default_protocol_versions()
        .unwrap()
        .with_no_client_auth()
        .with_single_cert(vec![certificate.der().clone()], key.serialize_der().try_into().unwrap());
    let config = Arc::new(config.unwrap());
    let secure =
        move |stream| StreamOwned::new(ServerConnection::new(Arc::clone(&config)).unwrap(), stream);
    let port = listen_through(secure, as_usual);
    let sandbox = project(json!({ "far": remote(&format!("https://{HOST}:{port}/mcp")) }));
    sandbox.write("signer.pem", signers_pem);
    sandbox
}

fn trusting_its_signer(mut sandbox: Sandbox) -> Sandbox {
    sandbox.set("NODE_EXTRA_CA_CERTS", sandbox.path("signer.pem"));
    sandbox
}

const SIGNERS: [Signer; 2] = [Signer::PrivateAuthority, Signer::Itself];

#[test]
fn an_unknown_signer_is_refused_with_the_way_to_trust_it() {
    for signer in SIGNERS {
        let output = serving(certificate_for(HOST), signer).refused("measure");
        assert_has(&output, "is not trusted; NODE_EXTRA_CA_CERTS can name its authority");
    }
}

#[test]
fn a_signer_in_node_extra_ca_certs_is_trusted() {
    for signer in SIGNERS {
        let sandbox = trusting_its_signer(serving(certificate_for(HOST), signer));
        assert_eq!(sandbox.report("measure")["savings"]["far"]["tools"], 1);
    }
}

#[test]
fn an_expired_certificate_is_refused_though_its_signer_is_trusted() {
    for signer in SIGNERS {
        let output = trusting_its_signer(serving(expired(), signer)).refused("measure");
        assert_has(&output, "the certificate of 127.0.0.1 has expired");
    }
}

#[test]
fn a_certificate_for_another_name_is_refused_though_its_signer_is_trusted() {
    for signer in SIGNERS {
        let sandbox = trusting_its_signer(serving(certificate_for("other.test"), signer));
        assert_has(&sandbox.refused("measure"), "the certificate of 127.0.0.1 is for another name");
    }
}

#[test]
fn login_checks_certificates_too() {
    let sandbox = trusting_its_signer(serving(expired(), Signer::PrivateAuthority));
    assert_has(&sandbox.refused("login far"), "the certificate of 127.0.0.1 has expired");
}

#[test]
fn node_tls_reject_unauthorized_switches_the_check_off() {
    let mut sandbox = serving(expired(), Signer::Itself);
    sandbox.set("NODE_TLS_REJECT_UNAUTHORIZED", "0");
    assert_eq!(sandbox.report("measure")["savings"]["far"]["tools"], 1);
}
