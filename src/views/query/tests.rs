//! What a query may say, and how one that says more is refused.

use super::*;

fn parse(text: &str) -> Result<Query> {
    let parameters = r#"{"one":1,"text":"') RETURN b //","a b":[1,2],"0":null}"#;
    Query::parse(Some(text), &serde_json::from_str(parameters).unwrap())
}

#[test]
fn spellings_of_one_query_are_equal() {
    for (a, b) in [
        (
            "MATCH (a:p {k: 1}) RETURN a",
            "\u{feff}match(`x y`:`p`)\r\nwhere `x y`.k=$one/**/return *; // end",
        ),
        (
            "MATCH (a {k: {b: 1, a: []}}) RETURN a",
            "MATCH (a) WHERE (a.k) = ({a: [], b: +1}) RETURN a",
        ),
        ("MATCH (a) WHERE 1 = a.k OR 1 IN [2] RETURN a", "MATCH (a) WHERE 1 IN [2, a.k] RETURN a"),
        ("MATCH (a)-->(b) RETURN a", "MATCH (a) - [ ] -> () RETURN a{.k}, a"),
        ("MATCH (a)-[:s|t*]-(b) RETURN a", "MATCH (a)-[:t|:s*1..]-(b) RETURN a"),
        ("MATCH (a)<-[*..2]-(b) RETURN b", "MATCH (a) MATCH (a)<-[*1..2]-(b) RETURN b"),
        ("MATCH (a) WHERE a.k IN [1, 2] RETURN a", "MATCH (a) WHERE ((a.k IN $`a b`)) RETURN a"),
        ("MATCH (a) WHERE 0 < a.k AND a.k<-.5 RETURN a", "MATCH (a) WHERE 0 < a.k < -0.5 RETURN a"),
        (r#"MATCH (a {k: "') RETURN b //"}) RETURN a"#, "MATCH (a {k: $text}) RETURN a"),
        (r"MATCH (a {k: '\uD83D\uDE00\n\''}) RETURN a", "MATCH (a {k: \"😀\n'\"}) RETURN a"),
        ("MATCH (order:Order {in: NULL}) RETURN order", "MATCH (é:Order {`in`: $0}) RETURN é"),
    ] {
        assert_eq!(parse(a).unwrap().patterns, parse(b).unwrap().patterns, "{b}");
    }
}

/// In each query, `§` stands in front of what is refused.
#[test]
fn what_is_not_supported_is_refused_with_its_position_and_reason() {
    for (marked, reason) in [
        ("§", "expected `MATCH`, but the query ends"),
        ("§CREATE (a) RETURN a", "only reads"),
        ("MATCH (a)§", "expected RETURN"),
        ("MATCH (a) RETURN a §ORDER BY a.k", "no order"),
        ("MATCH (a) RETURN a §LIMIT 3", "no order"),
        ("MATCH (a) RETURN §DISTINCT a", "once"),
        ("MATCH (a) RETURN a §AS b", "column names"),
        ("MATCH (a) RETURN §a.k", "v{.key}"),
        ("MATCH (a) RETURN §count(a)", "function"),
        ("MATCH (a) RETURN a{§k: 1}", "only supports keys"),
        ("MATCH (a) RETURN §b", "`b` isn't in the pattern"),
        ("MATCH () RETURN §*", "no variable"),
        ("MATCH (a) RETURN a UNION §ALL MATCH (a) RETURN a", "once"),
        ("MATCH (a) §WITH a RETURN a", "`WITH` isn't supported"),
        ("MATCH (a), §(b) RETURN a", "isn't connected"),
        ("MATCH (a)-->(b)§-->(a) RETURN a", "cycle"),
        ("MATCH (a)-[r]->()-[§r]->() RETURN a", "new variable"),
        ("MATCH (a)-[r]->(), (§r) RETURN a", "is an edge"),
        ("MATCH (a:p§:q) RETURN a", "only one label"),
        ("MATCH §p = (a) RETURN a", "path"),
        ("MATCH (a §WHERE a.k = 1) RETURN a", "inside a pattern"),
        ("MATCH (a §$one) RETURN a", "only be a value"),
        ("MATCH (a:§$text) RETURN a", "expected a label"),
        ("MATCH (a {k: 1, §k: 2}) RETURN a", "twice"),
        ("MATCH (a)§<-->(b) RETURN a", "both arrows"),
        ("MATCH (a)-[*1..§9]->() RETURN a", "up to 8"),
        ("MATCH (a)-[*§9]->() RETURN a", "up to 8"),
        ("MATCH (a)-[*§33..]->() RETURN a", "up to 32"),
        ("MATCH (a) WHERE (a.k §> 1) = true RETURN a", "comparison's result"),
        ("MATCH (a) WHERE a.k < §1e99999999999999999999 RETURN a", "exponent"),
        ("MATCH (a)-[§*3..2]->() RETURN a", "lower bound"),
        ("MATCH (a)-[r*]->() WHERE §r.k = 1 RETURN a", "is a walk"),
        ("MATCH (a)-->(b) WHERE a.k = §b.k RETURN a", "one variable"),
        ("MATCH (a)-->(b) WHERE a.k = 1 OR §b.k = 1 RETURN a", "one variable"),
        ("MATCH (a)-->(b) WHERE NOT (a.k = 1 AND §b.k = 1) RETURN a", "one variable"),
        ("MATCH (a) WHERE a.k §!= 1 RETURN a", "`<>`"),
        ("MATCH (a) WHERE a.k §=~ 'x' RETURN a", "CONTAINS"),
        ("MATCH (a) WHERE a.k §+ 1 = 2 RETURN a", "arithmetic"),
        ("MATCH (a) WHERE a.k = 2 §- 1 RETURN a", "arithmetic"),
        ("MATCH (a) WHERE a.k = 1 §XOR a.l = 1 RETURN a", "`XOR` isn't supported"),
        ("MATCH (a) WHERE a.k = 1 §IS NULL RETURN a", "comparison's result"),
        ("MATCH (a) WHERE a.k§.l = 1 RETURN a", "inside a value"),
        ("MATCH (a) WHERE §size(a.k) = 1 RETURN a", "only function"),
        ("MATCH (a) WHERE §a:p RETURN a", "Labels"),
        ("MATCH (a) WHERE a.k IN §$one RETURN a", "needs a list"),
        ("MATCH (a) WHERE a.k = §$two RETURN a", "\"two\" is missing"),
        ("MATCH (a) WHERE a.k = §010 RETURN a", "leading zero"),
        ("MATCH (a) WHERE a.k = §0x1f RETURN a", "decimal"),
        ("MATCH (a) WHERE a.k = §'open RETURN a", "closing quote"),
        ("MATCH (a) WHERE a.k = §‘x’ RETURN a", "curly"),
        (r"MATCH (a) WHERE a.k = §'\uD83D' RETURN a", "surrogate"),
        ("MATCH (a) §OPTIONAL MATCH (b)-->(c) RETURN a", "earlier clause"),
        ("MATCH (a) §OPTIONAL MATCH (a:p) RETURN a", "needs an edge"),
        ("MATCH (a)-->(b) OPTIONAL MATCH (a)-->(§b) RETURN a", "only one"),
        ("MATCH (a)-->(b) OPTIONAL MATCH (a)-->(c) WHERE §b.k = 1 RETURN a", "isn't part of"),
        ("MATCH (a) OPTIONAL MATCH (a)-->(b) §MATCH (b)-->(c) RETURN a", "after an OPTIONAL"),
        ("MATCH (a)--()--()--()--()--()--()--()--§() RETURN a", "at most 16"),
    ] {
        let column = marked.chars().position(|it| it == '§').unwrap() + 1;
        let Problem { title, detail, .. } = parse(&marked.replace('§', "")).expect_err(marked);
        assert_eq!(title, "Invalid query");
        assert!(detail.starts_with(&format!("At line 1, column {column}: ")), "{marked}: {detail}");
        assert!(detail.contains(reason), "{marked}: {detail}");
    }
}

#[test]
fn a_position_counts_lines_of_any_ending_and_characters() {
    let detail = parse("MATCH (a)\r\n\rWHERE\n  a.é = é RETURN a").unwrap_err().detail;
    assert!(detail.starts_with("At line 4, column 9: "), "{detail}");
}

#[test]
fn size_and_nesting_have_limits() {
    let refusal = |condition: String| {
        parse(&format!("MATCH (a) WHERE {condition} RETURN a")).unwrap_err().detail
    };
    for nested in ["(".repeat(8000), "NOT ".repeat(2000), format!("a.k = {}", "[".repeat(8000))] {
        assert!(refusal(nested).contains("64 levels"));
    }
    assert!(refusal("é".repeat(5000)).contains("8 KiB"));
    let long = Parameters::from([("p".into(), Json(crate::json::Value::of(&"x".repeat(100_000))))]);
    let query = "MATCH (a) WHERE a.k = $p OR a.l = $p OR a.m = $p RETURN a";
    assert!(Query::parse(Some(query), &long).unwrap_err().detail.contains("256 KiB"));
}
