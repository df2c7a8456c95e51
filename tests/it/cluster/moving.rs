//! Getting data into a cluster: from a single server, from a dump, and over TLS.

use std::process::Command;

use super::*;
use crate::audit::{append, query};
use crate::support::services::run;

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_single_server_moves_into_a_cluster_and_its_clients_resume() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let mut single = Server::single("");
    let tenant = single.create_ns("tenant", json!({ "auditLane": "default" }));
    tenant.send("POST", "/bulk/import", crate::import::ring_file(3000)).expect(200);
    let checkpoint = tenant.send("PUT", "/save", "").json();
    let cursor = tenant.cursor();
    tenant.vertices("missed", 2);
    let (graph, audit) = (tenant.read("/graph"), query(&single, ""));

    let mut command = single.command();
    command.arg("move-to-cluster").env(POSTGRES_URL, &database);
    assert!(String::from_utf8(command.output().unwrap().stderr).unwrap().contains("in use"));
    single.stop();
    run(&mut command);
    assert!(
        String::from_utf8(command.output().unwrap().stderr)
            .unwrap()
            .contains("holds a cluster's data")
    );

    let node = node("", &database).started();
    let tenant = node.ns("tenant");
    assert!(tenant.read("/graph") == graph && query(&node, "") == audit);
    assert_eq!(seqs(&tenant.resume_from(&cursor).until_marker()), [6001, 6002]);
    assert_eq!(append(&node, 1)[0]["seq"], 6003);
    tenant.put("/load", json!({ "id": checkpoint["id"] })).expect(204);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_restored_dump_is_noticed_and_later_cursors_get_a_resync() {
    let postgres = Postgres::start();
    let [original, restored] = [(); 2].map(|()| new_database(&postgres.url()));
    let before = node("", &original).started();
    let older = before.vertices("in the dump", 2);
    run(postgres.tool("pg_dump").args([&original, "-f", "dump.sql"]));
    let (newer, lost) = (before.vertices("lost", 2), append(&before, 1));
    run(Command::new("psql").args(["-Xq", &restored, "-f"]).arg(postgres.path("dump.sql")));

    let after = node("", &restored).started();
    after.vertices("after the restore", 5);
    assert_eq!(seqs(&after.resume_from(&older).until_marker()), [3, 4, 5, 6, 7]);
    assert_eq!(after.resume_from(&newer).event()["idsVoid"], true);
    assert!(seq(&append(&after, 1)[0]) > seq(&lost[0]) + 1_000_000);
    assert_eq!(node("", &restored).started().cursor(), after.cursor());
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn tls_is_used_and_verified_as_the_url_asks() {
    let postgres = Postgres::start();
    let database = new_database(&postgres.url());
    let start = |query: &str| node("", &format!("{database}?{query}")).try_resume();
    assert!(start("sslmode=require").unwrap_err().contains("TLS"));

    let certificate = |name: &str, more: &str| {
        let request = format!(
            "req -x509 -newkey rsa:2048 -nodes -subj /CN={name} -keyout {name}.key -out {name}.crt {more}"
        );
        run(postgres.as_owner("openssl").args(request.split_whitespace()));
        postgres.path(&format!("{name}.crt")).display().to_string()
    };
    let (authority, stranger) = (certificate("authority", ""), certificate("stranger", ""));
    certificate(
        "server",
        "-CA authority.crt -CAkey authority.key -addext subjectAltName=IP:127.0.0.1 -addext basicConstraints=CA:FALSE",
    );
    postgres.stop("fast");
    std::fs::write(postgres.path("data/pg_hba.conf"), "hostssl all all 127.0.0.1/32 trust\n")
        .unwrap();
    postgres.resume("-c ssl=on -c ssl_cert_file=../server.crt -c ssl_key_file=../server.key");

    for query in ["", "sslmode=require", &format!("sslmode=verify-full&sslrootcert={authority}")] {
        start(query).unwrap();
    }
    assert!(start("sslmode=disable").unwrap_err().contains("no encryption"));
    for query in ["sslmode=verify-full", &format!("sslrootcert={stranger}")] {
        assert!(start(query).unwrap_err().contains("certificate"));
    }
}
