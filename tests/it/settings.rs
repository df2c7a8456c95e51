//! Settings come from flags, variables and the file, and a saved file applies to open streams.

use crate::support::*;

fn effective(server: &Server, flags: &[&str]) -> String {
    let output = server.command().args(["config", "check"]).args(flags).output().unwrap();
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[test]
fn flags_beat_variables_which_beat_the_file() {
    let server = Server::prepare("[Fallen8.ChangeFeed]\nBufferSize = 1\nMaxSubscribers = 1\nHistoryEvents = 1\n[Security]\nApiKey = \"hunter2\"")
        .env("Fallen8__ChangeFeed__BufferSize", "2")
        .env("fallen8__changefeed__maxsubscribers", "2")
        .env("GRAPHFEED__ChangeFeed__MaxSubscribers", "3")
        .env("GRAPHFEED__CHANGEFEED__ENABLED", "False")
        .env("GRAPHFEED__Security__AllowedHosts", "a.test, b.test")
        .env("GRAPHFEED__Security__AllowedCorsOrigins__0", "https://c.test")
        .env("GRAPHFEED__Security__ApiKey", "")
        .env("GRAPHFEED__Server__Listen", "127.0.0.1:1");
    let printed = effective(&server, &["--listen", "127.0.0.1:2"]);
    for line in [
        "HistoryEvents = 1",
        "BufferSize = 2",
        "MaxSubscribers = 3",
        "Enabled = false",
        r#"AllowedHosts = ["a.test", "b.test"]"#,
        r#"AllowedCorsOrigins = ["https://c.test"]"#,
        r#"ApiKey = "(hidden)""#,
        r#"Listen = "127.0.0.1:2""#,
    ] {
        assert!(printed.lines().any(|printed| printed == line), "{line} is not in\n{printed}");
    }
}

#[test]
fn a_bad_setting_stops_the_start_and_an_unknown_variable_is_only_logged() {
    let refusal = Server::prepare("[ChangeFeed]\nEnable = false").try_resume().unwrap_err();
    assert!(refusal.contains("`Enable`") && refusal.contains("`Enabled`"), "{refusal}");
    let refusal = Server::prepare("")
        .env("GRAPHFEED__ChangeFeed__BufferSize", "lots")
        .try_resume()
        .unwrap_err();
    assert!(
        refusal.contains("GRAPHFEED__ChangeFeed__BufferSize") && refusal.contains("whole number"),
        "{refusal}"
    );
    let server = Server::prepare("").env("Fallen8__Plugins__Path", "x").started();
    assert!(server.log().contains("ignoring Fallen8__Plugins__Path"));

    let output = server.command().args(["--config", "absent.toml"]).output().unwrap();
    assert!(
        !output.status.success() && String::from_utf8_lossy(&output.stderr).contains("absent.toml")
    );
}

#[test]
fn switching_the_feed_off_and_on_hides_no_write() {
    let server = Server::with("[ChangeFeed]\nEnabled = true");
    let tenant = server.create_ns("tenant", json!({ "feed": { "enabled": true } }));
    let (cursor, streams) = (server.cursor(), [server.feed(""), tenant.feed("")]);
    server.reconfigure("[ChangeFeed]\nEnabled = false");
    streams
        .into_iter()
        .for_each(|stream| drop(stream.ends_with("closed 503 Change feed disabled")));
    for path in ["/changefeed", "/changefeed/events", "/ns/tenant/changefeed"] {
        assert_eq!(
            server.get(path).refused(503, "Change feed disabled", "off").header("Retry-After"),
            None
        );
    }
    server.vertices("while off", 3);

    server.after_log("reloaded the settings", || {
        std::fs::write(server.path("saved.tmp"), "[ChangeFeed]\nEnabled = True\r\n").unwrap();
        std::fs::rename(server.path("saved.tmp"), server.path("config.toml")).unwrap();
    });
    assert_eq!(seqs(&server.resume_from(&cursor).until_marker()), [1, 2, 3]);
}

#[test]
fn a_broken_empty_or_missing_file_changes_nothing() {
    let server = Server::with("[ChangeFeed]\nMaxSubscribers = 1");
    let mut stream = server.feed("");
    let half_good = "[ChangeFeed]\nEnabled = false\n[Audit]\nDefaultProfile = \"nobody\"";
    for (file, cause) in
        [("[ChangeFeed]\nEnabled = fals", "line 2"), (half_good, "nobody"), ("\n", "is empty")]
    {
        server.after_log(cause, || server.write_config(file));
    }
    server.after_log("is missing", || std::fs::remove_file(server.path("config.toml")).unwrap());
    server.get("/changefeed").refused(503, "Subscriber limit reached", "");
    server.vertex("v");
    assert_eq!(seq(&stream.event()), 1);
}

#[test]
fn a_reload_says_what_needs_a_restart_and_a_hangup_starts_one() {
    let server = Server::with("[Server]\nWorkers = 1");
    let mut stream = server.feed("");
    server.reconfigure("[Server]\nWorkers = 2\n[ChangeFeed]\nKeepAliveSeconds = 1");
    assert!(server.log().contains("[Server] need a restart"));
    stream.events_until(|frame| frame.comment.as_deref() == Some("keepalive"));
    server.after_log("reloaded the settings", || server.signal("HUP"));
}

#[test]
fn the_log_can_be_json() {
    let server =
        Server::prepare("[Logging]\nFormat = \"JSON\"").env("GRAPHFEED__No__Such", "1").started();
    let lines = Vec::from_iter(
        server.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()),
    );
    assert_eq!(field(&lines, "level"), json!(["WARN", "INFO"]));
}

#[test]
fn a_secret_that_is_only_white_space_stops_the_start() {
    let peer = "[[Audit.Peers]]\nUrl = \"http://127.0.0.1\"";
    for (section, key, variable) in [
        ("[Security]", "ApiKey", "GRAPHFEED__Security__ApiKey"),
        ("[Security]", "JwtSecret", "Fallen8__Security__JwtSecret"),
        ("[Cluster]", "PostgresUrl", POSTGRES_URL),
        ("[Cluster]", "RedisUrl", "GRAPHFEED__Cluster__RedisUrl"),
        (peer, "Key", "GRAPHFEED__Audit__Peers__0__Key"),
    ] {
        for blank in ["\n", " \t\r\n"] {
            for (mut server, name) in [
                (Server::prepare_single(&format!("{section}\n{key} = {blank:?}")), key),
                (Server::prepare_single(section).env(variable, blank), variable),
            ] {
                let refusal = server.try_resume().unwrap_err();
                assert!(refusal.contains(name) && refusal.contains("white space"), "{refusal}");
            }
        }
    }
    let unset = Server::prepare("[Security]\nApiKey = \"\"").env("GRAPHFEED__Security__ApiKey", "");
    unset.started().get("/graph").expect(200);
}

#[test]
fn a_reload_with_a_blank_secret_changes_nothing() {
    let server = Server::with("[Security]\nApiKey = \"k\"");
    server.after_log("the settings", || server.write_config("[Security]\nApiKey = \"\\n\""));
    server.key("k").get("/graph").expect(200);
    assert!(server.log().contains("white space"));
}
