//! Session cookies. They are signed and hold no secret, so any node can check one.

use std::sync::Arc;

use graphfeed_actors::graph::Text;
use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::caller::{Grant, Proof};
use super::session::{Session, SessionId};
use super::sign_outs::EndedSessions;
use super::{Caller, Policy};

/// Makes and reads cookies.
pub struct Cookies {
    secret: String,
}

#[derive(Serialize, Deserialize)]
struct CookieClaims {
    session: Session,
    /// Absent if the credential is a key, because `session.holder` identifies that.
    token: Option<Token>,
    #[serde(skip_serializing_if = "Option::is_none")]
    namespace: Option<Text>,
}

#[derive(Serialize, Deserialize)]
struct Token {
    signer: Uuid,
    grant: Arc<Grant>,
}

impl Cookies {
    pub fn new(secret: &str) -> Self {
        Self { secret: secret.into() }
    }

    /// Makes a cookie's value. Returns `None` while authentication is off.
    ///
    /// A browser that signs in again with the same credential stays in its `current` session, so
    /// that one sign-out also closes the streams that its tabs opened before.
    pub fn issue(
        &self,
        caller: &Caller,
        current: Option<Session>,
        namespace: Option<Text>,
        ended: &EndedSessions,
    ) -> Option<String> {
        let (holder, expires, token) = match caller.grant.proof {
            Proof::AuthenticationIsOff => return None,
            Proof::Key { digest } => (self.keyed_digest(&digest), u64::MAX, None),
            Proof::Token { signer, expires } => {
                let token =
                    Token { signer: self.keyed_digest(&signer), grant: caller.grant.clone() };
                (self.keyed_digest(&serde_json::to_vec(&caller.grant).ok()?), expires, Some(token))
            }
        };
        let session = current
            .filter(|current| (current.holder, current.expires) == (holder, expires))
            .unwrap_or_else(|| Session { holder, id: new_id(ended.cutoff(holder)), expires });
        let key = EncodingKey::from_secret(self.secret.as_bytes()).ok()?;
        jsonwebtoken::encode(
            &Header::new(Algorithm::HS256),
            &CookieClaims { session, token, namespace },
            &key,
        )
        .ok()
    }

    /// The cookie's caller, if this server signed it and its credential is still valid.
    pub fn verify(&self, cookie: &str, policy: &Policy) -> Option<Caller> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.required_spec_claims.clear();
        let key = DecodingKey::from_secret(self.secret.as_bytes()).ok()?;
        let CookieClaims { session, token, namespace } =
            jsonwebtoken::decode(cookie, &key, &validation).ok()?.claims;
        let grant = match token {
            None => policy.keys().find(|key| self.keyed_digest(key.0) == session.holder)?.1.clone(),
            Some(Token { signer, grant }) => {
                let signer = policy.signers().find(|known| self.keyed_digest(known) == signer)?;
                let proof = Proof::Token { signer, expires: session.expires };
                Arc::new(Grant { proof, ..Arc::into_inner(grant)? })
            }
        };
        policy.renew(&Caller { grant, session: Some(Arc::new(session)), only_namespace: namespace })
    }

    /// Mixes in the server's secret, so that a cookie is no help in guessing a key.
    fn keyed_digest(&self, bytes: &[u8]) -> Uuid {
        let digest = Sha256::new_with_prefix(&self.secret).chain_update(bytes).finalize();
        Uuid::from_slice(&digest[..16]).expect("a uuid has 16 bytes")
    }
}

/// Sessions up to `cutoff` count as signed out, so the new id must be greater than that, even if
/// this node's clock is behind.
fn new_id(cutoff: Option<SessionId>) -> SessionId {
    let past_cutoff = |cutoff: Uuid| cutoff.as_u128().saturating_add(fastrand::u64(1..).into());
    Uuid::now_v7().max(Uuid::from_u128(cutoff.map_or(0, past_cutoff)))
}
