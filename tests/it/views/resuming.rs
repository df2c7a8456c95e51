//! A client that comes back gets what it has missed, or a reset.

use super::*;

#[test]
fn a_resumed_view_gets_only_what_differs_from_its_copy() {
    let server = Server::start();
    server.vertices("person", 4);
    let reader = Reader::open(&server, PEOPLE);
    let (id, copy) = (reader.stream.last_id.clone().unwrap(), reader.copy.clone());
    drop(reader);

    let passing = server.vertex("person");
    for round in 0..1500 {
        server.set(1, "round", json!(round));
    }
    server.send("DELETE", "/graphelements", json!([passing, 2]).to_string()).expect(204);
    let new = server.vertex("person");

    // The same query in other words is the same view.
    let path = format!("{}&since={id}", path_of("match (x:person) return *"));
    let mut reader = Reader { copy, ..Reader::at(&server, &path) };
    assert_eq!(reader.change(), (vec![2], vec![1, new]));
    assert_eq!(reader.copy, result_of(&server, PEOPLE));

    let mut reader = reader.resume(&server, PEOPLE);
    server.set(0, "name", json!("Ada"));
    assert_eq!(reader.change(), (vec![], vec![0]));
}

#[test]
fn any_other_id_gets_a_reset() {
    let mut server = Server::start();
    add_people(&server, 2000, 1000);
    let is_reset = |reader: &mut Reader| reader.update()[0]["reset"] == true;

    let mut cut = Reader::at(&server, &path_of(PEOPLE));
    assert_eq!(cut.frame()["more"], true);
    let mut reader = cut.resume(&server, PEOPLE);
    assert!(is_reset(&mut reader));

    let mut reader = reader.resume(&server, "MATCH (p:person) RETURN p{}");
    assert!(is_reset(&mut reader));
    for since in
        ["0", "nonsense", &server.cursor(), &(reader.stream.last_id.clone().unwrap() + "999")]
    {
        let path = format!("{}&since={since}", path_of("MATCH (p:person) RETURN p{}"));
        assert!(is_reset(&mut Reader::at(&server, &path)), "{since}");
    }

    server.crash_and_resume();
    let mut reader = reader.resume(&server, "MATCH (p:person) RETURN p{}");
    assert!(is_reset(&mut reader));
    assert_eq!(reader.copy.len(), 2000);
}

#[test]
fn a_gap_of_more_changes_than_the_view_is_worth_gets_a_reset() {
    let server = Server::start();
    let (away, mut present) = (Reader::open(&server, PEOPLE), Reader::open(&server, PEOPLE));
    for round in 0..2 {
        server.vertices("person", 600);
        present.change();
        let all = json!(Vec::from_iter(round * 600..(round + 1) * 600));
        server.send("DELETE", "/graphelements", all.to_string()).expect(204);
        present.change();
    }
    let frames = away.resume(&server, PEOPLE).update();
    assert_eq!(frames, [json!({ "seq": 2400, "reset": true, "remove": [], "put": [] })]);
}
