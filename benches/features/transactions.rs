//! `POST /transaction` and idempotency keys, beside the plain write that does the same.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use fastrand::Rng;

use crate::support::*;
use crate::{report, timed};

const CONNECTIONS: usize = 16;
const ROUND: Duration = Duration::from_millis(500);
/// The kinds of write take turns, so that a slow spell of the machine hits them all.
const ROUNDS: usize = 4;

/// A method with its path, and a body.
type Request = (String, String);
type Draw<'a> = &'a (dyn Fn(&mut Rng) -> Request + Sync);

pub fn run() {
    for (storage, config) in [("durable", ""), ("in memory", "[Durability]\nVolatile = true\n")] {
        let [small, large] = [1000, 1_000_000].map(|size| people(config, size));
        let plain = |rng: &mut Rng| {
            (
                format!("PUT /graphelement/{}/score", rng.usize(..1000)),
                format!(r#"{{"value":{}}}"#, rng.u32(..)),
            )
        };
        let by_id = |rng: &mut Rng| operation("update", rng.usize(..1000).to_string(), rng);
        let merge = |size| move |rng: &mut Rng| operation("merge", person(rng.usize(..size)), rng);
        let kinds: [(_, _, bool, Draw); 5] = [
            ("a plain write", &small, false, &plain),
            ("with an Idempotency-Key", &small, true, &plain),
            ("a transaction of one update", &small, false, &by_id),
            ("one merge among 1,000", &small, false, &merge(1000)),
            ("one merge among 1,000,000", &large, false, &merge(1_000_000)),
        ];
        let mut rates = [0.0; 5];
        for (rate, (_, server, is_keyed, request)) in
            (0..ROUNDS * 5).map(|it| (it % 5, kinds[it % 5]))
        {
            rates[rate] += rate_of(server, is_keyed, request) / ROUNDS as f64;
        }
        for ((what, ..), rate) in kinds.iter().zip(rates) {
            report(
                &format!("{storage}: {what}"),
                format_args!("{rate:.0}/s, {:.2} of plain", rate / rates[0]),
            );
        }
        let merges =
            (0..100_000).map(|n| format!(r#"{{"op":"merge","element":{}}}"#, person(950_000 + n)));
        let body = format!("[{}]", Vec::from_iter(merges).join(","));
        timed(&format!("{storage}: merges in one transaction, half new"), 100_000, || {
            large.send("POST", "/transaction", body).expect(200)
        });
    }
}

fn person(number: usize) -> String {
    format!(r#"{{"label":"person","properties":{{"email":"person{number}@example.com"}}}}"#)
}

fn operation(verb: &str, element: String, rng: &mut Rng) -> Request {
    let body =
        format!(r#"[{{"op":"{verb}","element":{element},"set":{{"score":{}}}}}]"#, rng.u32(..));
    ("POST /transaction".into(), body)
}

fn people(config: &str, count: usize) -> Server {
    let server = Server::single(config);
    for batch in Vec::from_iter((0..count).map(person)).chunks(100_000) {
        server.send("PUT", "/vertices", format!("[{}]", batch.join(","))).expect(200);
    }
    let (_, first) = operation("merge", person(0), &mut Rng::new());
    timed("the first merge, which builds the index", count, || {
        server.send("POST", "/transaction", first).expect(200)
    });
    server
}

fn rate_of(server: &Api, is_keyed: bool, request: Draw) -> f64 {
    let start = Instant::now();
    let write = || {
        let (mut rng, mut answered) = (Rng::new(), 0);
        let mut socket = BufReader::new(TcpStream::connect(&server.address).unwrap());
        while start.elapsed() < ROUND {
            let (line, body) = request(&mut rng);
            let key = if is_keyed {
                format!("Idempotency-Key: {:x}\r\n", rng.u128(..))
            } else {
                String::new()
            };
            let text = format!(
                "{line} HTTP/1.1\r\nHost: localhost\r\n{key}Content-Length: {}\r\n\r\n{body}",
                body.len()
            );
            socket.get_mut().write_all(text.as_bytes()).unwrap();
            read_success(&mut socket);
            answered += 1;
        }
        answered
    };
    let answered: usize = std::thread::scope(|scope| {
        let writers = [(); CONNECTIONS].map(|()| scope.spawn(write));
        writers.into_iter().map(|writer| writer.join().unwrap()).sum()
    });
    answered as f64 / start.elapsed().as_secs_f64()
}

fn read_success(socket: &mut BufReader<TcpStream>) {
    let mut head = String::new();
    while socket.read_line(&mut head).unwrap() > 2 {}
    assert!(head.starts_with("HTTP/1.1 2"), "{head}");
    let length = head.lines().find_map(|line| line.strip_prefix("content-length: "));
    socket.read_exact(&mut vec![0; length.map_or(0, |it| it.parse().unwrap())]).unwrap();
}
