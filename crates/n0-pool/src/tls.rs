//! A rustls client that checks as much of a server's certificate as a database URL asks for.

use std::sync::Arc;

use n0_core::ConfigError;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{verify_server_cert_signed_by_trust_anchor, verify_server_name};
use rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use x509_cert::Certificate;
use x509_cert::der::Decode;
use x509_cert::der::oid::db::{rfc4519::COMMON_NAME, rfc5280::ID_CE_SUBJECT_ALT_NAME};

use crate::url::wrong;

/// What a URL says of TLS.
#[derive(Default)]
pub(crate) struct Tls<'a> {
    /// Who must have signed the server's certificate. With `None`, any certificate is accepted.
    pub(crate) roots: Option<Roots<'a>>,
    /// Whether the certificate must also name the host.
    pub(crate) check_name: bool,
    /// The client's certificate and key.
    pub(crate) identity: Option<(Pem<'a>, Pem<'a>)>,
    pub(crate) only_tls13: bool,
}

pub(crate) enum Roots<'a> {
    System,
    File(Pem<'a>),
}

/// A PEM file, and the option that named it.
#[derive(Clone, Copy)]
pub(crate) struct Pem<'a> {
    pub(crate) option: &'a str,
    pub(crate) path: &'a str,
}

impl Tls<'_> {
    pub(crate) fn config(&self) -> Result<ClientConfig, ConfigError> {
        #[allow(deprecated, reason = "`ring` builds without CMake; what it lacks is post-quantum key exchange")]
        let provider = Arc::new(rustls::crypto::ring::default_provider());
        let trusted = match &self.roots {
            None => Vec::new(),
            Some(Roots::System) => rustls_native_certs::load_native_certs().certs,
            Some(Roots::File(file)) => file.certificates()?,
        };
        let mut store = RootCertStore::empty();
        store.add_parsable_certificates(trusted.iter().cloned());
        let verifier = Verifier {
            store: self.roots.is_some().then_some(store),
            pinned: if matches!(self.roots, Some(Roots::File(_))) { trusted } else { Vec::new() },
            check_name: self.check_name,
            algorithms: provider.signature_verification_algorithms,
        };
        let versions = if self.only_tls13 { &[&rustls::version::TLS13][..] } else { rustls::DEFAULT_VERSIONS };
        let builder = ClientConfig::builder_with_provider(provider).with_protocol_versions(versions);
        let builder = builder.map_err(|error| wrong(error.to_string()))?;
        let builder = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
        let Some((certificate, key_file)) = self.identity else { return Ok(builder.with_no_client_auth()) };
        let key = PrivateKeyDer::from_pem_file(key_file.path);
        let key = key.map_err(|error| key_file.unusable("private key without a passphrase", error))?;
        builder.with_client_auth_cert(certificate.certificates()?, key).map_err(|error| {
            wrong(format!("`{}` and `{}` are not a usable pair: {error}", certificate.option, key_file.option))
        })
    }
}

/// Why a handshake failed, if the server's certificate is to blame. rustls's own words would name the host.
pub(crate) fn distrust(error: &std::io::Error) -> Option<String> {
    let rustls::Error::InvalidCertificate(problem) = error.get_ref()?.downcast_ref()? else { return None };
    Some(match problem {
        CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. } => {
            "the server's certificate is for another host name".into()
        }
        CertificateError::UnknownIssuer => "the server's certificate is not signed by a trusted root".into(),
        other => format!("the server's certificate is not valid: {other}"),
    })
}

impl Pem<'_> {
    fn certificates(self) -> Result<Vec<CertificateDer<'static>>, ConfigError> {
        let found: Result<Vec<_>, _> = CertificateDer::pem_file_iter(self.path).and_then(Iterator::collect);
        match found {
            Ok(found) if found.is_empty() => Err(self.unusable("certificate", "it holds none")),
            found => found.map_err(|error| self.unusable("certificate", error)),
        }
    }

    fn unusable(self, wanted: &str, cause: impl std::fmt::Display) -> ConfigError {
        wrong(format!("`{}` must name a PEM file with a {wanted}: {cause}", self.option))
    }
}

/// Accepts what OpenSSL-based database clients accept and the web's rules do not: a self-signed certificate that
/// is its own root, and a host named only by the common name.
#[derive(Debug)]
struct Verifier {
    store: Option<RootCertStore>,
    pinned: Vec<CertificateDer<'static>>,
    check_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        host: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        let Some(store) = &self.store else { return Ok(ServerCertVerified::assertion()) };
        let fields = decode(certificate)?.tbs_certificate;
        if self.pinned.contains(certificate) {
            let [from, to] = [fields.validity.not_before, fields.validity.not_after].map(|at| at.to_unix_duration());
            if !(from.as_secs()..=to.as_secs()).contains(&now.as_secs()) {
                return Err(CertificateError::Expired.into());
            }
        } else {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(&parsed, store, intermediates, now, self.algorithms.all)?;
        }
        if !self.check_name {
            return Ok(ServerCertVerified::assertion());
        }
        if fields.extensions.iter().flatten().any(|extension| extension.extn_id == ID_CE_SUBJECT_ALT_NAME) {
            verify_server_name(&ParsedCertificate::try_from(certificate)?, host)?;
        } else {
            let common = fields.subject.0.iter().flat_map(|part| part.0.iter()).find(|part| part.oid == COMMON_NAME);
            if !common.is_some_and(|common| names(common.value.value(), &host.to_str())) {
                return Err(CertificateError::NotValidForName.into());
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_version_1(message, certificate, signed)
            .unwrap_or_else(|| verify_tls12_signature(message, certificate, signed, &self.algorithms))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        self.verify_version_1(message, certificate, signed)
            .unwrap_or_else(|| verify_tls13_signature(message, certificate, signed, &self.algorithms))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Verifier {
    /// Checks a signature by an X.509 version 1 certificate, which `openssl x509 -req` makes and rustls cannot read.
    fn verify_version_1(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Option<Result<HandshakeSignatureValid, rustls::Error>> {
        let fields = decode(certificate).ok()?.tbs_certificate;
        (fields.version == x509_cert::Version::V1).then(|| {
            let key = fields.subject_public_key_info.subject_public_key.raw_bytes();
            let scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
            let mut algorithms = scheme.flat_map(|(_, algorithms)| *algorithms);
            let valid =
                algorithms.any(|algorithm| algorithm.verify_signature(key, message, signed.signature()).is_ok());
            valid.then(HandshakeSignatureValid::assertion).ok_or(CertificateError::BadSignature.into())
        })
    }
}

fn decode(certificate: &CertificateDer<'_>) -> Result<Certificate, CertificateError> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding)
}

/// Whether a common name, which may start with `*.` for one label, is the host's.
fn names(common: &[u8], host: &str) -> bool {
    match (common.strip_prefix(b"*."), host.split_once('.')) {
        (Some(domain), Some((_, rest))) => domain.eq_ignore_ascii_case(rest.as_bytes()),
        _ => common.eq_ignore_ascii_case(host.as_bytes()),
    }
}
