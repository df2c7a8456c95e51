//! The TLS that the `ssl…` parameters ask for.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow, bail, ensure};
use rustls::crypto::{CryptoProvider, aws_lc_rs};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::version::{TLS12, TLS13};
use rustls::{ClientConfig, SupportedProtocolVersion};
use tokio_postgres::config::SslMode;

use super::files::{in_home, read_private};
use super::parameters::Parameters;
use super::verifier::{Trust, Verifier};

const MODES: &[&str] = &["disable", "allow", "prefer", "require", "verify-ca", "verify-full"];
/// Oldest first, which is also their order as text.
const VERSIONS: &[&str] = &["TLSv1", "TLSv1.1", "TLSv1.2", "TLSv1.3"];

pub struct Tls {
    pub mode: SslMode,
    roots: Roots,
    certificate: Option<PathBuf>,
    key: Option<PathBuf>,
    versions: Vec<&'static SupportedProtocolVersion>,
    sends_name: bool,
    provider: Arc<CryptoProvider>,
}

enum Roots {
    None,
    File { path: PathBuf, checks_name: bool },
    System(Arc<rustls_platform_verifier::Verifier>),
}

impl Tls {
    pub fn take_from(parameters: &mut Parameters) -> Result<Self> {
        let provider = Arc::new(aws_lc_rs::default_provider());
        let (mode, roots) = take_mode_and_roots(parameters, &provider)?;

        let oldest = parameters.take_choice("ssl_min_protocol_version", VERSIONS)?;
        let newest = parameters.take_choice("ssl_max_protocol_version", &VERSIONS[2..])?;
        let allowed = oldest.unwrap_or("TLSv1.2")..=newest.unwrap_or("TLSv1.3");
        ensure!(!allowed.is_empty(), "ssl_min_protocol_version is above ssl_max_protocol_version");
        let versions = [("TLSv1.3", &TLS13), ("TLSv1.2", &TLS12)].into_iter();
        let versions = versions.filter(|(name, _)| allowed.contains(name));

        let mut file = |name, usual| parameters.take(name).map(PathBuf::from).or(in_home(usual));
        let certificate = file("sslcert", ".postgresql/postgresql.crt");
        let key = file("sslkey", ".postgresql/postgresql.key");
        let shows_certificate =
            parameters.take_choice("sslcertmode", &["allow", "disable"])? != Some("disable");
        Ok(Self {
            mode,
            roots,
            certificate: certificate.filter(|_| shows_certificate),
            key,
            versions: versions.map(|(_, version)| version).collect(),
            sends_name: parameters.take_choice("sslsni", &["0", "1"])? != Some("0"),
            provider,
        })
    }

    /// Reads the files each time, so that a renewed certificate needs no restart.
    pub fn client_config(&self, mode: SslMode) -> Result<ClientConfig> {
        let is_used = mode != SslMode::Disable;
        let trust = match if is_used { &self.roots } else { &Roots::None } {
            Roots::None => Trust::Anyone,
            Roots::File { path, checks_name } => Trust::Roots {
                roots: read_certificates("sslrootcert", path)?,
                checks_name: *checks_name,
            },
            Roots::System(system) => Trust::System(system.clone()),
        };
        let verifier =
            Verifier { trust, algorithms: self.provider.signature_verification_algorithms };
        let builder = ClientConfig::builder_with_provider(self.provider.clone())
            .with_protocol_versions(&self.versions)?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match self.certificate.as_ref().filter(|_| is_used) {
            Some(path) => builder.with_client_cert_resolver(Arc::new(self.identity(path)?)),
            None => builder.with_no_client_auth(),
        };
        config.enable_sni = self.sends_name;
        // PostgreSQL demands this of a client with `sslnegotiation=direct`.
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(config)
    }

    fn identity(&self, certificate: &Path) -> Result<SingleCertAndKey> {
        let chain = read_certificates("sslcert", certificate)?;
        let path = self.key.as_ref().context("sslcert needs sslkey too")?;
        let pem = read_private(path).context("sslkey can't be used")?;
        // The parser's error may quote a line of the key.
        let key = PrivateKeyDer::from_pem_slice(&pem).map_err(|_| {
            anyhow!(
                "sslkey {} must be PEM with no passphrase; `openssl pkey` makes that",
                path.display()
            )
        })?;
        let key =
            self.provider.key_provider.load_private_key(key).context("sslkey can't be used")?;
        let identity = CertifiedKey::new(chain, key);
        // Any other error means a v1 certificate, which is for the server to judge.
        if let Err(rustls::Error::InconsistentKeys(_)) = identity.keys_match() {
            bail!("sslkey {} is not the key of sslcert {}", path.display(), certificate.display());
        }
        Ok(identity.into())
    }
}

fn take_mode_and_roots(
    parameters: &mut Parameters,
    provider: &Arc<CryptoProvider>,
) -> Result<(SslMode, Roots)> {
    let named_roots = parameters.take("sslrootcert");
    let requires_tls = parameters.take_choice("requiressl", &["0", "1"])? == Some("1");
    let mode = match parameters.take_choice("sslmode", MODES)? {
        None if named_roots.is_some() => "verify-full",
        None | Some("disable" | "allow" | "prefer") if requires_tls => "require",
        mode => mode.unwrap_or("prefer"),
    };
    let system = || -> Result<_> {
        let verifier = rustls_platform_verifier::Verifier::new(provider.clone())
            .context("the system's certificates can't be used; name a file with sslrootcert")?;
        Ok((SslMode::Require, Roots::System(Arc::new(verifier))))
    };
    if named_roots.as_deref() == Some("system") {
        ensure!(mode != "disable", "sslrootcert=system needs TLS, so leave out sslmode=disable");
        return system();
    }
    let file = |path| Roots::File { path, checks_name: mode == "verify-full" };
    let named_roots = named_roots.map(PathBuf::from);
    match mode {
        "disable" => return Ok((SslMode::Disable, Roots::None)),
        "allow" | "prefer" => return Ok((SslMode::Prefer, named_roots.map_or(Roots::None, file))),
        _ => {}
    }
    match (named_roots.or(in_home(".postgresql/root.crt")), in_home(".postgresql/root.crl")) {
        (Some(_), Some(list)) => {
            bail!("revocation lists are not supported; move {} away", list.display())
        }
        (Some(path), None) => Ok((SslMode::Require, file(path))),
        (None, _) if mode == "require" => Ok((SslMode::Require, Roots::None)),
        (None, _) => system(),
    }
}

fn read_certificates(parameter: &str, path: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let certificates: Vec<_> = (CertificateDer::pem_file_iter(path).and_then(Iterator::collect))
        .with_context(|| format!("can't read {parameter} {}", path.display()))?;
    ensure!(!certificates.is_empty(), "{parameter} {} holds no PEM certificate", path.display());
    Ok(certificates)
}
