//! Writes a stream straight to a connection that actix has let go of.
//!
//! A stream is idle nearly all the time, and an `async fn` would keep room for a write and a read
//! all that time. So this is polled by hand, and only a write that must wait is stored.

use std::io::{self, IoSlice, Write};
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::buf::Chain;
use bytes::{Buf, Bytes};
use futures_util::{Stream, StreamExt};
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio::net::TcpStream;

use crate::tenants::Ticket;

/// Below this, copying a chunk together costs less than the slower system call for its parts.
const COPIED_BYTES: usize = 4096;
/// A chunk's size in hexadecimal, and the end of that line.
const SIZE_LINE_BYTES: usize = 18;
const CHUNK_END: &[u8] = b"\r\n";
const LAST_CHUNK: &[u8] = b"0\r\n\r\n";

/// Some frames, between what HTTP puts before and after them.
type Chunk = Chain<Chain<Bytes, Bytes>, &'static [u8]>;

/// The body is inline, so that a stream takes one allocation.
pub struct Takeover<Body: ?Sized = dyn Stream<Item = Bytes> + Unpin> {
    /// What the socket had no room for.
    unsent: Option<Box<Chunk>>,
    is_chunked: bool,
    has_body_ended: bool,
    /// That of the request, which lasts for the stream.
    ticket: Option<Arc<Ticket>>,
    body: Body,
}

impl Takeover {
    pub fn new(
        body: impl Stream<Item = Bytes> + Unpin + 'static,
        is_chunked: bool,
        ticket: Option<Arc<Ticket>>,
    ) -> Box<Self> {
        Box::new(Takeover { unsent: None, is_chunked, has_body_ended: false, ticket, body })
    }

    /// Ready once all of the body is sent, or the client has gone.
    pub fn poll(&mut self, socket: &mut TcpStream, context: &mut Context<'_>) -> Poll<()> {
        match Ticket::scope(self.ticket.clone(), || self.poll_send(socket, context)) {
            // A failed write means that the client has gone too.
            Poll::Ready(_) => Poll::Ready(()),
            Poll::Pending => poll_departure(socket, context),
        }
    }

    fn poll_send(
        &mut self,
        socket: &mut TcpStream,
        context: &mut Context<'_>,
    ) -> Poll<io::Result<()>> {
        if let Some(unsent) = &mut self.unsent {
            ready!(poll_write_all(socket, unsent, context))?;
            self.unsent = None;
        }
        while !self.has_body_ended {
            let frames = ready!(self.body.poll_next_unpin(context));
            self.has_body_ended = frames.is_none();
            let mut chunk = match frames {
                Some(frames) if self.is_chunked => with_size(frames)?,
                Some(frames) => bare(frames),
                None if self.is_chunked => bare(LAST_CHUNK.into()),
                None => break,
            };
            if poll_write_all(socket, &mut chunk, context)?.is_pending() {
                self.unsent = Some(Box::new(chunk));
                return Poll::Pending;
            }
        }
        Pin::new(socket).poll_shutdown(context)
    }
}

fn bare(bytes: Bytes) -> Chunk {
    Bytes::new().chain(bytes).chain(&[][..])
}

fn with_size(frames: Bytes) -> io::Result<Chunk> {
    let mut size = io::Cursor::new([0; SIZE_LINE_BYTES]);
    write!(size, "{:x}\r\n", frames.len())?;
    let size = &size.get_ref()[..size.position() as usize];
    Ok(if frames.len() < COPIED_BYTES {
        bare([size, &frames, CHUNK_END].concat().into())
    } else {
        Bytes::copy_from_slice(size).chain(frames).chain(CHUNK_END)
    })
}

fn poll_write_all(
    socket: &mut TcpStream,
    chunk: &mut Chunk,
    context: &mut Context<'_>,
) -> Poll<io::Result<()>> {
    while chunk.has_remaining() {
        let (socket, mut parts) = (Pin::new(&mut *socket), [IoSlice::new(&[]); 3]);
        let written = ready!(match chunk.chunks_vectored(&mut parts) {
            1 => socket.poll_write(context, &parts[0]),
            count => socket.poll_write_vectored(context, &parts[..count]),
        })?;
        if written == 0 {
            return Poll::Ready(Err(io::ErrorKind::WriteZero.into()));
        }
        chunk.advance(written);
    }
    Poll::Ready(Ok(()))
}

/// Ready once the client has closed its end. Whatever it sends until then is ignored.
fn poll_departure(socket: &mut TcpStream, context: &mut Context<'_>) -> Poll<()> {
    let mut ignored = [0; 64];
    loop {
        let mut buffer = ReadBuf::new(&mut ignored);
        let read = ready!(Pin::new(&mut *socket).poll_read(context, &mut buffer));
        if read.is_err() || buffer.filled().is_empty() {
            return Poll::Ready(());
        }
    }
}

#[cfg(test)]
mod tests {
    use std::future::poll_fn;

    use futures_util::stream;
    use tokio::io::AsyncReadExt;
    use tokio::net::TcpListener;

    use super::*;

    async fn connected() -> (TcpStream, TcpStream) {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let client = TcpStream::connect(listener.local_addr().unwrap()).await.unwrap();
        (client, listener.accept().await.unwrap().0)
    }

    #[actix_web::test]
    async fn chunks_that_the_socket_takes_in_parts_arrive_whole() {
        let texts = ["a".repeat(10), "b".repeat(1 << 20), "c".repeat(COPIED_BYTES), "d".into()];
        let chunks = texts.each_ref().map(|text| format!("{:x}\r\n{text}\r\n", text.len()));
        for (is_chunked, expected) in
            [(true, chunks.concat() + "0\r\n\r\n"), (false, texts.concat())]
        {
            let (mut client, mut socket) = connected().await;
            socket2::SockRef::from(&socket).set_send_buffer_size(64 << 10).unwrap();
            let body = stream::iter(texts.clone().map(Bytes::from));
            let (mut takeover, mut received) =
                (Takeover::new(body, is_chunked, None), String::new());
            let sending = poll_fn(|context| takeover.poll(&mut socket, context));
            tokio::join!(sending, client.read_to_string(&mut received)).1.unwrap();
            assert!(received == expected, "{} of {} bytes", received.len(), expected.len());
        }
    }

    #[actix_web::test]
    async fn a_quiet_stream_ends_when_its_client_leaves() {
        let (client, mut socket) = connected().await;
        let mut takeover = Takeover::new(stream::pending(), true, None);
        drop(client);
        poll_fn(|context| takeover.poll(&mut socket, context)).await;
    }
}
