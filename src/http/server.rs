//! The listener, set up for many long streams.

use std::any::Any;
use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_web::dev::{Extensions, Server};
use actix_web::{App, HttpServer};

use crate::app::Graphfeed;
use crate::config;

/// For `HttpServer::h1_write_buffer_size`. A larger buffer would stay allocated for each stream.
pub const WRITE_BUFFER_BYTES: usize = 1024;

const BACKLOG: u32 = 16_384;
/// Longer than the idle time of common proxies, so that they close first.
const IDLE_CONNECTION: Duration = Duration::from_secs(75);
const REQUEST_HEAD: Duration = Duration::from_secs(30);
/// For the last frames of streams, and requests under way. A stalled reader isn't waited for.
const SHUTDOWN_SECONDS: u64 = 1;

/// The server stops once `stop` resolves.
pub fn bind(
    app: Arc<Graphfeed>,
    settings: &config::Server,
    stop: impl Future<Output = ()> + Send + 'static,
) -> io::Result<(Server, Vec<SocketAddr>)> {
    let workers = match settings.workers {
        0 => std::thread::available_parallelism()?.get(),
        workers => workers as usize,
    };
    let routes = app.clone();
    let server = HttpServer::new(move || App::new().service(routes.routes("")))
        .workers(workers)
        .backlog(BACKLOG)
        .max_connections(usize::MAX)
        .tcp_nodelay(true)
        .keep_alive(IDLE_CONNECTION)
        .client_request_timeout(REQUEST_HEAD)
        // Otherwise a client that has left goes unnoticed until the next write.
        .h1_allow_half_closed(false)
        .h1_write_buffer_size(WRITE_BUFFER_BYTES)
        .on_connect(tune_connection)
        .shutdown_timeout(SHUTDOWN_SECONDS)
        .shutdown_signal(async move {
            stop.await;
            app.close_streams();
        })
        .bind(&settings.listen)?;
    let addresses = server.addrs();
    Ok((server.run(), addresses))
}

/// For `HttpServer::on_connect`. On Linux it drops a client that takes no bytes for a minute, and
/// keeps the kernel from hiding megabytes of a slow reader's backlog.
pub fn tune_connection(connection: &dyn Any, _: &mut Extensions) {
    #[cfg(target_os = "linux")]
    if let Some(stream) = connection.downcast_ref::<tokio::net::TcpStream>() {
        let socket = socket2::SockRef::from(stream);
        // These fail only on a connection that is closed already.
        let _ = socket.set_tcp_user_timeout(Some(crate::limits::STALL));
        let _ = socket.set_tcp_notsent_lowat(128 << 10);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = connection;
}
