//! "This log has moved", through a Redis channel.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, Result, bail};
use futures_util::StreamExt;
use redis::aio::{MultiplexedConnection, PubSub};
use redis::{AsyncCommands, ErrorKind, RedisError, RedisResult};

use super::Follower;
use crate::backoff::Backoff;
use crate::storage::LogId;
use crate::storage::Store;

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
    /// Fails if Redis refuses this user. A Redis that can't be reached may come later.
    pub async fn new(url: &str, cluster: &str) -> Result<Self> {
        let news = Self {
            client: redis::Client::open(url).context("Cluster.RedisUrl")?,
            channel: format!("graphfeed:{cluster}"),
            node: uuid::Uuid::new_v4().to_string(),
        };
        if let Ok(Err(error)) = tokio::time::timeout(PATIENCE, news.connect()).await
            && let Some(refusal) = news.explain_refusal(&error)
        {
            bail!("Cluster.RedisUrl: {refusal}");
        }
        Ok(news)
    }

    /// Returns a listener and a speaker, having used every right that they need.
    async fn connect(&self) -> RedisResult<(PubSub, MultiplexedConnection)> {
        let mut speaker = self.client.get_multiplexed_async_connection().await?;
        speaker.publish::<_, _, ()>(&self.channel, &self.node).await?;
        let mut listener = self.client.get_async_pubsub().await?;
        listener.subscribe(&self.channel).await?;
        Ok((listener, speaker))
    }

    /// The cause and the fix of an error that trying again won't mend.
    fn explain_refusal(&self, error: &RedisError) -> Option<String> {
        let login = self.client.get_connection_info().redis_settings();
        let user = login.username().unwrap_or("default");
        // A refused SELECT comes with no code, and has only Redis's words.
        if error.code() == Some("NOPERM") || error.to_string().contains("no permissions") {
            let select = if login.db() == 0 { "" } else { " +select" };
            return Some(format!(
                "the Redis user {user} lacks a right ({error}). Run this in Redis: \
                 ACL SETUSER {user} &graphfeed:* +subscribe +publish{select}"
            ));
        }
        let is_unknown = error.kind() == ErrorKind::AuthenticationFailed
            || matches!(error.code(), Some("NOAUTH" | "WRONGPASS"));
        is_unknown.then(|| {
            format!(
                "Redis doesn't let the user {user} in. Give an enabled user and its password, as \
                 in redis://USER:PASSWORD@HOST"
            )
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
                let refusal = error.downcast_ref().and_then(|error| self.explain_refusal(error));
                let error = refusal.unwrap_or_else(|| format!("{error:#}"));
                tracing::warn!(%error, "no Redis, so other nodes' commits take up to a second");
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
        let (listener, mut speaker) = tokio::time::timeout(PATIENCE, self.connect()).await??;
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
