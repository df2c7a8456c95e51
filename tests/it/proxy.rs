//! The feed works through nginx, with the documented block and with none.

use std::process::{Child, Command};

use crate::support::*;

struct Nginx {
    process: Child,
    api: Api,
    _directory: tempfile::TempDir,
}

impl Nginx {
    fn start(location: &str) -> Self {
        let (directory, port) = (tempfile::TempDir::new().unwrap(), free_port());
        let temp_paths = ["client_body", "proxy", "fastcgi", "uwsgi", "scgi"]
            .map(|kind| format!("{kind}_temp_path temp;"))
            .concat();
        let config = format!(
            "daemon off; master_process off; pid nginx.pid; events {{}} \
             http {{ access_log off; {temp_paths} server {{ listen 127.0.0.1:{port}; {location} }} }}"
        );
        std::fs::write(directory.path().join("nginx.conf"), config).unwrap();
        let mut command = Command::new("nginx");
        let process = command
            .args(["-e", "stderr", "-c", "nginx.conf", "-p"])
            .arg(directory.path())
            .spawn()
            .unwrap();
        let nginx = Self { process, api: Api::new(port), _directory: directory };
        wait_until("nginx listens", || nginx.api.try_send("GET", "/healthz", "").is_ok());
        nginx
    }
}

impl Drop for Nginx {
    fn drop(&mut self) {
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}

#[test]
#[ignore = "needs nginx"]
fn events_arrive_at_once_with_only_proxy_pass() {
    let server = Server::with("[ChangeFeed]\nKeepAliveSeconds = 3600");
    let nginx = Nginx::start(&format!("location / {{ proxy_pass http://{}; }}", server.address));
    let mut stream = nginx.api.feed("");
    let id = nginx.api.vertex("v");
    assert_eq!(stream.event()["id"], id);
    assert_eq!(nginx.api.read("/graph"), server.read("/graph"));
}

#[test]
#[ignore = "needs nginx"]
fn the_documented_block_carries_streams_sessions_and_large_imports() {
    let mut server = Server::with("[Security]\nApiKey = \"secret\"");
    let page = include_str!("../../docs/deployment.md");
    let block = page.split_once("```nginx\n").unwrap().1.split_once("```").unwrap().0;
    let nginx = Nginx::start(&block.replace("127.0.0.1:8080", &server.address));
    let client = nginx.api.key("secret");

    let session = client.act("/session");
    let cookie = session.header("Set-Cookie").unwrap().split(';').next().unwrap();
    let mut stream =
        nginx.api.header("Cookie", cookie).header("Origin", &nginx.api.url("")).feed("");
    client.send("POST", "/bulk/import", crate::import::ring_file(20_000)).expect(200);
    assert_eq!(seqs(&stream.events(40_000)), Vec::from_iter(1..=40_000));
    drop(client.feed(""));
    wait_until("the departure is passed on", || client.subscriber_count() == 1);
    server.stop();
    stream.ends_with("closed 503 Server shutting down");
}
