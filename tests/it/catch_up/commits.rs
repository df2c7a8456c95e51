//! With `commits=true`, a client always knows where a transaction ends.

use crate::support::*;

/// The frames with data up to the next marker, as their names and seqs.
fn frames_to_marker(stream: &mut Stream) -> Vec<String> {
    let frames = std::iter::repeat_with(|| stream.frame()).take_while(|frame| !frame.is_marker());
    let describe = |frame: Frame| {
        let data = serde_json::from_str(&frame.data?).unwrap();
        Some(format!("{} {}", frame.event.unwrap().replace("vertexCreated", "event"), seq(&data)))
    };
    frames.filter_map(describe).collect()
}

#[test]
fn a_resumed_stream_first_ends_the_transaction_of_its_cursor() {
    // From the buffer, from its very edge, and from the log.
    for feed in ["BufferSize = 100", "BufferSize = 2", "BufferSize = 1\nHistoryEvents = 100"] {
        let server = Server::with(&format!("[ChangeFeed]\n{feed}"));
        let cursor =
            server.put("/vertices", json!([{ "label": "in" }, { "label": "in" }, {}])).cursor();
        server.vertex("in");
        let resume = |query: &str, seq| {
            let since = cursor_at(&cursor, seq);
            frames_to_marker(&mut server.feed(&format!("commits=true&since={since}&{query}")))
        };
        assert_eq!(resume("", 3), ["commit 3", "event 4", "commit 4"], "{feed}");
        assert_eq!(resume("", 2), ["event 3", "commit 3", "event 4", "commit 4"], "{feed}");
        assert_eq!(resume("labels=in", 2), ["commit 3", "event 4", "commit 4"], "{feed}");
        assert_eq!(resume("", 4), ["commit 4"], "{feed}");
    }
}

#[test]
fn a_transaction_that_a_gap_cuts_short_gets_no_commit_frame() {
    let server = Server::single("[ChangeFeed]\nBufferSize = 1\nHistoryEvents = 1000000");
    server.vertices("v", 100_000);
    server.vertices("v", 2);
    let mut stream = server.feed("commits=true&since=0");
    stream.event();
    server.patch("/ns/default", json!({ "feed": { "historyEvents": 1 } })).expect(200);

    let frames = frames_to_marker(&mut stream);
    let (replayed, end) = frames.split_at(frames.len() - 2);
    assert_eq!(end, ["resync 100002", "commit 100002"]);
    assert!(replayed.len() < 99_999);
    assert_eq!(replayed.iter().find(|frame| frame.starts_with("commit")), None);
}
