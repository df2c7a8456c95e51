//! A server's address, and the requests sent to it.

use std::net::SocketAddr;

use anyhow::{Context, Result, ensure};
use reqwest::Url;
use reqwest::header::HeaderValue;

use crate::fetch::USER_AGENT;

/// Where a server listens, and what each request to it starts with.
#[derive(Clone)]
pub struct Endpoint {
    pub(super) addresses: Vec<SocketAddr>,
    /// The host and port, as they were given.
    pub(super) authority: String,
    base_path: String,
    common_headers: String,
}

/// The bytes of one HTTP/1.1 request.
pub struct Request(pub(super) Vec<u8>);

impl Endpoint {
    /// Resolves the URL's host, once for all connections.
    pub fn new(url: &Url, api_key: Option<&str>) -> Result<Self> {
        ensure!(
            url.scheme() == "http",
            "the load is sent as plain HTTP, not {}; use the server's own http:// address",
            url.scheme()
        );
        let host = url.host_str().unwrap_or_default();
        let addresses = url
            .socket_addrs(|| None)
            .with_context(|| format!("can't resolve {host}; check the URL"))?;
        let authority = url.port().map_or_else(|| host.to_owned(), |port| format!("{host}:{port}"));
        let mut common_headers = format!("Host: {authority}\r\nUser-Agent: {USER_AGENT}\r\n");
        if let Some(key) = api_key {
            HeaderValue::from_str(key).context("the API key has a control character; remove it")?;
            common_headers += &format!("X-Api-Key: {key}\r\n");
        }
        let base_path = url.path().trim_end_matches('/').to_owned();
        Ok(Self { addresses, authority, base_path, common_headers })
    }

    /// A request for Server-Sent Events. The path must be percent-encoded already.
    pub fn event_stream(&self, path: &str) -> Request {
        self.request("GET", path, "Accept: text/event-stream\r\n", "")
    }

    /// A request with a JSON body, which may be empty.
    pub fn json(&self, method: &str, path: &str, body: &str) -> Request {
        let length = body.len();
        let headers = format!("Content-Type: application/json\r\nContent-Length: {length}\r\n");
        self.request(method, path, &headers, body)
    }

    fn request(&self, method: &str, path: &str, headers: &str, body: &str) -> Request {
        let Self { base_path, common_headers, .. } = self;
        let parts =
            [method, " ", base_path, path, " HTTP/1.1\r\n", common_headers, headers, "\r\n", body];
        Request(parts.concat().into_bytes())
    }
}
