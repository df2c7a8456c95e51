//! JSON Web Tokens.

use jsonwebtoken::errors::ErrorKind;
use jsonwebtoken::jwk::{
    AlgorithmParameters, EllipticCurve, Jwk, JwkSet, KeyOperations, PublicKeyUse,
};
use jsonwebtoken::{Algorithm, AlgorithmFamily, DecodingKey, Validation};
use serde::Deserialize;
use serde_json::value::RawValue;
use sha2::{Digest, Sha256};

use super::caller::Grant;
use super::claims;
use crate::config::Security;

/// Why a key or token was not accepted.
pub(super) struct Refusal {
    pub detail: String,
    /// The token may be signed with a key that was published since the last fetch.
    pub may_need_new_keys: bool,
}

/// The keys that tokens may be signed with.
pub struct Signers(Vec<Signer>);

struct Signer {
    /// The key's publisher decides these, so that a token can't pick a weaker algorithm for it.
    algorithms: Vec<Algorithm>,
    key_id: Option<String>,
    key: DecodingKey,
    /// A digest of the key, the issuer, the audience and the places of the claims. If any of those
    /// changes, what this signer has verified so far stops being valid.
    fingerprint: [u8; 32],
}

impl Signers {
    pub fn new(security: &Security, key_set: Option<&JwkSet>) -> Self {
        let signer = |algorithms, key_id, key, material: &str| {
            let Security { jwt_issuer, jwt_audience, claims, .. } = security;
            let bound = serde_json::json!([material, jwt_issuer, jwt_audience, claims]);
            Signer {
                algorithms,
                key_id,
                key,
                fingerprint: Sha256::digest(bound.to_string()).into(),
            }
        };
        let shared = security.jwt_secret.iter().filter_map(|secret| {
            let key = DecodingKey::from_secret(secret.reveal().as_bytes()).ok()?;
            Some(signer(vec![Algorithm::HS256], None, key, secret.reveal()))
        });
        let published = key_set.iter().flat_map(|set| &set.keys).filter_map(|jwk| {
            let algorithms = Some(algorithms_of(jwk)).filter(|all| !all.is_empty())?;
            let (key, material) =
                (DecodingKey::from_jwk(jwk).ok()?, serde_json::json!(jwk.algorithm));
            Some(signer(algorithms, jwk.common.key_id.clone(), key, &material.to_string()))
        });
        Self(shared.chain(published).collect())
    }

    pub fn fingerprints(&self) -> impl Iterator<Item = [u8; 32]> {
        self.0.iter().map(|signer| signer.fingerprint)
    }

    /// Checks everything but the expiry. The grant carries that, and `Policy::renew` checks it.
    pub(super) fn verify(&self, token: &str, security: &Security) -> Result<Grant, Refusal> {
        let refuse = |detail: &str| Refusal { detail: detail.into(), may_need_new_keys: false };
        let header =
            jsonwebtoken::decode_header(token).map_err(|_| refuse("The key is not valid."))?;
        let validation = validation(header.alg, security);
        let fits = |signer: &&Signer| {
            signer.algorithms.contains(&header.alg)
                && (signer.key_id.is_none() || header.kid.is_none() || signer.key_id == header.kid)
        };
        for signer in self.0.iter().filter(fits) {
            let grant = match jsonwebtoken::decode::<Box<RawValue>>(token, &signer.key, &validation)
            {
                Ok(token) => claims::grant(token.claims.get(), security, signer.fingerprint),
                Err(error) if *error.kind() == ErrorKind::InvalidSignature => continue,
                Err(error) => Err(error.to_string()),
            };
            return grant.map_err(|cause| refuse(&format!("The token is not valid: {cause}.")));
        }
        let is_published = header.alg.family() != AlgorithmFamily::Hmac;
        let may_need_new_keys = is_published && security.jwks_url.is_some();
        let detail = format!("The token isn't signed with a known key for {:?}.", header.alg);
        Err(Refusal { may_need_new_keys, ..refuse(&detail) })
    }
}

/// The key's own `alg`, or without one, all that fit its type and curve.
fn algorithms_of(jwk: &Jwk) -> Vec<Algorithm> {
    use Algorithm::*;
    let Jwk { common, algorithm: parameters } = jwk;
    let verifies = common.public_key_use.as_ref().is_none_or(|it| *it == PublicKeyUse::Signature)
        && common.key_operations.as_ref().is_none_or(|all| all.contains(&KeyOperations::Verify));
    let fitting: &[Algorithm] = match parameters {
        _ if !verifies => &[],
        AlgorithmParameters::RSA(_) => &[RS256, RS384, RS512, PS256, PS384, PS512],
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P256 => &[ES256],
        AlgorithmParameters::EllipticCurve(key) if key.curve == EllipticCurve::P384 => &[ES384],
        AlgorithmParameters::OctetKeyPair(key) if key.curve == EllipticCurve::Ed25519 => &[EdDSA],
        // A shared secret is refused too, since whoever can read the set could sign with it.
        _ => &[],
    };
    let is_own = |it: &Algorithm| common.key_algorithm.is_none_or(|own| own == (*it).into());
    fitting.iter().copied().filter(is_own).collect()
}

fn validation(algorithm: Algorithm, security: &Security) -> Validation {
    let mut validation = Validation::new(algorithm);
    // The default leeway stays for `nbf`, since the issuer's clock may be a little ahead.
    (validation.validate_exp, validation.validate_nbf) = (false, true);
    let audience = security.jwt_audience.as_ref().filter(|_| security.claims.audience.is_none());
    validation.validate_aud = audience.is_some();
    if let Some(issuer) = &security.jwt_issuer {
        validation.set_issuer(&[issuer]);
        validation.required_spec_claims.insert("iss".into());
    }
    if let Some(audience) = audience {
        validation.set_audience(&[audience]);
        validation.required_spec_claims.insert("aud".into());
    }
    validation
}

/// Skips the keys that it can't read, so that one of a new kind doesn't make the rest unusable.
pub fn parse_key_set(text: &str) -> anyhow::Result<JwkSet> {
    #[derive(Deserialize)]
    struct AnyKeys {
        keys: Vec<serde_json::Value>,
    }

    let keys = serde_json::from_str::<AnyKeys>(text)?.keys.into_iter();
    Ok(JwkSet { keys: keys.filter_map(|key| serde_json::from_value::<Jwk>(key).ok()).collect() })
}
