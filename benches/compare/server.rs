//! Starting and stopping the servers under comparison.

use std::fs::{self, File};
use std::net::{Ipv4Addr, SocketAddr, TcpListener, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Child, Command};
use std::time::{Duration, Instant};
use std::{env, fmt};

use anyhow::{Context, Result, ensure};
use graphfeed::bench::Endpoint;
use tempfile::TempDir;

use crate::workload::{Goal, Storage, Workload};

const START_TIMEOUT: Duration = Duration::from_secs(20);
const NCHAN_MODULE_DIRECTORIES: [&str; 2] = ["/usr/lib/nginx/modules", "/usr/lib64/nginx/modules"];

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Kind {
    Graphfeed,
    /// graphfeed with `Workers = 1`
    OneWorker,
    DurableStreams,
    Nchan,
}

impl fmt::Display for Kind {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        out.pad(match self {
            Self::Graphfeed => "graphfeed",
            Self::OneWorker => "one worker",
            Self::DurableStreams => "Durable Streams",
            Self::Nchan => "Nchan",
        })
    }
}

impl Kind {
    pub fn takes_part_in(self, workload: &Workload) -> bool {
        match (self, workload.goal) {
            (Self::Graphfeed, _) | (Self::OneWorker, Goal::Cpu) => true,
            (Self::OneWorker, _) | (_, Goal::Cpu) => false,
            (Self::DurableStreams, _) => true,
            // Its settings have one worker, and no disk.
            (Self::Nchan, _) => workload.is_pinned && workload.storage == Storage::Memory,
        }
    }

    /// The server's executable. The error says how to install it.
    pub fn program(self) -> Result<PathBuf> {
        let (program, install) = match self {
            Self::Graphfeed | Self::OneWorker => return Ok(env!("CARGO_BIN_EXE_graphfeed").into()),
            Self::DurableStreams => {
                (find_program("durable-streams-server"), "cargo install durable-streams")
            }
            Self::Nchan => {
                (nchan_module().and(find_program("nginx")), "apt install nginx libnginx-mod-nchan")
            }
        };
        program.with_context(|| format!("{self} is missing; install it with `{install}`"))
    }

    fn configure(
        self,
        command: &mut Command,
        address: SocketAddr,
        directory: &Path,
        storage: Storage,
    ) -> Result<()> {
        match self {
            Self::Graphfeed | Self::OneWorker => command
                .args(["serve", "--listen", &address.to_string(), "--data-dir", "data"])
                .env("GRAPHFEED__Durability__Volatile", (storage == Storage::Memory).to_string()),
            Self::DurableStreams => command
                .args(["--port", &address.port().to_string(), "--data-dir", "data"])
                .args(["--tail-cache-bytes", "65536"])
                .args(match storage {
                    Storage::Memory => &["--durability", "memory"][..],
                    // Its tuning guide recommends checkpoints this rare.
                    Storage::Durable => &[
                        "--durability",
                        "wal",
                        "--wal-checkpoint-wal-bytes",
                        "1073741824",
                        "--wal-checkpoint-interval-ms",
                        "60000",
                    ],
                }),
            Self::Nchan => {
                let module = nchan_module().context("Nchan's module is missing")?;
                let config = include_str!("nginx.conf")
                    .replace("@MODULE@", &module.to_string_lossy())
                    .replace("@ADDRESS@", &address.to_string());
                fs::write(directory.join("nginx.conf"), config)?;
                command.arg("-p").arg(directory).args(["-c", "nginx.conf"])
            }
        };
        Ok(())
    }
}

fn find_program(name: &str) -> Option<PathBuf> {
    let path = env::var_os("PATH").unwrap_or_default();
    // Debian keeps nginx where only root's PATH looks.
    let directories = env::split_paths(&path).chain(["/usr/sbin".into()]);
    directories.map(|directory| directory.join(name)).find(|program| program.is_file())
}

fn nchan_module() -> Option<PathBuf> {
    let modules = NCHAN_MODULE_DIRECTORIES.map(|path| Path::new(path).join("ngx_nchan_module.so"));
    modules.into_iter().find(|module| module.is_file())
}

/// A running server. Dropping it kills the process and removes its files.
pub struct Server {
    address: SocketAddr,
    process: Child,
    directory: TempDir,
}

impl Server {
    pub async fn start(kind: Kind, workload: &Workload, cores: &str) -> Result<Self> {
        // The system's temporary directory may be in memory, where an fsync costs nothing.
        let directory = TempDir::new_in(env!("CARGO_TARGET_TMPDIR"))?;
        let address = TcpListener::bind((Ipv4Addr::LOCALHOST, 0))?.local_addr()?;
        let log = File::create(directory.path().join("log"))?;
        let mut command = Command::new("taskset");
        command.args(["--cpu-list", cores]).arg(kind.program()?);
        command.current_dir(&directory).stdout(log.try_clone()?).stderr(log);
        kind.configure(&mut command, address, directory.path(), workload.storage)?;
        if let Goal::Cpu = workload.goal {
            command
                .env("GRAPHFEED__Server__Workers", if kind == Kind::OneWorker { "1" } else { "2" });
        }
        let mut server = Self { address, process: command.spawn()?, directory };

        let started = Instant::now();
        while TcpStream::connect(address).is_err() {
            ensure!(
                server.process.try_wait()?.is_none() && started.elapsed() < START_TIMEOUT,
                "it didn't start: {}",
                fs::read_to_string(server.directory.path().join("log"))?.trim()
            );
            tokio::time::sleep(Duration::from_millis(10)).await;
        }
        Ok(server)
    }

    pub fn pid(&self) -> u32 {
        self.process.id()
    }

    pub fn signal(&self, name: &str) -> Result<()> {
        let status = Command::new("kill").args(["-s", name, &self.pid().to_string()]).status();
        ensure!(status.context("can't run kill; install procps")?.success(), "it has ended");
        Ok(())
    }

    pub fn endpoint(&self) -> Result<Endpoint> {
        Endpoint::new(&format!("http://{}", self.address).parse()?, None)
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        // Killing fails only if it has ended already.
        let _ = self.process.kill();
        let _ = self.process.wait();
    }
}
