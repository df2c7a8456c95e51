//! Whatever the order of commits, reads, stalls and departures, no subscriber loses an event
//! silently. All runs on one thread, so a failing case repeats exactly.

use futures_util::{FutureExt, StreamExt};
use graphfeed_actors::graph::{Change, ElementId, GraphFeed, GraphFilter, GraphTopic};
use graphfeed_actors::{Options, Request, Settings, Subscription};
use proptest::prelude::*;
use serde_json::Value;

const LABELS: [&str; 2] = ["a", "b"];

#[derive(Clone, Debug)]
enum Action {
    Publish(Vec<usize>),
    /// With the label to ask for, if any.
    Subscribe(Option<usize>),
    Read(usize),
    Leave(usize),
    LetActorsRun,
}

struct Reader {
    stream: Subscription<GraphTopic>,
    label: Option<usize>,
    /// It has been told of everything up to here.
    position: usize,
}

impl Reader {
    /// `published` has the label of each event.
    fn read(&mut self, published: &[usize]) {
        while let Some(frames) = self.stream.next().now_or_never() {
            for frame in str::from_utf8(&frames.expect("the stream stays open"))
                .unwrap()
                .split_terminator("\n\n")
            {
                let seq: usize =
                    frame.lines().next().unwrap().rsplit(':').next().unwrap().parse().unwrap();
                let event: Option<Value> =
                    frame.split_once("data: ").map(|(_, data)| serde_json::from_str(data).unwrap());
                assert!(seq >= self.position);
                let wanted = (self.position + 1..=seq).filter(|seq| self.wants(published[seq - 1]));
                match event {
                    Some(event) if event["reason"] == "overflow" => {}
                    Some(_) => assert_eq!(Vec::from_iter(wanted), [seq]),
                    None => assert_eq!(wanted.count(), 0, "a marker passed an event"),
                }
                self.position = seq;
            }
        }
    }

    fn wants(&self, label: usize) -> bool {
        self.label.is_none_or(|wanted| wanted == label)
    }
}

async fn play(actions: Vec<Action>) {
    let settings = Settings {
        buffer_size: 8,
        subscriber_queue_size: 2,
        max_subscribers: 1000,
        ..Settings::default()
    };
    let feed = GraphFeed::start(Options { settings, ..Options::default() });
    let (mut readers, mut published) = (Vec::<Reader>::new(), Vec::new());
    for action in actions {
        match action {
            Action::Publish(labels) => {
                let event = |label: &usize| Change::VertexCreated {
                    id: ElementId(0),
                    label: Some(LABELS[*label].into()),
                };
                feed.publish(labels.iter().map(event));
                published.extend(labels);
            }
            Action::Subscribe(label) => {
                let filter =
                    GraphFilter::from_query(label.map(|label| ("labels", LABELS[label]))).unwrap();
                let stream =
                    feed.subscribe(Request { filter, ..Request::default() }).await.unwrap();
                readers.push(Reader { stream, label, position: published.len() });
            }
            Action::Read(index) if index < readers.len() => readers[index].read(&published),
            Action::Leave(index) if index < readers.len() => drop(readers.remove(index)),
            _ => {}
        }
        tokio::task::yield_now().await;
    }
    for _ in 0..20 {
        tokio::task::yield_now().await;
        readers.iter_mut().for_each(|reader| reader.read(&published));
    }
    for reader in readers {
        assert!(
            !published[reader.position..].iter().any(|label| reader.wants(*label)),
            "events are owed"
        );
    }
}

fn action() -> impl Strategy<Value = Action> {
    prop_oneof![
        5 => prop::collection::vec(0..LABELS.len(), 1..4).prop_map(Action::Publish),
        2 => prop::option::of(0..LABELS.len()).prop_map(Action::Subscribe),
        6 => (0..5usize).prop_map(Action::Read),
        1 => (0..5usize).prop_map(Action::Leave),
        3 => Just(Action::LetActorsRun),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 1000, failure_persistence: None, ..ProptestConfig::default() })]
    #[test]
    fn every_reader_gets_each_event_or_a_resync(actions in prop::collection::vec(action(), 0..150)) {
        actix::System::new().block_on(play(actions));
    }
}
