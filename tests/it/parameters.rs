//! Every route reads its parameters' names in any letter case, and refuses a mistyped one.

use crate::audit::append;
use crate::support::*;

/// Fails at once, and does not read on, if the request opens a stream.
fn refusal(api: &Api, method: &str, path: &str) -> Reply {
    assert!(method != "GET" || Stream::open(api, path).is_err(), "{path} was accepted");
    api.send(method, path, "")
}

#[test]
fn a_name_that_is_nearly_right_is_refused_on_every_route() {
    let server = Server::start();
    let document = server.read("/openapi.json");
    let mut names = 0;
    for (pattern, operations) in document["paths"].as_object().unwrap() {
        let path = pattern.replace("{ns}", "default");
        for (method, operation) in operations.as_object().unwrap() {
            let method = method.to_uppercase();
            let is_feed = method == "GET" && path.contains("/changefeed");
            let title = if is_feed { "Invalid change feed filter" } else { "Invalid request" };
            let parameters = operation["parameters"].as_array().unwrap().iter();
            for parameter in parameters.filter(|parameter| parameter["in"] == "query") {
                let name = parameter["name"].as_str().unwrap();
                let (first, second, rest) = (&name[..1], &name[1..2], &name[2..]);
                for typo in [
                    format!("{second}{rest}"),
                    format!("{name}X"),
                    format!("%C3%A9{second}{rest}"),
                    format!("{second}{first}{rest}").to_uppercase(),
                ] {
                    refusal(&server, &method, &format!("{path}?{typo}=1")).refused(
                        400,
                        title,
                        &format!("`{name}`"),
                    );
                }
                names += 1;
            }
        }
    }
    assert!(names > 40);
}

#[test]
fn names_take_any_letter_case_and_unrelated_ones_are_ignored() {
    let server = Server::start();
    let (person, robot) = (server.vertex("person"), server.vertex("robot"));
    server.edge(person, "x", robot);
    let page = |query: &str| {
        let page = server.read(&format!("/changefeed/events?{query}"));
        seqs(page["events"].as_array().unwrap())
    };
    assert_eq!(page("SINCE=0&Labels=robot"), [2]);
    assert_eq!(page("since=0&edgetypes=x"), [3]);
    assert_eq!(page("since=0&LIMIT=1"), [1]);
    assert_eq!(page("since=0&_=17&t=1&cb&&waitForCompletion=true"), [1, 2, 3]);
    assert_eq!(seqs(&server.feed("Since=1&IDS=1").until_marker()), [2]);
    server.get("/changefeed/events?since=0&Since=1").refused(
        400,
        "Invalid since position",
        "twice",
    );
    server.put("/vertex?waitForCompletion=true", json!({})).expect(201);

    append(&server, 3);
    let audited = server.read("/api/v1/audit?Since_Seq=1&LIMIT=1");
    assert_eq!(seqs(audited["events"].as_array().unwrap()), [2]);
    assert_eq!(seqs(&server.stream("/api/v1/feed?SINCE_SEQ=2&peers=live").until_marker()), [3]);
}

#[test]
fn filter_values_are_trimmed_unless_the_space_is_escaped() {
    let server = Server::start();
    for label in ["person", "robot", " robot", "a robot "] {
        server.vertex(label);
    }
    for (filter, expected) in [
        ("labels=person,%20robot", &[1, 2][..]),
        ("labels=+robot+&kinds=edgeCreated,+vertexCreated&ids=0,+1", &[2]),
        ("labels=%5C%20robot,+a+robot%5C+", &[3, 4]),
    ] {
        assert_eq!(seqs(&server.feed(&format!("since=0&{filter}")).until_marker()), expected);
    }
    let mut tail = server.command();
    tail.args(["tail", "--url", &server.url(""), "--since", "0", "--count", "2"]);
    let printed = services::run(tail.args(["--labels", r"\ robot, person"]));
    let events = Vec::from_iter(printed.lines().map(|line| serde_json::from_str(line).unwrap()));
    assert_eq!(seqs(&events), [1, 3]);
}

#[test]
fn last_event_id_wins_in_any_request_for_an_event_stream() {
    let server = Server::start();
    server.vertices("v", 3);
    append(&server, 3);
    let library = server.header("Accept", "text/event-stream").header("Last-Event-ID", "2");
    for path in ["/changefeed?since=0", "/api/v1/feed?since_seq=0"] {
        assert_eq!(seqs(&library.stream(path).until_marker()), [3], "{path}");
    }
}
