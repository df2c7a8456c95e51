//! One HTTP/1.1 connection, which holds no buffer while it waits.

use std::cell::RefCell;
use std::future::poll_fn;
use std::io::ErrorKind;
use std::pin::Pin;
use std::task::{Poll, ready};
use std::time::Duration;

use anyhow::{Context, Result, anyhow, ensure};
use graphfeed_actors::Closing;
use httparse::{Header, Status};
use serde_json::Value;
use tokio::io::{AsyncRead, AsyncWriteExt, ReadBuf};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::client::TlsStream;
use tokio_util::either::Either;

use super::body::{Body, header};
use super::{Endpoint, Request};

/// How long a server may show no sign of life.
pub(super) const SILENCE_LIMIT: Duration = Duration::from_secs(15);
const MAX_HEAD_BYTES: usize = 64 * 1024;
const MAX_HEADERS: usize = 48;
const MAX_REFUSAL_BYTES: usize = 16 * 1024;

thread_local! {
    /// All connections read into this, so it stays in the processor's cache.
    static READ_BUFFER: RefCell<Vec<u8>> = RefCell::new(vec![0; 128 * 1024]);
}

type Socket = Either<TcpStream, Box<TlsStream<TcpStream>>>;

/// A reply whose status isn't 2xx.
#[derive(Debug, thiserror::Error)]
#[error("the server answered {status}{explanation}")]
pub struct Refusal {
    /// The HTTP status.
    pub status: u16,
    explanation: String,
    is_dropped: bool,
}

impl Refusal {
    fn new(status: u16, body: &[u8]) -> Self {
        let problem: Value = serde_json::from_slice(body).unwrap_or_default();
        let parts = ["title", "detail"].into_iter().filter_map(|field| problem[field].as_str());
        let explanation = parts.flat_map(|part| [": ", part]).collect();
        Self { status, explanation, is_dropped: problem["title"] == Closing::DROPPED.title }
    }

    /// Whether the request named something that doesn't exist, or that was dropped.
    pub(super) fn is_gone(&self) -> bool {
        self.status == 404 || self.is_dropped
    }
}

/// Takes a successful reply as it arrives.
pub(super) trait Receiver {
    fn head(&mut self, headers: &[Header]) -> Result<()>;
    fn content(&mut self, piece: &[u8]) -> Result<()>;

    /// How long to wait before the next read.
    fn pause(&mut self) -> Option<Duration> {
        None
    }
}

impl Receiver for Vec<u8> {
    fn head(&mut self, _: &[Header]) -> Result<()> {
        Ok(())
    }

    fn content(&mut self, piece: &[u8]) -> Result<()> {
        self.extend_from_slice(piece);
        Ok(())
    }
}

/// Sends requests one after another, on one socket for as long as the server keeps it open.
pub struct Connection<'a> {
    endpoint: &'a Endpoint,
    idle: Option<Socket>,
}

impl<'a> Connection<'a> {
    /// Connects on first use.
    pub fn new(endpoint: &'a Endpoint) -> Self {
        Self { endpoint, idle: None }
    }

    /// Sends a request and returns the reply's body. Any status but 2xx is a [`Refusal`].
    pub async fn call(&mut self, request: &Request) -> Result<Vec<u8>> {
        let mut body = Vec::new();
        timeout(SILENCE_LIMIT, self.exchange(request, &mut body)).await.ok().with_context(
            || {
                format!(
                    "{} gave no answer in {SILENCE_LIMIT:?}; check its log",
                    self.endpoint.authority
                )
            },
        )??;
        Ok(body)
    }

    /// Sends a request, and returns once the receiver has had all of the reply.
    pub(super) async fn exchange(
        &mut self,
        request: &Request,
        receiver: &mut impl Receiver,
    ) -> Result<()> {
        let mut socket = match self.idle.take() {
            Some(socket) => socket,
            None => connect(self.endpoint).await?,
        };
        socket.write_all(&request.0).await.map_err(broken)?;
        socket.flush().await.map_err(broken)?;
        let mut reply = Reply::default();
        while reply.body != Some(Body::Done) {
            read(&mut socket, |bytes| reply.take(bytes, receiver)).await?;
            if let Some(pause) = receiver.pause() {
                tokio::time::sleep(pause).await;
            }
        }
        if let Some((status, body)) = reply.refusal {
            return Err(Refusal::new(status, &body).into());
        }
        self.idle = (!reply.closes).then_some(socket);
        Ok(())
    }
}

async fn connect(endpoint: &Endpoint) -> Result<Socket> {
    let socket = TcpStream::connect(&endpoint.addresses[..]).await.map_err(|error| {
        let advice = match error.kind() {
            ErrorKind::AddrNotAvailable => "use fewer subscribers, or allow more local ports",
            _ => "check the URL, and that the server is running",
        };
        anyhow!("can't connect to {}: {error}; {advice}", endpoint.authority)
    })?;
    socket.set_nodelay(true)?;
    let Some((tls, name)) = &endpoint.tls else { return Ok(Either::Left(socket)) };
    let socket = Box::pin(tls.connect(name.clone(), socket)).await.map_err(|error| {
        let advice = "check the URL, or name the authority's certificate in SSL_CERT_FILE";
        anyhow!("TLS with {} failed: {error}; {advice}", endpoint.authority)
    })?;
    Ok(Either::Right(socket.into()))
}

/// Keeps only the error's text. The command line would take an `io::Error` for a broken pipe to
/// mean that its own output was closed, and would exit with success.
fn broken(error: std::io::Error) -> anyhow::Error {
    anyhow!("the connection broke: {error}; check the server's log")
}

/// Waits for bytes and lends them to `take`. No bytes mean that the server has closed.
async fn read(socket: &mut Socket, mut take: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
    poll_fn(|context| {
        READ_BUFFER.with_borrow_mut(|buffer| {
            let mut buffer = ReadBuf::new(buffer);
            // Unlike `try_read`, this needs no second system call to learn that nothing is left.
            ready!(Pin::new(&mut *socket).poll_read(context, &mut buffer)).map_err(broken)?;
            Poll::Ready(take(buffer.filled()))
        })
    })
    .await
}

/// A reply that is being read.
#[derive(Default)]
struct Reply {
    /// What has come so far, until the head is complete.
    head: Vec<u8>,
    body: Option<Body>,
    /// The status and the start of the body, unless the status is 2xx.
    refusal: Option<(u16, Vec<u8>)>,
    closes: bool,
}

impl Reply {
    fn take(&mut self, bytes: &[u8], receiver: &mut impl Receiver) -> Result<()> {
        if bytes.is_empty() {
            ensure!(self.body == Some(Body::UntilClose), "the server hung up; check its log");
            (self.body, self.closes) = (Some(Body::Done), true);
            return Ok(());
        }
        let Some(body) = &mut self.body else { return self.take_head(bytes, receiver) };
        body.decode(bytes, |piece| match &mut self.refusal {
            None => receiver.content(piece),
            Some((_, text)) if text.len() < MAX_REFUSAL_BYTES => text.content(piece),
            Some(_) => Ok(()),
        })
    }

    fn take_head(&mut self, bytes: &[u8], receiver: &mut impl Receiver) -> Result<()> {
        let mut received = std::mem::take(&mut self.head);
        received.extend_from_slice(bytes);
        let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
        let mut head = httparse::Response::new(&mut headers);
        let parsed = head.parse(&received).context("the reply isn't HTTP; check the URL")?;
        let (Status::Complete(length), Some(status)) = (parsed, head.code) else {
            ensure!(received.len() < MAX_HEAD_BYTES, "the reply's headers don't end");
            self.head = received;
            return Ok(());
        };
        self.body = Some(Body::after(status, head.headers)?);
        self.closes = header(head.headers, "connection") == Some("close");
        match status {
            200..300 => receiver.head(head.headers)?,
            _ => self.refusal = Some((status, Vec::new())),
        }
        match &received[length..] {
            [] => Ok(()),
            rest => self.take(rest, receiver),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reply_may_arrive_byte_by_byte() {
        let (mut reply, mut content) = (Reply::default(), Vec::new());
        for byte in b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\nConnection: close\r\n\r\nhi" {
            reply.take(&[*byte], &mut content).unwrap();
        }
        assert_eq!((reply.body, reply.closes, &content[..]), (Some(Body::Done), true, &b"hi"[..]));
    }

    #[test]
    fn a_reply_that_is_cut_short_is_an_error() {
        let mut reply = Reply::default();
        reply.take(b"HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nh", &mut Vec::new()).unwrap();
        assert!(reply.take(b"", &mut Vec::new()).is_err());
    }
}
