//! What a host that embeds the engine can rely on.

use futures_util::StreamExt;
use graphfeed_actors::graph::{Change, ElementId, GraphFeed, GraphTopic, Reason};
use graphfeed_actors::{Closing, Options, Request, Seq, Settings, Subscription};
use serde_json::Value;

fn created(id: i32) -> [Change; 1] {
    [Change::VertexCreated { id: ElementId(id), label: None }]
}

async fn events_through(stream: &mut Subscription<GraphTopic>, last: Seq) -> Vec<Value> {
    let mut events: Vec<Value> = Vec::new();
    while events.last().is_none_or(|event| event["seq"] != last.0) {
        let frames = stream.next().await.unwrap();
        let lines = str::from_utf8(&frames).unwrap().lines();
        events.extend(
            lines.filter_map(|line| serde_json::from_str(line.strip_prefix("data: ")?).ok()),
        );
    }
    events
}

#[test]
fn a_full_inbox_never_blocks_and_becomes_a_resync_that_hides_no_trim() {
    actix::System::new().block_on(async {
        let feed = GraphFeed::start(Options::default());
        let mut stream = feed.subscribe(Request::default()).await.unwrap();
        // The actor shares this thread, so it takes nothing while these run.
        for id in 0..100_000 {
            feed.publish(created(id));
        }
        let trim = feed.publish([Change::Resync(Reason::Trim)]);
        let dropped = feed.publish(created(0));

        let events = events_through(&mut stream, dropped.seq).await;
        let (kept, gap) = events.split_at(events.len() - 2);
        assert!(
            kept.len() < 100_000 && kept.iter().zip(1..).all(|(event, seq)| event["seq"] == seq)
        );
        assert_eq!((&gap[0]["reason"], &gap[0]["seq"]), (&"trim".into(), &trim.seq.0.into()));
        assert_eq!(gap[1]["reason"], "overflow");

        let next = feed.publish(created(7));
        assert_eq!(events_through(&mut stream, next.seq).await[0]["id"], 7);
        let since = Some(trim.seq.minus(5).into());
        let mut resumed = feed.subscribe(Request { since, ..Request::default() }).await.unwrap();
        assert_eq!(events_through(&mut resumed, next.seq).await[..2], *gap);
    });
}

#[test]
fn publishers_on_other_threads_that_wait_for_room_lose_nothing() {
    const EACH: usize = 100_000;
    actix::System::new().block_on(async {
        let settings = Settings { subscriber_queue_size: usize::MAX, ..Settings::default() };
        let feed = GraphFeed::start(Options { settings, ..Options::default() });
        let mut stream = feed.subscribe(Request::default()).await.unwrap();
        let publisher = feed.clone();
        actix::Arbiter::new().spawn(async move {
            for id in 0..EACH {
                publisher.room().await;
                publisher.publish(created(id as i32));
            }
        });
        let events = events_through(&mut stream, Seq(EACH as u64)).await;
        assert!(
            events.len() == EACH && events.iter().zip(0..).all(|(event, id)| event["id"] == id)
        );
    });
}

#[test]
fn closing_ends_streams_after_their_events_and_refuses_new_ones() {
    actix::System::new().block_on(async {
        let feed = GraphFeed::start(Options::default());
        let stream = feed.subscribe(Request::default()).await.unwrap();
        let cursor = feed.publish(created(0));
        feed.close(Closing::DROPPED);
        let text = String::from_utf8(stream.collect::<Vec<_>>().await.concat()).unwrap();
        assert!(
            text.ends_with(&format!(
                "\"id\":0}}\n\nid: {cursor}\n\n: closed 503 Namespace dropped\n\n"
            )),
            "{text}"
        );
        assert_eq!(feed.subscribe(Request::default()).await.err(), Some(Closing::DROPPED));
    });
}

#[test]
fn dropping_the_namespace_and_shutting_down_close_streams_with_their_titles() {
    actix::System::new().block_on(async {
        for (close, title) in [
            (GraphFeed::drop_namespace as fn(&GraphFeed), "Namespace dropped"),
            (GraphFeed::shut_down, "Server shutting down"),
        ] {
            let feed = GraphFeed::start(Options::default());
            let stream = feed.subscribe(Request::default()).await.unwrap();
            let cursor = feed.publish(created(0));
            close(&feed);
            feed.close(Closing::FAULTED);
            let text = String::from_utf8(stream.collect::<Vec<_>>().await.concat()).unwrap();
            assert!(text.ends_with(&format!("id: {cursor}\n\n: closed 503 {title}\n\n")), "{text}");
        }
    });
}
