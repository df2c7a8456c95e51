//! What a view's stream carries.

use super::*;

#[test]
fn elements_enter_change_and_leave_and_other_commits_send_nothing() {
    let server = Server::start();
    let query =
        "MATCH (p:person)-[m:memberOf]->(t:team {name: 'red'}) WHERE p.age >= 18 RETURN p{.age}, m";
    let mut reader = Reader::at(&server, &path_of(query));
    assert!(reader.stream.head.contains("content-type: text/event-stream; charset=utf-8"));
    assert_eq!(reader.update(), [json!({ "seq": 0, "reset": true, "remove": [], "put": [] })]);

    let (person, team) = (server.vertex("person"), server.vertex("team"));
    let member = server.edge(person, "memberOf", team);
    server.set(team, "name", json!("red"));
    let cursor = server.set(person, "age", json!(18)).cursor();
    let put = json!([
        { "id": person, "label": "person", "properties": { "age": 18 } },
        { "id": member, "edgePropertyId": "memberOf", "sourceVertex": person, "targetVertex": team, "properties": {} },
    ]);
    assert_eq!(
        reader.update(),
        [json!({ "seq": seq_of_cursor(&cursor), "remove": [], "put": put })]
    );

    server.set(person, "secret", json!("not returned"));
    server.set(team, "size", json!(1));
    server.act("/trim");
    server.set(server.vertex("person"), "age", json!(40));
    // This waits until the views reflect those writes, so that the next one isn't merged with them.
    Reader::open(&server, query);
    server.set(person, "age", json!(19));
    assert_eq!(reader.change(), (vec![], vec![person]));
    server.set(team, "name", json!("blue"));
    assert_eq!(reader.change(), (vec![person, member], vec![]));
}

#[test]
fn an_update_never_shows_half_a_transaction() {
    let server = Server::start();
    server.vertices("person", 2);
    let mut reader = Reader::open(&server, PEOPLE);
    let last = std::thread::scope(|scope| {
        let writer = scope.spawn(|| {
            let write = |n: i64| {
                let both =
                    [0, 1].map(|id| json!({ "graphElementId": id, "propertyId": "n", "value": n }));
                server.put("/graphelements/properties", json!(both)).expect(204).cursor()
            };
            Vec::from_iter((1..=300).map(write)).remove(299)
        });
        while reader.copy[&0]["properties"]["n"] != 300 {
            let seq = seq(&reader.update()[0]);
            assert_eq!(
                [0, 1].map(|id| reader.copy[&id]["properties"]["n"].as_u64().unwrap()),
                [seq / 2 - 1; 2]
            );
        }
        writer.join().unwrap()
    });
    assert_eq!(seq_of_cursor(&last), 602);
}

#[test]
fn large_updates_come_in_frames_of_about_a_mebibyte() {
    let server = Server::start();
    let mut early = Reader::open(&server, PEOPLE);
    add_people(&server, 5000, 1000);
    let mut late = Reader::at(&server, &path_of(PEOPLE));
    for reader in [&mut early, &mut late] {
        let frames = reader.update();
        assert_eq!(frames[0]["reset"], true);
        assert!((5..=6).contains(&frames.len()), "{} frames", frames.len());
        assert!(frames.iter().all(|frame| frame.to_string().len() < 1200 << 10));
        assert_eq!(reader.copy, result_of(&server, PEOPLE));
    }

    add_people(&server, 3000, 1000);
    let last = server.vertex("person");
    for mut reader in [early, late] {
        let mut put = reader.change().1;
        if put.len() == 3000 {
            put.extend(reader.change().1);
        }
        assert_eq!(put, Vec::from_iter(5000..=last));
    }
}

#[test]
fn a_stalled_reader_gets_merged_updates() {
    let server = Server::with("[Limits]\nMemoryMiB = 96\n");
    server.vertices("person", 3);
    let (mut stalled, mut steady) = (Reader::open(&server, PEOPLE), Reader::open(&server, PEOPLE));
    let mut last = 0;
    for round in 0..400 {
        let text = format!("{round}{}", "x".repeat(100_000));
        last = seq_of_cursor(&server.set(round % 3, "bio", json!(text)).cursor());
        steady.reach(last);
    }
    assert!(stalled.reach(last) < 300);
    assert_eq!(stalled.copy, steady.copy);
    server.delete("/graphelement/1").expect(204);
    assert_eq!(stalled.change(), (vec![1], vec![]));
}

#[test]
fn a_trim_a_clear_or_a_load_that_changes_the_view_resets_it() {
    let server = Server::start();
    server.vertices("person", 3);
    let saved = server.put("/save", json!({})).expect(200).json();
    let mut reader = Reader::open(&server, PEOPLE);
    server.delete("/graphelement/0").expect(204);
    reader.change();
    let load = || server.put("/load", json!({ "id": saved["id"] })).expect(204);
    for (void, expected) in [
        (&(|| server.act("/trim")) as &dyn Fn() -> Reply, 2),
        (&|| server.act("/tabularasa"), 0),
        (&load, 3),
    ] {
        void();
        assert_eq!(reader.update()[0]["reset"], true);
        assert_eq!(Vec::from_iter(reader.copy.keys().copied()), Vec::from_iter(0..expected));
    }
}

#[test]
fn values_keep_their_digits_and_stay_on_one_line() {
    let server = Server::start();
    let long = "é\u{2028}".repeat(100_000);
    let body =
        format!(r#"{{"label":"a\nb","properties":{{"n":12345678901234567890.10,"t":"{long}"}}}}"#);
    server.send("PUT", "/vertex", body).expect(201);
    let data = server.stream("/view").frame().data.unwrap();
    assert!(data.contains(r#""n":12345678901234567890.10"#) && !data.contains('\u{2028}'));
    let element = &serde_json::from_str::<Value>(&data).unwrap()["put"][0];
    assert_eq!((&element["label"], &element["properties"]["t"]), (&json!("a\nb"), &json!(long)));
}

#[test]
fn views_go_on_while_their_namespace_is_idle_and_on_a_volatile_server() {
    for config in ["[Limits]\nIdleSeconds = 0\n", "[Durability]\nVolatile = true\n"] {
        let server = Server::single(&format!("{config}[ChangeFeed]\nKeepAliveSeconds = 1\n"));
        let person = server.vertex("person");
        let mut reader = Reader::open(&server, PEOPLE);
        let keep_alive = Frame { comment: Some("keepalive".into()), ..Frame::default() };
        assert_eq!(reader.stream.frame(), keep_alive);
        server.set(person, "name", json!("Ada"));
        assert_eq!(reader.change(), (vec![], vec![person]));
    }
}
