//! Views through the Rust client, `graphfeed watch` and `graphfeed bench`.

use std::io::{BufRead, BufReader, Read, Write};
use std::net::{Shutdown, TcpListener, TcpStream};
use std::process::Command;
use std::sync::mpsc;
use std::thread;

use futures_util::StreamExt;
use futures_util::stream::LocalBoxStream;
use graphfeed::client::{Client, Delta, Element, Error, Query, ViewCopy, ViewUpdate};
use serde_json::value::RawValue;
use tokio::runtime::Runtime;

use crate::bench::{
    assert_fails, bench, bench_at, counts, faulty_proxy, report, scratch_namespaces,
};
use crate::command_line::{client, complaint, printed};
use crate::support::*;

const PEOPLE: &str = "MATCH (p:person) RETURN p";
const LONG_NUMBER: &str = "123456789012345678901234567890.000000000000000000010";

fn runtime() -> Runtime {
    tokio::runtime::Builder::new_current_thread().enable_all().build().unwrap()
}

fn client_at(address: &str) -> Client {
    Client::new(format!("http://{address}").parse().unwrap()).unwrap()
}

/// A vertex whose properties are given as text, so that its numbers keep their digits.
fn person(api: &Api, properties: &str) -> i64 {
    let body = format!(r#"{{"label":"person","properties":{properties}}}"#);
    api.send("PUT", "/vertex", body).expect(201).json()["id"].as_i64().unwrap()
}

fn ids<'a>(elements: impl IntoIterator<Item = &'a Element>) -> Vec<i32> {
    elements.into_iter().map(Element::id).collect()
}

/// A view that is being followed, and its copy.
struct Follower {
    updates: LocalBoxStream<'static, Result<ViewUpdate, Error>>,
    runtime: Runtime,
    copy: ViewCopy,
}

impl Follower {
    fn new(client: &Client, query: &Query) -> Self {
        let updates = client.follow_view(query).boxed_local();
        Self { updates, runtime: runtime(), copy: ViewCopy::default() }
    }

    fn next(&mut self) -> Result<ViewUpdate, Error> {
        let next = async { tokio::time::timeout(PATIENCE, self.updates.next()).await };
        self.runtime.block_on(next).unwrap().unwrap()
    }

    /// Applies the next update, and says how often the stream was interrupted before it.
    fn change(&mut self) -> (Delta, usize) {
        let mut interruptions = 0;
        loop {
            match self.next().unwrap() {
                ViewUpdate::Changed(delta) => {
                    self.copy.apply(delta.clone());
                    return (delta, interruptions);
                }
                ViewUpdate::Interrupted { .. } => interruptions += 1,
                _ => {}
            }
        }
    }
}

/// Starts a proxy that cuts its nth connection right after the nth of these texts has passed, and
/// returns its address.
fn cutting_proxy(server: &Server, cuts: &'static [&'static str]) -> String {
    let (listener, upstream) = (TcpListener::bind("127.0.0.1:0").unwrap(), server.address.clone());
    let address = listener.local_addr().unwrap().to_string();
    thread::spawn(move || {
        for (index, mut client) in listener.incoming().map_while(Result::ok).enumerate() {
            let mut server = TcpStream::connect(&upstream).unwrap();
            let (mut requests, mut inlet) =
                (client.try_clone().unwrap(), server.try_clone().unwrap());
            thread::spawn(move || std::io::copy(&mut requests, &mut inlet));
            let (mut seen, mut buffer) = (Vec::new(), vec![0; 1 << 16]);
            while let Ok(length @ 1..) = server.read(&mut buffer) {
                let passed = seen.len();
                seen.extend(&buffer[..length]);
                let find =
                    |cut: &&str| Some(memchr::memmem::find(&seen, cut.as_bytes())? + cut.len());
                let end = cuts.get(index).and_then(find);
                if client.write_all(&seen[passed..end.unwrap_or(seen.len())]).is_err()
                    || end.is_some()
                {
                    break;
                }
            }
            let _ = (client.shutdown(Shutdown::Both), server.shutdown(Shutdown::Both));
        }
    });
    address
}

#[test]
fn a_copy_follows_its_view_through_a_restart_and_keeps_every_digit() {
    let mut server = Server::start();
    let acme = server.create_ns("acme", json!({}));
    let ada = person(&acme, &format!(r#"{{"name":"Ada","n":{LONG_NUMBER}}}"#));
    let bob = person(&acme, r#"{"n":123456789012345678901234567890}"#);
    let client = client_at(&server.address).namespace("acme");
    // The parameters are longer than a URL may be.
    let query = Query::new(
        "MATCH (p:person {n: $n}) WHERE p.name <> $long OPTIONAL MATCH (p)-[r]->() RETURN p, r",
    );
    let number = RawValue::from_string(LONG_NUMBER.into()).unwrap();
    let query = query.param("n", number).unwrap().param("long", "x".repeat(200_000)).unwrap();

    let mut view = Follower::new(&client, &query);
    assert!(view.change().0.reset);
    assert_eq!(ids(view.copy.vertices()), [0]);
    let first = view.copy.get(0).unwrap();
    assert_eq!(first.properties()["n"].get(), LONG_NUMBER);
    assert_eq!((first.label(), first.property("name").unwrap()), (Some("person"), Some("Ada")));
    assert!(
        first.property::<u8>("name").is_err() && first.property::<u8>("age").unwrap().is_none()
    );

    let knows = acme.edge(ada, "knows", bob);
    assert!(!view.change().0.reset);
    let edge = view.copy.edges().next().unwrap();
    assert_eq!((edge.edge_type(), edge.ends()), (Some("knows"), Some((0, 1))));
    let once = view.runtime.block_on(client.query(&query)).unwrap();
    assert!(
        once.vertices.iter().eq(view.copy.vertices()) && once.edges.iter().eq(view.copy.edges())
    );
    assert_eq!(Some(seq_of_cursor(&once.cursor)), view.copy.seq());

    server.crash_and_resume();
    acme.delete(&format!("/graphelement/{knows}")).expect(204);
    assert!(view.change().0.reset);
    assert_eq!(view.copy.len(), 1);
    acme.set(ada, "n", json!(0));
    assert_eq!(view.change().0.remove, [0]);
    assert!(view.copy.is_empty());

    acme.delete("").expect(204);
    assert!(view.next().unwrap_err().to_string().contains("Namespace dropped"));
}

#[test]
fn a_cut_within_a_large_update_shows_none_of_it() {
    let server = Server::start();
    let large = json!({ "label": "person", "properties": { "text": "x".repeat(300_000) } });
    server.put("/vertices", json!(vec![large; 10])).expect(200);
    // After a frame with `more`, within a frame, before the last id, and within the last frame's end.
    let proxy = cutting_proxy(&server, &["+\n\n", "xxx", "]}\n", "]}\nid: "]);
    let mut view = Follower::new(&client_at(&proxy), &Query::new(PEOPLE));
    let (delta, interruptions) = view.change();
    assert_eq!((delta.reset, ids(&delta.put), interruptions), (true, Vec::from_iter(0..10), 4));
}

#[test]
fn a_reconnect_resumes_from_the_last_whole_update() {
    let server = Server::start();
    person(&server, "{}");
    let proxy = cutting_proxy(&server, &["lost"]);
    let mut view = Follower::new(&client_at(&proxy), &Query::new(PEOPLE));
    view.change();
    person(&server, r#"{"name":"lost"}"#);
    let (delta, interruptions) = view.change();
    assert_eq!((delta.reset, ids(&delta.put), interruptions), (false, vec![1], 1));
    assert_eq!(view.copy.len(), 2);
}

#[test]
fn a_view_token_needs_no_query_and_may_bring_none() {
    let secret = "a secret of more than thirty-two bytes";
    let server = Server::with(&format!("[Security]\nApiKey = \"k\"\nJwtSecret = {secret:?}"));
    server.key("k").vertex("hidden");
    server.key("k").vertex("person");
    let claims =
        json!({ "exp": u32::MAX, "access": "view", "namespaces": ["default"], "query": PEOPLE });
    let key = jsonwebtoken::EncodingKey::from_secret(secret.as_bytes()).unwrap();
    let token = jsonwebtoken::encode(&Default::default(), &claims, &key).unwrap();

    let holder = client_at(&server.address).key(&token);
    assert_eq!(ids(&Follower::new(&holder, &Query::default()).change().0.put), [1]);
    assert_eq!(ids(&runtime().block_on(holder.query(&Query::default())).unwrap().vertices), [1]);
    let refusal = Follower::new(&holder, &Query::new(PEOPLE)).next();
    assert!(matches!(refusal, Err(Error::Refused(refusal)) if refusal.status == 403));
    let watched =
        client(&server, &["watch", "--count", "1"]).env("GRAPHFEED_API_KEY", token).output();
    assert_eq!(printed(watched.unwrap())[0]["put"][0]["id"], 1);
}

#[test]
fn watch_prints_a_line_for_each_update_and_ends_quietly_without_a_reader() {
    let server = Server::start();
    let acme = server.create_ns("acme", json!({}));
    let ada = person(&acme, &format!(r#"{{"zip":"007","age":36,"n":{LONG_NUMBER}}}"#));
    let query = "MATCH (p {zip: $zip, age: $age, n: $n}) RETURN p";
    let params = format!(r#"{{"age":1,"n":{LONG_NUMBER}}}"#);
    let flags = ["--ns", "acme", "--params", &params, "--param", "zip=007", "--param", "age=36"];
    let mut watch = client(&server, &[&["watch", query], &flags[..]].concat()).spawn().unwrap();
    let (stdout, (sender, lines)) = (watch.stdout.take().unwrap(), mpsc::channel());
    thread::spawn(move || {
        BufReader::new(stdout).lines().take(2).try_for_each(|it| sender.send(it))
    });
    let line = || lines.recv_timeout(PATIENCE).unwrap().unwrap();

    let first = line();
    assert!(first.starts_with(r#"{"seq":1,"reset":true,"remove":[],"put":[{"id":0,"#), "{first}");
    assert!(first.contains(LONG_NUMBER), "{first}");
    acme.set(ada, "age", json!(37));
    assert_eq!(line(), r#"{"seq":2,"remove":[0],"put":[]}"#);
    wait_until("it exits", || watch.try_wait().unwrap().is_some());
    assert!(printed(watch.wait_with_output().unwrap()).is_empty());
}

#[test]
fn watch_points_at_the_fault_in_a_query() {
    let server = Server::start();
    let query = "MATCH (p)\r\nWHERE p.name =\t'東京\u{1b}' AND p.a = $absent RETURN p";
    let said = complaint(client(&server, &["watch", query]).output().unwrap());
    let excerpt = format!(
        "\n  WHERE p.name = '東京\\u{{1b}}' AND p.a = $absent RETURN p\n{}^\n",
        " ".repeat(40)
    );
    assert!(said.contains("At line 2, column 32: ") && said.ends_with(&excerpt), "{said}");
    assert!(
        complaint(client(&server, &["watch", "--param", "a"]).output().unwrap())
            .contains("NAME=VALUE")
    );
    assert!(
        complaint(client(&server, &["watch", "--params", "[]"]).output().unwrap())
            .contains("--params")
    );
}

/// A terminal of 60 columns and 12 rows, in a tmux server of its own.
struct Terminal<'a>(&'a Server);

impl<'a> Terminal<'a> {
    fn running(server: &'a Server, script: &str) -> Self {
        let terminal = Self(server);
        terminal.tmux(&["new-session", "-d", "-x", "60", "-y", "12", "sh", "-c", script]);
        terminal
    }

    fn command(&self) -> Command {
        let mut command = Command::new("tmux");
        command.args(["-u", "-f", "/dev/null", "-S"]).arg(self.0.path("tmux"));
        command.env("LC_ALL", "C.UTF-8").env_remove("GRAPHFEED_API_KEY");
        command
    }

    fn tmux(&self, arguments: &[&str]) -> String {
        services::run(self.command().args(arguments))
    }

    /// Waits until the screen has all of these, and returns it.
    #[track_caller]
    fn shows(&self, texts: &[&str]) -> String {
        let mut screen = String::new();
        wait_until(&format!("the screen has {texts:?}"), || {
            screen = self.tmux(&["capture-pane", "-p"]);
            texts.iter().all(|text| screen.contains(text))
        });
        screen
    }
}

impl Drop for Terminal<'_> {
    fn drop(&mut self) {
        let _ = self.command().arg("kill-server").status();
    }
}

#[test]
#[ignore = "needs tmux"]
fn watch_keeps_a_table_within_a_terminal_and_leaves_the_terminal_sane() {
    let server = Server::start();
    person(&server, &json!({ "name": "東京".repeat(40) }).to_string());
    person(&server, &json!({ "name": "\u{1b}[2J\n" }).to_string());
    server.vertices("person", 18);
    server.edge(0, "knows", 1);
    let script = format!(
        "trap : INT; {:?} watch --url {}; echo \"status $?\"; read line",
        binary(),
        server.url("")
    );
    let terminal = Terminal::running(&server, &script);
    let screen = terminal.shows(&["live | seq 21 | 20 vertices, 1 edge", "15 vertices not shown"]);
    assert!(screen.trim_start().starts_with("VERTEX  LABEL   name\n"), "{screen}");
    terminal.shows(&["京…\n  1 ", r#""\u001b[2J\n""#, "  20    0     knows  1\n"]);

    server.set(19, "name", json!("Ada"));
    terminal.shows(&["~ 19      person  Ada", "+0 ~1 -0"]);
    server.vertex("city");
    terminal.shows(&["+ 21      city"]);
    terminal.tmux(&["resize-window", "-x", "70", "-y", "40"]);
    assert!(!terminal.shows(&["  18      person", "21 vertices"]).contains("not shown"));

    server.patch("/ns/default", json!({ "feed": { "enabled": false } })).expect(200);
    terminal.shows(&["reconnecting | seq 23", "503"]);
    server.patch("/ns/default", json!({ "feed": null })).expect(200);
    terminal.shows(&["live | seq 23"]);

    terminal.tmux(&["send-keys", "C-c"]);
    terminal.shows(&["stopped | seq 23", "\nstatus 0"]);
    assert_eq!(terminal.tmux(&["display", "-p", "#{cursor_flag}#{alternate_on}"]).trim(), "10");
}

#[test]
fn bench_delivers_every_change_to_every_subscriber_of_its_view() {
    let server = Server::start();
    for (flags, subscribers_of_a_view) in [
        ("--views 1 --subscribers 5", 5),
        ("--views 3 --namespaces 2 --subscribers 12 --batch 25", 2),
        ("--views 120 --rate 200", 1),
    ] {
        let result = report(&bench(&server, &format!("--json --seconds 0.5 {flags}")), 0);
        let [events, deliveries, updates] = counts(&result, ["events", "deliveries", "updates"]);
        assert!(events > 0 && deliveries == events * subscribers_of_a_view, "{result}");
        assert!((1..=deliveries).contains(&updates), "{result}");
        assert_eq!(counts(&result, ["gaps", "repeats", "wrongCopies"]), [0; 3]);
        assert!(!flags.contains("--rate") || result["latencyMs"]["samples"] == deliveries);
    }
    assert_fails(&bench(&server, "--views 3 --subscribers 2"), "raise --subscribers");
    assert!(scratch_namespaces(&server).is_empty());
}

#[test]
fn bench_fails_if_a_copy_ends_up_wrong() {
    let server = Server::start();
    let proxy = faulty_proxy(&server, r#""score":0"#, r#""score":9"#);
    let flags = "--json --views 1 --subscribers 2 --rate 10 --seconds 0.3";
    let output = bench_at(&server, &proxy, flags).output().unwrap();
    assert_eq!(counts(&report(&output, 1), ["gaps", "wrongCopies"]), [0, 2]);
    assert_fails(&output, "2 copies of views ended up wrong");
}
