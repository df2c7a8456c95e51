//! The requests that the server itself makes: to peers, and for token keys.

use std::sync::OnceLock;
use std::time::Duration;

use anyhow::{Result, ensure};
use reqwest::{Client, RequestBuilder, Url};

use crate::limits;

/// Common firewalls block a request that has none.
pub const USER_AGENT: &str = concat!("graphfeed/", env!("CARGO_PKG_VERSION"));

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
const TIMEOUT: Duration = Duration::from_secs(30);

pub fn client() -> Result<Client> {
    // Building one reads the system's certificates, which most servers never need.
    static CLIENT: OnceLock<Client> = OnceLock::new();
    if let Some(client) = CLIENT.get() {
        return Ok(client.clone());
    }
    // A pooled connection would be tied to the worker that made it.
    let builder = Client::builder().user_agent(USER_AGENT).pool_max_idle_per_host(0);
    let client = builder.connect_timeout(CONNECT_TIMEOUT).timeout(TIMEOUT).build()?;
    Ok(CLIENT.get_or_init(|| client).clone())
}

/// The body of a successful answer, if it is no larger than a request may be.
pub async fn text(request: RequestBuilder) -> Result<String> {
    let mut response = request.send().await.map_err(reqwest::Error::without_url)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await? {
        body.extend_from_slice(&chunk);
        ensure!(body.len() <= limits::BODY_BYTES, "the answer is larger than 32 MiB");
    }
    let (status, text) = (response.status(), String::from_utf8(body)?);
    ensure!(status.is_success(), "{status}: {}", &text[..text.floor_char_boundary(300)]);
    Ok(text)
}

/// For the log.
pub fn without_password(url: &str) -> String {
    let Ok(mut url) = Url::parse(url) else { return String::new() };
    let _ = url.set_password(None);
    url.into()
}
