//! What operators' tools read.

use crate::support::*;

#[test]
fn metrics_count_what_happened_and_name_no_tenant() {
    let server = Server::with("[ChangeFeed]\nMaxSubscribers = 1");
    let tenant = server.create_ns("acme", json!({}));
    let mut stream = tenant.resume_from("9");
    tenant.get("/changefeed").expect(503);
    tenant.vertices("v", 3);
    tenant.act("/trim");
    stream.events(5);

    let metrics = server.get("/metrics").expect(200).text;
    for line in [
        "graphfeed_namespaces 2",
        r#"graphfeed_subscribers{feed="graph"} 1"#,
        r#"graphfeed_events_total{feed="graph"} 4"#,
        r#"graphfeed_deliveries_total{feed="graph"} 5"#,
        r#"graphfeed_lag_events{feed="graph"} 0"#,
        r#"graphfeed_resyncs_total{reason="trim"} 1"#,
        r#"graphfeed_resyncs_total{reason="seekOutOfRange"} 1"#,
        r#"graphfeed_refusals_total{title="Subscriber limit reached"} 1"#,
        "graphfeed_commit_duration_seconds_count 2",
    ] {
        assert!(metrics.lines().any(|found| found == line), "{line} is not in\n{metrics}");
    }
    assert!(!metrics.contains("acme"));
}

#[test]
fn every_reference_in_the_openapi_document_resolves() {
    let document = Server::start().read("/openapi.json");
    let text = document.to_string();
    let references = Vec::from_iter(
        text.split(r##""$ref":"#"##).skip(1).map(|rest| rest.split('"').next().unwrap()),
    );
    assert!(references.contains(&"/components/schemas/Label"));
    for reference in references {
        assert!(document.pointer(reference).is_some(), "{reference}");
    }
}
