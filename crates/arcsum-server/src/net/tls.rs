//! The daemon's side of TLS.

use std::fmt::Display;
use std::fs;
use std::path::Path;
use std::pin::Pin;

use arcsum_api::{Code, Problem, failed};
use openssl::pkey::PKey;
use openssl::ssl::{self, Ssl, SslAcceptor, SslMethod, SslSessionCacheMode};
use openssl::x509::X509;
use tokio_openssl::SslStream;

use crate::net::socket::SocketIo;

#[derive(Clone)]
pub(crate) struct Tls(SslAcceptor);

fn unusable<E: Display>(path: &Path) -> impl Fn(E) -> Problem {
    move |cause| {
        Problem::new(
            Code::Failed,
            format!("{} cannot be used for TLS: {cause}", path.display()),
            "give a PEM certificate chain with --tls-cert, and its PEM private key, with no passphrase, with --tls-key",
        )
    }
}

impl Tls {
    pub(crate) fn new(certificate: &Path, key: &Path) -> Result<Self, Problem> {
        let mut builder = SslAcceptor::mozilla_intermediate_v5(SslMethod::tls_server())
            .map_err(failed("set up TLS"))?;
        // Clients resume from their tickets, which cost the daemon no memory.
        builder.set_session_cache_mode(SslSessionCacheMode::OFF);

        let chain = fs::read(certificate).map_err(unusable(certificate))?;
        let mut chain = X509::stack_from_pem(&chain).map_err(unusable(certificate))?.into_iter();
        let own =
            chain.next().ok_or("it holds no PEM certificate").map_err(unusable(certificate))?;
        builder.set_certificate(&own).map_err(unusable(certificate))?;
        for issuer in chain {
            builder.add_extra_chain_cert(issuer).map_err(unusable(certificate))?;
        }

        let private = fs::read(key).map_err(unusable(key))?;
        // With no passphrase given, OpenSSL would ask for one on the terminal.
        let private = PKey::private_key_from_pem_passphrase(&private, b"")
            .map_err(|_| unusable(key)("it holds no PEM private key that can be read"))?;
        let is_accepted =
            builder.set_private_key(&private).and_then(|()| builder.check_private_key());
        is_accepted.map_err(|_| {
            unusable(key)(format!("it is not the key of {}", certificate.display()))
        })?;
        Ok(Self(builder.build()))
    }

    pub(crate) async fn accept(&self, socket: SocketIo) -> Result<SslStream<SocketIo>, ssl::Error> {
        let mut stream = SslStream::new(Ssl::new(self.0.context())?, socket)?;
        Pin::new(&mut stream).accept().await?;
        Ok(stream)
    }
}
