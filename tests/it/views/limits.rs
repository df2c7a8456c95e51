//! Views stay within their tenant's quota, and give way to its writes.

use super::closing::refused_for_now;
use super::*;

const WITH_EDGES: &str = "MATCH (a)-[r]->(b) RETURN *";

#[test]
fn view_streams_have_a_limit_of_their_own() {
    let server = Server::with("[ChangeFeed]\nMaxSubscribers = 1\n[Limits]\nViewStreams = 3\n");
    let _feed = server.feed("");
    let mut readers =
        Vec::from_iter([PEOPLE, PEOPLE, WITH_EDGES].map(|it| Reader::open(&server, it)));
    refused_for_now(&server, "/view", "Subscriber limit reached", "ViewStreams");
    assert!(server.get("/metrics").text.contains("graphfeed_view_streams 3\n"));

    let other = server.create_ns("other", json!({ "quota": { "viewStreams": 4 } }));
    let mut others = Vec::from_iter((0..4).map(|_| Reader::open(&other, PEOPLE)));
    other.get("/view").refused(503, "Subscriber limit reached", "4 open views");
    other.patch("", json!({ "quota": { "viewStreams": 3 } })).expect(200);
    others.pop().unwrap().stream.ends_with("closed 503 Subscriber limit reached");

    readers.pop();
    wait_until("the seat is free", || Stream::open(&server, "/view").is_ok());
}

#[test]
fn a_view_that_outgrows_the_quota_is_closed_and_no_write_is_refused_for_it() {
    let server = Server::start();
    let tenant = server.create_ns("small", json!({ "quota": { "graphMiB": 4 } }));
    let team = tenant.vertex("team");
    let (large, mut small) =
        (Reader::open(&tenant, PEOPLE), Reader::open(&tenant, "MATCH (t:team) RETURN t"));
    for _ in 0..22 {
        tenant.vertices("person", 1000);
    }
    large.stream.ends_with("closed 422 View too large");
    tenant.event_source().get(&path_of(PEOPLE)).refused(422, "View too large", "GraphMiB");
    tenant.post("/query", json!({})).refused(422, "View too large", "4 MiB");

    tenant.set(team, "name", json!("red"));
    assert_eq!(small.change(), (vec![], vec![team]));
    assert_eq!(result_of(&tenant, "MATCH (t {name: 'red'}) RETURN t").len(), 1);
}

#[test]
fn unread_views_give_way_to_a_new_one_but_read_ones_do_not() {
    let server = Server::start();
    let tenant = server.create_ns("small", json!({ "quota": { "graphMiB": 4 } }));
    tenant.vertices("person", 8000);
    let query = |n: usize| format!("MATCH (p:person) WHERE id(p) <> {n} RETURN p");
    let open = |n| Stream::open(&tenant, &path_of(&query(n)));
    let mut held = Vec::from_iter((0..20).map_while(|n| open(n).ok()));
    assert_eq!(open(held.len()).err(), Some(422));

    let person = tenant.vertex("person");
    for stream in &mut held {
        assert_eq!(ids(&stream.events(2)[1]["put"]), [person]);
    }
    held.clear();
    for n in 20..30 {
        wait_until("there is room", || open(n).is_ok());
    }
}

#[test]
fn a_namespace_that_was_only_queried_leaves_memory_with_its_indexes() {
    let server = Server::with("[Limits]\nIdleSeconds = 0\n");
    server.vertices("person", 5000);
    assert_eq!(result_of(&server, PEOPLE).len(), 5000);
    wait_until("all is freed", || {
        let metrics = server.get("/metrics").text;
        let bytes = metrics.lines().find_map(|line| line.strip_prefix("graphfeed_memory_bytes "));
        bytes.unwrap().parse::<usize>().unwrap() < 64 << 10
    });
}

#[test]
fn many_clients_that_open_a_large_view_at_once_take_turns() {
    // Half of the tenant's share has room for a few dozen pieces.
    let server = Server::with("[Limits]\nMemoryMiB = 96\n");
    add_people(&server, 600, 1000);
    let readers = Vec::from_iter((0..200).map(|_| Reader::at(&server, &path_of(PEOPLE))));
    server.vertex("other");
    std::thread::scope(|scope| {
        for mut reader in readers {
            scope.spawn(move || assert_eq!(ids(&reader.update()[0]["put"]).len(), 600));
        }
    });
}

#[test]
fn clients_that_read_nothing_hold_up_no_other_view_and_no_write() {
    let server = Server::with("[Limits]\nMemoryMiB = 96\n");
    add_people(&server, 500, 2000);
    let mut steady = Reader::open(&server, PEOPLE);
    let _stalled = Vec::from_iter((0..150).map(|_| server.stream(&path_of(PEOPLE))));
    server.delete("/graphelement/0").expect(204);
    steady.change();
    server.act("/trim");
    assert_eq!(steady.update()[0]["reset"], true);
    assert_eq!(Reader::open(&server, PEOPLE).copy, steady.copy);
}

#[test]
fn a_comparison_of_quadratic_size_is_refused() {
    let server = Server::start();
    let map = Value::from_iter((0..20_000).map(|n| (n.to_string(), 1)));
    let properties = json!({ "map": map, "list": vec![json!({}); 20_000] });
    server.put("/vertex", json!({ "properties": properties })).expect(201);
    let query = "MATCH (v) WHERE v.map IN v.list RETURN v";
    server.post("/query", json!({ "query": query })).refused(422, "View too large", "compare");
    assert_eq!(result_of(&server, "MATCH (v) WHERE {} IN v.list RETURN v{}").len(), 1);
}

#[test]
#[cfg(target_os = "linux")]
fn views_keep_no_element_alive_that_an_equal_one_has_replaced() {
    let server = Server::single("[Durability]\nVolatile = true\n");
    add_people(&server, 1, 8 << 20);
    let set = |value: Value| json!({ "graphElementId": 0, "propertyId": "bio", "value": value });
    let away_and_back = json!([set(json!(0)), set(json!("x".repeat(8 << 20)))]).to_string();
    for n in 0..24 {
        drop(server.stream(&path_of(&format!("MATCH (p) WHERE id(p) <= {n} RETURN p"))));
        server.send("PUT", "/graphelements/properties", away_and_back.clone()).expect(204);
    }
    wait_until("the old values are freed", || {
        server.vertex("nudge");
        server.resident_memory() < 150 << 20
    });
}
