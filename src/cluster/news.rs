//! "This log has moved", through a Redis channel.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use redis::AsyncCommands;

use super::Follower;
use crate::backoff::Backoff;
use crate::storage::Store;
use crate::storage::logs::LogId;

/// Between signs of life, and for a connection to be made.
const PATIENCE: Duration = Duration::from_secs(5);

pub struct News {
    client: redis::Client,
    /// Named after the database, so that clusters can share a Redis.
    channel: String,
    /// Starts each message, so that a node can skip its own.
    node: String,
}

impl News {
    pub fn new(url: &str, cluster: &str) -> Result<Self> {
        let client = redis::Client::open(url).context("Cluster.RedisUrl")?;
        Ok(Self {
            client,
            channel: format!("graphfeed:{cluster}"),
            node: uuid::Uuid::new_v4().to_string(),
        })
    }

    pub async fn run(self, store: Arc<Store>, follower: Follower) {
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_secs(2));
        let mut is_reported = false;
        loop {
            let connected = || {
                tracing::info!("connected to Redis");
                backoff.reset();
                is_reported = false;
            };
            let Err(error) = self.exchange(&store, &follower, connected).await;
            if !std::mem::replace(&mut is_reported, true) {
                tracing::warn!(error = %format_args!("{error:#}"), "no Redis, so other nodes' commits take up to a second");
            }
            tokio::time::sleep(backoff.next_pause()).await;
        }
    }

    async fn exchange(
        &self,
        store: &Store,
        follower: &Follower,
        connected: impl FnOnce(),
    ) -> Result<std::convert::Infallible> {
        let connect = async {
            let mut listener = self.client.get_async_pubsub().await?;
            listener.subscribe(&self.channel).await?;
            redis::RedisResult::Ok((
                listener,
                self.client.get_multiplexed_async_connection().await?,
            ))
        };
        let (listener, mut speaker) = tokio::time::timeout(PATIENCE, connect).await??;
        connected();

        let speak = async {
            loop {
                // An empty message is a sign of life, which this node's own listener waits for.
                let logs: HashSet<_> =
                    tokio::time::timeout(PATIENCE, store.announcements()).await.unwrap_or_default();
                let words = logs.iter().map(|log| format!(" {}", log.0));
                speaker
                    .publish::<_, _, ()>(
                        &self.channel,
                        self.node.clone() + &String::from_iter(words),
                    )
                    .await?;
            }
        };
        let listen = async {
            let mut messages = listener.into_on_message();
            while let Some(message) = tokio::time::timeout(2 * PATIENCE, messages.next()).await? {
                let text = message.get_payload::<String>().unwrap_or_default();
                if !text.starts_with(&self.node) {
                    text.split(' ')
                        .skip(1)
                        .flat_map(str::parse)
                        .for_each(|log| follower.look_at(LogId(log)));
                }
            }
            bail!("the connection was closed")
        };
        tokio::select! {
            failure = speak => failure,
            failure = listen => failure,
        }
    }
}
