//! A view's client, which does no more than an `EventSource` with the documented `onmessage`. It
//! stalls, gets cut at any byte, and reconnects to any node.

use std::ops::Range;
use std::time::Instant;

use fastrand::Rng;

use super::graph::{Graph, entries};
use super::queries::Query;
use crate::robustness::reader::Feed;
use crate::robustness::run::Run;
use crate::robustness::tally::Happening;
use crate::support::*;

/// The other tenant has no views, which would keep its graph in memory.
pub const VIEWED: Feed = Feed::Slot(0);

#[derive(Default)]
pub struct ViewReader {
    pub copy: Graph,
    last_event_id: Option<String>,
    is_inside_update: bool,
    pub connections: Vec<ViewConnection>,
    /// The server's last answer to the query, and when it came.
    goal: Option<(Graph, Instant)>,
}

pub struct ViewConnection {
    pub name: &'static str,
    /// From before the request until after the 200.
    pub opening: Range<Instant>,
    /// The seq of each complete update, and the copy after it.
    pub updates: Vec<(u64, Graph)>,
}

impl ViewReader {
    pub fn follow(run: &Run, query: &Query, mut rng: Rng) -> Self {
        let _guard = run.abandon_on_panic();
        let (mut reader, mut node) = (Self::default(), &run.nodes[0]);
        while !reader.is_done(run, query) {
            // Only the node that sent an id can resume from it, so it often stays with that one.
            if rng.bool() {
                node = rng.choice(&run.nodes).unwrap();
            }
            reader.connect(run, node, query, &mut rng);
            run.pause(&mut rng, 100);
        }
        reader
    }

    fn connect(&mut self, run: &Run, node: &Api, query: &Query, rng: &mut Rng) {
        let (name, start) = (VIEWED.name(run).unwrap(), Instant::now());
        let api = node.ns(name).event_source();
        let api = self.last_event_id.iter().fold(api, |api, id| api.header("Last-Event-ID", id));
        let Ok(mut stream) = Stream::open(&api, &query.path()) else { return };
        let (opening, mut updates) = (start..Instant::now(), Vec::new());
        if run.is_writing() {
            let most = 1 << rng.u32(6..24);
            stream.cut_after(rng.usize(0..most));
        }
        let mut is_first = true;
        while !self.is_done(run, query)
            && let Some(frame) = stream.try_frame()
        {
            run.check_deadline();
            self.last_event_id = frame.id.or(self.last_event_id.take());
            if let (None, Some(data)) = (frame.event, frame.data) {
                let message: Value = serde_json::from_str(&data).unwrap();
                self.count(run, &message, std::mem::take(&mut is_first));
                let seq = seq(&message);
                self.on_message(message);
                updates.extend((!self.is_inside_update).then(|| (seq, self.copy.clone())));
            }
            if run.is_writing() && rng.u32(0..50) == 0 {
                run.pause(rng, 1000);
            }
            // Few random cuts fall between frames, so some are aimed there.
            let odds = if self.is_inside_update { 3 } else { 8 };
            let is_cut = run.is_writing() && rng.u32(0..odds) == 0;
            // If another tenant took the name just as it connected, no later rename may end this.
            if is_cut || (!run.is_writing() && VIEWED.name(run) != Some(name)) {
                break;
            }
        }
        self.connections.push(ViewConnection { name, opening, updates });
    }

    fn on_message(&mut self, mut message: Value) {
        if message["reset"] == true {
            self.copy.clear();
        }
        for id in message["remove"].as_array().unwrap() {
            self.copy.remove(&id.as_u64().unwrap());
        }
        self.copy.extend(entries(message["put"].take()));
        self.is_inside_update = message["more"] == true;
    }

    /// Tallies what a message shows, before it is applied.
    fn count(&self, run: &Run, message: &Value, is_first: bool) {
        run.tally.add(match (is_first, message["reset"] == true) {
            (true, _) if self.is_inside_update => Happening::ViewResumedInsideUpdate,
            (true, true) => Happening::ViewOpenedWithReset,
            (true, false) => Happening::ViewResumedWithoutReset,
            (false, true) => Happening::ViewResetWhileOpen,
            (false, false) => Happening::ViewChanged,
        });
    }

    /// The last write needn't change the view, so no frame marks the end. The reader stops when it
    /// has what the server answers to its query, or gives up, and the checks judge its copy.
    fn is_done(&mut self, run: &Run, query: &Query) -> bool {
        if run.end_of(VIEWED).is_none() {
            return false;
        }
        let (goal, since) = self.goal.get_or_insert_with(|| {
            let api = run.nodes[0].ns(VIEWED.name(run).unwrap());
            let mut answer = api.post("/query", json!({ "query": query.text })).expect(200).json();
            let lists = ["vertices", "edges"].map(|list| answer[list].take());
            (lists.into_iter().flat_map(entries).collect(), Instant::now())
        });
        self.copy == *goal || since.elapsed() > PATIENCE
    }
}
