//! The audit log: a row for each event, which never changes, and stays until it is erased.

mod backfill;
mod erasures;
mod fields;
mod indexing;
mod inserts;
mod pages;
mod selection;

use std::sync::OnceLock;

pub use erasures::Erasure;
pub use fields::{Fields, parse_time};
use graphfeed_actors::{Seq, Timestamp};
pub use pages::Page;
pub use selection::{Order, Selection};
use serde::{Deserialize, Serialize};

use super::{Result, Row, StorageError, Store, statement};

/// Stands for the lane of an event that is in none. No configured lane has this uuid.
pub const NO_LANE: &str = "";

// A restore gives the server a new origin, and the events from before it are still its own.
const OWN_SEQ: &str = "SELECT seq FROM audit WHERE log_id = ?1 AND (origin = ?2 OR is_copy = 0)";
const OWN_BODY: &str = "SELECT body FROM audit WHERE log_id = ?1 AND (origin = ?2 OR is_copy = 0)";
const PEER_BODY: &str = "SELECT body FROM audit WHERE log_id = ?1 AND origin = ?2";

/// An event that has no seq yet. Part of the stored format, in a parcel.
#[derive(Clone, Serialize, Deserialize)]
pub struct NewRow {
    pub log_id: String,
    pub origin: String,
    pub lane: Option<String>,
    pub sr_id: Option<String>,
    pub event_type: String,
    pub actor_profile: Option<String>,
    pub from_peer: bool,
    pub body: String,
    /// The body's `target_id` and time. A parcel doesn't keep them, so they are then read again.
    #[serde(skip)]
    pub target_and_time: Option<(Option<String>, Timestamp)>,
}

pub struct StoredRow {
    pub seq: Seq,
    pub lane: String,
    pub body: String,
    fields: OnceLock<Box<Fields>>,
}

impl StoredRow {
    fn new(seq: Seq, lane: String, body: String) -> Self {
        Self { seq, lane, body, fields: OnceLock::new() }
    }

    /// They are parsed on first use, since most streams have no filter.
    pub fn fields(&self) -> &Fields {
        self.fields.get_or_init(|| fields::read(&self.body).0.into())
    }
}

/// Users' text may hold a NUL, which PostgreSQL's text can't.
fn bytes(text: Option<String>) -> Option<Vec<u8>> {
    text.map(String::into_bytes)
}

impl Store {
    pub async fn audit_head(&self) -> Result<Seq> {
        let read = statement!("SELECT MAX(seq) FROM audit");
        Ok(self.query(read, Row::take::<Option<Seq>>).await?.pop().flatten().unwrap_or_default())
    }

    pub async fn audit_log_id(&self, seq: Seq) -> Result<Option<String>> {
        let read = statement!("SELECT log_id FROM audit WHERE seq = ?1", seq);
        Ok(self.query(read, Row::take).await?.pop())
    }

    /// The seqs of this server's own events.
    pub async fn audit_seqs(&self, origin: &str, log_ids: &[String]) -> Result<Vec<Seq>> {
        let mut seqs = Vec::with_capacity(log_ids.len());
        for chunk in log_ids.chunks(1024) {
            let reads = chunk.iter().map(|id| statement!(OWN_SEQ, id.as_str(), origin)).collect();
            for mut rows in self.query_all(reads).await? {
                let missing =
                    || StorageError::Unavailable("an audit event is erased already".into());
                seqs.push(rows.pop().ok_or_else(missing)?.take()?);
            }
        }
        Ok(seqs)
    }

    /// For each row, the body of the stored event that has its id.
    pub async fn audit_bodies(&self, rows: &[NewRow]) -> Result<Vec<Option<String>>> {
        let read = |row: &NewRow| {
            let select = if row.from_peer { PEER_BODY } else { OWN_BODY };
            statement!(select, row.log_id.as_str(), row.origin.as_str())
        };
        let found = self.query_all(rows.iter().map(read).collect()).await?.into_iter();
        found.map(|mut rows| rows.pop().map(|mut row| row.take()).transpose()).collect()
    }
}
