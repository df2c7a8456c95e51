//! Sending one request.

use reqwest::{RequestBuilder, Response};

use super::error::{Error, Refusal};

/// Returns the response if its status is 2xx, and otherwise the server's [`Refusal`].
pub async fn send(request: RequestBuilder) -> Result<Response, Error> {
    let response = request.send().await?;
    if response.status().is_success() {
        Ok(response)
    } else {
        Err(Refusal::of(response).await.into())
    }
}
