//! Follows a feed as one stream of updates, and reconnects whenever the connection ends.

use std::time::Duration;

use futures_util::stream::BoxStream;
use futures_util::{Stream, StreamExt};
use reqwest::RequestBuilder;
use reqwest::header::CONTENT_TYPE;
use sse_stream::{Sse, SseByteStream};
use tokio::time::Instant;

use super::error::{Error, Refusal};
use super::request::send;
use crate::backoff::Backoff;

const FIRST_PAUSE: Duration = Duration::from_millis(250);
const LONGEST_PAUSE: Duration = Duration::from_secs(15);
/// A connection that lasted this long resets the backoff, even if it brought no event.
const STEADY_CONNECTION: Duration = Duration::from_secs(10);

#[derive(Debug)]
pub enum Update {
    Event(Event),
    /// A newer cursor to resume from. Every matching event up to it has been delivered.
    Position(String),
    /// There is no connection, and the next try follows after the pause. Nothing is lost.
    Interrupted {
        cause: Error,
        pause: Duration,
    },
}

#[derive(Debug)]
pub struct Event {
    /// Resuming from here gives the events after this one.
    pub cursor: String,
    /// The graph event's kind. Audit events have none.
    pub kind: Option<String>,
    /// The event, as one line of JSON.
    pub json: String,
}

impl Event {
    pub fn is_resync(&self) -> bool {
        self.kind.as_deref() == Some("resync")
    }
}

struct Follower {
    request: RequestBuilder,
    cursor_parameter: &'static str,
    cursor: Option<String>,
    frames: Option<BoxStream<'static, Result<Sse, sse_stream::Error>>>,
    next_try: Instant,
    backoff: Backoff,
}

pub fn follow(
    request: RequestBuilder,
    cursor_parameter: &'static str,
    cursor: Option<String>,
) -> impl Stream<Item = Result<Update, Error>> + use<> {
    // With `progress=true`, the server also says why it closes a stream, in a `closed` event.
    let request = request.query(&[("progress", true)]);
    let backoff = Backoff::new(FIRST_PAUSE, LONGEST_PAUSE);
    let follower = Follower {
        request,
        cursor_parameter,
        cursor,
        frames: None,
        next_try: Instant::now(),
        backoff,
    };
    futures_util::stream::unfold(Some(follower), async |follower| {
        let mut follower = follower?;
        match follower.next().await {
            Ok(update) => Some((Ok(update), Some(follower))),
            Err(error) if error.is_final() => Some((Err(error), None)),
            Err(cause) => Some((Ok(follower.interrupt(cause)), Some(follower))),
        }
    })
}

impl Follower {
    async fn next(&mut self) -> Result<Update, Error> {
        let frames = match &mut self.frames {
            Some(frames) => frames,
            None => {
                tokio::time::sleep_until(self.next_try).await;
                let request = self.request.try_clone();
                let request = request
                    .ok_or_else(|| Error::Unusable("the key can't be sent in a header".into()))?;
                self.frames
                    .insert(connect(request.query(&[(self.cursor_parameter, &self.cursor)])).await?)
            }
        };
        loop {
            let frame =
                frames.next().await.ok_or_else(|| Error::Connection("the stream ended".into()))?;
            let Sse { event: kind, data, id, .. } = frame.map_err(Error::connection)?;
            match (id, kind.as_deref(), data) {
                (_, Some("closed"), Some(problem)) => {
                    return Err(serde_json::from_str::<Refusal>(&problem)
                        .map_err(Error::connection)?
                        .into());
                }
                (Some(cursor), Some("progress"), _) | (Some(cursor), _, None) => {
                    self.cursor = Some(cursor.clone());
                    return Ok(Update::Position(cursor));
                }
                (Some(cursor), _, Some(json)) => {
                    self.backoff.reset();
                    self.cursor = Some(cursor.clone());
                    return Ok(Update::Event(Event { cursor, kind, json }));
                }
                (None, ..) => {}
            }
        }
    }

    fn interrupt(&mut self, cause: Error) -> Update {
        if self.frames.take().is_some() && self.next_try.elapsed() > STEADY_CONNECTION {
            self.backoff.reset();
        }
        let asked = if let Error::Refused(refusal) = &cause { refusal.retry_after } else { None };
        let pause = self.backoff.next_pause().max(asked.unwrap_or_default().min(4 * LONGEST_PAUSE));
        self.next_try = Instant::now() + pause;
        Update::Interrupted { cause, pause }
    }
}

async fn connect(
    request: RequestBuilder,
) -> Result<BoxStream<'static, Result<Sse, sse_stream::Error>>, Error> {
    let response = send(request).await?;
    let media_type = response.headers().get(CONTENT_TYPE).map(|value| value.as_bytes());
    if !media_type.is_some_and(|media_type| media_type.starts_with(b"text/event-stream")) {
        return Err(Error::Connection(
            "the answer is no event stream; check the URL, and any proxy".into(),
        ));
    }
    Ok(SseByteStream::new(response.bytes_stream()).boxed())
}
