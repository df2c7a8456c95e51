//! Live views, and queries that are answered once. The unit tests in `src/views` hold the query
//! language against a naive evaluator.

mod access;
mod closing;
mod limits;
mod queries;
mod resuming;
mod updates;

use std::collections::BTreeMap;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};

use crate::support::*;

const PEOPLE: &str = "MATCH (p:person) RETURN p";

type Elements = BTreeMap<i64, Value>;

/// A client of a view, which keeps a copy.
struct Reader {
    stream: Stream,
    copy: Elements,
}

fn path_of(query: &str) -> String {
    format!("/view?query={}", utf8_percent_encode(query, NON_ALPHANUMERIC))
}

fn by_id<'a>(elements: impl IntoIterator<Item = &'a Value>) -> Elements {
    elements.into_iter().map(|element| (element["id"].as_i64().unwrap(), element.clone())).collect()
}

/// What `POST /query` answers.
#[track_caller]
fn result_of(api: &Api, query: &str) -> Elements {
    let answer = api.post("/query", json!({ "query": query })).expect(200).json();
    by_id(["vertices", "edges"].iter().flat_map(|list| answer[list].as_array().unwrap()))
}

fn ids(list: &Value) -> Vec<i64> {
    list.as_array().unwrap().iter().map(|it| it.get("id").unwrap_or(it).as_i64().unwrap()).collect()
}

/// Makes people with a text of this length each.
fn add_people(api: &Api, count: usize, bytes: usize) {
    let person = json!({ "label": "person", "properties": { "bio": "x".repeat(bytes) } });
    api.put("/vertices", json!(vec![person; count])).expect(200);
}

impl Reader {
    /// It has read nothing yet.
    #[track_caller]
    fn at(api: &Api, path: &str) -> Self {
        Self { stream: api.stream(path), copy: Elements::new() }
    }

    /// It has read the first update.
    #[track_caller]
    fn open(api: &Api, query: &str) -> Self {
        let mut reader = Self::at(api, &path_of(query));
        assert_eq!(reader.update()[0]["reset"], true);
        reader
    }

    /// Reconnects as an EventSource does.
    #[track_caller]
    fn resume(self, api: &Api, query: &str) -> Self {
        let api = api.event_source().header("Last-Event-ID", self.stream.last_id.as_ref().unwrap());
        Self { stream: api.stream(&path_of(query)), copy: self.copy }
    }

    #[track_caller]
    fn frame(&mut self) -> Value {
        let frame = self.stream.event();
        if frame["reset"] == true {
            self.copy.clear();
        }
        for id in ids(&frame["remove"]) {
            assert!(self.copy.remove(&id).is_some(), "the copy has no {id} to remove");
        }
        self.copy.extend(by_id(frame["put"].as_array().unwrap()));
        frame
    }

    /// The frames of the next update.
    #[track_caller]
    fn update(&mut self) -> Vec<Value> {
        let mut frames = vec![self.frame()];
        while frames.last().unwrap()["more"] == true {
            frames.push(self.frame());
        }
        assert!(
            frames[1..].iter().all(|it| it.get("reset").is_none() && it["seq"] == frames[0]["seq"])
        );
        frames
    }

    /// What the next update removes and puts. It must be no reset.
    #[track_caller]
    fn change(&mut self) -> (Vec<i64>, Vec<i64>) {
        let frames = self.update();
        assert_eq!(frames[0].get("reset"), None);
        let all = |list| frames.iter().flat_map(|frame| ids(&frame[list])).collect();
        (all("remove"), all("put"))
    }

    /// Reads until it has the view at this seq or later, and returns how many updates that took.
    #[track_caller]
    fn reach(&mut self, wanted: u64) -> usize {
        1 + std::iter::repeat_with(|| seq(&self.update()[0]))
            .take_while(|seq| *seq < wanted)
            .count()
    }
}
