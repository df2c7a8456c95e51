//! Session cookies. They are signed and hold no secret, so any node can check one.

use std::sync::Arc;

use jsonwebtoken::{Algorithm, DecodingKey, EncodingKey, Header, Validation};
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

use super::caller::{Grant, Proof};
use super::{Caller, Policy, unauthorized};
use crate::problem::Result;

pub struct Sessions {
    secret: String,
}

/// What a cookie stands for. Digests are blinded with the server's secret, so that a cookie is
/// no help in guessing a key.
#[derive(Serialize, Deserialize)]
enum Session {
    Key(String),
    Token { signer: String, expires: u64, grant: Arc<Grant> },
}

impl Sessions {
    pub fn new(secret: &str) -> Self {
        Self { secret: secret.into() }
    }

    /// `None` while authentication is off.
    pub fn seal(&self, caller: &Caller) -> Option<String> {
        let session = match caller.grant.proof {
            Proof::AuthenticationIsOff => return None,
            Proof::Key { digest } => Session::Key(self.blind(&digest)),
            Proof::Token { signer, expires } => {
                Session::Token { signer: self.blind(&signer), expires, grant: caller.grant.clone() }
            }
        };
        let key = EncodingKey::from_secret(self.secret.as_bytes()).ok()?;
        jsonwebtoken::encode(&Header::new(Algorithm::HS256), &session, &key).ok()
    }

    pub fn open(&self, cookie: &str, policy: &Policy) -> Result<Caller> {
        (self
            .grant(cookie, policy)
            .and_then(|grant| policy.renew(&Caller { grant, is_session: true })))
        .ok_or_else(|| unauthorized("The session has ended. Sign in again."))
    }

    fn grant(&self, cookie: &str, policy: &Policy) -> Option<Arc<Grant>> {
        let mut validation = Validation::new(Algorithm::HS256);
        validation.required_spec_claims.clear();
        let key = DecodingKey::from_secret(self.secret.as_bytes()).ok()?;
        match jsonwebtoken::decode(cookie, &key, &validation).ok()?.claims {
            Session::Key(blinded) => policy
                .keys()
                .find(|(digest, _)| self.blind(digest) == blinded)
                .map(|key| key.1.clone()),
            Session::Token { signer, expires, grant } => {
                let signer = policy.signers().find(|known| self.blind(known) == signer)?;
                Some(Arc::new(Grant {
                    proof: Proof::Token { signer, expires },
                    ..Arc::into_inner(grant)?
                }))
            }
        }
    }

    fn blind(&self, digest: &[u8; 32]) -> String {
        hex::encode(&Sha256::new_with_prefix(&self.secret).chain_update(digest).finalize()[..16])
    }
}
