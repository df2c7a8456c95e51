//! Tokens for one view, and sessions for one namespace.

use super::closing::refused_for_now;
use super::*;
use crate::tokens::{SECRET, claims, hs256};

const OWN: &str = "MATCH (p:person {owner: $me}) RETURN p{.name}";

fn secured() -> Server {
    Server::with(&format!("[Security]\nApiKey = \"k\"\nJwtSecret = {SECRET:?}"))
}

fn view_claims(seconds_left: i64, owner: &str) -> Value {
    let mut claims = claims(seconds_left, "view", &["default"]);
    (claims["sub"], claims["query"], claims["params"]) =
        (json!(owner), json!(OWN), json!({ "me": owner }));
    claims
}

#[test]
fn a_view_token_opens_its_view_and_nothing_else() {
    let server = secured();
    let (root, user) = (server.key("k"), server.key(&hs256(view_claims(600, "ada"))));
    root.create_ns("other", json!({}));
    for owner in ["ada", "bob"] {
        root.put(
            "/vertex",
            json!({ "label": "person", "properties": { "owner": owner, "name": owner } }),
        )
        .expect(201);
    }
    let own = json!([{ "id": 0, "label": "person", "properties": { "name": "ada" } }]);
    assert_eq!(user.stream("/view").event()["put"], own);
    assert_eq!(user.ns("default").post("/query", json!({})).expect(200).json()["vertices"], own);

    for path in
        [path_of(OWN), "/view?query=".into(), "/view?params=%7B%7D".into(), "/view?PARAMS=x".into()]
    {
        user.get(&path).refused(403, "Forbidden", "own query");
    }
    for body in [json!({ "query": PEOPLE }), json!({ "params": { "me": "bob" } })] {
        user.post("/query", body).refused(403, "Forbidden", "own query");
    }
    user.ns("other").get("/view").refused(403, "Forbidden", "scope");
    let document = root.read("/openapi.json");
    for (path, operations) in document["paths"].as_object().unwrap() {
        let is_closed = |(_, it): &(_, &Value)| {
            it.get("security").is_none() && !it["description"].to_string().contains("view token")
        };
        for (method, _) in operations.as_object().unwrap().iter().filter(is_closed) {
            let reply = user.send(
                &method.to_uppercase(),
                &path.replace("{ns}", "default").replace(['{', '}'], ""),
                "",
            );
            assert_eq!(reply.refused(403, "Forbidden", "view token").header("Set-Cookie"), None);
        }
    }

    let no_query = server.key(&hs256(claims(600, "view", &["*"])));
    no_query.get("/view").refused(403, "Forbidden", "`query` claim");
    no_query.get(&path_of(PEOPLE)).refused(403, "Forbidden", "`query` claim");
}

#[test]
fn claims_of_the_same_names_mean_nothing_in_another_token() {
    let server = secured();
    let mut claims = claims(600, "read", &["*"]);
    (claims["query"], claims["params"]) = (json!(7), json!("theirs"));
    server.key("k").vertex("a");
    assert_eq!(ids(&server.key(&hs256(claims)).stream("/view").event()["put"]), [0]);
}

#[test]
fn one_subject_gets_a_hundred_streams_which_end_when_its_token_does() {
    let server = secured();
    let user = |seconds_left, owner| server.key(&hs256(view_claims(seconds_left, owner)));
    let _streams = Vec::from_iter((0..100).map(|n| user(600 + n, "ada").stream("/view")));
    refused_for_now(&user(900, "ada"), "/view", "Subscriber limit reached", "`sub`");
    let frames = user(3, "bob").stream("/view").ends_with("closed 401 Unauthorized");
    assert_eq!(frames.len(), 1);
}

#[test]
fn a_session_for_a_namespace_opens_only_that() {
    let server = secured();
    let root = server.key("k");
    let [acme, _] = ["acme", "beta"].map(|name| root.create_ns(name, json!({})));
    let set_cookie = acme.act("/session").header("Set-Cookie").unwrap().to_owned();
    // A browser then takes the path of the request, whatever prefix a proxy has removed from it.
    assert!(!set_cookie.contains("Path") && set_cookie.contains("HttpOnly"), "{set_cookie}");
    let cookie = set_cookie.split(';').next().unwrap();
    let browser = server.header("Cookie", cookie);

    let reader = Reader::open(&browser.ns("acme"), PEOPLE);
    assert_eq!(browser.ns("acme").read("/session")["isSession"], true);
    for path in ["/ns/beta/view", "/graph", "/ns", "/api/v1/audit", "/session"] {
        browser.get(path).refused(403, "Forbidden", "only the namespace \"acme\"");
    }
    browser.ns("acme").put("/vertex", json!({})).refused(403, "Forbidden", "only reads");
    browser.ns("acme").post("/session", json!({})).refused(403, "Forbidden", "can't start another");

    let both = server.header("Cookie", &format!("{cookie}; {}", crate::access::cookie_of(&root)));
    both.ns("acme").delete("/session").expect(204);
    reader.stream.ends_with("closed 401 Unauthorized");
    browser.ns("acme").get("/view").refused(401, "Unauthorized", "session");
    both.ns("acme").get("/graph").expect(200);
}
