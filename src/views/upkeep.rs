//! The task that keeps a namespace's views current.

use std::sync::Arc;
use std::time::Duration;

use graphfeed_actors::{Closing, Seq};
use tokio::sync::{mpsc, watch};
use tokio::time::{MissedTickBehavior, interval};

use super::host::{Arrival, Host, feed_settings};
use super::kept::KeptViews;
use crate::freeing::DroppedElsewhere;
use crate::offload::offload_view;
use crate::tenants::Ticket;

const TIDY_PERIOD: Duration = Duration::from_secs(1);

pub struct Upkeep {
    pub host: Arc<Host>,
    pub arrivals: mpsc::UnboundedReceiver<Arrival>,
    /// It changes with each commit and each change of settings, and keeps the graph in memory.
    pub news: watch::Receiver<()>,
}

impl Upkeep {
    /// Runs until the namespace ends, or until it has no view and `retire` agrees to end it.
    pub async fn run(mut self, retire: impl Fn() -> bool) {
        let host = self.host.clone();
        let mut views = DroppedElsewhere::new(KeptViews::new(host.clone()));
        let mut settings = feed_settings(&host.namespace);
        let mut queued_updates = Ticket::for_upkeep(host.tenant().clone()).new_charge();
        let mut ticks = interval(TIDY_PERIOD);
        ticks.set_missed_tick_behavior(MissedTickBehavior::Delay);
        host.feed.configure(settings);
        while host.feed.closed().is_none() {
            let mut arrivals = Vec::new();
            let is_tick = tokio::select! {
                biased;
                _ = ticks.tick() => true,
                _ = self.arrivals.recv_many(&mut arrivals, usize::MAX) => false,
                _ = self.news.changed() => false,
            };
            self.news.mark_unchanged();
            let current = feed_settings(&host.namespace);
            if std::mem::replace(&mut settings, current) != current {
                host.feed.configure(current);
            }
            if is_tick {
                if views.is_empty() && retire() {
                    return;
                }
                // Clients resume from their view's log, so the buffer only bridges moments.
                host.feed.release_buffer();
                queued_updates.set(host.feed.held_bytes());
            }
            host.feed.room().await;
            let Ok(now) = host.namespace.graph().await else { return };
            if !is_tick && arrivals.is_empty() && views.advance_briefly(&now) {
                // Writers on other workers could otherwise keep this task going for good.
                tokio::task::consume_budget().await;
                continue;
            }
            // One job at a time needs no turn.
            views = offload_view(None, move || {
                views.advance(now, arrivals);
                if is_tick {
                    views.tidy();
                }
                views
            })
            .await;
        }
    }
}

/// However the task ends, its streams end too, and nobody waits for it any longer.
impl Drop for Upkeep {
    fn drop(&mut self) {
        let ended = self.host.namespace.published().summary().err();
        self.host.feed.close(ended.unwrap_or(Closing::FAULTED));
        self.host.seq.send_replace(Seq(u64::MAX));
    }
}
