//! Bad input gets a problem that names the cause, changes nothing and emits nothing.

use std::io::{Read, Write};

use crate::support::*;

#[test]
fn each_refusal_names_its_cause_and_leaves_no_trace() {
    let server = Server::start();
    let (removed, _) = (server.vertex("removed"), server.vertex("kept"));
    server.delete(&format!("/graphelement/{removed}")).expect(204);
    let (graph, cursor) = (server.read("/graph"), server.cursor());

    let long = "x".repeat(1025);
    let deep = format!(r#"{{"value":{}{}}}"#, "[".repeat(100_000), "]".repeat(100_000));
    for (method, path, body, cause) in [
        ("PUT", "/vertex", "", "body"),
        ("PUT", "/vertex", "{", "not valid JSON"),
        ("PUT", "/vertex", "{} {}", "trailing"),
        ("PUT", "/vertex", "[]", "an object"),
        ("PUT", "/vertex", r#"{"lable":"a"}"#, "`lable`"),
        ("PUT", "/vertex", r#"{"label":7}"#, "label"),
        ("PUT", "/vertex", r#"{"properties":{"a":1,"a":2}}"#, "twice"),
        ("PUT", "/vertex", &format!(r#"{{"label":"{long}"}}"#), "1024"),
        ("PUT", "/vertices", r#"[{},{"properties":3}]"#, "[1].properties"),
        ("PUT", "/vertices", &format!("[{}{{}}]", "{},".repeat(100_000)), "100000"),
        ("PUT", "/edge", r#"{"sourceVertex":1,"targetVertex":1}"#, "edgePropertyId"),
        ("PUT", "/graphelement/1/key", "{}", "`value`"),
        ("PUT", "/graphelement/1/key", &deep, "64"),
        ("PUT", "/graphelement/1/key", r#"{"value":["\ud800"]}"#, "surrogate"),
        ("PUT", "/graphelement/1/key", r#"{"propertyId":"other","value":1}"#, "propertyId"),
        (
            "PUT",
            "/graphelement/1/key",
            r#"{"fullQualifiedTypeName":"System.Int32","propertyValue":"x"}"#,
            "Int32",
        ),
        ("PUT", &format!("/graphelement/1/{long}"), r#"{"value":1}"#, "1024"),
        ("PUT", "/graphelement/1/%ff", r#"{"value":1}"#, "UTF-8"),
        ("PUT", "/graphelement/1/embedding/e", r#"{"vector":[1,"x"]}"#, "vector"),
        (
            "PUT",
            "/graphelements/properties",
            r#"[{"graphElementId":1,"propertyId":"k","value":1,"remove":true}]"#,
            "only one",
        ),
        ("GET", "/vertex/2147483648", "", "int32"),
        ("POST", "/analytics/degree", "{}", "writeBack"),
    ] {
        server.send(method, path, body).invalid(cause);
    }
    server.send("PUT", "/vertex", &b"{\"label\":\"\xfc\"}"[..]).invalid("UTF-8");
    for (method, path, body) in [
        ("PUT", "/graphelement/0/key", r#"{"value":1}"#),
        ("DELETE", "/graphelement/0", ""),
        ("DELETE", "/graphelements", "[1,0]"),
        ("PUT", "/edge", r#"{"sourceVertex":1,"targetVertex":0,"edgePropertyId":"e"}"#),
        (
            "PUT",
            "/graphelements/properties",
            r#"[{"graphElementId":1,"propertyId":"k","value":1},{"graphElementId":0,"propertyId":"k","value":1}]"#,
        ),
    ] {
        server.send(method, path, body).refused(404, "Element not found", "0");
    }
    server.get("/nothing").refused(404, "Not found", "/nothing");
    server.get("/ns/default/nothing").refused(404, "Not found", "/nothing");
    assert_eq!(
        server.get("/vertex").refused(405, "Method not allowed", "GET").header("Allow"),
        Some("PUT")
    );
    server.header("Content-Encoding", "gzip").put("/vertex", json!({})).refused(
        415,
        "Unsupported encoding",
        "gzip",
    );
    assert_eq!((server.read("/graph"), server.cursor()), (graph, cursor));
}

#[test]
fn a_body_past_its_limit_is_refused_before_it_is_sent() {
    let server = Server::start();
    for (request, bytes, limit) in
        [("PUT /vertices", 320u64 << 20, "32 MiB"), ("POST /bulk/import", 5 << 30, "512 MiB")]
    {
        let mut socket = std::net::TcpStream::connect(&server.address).unwrap();
        write!(socket, "{request} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {bytes}\r\n\r\n")
            .unwrap();
        let mut answer = String::new();
        socket.read_to_string(&mut answer).unwrap();
        assert!(answer.starts_with("HTTP/1.1 413") && answer.contains(limit), "{answer}");
    }
}

#[test]
fn a_chunked_body_is_refused_once_it_passes_the_limit() {
    let server = Server::start();
    let mut socket = std::net::TcpStream::connect(&server.address).unwrap();
    socket
        .write_all(
            b"PUT /vertices HTTP/1.1\r\nHost: localhost\r\nTransfer-Encoding: chunked\r\n\r\n",
        )
        .unwrap();
    let chunk = format!("100000\r\n{}\r\n", " ".repeat(1 << 20));
    (0..33).for_each(|_| drop(socket.write_all(chunk.as_bytes())));
    let mut status = [0; 12];
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 413");
}
