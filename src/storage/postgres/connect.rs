//! Connections from a libpq-style URL, with TLS as its `sslmode` asks.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, bail};
use deadpool_postgres::{Hook, HookError, Manager, Pool, Runtime};
use percent_encoding::percent_decode_str;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};
use rustls_platform_verifier::BuilderVerifierExt;
use tokio_postgres::Config;
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

use super::fence::Fence;
use crate::storage::{Result, StorageError};

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// For a free connection, and for a server that has gone silent.
const PATIENCE: Duration = Duration::from_secs(15);

/// The promises rest on the first two, whatever the server's defaults are. The third frees the
/// locks of a node that froze. The rest keep a page to an ordered walk of its index, even while
/// statistics lag.
const SESSION_SETTINGS: &str = "
    SELECT set_config('synchronous_commit', 'on', false) WHERE current_setting('synchronous_commit') = 'off';
    SET default_transaction_isolation = 'read committed';
    SET idle_in_transaction_session_timeout = '60s';
    SET enable_seqscan = off;
    SET enable_bitmapscan = off;
    SET jit = off";

pub fn pools<const N: usize>(
    url: &str,
    sizes: [usize; N],
    fence: &Arc<Fence>,
) -> Result<[Pool; N]> {
    let (config, tls) = parse(url)
        .map_err(|error| StorageError::Unavailable(format!("Cluster.PostgresUrl: {error:#}")))?;
    Ok(sizes.map(|size| {
        let fence = fence.clone();
        let settings = Hook::async_fn(move |connection, _| {
            let fence = fence.clone();
            Box::pin(async move {
                connection.batch_execute(SESSION_SETTINGS).await.map_err(HookError::Backend)?;
                fence.admit(connection).await.map_err(|error| HookError::message(error.to_string()))
            })
        });
        Pool::builder(Manager::new(config.clone(), MakeRustlsConnect::new(tls.clone())))
            .max_size(size)
            .runtime(Runtime::Tokio1)
            .create_timeout(Some(CONNECT_TIMEOUT))
            .wait_timeout(Some(PATIENCE))
            .post_create(settings)
            .build()
            .expect("the pool has a runtime")
    }))
}

fn parse(url: &str) -> anyhow::Result<(Config, ClientConfig)> {
    // The driver knows neither `sslrootcert` nor the modes that verify.
    let (base, query) = url.split_once('?').unwrap_or((url, ""));
    let mut parameters = Vec::from_iter(query.split('&').filter(|parameter| !parameter.is_empty()));
    let mut take = |prefix: &str| {
        let found = parameters.extract_if(.., |parameter| parameter.starts_with(prefix)).last()?;
        Some(percent_decode_str(&found[prefix.len()..]).decode_utf8_lossy().into_owned())
    };
    let (mode, roots) = (take("sslmode="), take("sslrootcert="));
    let mut config: Config = format!("{base}?{}", parameters.join("&")).parse()?;

    let default_mode = if roots.is_some() { "verify-full" } else { "prefer" };
    let (mode, verifies) = match mode.as_deref().unwrap_or(default_mode) {
        "disable" => (SslMode::Disable, false),
        "allow" | "prefer" => (SslMode::Prefer, roots.is_some()),
        "require" => (SslMode::Require, roots.is_some()),
        "verify-ca" | "verify-full" => (SslMode::Require, true),
        other => bail!("sslmode {other:?} is not disable, prefer, require or verify-full"),
    };
    config
        .ssl_mode(mode)
        .tcp_user_timeout(PATIENCE)
        .keepalives_idle(CONNECT_TIMEOUT)
        .keepalives_interval(CONNECT_TIMEOUT);
    if config.get_application_name().is_none() {
        config.application_name("graphfeed");
    }
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let algorithms = provider.signature_verification_algorithms;
    let tls =
        ClientConfig::builder_with_provider(provider).with_safe_default_protocol_versions()?;
    let tls = match roots.filter(|roots| roots != "system") {
        _ if !verifies => {
            tls.dangerous().with_custom_certificate_verifier(Arc::new(AnyCertificate(algorithms)))
        }
        None => tls.with_platform_verifier()?,
        Some(path) => tls.with_root_certificates(
            read_roots(&path).with_context(|| format!("can't read sslrootcert {path}"))?,
        ),
    };
    Ok((config, tls.with_no_client_auth()))
}

fn read_roots(path: &str) -> anyhow::Result<RootCertStore> {
    let mut roots = RootCertStore::empty();
    for certificate in CertificateDer::pem_file_iter(path)? {
        roots.add(certificate?)?;
    }
    Ok(roots)
}

/// `prefer` and `require` encrypt without asking who the server is, as they do in libpq.
#[derive(Debug)]
struct AnyCertificate(WebPkiSupportedAlgorithms);

impl ServerCertVerifier for AnyCertificate {
    fn verify_server_cert(
        &self,
        _: &CertificateDer,
        _: &[CertificateDer],
        _: &ServerName,
        _: &[u8],
        _: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.0)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.0)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.0.supported_schemes()
    }
}
