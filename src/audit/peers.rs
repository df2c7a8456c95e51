//! Pulls the events of the peers in `[[Audit.Peers]]`.

use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow};
use graphfeed_actors::Timestamp;
use parking_lot::Mutex;
use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use serde::Deserialize;
use sha2::{Digest, Sha256};
use tokio_util::task::AbortOnDropHandle;

use super::{AuditLog, PeerEvent, peer_rows};
use crate::backoff::Backoff;
use crate::config::Peer;
use crate::json::{self, Items, Object};
use crate::metrics::{Named, label};
use crate::offload::offload;
use crate::{fetch, storage};

const PAGE_EVENTS: usize = 2000;
const FIRST_RETRY: Duration = Duration::from_millis(500);
const LONGEST_RETRY: Duration = Duration::from_secs(60);

/// A task for each peer.
#[derive(Default)]
pub struct Peers(Mutex<Vec<Running>>);

struct Running {
    peer: Peer,
    /// Its place in the settings, from 1.
    entry: usize,
    pulls: Pulls,
    _task: AbortOnDropHandle<()>,
}

/// How the pulls from one peer have gone. Clones share their numbers.
#[derive(Clone, Default)]
struct Pulls {
    last_success: Gauge,
    failures: Counter,
    gaps: Counter,
}

#[derive(Deserialize)]
struct Page {
    events: Items<Object<PeerEvent>>,
    bookmark: String,
    erased: Option<u64>,
}

impl Peers {
    /// Peers whose settings are the same go on undisturbed.
    pub fn configure(&self, wanted: &[Peer], log: &Arc<AuditLog>) {
        let mut running = self.0.lock();
        running.retain(|running| wanted.contains(&running.peer));
        for (entry, peer) in (1..).zip(wanted) {
            if let Some(same) = running.iter_mut().find(|running| running.peer == *peer) {
                same.entry = entry;
            } else {
                let pulls = Pulls::default();
                let task = actix_web::rt::spawn(follow(peer.clone(), log.clone(), pulls.clone()));
                let _task = AbortOnDropHandle::new(task);
                running.push(Running { peer: peer.clone(), entry, pulls, _task });
            }
        }
    }

    pub fn register_metrics(&self, registry: &mut Registry) {
        let last_successes = Named::<Gauge>::default();
        let [failures, gaps] = <[Named<Counter>; 2]>::default();
        for Running { peer, entry, pulls, .. } in self.0.lock().iter() {
            // Two entries may have one URL, with different keys.
            let url = fetch::without_password(&peer.url);
            let labels = vec![label("peer", &url), label("entry", &format!("{entry}"))];
            last_successes.get_or_create(&labels).set(pulls.last_success.get());
            failures.get_or_create(&labels).inc_by(pulls.failures.get());
            gaps.get_or_create(&labels).inc_by(pulls.gaps.get());
        }
        let help = "The Unix time of the last pull that worked, or 0";
        registry.register("peer_last_success_seconds", help, last_successes);
        registry.register("peer_failures", "Pulls that failed", failures);
        registry.register("peer_gaps", "Pulls that missed events which the peer had erased", gaps);
    }
}

async fn follow(peer: Peer, log: Arc<AuditLog>, pulls: Pulls) {
    let period = Duration::from_secs(peer.pull_seconds.get().into());
    let mut backoff = Backoff::new(FIRST_RETRY, LONGEST_RETRY);
    loop {
        let pause = match pull_page(&peer, &log, &pulls).await {
            Ok(has_moved) => {
                backoff.reset();
                pulls.last_success.set(Timestamp::now().0 / 1000);
                if has_moved { Duration::ZERO } else { period }
            }
            Err(error) => {
                pulls.failures.inc();
                let (pause, peer) = (backoff.next_pause(), fetch::without_password(&peer.url));
                tracing::warn!(peer, error = ?format!("{error:#}"), "pull failed; next try in {pause:.1?}");
                pause
            }
        };
        tokio::time::sleep(pause).await;
    }
}

/// The events and the bookmark commit together. Returns whether the bookmark has moved.
async fn pull_page(peer: &Peer, log: &Arc<AuditLog>, pulls: &Pulls) -> anyhow::Result<bool> {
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
    let (events, arrivals, next, erased) = offload(move || {
        let page: Page = json::parse(&reply)?;
        let (rows, arrivals) = peer_rows(page.events.0, None)?;
        rows.into_iter().for_each(|row| events.add(row));
        Ok::<_, String>((events, arrivals, page.bookmark, page.erased))
    })
    .await
    .map_err(|cause| anyhow!(cause))
    .context("the peer's answer is no page of events")?;

    if bookmark.as_ref() == Some(&next) {
        return Ok(false);
    }
    log.commit(events, vec![storage::put(&key, next)]).await?;
    let peer = fetch::without_password(&peer.url);
    if let Some(erased) = erased {
        pulls.gaps.inc();
        tracing::warn!(
            peer,
            erased,
            "the peer has erased events that this server may never have had"
        );
    }
    if let events @ 1.. = log.count_erased(&arrivals).await? {
        tracing::warn!(
            peer,
            events,
            "ignoring a peer's events that are older than an erasure here"
        );
    }
    Ok(true)
}
