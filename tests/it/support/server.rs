use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::atomic::{AtomicU32, Ordering};
use std::sync::{Arc, Mutex};
use std::thread::JoinHandle;

use tempfile::TempDir;

use super::services::new_database;
use super::{Api, wait_until};

pub const POSTGRES_URL: &str = "GRAPHFEED__Cluster__PostgresUrl";

/// The binary under test: the one that GRAPHFEED_BIN names, or else the one that Cargo built.
pub fn binary() -> PathBuf {
    std::env::var_os("GRAPHFEED_BIN").unwrap_or(env!("CARGO_BIN_EXE_graphfeed").into()).into()
}

/// The binary, run in `directory` with none of the caller's settings.
pub fn graphfeed(directory: &Path) -> Command {
    graphfeed_under(&[], directory)
}

fn graphfeed_under(launcher: &[String], directory: &Path) -> Command {
    let mut words = launcher.iter().map(PathBuf::from).chain([binary()]);
    let mut command = Command::new(words.next().unwrap());
    command.args(words);
    let is_setting = |name: &str| {
        ["GRAPHFEED", "FALLEN8", "FEED_"].iter().any(|start| name.to_uppercase().starts_with(start))
    };
    for (name, _) in std::env::vars().filter(|(name, _)| is_setting(name)) {
        command.env_remove(name);
    }
    command.current_dir(directory).stdin(Stdio::null());
    command
}

/// A port below the range of outgoing connections, so it stays free while its server restarts.
pub fn free_port() -> u16 {
    static TAKEN: AtomicU32 = AtomicU32::new(0);
    let next =
        || 10_000 + (std::process::id() * 997 + TAKEN.fetch_add(1, Ordering::Relaxed)) % 20_000;
    let is_free = |port: &u16| TcpListener::bind(("127.0.0.1", *port)).is_ok();
    std::iter::repeat_with(|| next() as u16).find(is_free).unwrap()
}

pub fn signal(pid: u32, name: &str) {
    let script = format!("kill -{name} {pid}");
    assert!(Command::new("sh").args(["-c", &script]).status().unwrap().success());
}

/// A size in a process's `/proc` status, such as `VmRSS`, in bytes. A dead process has none.
#[cfg(target_os = "linux")]
pub fn process_memory(pid: u32, field: &str) -> Option<usize> {
    let status = std::fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let value = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':'))?;
    Some(value.split_whitespace().next()?.parse::<usize>().ok()? << 10)
}

/// A server in a directory of its own. It derefs to a client with no credential.
pub struct Server {
    pub directory: TempDir,
    pub environment: Vec<(String, String)>,
    launcher: Vec<String>,
    api: Api,
    process: Option<(Child, JoinHandle<()>)>,
    log: Arc<Mutex<String>>,
}

impl Server {
    /// With default settings.
    pub fn start() -> Self {
        Self::prepare("").started()
    }

    pub fn with(config: &str) -> Self {
        Self::prepare(config).started()
    }

    /// A server that is yet to be started. An empty config makes no file.
    ///
    /// If GRAPHFEED_TEST_POSTGRES is the URL of a PostgreSQL server, it gets a database there, so
    /// that the same tests run on both back ends.
    pub fn prepare(config: &str) -> Self {
        match std::env::var("GRAPHFEED_TEST_POSTGRES") {
            Ok(url) => Self::prepare_single(config).env(POSTGRES_URL, &new_database(&url)),
            Err(_) => Self::prepare_single(config),
        }
    }

    /// For what holds only of a single server: its files, and its epoch for each start.
    pub fn single(config: &str) -> Self {
        Self::prepare_single(config).started()
    }

    /// The nodes of a cluster with no Redis.
    pub fn nodes<const N: usize>(config: &str, database: &str) -> [Self; N] {
        [(); N].map(|()| Self::prepare_single(config).env(POSTGRES_URL, database).started())
    }

    pub fn prepare_single(config: &str) -> Self {
        let (directory, api) = (TempDir::new().unwrap(), Api::new(free_port()));
        let server = Self {
            directory,
            environment: Vec::new(),
            launcher: Vec::new(),
            api,
            process: None,
            log: Arc::default(),
        };
        if !config.is_empty() {
            server.write_config(config);
        }
        server
    }

    pub fn env(mut self, name: &str, value: &str) -> Self {
        self.environment.push((name.into(), value.into()));
        self
    }

    /// Starts it through a command that then becomes the server, as `prlimit` does.
    #[allow(dead_code, reason = "only a benchmark uses it")]
    pub fn under(mut self, launcher: &[&str]) -> Self {
        self.launcher = launcher.iter().map(ToString::to_string).collect();
        self
    }

    pub fn started(mut self) -> Self {
        self.resume();
        self
    }

    #[track_caller]
    pub fn resume(&mut self) {
        if let Err(log) = self.try_resume() {
            panic!("the server didn't start:\n{log}");
        }
    }

    /// Fails with what the server printed.
    pub fn try_resume(&mut self) -> Result<(), String> {
        assert!(self.process.is_none());
        self.log = Arc::default();
        let mut command = self.command();
        let mut child =
            command.args(["--listen", &self.api.address]).stderr(Stdio::piped()).spawn().unwrap();
        let (lines, log) = (BufReader::new(child.stderr.take().unwrap()).lines(), self.log.clone());
        let reader = std::thread::spawn(move || {
            lines.map_while(Result::ok).for_each(|line| *log.lock().unwrap() += &(line + "\n"));
        });
        self.process = Some((child, reader));
        wait_until("the server listens or exits", || {
            self.log().contains("listening on") || self.process.as_ref().unwrap().1.is_finished()
        });
        if self.log().contains("listening on") {
            return Ok(());
        }
        assert!(!self.wait_for_exit().success());
        Err(self.log())
    }

    /// The binary, with this server's directory and environment.
    pub fn command(&self) -> Command {
        let mut command = graphfeed_under(&self.launcher, self.directory.path());
        command.envs(self.environment.clone());
        command
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.directory.path().join(name)
    }

    pub fn write_config(&self, config: &str) {
        std::fs::write(self.path("config.toml"), config).unwrap();
    }

    /// Saves the file, and waits until the server has taken it.
    #[track_caller]
    pub fn reconfigure(&self, config: &str) {
        self.after_log("reloaded the settings", || self.write_config(config));
    }

    /// Does something, and waits for one more log line with the text.
    #[track_caller]
    pub fn after_log(&self, text: &str, action: impl FnOnce()) {
        let before = self.log().matches(text).count();
        action();
        wait_until(text, || self.log().matches(text).count() > before);
    }

    pub fn log(&self) -> String {
        self.log.lock().unwrap().clone()
    }

    pub fn pid(&self) -> u32 {
        self.process.as_ref().unwrap().0.id()
    }

    pub fn signal(&self, name: &str) {
        signal(self.pid(), name);
    }

    pub fn wait_for_exit(&mut self) -> ExitStatus {
        let (child, _) = self.process.as_mut().unwrap();
        wait_until("the server exits", || child.try_wait().unwrap().is_some());
        let (mut child, reader) = self.process.take().unwrap();
        reader.join().unwrap();
        child.wait().unwrap()
    }

    /// As `kill -9`.
    pub fn kill(&mut self) {
        self.process.as_mut().unwrap().0.kill().unwrap();
        self.wait_for_exit();
    }

    pub fn stop(&mut self) {
        self.signal("TERM");
        assert!(self.wait_for_exit().success());
    }

    pub fn crash_and_resume(&mut self) {
        self.kill();
        self.resume();
    }

    /// In bytes.
    #[cfg(target_os = "linux")]
    pub fn resident_memory(&self) -> usize {
        process_memory(self.pid(), "RssAnon").unwrap()
    }

    /// In bytes.
    pub fn disk_use(&self) -> u64 {
        let files = std::fs::read_dir(self.path("data")).unwrap();
        files.filter_map(|file| file.ok()?.metadata().ok()).map(|file| file.len()).sum()
    }
}

impl Deref for Server {
    type Target = Api;

    fn deref(&self) -> &Api {
        &self.api
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        if self.process.is_some() {
            self.kill();
        }
        if std::thread::panicking() {
            let log = self.log();
            eprintln!(
                "the server's log ends:\n{}",
                &log[log.floor_char_boundary(log.len().saturating_sub(3000))..]
            );
        } else {
            assert!(!self.log().contains("panicked"), "{}", self.log());
        }
    }
}
