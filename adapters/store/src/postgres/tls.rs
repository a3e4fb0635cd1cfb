//! TLS as libpq's modes have it.

use std::{
    path::{Path, PathBuf},
    sync::Arc,
};

use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme,
    client::{
        danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier},
        verify_server_cert_signed_by_trust_anchor,
    },
    crypto::{self, WebPkiSupportedAlgorithms},
    pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime, pem::PemObject},
    sign::{CertifiedKey, SingleCertAndKey},
};
use rustls_platform_verifier::BuilderVerifierExt;
use sandgate_core::Result;
use x509_cert::{
    Certificate,
    der::{Decode, Encode},
    spki::SubjectPublicKeyInfoOwned,
};

use super::url::wrong;
use crate::sql::unavailable;

pub(super) struct Tls {
    pub(super) check: Check,
    /// With none, the system's are trusted.
    pub(super) roots: Option<PathBuf>,
    /// Our certificate and its key.
    pub(super) identity: Option<(PathBuf, PathBuf)>,
}

/// How much of the server's certificate is checked.
pub(super) enum Check {
    Nothing,
    Issuer,
    /// And its issuer.
    Name,
}

impl Tls {
    pub(super) fn client_config(&self) -> Result<ClientConfig> {
        let builder = ClientConfig::builder_with_provider(sandgate_net::install_tls())
            .with_safe_default_protocol_versions()
            .map_err(unavailable)?;
        let algorithms = builder.crypto_provider().signature_verification_algorithms;
        let any_name = |roots| Arc::new(AnyName { roots, algorithms });
        let builder = match (&self.check, &self.roots) {
            (Check::Nothing, _) => builder.dangerous().with_custom_certificate_verifier(any_name(None)),
            (Check::Issuer, Some(file)) => {
                builder.dangerous().with_custom_certificate_verifier(any_name(Some(roots(file)?)))
            }
            (Check::Name, Some(file)) => builder.with_root_certificates(roots(file)?),
            // Anyone can get a certificate from a public authority, so without the name it would prove nothing.
            (_, None) => builder.with_platform_verifier().map_err(unavailable)?,
        };
        let Some((certificate, key)) = &self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_file(key)
            .map_err(|error| wrong(format_args!("`sslkey`: {} has no unencrypted key: {error}", key.display())))?;
        let key = builder.crypto_provider().key_provider.load_private_key(key);
        let key = key.map_err(|error| wrong(format_args!("`sslkey` cannot be used: {error}")))?;
        // Unparsed, since the server may take a version 1 certificate.
        let identity = SingleCertAndKey::from(CertifiedKey::new(certificates("sslcert", certificate)?, key));
        Ok(builder.with_client_cert_resolver(Arc::new(identity)))
    }
}

fn certificates(parameter: &str, file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let unusable = |error| wrong(format_args!("`{parameter}`: {} has no certificates: {error}", file.display()));
    CertificateDer::pem_file_iter(file).and_then(Iterator::collect).map_err(unusable)
}

fn roots(file: &Path) -> Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    roots.add_parsable_certificates(certificates("sslrootcert", file)?);
    Ok(roots)
}

/// Takes a server of any name. With no roots it takes any certificate, even the version 1 that old guides make.
#[derive(Debug)]
struct AnyName {
    roots: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

fn key_of(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoOwned, CertificateError> {
    let certificate = Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)?;
    Ok(certificate.tbs_certificate.subject_public_key_info)
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            verify_server_cert_signed_by_trust_anchor(
                &certificate.try_into()?,
                roots,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = key_of(certificate)?.subject_public_key;
        let mut algorithms =
            self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme).flat_map(|(_, all)| *all);
        match algorithms
            .any(|algorithm| algorithm.verify_signature(key.raw_bytes(), message, signed.signature()).is_ok())
        {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        let key = key_of(certificate)?.to_der().map_err(|_| CertificateError::BadEncoding)?;
        crypto::verify_tls13_signature_with_raw_key(message, &key.into(), signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
