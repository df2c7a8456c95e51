//! Namespaces that last for one run.

use std::cell::RefCell;

use anyhow::{Context, Result};
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::{Connection, Endpoint, Refusal};

/// Creates namespaces and remembers them, so that none is left behind.
pub struct Scratch {
    /// Has a random part, so the names are nobody else's.
    prefix: String,
    created: RefCell<Vec<String>>,
}

impl Scratch {
    pub fn new(prefix: &str) -> Self {
        Self { prefix: format!("{prefix}-{:08x}", fastrand::u32(..)), created: RefCell::default() }
    }

    /// Creates a namespace with these settings, and returns its path.
    pub async fn create(
        &self,
        endpoint: &Endpoint,
        connection: &mut Connection<'_>,
        settings: &Value,
    ) -> Result<String> {
        let name = format!("{}-{}", self.prefix, self.created.borrow().len());
        let request = endpoint.json("PUT", &path(&name), &settings.to_string());
        connection
            .call(&request)
            .await
            .with_context(|| format!("can't create namespace {name}"))?;
        self.created.borrow_mut().push(name.clone());
        Ok(path(&name))
    }

    /// Drops every namespace that was created.
    pub async fn remove(&self, endpoint: &Endpoint) -> Result<()> {
        let mut connection = Connection::new(endpoint);
        for name in self.created.take() {
            match connection.call(&endpoint.json("DELETE", &path(&name), "")).await {
                Err(error) if !error.downcast_ref().is_some_and(Refusal::is_gone) => {
                    return Err(error.context(format!(
                        "the namespaces {}-* may be left over; drop each with DELETE /ns/{{name}}",
                        self.prefix
                    )));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

fn path(name: &str) -> String {
    const ESCAPED: &percent_encoding::AsciiSet = &NON_ALPHANUMERIC.remove(b'-');
    format!("/ns/{}", utf8_percent_encode(name, ESCAPED))
}
