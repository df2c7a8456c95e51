//! Which graphs are in memory, and that clients can't tell.

use super::*;

#[test]
fn clients_cannot_tell_that_a_namespace_has_left_memory() {
    let server = Server::with(&format!("{ALWAYS_IDLE}[ChangeFeed]\nBufferSize = 100"));
    let start = server.vertices("early", 150);
    let mut open = server.feed("commits=true");
    wait_until_none_is_resident(&server);
    // These make the log be replaced by a snapshot.
    (0..10).for_each(|round| drop(server.set(0, "p", text(100_000 + round))));
    let (graph, events) = (server.read("/graph"), open.events(10));

    for is_subscribed in [true, false] {
        wait_until_none_is_resident(&server);
        assert_eq!(server.cursor(), cursor_at(&start, 160));
        assert_eq!(server.resume_from(&start).until_marker(), events);
        let oldest = server.resume_from(&cursor_at(&start, 60)).until_marker();
        assert_eq!(seqs(&oldest), Vec::from_iter(61..=160));
        assert_eq!(server.resume_from("59").event()["reason"], "seekOutOfRange");
        let mut within =
            server.feed(&format!("commits=true&labels=none&since={}", cursor_at(&start, 60)));
        assert_eq!(within.frame().data.as_deref(), Some(r#"{"seq":150}"#));
        assert!(server.read("/graph") == graph);
        if is_subscribed {
            assert!(server.subscriber_count() >= 1);
            open = server.create_ns("elsewhere", json!({})).feed("");
        }
    }
    let mut stream = server.feed("");
    wait_until_none_is_resident(&server);
    assert_eq!(server.vertex("late"), 150);
    assert_eq!(stream.event()["seq"], 161);
    drop(open);
}

#[test]
fn a_start_loads_no_graph_and_neither_do_counts_listings_or_streams() {
    let mut server = Server::start();
    let tenant = server.create_ns("tenant", json!({}));
    tenant.vertices("v", 3);
    tenant.edge(0, "e", 1);
    server.vertex("v");
    server.crash_and_resume();

    let listed = server.read("/ns")["namespaces"][1].clone();
    assert_eq!((&listed["vertexCount"], &listed["edgeCount"]), (&json!(3), &json!(1)));
    assert_eq!((tenant.read("/vertex/count"), tenant.read("/edge/count")), (json!(3), json!(1)));
    let mut stream = tenant.feed("");
    assert_eq!(metric(&server, "resident_namespaces"), 0);
    assert_eq!(tenant.vertex("v"), 4);
    assert_eq!((seq(&stream.event()), metric(&server, "resident_namespaces")), (5, 1));
}

#[test]
fn an_external_hosts_counter_and_the_last_trim_outlast_the_memory() {
    let server = Server::with(&format!("{ALWAYS_IDLE}[ChangeFeed]\nBufferSize = 2"));
    let host = server.create_ns("host", json!({ "source": "external" }));
    let publish = |sequence: u32, events: Value| {
        host.post(&format!("/changefeed?sequence={sequence}"), events).expect(200).cursor()
    };
    publish(1, json!([{ "kind": "resync", "reason": "trim" }]));
    let events = json!(vec![json!({ "kind": "vertexCreated", "id": 1 }); 5]);
    let cursor = publish(2, events.clone());
    wait_until_none_is_resident(&server);
    assert_eq!(publish(2, events), cursor);
    assert_eq!(
        field(&host.resume_from("0").events(2), "reason"),
        json!(["trim", "seekOutOfRange"])
    );
}

#[test]
fn a_graph_stays_while_it_is_being_read() {
    let server = Server::with(&format!("{SMALL_SERVER}IdleSeconds = 2"));
    fill(&server, 20);
    let reader = stall_read(&server, "/bulk/export");
    server.create_ns("later", json!({})).vertex("v");
    wait_until("the later one has left", || metric(&server, "resident_namespaces") <= 1);
    server.get("/graph").expect(200);
    drop(reader);
    wait_until_none_is_resident(&server);
}

#[test]
fn a_volatile_namespace_stays() {
    let server = Server::single(&format!("{ALWAYS_IDLE}[Durability]\nVolatile = true"));
    let mut stream = server.feed("");
    server.vertex("v");
    // A reload takes longer than the pause between two looks for idle namespaces.
    server.reconfigure(&format!("{ALWAYS_IDLE}[Durability]\nVolatile = true\n# again"));
    assert_eq!(metric(&server, "resident_namespaces"), 1);
    assert_eq!(server.resume_from("0").event(), stream.event());
}

#[test]
fn unused_namespaces_give_way_early_when_memory_is_short() {
    let server = Server::with(SMALL_SERVER);
    let tenants = ["a", "b", "c", "d"].map(|name| server.create_ns(name, json!({})));
    for tenant in &tenants {
        // Memory that was used within the last second doesn't give way, so a write may have to
        // wait.
        (0..35)
            .for_each(|_| wait_until("there is room", || put_large(tenant, 1 << 20).status == 201));
    }
    assert!(metric(&server, "memory_bytes") < metric(&server, "memory_limit_bytes"));
    for tenant in &tenants {
        wait_until("it is loaded again", || tenant.get("/vertex/34").status == 200);
    }
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_node_holds_only_the_graphs_that_are_used_through_it() {
    let postgres = services::Postgres::start();
    let database = services::new_database(&postgres.url());
    let [writer, other] = Server::nodes("", &database);
    for name in ["followed", "unused"] {
        put_large(&writer.create_ns(name, json!({})), 10 << 20).expect(201);
    }
    let mut stream = other.ns("followed").feed("");
    writer.ns("followed").vertex("seen");
    writer.ns("unused").vertex("unseen");
    assert_eq!(stream.event()["label"], "seen");
    assert_eq!(
        field(other.read("/ns")["namespaces"].as_array().unwrap(), "vertexCount"),
        json!([0, 2, 2])
    );
    assert!(metric(&other, "memory_bytes") < 1 << 20);

    assert_eq!(other.ns("unused").read("/vertex/1")["label"], "unseen");
    assert!(metric(&other, "memory_bytes") > 10 << 20);
}
