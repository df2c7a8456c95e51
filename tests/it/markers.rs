//! A client always holds a fresh cursor, and never one that is ahead of its events.

use crate::support::*;

#[test]
fn a_client_that_saw_no_event_resumes_without_loss() {
    let server = Server::start();
    server.vertex("earlier");
    let cursor = server.feed("").frame().id.unwrap();
    server.vertices("missed", 3);
    assert_eq!(seqs(&server.resume_from(&cursor).until_marker()), [2, 3, 4]);
}

#[test]
fn a_rare_filter_resumes_from_a_cursor_that_has_left_the_buffer() {
    let server = Server::single("[ChangeFeed]\nKeepAliveSeconds = 3600\nBufferSize = 200");
    server.vertex("common");
    let mut stream = server.feed("labels=rare");
    stream.until_marker();
    let cursor = stream.last_id.clone().unwrap();
    (0..20).for_each(|_| drop(server.vertices("common", 50)));
    server.vertex("rare");
    assert!(!stream.frame().is_marker());
    drop(stream);
    server.vertex("rare");

    let resume = |query: &str| server.feed(&format!("{query}&since={cursor}")).until_marker();
    assert_eq!(seqs(&resume("labels=rare")), [1002, 1003]);
    assert_eq!(seqs(&server.feed("labels=rare&since=1").until_marker()), [1002, 1003]);
    let page = server.get(&format!("/changefeed/events?labels=rare&since={cursor}")).expect(200);
    assert_eq!(field(page.json()["events"].as_array().unwrap(), "seq"), json!([1002, 1003]));
    // Each of these has missed events.
    for query in ["labels=rare,common", "labels=rare&commits=true"] {
        assert_eq!(field(&resume(query), "reason"), json!(["seekOutOfRange"]));
    }
    server.vertices("common", 200);
    assert_eq!(field(&resume("labels=rare"), "reason"), json!(["seekOutOfRange"]));
}

#[test]
fn with_history_a_rare_filter_keeps_its_cursor_inside_the_buffer() {
    let server = Server::with("[ChangeFeed]\nKeepAliveSeconds = 3600\nHistoryEvents = 8192");
    let mut stream = server.feed("labels=rare");
    (0..90).for_each(|_| drop(server.vertices("common", 100)));
    stream.events_until(|frame| {
        frame.id.as_deref().is_some_and(|id| seq_of_cursor(id) > 9000 - 4096)
    });

    server.vertex("rare");
    let query = format!("labels=rare&since={}", stream.last_id.unwrap());
    assert_eq!(field(&server.feed(&query).until_marker(), "label"), json!(["rare"]));
}

#[test]
fn keepalives_and_markers_come_while_only_other_events_do() {
    let server = Server::with("[ChangeFeed]\nKeepAliveSeconds = 1");
    let mut stream = server.feed("labels=rare");
    stream.until_marker();
    for _ in 0..2 {
        let head = server.vertices("common", 10);
        assert_eq!(stream.frame().comment.as_deref(), Some("keepalive"));
        assert!(stream.events_until(|frame| frame.id.as_ref() == Some(&head)).is_empty());
    }
}

#[test]
fn cutting_a_reader_after_any_marker_loses_nothing() {
    for history in [0, 200] {
        cut_after_markers(&Server::with(&format!(
            "[ChangeFeed]\nBufferSize = 200\nHistoryEvents = {history}"
        )));
    }
}

fn cut_after_markers(server: &Server) {
    let (mut cursor, mut received) = (server.cursor(), Vec::new());
    for _ in 0..40 {
        let mut stream = server.feed(&format!("labels=rare&since={cursor}"));
        received.extend(stream.until_marker());
        server.vertex("rare");
        server.vertices("common", 100);
        server.vertex("rare");
        // The marker may come before the second event or after it, and is true either way.
        server.vertices("common", 50);
        received.extend(stream.events(1));
        received.extend(stream.events_until(|frame| frame.id.is_some()));
        cursor = stream.last_id.unwrap();
    }
    received.extend(server.feed(&format!("labels=rare&since={cursor}")).until_marker());
    assert_eq!(
        seqs(&received),
        Vec::from_iter((0..40).flat_map(|round| [round * 152 + 1, round * 152 + 102]))
    );
}

#[test]
fn an_event_source_gets_named_markers_a_retry_and_a_closed_event() {
    let server = Server::start();
    let tenant = server.create_ns("tenant", json!({}));
    let cursor = tenant.cursor();
    assert_eq!(
        tenant.event_source().feed("progress=false").frame(),
        Frame { id: Some(cursor.clone()), ..Frame::default() }
    );

    let mut streams =
        [tenant.event_source().feed("labels=none"), tenant.feed("labels=none&progress=true")];
    let head = tenant.vertices("v", 2);
    server.delete("/ns/tenant").expect(204);
    for stream in &mut streams {
        let first = stream.frame();
        assert_eq!(
            (first.event.as_deref(), first.data),
            (Some("progress"), Some(json!({ "cursor": cursor }).to_string()))
        );
        assert!(first.retry.unwrap().parse::<u32>().unwrap() > 0);
        assert_eq!(stream.frame().id, Some(head.clone()));
        let closed = stream.frame();
        let problem: Value = serde_json::from_str(&closed.data.unwrap()).unwrap();
        assert_eq!(
            (closed.event.as_deref(), &problem["title"]),
            (Some("closed"), &json!("Namespace dropped"))
        );
    }
    streams.into_iter().for_each(|stream| drop(stream.ends_with("closed 503 Namespace dropped")));
}
