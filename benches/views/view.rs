//! A view whose updates are only waited for, so that the reader isn't what is timed.

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::download::Download;
use crate::support::*;

/// Only the last frame of an update ends so. The others end with `more`.
const UPDATE_END: &str = "]}\nid: ";

pub struct View(Download);

impl View {
    /// Connects, and returns once the whole view has come.
    pub fn open(api: &Api, query: &str, params: Value) -> Self {
        let params = params.to_string();
        let [query, params] = [query, &params].map(|it| utf8_percent_encode(it, NON_ALPHANUMERIC));
        let mut view = Self(Download::start(api, &format!("/view?query={query}&params={params}")));
        view.await_update();
        view
    }

    /// No more than one update may be on its way.
    pub fn await_update(&mut self) {
        self.0.count(UPDATE_END, 1);
    }
}
