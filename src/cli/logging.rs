//! The log, on standard error.

use std::io::{IsTerminal, stderr};

use tracing::Level;
use tracing_subscriber::filter::{LevelFilter, Targets};
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::{Layer, fmt, registry};

use crate::config::{LogFormat, LogLevel, Logging};

pub fn subscriber(settings: &Logging) -> impl tracing::Subscriber + Send + Sync + use<> {
    let level = match settings.level {
        LogLevel::Error => Level::ERROR,
        LogLevel::Warn => Level::WARN,
        LogLevel::Info => Level::INFO,
        LogLevel::Debug => Level::DEBUG,
    };
    let lines = fmt::layer().with_writer(stderr).with_target(false).log_internal_errors(false);
    let lines = match settings.format {
        LogFormat::Text => lines.with_ansi(stderr().is_terminal()).boxed(),
        LogFormat::Json => lines.json().flatten_event(true).boxed(),
    };
    // Libraries log only warnings and errors. Their other lines might show a credential.
    let targets = Targets::new()
        .with_default(level.min(Level::WARN))
        .with_target("graphfeed", level)
        // It logs each malformed request as an error, so any client could fill the log.
        .with_target("actix_http::h1::dispatcher", LevelFilter::OFF);
    registry().with(lines.with_filter(targets))
}

/// Runs `work` with the default logging, for use before the settings have been loaded.
pub fn early<T>(work: impl FnOnce() -> T) -> T {
    tracing::subscriber::with_default(subscriber(&Logging::default()), work)
}
