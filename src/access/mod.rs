//! Who is calling, and what they may do. [`Caller::check`] is the one place that decides.

mod browser;
mod caller;
mod policy;
mod session;
mod token;

use std::sync::Arc;
use std::time::Duration;

pub use browser::Visit;
pub use caller::{Caller, Need};
use futures_util::Stream;
use graphfeed_actors::Closing;
use jsonwebtoken::jwk::JwkSet;
pub use policy::Policy;
use session::Sessions;
use tokio::sync::watch;
use tokio::time::Instant;
use uuid::Uuid;

use crate::config::Security;
use crate::fetch;
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::{self, Store};

/// How long a key that its issuer has withdrawn goes on being trusted.
const JWKS_PERIOD: Duration = Duration::from_secs(30);
/// Anyone can send a token with an unknown key, so fetches for those keep this distance.
const JWKS_PAUSE: Duration = Duration::from_secs(1);

/// What a request brings to prove who sends it.
pub enum Presented<'a> {
    Nothing,
    /// A key or a token, from a header.
    Secret(&'a str),
    Cookie(String),
}

pub struct Gate {
    policy: watch::Sender<Arc<Policy>>,
    sessions: Sessions,
    fetching_keys: Refresh<String>,
    next_fetch: parking_lot::Mutex<Instant>,
}

impl Gate {
    pub async fn open(security: &Security, store: Arc<Store>) -> storage::Result<Self> {
        let secret = [(); 2].map(|()| Uuid::new_v4().simple().to_string()).concat();
        Ok(Self {
            policy: watch::Sender::new(Arc::new(Policy::new(security, None))),
            sessions: Sessions::new(&store.constant("session_secret", secret).await?),
            fetching_keys: Refresh::default(),
            next_fetch: Instant::now().into(),
        })
    }

    pub fn policy(&self) -> Arc<Policy> {
        self.policy.borrow().clone()
    }

    /// Also makes every open stream check its access again.
    pub fn configure(&self, security: &Security) {
        self.policy.send_modify(|policy| *policy = Arc::new(Policy::new(security, Some(policy))));
    }

    pub async fn identify(&self, presented: Presented<'_>) -> Result<Caller> {
        let policy = self.policy();
        match presented {
            _ if !policy.is_on => Ok(Caller::anyone()),
            Presented::Nothing => Err(unauthorized(
                "Send a key or token in X-Api-Key, or as Authorization: Bearer. It never goes in the URL.",
            )),
            Presented::Cookie(cookie) => self.sessions.open(&cookie, &policy),
            Presented::Secret(secret) => match policy.identify(secret) {
                Err(refusal) if refusal.may_need_new_keys => {
                    self.fetch_keys().await.map_err(|_| {
                        Problem::new(503, "Token keys unavailable", "JwksUrl couldn't be read.")
                            .passing()
                    })?;
                    self.policy().identify(secret).map_err(|refusal| unauthorized(refusal.detail))
                }
                identified => identified.map_err(|refusal| unauthorized(refusal.detail)),
            },
        }
    }

    pub fn start_session(&self, caller: &Caller) -> Option<String> {
        self.sessions.seal(caller)
    }

    /// The caller as the credential stands now, and again whenever that may have changed.
    pub fn follow(&self, caller: Caller) -> impl Stream<Item = Result<Caller, Closing>> + use<> {
        let mut changes = self.policy.subscribe();
        changes.mark_changed();
        futures_util::stream::unfold((changes, caller), async |(mut changes, caller)| {
            match caller.time_left() {
                // Boxed, because most streams have no use for the timer.
                Some(left) => drop(Box::pin(tokio::time::timeout(left, changes.changed())).await),
                None => changes.changed().await.ok()?,
            }
            let renewed = changes.borrow_and_update().renew(&caller).ok_or(caller::ACCESS_ENDED);
            Some((renewed, (changes, caller)))
        })
    }

    /// Keeps the keys from `JwksUrl` fresh.
    pub async fn run_upkeep(self: Arc<Self>) {
        loop {
            let _ = self.fetch_keys().await;
            tokio::time::sleep(JWKS_PERIOD).await;
        }
    }

    /// If it fails, the keys stay as they are.
    async fn fetch_keys(&self) -> Result<(), String> {
        let work = async {
            let Some(url) = self.policy().security.jwks_url.clone() else { return Ok(()) };
            let not_before = *self.next_fetch.lock();
            tokio::time::sleep_until(not_before).await;
            *self.next_fetch.lock() = Instant::now() + JWKS_PAUSE;
            let fetched =
                async { token::parse_key_set(&fetch::text(fetch::client()?.get(&url)).await?) };
            let keys: JwkSet =
                fetched.await.map_err(|error| format!("{error:#}")).inspect_err(|error| {
                    tracing::warn!(?error, "the token keys at JwksUrl could not be read");
                })?;
            self.policy.send_if_modified(|policy| {
                policy.with_key_set(&url, keys).map(|newer| *policy = Arc::new(newer)).is_some()
            });
            Ok(())
        };
        self.fetching_keys.run(work).await
    }
}

fn unauthorized(detail: impl Into<String>) -> Problem {
    Problem::new(401, "Unauthorized", detail)
}
