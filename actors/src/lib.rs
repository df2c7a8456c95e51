//! The graphfeed engine: it takes committed changes and fans them out as Server-Sent Events.
//! It knows no HTTP and no database, so a host can put it behind any writer and any server.
//!
//! ```
//! use futures_util::StreamExt;
//! use graphfeed_actors::graph::{Change, ElementId, GraphFeed};
//! use graphfeed_actors::{Options, Request};
//!
//! actix::System::new().block_on(async {
//!     let feed = GraphFeed::start(Options::default());
//!     let mut stream = feed.subscribe(Request::default()).await.unwrap();
//!     stream.next().await; // The position marker: the subscriber is caught up.
//!
//!     // From any thread, and without waiting:
//!     feed.publish([Change::VertexCreated { id: ElementId(7), label: Some("person".into()) }]);
//!
//!     let frames = stream.next().await.unwrap();
//!     assert!(String::from_utf8_lossy(&frames).contains("event: vertexCreated"));
//! });
//! ```
//!
//! # Words
//!
//! - A **seq** ([`Seq`]) is an event's number. The **head** is the seq of the newest event.
//! - An **epoch** ([`Epoch`]) names one run of a feed, and a **cursor** ([`Cursor`]) is an epoch
//!   with a seq. A client resumes from a cursor.
//! - A **frame** is one Server-Sent Event. A position **marker** is a frame that only moves the
//!   client's cursor, over events that its filter left out.
//! - A **resync** is an event that tells a client that it has missed events, and must fetch its
//!   state again.
//!
//! # The path of an event
//!
//! ```text
//! Feed ─▶ inbox ─▶ FeedActor ─▶ relay ─▶ mailbox ─▶ outbox ─▶ Subscription
//!                  one for      one for  └─ one SubscriberActor for ─┘
//!                  each feed    each thread      each connection
//! ```
//!
//! [`Feed::publish`] puts the event in the feed's inbox. The `FeedActor` keeps it in its buffer
//! for catch-up, and hands it to a relay on each thread that has subscribers. The relay matches it
//! against the filters, and puts it in the mailbox of each `SubscriberActor` that wants it. When
//! the host polls the [`Subscription`], the outbox turns what is in the mailbox into bytes.
//!
//! # Falling behind
//!
//! Nothing ever waits for a subscriber. When a client stops reading, its mailbox fills, and
//! overflows once about [`Settings::subscriber_queue_size`] events have piled up. When the client
//! reads again, it gets what was in the mailbox, then one resync, and then new events. For example,
//! if the mailbox overflowed after event 20 and the head is now 90, the client gets the events up
//! to 20, a resync with seq 90, and then event 91. If the [`Topic`] has no resync event, the client
//! gets events 21 to 90 from the buffer or the [`Log`] instead.
//!
//! A resync also stands in for events that met a full inbox, and for a cursor that the feed can no
//! longer serve. No event is skipped in any other way.
//!
//! # Memory
//!
//! [`Feed::held_bytes`] tells how much memory a feed's events take. Subscribers share events and
//! frames with the buffer and with each other. Events are allocated in blocks. If a waiting
//! subscriber wants only a few of a block's events, it gets copies, so that it doesn't keep the
//! whole block alive.
//!
//! When a feed holds more than [`Settings::max_held_bytes`], it goes through the mailboxes, from
//! the subscriber that is least behind to the one that is furthest behind. It **sheds** each one
//! that no longer fits: the unsent events are dropped at once, without the stream being polled.
//! That is an overflow, and the client goes on from the last frame that it was sent. A client that
//! was replaying the log, and wants no commit frames, just reads the page again.
//!
//! - The buffer counts for at most half of the limit, and what a mailbox shares with it is free. So
//!   a large buffer is no reason to shed anyone. If the topic has no resync event, the buffer gives
//!   up its oldest events beyond that half.
//! - The largest transaction in the mailboxes is allowed on top, so that one transaction, however
//!   large, overflows nobody. Subscribers that read it from the log each have a copy, and only one
//!   copy is allowed on top.
//! - An item that a [`Subscription`] has yielded can't be shed. It is a copy of about 64 KiB at
//!   most, or twice that if subscribers share it, or one longer frame, or a slice that keeps the
//!   frames of at most 1,024 events and 256 KiB of event data alive.
//!
//! For a feed that is idle, [`Feed::release_buffer`] frees the buffer and leaves older cursors to
//! the [`Log`]. [`Feed::is_only_handle`] tells when the feed can be stopped altogether.

#![warn(missing_docs)]

mod entry;
mod events;
mod fanout;
mod feed;
pub mod graph;
mod info;
mod log;
mod messages;
mod options;
mod quiet;
mod recent_filters;
mod status;
mod subscriber;
#[cfg(test)]
mod testing;
mod topic;
mod wire;

pub use entry::Entry;
pub use events::Batch;
pub use feed::Feed;
pub use log::{Log, LogError, Page};
pub use options::{Markers, Options, Origin, Request, Settings};
pub use status::{Counters, Status, SubscriberStatus};
pub use subscriber::Subscription;
pub use topic::{Filter, Gap, Topic};
pub use wire::{
    Closing, Cursor, Epoch, FrameWriter, InvalidCursor, Seq, Since, Timestamp, write_json_fragment,
};
