//! Images: snapshots, checkpoints and parcels. Each is written a record at a time, and becomes
//! visible only when it is complete.

use graphfeed_actors::{Seq, Timestamp};

use super::LogId;
use super::logs::{self, Point, Record};
use super::{Result, Row, Statement, StorageError, Store, statement};

#[derive(Clone, Copy)]
pub enum ImageKind {
    /// A namespace's state, where its recovery starts. Only the latest is kept.
    Snapshot,
    /// A graph that a user saved.
    Checkpoint,
    /// Audit events that have committed, and are yet to be moved to the audit log.
    Parcel,
}

impl ImageKind {
    fn name(self) -> &'static str {
        match self {
            Self::Snapshot => "snapshot",
            Self::Checkpoint => "checkpoint",
            Self::Parcel => "outbox",
        }
    }
}

#[derive(Clone)]
pub struct Image {
    pub id: LogId,
    pub owner: LogId,
    pub created: Timestamp,
    pub header: Vec<u8>,
    records: usize,
}

/// An image that is being written. If it is dropped unfinished, the janitor removes it.
pub struct Staging {
    store: Store,
    image: Image,
    bytes: usize,
}

impl Store {
    pub async fn stage_image(&self, owner: LogId, header: Vec<u8>) -> Result<Staging> {
        let (id, created) = (LogId::random(), Timestamp::now());
        self.shared.staging.lock().insert(id);
        let row = row(id, owner, "staging", created, header.clone());
        let staging = Staging {
            store: self.clone(),
            image: Image { id, owner, created, header, records: 0 },
            bytes: 0,
        };
        self.stage(vec![row]).await?;
        Ok(staging)
    }

    /// Oldest first. With no owner, those of all.
    pub async fn images(&self, kind: ImageKind, owner: Option<LogId>) -> Result<Vec<Image>> {
        let select = "SELECT id, owner, created, header, records FROM images WHERE kind = ?1";
        let order = "ORDER BY position, created";
        let read = match owner {
            Some(owner) => {
                statement!(format!("{select} AND owner = ?2 {order}"), kind.name(), owner)
            }
            None => statement!(format!("{select} {order}"), kind.name()),
        };
        self.query(read, read_image).await
    }

    pub async fn latest_snapshot(&self, owner: LogId) -> Result<Option<Image>> {
        Ok(self.images(ImageKind::Snapshot, Some(owner)).await?.pop())
    }

    /// The bodies that follow the first `done`; none at the end.
    pub async fn image_page(&self, image: &Image, done: usize) -> Result<Vec<Vec<u8>>> {
        if done == image.records {
            return Ok(Vec::new());
        }
        let records = self.records(image.id, point(done), point(image.records)).await?;
        Ok(records.into_iter().map(|record| record.body).collect())
    }

    /// Returns whether it was there.
    pub async fn discard_image(&self, kind: ImageKind, owner: LogId, id: LogId) -> Result<bool> {
        let discard =
            "UPDATE images SET kind = 'garbage' WHERE id = ?1 AND owner = ?2 AND kind = ?3";
        let discard = statement!(discard, id, owner, kind.name());
        let changed = self.freeing_space().commit(vec![discard]).await?;
        self.wake_janitor();
        Ok(changed > 0)
    }
}

impl Staging {
    pub fn image(&self) -> &Image {
        &self.image
    }

    pub async fn add(&mut self, body: Vec<u8>) -> Result<()> {
        self.image.records += 1;
        self.bytes += body.len();
        let record = Record { point: point(self.image.records), events: 0, body };
        self.store.stage(vec![logs::insert(self.image.id, record)]).await
    }

    /// The statement that makes the image appear, as of `position` in its owner's log. Keep the
    /// staging until that has committed.
    pub fn completion(&self, kind: ImageKind, position: usize) -> Statement {
        statement!(
            "UPDATE images SET kind = ?2, position = ?3, records = ?4, bytes = ?5 \
             WHERE id = ?1 AND kind = 'staging'",
            self.image.id,
            kind.name(),
            position,
            self.image.records,
            self.bytes
        )
    }

    /// Makes the image appear unless its owner has `limit` of that kind. Returns whether it did.
    pub async fn complete_below(
        &self,
        limit: usize,
        kind: ImageKind,
        position: usize,
    ) -> Result<bool> {
        let mut completion = self.completion(kind, position);
        *completion.sql.to_mut() +=
            " AND (SELECT COUNT(*) FROM images WHERE owner = ?6 AND kind = ?2) < ?7";
        completion.parameters.extend([self.image.owner.into(), limit.into()]);
        // The lock keeps two nodes from counting at the same time.
        Ok(self.store.lease(LogId::CATALOG).await?.commit(vec![completion]).await? > 0)
    }

    pub async fn complete(self, kind: ImageKind, position: usize) -> Result<Image> {
        match self.store.commit(vec![self.completion(kind, position)]).await? {
            0 => {
                Err(StorageError::Unavailable("the image was removed while it was written".into()))
            }
            _ => Ok(self.image.clone()),
        }
    }
}

impl Drop for Staging {
    fn drop(&mut self) {
        self.store.shared.staging.lock().remove(&self.image.id);
        self.store.wake_janitor();
    }
}

pub(super) fn row(
    id: LogId,
    owner: LogId,
    kind: &str,
    created: Timestamp,
    header: Vec<u8>,
) -> Statement {
    statement!(
        "INSERT INTO images (id, owner, kind, created, position, records, header) \
         VALUES (?1, ?2, ?3, ?4, 0, 0, ?5)",
        id,
        owner,
        kind,
        created.0,
        header
    )
}

fn point(position: usize) -> Point {
    Point { seq: Seq(0), position }
}

fn read_image(row: &mut Row) -> Result<Image> {
    Ok(Image {
        id: row.take()?,
        owner: row.take()?,
        created: Timestamp(row.take()?),
        header: row.take()?,
        records: row.take()?,
    })
}
