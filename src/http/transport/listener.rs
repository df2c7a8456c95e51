//! The listener, set up for many long streams.

use std::any::Any;
use std::io;
use std::net::{SocketAddr, TcpListener, ToSocketAddrs};
use std::rc::Rc;
use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::time::Duration;

use actix_http::HttpService;
use actix_server::{GracefulShutdownSignal, Server};
use actix_service::{
    IntoServiceFactory, Service, ServiceFactory, ServiceFactoryExt, apply_fn_factory, map_config,
};
use actix_web::App;
use actix_web::dev::{AppConfig, Extensions, HttpServiceFactory};
use socket2::{Domain, Socket, Type};
use tokio::net::TcpStream;

use super::connection::Connection;
use super::crowding::Crowd;
use crate::config;
use crate::tenants::{Capacity, descriptors_for_clients};
use crate::threads::cores;

/// For `HttpServer::h1_write_buffer_size`. A larger buffer would stay allocated for each stream.
pub const WRITE_BUFFER_BYTES: usize = 1024;

const BACKLOG: i32 = 16_384;
/// Their table takes 512 KiB.
const RESERVED_DESCRIPTORS: usize = 65_000;
/// Longer than the idle time of common proxies, so that they close first.
const IDLE_CONNECTION: Duration = Duration::from_secs(75);
const REQUEST_HEAD: Duration = Duration::from_secs(30);
/// After a refusal, for the client to stop sending and read it.
const LINGER: Duration = Duration::from_secs(1);
/// For the last frames of streams, and requests under way. A stalled reader isn't waited for.
const SHUTDOWN_SECONDS: u64 = 1;

/// Each worker serves its own `routes()`. The server stops once `stop` resolves, and then calls
/// `close_streams`.
pub fn bind<R: HttpServiceFactory + 'static>(
    settings: &config::Server,
    capacity: Arc<Capacity>,
    routes: impl Fn() -> R + Clone + Send + 'static,
    stop: impl Future<Output = ()> + Send + 'static,
    close_streams: impl FnOnce() + 'static,
) -> io::Result<(Server, Vec<SocketAddr>)> {
    let workers = match settings.workers {
        0 => cores(),
        workers => workers as usize,
    };
    let (mut server, mut addresses, mut failure) = (Server::build(), Vec::new(), None);
    server = server
        .workers(workers)
        .max_concurrent_connections(descriptors_for_clients().div_ceil(workers))
        .shutdown_timeout(SHUTDOWN_SECONDS);
    let (open, connection_limit) = (Arc::<AtomicUsize>::default(), capacity.connection_limit());
    let stopping = server.graceful_shutdown_signal();
    // A name may have addresses that this machine can't bind, as `localhost` has without IPv6.
    for listener in settings.listen.to_socket_addrs()?.map(listen) {
        match listener {
            Ok(listener) => {
                let (routes, address) = (routes.clone(), listener.local_addr()?);
                let (stopping, capacity, open) = (stopping.clone(), capacity.clone(), open.clone());
                let service = move || {
                    let crowd = Crowd::start(capacity.clone(), open.clone(), workers);
                    service(routes(), address, stopping.clone(), crowd)
                };
                server = server.listen("graphfeed", listener, service)?;
                addresses.push(address);
            }
            Err(error) if error.kind() == io::ErrorKind::AddrInUse => return Err(error),
            Err(error) => failure = Some(error),
        }
    }
    if let Some(error) = failure.filter(|_| addresses.is_empty()) {
        return Err(error);
    }
    std::thread::spawn(move || reserve_descriptors(connection_limit));
    // The streams are closed only once no connection takes a new request. A client retries after a
    // closed connection, but may take the 503 of a closed feed as final.
    actix_web::rt::spawn(async move {
        stopping.notified().await;
        close_streams();
    });
    Ok((server.shutdown_signal(stop).run(), addresses))
}

/// Linux doubles its table of a process's descriptors as that fills, and each time accepts nobody for
/// 10 ms or more. Using a high descriptor once makes it grow before any client waits.
fn reserve_descriptors(count: usize) {
    #[cfg(target_os = "linux")]
    let _ = rustix::io::fcntl_dupfd_cloexec(io::stderr(), count.min(RESERVED_DESCRIPTORS) as i32);
    #[cfg(not(target_os = "linux"))]
    let _ = count.min(RESERVED_DESCRIPTORS);
}

fn listen(address: SocketAddr) -> io::Result<TcpListener> {
    let socket = Socket::new(Domain::for_address(address), Type::STREAM, None)?;
    socket.set_reuse_address(cfg!(unix))?;
    socket.bind(&address.into())?;
    socket.listen(BACKLOG)?;
    Ok(socket.into())
}

/// What `HttpServer` would assemble, but on a [`Connection`], and for HTTP/1 only.
fn service<R: HttpServiceFactory + 'static>(
    routes: R,
    address: SocketAddr,
    stopping: GracefulShutdownSignal,
    crowd: Rc<Crowd>,
) -> impl ServiceFactory<TcpStream, Config = (), Response = (), Error = (), InitError = ()> + use<R>
{
    let routes = App::new().service(routes).into_factory().map_err(|error| error.error_response());
    let http = HttpService::build()
        .keep_alive(IDLE_CONNECTION)
        .client_request_timeout(REQUEST_HEAD)
        .client_disconnect_timeout(LINGER)
        // Otherwise a long poll whose client has left would keep its slot.
        .h1_allow_half_closed(false)
        // An idle connection then closes at once, and a busy one after its answer.
        .graceful_shutdown_signal(move || {
            let stopping = stopping.clone();
            async move { stopping.notified().await }
        })
        .on_connect_ext(|connection: &Connection, data| drop(data.insert(connection.clone())))
        .h1(map_config(routes, move |()| AppConfig::new(address)));
    apply_fn_factory(http.map_err(drop), move |socket: TcpStream, http| {
        tune_connection(&socket, &mut Extensions::new());
        let _ = socket.set_nodelay(true);
        let connection = Connection::new(socket);
        let actix = Box::pin(http.call((connection.clone(), None)));
        let member = crowd.admit(&connection);
        connection.serve(actix, member)
    })
}

/// For `HttpServer::on_connect`. On Linux it drops a client that takes no bytes for a minute, and
/// keeps the kernel from hiding megabytes of a slow reader's backlog.
pub fn tune_connection(connection: &dyn Any, _: &mut Extensions) {
    #[cfg(target_os = "linux")]
    if let Some(stream) = connection.downcast_ref::<TcpStream>() {
        let socket = socket2::SockRef::from(stream);
        // These fail only on a connection that is closed already.
        let _ = socket.set_tcp_user_timeout(Some(crate::limits::STALL));
        let _ = socket.set_tcp_notsent_lowat(128 << 10);
    }
    #[cfg(not(target_os = "linux"))]
    let _ = connection;
}
