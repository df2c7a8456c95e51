//! Session cookies. They are signed and hold no secret, so any node can check one.

use std::sync::Arc;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::caller::{Grant, Proof};
use super::sign_outs::Ended;
use super::{Caller, Policy};

/// Stands for one key, or for all tokens with the same subject and scope.
pub type Holder = Uuid;
/// It starts with the time, so a holder's later sessions have greater ids.
pub type SessionId = Uuid;

/// One sign-in, which all copies of its cookie share.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Session {
    pub holder: Holder,
    pub id: SessionId,
    /// In seconds since 1970. It is `u64::MAX` for a key.
    pub expires: u64,
}

/// Makes and reads cookies.
pub struct Cookies {
    secret: String,
}

#[derive(Serialize, Deserialize)]
struct Content {
    session: Session,
    /// It is absent for a key, which the session's holder names.
    token: Option<Token>,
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

    /// `None` while authentication is off.
    ///
    /// A browser that signs in again with the same credential stays in its `current` session, so
    /// that one sign-out also closes the streams that its tabs opened before.
    pub fn seal(&self, caller: &Caller, current: Option<Session>, ended: &Ended) -> Option<String> {
        let (holder, expires, token) = match caller.grant.proof {
            Proof::AuthenticationIsOff => return None,
            Proof::Key { digest } => (self.blind(&digest), u64::MAX, None),
            Proof::Token { signer, expires } => {
                let token = Token { signer: self.blind(&signer), grant: caller.grant.clone() };
                (self.blind(&serde_json::to_vec(&caller.grant).ok()?), expires, Some(token))
            }
        };
        let session = current
            .filter(|current| (current.holder, current.expires) == (holder, expires))
            .unwrap_or_else(|| Session { holder, id: new_id(ended.cutoff(holder)), expires });
        let key = EncodingKey::from_secret(self.secret.as_bytes()).ok()?;
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &Content { session, token }, &key).ok()
    }

    /// The cookie's caller, if it is ours and its credential is still valid.
    pub fn open(&self, cookie: &str, policy: &Policy) -> Option<Caller> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.required_spec_claims.clear();
        let key = DecodingKey::from_secret(self.secret.as_bytes()).ok()?;
        let Content { session, token } =
            jsonwebtoken::decode(cookie, &key, &validation).ok()?.claims;
        let grant = match token {
            None => policy.keys().find(|key| self.blind(key.0) == session.holder)?.1.clone(),
            Some(Token { signer, grant }) => {
                let signer = policy.signers().find(|known| self.blind(known) == signer)?;
                let proof = Proof::Token { signer, expires: session.expires };
                Arc::new(Grant { proof, ..Arc::into_inner(grant)? })
            }
        };
        policy.renew(&Caller { grant, session: Some(Arc::new(session)) })
    }

    /// Mixes in the server's secret, so that a cookie is no help in guessing a key.
    fn blind(&self, bytes: &[u8]) -> Uuid {
        let digest = Sha256::new_with_prefix(&self.secret).chain_update(bytes).finalize();
        Uuid::from_slice(&digest[..16]).expect("a uuid has 16 bytes")
    }
}

/// It lies past the cutoff even if this node's clock is behind, or the session would begin ended.
fn new_id(cutoff: Option<SessionId>) -> SessionId {
    let past_cutoff = |cutoff: Uuid| cutoff.as_u128().saturating_add(fastrand::u64(1..).into());
    Uuid::now_v7().max(Uuid::from_u128(cutoff.map_or(0, past_cutoff)))
}
