use super::*;

#[test]
fn neo4j_files_import_in_any_order_as_one_transaction() {
    let server = Server::start();
    let people = "personId:ID(Person),name,born:int,:LABEL,note:IGNORE,tags:string[]\n\
        1,\"Keanu \"\"K\"\",\nReeves\",1964,Person;Actor,x,a;b\n\
        2,007,,Person,,\n";
    let films = ":ID(Film){label:Film},seen:boolean,on:date\n1,true,1999-03-31\n";
    let roles = ":START_ID(Person),:END_ID(Film),:TYPE,takes:long[]\n1,1,ACTED_IN,1;2\n2,1,,\n";
    let expected = json!([
        ["Person", { "personId": "1", "name": "Keanu \"K\",\nReeves", "born": 1964, "tags": ["a", "b"], "labels": ["Person", "Actor"] }],
        ["Person", { "personId": "2", "name": "007" }],
        ["Film", { "id": "1", "seen": true, "on": "1999-03-31" }],
        [0, "ACTED_IN", 2, { "takes": [1, 2] }],
        [1, "edge", 2, {}],
    ]);
    let [people, films, roles] = [("p.csv", people), ("f.csv", films), ("r.csv", roles)];
    assert_eq!(imported(&server, &[people, films, roles]), expected);
    assert_eq!(imported(&server, &[roles, people, films]), expected);
    refused(&server, &[roles, people], "r.csv, line 2", r#"no vertex "1" in "Film""#);

    let typed = [("t.csv", "n:ID{id-type:long},id\n7,mine\n")];
    assert_eq!(imported(&server, &typed), json!([[null, { "n": 7, "id": "mine" }]]));
}

#[test]
fn gremlin_files_import() {
    let server = Server::start();
    let vertices = "~id,~label,age:Int,nick:String(set)[],a\\:b:Bool(single)\n\
        1,person,29,x\\;y;z,false\n2,software,,,\n";
    let edges = "~id,~from,~to,~label,weight:Double\n1,1,2,created,0.4\n";
    let expected = json!([
        ["person", { "id": "1", "age": 29, "nick": ["x;y", "z"], "a:b": false }],
        ["software", { "id": "2" }],
        [0, "created", 1, { "id": "1", "weight": 0.4 }],
    ]);
    assert_eq!(imported(&server, &[("v.csv", vertices), ("e.csv", edges)]), expected);
}

#[test]
fn gephi_tables_import() {
    let server = Server::start();
    let nodes = "Id,Label,Type,dc:title\na,x;y,city,5\nb,,,\n";
    let edges = "Source,Target,Type,Id,Label,Weight\n\
        a,b,Directed,0,road,1.5\nb,a,Undirected,1,,\na,a,ferry,,Night boat,2\n";
    let expected = json!([
        ["x;y", { "id": "a", "Type": "city", "dc:title": "5" }],
        [null, { "id": "b" }],
        [0, "road", 1, { "id": "0", "Weight": 1.5 }],
        [1, "edge", 0, { "id": "1", "directed": false }],
        [0, "ferry", 0, { "Weight": 2 }],
    ]);
    assert_eq!(imported(&server, &[("n.csv", nodes), ("e.csv", edges)]), expected);
    assert_eq!(server.read("/edge/4")["label"], "Night boat");
}

#[test]
fn an_edge_list_makes_its_vertices_also_as_pandas_writes_it() {
    let server = Server::start();
    let edges = ",Unnamed: 0,source:int,target:int,n:int,ok:boolean,raw\n0,0,1,2.0,3.0,True,1.0\n1,1,02,1.0,,False,\n";
    let expected = json!([
        [null, { "id": "1" }],
        [null, { "id": "2" }],
        [0, "edge", 1, { "n": 3, "ok": true, "raw": "1.0" }],
        [1, "edge", 0, { "ok": false }],
    ]);
    assert_eq!(imported(&server, &[("e.csv", edges)]), expected);

    let versions = "source,target:string,weight:string,type:string\n1,1.0,heavy,t\n";
    let expected = json!([[null, { "id": "1" }], [null, { "id": "1.0" }], [0, "edge", 1, { "weight": "heavy", "type": "t" }]]);
    assert_eq!(imported(&server, &[("e.csv", versions)]), expected);
}

#[test]
fn ends_that_are_declared_as_numbers_are_plain_spellings_of_their_values() {
    let edges = "source:double,target:int\n0.5,-07\n.5,-7\n";
    let expected = json!([[null, { "id": "0.5" }], [null, { "id": "-7" }], [0, "edge", 1, {}], [0, "edge", 1, {}]]);
    assert_eq!(imported(&Server::start(), &[("e.csv", edges)]), expected);
}

#[test]
fn ends_that_pandas_wrote_as_floats_are_whole_numbers_but_versions_stay_texts() {
    let server = Server::start();
    let ids = |files: &[(&str, &str)]| {
        let outline = imported(&server, files);
        let vertices = outline.as_array().unwrap().iter().filter_map(|it| it[1]["id"].as_str());
        Vec::from_iter(vertices).join(" ")
    };
    assert_eq!(ids(&[("e.csv", "source,target\n2,1.0\n3,2.0")]), "2 1 3");
    assert_eq!(ids(&[("n.csv", "id\n1\n2\n"), ("e.csv", "source,target\n1.0,2\n")]), "1 2");
    assert_eq!(ids(&[("e.csv", "source,target\n1,1.0\n1,1.1")]), "1 1.0 1.1");
    assert_eq!(ids(&[("e.csv", "source,target\n1.0,2.0\n")]), "1.0 2.0");
    assert_eq!(ids(&[("e.csv", "source,target\napp,2.0\n")]), "app 2.0");

    // The file's head ends within a row, just before its `.0`.
    let long =
        format!("source,target\n{}", "10,2.0\n".repeat(10_000)).replacen('\n', "\n\n\n\n\n\n", 1);
    assert!(long[..64 << 10].ends_with("10,2"));
    assert_eq!(ids(&[("e.csv", &long)]), "10 2");
    refused(&server, &[("e.csv", long + "10,2.1\n")], "e.csv, line 10007", "`:string`");
    let typed = "source:int,target:int\n1,2\n1,two\n".to_owned();
    refused(&server, &[("e.csv", typed)], "e.csv, line 3", "not a whole number");
}

#[test]
fn a_table_imports_the_same_however_it_was_saved() {
    let server = Server::start();
    let table = |delimiter, end| {
        "Id¦Size, in cm, or so¦¶\"ø\"¦\"a,;\tb\nc\"¦¶¦¦¶¶".replace('¦', delimiter).replace('¶', end)
    };
    for file in [
        format!("\u{feff}{}", table(";", "\r\n")).into_bytes(),
        utf16(&table("\t", "\r\n")),
        table("|", "\r").into_bytes(),
        table(";", "\n").trim_end().into(),
    ] {
        let expected = json!([[null, { "id": "ø", "Size, in cm, or so": "a,;\tb\nc" }]]);
        assert_eq!(imported(&server, &[("table.txt", file)]), expected);
    }
}

#[test]
fn numbers_keep_their_digits() {
    let server = Server::start();
    let file = "Id,a:long,b:double,c:float[]\nx,9007199254740993,0.10000000000000000000001,+1.50;.5;007;1E400\n";
    import(&server, &[("n.csv", file)]).unwrap();
    let expected = r#""a":9007199254740993,"b":0.10000000000000000000001,"c":[1.50,0.5,7,1E400]"#;
    assert!(server.get("/vertex/0").text.contains(expected));
}

#[test]
fn a_fault_is_refused_with_its_file_and_line() {
    let server = Server::start();
    let good = ("good.csv", "Id\ng\n");
    let long_label = format!("Id,Label\na,\nb,{}\n", "x".repeat(2000));
    for (file, line, cause) in [
        ("Id,n:double\na,1\n\nb,NaN\n", 4, r#"column "n:double": "NaN" is not a finite number"#),
        ("Id;n:double\r\n\"a\r\nb\";1\r\nc;1,5\r\n", 4, r#""1,5" is not"#),
        ("Id,n:int\ra,1\rb,1.5\r", 3, "not a whole number"),
        ("Id,b:boolean\na,yes\n", 2, "not true or false"),
        ("Id\r\na\r\n\r\ng\r\n", 4, r#"the id "g" is used"#),
        ("Source,Target\ng,g\ng,nobody\nalso,g\n", 3, r#"no vertex "nobody""#),
        ("~id,~from,~to\ne,g,g\ne,g,g\n", 3, r#"the id "e" is used"#),
        ("Source,Target\ng,\n", 2, "both its ends"),
        ("Id,name\n,Total\n", 2, "needs its id"),
        ("Id,name\na,b,c\n", 2, "this row has 3"),
        ("Id,name\na,b\nc", 3, "this row has 1"),
        ("Id,name\na,\"open\nb,c\n", 2, "quote"),
        ("Id,name\na,\"open\nb,\"c\n", 2, "quote"),
        ("Id,,name\na,b,c\n", 2, "the header must name it"),
        ("Id,..\na,b\n", 2, "needs another name"),
        (":ID,:LABEL,labels\na,A;B,c\n", 2, r#""labels" is there twice"#),
        (&long_label, 3, "past the limit of 1024\n"),
        ("\nfrom,to\na,b\n", 2, "Source and Target"),
        (":START_ID,x\na,b\n", 1, ":END_ID"),
        (":ID,age:itn\n", 1, r#""itn" is not a type"#),
        ("~id,~lable\n", 1, "~label"),
        (":ID,t:time{timezone:+02:00}\n", 1, "timezone"),
        ("Id,name,name:string\n", 1, "repeats"),
        ("name:ID,name\n", 1, "repeats"),
    ] {
        refused(&server, &[good, ("bad.csv", file)], &format!("bad.csv, line {line}"), cause);
    }
    refused(&server, &[("l.csv", b"Id\na\nZ\xfcrich\n")], "l.csv, line 3", "UTF-8");
    assert!(import(&server, &[good, ("j", "{}")]).unwrap_err().contains("j is JSON Lines"));
}

#[test]
fn beside_plain_ids_a_heading_with_a_colon_is_a_plain_name() {
    let server = Server::start();
    let files = [
        ("n.csv", "Id,rdfs:label,user:id\na,x;y,7\n"),
        ("e.csv", "Source,Target,rdf:type\na,a,t\n"),
    ];
    let expected = json!([[null, { "id": "a", "rdfs:label": "x;y", "user:id": "7" }], [0, "edge", 0, { "rdf:type": "t" }]]);
    assert_eq!(imported(&server, &files), expected);
}
