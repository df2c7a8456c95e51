//! What can go wrong for a client, and whether it is worth trying again.

use std::time::Duration;

use graphfeed_actors::Closing;
use reqwest::Response;
use reqwest::header::RETRY_AFTER;
use serde::Deserialize;

use crate::audit::EXPIRED;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(transparent)]
    Refused(#[from] Refusal),
    /// The server couldn't be reached, or the connection broke.
    #[error("{0}")]
    Connection(String),
    /// No request can be made from these arguments.
    #[error("{0}")]
    Unusable(String),
}

/// The server's reason for refusing a request or ending a stream.
#[derive(Debug, Deserialize, thiserror::Error)]
#[error("{status} {title}: {detail}")]
pub struct Refusal {
    pub status: u16,
    pub title: String,
    pub detail: String,
    pub(super) erased: Option<u64>,
    /// Whether it is of a filter that only an external namespace refuses.
    #[serde(default)]
    pub(crate) external: bool,
    #[serde(skip)]
    pub retry_after: Option<Duration>,
}

impl Error {
    /// Whether the same request will fail for good. A disabled feed may be switched on again.
    pub fn is_final(&self) -> bool {
        match self {
            Self::Refused(refusal) if refusal.title == EXPIRED.title => false,
            Self::Refused(refusal) => {
                refusal.title == Closing::DROPPED.title
                    || !matches!(refusal.status, 408 | 429 | 500..)
            }
            Self::Connection(_) => false,
            Self::Unusable(_) => true,
        }
    }

    /// Includes the error's chain of causes, since its own message rarely says what happened.
    pub(super) fn connection(error: impl Into<anyhow::Error>) -> Self {
        Self::Connection(format!("{:#}", error.into()))
    }
}

impl From<reqwest::Error> for Error {
    fn from(error: reqwest::Error) -> Self {
        if error.is_builder() {
            Self::Unusable(format!("{:#}", anyhow::Error::from(error)))
        } else {
            Self::connection(error)
        }
    }
}

impl Refusal {
    pub(super) async fn of(response: Response) -> Self {
        let status = response.status();
        let seconds =
            response.headers().get(RETRY_AFTER).and_then(|value| value.to_str().ok()?.parse().ok());
        let refusal = response.json().await.unwrap_or_else(|_| Self {
            status: status.as_u16(),
            title: status.canonical_reason().unwrap_or_default().into(),
            detail: "The answer isn't graphfeed's. Check the URL, and any proxy.".into(),
            erased: None,
            external: false,
            retry_after: None,
        });
        Self { retry_after: seconds.map(Duration::from_secs), ..refusal }
    }
}
