//! Pulls the events of the peers in `[[Audit.Peers]]`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use graphfeed_actors::Timestamp;
use parking_lot::Mutex;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio::task::JoinHandle;

use super::{AuditLog, PeerEvent, peer_rows};
use crate::backoff::Backoff;
use crate::config::Peer;
use crate::json::{self, Items, Object};
use crate::offload::offload;
use crate::{fetch, storage};

const PAGE_EVENTS: usize = 2000;
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A task for each peer.
#[derive(Default)]
pub struct Peers(Mutex<Vec<(Peer, JoinHandle<()>)>>);

#[derive(Deserialize)]
struct Page {
    events: Items<Object<PeerEvent>>,
    bookmark: String,
}

impl Peers {
    /// Peers whose settings are the same go on undisturbed.
    pub fn configure(&self, wanted: &[Peer], log: &Arc<AuditLog>) {
        let mut running = self.0.lock();
        running
            .extract_if(.., |(peer, _)| !wanted.contains(peer))
            .for_each(|(_, task)| task.abort());
        for peer in wanted {
            if !running.iter().any(|(known, _)| known == peer) {
                running
                    .push((peer.clone(), actix_web::rt::spawn(follow(peer.clone(), log.clone()))));
            }
        }
    }
}

async fn follow(peer: Peer, log: Arc<AuditLog>) {
    let period = Duration::from_secs(peer.pull_seconds.get().into());
    let mut backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
    loop {
        let pause = match pull_page(&peer, &log).await {
            Ok(has_moved) => {
                backoff.reset();
                if has_moved { Duration::ZERO } else { period }
            }
            Err(error) => {
                let (pause, peer) = (backoff.next_pause(), fetch::without_password(&peer.url));
                tracing::warn!(peer, error = ?format!("{error:#}"), "pull failed; next try in {pause:.1?}");
                pause
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// The events and the bookmark commit together. Returns whether the bookmark has moved.
async fn pull_page(peer: &Peer, log: &Arc<AuditLog>) -> anyhow::Result<bool> {
    let url = format!("{}/api/v1/sync/pull", peer.url.trim_end_matches('/'));
    // Two keys at one peer may read different lanes, so each has a bookmark.
    let secret = peer.key.as_ref().map(|key| key.reveal());
    let identity = Sha256::digest([&url, secret.unwrap_or_default()].join("\n"));
    let key = format!("bookmark/{}", hex::encode(identity));
    let bookmark = log.store.get(&key).await?;

    let body = serde_json::json!({ "bookmark": bookmark, "limit": PAGE_EVENTS });
    let mut request = fetch::client()?.post(url).json(&body);
    if let Some(secret) = secret {
        request = request.bearer_auth(secret);
    }
    let reply = fetch::text(request).await?;
    let mut events = log.begin(Timestamp::now());
    let (events, next) = offload(move || {
        let page: Page = json::parse(&reply)?;
        peer_rows(page.events.0, None)?.into_iter().for_each(|row| events.add(row));
        Ok::<_, String>((events, page.bookmark))
    })
    .await
    .map_err(|cause| anyhow!(cause))
    .context("the peer's answer is no page of events")?;

    if bookmark.as_ref() == Some(&next) {
        return Ok(false);
    }
    log.commit(events, vec![storage::put(&key, next)]).await?;
    Ok(true)
}
