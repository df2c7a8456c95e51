//! The one error type that reaches clients.

use graphfeed_actors::Closing;
use serde::Serialize;
use utoipa::ToSchema;

pub type Result<T, E = Problem> = std::result::Result<T, E>;

pub const BUSY: &str = "Server busy";
pub const QUOTA_EXCEEDED: &str = "Quota exceeded";

/// A message may quote its input, which can be megabytes.
const MAX_DETAIL_BYTES: usize = 1000;

/// Why a request was refused, as RFC 9457 has it.
#[derive(Clone, Debug, Serialize, ToSchema, thiserror::Error)]
#[error("{title}: {detail}")]
pub struct Problem {
    /// The kind of problem. It is fixed, so programs can compare it.
    pub title: &'static str,
    pub status: u16,
    /// The cause, for people.
    pub detail: String,
    /// With "Audit events expired": the highest erased seq. Pass it as `erased` to go on.
    #[serde(skip_serializing_if = "Option::is_none")]
    #[schema(nullable = false)]
    pub erased: Option<u64>,
    /// With "Invalid change feed filter": only an external namespace refuses this filter.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub external: bool,
    /// Whether the same request is likely to succeed shortly.
    #[serde(skip)]
    pub is_passing: bool,
}

impl Problem {
    pub fn new(status: u16, title: &'static str, detail: impl Into<String>) -> Self {
        let mut detail = detail.into();
        if detail.len() > MAX_DETAIL_BYTES {
            let head = detail.floor_char_boundary(MAX_DETAIL_BYTES / 2);
            let tail = detail.floor_char_boundary(detail.len() - MAX_DETAIL_BYTES / 2);
            detail.replace_range(head..tail, "…");
            detail.shrink_to_fit();
        }
        Self { title, status, detail, erased: None, external: false, is_passing: false }
    }

    pub fn invalid(detail: impl Into<String>) -> Self {
        Self::new(400, "Invalid request", detail)
    }

    pub fn forbidden(detail: impl Into<String>) -> Self {
        Self::new(403, "Forbidden", detail)
    }

    pub fn conflict(detail: impl Into<String>) -> Self {
        Self::new(409, "Conflict", detail)
    }

    pub fn past_limit(detail: impl Into<String>) -> Self {
        Self::new(422, "Limit reached", detail)
    }

    /// For a write whose tenant has used up a share or its rate.
    pub fn too_many_requests(detail: impl Into<String>) -> Self {
        Self::new(429, "Too many requests", detail).passing()
    }

    pub fn busy(detail: impl Into<String>) -> Self {
        Self::new(503, BUSY, detail).passing()
    }

    pub fn internal(detail: impl Into<String>) -> Self {
        Self::new(500, "Internal error", detail)
    }

    pub fn passing(self) -> Self {
        Self { is_passing: true, ..self }
    }
}

impl From<Closing> for Problem {
    fn from(closing: Closing) -> Self {
        let problem = Self::new(closing.status, closing.title, closing.detail);
        Self { is_passing: closing.is_passing(), ..problem }
    }
}
