//! The session cookie, for a native EventSource, which can't set a header.

use actix_web::HttpRequest;
use actix_web::cookie::{Cookie, SameSite};

const NAME: &str = "graphfeed_session";

pub fn session_of(request: &HttpRequest) -> Option<String> {
    request.cookie(NAME).map(|cookie| cookie.value().to_owned())
}

pub fn for_session(request: &HttpRequest, value: String) -> Cookie<'static> {
    let is_https = request.connection_info().scheme() == "https";
    Cookie::build(NAME, value)
        .path("/")
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(is_https)
        .finish()
}
