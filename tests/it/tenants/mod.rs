//! No tenant can hurt another, and memory follows use. `cargo bench --bench tenants` has the loads
//! at full size, with their timing.

mod answers;
mod commits;
mod disk;
mod history;
mod quotas;
mod reservations;
mod residency;
mod shares;

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::support::*;

/// The server has 96 MiB, so a graph may take 48 and a tenant's share is 16.
const SMALL_SERVER: &str = "[Limits]\nMemoryMiB = 96\n";

fn metric(server: &Api, name: &str) -> u64 {
    let (text, start) = (server.get("/metrics").expect(200).text, format!("graphfeed_{name} "));
    text.lines().find_map(|line| line.strip_prefix(&start)).unwrap().parse().unwrap()
}

#[track_caller]
fn wait_until_none_is_resident(server: &Api) {
    wait_until("all have left memory", || metric(server, "resident_namespaces") == 0);
}

fn text(bytes: usize) -> Value {
    json!("x".repeat(bytes))
}

/// Tries to make a vertex of about this size.
fn put_large(api: &Api, bytes: usize) -> Reply {
    api.put("/vertex", json!({ "properties": { "p": text(bytes) } }))
}

/// The first answer that isn't a success.
#[track_caller]
fn first_refusal(request: impl FnMut() -> Reply) -> Reply {
    let mut replies = std::iter::repeat_with(request).take(2000);
    replies.find(|reply| reply.status >= 300).expect("nothing was refused")
}

/// Sends the head of a request and the start of its body, and reads nothing.
fn begin(api: &Api, method: &str, path: &str, length: usize, body: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(&api.address).unwrap();
    let head =
        format!("{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Length: {length}\r\n\r\n");
    // The server may have refused it already.
    let _ = socket.write_all(head.as_bytes()).and_then(|()| socket.write_all(body));
    socket
}

/// Begins to read the whole graph, and stops after the status.
fn stall_read(api: &Api, path: &str) -> TcpStream {
    let (mut socket, mut status) = (begin(api, "GET", path, 0, b""), [0; 12]);
    socket.read_exact(&mut status).unwrap();
    assert_eq!(&status, b"HTTP/1.1 200");
    socket
}

/// Adds this many vertices of a little under 1 MiB.
fn fill(api: &Api, mib: usize) {
    (0..mib).for_each(|_| drop(put_large(api, (1 << 20) - 1000).expect(201)));
}

fn charged_mib(server: &Api) -> u64 {
    metric(server, "memory_bytes") >> 20
}
