//! Keeps two appends with the same event id from running at the same time.

use std::collections::HashSet;

use parking_lot::Mutex;
use tokio::sync::Notify;

use crate::storage::audit::NewRow;

/// Room for this many ids is kept between appends.
const USUAL_IDS: usize = 256;

/// The ids of the appends that are under way. Appends with no id in common can share an fsync.
#[derive(Default)]
pub struct IdsInUse {
    ids: Mutex<HashSet<String>>,
    released: Notify,
}

pub struct Claim<'a>(&'a IdsInUse, &'a [NewRow]);

impl IdsInUse {
    pub async fn claim<'a>(&'a self, rows: &'a [NewRow]) -> Claim<'a> {
        loop {
            let released = self.released.notified();
            {
                let mut ids = self.ids.lock();
                if !rows.iter().any(|row| ids.contains(&row.log_id)) {
                    ids.extend(rows.iter().map(|row| row.log_id.clone()));
                    return Claim(self, rows);
                }
            }
            released.await;
        }
    }
}

impl Drop for Claim<'_> {
    fn drop(&mut self) {
        let Self(in_use, rows) = self;
        let mut ids = in_use.ids.lock();
        rows.iter().for_each(|row| _ = ids.remove(&row.log_id));
        ids.shrink_to(USUAL_IDS);
        in_use.released.notify_waiters();
    }
}
