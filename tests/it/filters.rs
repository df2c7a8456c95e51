//! A filter picks the same events live, in a replay from memory or disk, and in pages.

use crate::support::*;

/// Eleven events, of every kind.
fn write_every_kind(api: &Api) {
    let (person, other) = (api.vertex("person"), api.vertex("a,b")); // 1, 2
    api.put("/vertex", json!({})).expect(201); // 3
    let edge = json!({ "sourceVertex": person, "targetVertex": other, "edgePropertyId": "knows", "label": "link" });
    api.put("/edge", edge).expect(201); // 4
    api.edge(other, "likes", other); // 5
    api.set(person, "name", json!("x")); // 6
    api.set(3, "since", json!(1)); // 7
    api.delete("/graphelement/0/name").expect(204); // 8
    api.delete("/graphelement/0").expect(204); // 9, 10
    api.act("/trim"); // 11
}

#[test]
fn every_filter_gives_the_same_events_on_every_path() {
    let cases: [(&str, &[u64]); 15] = [
        ("", &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]),
        ("kinds=vertexCreated&kinds=edgeRemoved,propertyRemoved", &[1, 2, 3, 8, 10]),
        ("kinds=edgeCreated,vertexRemoved,propertySet", &[4, 5, 6, 7, 9]),
        ("kinds=resync", &[]),
        ("elements=edge", &[4, 5, 7, 10]),
        ("labels=person,link", &[1, 4, 6, 7, 8, 9, 10]),
        ("labels=Person", &[]),
        ("labels=a%5C%2Cb", &[2]),
        ("labels=person%2Clink&elements=vertex&kinds=propertySet", &[6]),
        ("keys=name", &[6, 8]),
        ("keys=name,since&labels=link", &[7]),
        ("ids=2,3", &[3, 4, 7, 10]),
        ("edgeTypes=knows", &[4, 7, 10]),
        ("edgeTypes=likes&ids=3,4", &[5]),
        ("unknown=1&labels=", &[1, 2, 3, 4, 5, 6, 7, 8, 9, 10]),
    ];
    for settings in ["", "[ChangeFeed]\nBufferSize = 1\nHistoryEvents = 100"] {
        let server = Server::with(settings);
        let live = cases.map(|(query, _)| server.feed(query));
        write_every_kind(&server);
        for ((query, expected), mut stream) in cases.into_iter().zip(live) {
            let live = stream.events(expected.len() + 1);
            assert_eq!(seqs(&live), [expected, &[11]].concat(), "{query}");
            assert_eq!(server.feed(&format!("{query}&since=0")).until_marker(), live, "{query}");

            let (mut paged, mut cursor) = (Vec::new(), "0".to_owned());
            while seq_of_cursor(&cursor) < 11 {
                let page =
                    server.read(&format!("/changefeed/events?{query}&since={cursor}&limit=2"));
                assert!(page["events"].as_array().unwrap().len() <= 2);
                paged.extend(page["events"].as_array().unwrap().clone());
                cursor = page["cursor"].as_str().unwrap().into();
            }
            assert_eq!(paged, live, "{query}");
        }
    }
}

#[test]
fn each_kind_has_exactly_its_own_fields_in_order() {
    let server = Server::start();
    let mut stream = server.feed("");
    stream.until_marker();
    write_every_kind(&server);
    let after_ts = |frame: Frame| frame.data.unwrap().split_once("Z\",").unwrap().1.to_owned();
    let frames = Vec::from_iter((0..11).map(|_| after_ts(stream.frame())));
    assert_eq!(
        frames[2..],
        [
            r#""kind":"vertexCreated","element":"vertex","id":2}"#,
            r#""kind":"edgeCreated","element":"edge","id":3,"label":"link","edgePropertyId":"knows","source":0,"target":1}"#,
            r#""kind":"edgeCreated","element":"edge","id":4,"edgePropertyId":"likes","source":1,"target":1}"#,
            r#""kind":"propertySet","element":"vertex","id":0,"label":"person","key":"name"}"#,
            r#""kind":"propertySet","element":"edge","id":3,"label":"link","key":"since"}"#,
            r#""kind":"propertyRemoved","element":"vertex","id":0,"label":"person","key":"name"}"#,
            r#""kind":"vertexRemoved","element":"vertex","id":0,"label":"person"}"#,
            r#""kind":"edgeRemoved","element":"edge","id":3,"label":"link"}"#,
            r#""kind":"resync","reason":"trim"}"#,
        ]
    );
}

#[test]
fn a_bad_filter_is_refused_by_name() {
    let server = Server::start();
    let too_many = format!("ids={}", "1,".repeat(1001));
    for (query, cause) in [
        ("kinds=vertexcreated", "vertexcreated"),
        ("elements=node", "node"),
        ("label=person", "`labels`"),
        ("labels=%ff", "UTF-8"),
        ("progress=maybe", "maybe"),
        (&too_many, "1000"),
    ] {
        for path in ["/changefeed", "/changefeed/events"] {
            server.get(&format!("{path}?{query}")).refused(
                400,
                "Invalid change feed filter",
                cause,
            );
        }
    }
}

#[test]
fn a_commit_event_follows_the_last_match_of_each_transaction() {
    let server = Server::with("[ChangeFeed]\nBufferSize = 2\nHistoryEvents = 100000");
    let query = "commits=true&labels=in";
    let live = server.feed(query);
    let batch = |labels: Vec<&str>| {
        server.put("/vertices", labels.iter().map(|label| json!({ "label": label })).collect())
    };
    batch(vec!["in", "out", "in", "out"]);
    batch(vec!["out"]);
    // It spans several records of the log, and only its first event matches.
    batch([vec!["in"], vec!["out"; 30_000]].concat());
    batch(vec!["in"]);
    for mut stream in [live, server.feed(&format!("{query}&since=0"))] {
        let frames = std::iter::repeat_with(|| stream.frame()).filter(|frame| frame.data.is_some());
        let seen = frames.take(7).map(|frame| {
            (
                frame.event.unwrap() == "commit",
                seq(&serde_json::from_str(&frame.data.unwrap()).unwrap()),
            )
        });
        let expected = [
            (false, 1),
            (false, 3),
            (true, 4),
            (false, 6),
            (true, 30_006),
            (false, 30_007),
            (true, 30_007),
        ];
        assert_eq!(Vec::from_iter(seen), expected);
    }
}

#[test]
fn a_long_poll_waits_for_a_match_and_an_empty_page_still_advances() {
    let server = Server::start();
    let start = server.cursor();
    let head = server.vertices("other", 3);
    let path = |wait: &str| format!("/changefeed/events?labels=wanted&since={start}&wait={wait}");
    for wait in ["0", "0.05"] {
        assert_eq!(server.read(&path(wait)), json!({ "events": [], "cursor": head }));
    }
    std::thread::scope(|scope| {
        let poll = scope.spawn(|| server.read(&path("50")));
        wait_until("the poll waits", || server.subscriber_count() == 1);
        server.vertex("other");
        server.vertex("wanted");
        assert_eq!(seqs(poll.join().unwrap()["events"].as_array().unwrap()), [5]);
    });
    server.get(&path("-1")).invalid("wait");
    server.get("/changefeed/events?limit=0").invalid("limit");
}

#[test]
fn a_page_of_long_events_ends_early_and_the_next_goes_on_from_it() {
    let server = Server::start();
    server.vertices(&"x".repeat(1024), 5000);
    let first = server.read("/changefeed/events?since=0&limit=10000");
    let second = server.read(&format!(
        "/changefeed/events?since={}&limit=10000",
        first["cursor"].as_str().unwrap()
    ));
    let pages = [first, second].map(|page| seqs(page["events"].as_array().unwrap()));
    assert!(!pages[1].is_empty());
    assert_eq!(pages.concat(), Vec::from_iter(1..=5000));
}
