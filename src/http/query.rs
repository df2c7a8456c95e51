//! Query parameters, and the headers that stand in for them.

use std::fmt::Display;
use std::str::FromStr;

use actix_web::HttpRequest;
use actix_web::http::header;
use actix_web_lab::extract::Query as Extracted;
use graphfeed_actors::Markers;
use percent_encoding::percent_decode_str;

use super::transport::headers::text_header;
use crate::limits;
use crate::problem::{Problem, Result};

const DEFAULT_PAGE_EVENTS: usize = 1000;

pub struct Query<'a> {
    request: &'a HttpRequest,
    pairs: Vec<(String, String)>,
}

impl<'a> Query<'a> {
    pub fn of(request: &'a HttpRequest) -> Result<Self> {
        let text = request.query_string();
        // Decoding would replace the bytes, and the filter would then silently match nothing.
        if percent_decode_str(text).decode_utf8().is_err() {
            return Err(Problem::invalid("The query is not percent-encoded UTF-8."));
        }
        let Extracted(pairs) =
            Extracted::from_query(text).map_err(|error| Problem::invalid(error.to_string()))?;
        Ok(Self { request, pairs })
    }

    pub fn pairs(&self) -> impl Iterator<Item = (&str, &str)> {
        self.pairs.iter().map(|(name, value)| (name.as_str(), value.as_str()))
    }

    /// The name's letter case doesn't matter, and an empty value counts as none.
    pub fn text(&self, name: &str) -> Result<Option<&str>> {
        let mut values = (self.pairs())
            .filter(|(given, value)| given.eq_ignore_ascii_case(name) && !value.is_empty())
            .map(|(_, value)| value);
        let first = values.next();
        if values.any(|other| Some(other) != first) {
            return Err(Problem::invalid(format!(
                "`{name}` is given twice, with different values."
            )));
        }
        Ok(first)
    }

    /// `expected` completes "it must be".
    pub fn parse<T: FromStr>(&self, name: &str, expected: &str) -> Result<Option<T>> {
        let parse = |text: &str| {
            (text.to_ascii_lowercase().parse()).map_err(|_| {
                Problem::invalid(format!("`{name}` is {text:?}, but it must be {expected}."))
            })
        };
        self.text(name)?.map(parse).transpose()
    }

    pub fn limit(&self) -> Result<usize> {
        Ok(page_size(self.parse("limit", "a whole number above 0")?))
    }

    pub fn markers(&self) -> Result<Markers> {
        let is_named = self
            .parse("progress", "true or false")?
            .unwrap_or_else(|| is_event_source(self.request));
        Ok(if is_named { Markers::Named } else { Markers::Plain })
    }

    /// The cursor in the parameter `name` or in `Last-Event-ID`. A library for event streams
    /// keeps its first URL when it reconnects, so for it the header wins.
    pub fn cursor<T: FromStr<Err: Display>>(&self, name: &str) -> Result<Option<T>> {
        let invalid = |detail| Problem::new(400, "Invalid since position", detail);
        let in_query =
            self.text(name).map_err(|problem| invalid(problem.detail))?.map(|text| (name, text));
        let in_header = text_header(self.request, "last-event-id").filter(|text| !text.is_empty());
        let in_header = in_header.map(|text| ("Last-Event-ID", text));
        let chosen = if accepts_event_stream(self.request) {
            in_header.or(in_query)
        } else {
            in_query.or(in_header)
        };
        let parse = |(source, text): (&str, &str)| {
            text.parse().map_err(|cause| {
                invalid(format!("`{source}`: {cause}. Pass back an `id:` as it was."))
            })
        };
        chosen.map(parse).transpose()
    }
}

pub fn is_event_source(request: &HttpRequest) -> bool {
    accepts_event_stream(request) && header_has(request, header::CACHE_CONTROL, "no-cache")
}

fn accepts_event_stream(request: &HttpRequest) -> bool {
    header_has(request, header::ACCEPT, "text/event-stream")
}

/// A list may be spread over several lines of the same header.
fn header_has(request: &HttpRequest, name: header::HeaderName, token: &str) -> bool {
    let mut lines = request.headers().get_all(name).filter_map(|line| line.to_str().ok());
    lines.any(|list| list.to_ascii_lowercase().contains(token))
}

/// A page may always be shorter than was asked, so asking for more is no error.
pub fn page_size(wanted: Option<std::num::NonZeroUsize>) -> usize {
    wanted.map_or(DEFAULT_PAGE_EVENTS, |wanted| wanted.get().min(limits::PAGE_EVENTS))
}
