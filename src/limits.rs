//! The fixed limits on input. docs/limits.md lists them for users.

use std::time::Duration;

pub const BODY_BYTES: usize = 32 << 20;
pub const IMPORT_BYTES: usize = 512 << 20;
/// A row of CSV or an element of GraphML, which `graphfeed import` holds whole.
pub const CONVERTED_RECORD_BYTES: usize = 32 << 20;
pub const BATCH_ITEMS: usize = 100_000;
/// A label, key or edge type.
pub const NAME_BYTES: usize = 1024;
/// A key's label or a token's subject, which with a prefix becomes an audit event's `credential`.
pub const IDENTITY_BYTES: usize = 1000;
pub const JSON_DEPTH: usize = 64;
pub const AUDIT_DETAILS_BYTES: usize = 64 << 10;
/// Events in one page of either feed.
pub const PAGE_EVENTS: usize = 10_000;
/// A page ends early at about this size.
pub const PAGE_BYTES: usize = 4 << 20;
pub const LONG_POLL: Duration = Duration::from_secs(300);
pub const CHECKPOINTS_PER_NAMESPACE: usize = 1000;
/// How many signed-out sessions are remembered for one key, or for the tokens of one subject and
/// scope.
pub const SIGN_OUTS_PER_HOLDER: usize = 256;
pub const DROPPED_NAMES: usize = 10_000;
/// How long a client may go without reading any of its answer, or sending any of its body.
pub const STALL: Duration = Duration::from_secs(60);
pub const QUERY_BYTES: usize = 8 << 10;
/// A query's literals and parameters together. A parameter counts each time that it is used.
pub const QUERY_VALUE_BYTES: usize = 256 << 10;
/// The vertices and edges of a query's patterns.
pub const PATTERN_ELEMENTS: usize = 16;
pub const WALK_BOUND: usize = 8;
/// The lower bound of a walk that has no upper one.
pub const WALK_LOWER_BOUND: usize = 32;
/// The open views of one subject of view tokens, in one namespace on one node.
pub const VIEW_STREAMS_PER_SUBJECT: usize = 100;
/// The indexes that a namespace keeps, and that one transaction may build.
pub const INDEXES: usize = 32;
pub const IDEMPOTENCY_KEY_BYTES: usize = 1024;
pub const TRANSACTION_COMPARED_BYTES: usize = 1 << 30;
