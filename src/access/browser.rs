//! Keeps web pages from using a visitor's browser to reach the server.

use std::net::IpAddr;

use super::Policy;
use crate::problem::{Problem, Result};

/// What a request's headers say about where it comes from.
pub struct Visit<'a> {
    pub host: Option<&'a str>,
    pub origin: Option<&'a str>,
    /// `Sec-Fetch-Site` and `Sec-Fetch-Mode`, which a page can't set.
    pub fetch_site: Option<&'a str>,
    pub fetch_mode: Option<&'a str>,
    pub is_read: bool,
    pub is_on_loopback: bool,
}

impl Visit<'_> {
    fn is_cross_origin(&self) -> bool {
        match (self.fetch_site, self.origin) {
            (Some(site), _) => !matches!(site, "same-origin" | "none"),
            (None, Some(origin)) => origin.split_once("://").map(|(_, host)| host) != self.host,
            (None, None) => false,
        }
    }
}

impl Policy {
    /// With no credential to stop it, a page could write by a plain form, read by pointing its
    /// own host name at this address, or use up the subscriber slots.
    pub fn check_visit(&self, visit: &Visit) -> Result<()> {
        if self.is_on {
            return Ok(());
        }
        if let Some(host) =
            visit.host.filter(|host| visit.is_on_loopback && !self.allows_host(host))
        {
            return Err(Problem::forbidden(format!(
                "The host {host:?} is not local. Add it to Security.AllowedHosts, or set a key."
            )));
        }
        let is_embedded = visit.fetch_mode.is_some_and(|mode| mode != "navigate");
        if visit.is_cross_origin()
            && (!visit.is_read || is_embedded)
            && !visit.origin.is_some_and(|origin| self.allows_origin(origin))
        {
            return Err(Problem::forbidden(
                "A page of another origin made this request. Add it to Security.AllowedCorsOrigins.",
            ));
        }
        Ok(())
    }

    /// A browser also sends the cookie from other origins of the same site. So an origin must be
    /// listed by name: if `*` counted, every page of the site could read with the cookie.
    pub fn accepts_cookie(&self, visit: &Visit) -> bool {
        !visit.is_cross_origin() || visit.origin.is_some_and(|origin| self.lists_origin(origin))
    }

    pub fn allows_origin(&self, origin: &str) -> bool {
        self.lists_origin(origin) || self.lists_origin("*")
    }

    fn lists_origin(&self, origin: &str) -> bool {
        let mut listed = self.security.allowed_cors_origins.iter();
        listed.any(|allowed| allowed.trim_end_matches('/').eq_ignore_ascii_case(origin))
    }

    fn allows_host(&self, authority: &str) -> bool {
        let host = match authority.rsplit_once(':') {
            Some((host, port)) if !port.ends_with(']') => host,
            _ => authority,
        };
        let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
        let is_listed = |allowed: &String| {
            [host, authority, "*"].iter().any(|name| allowed.eq_ignore_ascii_case(name))
        };
        address.is_ok_and(|address| address.is_loopback())
            || host.rsplit('.').next().is_some_and(|top| top.eq_ignore_ascii_case("localhost"))
            || self.security.allowed_hosts.iter().any(is_listed)
    }
}
