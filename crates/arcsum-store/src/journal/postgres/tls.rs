//! TLS to PostgreSQL, by libpq's rules.

use std::path::{Path, PathBuf};

use openssl::error::ErrorStack;
use openssl::nid::Nid;
use openssl::pkey::PKey;
use openssl::ssl::{
    SslConnector, SslConnectorBuilder, SslFiletype, SslMethod, SslVerifyMode, SslVersion,
};
use openssl::x509::store::X509StoreBuilder;
use openssl::x509::verify::X509VerifyFlags;
use openssl::x509::{X509StoreContextRef, X509VerifyResult};
use postgres_openssl::MakeTlsConnector;
use tokio_postgres::config::SslMode;

use super::url::{Options, Result};

/// OpenSSL's `X509_V_ERR_HOSTNAME_MISMATCH` and `X509_V_ERR_IP_ADDRESS_MISMATCH`.
const NAME_MISMATCH: i32 = 62;
const ADDRESS_MISMATCH: i32 = 64;

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Mode {
    Disable,
    Allow,
    Prefer,
    Require,
    VerifyAuthority,
    VerifyName,
}

const MODES: [(&str, Mode); 6] = [
    ("disable", Mode::Disable),
    ("allow", Mode::Allow),
    ("prefer", Mode::Prefer),
    ("require", Mode::Require),
    ("verify-ca", Mode::VerifyAuthority),
    ("verify-full", Mode::VerifyName),
];

const VERSIONS: [(&str, SslVersion); 4] = [
    ("TLSv1", SslVersion::TLS1),
    ("TLSv1.1", SslVersion::TLS1_1),
    ("TLSv1.2", SslVersion::TLS1_2),
    ("TLSv1.3", SslVersion::TLS1_3),
];

enum Roots {
    System,
    File(PathBuf),
}

/// The files are read for each connection, so that they can be renewed.
pub(super) struct Tls {
    mode: Mode,
    roots: Roots,
    revocations: PathBuf,
    certificate: PathBuf,
    key: PathBuf,
    key_password: String,
    sends_name: bool,
    oldest_version: SslVersion,
    newest_version: Option<SslVersion>,
}

fn unusable<E: std::fmt::Display>(option: &str, path: &Path) -> impl Fn(E) -> String {
    move |cause| format!("{option} {} cannot be used: {cause}", path.display())
}

fn failed(cause: ErrorStack) -> String {
    format!("TLS cannot be set up: {cause}")
}

impl Tls {
    pub(super) fn take(options: &mut Options) -> Result<Self> {
        let usual = std::env::home_dir().unwrap_or_default().join(".postgresql");
        let mut path =
            |option, name| options.text(option).map_or_else(|| usual.join(name), PathBuf::from);
        let (revocations, certificate, key) = (
            path("sslcrl", "root.crl"),
            path("sslcert", "postgresql.crt"),
            path("sslkey", "postgresql.key"),
        );
        let roots = path("sslrootcert", "root.crt");
        let roots = if roots == Path::new("system") { Roots::System } else { Roots::File(roots) };
        let mode = match (&roots, options.choice("sslmode", &MODES)?) {
            (Roots::System, None | Some(Mode::VerifyName)) => Mode::VerifyName,
            (Roots::System, _) => return Err("sslrootcert=system needs sslmode=verify-full".into()),
            (Roots::File(_), mode) => mode.unwrap_or(Mode::Prefer),
        };
        Ok(Self {
            mode,
            roots,
            revocations,
            certificate,
            key,
            key_password: options.text("sslpassword").unwrap_or_default(),
            sends_name: options.switch("sslsni")?.unwrap_or(true),
            oldest_version: options
                .choice("ssl_min_protocol_version", &VERSIONS)?
                .unwrap_or(SslVersion::TLS1_2),
            newest_version: options.choice("ssl_max_protocol_version", &VERSIONS)?,
        })
    }

    /// The ways to connect over TCP, in the order in which they are tried.
    pub(super) fn attempts(&self) -> &'static [SslMode] {
        match self.mode {
            Mode::Disable => &[SslMode::Disable],
            Mode::Allow => &[SslMode::Disable, SslMode::Require],
            Mode::Prefer => &[SslMode::Prefer, SslMode::Disable],
            _ => &[SslMode::Require],
        }
    }

    pub(super) fn connector(&self) -> Result<MakeTlsConnector> {
        let mut builder = SslConnector::builder(SslMethod::tls_client()).map_err(failed)?;
        builder.set_min_proto_version(Some(self.oldest_version)).map_err(failed)?;
        builder.set_max_proto_version(self.newest_version).map_err(failed)?;
        postgres_openssl::set_postgresql_alpn(&mut builder).map_err(failed)?;
        self.trust(&mut builder)?;
        if self.certificate.exists() {
            self.identify(&mut builder)?;
        }
        let mut connector = MakeTlsConnector::new(builder.build());
        let (checks_name, sends_name) = (self.mode == Mode::VerifyName, self.sends_name);
        connector.set_callback(move |connection, host| {
            connection.set_use_server_name_indication(sends_name);
            connection.set_verify_hostname(checks_name);
            if checks_name {
                let host = host.to_owned();
                connection.set_verify_callback(SslVerifyMode::PEER, move |is_good, context| {
                    is_good || forgive_as_libpq_does(context, &host)
                });
            }
            Ok(())
        });
        Ok(connector)
    }

    /// A file of authorities is enforced if it exists, whatever the mode.
    fn trust(&self, builder: &mut SslConnectorBuilder) -> Result<()> {
        builder.set_cert_store(X509StoreBuilder::new().map_err(failed)?.build());
        match &self.roots {
            Roots::System if openssl_probe::has_ssl_cert_env_vars() => {
                builder.set_default_verify_paths().map_err(failed)?;
            }
            Roots::System => {
                let found = openssl_probe::probe();
                builder
                    .load_verify_locations(found.cert_file.as_deref(), found.cert_dir.as_deref())
                    .map_err(|_| "sslrootcert=system finds no certificates that can be read. Install ca-certificates, or set SSL_CERT_FILE")?;
            }
            Roots::File(path) if path.exists() => {
                builder.set_ca_file(path).map_err(unusable("sslrootcert", path))?;
            }
            Roots::File(path) if self.mode >= Mode::VerifyAuthority => {
                return Err(unusable("sslrootcert", path)(
                    "there is no such file. Name the authority's certificate, or give sslrootcert=system",
                ));
            }
            Roots::File(_) => builder.set_verify(SslVerifyMode::NONE),
        }
        if self.revocations.exists() {
            builder
                .set_ca_file(&self.revocations)
                .map_err(unusable("sslcrl", &self.revocations))?;
            let flags = X509VerifyFlags::CRL_CHECK | X509VerifyFlags::CRL_CHECK_ALL;
            builder.cert_store_mut().set_flags(flags).map_err(failed)?;
        }
        Ok(())
    }

    fn identify(&self, builder: &mut SslConnectorBuilder) -> Result<()> {
        builder
            .set_certificate_chain_file(&self.certificate)
            .map_err(unusable("sslcert", &self.certificate))?;
        let bytes = std::fs::read(&self.key).map_err(unusable("sslkey", &self.key))?;
        let loaded =
            match PKey::private_key_from_pem_passphrase(&bytes, self.key_password.as_bytes()) {
                Ok(key) => builder.set_private_key(&key),
                Err(error) => {
                    builder.set_private_key_file(&self.key, SslFiletype::ASN1).or(Err(error))
                }
            };
        loaded.and_then(|()| builder.check_private_key()).map_err(unusable("sslkey", &self.key))
    }
}

/// Unlike OpenSSL, libpq takes an IP address that is given as a name. And it goes by the common
/// name if the certificate has no alternative name of the host's kind.
fn forgive_as_libpq_does(context: &mut X509StoreContextRef, host: &str) -> bool {
    let (error, Some(certificate)) = (context.error().as_raw(), context.current_cert()) else {
        return false;
    };
    let alternatives = certificate.subject_alt_names();
    let alternatives = || alternatives.iter().flatten();
    let has_own_kind = match error {
        NAME_MISMATCH => alternatives().any(|name| name.dnsname().is_some()),
        ADDRESS_MISMATCH => alternatives().any(|name| name.ipaddress().is_some()),
        _ => return false,
    };
    let common = certificate.subject_name().entries_by_nid(Nid::COMMONNAME).next();
    let common = common
        .filter(|_| !has_own_kind)
        .and_then(|name| str::from_utf8(name.data().as_slice()).ok());
    let is_forgiven = alternatives()
        .filter_map(|name| name.dnsname())
        .chain(common)
        .any(|name| is_name_of(host, name));
    if is_forgiven {
        context.set_error(X509VerifyResult::OK);
    }
    is_forgiven
}

/// A leading `*.` stands for one part of the host's name.
fn is_name_of(host: &str, name: &str) -> bool {
    match name.strip_prefix("*.").zip(host.split_once('.')) {
        Some((domain, (_, rest))) => domain.eq_ignore_ascii_case(rest),
        None => name.eq_ignore_ascii_case(host),
    }
}
