//! Catch-up from beyond the ring.

use futures_util::future::BoxFuture;

use crate::{Entry, Seq, Topic};

/// Why a [`Log`] couldn't be read.
pub type LogError = Box<dyn std::error::Error + Send + Sync>;

/// Stored events. A subscriber reads pages of them until the ring covers its position.
pub trait Log<T: Topic>: Send + Sync {
    /// The earliest position to replay from while the feed is at `head`, or `None` while the
    /// log serves no history.
    fn floor(&self, head: Seq) -> Option<Seq>;

    /// A page of bounded size that starts at `after` and ends no later than `head`. It may
    /// leave out events that the filter rejects, unless that filter wants commit frames. `None` if those events are no longer stored.
    fn read<'a>(
        &'a self,
        after: Seq,
        head: Seq,
        filter: &'a T::Filter,
    ) -> BoxFuture<'a, Result<Option<Page<T>>, LogError>>;
}

/// Events in order, and how far they are complete.
pub struct Page<T: Topic> {
    /// The events.
    pub entries: Vec<Entry<T::Event>>,
    /// Where the next page starts.
    pub through: Seq,
}
