//! Signing out ends one session, for every copy of its cookie and on every node.

use crate::access::cookie_of;
use crate::support::services::{Postgres, new_database};
use crate::support::*;
use crate::tokens::{SECRET, claims, hs256};

const WITH_KEY: &str = "[Security]\nApiKey = \"k\"\n";

fn sign_in(server: &Server, secret: &str) -> Api {
    server.header("Cookie", &cookie_of(&server.key(secret)))
}

#[test]
fn signing_out_ends_every_copy_and_its_streams_but_no_other_session() {
    let mut server = Server::with(&format!("{WITH_KEY}JwtSecret = {SECRET:?}"));
    for secret in ["k".to_owned(), hs256(claims(600, "read", &["*"]))] {
        let [earlier, leaving, later] = [(); 3].map(|()| sign_in(&server, &secret));
        let (ending, mut lasting) =
            ([leaving.feed(""), leaving.stream("/api/v1/feed")], earlier.feed(""));

        leaving.delete("/session").expect(204);
        leaving.get("/graph").refused(401, "Unauthorized", "session");
        server.key("k").vertex("later");
        crate::audit::append(&server.key("k"), 1);
        for stream in ending {
            assert!(stream.ends_with("closed 401 Unauthorized").is_empty());
        }
        assert_eq!(lasting.event()["label"], "later");

        server.crash_and_resume();
        leaving.get("/graph").refused(401, "Unauthorized", "session");
        for session in [earlier, later, sign_in(&server, &secret)] {
            session.get("/graph").expect(200);
        }
    }
}

#[test]
fn a_browser_that_signed_in_twice_is_signed_out_once() {
    let server = Server::with(WITH_KEY);
    let first_tab = sign_in(&server, "k");
    let stream = first_tab.feed("");
    let second_tab = server.header("Cookie", &cookie_of(&first_tab.key("k")));
    // The key identifies the caller, and the cookie still names the session to end.
    second_tab.key("k").delete("/session").expect(204);
    first_tab.get("/graph").expect(401);
    stream.ends_with("closed 401 Unauthorized");
    server.header("Cookie", &cookie_of(&first_tab.key("k"))).get("/graph").expect(200);
}

#[test]
fn a_flood_of_sign_outs_fills_a_bounded_room_and_spares_other_keys() {
    let server =
        Server::single(&["flood", "calm"].map(|key| key_entry(key, "read", &["*"], &[])).concat());
    let bystander = sign_in(&server, "calm");
    let sessions = Vec::from_iter((0..1000).map(|_| sign_in(&server, "flood")));
    for wave in sessions.chunks(100) {
        std::thread::scope(|scope| {
            wave.iter().for_each(|it| drop(scope.spawn(|| it.delete("/session").expect(204))));
        });
    }
    sessions.iter().for_each(|session| drop(session.get("/session").expect(401)));
    bystander.get("/session").expect(200);
    sign_in(&server, "flood").get("/session").expect(200);

    let database = rusqlite::Connection::open(server.path("data/graphfeed.db")).unwrap();
    let rows: i64 = database.query_row("SELECT COUNT(*) FROM meta", [], |row| row.get(0)).unwrap();
    assert!(rows < 400, "{rows}");
}

#[test]
#[ignore = "needs PostgreSQL"]
fn a_sign_out_holds_on_every_node() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let [here, asked, streaming] = Server::nodes(WITH_KEY, &database);
    let (cookie, other) = (cookie_of(&here.key("k")), cookie_of(&here.key("k")));
    let stream = streaming.header("Cookie", &cookie).feed("");
    asked.header("Cookie", &cookie).get("/session").expect(200);

    here.header("Cookie", &cookie).delete("/session").expect(204);
    asked.header("Cookie", &cookie).get("/session").expect(401);
    stream.ends_with("closed 401 Unauthorized");
    asked.header("Cookie", &other).get("/session").expect(200);
}
