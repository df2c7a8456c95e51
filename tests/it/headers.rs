//! No answer can be cached or transformed on its way, and our own requests say who sends them.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::mpsc;

use crate::support::*;

#[track_caller]
pub fn assert_stream_headers(stream: &Stream) {
    for header in [
        "content-type: text/event-stream; charset=utf-8",
        "cache-control: no-cache, no-store, no-transform",
        "x-accel-buffering: no",
    ] {
        assert!(stream.head.lines().any(|line| line == header), "{}", stream.head);
    }
}

#[test]
fn streams_name_their_charset_and_forbid_caches_and_compression() {
    let server = Server::start();
    for path in ["/changefeed", "/ns/default/changefeed", "/api/v1/feed"] {
        assert_stream_headers(&server.stream(path));
    }
}

#[test]
fn a_stream_tells_how_often_it_is_kept_alive() {
    let server = Server::with("[ChangeFeed]\nKeepAliveSeconds = 7\n[Audit]\nPingSeconds = 9");
    for (path, seconds) in [("/changefeed", 7), ("/view", 7), ("/api/v1/feed", 9)] {
        let (head, header) = (server.stream(path).head, format!("feed-keep-alive: {seconds}"));
        assert!(head.lines().any(|line| line == header), "{head}");
    }
}

#[test]
fn every_other_answer_but_studios_files_is_no_store() {
    let server =
        Server::with("[Security]\nApiKey = \"k\"\nAllowedCorsOrigins = [\"https://app.test\"]");
    let root = server.key("k");
    let preflight = |origin| {
        let asking = server.header("Origin", origin).header("Access-Control-Request-Method", "PUT");
        asking.send("OPTIONS", "/vertex", "")
    };
    for reply in [
        root.put("/vertex", json!({})).expect(201),
        root.get("/graph").expect(200),
        root.get("/changefeed/events").expect(200),
        root.get("/metrics").expect(200),
        root.act("/session"),
        root.get("/changefeed?kinds=none").expect(400),
        root.get("/nothing").expect(404),
        root.get("/trim").expect(405),
        server.get("/graph").expect(401),
        server.get("/healthz").expect(200),
        server.get("/").expect(302),
        server.get("/studio/absent.js").expect(404),
        preflight("https://app.test").expect(200),
        preflight("https://other.test").expect(400),
    ] {
        let context = format!("{} {}", reply.status, reply.text);
        assert_eq!(reply.header("Cache-Control"), Some("no-store"), "{context}");
    }
    let file = server.get("/studio/main.js");
    assert_eq!(file.header("Cache-Control"), Some("no-cache"));
    assert_eq!(file.header("Vary"), Some("Origin"));
}

/// A URL, and the `User-Agent` of each request to it. No request gets an answer.
fn agent_recorder() -> (String, mpsc::Receiver<Option<String>>) {
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let url = format!("http://{}", listener.local_addr().unwrap());
    let (recorded, agents) = mpsc::channel();
    std::thread::spawn(move || {
        listener.incoming().flatten().try_for_each(|socket| {
            let lines = BufReader::new(&socket).lines().map_while(Result::ok);
            let mut head = lines.take_while(|line| !line.is_empty());
            let agent =
                |line: String| Some(line.to_lowercase().strip_prefix("user-agent: ")?.into());
            recorded.send(head.find_map(agent))
        })
    });
    (url, agents)
}

#[test]
fn requests_for_keys_to_peers_and_from_the_tools_have_a_user_agent() {
    let [keys, peer, export, bench] = [(); 4].map(|()| agent_recorder());
    let server = Server::with(&format!(
        "[Security]\nJwksUrl = {:?}\nJwtIssuer = \"i\"\nJwtAudience = \"a\"\n\
         [[Audit.Peers]]\nUrl = {:?}\nPullSeconds = 1",
        keys.0, peer.0
    ));
    for (command, url) in [("export", &export.0), ("bench", &bench.0)] {
        server.command().args([command, "--url", url]).output().unwrap();
    }
    let agents = [keys, peer, export, bench].map(|it| it.1.recv_timeout(PATIENCE).unwrap());
    let ours = concat!("graphfeed/", env!("CARGO_PKG_VERSION"));
    assert_eq!(agents.each_ref().map(Option::as_deref), [Some(ours); 4]);
}
