//! The forms of an answer.

use actix_web::body::MessageBody;
use actix_web::http::StatusCode;
use actix_web::http::header::{self, HeaderName, HeaderValue};
use actix_web::{HttpRequest, HttpResponse, ResponseError};
use serde::Serialize;

use crate::problem::{Problem, Result};

pub type Reply = Result<HttpResponse>;

pub const FEED_CURSOR: HeaderName = HeaderName::from_static("feed-cursor");
pub const JSON: &str = "application/json";
const RETRY_AFTER_SECONDS: u32 = 1;

pub fn done() -> Reply {
    Ok(HttpResponse::new(StatusCode::NO_CONTENT))
}

pub fn json(status: StatusCode, value: &impl Serialize) -> Reply {
    bytes(status, JSON, serde_json::to_vec(value).expect("answers serialize"))
}

pub fn ok(value: &impl Serialize) -> Reply {
    json(StatusCode::OK, value)
}

pub fn bytes(
    status: StatusCode,
    media_type: &'static str,
    body: impl MessageBody + 'static,
) -> Reply {
    let mut response = HttpResponse::with_body(status, body).map_into_boxed_body();
    response.headers_mut().insert(header::CONTENT_TYPE, HeaderValue::from_static(media_type));
    Ok(response)
}

/// HTTP/1.0, which nginx speaks by default, has no chunks: the body ends with the connection.
pub fn for_version(request: &HttpRequest, mut response: HttpResponse) -> HttpResponse {
    if request.version() < actix_web::http::Version::HTTP_11 {
        response.head_mut().no_chunking(true);
        response.head_mut().set_connection_type(actix_web::http::ConnectionType::Close);
    }
    response
}

impl ResponseError for Problem {
    fn status_code(&self) -> StatusCode {
        StatusCode::from_u16(self.status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR)
    }

    fn error_response(&self) -> HttpResponse {
        let mut response = HttpResponse::build(self.status_code());
        if self.is_passing {
            response.insert_header((header::RETRY_AFTER, RETRY_AFTER_SECONDS));
        }
        if self.status_code() == StatusCode::UNAUTHORIZED {
            response.insert_header((header::WWW_AUTHENTICATE, "Bearer"));
        }
        response.content_type("application/problem+json").json(self)
    }
}
