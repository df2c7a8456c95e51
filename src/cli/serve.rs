//! `graphfeed serve`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;

use super::{logging, signals};
use crate::app::Graphfeed;
use crate::config::{Settings, Sources, Watcher};
use crate::http;

pub fn run(sources: Sources) -> anyhow::Result<()> {
    // The settings are loaded twice: first to learn the log's format, and then again so that any
    // warnings about them are logged in that format.
    tracing::subscriber::set_global_default(logging::subscriber(&sources.load()?.logging))?;
    let (watcher, settings) = Watcher::start(sources)?;
    if let Err(error) = rlimit::increase_nofile_limit(u64::MAX) {
        tracing::warn!(%error, "the limit on open files could not be raised");
    }
    let system = actix_web::rt::System::new();
    let served = system.block_on(serve(watcher, settings));
    // Stopping the runtime would wait for work on the blocking pool that nobody needs any more.
    std::mem::forget(system);
    served
}

async fn serve(watcher: Watcher, settings: Settings) -> anyhow::Result<()> {
    let (stop, hangups) = signals::listen()?;
    let app = Graphfeed::open(settings.clone()).await?;
    let (server, addresses) =
        http::bind(app.clone(), &settings.server, stop).with_context(|| {
            format!(
                "can't listen on {}; choose another address with --listen",
                settings.server.listen
            )
        })?;
    for address in addresses {
        if !address.ip().is_loopback() && !settings.security.has_credentials() {
            tracing::warn!(
                "no credential is set, so anyone who reaches {address} can read and write; set Security.ApiKey"
            );
        }
        tracing::info!("listening on http://{address}");
    }
    actix_web::rt::spawn(reload(app.clone(), watcher, hangups));
    actix_web::rt::spawn(give_memory_back());
    server.await?;
    app.close().await;
    tracing::info!("stopped");
    Ok(())
}

/// The allocator only returns freed memory to the system while it is called, which it isn't once
/// the server is idle.
async fn give_memory_back() {
    loop {
        tokio::time::sleep(Duration::from_secs(1)).await;
        mimalloc::collect(false);
    }
}

async fn reload(app: Arc<Graphfeed>, mut watcher: Watcher, mut hangups: signals::Hangups) {
    loop {
        tokio::select! {
            () = watcher.changed() => {}
            _ = hangups.recv() => {}
        }
        match watcher.reload().await.and_then(|settings| app.reconfigure(settings)) {
            Ok(()) => tracing::info!("reloaded the settings"),
            Err(error) => tracing::warn!("the settings stay as they are: {error}"),
        }
    }
}
