//! A request body that a thread writes, and that ends cleanly only if that thread succeeds.

use std::io::{self, Write};
use std::task::Poll;

use anyhow::Result;
use bytes::Bytes;
use reqwest::{Body, RequestBuilder, Response};
use tokio::sync::{mpsc, oneshot};

use super::remote::advise;
use crate::client;

const QUEUED_BLOCKS: usize = 16;

/// Sends blocks, and then `None` to say that the body is whole.
pub struct Upload(mpsc::Sender<Option<Bytes>>);

impl Write for Upload {
    fn write(&mut self, block: &[u8]) -> io::Result<usize> {
        let sent = self.0.blocking_send(Some(Bytes::copy_from_slice(block)));
        sent.map(|()| block.len()).map_err(io::Error::other)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}

/// If `write` fails or panics, the connection is broken off, so the server discards what it has.
pub async fn send(
    request: RequestBuilder,
    write: impl FnOnce(&mut Upload) -> Result<()> + Send + 'static,
) -> Result<Response> {
    let (sender, mut blocks) = mpsc::channel(QUEUED_BLOCKS);
    let (fail, mut failure) = oneshot::channel();
    std::thread::spawn(move || {
        let mut upload = Upload(sender);
        match write(&mut upload) {
            Ok(()) => drop(upload.0.blocking_send(None)),
            // The request ended first, so its own error is the cause.
            Err(_) if upload.0.is_closed() => {}
            Err(error) => drop(fail.send(error)),
        }
    });
    let body = futures_util::stream::poll_fn(move |context| {
        Poll::Ready(match std::task::ready!(blocks.poll_recv(context)) {
            Some(block) => block.map(Ok),
            None => Some(Err(io::Error::other("the upload was broken off"))),
        })
    });
    let sent = client::send(request.body(Body::wrap_stream(body))).await;
    sent.map_err(|error| failure.try_recv().unwrap_or_else(|_| advise(error)))
}
