use super::*;

/// The keys are on line 2, and the elements start on line 4.
fn document(keys: &str, elements: &str) -> String {
    format!(
        "<?xml version=\"1.0\"?><graphml xmlns=\"http://graphml.graphdrawing.org/xmlns\">\n\
         {keys}\n<graph edgedefault=\"directed\">\n{elements}\n</graph></graphml>\n"
    )
}

#[test]
fn keys_give_names_types_and_defaults_and_edges_may_come_first() {
    let server = Server::start();
    let keys = r#"<key id="c" for="node" attr.name="colour"><desc>d</desc><default>red</default></key>
        <key id="w" for="edge" attr.name="weight" attr.type="double"><default>1.5</default></key>
        <key id="k" attr.name="ok" attr.type="boolean"/>
        <key id="n" for="node" attr.name="n" attr.type="long"/>"#;
    let elements = r#"<data key="title">of the graph</data>
        <edge id="a" source="a" target="b&amp;"><data key="k">True</data></edge>
        <edge id="a" source="b&amp;" target="a" directed="false"><data key="w"> 2 </data></edge>
        <node id="a"><!-- a comment --><data key="n">9007199254740993</data></node>
        <node id="b&amp;"><data key="n"/><data key="c"> &lt;&#248;<![CDATA[&x;]]>
</data></node>"#;
    let expected = json!([
        [null, { "id": "a", "colour": "red", "n": 9007199254740993u64 }],
        [null, { "id": "b&", "colour": " <ø&x;\n" }],
        [0, "edge", 1, { "id": "a", "ok": true, "weight": 1.5 }],
        [1, "edge", 0, { "id": "a", "weight": 2, "directed": false }],
    ]);
    let file = document(keys, elements);
    let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
    for file in [utf16(&file), windows.into(), file.into()] {
        assert_eq!(imported(&server, &[("g.xml", file)]), expected);
    }
}

#[test]
fn each_tools_labels_are_found() {
    let server = Server::start();
    let tinkerpop = r#"<node id="1"><data key="labelV">person</data></node>
        <edge source="1" target="1"><data key="labelE">knows</data></edge>"#;
    let apoc = r#"<node id="1" labels=":person"><data key="labels">:person</data></node>
        <edge source="1" target="1" label="knows"><data key="label">knows</data></edge>"#;
    let by_key = r#"<node id="1"><data key="d0">person</data></node>
        <edge source="1" target="1"><data key="d1">knows</data></edge>"#;
    let networkx =
        r#"<key id="d0" for="node" attr.name="label"/><key id="d1" for="edge" attr.name="label"/>"#;
    let gephi = networkx.replace(r#"edge" attr.name="label"#, r#"edge" attr.name="Edge Label"#);
    for (keys, elements) in [("", tinkerpop), ("", apoc), (networkx, by_key), (&gephi, by_key)] {
        let expected = json!([["person", { "id": "1" }], [0, "knows", 0, {}]]);
        assert_eq!(imported(&server, &[("g.graphml", document(keys, elements))]), expected);
    }

    let keys = r#"<key id="s" for="node" attr.type="string" attr.list="int"/><key id="s" for="edge" attr.type="int"/>"#;
    let elements = r#"<node id="n" labels=":A:B"><data key="label">own</data><data key="s">[1,
        2]</data></node><edge source="n" target="n"><data key="s">3</data></edge>"#;
    let expected = json!([["A", { "id": "n", "labels": ["A", "B"], "label": "own", "s": [1, 2] }], [0, "edge", 0, { "s": 3 }]]);
    assert_eq!(imported(&server, &[("g.graphml", document(keys, elements))]), expected);
}

#[test]
fn what_the_graph_cannot_hold_is_refused_with_its_line() {
    let server = Server::start();
    let keys = r#"<key id="w" attr.type="double"/>"#;
    for (element, cause) in [
        (r#"<hyperedge><endpoint node="a"/></hyperedge>"#, "hyperedge"),
        (r#"<node id="b"><port name="p"/></node>"#, "port"),
        (r#"<edge source="a" target="a" sourceport="p"/>"#, "port"),
        (r#"<node id="b"><graph/></node>"#, "nested graph"),
        (r#"<node id="b"><locator href="other.graphml"/></node>"#, "locator"),
        (r#"</graph><graph>"#, "second graph"),
        (r#"<node id="b"><data key="w">NaN</data></node>"#, "not a finite number"),
        (r#"<node id="b"><data key="x"><y:Shape/></data></node>"#, "<Shape>"),
        (r#"<node id="b"><data key="x">1</data><data key="x">2</data></node>"#, "twice"),
        ("<node id=\"a\">\n</node>", r#"the id "a" is used"#),
        ("<edge source=\"a\"\ntarget=\"z\"/>", r#"no vertex "z""#),
        ("<node/>", "`id`"),
        (r#"<node id="b"></edge>"#, "not valid XML"),
    ] {
        let file = document(keys, &format!("<node id=\"a\"/>\n{element}"));
        refused(&server, &[("g.graphml", file)], "g.graphml, line 5", cause);
    }
    let cut = document("", "<node id=\"a\"/>").replace("\n</graph></graphml>\n", "");
    refused(&server, &[("g.graphml", cut)], "g.graphml, line 4", "cut short");
    refused(&server, &[("g.gexf", "<gexf/>")], "g.gexf, line 1", "not GraphML");
    refused(&server, &[("g", b"<graphml>\n<key id=\"\xfc\"/>")], "g, line 2", "UTF-8");
}

#[test]
fn no_entity_is_resolved() {
    let server = Server::start();
    std::fs::write(server.path("other.txt"), "from another file").unwrap();
    let doctype =
        r#"<!DOCTYPE graphml [<!ENTITY inner "text"><!ENTITY outer SYSTEM "other.txt">]>"#;
    let file = |node: &str| [("g", document("", node).replace("?>", &format!("?>{doctype}")))];
    for entity in ["inner", "outer"] {
        let in_text = format!(r#"<node id="a"><data key="k">&{entity};</data></node>"#);
        refused(&server, &file(&in_text), "g, line 4", entity);
        refused(&server, &file(&format!(r#"<node id="&{entity};"/>"#)), "g, line 4", entity);
    }
    assert_eq!(imported(&server, &file(r#"<node id="a"/>"#)), json!([[null, { "id": "a" }]]));
}
