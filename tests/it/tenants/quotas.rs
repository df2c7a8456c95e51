//! Quotas bound a namespace's memory, disk and rate of writes.

use super::*;

#[test]
fn a_graph_stops_at_its_quota_and_can_still_be_read_and_shrunk() {
    let mut server = Server::start();
    let tenant = server.create_ns("tenant", json!({ "quota": { "graphMiB": 4 } }));
    first_refusal(|| put_large(&tenant, 300_000)).refused(
        507,
        "Quota exceeded",
        "4 MiB that GraphMiB",
    );
    let (cursor, count) = (tenant.cursor(), tenant.read("/vertex/count"));
    assert_eq!((seq_of_cursor(&cursor), &count), (13, &json!(13)));
    let import = tenant.send("POST", "/bulk/import", crate::import::ring_file(20_000));
    import.refused(507, "Quota exceeded", "GraphMiB");
    put_large(&server, 5 << 20).expect(201);

    tenant.patch("", json!({ "quota": { "graphMiB": 1 } })).expect(200);
    let checkpoint = tenant.send("PUT", "/save", "").expect(200).json();
    server.crash_and_resume();
    assert_eq!(tenant.read("/graph")["vertices"].as_array().unwrap().len(), 13);
    tenant.put("/vertex", json!({})).refused(507, "Quota exceeded", "1 MiB");
    tenant.set(0, "p", json!("shorter"));
    tenant.delete("/graphelement/1").expect(204);
    tenant.act("/trim");
    tenant.put("/load", json!({ "id": checkpoint["id"] })).refused(
        507,
        "Quota exceeded",
        "GraphMiB",
    );
    tenant.act("/tabularasa");
    tenant.vertex("fits");
}

#[test]
fn by_default_a_graph_gets_half_of_the_memory_and_a_larger_stored_one_still_opens() {
    let mut server = Server::with(SMALL_SERVER);
    first_refusal(|| put_large(&server, 1 << 20)).refused(507, "Quota exceeded", "48 MiB");
    server.write_config("[Limits]\nMemoryMiB = 32");
    server.crash_and_resume();
    assert!(server.get("/bulk/export").expect(200).text.len() > 47 << 20);
    server.send("DELETE", "/graphelements", json!(Vec::from_iter(0..40)).to_string()).expect(204);
    server.vertex("fits");
}

#[test]
fn the_disk_quota_counts_the_log_and_the_checkpoints() {
    let server = Server::with("[Limits]\nDiskMiB = 4");
    (0..3).for_each(|_| drop(put_large(&server, 500_000).expect(201)));
    let save = || server.send("PUT", "/save", "");
    let checkpoint = save().expect(200).json();
    save().refused(507, "Quota exceeded", "4 MiB that DiskMiB");
    first_refusal(|| put_large(&server, 500_000)).refused(507, "Quota exceeded", "DiskMiB");
    assert_eq!(server.read("/vertex/count"), 5);
    server.delete(&format!("/savegames/{}", checkpoint["id"].as_str().unwrap())).expect(204);
    put_large(&server, 500_000).expect(201);

    let unlimited = server.create_ns("unlimited", json!({ "quota": { "diskMiB": 0 } }));
    put_large(&unlimited, 5 << 20).expect(201);
}

#[test]
fn rewrites_of_a_small_graph_never_run_into_the_disk_quota() {
    let server = Server::single("[Limits]\nDiskMiB = 4");
    let id = server.vertex("v");
    (0..200).for_each(|round| drop(server.set(id, "p", text(100_000 + round))));
}

#[test]
fn writes_past_the_rate_are_refused_and_nothing_else_is() {
    let server = Server::start();
    let tenant = server.create_ns("tenant", json!({ "quota": { "writesPerSecond": 2 } }));
    let mut written = 0;
    let refusal = first_refusal(|| {
        let reply = tenant.put("/vertex", json!({}));
        written += u64::from(reply.status == 201);
        reply
    });
    let refusal = refusal.refused(429, "Too many requests", "WritesPerSecond");
    assert_eq!(refusal.header("Retry-After"), Some("1"));
    assert_eq!(tenant.read("/vertex/count"), written);
    tenant.post("/graphelements/get", json!([0])).expect(200);
    (0..10).for_each(|_| _ = server.vertex("another tenant"));
    wait_until("it may write again", || tenant.put("/vertex", json!({})).status == 201);
    tenant.delete("").expect(204);
}

#[test]
fn only_an_operator_sets_a_quota_and_it_stays_with_the_name() {
    let keys = [key_entry("op", "admin", &["*"], &[]), key_entry("own", "admin", &["t"], &[])];
    let server = Server::with(&keys.concat());
    let (operator, owner) = (server.key("op").ns("t"), server.key("own").ns("t"));
    let quota = json!({ "quota": { "graphMiB": 7, "writesPerSecond": 900 } });
    owner.put("", quota.clone()).expect(403);
    operator.put("", quota.clone()).expect(201);
    owner.patch("", json!({ "quota": null })).expect(403);
    owner.delete("").expect(204);
    assert_eq!(owner.put("", json!({})).expect(201).json()["quota"], quota["quota"]);

    operator.patch("", json!({ "quota": { "graphMib": 1 } })).invalid("graphMiB");
    let patched = operator.patch("", json!({ "quota": { "graphMiB": null } })).expect(200);
    assert_eq!(patched.json()["quota"], json!({ "writesPerSecond": 900 }));
}

#[test]
fn a_volatile_server_bounds_its_graphs_and_its_audit_log() {
    let server = Server::single(&format!("{SMALL_SERVER}[Durability]\nVolatile = true"));
    let events = json!(vec![json!({ "event_type": "e", "details": text(50_000) }); 4]);
    first_refusal(|| server.post("/api/v1/audit", events.clone())).refused(
        507,
        "Storage full",
        "MemoryMiB",
    );
    first_refusal(|| put_large(&server, 1 << 20)).expect(507);
    let other = server.create_ns("other", json!({}));
    first_refusal(|| put_large(&other, 1 << 20)).refused(503, "Server busy", "MemoryMiB");
    server.get("/vertex/0").expect(200);
    server.act("/tabularasa");
    put_large(&other, 1 << 20).expect(201);
}
