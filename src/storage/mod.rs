//! What is stored, in SQL that both SQLite and PostgreSQL run. docs/storage.md has the format.
//!
//! A back end implements the trait in `database`, and gets a constructor in `open`, which
//! `open_store` in `app.rs` calls. Each of the other files knows a few tables, and adds the methods
//! that read and write them to [`Store`]. None of them knows what the bytes in a record mean.
//!
//! A back end that says it is shared is taken to be PostgreSQL: `lineage`, `lease` and `appends` then
//! send it SQL that SQLite doesn't have.

mod appends;
pub mod audit;
pub mod catalog;
mod database;
mod encoding;
mod footprints;
mod health;
pub mod history;
pub mod images;
mod janitor;
mod lease;
mod lineage;
mod log_id;
pub mod logs;
mod meta;
mod open;
mod postgres;
mod readiness;
mod room;
mod schema;
mod sqlite;
mod store;
mod transfer;

pub use appends::Append;
use database::{Database, Row, statement};
pub use database::{Result, Statement, StorageError};
pub use encoding::{decode, decode_start, encode};
pub use lease::{Lease, queue_for};
pub use lineage::{Lineage, Seen, set_watermark};
pub use log_id::LogId;
pub use meta::{delete, put};
pub use postgres::address;
pub use room::Growth;
pub use sqlite::{backup, check_exists};
pub use store::{Store, commit_turn};
