//! Makes stored data ready to serve, so that no cursor names other events than it once did.
//!
//! After a restore or a failover, clients may hold positions of commits that the data lacks. A new
//! epoch tells those apart for whole cursors. For bare seqs there is the *watermark*: a seq above
//! all that the lost commits can have had. The audit log goes on from it at once, and a namespace
//! does so when a client first resumes with a bare seq that may be a lost one.

use graphfeed_actors::{Seq, Timestamp};

use crate::namespaces::{catalog, journal};
use crate::storage::LogId;
use crate::storage::{self, Lineage, Result, Seen, StorageError, Store};
use crate::{access, audit};

/// `seen` is how far this node had followed the database, if it was running before the database
/// restarted.
pub async fn prepare(store: &Store, seen: Option<&Seen>) -> Result<()> {
    journal::summarize_old_logs(store).await?;
    let mut lease = store.lease(LogId::CATALOG).await?;
    let (mut lineage, mut statements) = lease.store().lineage(seen).await?;
    if lease.may_follow_another_node() && lineage != Lineage::Shared {
        // An epoch must end exactly at its log's head, so no node may write meanwhile.
        drop(lease);
        lease = store.lease_everything().await?;
        (lineage, statements) = lease.store().lineage(seen).await?;
    }
    lease.frees_space();
    let copied_at = match lineage {
        Lineage::Shared => return lease.commit(statements).await.map(drop),
        Lineage::Whole => {
            statements.extend(catalog::new_epochs(lease.store(), None).await?);
            return match lease.commit(statements).await {
                // Nothing was lost, so the old epochs are still true.
                Err(StorageError::Full) => Ok(()),
                outcome => outcome.map(drop),
            };
        }
        Lineage::Rewound => None,
        Lineage::Copied(time) => time,
    };
    let held = lease.store();
    let heads = held.heads().await?.into_values().map(|head| head.point.seq);
    let highest = heads.chain([held.audit_head().await?, held.watermark().await?]).max();
    let watermark = watermark(highest.unwrap_or_default(), copied_at, Timestamp::now());
    if copied_at.is_some() {
        // A backup lacks the sign-outs that came after it, so all sessions end.
        statements.push(storage::delete(access::SESSION_SECRET_KEY));
    }
    statements.push(storage::set_watermark(watermark));
    statements.extend(catalog::new_epochs(held, Some(watermark)).await?);
    statements.extend(audit::go_on_from(held, watermark, lineage != Lineage::Rewound).await?);
    lease.commit(statements).await?;
    tracing::warn!(
        "the data was restored or has failed over, so cursors of commits that it lacks get a resync"
    );
    Ok(())
}

/// Chooses the watermark. It is normally the time in microseconds, which no log reaches by
/// counting, and which is higher for each restore. If the clock is behind the stored data, the
/// watermark is instead a large random step past that data.
fn watermark(highest: Seq, copied_at: Option<Timestamp>, now: Timestamp) -> Seq {
    let microseconds = |time: Timestamp| time.0.max(0) as u64 * 1000;
    let floor = highest.0.max(copied_at.map_or(0, microseconds));
    if microseconds(now) > floor {
        // The random part keeps restores apart even if a stopped clock gives them the same time.
        Seq(microseconds(now) + fastrand::u64(..100_000))
    } else {
        Seq(floor + fastrand::u64(1 << 32..1 << 40))
    }
}
