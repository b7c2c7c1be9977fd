use std::path::Path;
use std::sync::Arc;

use arcsum_api::{Code, Problem};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::TlsAcceptor;

pub(crate) fn acceptor(certificate: &Path, key: &Path) -> Result<TlsAcceptor, Problem> {
    let unusable = |path: &Path, cause: &dyn std::fmt::Display| {
        let hint =
            "give a PEM certificate chain with --tls-cert, and its PEM private key with --tls-key";
        Problem::new(
            Code::Failed,
            format!("{} cannot be used for TLS: {cause}", path.display()),
            hint,
        )
    };
    let chain = CertificateDer::pem_file_iter(certificate)
        .and_then(Iterator::collect)
        .map_err(|error| unusable(certificate, &error))?;
    let private = PrivateKeyDer::from_pem_file(key).map_err(|error| unusable(key, &error))?;
    let config = rustls::ServerConfig::builder_with_provider(Arc::new(
        rustls::crypto::aws_lc_rs::default_provider(),
    ))
    .with_safe_default_protocol_versions()
    .and_then(|builder| builder.with_no_client_auth().with_single_cert(chain, private))
    .map_err(|error| unusable(certificate, &error))?;
    Ok(Arc::new(config).into())
}
