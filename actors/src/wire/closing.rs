//! Why a stream is refused or ended.

use serde::Serialize;

/// The reason for refusing or ending a stream. It serializes as an RFC 9457 problem.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{status} {title}")]
pub struct Closing {
    /// A fixed text, by which clients tell the reasons apart.
    pub title: &'static str,
    /// The HTTP status that goes with it.
    pub status: u16,
    /// The cause, for people.
    pub detail: &'static str,
}

impl Closing {
    /// The feed is switched off.
    pub const DISABLED: Self =
        Self::unavailable("Change feed disabled", "The change feed is switched off.");
    /// The feed has all the subscribers that it may have.
    pub const SUBSCRIBER_LIMIT: Self = Self::unavailable(
        "Subscriber limit reached",
        "The feed has as many subscribers as MaxSubscribers allows. Try again later.",
    );
    /// The feed's namespace was dropped or renamed.
    pub const DROPPED: Self =
        Self::unavailable("Namespace dropped", "The namespace was dropped or renamed.");
    /// The process is stopping.
    pub const SHUTTING_DOWN: Self = Self::unavailable(
        "Server shutting down",
        "The server is stopping. Reconnect with your last id.",
    );
    /// The feed broke, or its log couldn't be read.
    pub const FAULTED: Self = Self::unavailable(
        "Change feed faulted",
        "The feed met an internal error. Reconnect with your last id.",
    );

    const fn unavailable(title: &'static str, detail: &'static str) -> Self {
        Self { title, status: 503, detail }
    }

    /// Whether the same request is likely to succeed shortly.
    pub fn is_passing(&self) -> bool {
        [Self::SUBSCRIBER_LIMIT, Self::SHUTTING_DOWN, Self::FAULTED].contains(self)
    }
}
