use reqwest::blocking::Client;
use reqwest::header::HeaderMap;
use serde_json::{Value, json};

use super::{PATIENCE, Stream};

/// A client of one server, with the headers and namespace that it always sends.
#[derive(Clone)]
pub struct Api {
    pub address: String,
    pub(super) prefix: String,
    pub(super) headers: Vec<(String, String)>,
    client: Client,
}

pub struct Reply {
    pub status: u16,
    pub headers: HeaderMap,
    pub text: String,
}

impl Api {
    pub fn new(port: u16) -> Self {
        Self::at(&format!("127.0.0.1:{port}"))
    }

    pub fn at(address: &str) -> Self {
        let builder = Client::builder().no_proxy().tls_certs_only([]).timeout(PATIENCE);
        let client = builder.redirect(reqwest::redirect::Policy::none()).build().unwrap();
        Self { address: address.into(), prefix: String::new(), headers: Vec::new(), client }
    }

    pub fn url(&self, path: &str) -> String {
        format!("http://{}{}{path}", self.address, self.prefix)
    }

    pub fn header(&self, name: &str, value: &str) -> Self {
        let mut api = self.clone();
        api.headers.push((name.into(), value.into()));
        api
    }

    pub fn key(&self, key: &str) -> Self {
        self.header("X-Api-Key", key)
    }

    /// With the headers that a browser's EventSource sends.
    pub fn event_source(&self) -> Self {
        self.header("Accept", "text/event-stream").header("Cache-Control", "no-cache")
    }

    pub fn ns(&self, name: &str) -> Self {
        Self { prefix: format!("/ns/{name}"), ..self.clone() }
    }

    /// Creates a namespace, and returns a client of it.
    #[track_caller]
    pub fn create_ns(&self, name: &str, body: Value) -> Self {
        self.ns(name).put("", body).expect(201);
        self.ns(name)
    }

    pub fn try_send(
        &self,
        method: &str,
        path: &str,
        body: impl Into<Vec<u8>>,
    ) -> reqwest::Result<Reply> {
        let mut request =
            self.client.request(method.parse().unwrap(), self.url(path)).body(body.into());
        for (name, value) in &self.headers {
            request = request.header(name, value);
        }
        let response = request.send()?;
        let (status, headers) = (response.status().as_u16(), response.headers().clone());
        Ok(Reply { status, headers, text: response.text()? })
    }

    #[track_caller]
    pub fn send(&self, method: &str, path: &str, body: impl Into<Vec<u8>>) -> Reply {
        self.try_send(method, path, body).unwrap()
    }

    #[track_caller]
    pub fn get(&self, path: &str) -> Reply {
        self.send("GET", path, "")
    }

    #[track_caller]
    pub fn put(&self, path: &str, body: Value) -> Reply {
        self.send("PUT", path, body.to_string())
    }

    #[track_caller]
    pub fn post(&self, path: &str, body: Value) -> Reply {
        self.send("POST", path, body.to_string())
    }

    #[track_caller]
    pub fn patch(&self, path: &str, body: Value) -> Reply {
        self.send("PATCH", path, body.to_string())
    }

    #[track_caller]
    pub fn delete(&self, path: &str) -> Reply {
        self.send("DELETE", path, "")
    }

    /// The JSON of a GET that must succeed.
    #[track_caller]
    pub fn read(&self, path: &str) -> Value {
        self.get(path).expect(200).json()
    }

    /// A POST with no body that must give 204.
    #[track_caller]
    pub fn act(&self, path: &str) -> Reply {
        self.send("POST", path, "").expect(204)
    }

    #[track_caller]
    pub fn vertex(&self, label: &str) -> i64 {
        self.put("/vertex", json!({ "label": label })).expect(201).json()["id"].as_i64().unwrap()
    }

    /// One transaction. Returns the cursor after it.
    #[track_caller]
    pub fn vertices(&self, label: &str, count: usize) -> String {
        let body = format!("[{}]", vec![json!({ "label": label }).to_string(); count].join(","));
        self.send("PUT", "/vertices", body).expect(200).cursor()
    }

    #[track_caller]
    pub fn edge(&self, source: i64, edge_type: &str, target: i64) -> i64 {
        let body =
            json!({ "sourceVertex": source, "edgePropertyId": edge_type, "targetVertex": target });
        self.put("/edge", body).expect(201).json()["id"].as_i64().unwrap()
    }

    #[track_caller]
    pub fn set(&self, id: i64, key: &str, value: Value) -> Reply {
        self.put(&format!("/graphelement/{id}/{key}"), json!({ "value": value })).expect(204)
    }

    #[track_caller]
    pub fn cursor(&self) -> String {
        self.read("/changefeed/status")["cursor"].as_str().unwrap().into()
    }

    #[track_caller]
    pub fn subscriber_count(&self) -> u64 {
        self.read("/changefeed/status")["subscriberCount"].as_u64().unwrap()
    }

    #[track_caller]
    pub fn stream(&self, path: &str) -> Stream {
        Stream::open(self, path).unwrap_or_else(|status| panic!("{path} answered {status}"))
    }

    /// The graph feed, with a query.
    #[track_caller]
    pub fn feed(&self, query: &str) -> Stream {
        self.stream(&format!("/changefeed?{query}"))
    }

    #[track_caller]
    pub fn resume_from(&self, cursor: &str) -> Stream {
        self.feed(&format!("since={cursor}"))
    }
}

impl Reply {
    #[track_caller]
    pub fn expect(self, status: u16) -> Self {
        assert_eq!(self.status, status, "{}", self.text);
        self
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.text).unwrap()
    }

    pub fn header(&self, name: &str) -> Option<&str> {
        self.headers.get(name).map(|value| value.to_str().unwrap())
    }

    #[track_caller]
    pub fn cursor(&self) -> String {
        self.header("Feed-Cursor").unwrap().into()
    }

    /// Checks that it is this problem, and that its detail holds `cause`.
    #[track_caller]
    pub fn refused(self, status: u16, title: &str, cause: &str) -> Self {
        let reply = self.expect(status);
        assert_eq!(reply.header("Content-Type"), Some("application/problem+json"));
        let problem = reply.json();
        assert_eq!((&problem["status"], &problem["title"]), (&json!(status), &json!(title)));
        assert!(problem["detail"].as_str().unwrap().contains(cause), "{problem} lacks {cause:?}");
        reply
    }

    #[track_caller]
    pub fn invalid(self, cause: &str) -> Self {
        self.refused(400, "Invalid request", cause)
    }
}
