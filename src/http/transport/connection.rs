//! A connection, which a stream can take over from actix once its head is sent.
//!
//! actix copies every chunk into a buffer of the connection's own, and keeps that buffer at the
//! largest size it has had. So a stream through it costs either much memory or many small writes.
//! Taken over, it costs one write for each run of events, straight from the shared bytes, and
//! all that actix held for the connection is freed.

use std::cell::{Cell, RefCell};
use std::future::poll_fn;
use std::io::{self, IoSlice};
use std::net::Shutdown;
use std::num::NonZeroUsize;
use std::pin::Pin;
use std::ptr::NonNull;
use std::rc::Rc;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Instant;

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use super::takeover::Takeover;
use crate::tenants::Tenant;

/// The size of actix's largest read buffer, which it keeps for as long as the connection is open.
pub const LARGE_BUFFER_BYTES: usize = 128 << 10;
/// A client that sends more than this without an answer has made the read buffer grow.
const USUAL_REQUEST_BYTES: usize = 24 << 10;

pub type ConnectionId = NonZeroUsize;

/// Clones are the same connection.
#[derive(Clone)]
pub struct Connection(Rc<Shared>);

struct Shared {
    /// It is `None` once a stream has taken over.
    socket: RefCell<Option<TcpStream>>,
    takeover: RefCell<Option<Box<Takeover>>>,
    /// actix has written all that it had when the takeover was asked for.
    is_handed_over: Cell<bool>,
    /// The requests that are being served on it.
    requests: Cell<u32>,
    /// The tenant of the latest of those.
    tenant: RefCell<Option<Arc<Tenant>>>,
    idleness: Cell<Idleness>,
    /// What has been read since anything was written.
    unanswered_bytes: Cell<usize>,
    has_large_buffer: Cell<bool>,
    /// A request waits in [`Connection::let_body_follow`].
    owes_poll: Cell<bool>,
}

/// The idle connections that are best to close sort first.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct Idleness {
    pub has_been_served: bool,
    pub since: Instant,
}

/// Marks a connection as being served, until this is dropped.
pub struct Busy(Connection);

impl Drop for Busy {
    fn drop(&mut self) {
        let Self(Connection(shared)) = self;
        shared.requests.update(|requests| requests - 1);
        shared.tenant.borrow_mut().take_if(|_| shared.requests.get() == 0);
        shared.idleness.set(Idleness { has_been_served: true, since: Instant::now() });
    }
}

/// A connection's place among those of its server.
pub trait Membership {
    /// Returns whether the connection may keep that buffer while it is idle.
    fn admit_large_buffer(&self) -> bool;

    /// The [`Connection`] is about to go, and only its socket stays open.
    fn become_stream(&mut self);
}

/// Who writes to the socket.
enum Driver<Actix> {
    Actix(Pin<Box<Actix>>, Connection),
    Stream(Box<Takeover>, TcpStream),
}

impl Connection {
    pub fn new(socket: TcpStream) -> Self {
        Self(Rc::new(Shared {
            socket: Some(socket).into(),
            takeover: None.into(),
            is_handed_over: false.into(),
            requests: 0.into(),
            tenant: None.into(),
            idleness: Idleness { has_been_served: false, since: Instant::now() }.into(),
            unanswered_bytes: 0.into(),
            has_large_buffer: false.into(),
            owes_poll: false.into(),
        }))
    }

    /// No other connection has it while this one exists.
    pub fn id(&self) -> ConnectionId {
        NonNull::from_ref(&*self.0).addr()
    }

    pub fn busy(&self, tenant: Arc<Tenant>) -> Busy {
        self.0.tenant.replace(Some(tenant));
        self.0.requests.update(|requests| requests + 1);
        Busy(self.clone())
    }

    /// `None` while it carries a request or a stream.
    pub fn idleness(&self) -> Option<Idleness> {
        (self.0.requests.get() == 0 && !self.0.is_handed_over.get()).then(|| self.0.idleness.get())
    }

    /// When the namespace was dropped that it carries a request for.
    pub fn orphaned_at(&self) -> Option<Instant> {
        self.0.tenant.borrow().as_ref()?.dropped_at()
    }

    pub fn has_large_buffer(&self) -> bool {
        self.0.has_large_buffer.get()
    }

    /// actix starts a request just before it passes on the body that came with the head, and then
    /// polls the request again. Waiting for that spares a small body a timer and a wake-up.
    pub async fn let_body_follow(&self) {
        let mut is_first_poll = true;
        poll_fn(|_| {
            self.0.owes_poll.set(std::mem::take(&mut is_first_poll));
            if self.0.owes_poll.get() { Poll::Pending } else { Poll::Ready(()) }
        })
        .await;
    }

    /// actix then reads the end of the connection, and closes it.
    pub fn hang_up(&self) {
        if let Some(socket) = &*self.0.socket.borrow() {
            // This fails only if the client has closed it already.
            let _ = socket2::SockRef::from(socket).shutdown(Shutdown::Both);
        }
    }

    /// To be called when actix first asks for the body, by which time it has encoded the head.
    pub(super) fn take_over(&self, takeover: Box<Takeover>) {
        self.0.takeover.replace(Some(takeover));
    }

    /// Runs `actix`, its handling of this connection, until that ends or a stream takes over.
    ///
    /// The future lasts as long as the stream, so it is kept small: it isn't an `async fn`, and it
    /// has the result that actix's server wants.
    pub fn serve(
        self,
        actix: Pin<Box<impl Future>>,
        mut membership: impl Membership,
    ) -> impl Future<Output = Result<(), ()>> {
        let mut driver = Driver::Actix(actix, self);
        poll_fn(move |context| {
            loop {
                match &mut driver {
                    Driver::Actix(actix, connection) => {
                        let polled = connection.poll_actix(actix.as_mut(), &membership, context);
                        let Some(stream) = ready!(polled) else { return Poll::Ready(Ok(())) };
                        membership.become_stream();
                        driver = stream;
                    }
                    Driver::Stream(takeover, socket) => {
                        return takeover.poll(socket, context).map(Ok);
                    }
                }
            }
        })
    }

    /// Ready once actix is done with the connection, with the stream that takes it over, if any.
    fn poll_actix<Actix: Future>(
        &self,
        actix: Pin<&mut Actix>,
        membership: &impl Membership,
        context: &mut Context<'_>,
    ) -> Poll<Option<Driver<Actix>>> {
        let had_large_buffer = self.has_large_buffer();
        let polled = actix.poll(context);
        if self.0.owes_poll.take() {
            context.waker().wake_by_ref();
        }
        let is_refused =
            self.has_large_buffer() && !had_large_buffer && !membership.admit_large_buffer();
        let is_handed_over = match polled {
            Poll::Ready(_) => false,
            Poll::Pending if self.0.is_handed_over.get() => true,
            Poll::Pending if is_refused && self.idleness().is_some() => false,
            Poll::Pending => return Poll::Pending,
        };
        let takeover = self.0.takeover.take().filter(|_| is_handed_over);
        Poll::Ready(takeover.and_then(|it| Some(Driver::Stream(it, self.0.socket.take()?))))
    }

    fn socket<T>(&self, poll: impl FnOnce(Pin<&mut TcpStream>) -> T) -> T {
        poll(Pin::new(self.0.socket.borrow_mut().as_mut().expect("actix ends at the takeover")))
    }
}

impl AsyncRead for Connection {
    fn poll_read(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let (Self(shared), before) = (&*self, buffer.filled().len());
        ready!(self.socket(|socket| socket.poll_read(context, buffer)))?;
        let earlier = shared.unanswered_bytes.get();
        let bytes = earlier.saturating_add(buffer.filled().len() - before);
        shared.unanswered_bytes.set(bytes);
        if (earlier..bytes).contains(&USUAL_REQUEST_BYTES) {
            shared.has_large_buffer.set(true);
            // So a long head that is arriving is the last to be closed as idle.
            shared.idleness.update(|idleness| Idleness { since: Instant::now(), ..idleness });
        }
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Connection {
    fn poll_write(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        bytes: &[u8],
    ) -> Poll<io::Result<usize>> {
        self.0.unanswered_bytes.set(0);
        self.socket(|socket| socket.poll_write(context, bytes))
    }

    fn poll_write_vectored(
        self: Pin<&mut Self>,
        context: &mut Context<'_>,
        parts: &[IoSlice<'_>],
    ) -> Poll<io::Result<usize>> {
        self.0.unanswered_bytes.set(0);
        self.socket(|socket| socket.poll_write_vectored(context, parts))
    }

    fn is_write_vectored(&self) -> bool {
        true
    }

    /// actix only flushes when its buffer is empty. A socket has nothing to flush.
    fn poll_flush(self: Pin<&mut Self>, _: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.0.is_handed_over.set(self.0.takeover.borrow().is_some());
        Poll::Ready(Ok(()))
    }

    fn poll_shutdown(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<io::Result<()>> {
        self.socket(|socket| socket.poll_shutdown(context))
    }
}

#[cfg(test)]
mod tests {
    use std::convert::Infallible;

    use actix_http::body::BodyStream;
    use actix_http::{HttpService, Request, Response};
    use actix_service::{Service, ServiceFactory, fn_service};
    use bytes::Bytes;
    use futures_util::stream;
    use tokio::io::{AsyncReadExt, AsyncWriteExt};
    use tokio::net::TcpListener;

    use super::*;

    struct Alone;

    impl Membership for Alone {
        fn admit_large_buffer(&self) -> bool {
            true
        }

        fn become_stream(&mut self) {}
    }

    #[test]
    fn actix_http_is_pinned_to_one_version() {
        let manifest: toml::Table = include_str!("../../../Cargo.toml").parse().unwrap();
        let requirement = manifest["dependencies"]["actix-http"]["version"].as_str().unwrap();
        assert!(
            requirement.starts_with('=') && requirement.split('.').count() == 3,
            "`cargo install` could pick a version that flushes in another order: {requirement}"
        );
    }

    /// The head is too large for the socket's buffers, so actix needs many writes for it. If it
    /// flushed before the last of them, the takeover would drop the rest.
    #[actix_web::test]
    async fn actix_writes_the_whole_head_before_a_stream_takes_over() {
        const PADDING_BYTES: usize = 1 << 20;
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let mut client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        let socket = listener.accept().await.unwrap().0;
        socket2::SockRef::from(&socket).set_send_buffer_size(PADDING_BYTES / 16).unwrap();
        let connection = Connection::new(socket);

        let taken = connection.clone();
        let answer = fn_service(move |_: Request| {
            let (connection, mut body) = (taken.clone(), Some(Bytes::from("event")));
            let body = stream::poll_fn(move |_| {
                if let Some(body) = body.take() {
                    let body = stream::iter([body]);
                    connection.take_over(Takeover::new(body, true, None));
                }
                Poll::<Option<Result<Bytes, Infallible>>>::Pending
            });
            let mut response = Response::build(actix_http::StatusCode::OK);
            response.insert_header(("padding", "~".repeat(PADDING_BYTES)));
            std::future::ready(response.message_body(BodyStream::new(body)))
        });
        let http = HttpService::build().h1(answer).new_service(()).await.unwrap();
        let actix = Box::pin(http.call((connection.clone(), None)));

        client.write_all(b"GET / HTTP/1.1\r\nHost: test\r\n\r\n").await.unwrap();
        let mut received = String::new();
        let (served, read) =
            tokio::join!(connection.serve(actix, Alone), client.read_to_string(&mut received));
        served.unwrap();
        read.unwrap();
        assert_eq!(received.matches('~').count(), PADDING_BYTES);
        assert_eq!(received.split_once("\r\n\r\n").unwrap().1, "5\r\nevent\r\n0\r\n\r\n");
    }
}
