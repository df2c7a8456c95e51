//! The headers that make a request conditional, or safe to repeat.

use actix_web::HttpRequest;
use actix_web::http::header::{self, HeaderName};
use graphfeed_actors::Since;
use graphfeed_actors::graph::Text;
use sha2::{Digest as _, Sha256};

use super::query::Query;
use crate::graph::Digest;
use crate::limits;
use crate::namespaces::commit::Idempotency;
use crate::problem::{Problem, Result};

const IDEMPOTENCY_KEY: HeaderName = HeaderName::from_static("idempotency-key");
const IF_IDS_FROM: HeaderName = HeaderName::from_static("if-ids-from");

/// Ignoring it would let a client believe that its write was conditional.
pub fn refuse_if_match(request: &HttpRequest) -> Result<()> {
    if !request.headers().contains_key(header::IF_MATCH) {
        return Ok(());
    }
    let detail = "graphfeed gives out no entity tags, so If-Match can't hold. For a conditional \
                  write, use `expect` in POST /transaction.";
    Err(Problem::new(412, "Precondition failed", detail))
}

pub fn ids_from(request: &HttpRequest) -> Result<Option<Since>> {
    let parse = |bytes| {
        let invalid =
            |cause| Problem::invalid(format!("If-Ids-From: {cause}. Pass a Feed-Cursor."));
        String::from_utf8_lossy(bytes).parse().map_err(invalid)
    };
    only_value(request, IF_IDS_FROM)?.map(parse).transpose()
}

/// Begins the digest of a write that has an idempotency key. Its body is yet to be added.
///
/// `path` is the route's, so that a retry may use another name of the namespace. Query parameters
/// that the route doesn't take, such as cache busters, don't count.
pub fn begin_digest<'a>(
    request: &HttpRequest,
    path: &str,
    path_values: impl Iterator<Item = &'a Text>,
    parameters: impl Iterator<Item = &'static str>,
) -> Result<Option<Box<Sha256>>> {
    let Some(key) = idempotency_key(request)? else { return Ok(None) };
    let (mut digest, query) = (Sha256::new(), Query::of(request)?);
    let mut add = |part: &[u8]| {
        digest.update((part.len() as u64).to_le_bytes());
        digest.update(part);
    };
    [key, request.method().as_str().as_bytes(), path.as_bytes()].into_iter().for_each(&mut add);
    path_values.for_each(|value| add(value.as_bytes()));
    for name in parameters {
        add(query.text(name)?.unwrap_or_default().as_bytes());
    }
    Ok(Some(digest.into()))
}

/// `digest` is what [`begin_digest`] gave, with the body added.
pub fn idempotency(
    request: &HttpRequest,
    credential: Option<&Text>,
    digest: &Sha256,
) -> Result<Option<Idempotency>> {
    let of_key = |key| {
        // A header can't hold a line end, so no two pairs give the same bytes.
        let own = Sha256::new_with_prefix(key)
            .chain_update("\n")
            .chain_update(credential.map_or("", Text::as_str));
        Idempotency { key: finish(own), request: finish(digest.clone()) }
    };
    Ok(idempotency_key(request)?.map(of_key))
}

fn idempotency_key(request: &HttpRequest) -> Result<Option<&[u8]>> {
    match only_value(request, IDEMPOTENCY_KEY)? {
        Some(key) if !(1..=limits::IDEMPOTENCY_KEY_BYTES).contains(&key.len()) => {
            Err(Problem::invalid("An Idempotency-Key has 1 to 1,024 bytes."))
        }
        key => Ok(key),
    }
}

fn only_value(request: &HttpRequest, name: HeaderName) -> Result<Option<&[u8]>> {
    let mut values = request.headers().get_all(&name).map(|value| value.as_bytes());
    let first = values.next();
    match values.any(|other| Some(other) != first) {
        true => Err(Problem::invalid(format!(
            "The header {name} is given twice, with different values."
        ))),
        false => Ok(first),
    }
}

fn finish(digest: Sha256) -> Digest {
    *digest.finalize().first_chunk().expect("SHA-256 has 32 bytes")
}
