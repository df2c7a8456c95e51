//! A connection string means what it means to psql, or the start says what it can't do.

use std::fs::{self, Permissions};
use std::net::TcpListener;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use super::*;
use crate::support::services::{run, sql};

/// In the form of name=value pairs.
fn pairs(postgres: &Postgres, more: &str) -> String {
    format!("host=127.0.0.1 port={} user=postgres {more} dbname=postgres", postgres.port)
}

fn url(postgres: &Postgres, query: &str) -> String {
    format!("{}/postgres?{query}", postgres.url())
}

fn restart(postgres: &Postgres, rules: &str, options: &str) {
    postgres.stop("fast");
    fs::write(postgres.path("data/pg_hba.conf"), rules).unwrap();
    postgres.resume(options);
}

/// Restarts it so that it takes only TLS, with the certificate `name`.
fn serve_tls(postgres: &Postgres, name: &str, method: &str, options: &str) {
    let files = format!("-c ssl_cert_file=../{name}.crt -c ssl_key_file=../{name}.key");
    let rules = format!("hostssl all all 127.0.0.1/32 {method}");
    restart(postgres, &rules, &format!("-c ssl=on {files} {options}"));
}

fn openssl(postgres: &Postgres, arguments: &str) -> String {
    run(postgres.as_owner("openssl").args(arguments.split_whitespace()))
}

const NEW_KEY: &str = "-newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes";

/// Makes `name.crt` and `name.key`, and returns the path of the first.
fn certificate(postgres: &Postgres, name: &str, subject: &str, more: &str) -> String {
    let files = format!("-keyout {name}.key -out {name}.crt");
    openssl(postgres, &format!("req -x509 {NEW_KEY} -subj /CN={subject} {files} {more}"));
    postgres.path(&format!("{name}.crt")).display().to_string()
}

/// As [`certificate`], in X.509 v1 and signed by `authority.crt`.
fn version_1_certificate(postgres: &Postgres, name: &str, subject: &str) -> String {
    let files = format!("-keyout {name}.key -out {name}.csr");
    openssl(postgres, &format!("req -new {NEW_KEY} -subj /CN={subject} {files}"));
    let authority = "-CA authority.crt -CAkey authority.key";
    openssl(postgres, &format!("x509 -req -in {name}.csr {authority} -out {name}.crt"));
    assert!(openssl(postgres, &format!("x509 -in {name}.crt -text")).contains("Version: 1"));
    postgres.path(&format!("{name}.crt")).display().to_string()
}

fn write_with_mode(path: &Path, text: &str, mode: u32) {
    fs::create_dir_all(path.parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
    fs::set_permissions(path, Permissions::from_mode(mode)).unwrap();
}

#[track_caller]
fn works(node: Server) {
    node.started().vertex("v");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_demand_for_tls_never_ends_in_plain_text() {
    let postgres = Postgres::start();
    // A name=value string may end in any parameter.
    let last = format!("{} application_name=x", pairs(&postgres, "sslmode=require"));
    refusal(node("", &last), "TLS");
    for demand in ["sslmode = 'verify-ca'", "sslrootcert=system sslmode=prefer", "requiressl=1"] {
        refusal(node("", &pairs(&postgres, demand)), "TLS");
    }
    refusal(node("", &url(&postgres, "ssl%6Dode=require")), "TLS");
    refusal(node("", &url(&postgres, "")).env("PGSSLMODE", "require"), "TLS");
    works(node("", &pairs(&postgres, "sslmode=disable")).env("PGSSLMODE", "require"));
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn the_forms_and_parameters_of_psql_work_or_are_refused_by_name() {
    let postgres = Postgres::start();
    let (port, sockets) = (postgres.port, postgres.path("data").display().to_string());
    let rules = "local all all trust\nhostnossl all all 127.0.0.1/32 trust";
    certificate(&postgres, "server", "server", "");
    let tls = "-c ssl=on -c ssl_cert_file=../server.crt -c ssl_key_file=../server.key";
    restart(&postgres, rules, &format!("-k {sockets} {tls}"));
    for address in [
        pairs(&postgres, ""),
        pairs(&postgres, "target_session_attrs=primary connect_timeout=30 keepalives_count=3"),
        url(&postgres, "client_encoding=UTF8&gssencmode=disable&sslmode=allow"),
        format!("hostaddr=127.0.0.1 port={port} user=postgres"),
        format!("host={sockets} port={port} user=postgres sslmode=require"),
        format!("postgres://postgres@{}:{port}", sockets.replace('/', "%2F")),
        format!("postgres:///postgres?host={sockets}&port={port}&user=postgres"),
    ] {
        sql(&address, "SELECT");
        works(node("", &address));
    }

    let by_variables =
        node("", "dbname=postgres").env("PGHOST", &sockets).env("PGUSER", "postgres");
    let by_variables = by_variables.env("PGPORT", &port.to_string()).env("PGAPPNAME", "it's me");
    let _running = by_variables.started();
    let names = sql(&url(&postgres, ""), "SELECT application_name FROM pg_stat_activity");
    assert!(names.contains("it's me"), "{names}");

    for (parameter, cause) in [
        ("sslcrl=list.pem", "sslcrl (or PGSSLCRL) is not supported"),
        ("service=main", "put the service's parameters in the URL"),
        ("gssencmode=require", "can only be disable, prefer"),
        ("target_session_attrs=standby", "can only be any, read-write, primary"),
        ("sslmod=require", "sslmod is unknown"),
    ] {
        refusal(node("", &pairs(&postgres, parameter)), cause);
    }
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_password_comes_from_the_url_a_variable_or_a_file_and_is_never_shown() {
    let postgres = Postgres::start();
    let address = url(&postgres, "");
    sql(&address, "ALTER ROLE postgres PASSWORD 'open: sesame'");
    restart(&postgres, "host all all 127.0.0.1/32 scram-sha-256", "");
    works(node("", &address).env("PGPASSWORD", "open: sesame"));
    works(node("", &pairs(&postgres, "password='open: sesame'")).env("PGPASSWORD", "wrong"));
    works(node("", &address.replace('@', ":open%3A%20sesame@")));

    let lines = format!("*:*:*:other:no\n127.0.0.1:{}:*:postgres:open\\: sesame\n", postgres.port);
    let with_file = |address: &str, name: &str, mode| {
        let node = node("", address);
        write_with_mode(&node.path(name), &lines, mode);
        node
    };
    works(with_file(&address, ".pgpass", 0o600));
    works(with_file(&url(&postgres, "passfile=secrets"), "secrets", 0o600));
    for (node, cause) in [
        (with_file(&address, ".pgpass", 0o644), "chmod 600"),
        (node("", &pairs(&postgres, "password=sesame")), "password authentication failed"),
        (node("", &pairs(&postgres, "password=open sesame=1")), "quotes"),
        (node("", &url(&postgres, "password=open&sesame=1")), "%26"),
    ] {
        assert!(!refusal(node, cause).contains("sesame"));
    }
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn verify_ca_checks_the_issuer_and_not_the_name() {
    let postgres = Postgres::start();
    let [authority, stranger] =
        ["authority", "stranger"].map(|name| certificate(&postgres, name, name, ""));
    let issued = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE";
    // The subject doesn't count, since there is an alternative name.
    let named = format!("{issued} -addext subjectAltName=IP:127.0.0.9");
    certificate(&postgres, "server", "127.0.0.1", &named);
    serve_tls(&postgres, "server", "trust", "");

    let with = |mode: &str, roots: &str| {
        node("", &url(&postgres, &format!("sslmode={mode}&sslrootcert={roots}")))
    };
    for mode in ["verify-ca", "require"] {
        works(with(mode, &authority));
        refusal(with(mode, &stranger), "UnknownIssuer");
    }
    refusal(with("verify-full", &authority), "not valid for name");
    refusal(with("verify-ca", "missing.crt"), "can't read sslrootcert missing.crt");

    let with_usual_file = node("", &url(&postgres, "sslmode=require"));
    let roots = fs::read_to_string(stranger).unwrap();
    write_with_mode(&with_usual_file.path(".postgresql/root.crt"), &roots, 0o644);
    refusal(with_usual_file, "UnknownIssuer");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_self_signed_certificate_can_be_its_own_root() {
    let postgres = Postgres::start();
    let [own, twin] = ["own", "twin"].map(|name| certificate(&postgres, name, "db.test", ""));
    serve_tls(&postgres, "own", "trust", "");
    let with = |host: &str, mode: &str, roots: &str| {
        let more = format!("hostaddr=127.0.0.1 host={host} sslmode={mode} sslrootcert={roots}");
        node("", &pairs(&postgres, &more))
    };
    works(node("", &url(&postgres, &format!("sslmode=verify-ca&sslrootcert={own}"))));
    works(with("db.test", "verify-full", &own));
    refusal(with("other.test", "verify-full", &own), "NotValidForName");
    refusal(with("db.test", "verify-ca", &twin), "certificate");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_version_1_certificate_encrypts_and_is_verified_only_as_itself() {
    let postgres = Postgres::start();
    let authority = certificate(&postgres, "authority", "authority", "");
    let own = version_1_certificate(&postgres, "server", "127.0.0.1");
    serve_tls(&postgres, "server", "trust", "");
    for query in [
        "sslmode=prefer",
        "sslmode=require",
        "sslmode=require&ssl_max_protocol_version=TLSv1.2",
        &format!("sslmode=verify-full&sslrootcert={own}"),
    ] {
        works(node("", &url(&postgres, query)));
    }
    let by_issuer = url(&postgres, &format!("sslmode=verify-ca&sslrootcert={authority}"));
    refusal(node("", &by_issuer), "X.509 v1");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn a_client_certificate_logs_in() {
    let postgres = Postgres::start();
    certificate(&postgres, "authority", "authority", "");
    let issued = "-CA authority.crt -CAkey authority.key -addext basicConstraints=CA:FALSE";
    let modern = certificate(&postgres, "modern", "postgres", issued);
    let old = version_1_certificate(&postgres, "old", "postgres");
    serve_tls(&postgres, "authority", "cert", "-c ssl_ca_file=../authority.crt");
    let key = |certificate: &str| certificate.replace(".crt", ".key");
    let with = |certificate: &str, key: &str| {
        node("", &url(&postgres, &format!("sslcert={certificate}&sslkey={key}")))
    };
    works(with(&modern, &key(&modern)));
    works(with(&old, &key(&old)));
    refusal(node("", &url(&postgres, "")), "requires a valid client certificate");
    refusal(with(&modern, &key(&old)), "is not the key of sslcert");
    fs::set_permissions(key(&modern), Permissions::from_mode(0o644)).unwrap();
    refusal(with(&modern, &key(&modern)), "chmod 600");
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn the_next_host_is_used_when_one_is_silent_or_a_standby() {
    let postgres = Postgres::start();
    let standby = postgres.base_backup(&["-R"]);
    standby.resume("");
    let listener = TcpListener::bind("127.0.0.1:0").unwrap();
    let silent = listener.local_addr().unwrap().port();
    let hosts = |first: u16, second: u16, query: &str| {
        node(
            "",
            &format!("postgres://postgres@127.0.0.1:{first},127.0.0.1:{second}/postgres{query}"),
        )
    };
    works(hosts(silent, postgres.port, ""));
    // The node made several connections, and waited for the silent host only once.
    listener.set_nonblocking(true).unwrap();
    assert_eq!(listener.incoming().map_while(Result::ok).count(), 1);

    works(hosts(standby.port, postgres.port, ""));
    let log =
        refusal(hosts(silent, standby.port, "?connect_timeout=2"), "host 1: no answer within 2 s");
    assert!(log.contains("host 2: the server is a read-only standby"), "{log}");
}
