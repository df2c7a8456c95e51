//! How a view is refused or ended, and how an EventSource is kept trying.

use super::*;

/// Checks that an EventSource gets the refusal as a stream that closes, and others as a 503.
#[track_caller]
pub fn refused_for_now(api: &Api, path: &str, title: &str, cause: &str) {
    api.get(path).refused(503, title, cause);
    let mut stream = api.event_source().stream(path);
    let Frame { id, event, data, retry, .. } = stream.frame();
    assert_eq!((id, event.as_deref(), retry.is_some()), (None, Some("closed"), true));
    assert_eq!(serde_json::from_str::<Value>(&data.unwrap()).unwrap()["title"], title);
    stream.ends_with(&format!("closed 503 {title}"));
}

#[test]
fn a_disabled_feed_closes_views_and_they_resume_once_it_is_enabled() {
    let server = Server::with("[ChangeFeed]\nEnabled = true\n");
    let mut reader = Reader::open(&server.event_source(), PEOPLE);
    server.reconfigure("[ChangeFeed]\nEnabled = false\n");
    let closed = reader.stream.frame();
    assert_eq!((closed.id, closed.event.as_deref()), (None, Some("closed")));
    assert_eq!(reader.stream.frame().comment.unwrap(), "closed 503 Change feed disabled");
    refused_for_now(&server, "/view", "Change feed disabled", "switched off");

    let person = server.vertex("person");
    assert_eq!(result_of(&server, PEOPLE).len(), 1);
    server.reconfigure("[ChangeFeed]\nEnabled = true\n");
    assert_eq!(reader.resume(&server, PEOPLE).change(), (vec![], vec![person]));
}

#[test]
fn a_rename_or_a_drop_ends_views_for_good_and_leaks_no_later_write() {
    let server = Server::start();
    let old = server.create_ns("old", json!({}));
    let reader = Reader::open(&old, PEOPLE);
    old.patch("", json!({ "name": "new" })).expect(200);
    let new = server.ns("new");
    new.vertex("person");
    assert!(reader.stream.ends_with("closed 503 Namespace dropped").is_empty());
    old.event_source().get("/view").refused(503, "Namespace dropped", "");

    let reader = Reader::open(&new, PEOPLE);
    assert_eq!(reader.copy.len(), 1);
    new.delete("").expect(204);
    reader.stream.ends_with("closed 503 Namespace dropped");
    assert!(Reader::open(&server.create_ns("new", json!({})), PEOPLE).copy.is_empty());
}

#[test]
fn a_stop_ends_a_view_after_the_frame_that_it_is_in() {
    let mut server = Server::start();
    add_people(&server, 20_000, 1000);
    let mut slow = Reader::at(&server, &path_of(PEOPLE));
    slow.frame();
    let idle = Reader::open(&server, "MATCH (v:none) RETURN v");
    server.signal("TERM");
    idle.stream.ends_with("closed 503 Server shutting down");
    let frames = slow.stream.ends_with("closed 503 Server shutting down");
    assert!(frames.iter().all(|frame| frame["more"] == true));
    assert!(server.wait_for_exit().success());
}

#[test]
fn a_namespace_with_no_graph_has_no_views() {
    let server = Server::start();
    let external = server.create_ns("host", json!({ "source": "external" }));
    external.event_source().get("/view").refused(409, "Conflict", "external");
    external.post("/query", json!({})).refused(409, "Conflict", "external");
    server.ns("none").event_source().get("/view").refused(404, "Namespace not found", "none");
}
