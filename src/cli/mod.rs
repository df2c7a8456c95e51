//! The command line.

mod admin;
mod bench;
mod files;
mod following;
mod logging;
mod namespaces;
mod remote;
mod serve;
mod signals;
mod source;
mod tail;
mod terminal;
mod transfer;
mod upload;
mod watch;

use std::path::PathBuf;
use std::process::ExitCode;

use clap::error::ErrorKind;
use clap::{CommandFactory, Parser, Subcommand};

use crate::config::Sources;

const SETTINGS_FLAGS: [&str; 3] = ["--config", "--listen", "--data-dir"];

/// A change feed server for graphs and audit logs. With no command, it serves.
#[derive(Parser)]
#[command(name = "graphfeed", version)]
struct Cli {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    sources: Sources,
}

#[derive(Subcommand)]
enum Command {
    /// Run the server
    Serve(Sources),
    /// Follow a feed, and reconnect as needed: readable lines on a terminal, JSON Lines in a pipe
    Tail(Box<tail::Args>),
    /// Follow a view: a live table on a terminal, a JSON line for each update in a pipe
    Watch(watch::Args),
    /// Add the elements of JSON Lines, CSV or GraphML files to a graph, all or nothing
    Import(transfer::ImportArgs),
    /// Write a graph as JSON Lines
    Export(transfer::ExportArgs),
    /// Load a server in scratch namespaces, and check what it delivers
    Bench(bench::Args),
    /// List, create, change and drop namespaces
    Ns(namespaces::Args),
    /// Make API keys
    #[command(subcommand)]
    Key(KeyCommand),
    /// Look at the settings
    #[command(subcommand)]
    Config(ConfigCommand),
    /// Check or remove what a mirror needs in its PostgreSQL database
    #[command(subcommand)]
    Source(SourceCommand),
    /// Copy the data directory consistently, even while a server uses it
    #[command(mut_arg("listen", |listen| listen.hide(true)))]
    Backup {
        /// A new directory. Serve it with --data-dir to restore
        #[arg(value_name = "DIR")]
        target: PathBuf,
        #[command(flatten)]
        sources: Sources,
    },
    /// Copy a stopped server's data directory into the empty database of Cluster.PostgresUrl
    #[command(mut_arg("listen", |listen| listen.hide(true)))]
    MoveToCluster(Sources),
}

#[derive(Subcommand)]
enum KeyCommand {
    /// Print a new key, and the entry for config.toml that admits it
    New(admin::NewKey),
}

#[derive(Subcommand)]
enum ConfigCommand {
    /// Check the settings, and print them as they take effect, with secrets hidden
    Check(Sources),
}

#[derive(Subcommand)]
enum SourceCommand {
    /// Print how tables map to the graph, and what the database lacks. It changes nothing
    #[command(mut_arg("listen", |listen| listen.hide(true)))]
    Check {
        /// The namespace of one source [default: all sources]
        name: Option<String>,
        #[command(flatten)]
        sources: Sources,
    },
    /// Drop a source's replication slot and publication. Its graph stays
    ///
    /// If the settings no longer have the source, give its database in GRAPHFEED_SOURCE_URL.
    #[command(mut_arg("listen", |listen| listen.hide(true)))]
    Remove {
        /// The source's namespace
        name: String,
        #[command(flatten)]
        sources: Sources,
    },
}

impl Command {
    /// Refuses `--config`, `--listen` or `--data-dir` where it would have no effect, or is given
    /// twice. `outer` holds the flags that stood before the command.
    fn check_flags(&self, outer: &Sources) -> Result<(), String> {
        let (inner, unused, reason): (_, &[&str], _) = match self {
            Self::Serve(inner) | Self::Config(ConfigCommand::Check(inner)) => {
                (Some(inner), &[], "")
            }
            Self::Backup { sources: inner, .. }
            | Self::MoveToCluster(inner)
            | Self::Source(
                SourceCommand::Check { sources: inner, .. }
                | SourceCommand::Remove { sources: inner, .. },
            ) => (Some(inner), &["--listen"], "it listens on no address"),
            Self::Key(_) => (None, &SETTINGS_FLAGS, "it reads no settings, and only prints"),
            Self::Tail(_)
            | Self::Watch(_)
            | Self::Import(_)
            | Self::Export(_)
            | Self::Bench(_)
            | Self::Ns(_) => (None, &SETTINGS_FLAGS, "it calls the server that --url names"),
        };
        let given = Vec::from_iter(inner.into_iter().chain([outer]).flat_map(given_flags));
        for (index, flag) in given.iter().enumerate() {
            if unused.contains(flag) {
                return Err(format!("this command has no use for {flag}: {reason}"));
            }
            if given[..index].contains(flag) {
                return Err(format!("{flag} is given both before and after the command"));
            }
        }
        Ok(())
    }
}

fn given_flags(
    Sources { config, listen, data_dir }: &Sources,
) -> impl Iterator<Item = &'static str> {
    let are_given = [config.is_some(), listen.is_some(), data_dir.is_some()];
    SETTINGS_FLAGS
        .into_iter()
        .zip(are_given)
        .filter_map(|(flag, is_given)| is_given.then_some(flag))
}

pub fn main() -> ExitCode {
    let Cli { command, sources: outer } = Cli::parse();
    let command = command.unwrap_or(Command::Serve(Sources::default()));
    if let Err(conflict) = command.check_flags(&outer) {
        Cli::command().error(ErrorKind::ArgumentConflict, conflict).exit();
    }
    // The flags may stand before the command as well as after it.
    let sources = |inner: Sources| Sources {
        config: inner.config.or(outer.config),
        listen: inner.listen.or(outer.listen),
        data_dir: inner.data_dir.or(outer.data_dir),
    };
    let outcome = match command {
        Command::Serve(inner) => serve::run(sources(inner)),
        Command::Tail(args) => run_client(tail::run(*args)),
        Command::Watch(args) => run_client(watch::run(args)),
        Command::Import(args) => run_client(transfer::import(args)),
        Command::Export(args) => run_client(transfer::export(args)),
        Command::Bench(args) => run_client(bench::run(args)),
        Command::Ns(args) => run_client(namespaces::run(args)),
        Command::MoveToCluster(inner) => run_client(admin::move_to_cluster(&sources(inner))),
        Command::Source(SourceCommand::Check { name, sources: inner }) => {
            run_client(source::check(&sources(inner), name))
        }
        Command::Source(SourceCommand::Remove { name, sources: inner }) => {
            run_client(source::remove(&sources(inner), name))
        }
        Command::Key(KeyCommand::New(key)) => admin::new_key(key),
        Command::Config(ConfigCommand::Check(inner)) => admin::check_config(&sources(inner)),
        Command::Backup { target, sources: inner } => admin::backup(&sources(inner), &target),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) if is_closed_pipe(&error) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("graphfeed: {error:#}");
            ExitCode::FAILURE
        }
    }
}

fn run_client(command: impl Future<Output = anyhow::Result<()>>) -> anyhow::Result<()> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
    let outcome = tokio::task::LocalSet::new().block_on(&runtime, command);
    // A read from standard input may still be waiting.
    runtime.shutdown_background();
    outcome
}

/// Whether the program that reads our output has quit, as `head` does. That is not a failure.
fn is_closed_pipe(error: &anyhow::Error) -> bool {
    error
        .downcast_ref::<std::io::Error>()
        .is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe)
}
