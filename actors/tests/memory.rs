//! What a feed holds, and what it gives back.

use std::sync::Arc;

use futures_util::{FutureExt, StreamExt};
use graphfeed_actors::graph::{Change, ElementId, GraphFeed, GraphTopic};
use graphfeed_actors::{Counters, Options, Request, Seq, Subscription};

fn created(label: &str, events: usize) -> impl ExactSizeIterator<Item = Change> {
    (0..events)
        .map(|id| Change::VertexCreated { id: ElementId(id as i32), label: Some(label.into()) })
}

async fn let_actors_run() {
    for _ in 0..200 {
        tokio::task::yield_now().await;
    }
}

/// All that the stream has to send.
async fn read(stream: &mut Subscription<GraphTopic>) -> String {
    let (mut text, mut idle_turns) = (String::new(), 0);
    while idle_turns < 20 {
        idle_turns += 1;
        if let Some(Some(frames)) = stream.next().now_or_never() {
            text.push_str(str::from_utf8(&frames).unwrap());
            idle_turns = 0;
        }
        tokio::task::yield_now().await;
    }
    text
}

#[test]
fn held_bytes_count_texts_and_frames_once_and_follow_a_rename() {
    actix::System::new().block_on(async {
        let feed = GraphFeed::start(Options::default());
        let mut first = feed.subscribe(Request::default()).await.unwrap();
        let mut second = feed.subscribe(Request::default()).await.unwrap();
        feed.publish(created(&"l".repeat(1000), 1000));
        assert!((1_000_000..1_200_000).contains(&feed.held_bytes()));
        let frame_bytes = read(&mut first).await.len();
        read(&mut second).await;
        let held = feed.held_bytes();
        assert!((1_000_000..1_200_000).contains(&(held - frame_bytes)));

        let renamed = feed.rename("new".into(), Seq(0));
        let_actors_run().await;
        assert_eq!(renamed.held_bytes(), held);
        renamed.release_buffer();
        let_actors_run().await;
        assert_eq!(renamed.held_bytes(), 0);
    });
}

#[test]
fn releasing_the_buffer_takes_nothing_from_open_streams() {
    actix::System::new().block_on(async {
        let feed = GraphFeed::start(Options::default());
        let mut stream = feed.subscribe(Request::default()).await.unwrap();
        feed.publish(created("a", 3000));
        feed.release_buffer();
        assert_eq!(read(&mut stream).await.matches("event: vertexCreated").count(), 3000);
        assert_eq!((feed.held_bytes(), feed.status().await.unwrap().oldest), (0, Seq(3001)));
    });
}

#[test]
fn dropping_the_only_handle_frees_the_actor_and_its_relays() {
    actix::System::new().block_on(async {
        // The actor and each relay hold the counters, and a relay owns the only timer.
        let counters = Arc::<Counters>::default();
        let feed = GraphFeed::start(Options { counters: counters.clone(), ..Options::default() });
        let clone = feed.clone();
        assert!(!feed.is_only_handle());
        let stream = clone.subscribe(Request::default()).await.unwrap();
        drop(clone);
        assert!(!feed.is_only_handle());
        for _ in 0..2000 {
            feed.publish(created("a", 1));
            tokio::task::yield_now().await;
        }
        drop(stream);
        assert!(feed.is_only_handle());
        let_actors_run().await;
        drop(feed);
        let_actors_run().await;
        assert_eq!(Arc::strong_count(&counters), 1);
    });
}
