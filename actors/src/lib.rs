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
//! # The path of an event
//!
//! [`Feed::publish`] puts it in the feed's inbox. The `FeedActor` moves it to the catch-up ring
//! and hands it to one relay for each thread that has subscribers. A relay matches it against
//! the filters, and sends each `SubscriberActor` all that is new for it. That actor belongs to
//! its [`Subscription`] and runs only while the stream is polled.
//!
//! # Falling behind
//!
//! Nothing ever waits for a subscriber. One that stops reading stops its mailbox from draining,
//! and is detached once it owes more than [`Settings::subscriber_queue_size`] events. When it
//! reads again it gets what was queued, and then a resync event or, where the [`Topic`] has
//! none, the rest from the [`Log`]. The same resync stands in for events that met a full inbox
//! and for a cursor that the feed can no longer serve. No event is skipped in any other way.

#![warn(missing_docs)]

mod backlog;
mod batch;
mod closing;
mod cursor;
mod feed;
mod feed_actor;
mod frame;
pub mod graph;
mod groups;
mod history;
mod inbox;
mod log;
mod options;
mod outbox;
mod relay;
mod ring;
mod run;
mod seat;
mod segment;
mod status;
mod subscriber;
mod subscription;
mod topic;

pub use batch::Batch;
pub use closing::Closing;
pub use cursor::{Cursor, Epoch, InvalidCursor, Seq, Since};
pub use feed::Feed;
pub use frame::{FrameWriter, Timestamp, write_json_fragment};
pub use log::{Log, LogError, Page};
pub use options::{Markers, Options, Origin, Request, Settings};
pub use segment::Entry;
pub use status::{Counters, Status, SubscriberStatus};
pub use subscription::Subscription;
pub use topic::{Filter, Gap, Topic};
