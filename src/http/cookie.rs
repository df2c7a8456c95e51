//! The session cookies, for a native EventSource, which can't set a header.

use actix_web::HttpRequest;
use actix_web::cookie::{Cookie, SameSite};

/// Where a browser sends a cookie.
#[derive(Clone, Copy, PartialEq)]
pub enum Reach {
    Server,
    Namespace,
}

impl Reach {
    fn cookie_name(self) -> &'static str {
        match self {
            Self::Server => "graphfeed_session",
            Self::Namespace => "graphfeed_namespace_session",
        }
    }
}

pub fn session_of(request: &HttpRequest, reach: Reach) -> Option<String> {
    request.cookie(reach.cookie_name()).map(|cookie| cookie.value().to_owned())
}

/// A namespace's own comes first.
pub fn sessions_of(request: &HttpRequest) -> impl Iterator<Item = String> {
    [Reach::Namespace, Reach::Server].into_iter().filter_map(|reach| session_of(request, reach))
}

pub fn for_session(request: &HttpRequest, reach: Reach, value: String) -> Cookie<'static> {
    let is_https = request.connection_info().scheme() == "https";
    let cookie = Cookie::build(reach.cookie_name(), value)
        .http_only(true)
        .same_site(SameSite::Strict)
        .secure(is_https);
    // With no path, a browser takes that of the request up to its last slash. That is the
    // namespace's, with any prefix that a proxy has removed.
    if reach == Reach::Server { cookie.path("/") } else { cookie }.finish()
}
