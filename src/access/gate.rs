//! Identifies the caller of each request, and keeps checking the callers of open streams.

use std::sync::Arc;
use std::time::Duration;

use graphfeed_actors::graph::Text;
use jsonwebtoken::jwk::JwkSet;
use tokio::sync::watch;
use tokio::time::Instant;
use uuid::Uuid;

use super::caller::Caller;
use super::cookies::Cookies;
use super::policy::Policy;
use super::rechecks::{Rechecks, Waiting, is_signed_out};
use super::session::Session;
use super::sign_outs::SignOuts;
use super::token;
use crate::config::Security;
use crate::fetch;
use crate::problem::{Problem, Result};
use crate::refresh::Refresh;
use crate::storage::{self, Store};

/// Where the key that signs session cookies is stored.
pub const SESSION_SECRET_KEY: &str = "session_secret";
/// How often `JwksUrl` is fetched. A key that its issuer withdraws is trusted for up to this long.
const JWKS_PERIOD: Duration = Duration::from_secs(30);
/// The least time between fetches, since anyone can cause one with a token of an unknown key.
const JWKS_PAUSE: Duration = Duration::from_secs(1);

/// How long a stream may outlast a sign-out on another node.
const SIGN_OUT_POLL: Duration = Duration::from_secs(1);

/// What a request brings to prove who sends it.
pub enum Presented<'a> {
    /// A key or a token, from a header.
    Secret(&'a str),
    /// The first that is valid counts. There may be none.
    Cookies(Vec<String>),
}

pub struct Gate {
    policy: watch::Sender<Arc<Policy>>,
    /// They must be woken after each change of `policy`.
    waiting: Arc<Waiting>,
    cookies: Cookies,
    sign_outs: SignOuts,
    fetching_keys: Refresh<String>,
    next_fetch: parking_lot::Mutex<Instant>,
}

impl Gate {
    pub async fn open(security: &Security, store: Arc<Store>) -> storage::Result<Self> {
        let secret = [(); 2].map(|()| Uuid::new_v4().simple().to_string()).concat();
        Ok(Self {
            policy: watch::Sender::new(Arc::new(Policy::new(security, None))),
            waiting: Arc::default(),
            cookies: Cookies::new(&store.constant(SESSION_SECRET_KEY, secret).await?),
            sign_outs: SignOuts::open(store).await?,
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
        self.waiting.wake_all();
    }

    pub async fn identify(&self, presented: Presented<'_>) -> Result<Caller> {
        let policy = self.policy();
        match presented {
            _ if !policy.is_on => Ok(Caller::anyone()),
            Presented::Cookies(none) if none.is_empty() => Err(unauthorized(
                "Send a key or token in X-Api-Key, or as Authorization: Bearer. It never goes in the URL.",
            )),
            Presented::Cookies(cookies) => {
                for cookie in cookies {
                    if let Some(caller) = self.open_cookie(&cookie).await? {
                        return Ok(caller);
                    }
                }
                Err(unauthorized("The session has ended. Sign in again."))
            }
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

    /// The value for a cookie, or `None` while authentication is off. `cookie` is the one that the
    /// browser has now. If `namespace` is given, the new cookie opens only that.
    pub async fn start_session(
        &self,
        caller: &Caller,
        cookie: Option<&str>,
        namespace: Option<Text>,
    ) -> Result<Option<String>> {
        let current = self.session_of(cookie).await?;
        Ok(self.cookies.issue(caller, current, namespace, &self.sign_outs.known()))
    }

    /// Ends the cookie's session for all its copies, and closes the streams that they opened.
    pub async fn end_session(&self, cookie: Option<&str>) -> Result<()> {
        match self.session_of(cookie).await? {
            Some(session) => self.sign_outs.end(session).await,
            None => Ok(()),
        }
    }

    async fn session_of(&self, cookie: Option<&str>) -> Result<Option<Session>> {
        let Some(cookie) = cookie else { return Ok(None) };
        Ok(self.open_cookie(cookie).await?.and_then(|caller| caller.session).map(|it| *it))
    }

    async fn open_cookie(&self, cookie: &str) -> Result<Option<Caller>> {
        let Some(caller) = self.cookies.verify(cookie, &self.policy()) else { return Ok(None) };
        self.sign_outs.catch_up().await?;
        Ok(Some(caller).filter(|caller| !is_signed_out(caller, &self.sign_outs.known())))
    }

    /// Checks the caller of a stream for as long as that is open.
    pub fn follow(&self, caller: Caller) -> Rechecks {
        Rechecks::new(caller, self.policy.subscribe(), self.waiting.clone(), &self.sign_outs)
    }

    /// Keeps the keys from `JwksUrl` fresh, stores sign-outs, and polls for those of other nodes.
    pub async fn run_upkeep(self: Arc<Self>) {
        let fetching = async {
            loop {
                let _ = self.fetch_keys().await;
                tokio::time::sleep(JWKS_PERIOD).await;
            }
        };
        let polling = async {
            loop {
                tokio::time::sleep(SIGN_OUT_POLL).await;
                if self.policy().is_on {
                    // A failure is left to the next poll.
                    let _ = self.sign_outs.catch_up().await;
                }
            }
        };
        tokio::join!(fetching, polling, self.sign_outs.run_writer());
    }

    /// Fetches the keys at `JwksUrl`. If that fails, the known keys stay as they are.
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
            let has_changed = self.policy.send_if_modified(|policy| {
                policy.with_key_set(&url, keys).map(|newer| *policy = Arc::new(newer)).is_some()
            });
            if has_changed {
                self.waiting.wake_all();
            }
            Ok(())
        };
        self.fetching_keys.run(work).await
    }
}

fn unauthorized(detail: impl Into<String>) -> Problem {
    Problem::new(401, "Unauthorized", detail)
}
