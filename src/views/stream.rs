//! One client's stream of a view.

use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};

use bytes::Bytes;
use futures_util::future::LocalBoxFuture;
use futures_util::{FutureExt, Stream, StreamExt};
use graphfeed_actors::{Closing, Markers, Request, Seq, Subscription};
use tokio_util::sync::WaitForCancellationFutureOwned;

use super::catch_up::{self, Pieces, Revoked};
use super::host::Host;
use super::seats::Seat;
use super::topic::ViewTopic;
use super::view::{Channel, Snapshot, View};
use crate::problem::Result;

const FRAME_END: &[u8] = b"\n\n";

/// It catches up from the view's contents, and then passes on what the view's channel carries. When
/// the channel ends, or when the client has fallen too far behind, it does the same again.
pub struct ViewStream {
    reader: Reader,
    state: State,
    /// What is sent before anything else.
    preamble: Option<Bytes>,
    /// Once this is set, the stream ends after the current frame.
    closing: Option<Closing>,
    is_within_frame: bool,
    _seat: Seat,
}

#[derive(Clone)]
struct Reader {
    host: Arc<Host>,
    view: Arc<View>,
    markers: Markers,
}

enum State {
    Joining(LocalBoxFuture<'static, Result<Box<Joined>, Closing>>),
    Joined(Box<Joined>),
    Ended,
}

struct Joined {
    catch_up: Option<Pieces>,
    subscription: Subscription<ViewTopic>,
    /// The client's position once it has caught up.
    start: Seq,
    channel: Arc<Channel>,
    channel_ended: Pin<Box<WaitForCancellationFutureOwned>>,
}

impl ViewStream {
    pub(super) async fn open(
        host: Arc<Host>,
        view: Arc<View>,
        seat: Seat,
        from: Option<Seq>,
        markers: Markers,
    ) -> Result<Self> {
        let reader = Reader { host, view, markers };
        let state = State::Joined(reader.clone().join(from).await?);
        let preamble = markers.retry_line().map(Bytes::from);
        Ok(Self { reader, state, preamble, closing: None, is_within_frame: false, _seat: seat })
    }

    pub fn close(&mut self, closing: Closing) {
        self.closing.get_or_insert(closing);
    }

    /// Notes whether the piece ends a frame. A stream that is closing gets only the rest of its frame.
    fn pass_on(&mut self, mut piece: Bytes) -> Bytes {
        self.closing = self.closing.or_else(|| self.reader.closed());
        if self.closing.is_some()
            && let Some(at) = memchr::memmem::find(&piece, FRAME_END)
        {
            piece.truncate(at + FRAME_END.len());
        }
        self.is_within_frame = !piece.ends_with(FRAME_END);
        piece
    }
}

impl Stream for ViewStream {
    type Item = Bytes;

    fn poll_next(self: Pin<&mut Self>, context: &mut Context<'_>) -> Poll<Option<Bytes>> {
        let this = self.get_mut();
        if let Some(preamble) = this.preamble.take() {
            return Poll::Ready(Some(preamble));
        }
        loop {
            let joined = match (&mut this.state, this.closing) {
                (State::Ended, _) => return Poll::Ready(None),
                (_, Some(closing)) if !this.is_within_frame => {
                    this.state = State::Ended;
                    let frames =
                        this.reader.markers.closing_frames(&closing, &format!("closed {closing}"));
                    return Poll::Ready(Some(frames.into()));
                }
                (State::Joining(joining), _) => {
                    match ready!(joining.poll_unpin(context)) {
                        Ok(joined) => this.state = State::Joined(joined),
                        Err(closing) => this.close(closing),
                    }
                    continue;
                }
                (State::Joined(joined), _) => joined,
            };
            if let Some(pieces) = &mut joined.catch_up {
                match ready!(pieces.poll_next_unpin(context)) {
                    Some(Ok(piece)) => return Poll::Ready(Some(this.pass_on(piece))),
                    None => joined.catch_up = None,
                    // Clients discard a frame that has no end, and reconnect.
                    Some(Err(Revoked)) if this.is_within_frame => this.state = State::Ended,
                    Some(Err(Revoked)) => {
                        this.close(this.reader.closed().unwrap_or(Closing::FAULTED))
                    }
                }
                continue;
            }
            if joined.channel_ended.poll_unpin(context).is_pending()
                && let Some(frames) = ready!(joined.subscription.poll_next_unpin(context))
            {
                if frames.is_empty() {
                    continue;
                }
                return Poll::Ready(Some(frames));
            }
            // A subscription that has fallen too far behind ends as faulted.
            if let Some(closing) = joined.subscription.closed().filter(|it| *it != Closing::FAULTED)
            {
                this.close(closing);
                continue;
            }
            let position = joined.position();
            // The subscription goes first, so that the next one fits in a feed that is full.
            this.state = State::Ended;
            this.state = State::Joining(this.reader.clone().join(Some(position)).boxed_local());
        }
    }
}

impl Joined {
    /// The client has every update of the view up to here.
    fn position(&self) -> Seq {
        let passed = self.subscription.position().unwrap_or(self.start);
        // The subscription also passes the updates that came after its channel had ended.
        self.channel.last.get().map_or(passed, |last| passed.min(*last))
    }
}

impl Reader {
    fn closed(&self) -> Option<Closing> {
        self.view.closed().or_else(|| self.host.closed())
    }

    async fn join(self, from: Option<Seq>) -> Result<Box<Joined>, Closing> {
        let Self { host, view, markers } = &self;
        let seq = *host.seq.borrow();
        if let Some(closing) = self.closed() {
            return Err(closing);
        }
        let Snapshot { contents, channel, head } = view.snapshot(&host.feed)?;
        let catch_up = catch_up::pieces(view, contents, from, seq, host.tenant());
        let request = Request {
            filter: channel.id,
            since: Some(head.into()),
            markers: *markers,
            label: None,
        };
        let subscription = host.feed.subscribe(request).await?;
        let channel_ended = Box::pin(channel.ended.clone().cancelled_owned());
        Ok(Box::new(Joined { catch_up, subscription, start: head.seq, channel, channel_ended }))
    }
}
