//! The commands that work on local files: `key new`, `config check`, `backup` and
//! `move-to-cluster`.

use std::io::{Write, stdout};
use std::path::Path;

use anyhow::{Context, anyhow, ensure};
use sha2::{Digest, Sha256};
use uuid::Uuid;

use super::logging;
use crate::app::Graphfeed;
use crate::config::{Access, ScopedKey, Sources, check_name};
use crate::storage::{self, Store};

#[derive(clap::Args)]
pub struct NewKey {
    /// Names the key in the feed's status and in the log
    #[arg(long, default_value = "new-key")]
    label: String,
    /// What it may do
    #[arg(long, value_enum, default_value = "read")]
    access: Access,
    /// The namespaces that it opens; '*' is all
    #[arg(
        long = "ns",
        visible_alias = "namespaces",
        value_delimiter = ',',
        default_value = "default"
    )]
    namespaces: Vec<String>,
    /// The audit profiles that it may act as; '*' is all
    #[arg(long = "profile", visible_alias = "profiles", value_delimiter = ',')]
    profiles: Vec<String>,
}

pub fn new_key(NewKey { label, access, namespaces, profiles }: NewKey) -> anyhow::Result<()> {
    let mut scopes = namespaces.iter().chain(&profiles).filter(|scope| *scope != "*");
    scopes.try_for_each(|scope| check_name(scope)).map_err(|cause| anyhow!(cause))?;
    let key = format!("gf_{}{}", Uuid::new_v4().simple(), Uuid::new_v4().simple());
    let sha256 = hex::encode(Sha256::digest(&key));
    let entry = toml::to_string(&ScopedKey { label, sha256, namespaces, access, profiles })?;
    eprintln!(
        "The key is shown only now. Give it to the client, and add the entry to config.toml.\n"
    );
    Ok(write!(stdout(), "{key}\n\n[[Security.Keys]]\n{entry}")?)
}

pub fn check_config(sources: &Sources) -> anyhow::Result<()> {
    let settings = logging::early(|| {
        let settings = sources.load()?;
        Graphfeed::check(&settings).map(|_| settings)
    })?;
    Ok(write!(stdout(), "{}", toml::to_string(&settings)?)?)
}

pub fn backup(sources: &Sources, target: &Path) -> anyhow::Result<()> {
    let settings = logging::early(|| sources.load())?;
    ensure!(
        !settings.durability.volatile,
        "Durability.Volatile is set, so nothing is on disk to back up"
    );
    ensure!(
        settings.cluster.postgres_url.is_none(),
        "a cluster's data is in PostgreSQL; back it up with pg_dump"
    );
    let source = &settings.durability.directory;
    storage::backup(source, target)
        .with_context(|| format!("can't back up {}", source.display()))?;
    Ok(writeln!(stdout(), "Copied {} to {}.", source.display(), target.display())?)
}

pub async fn move_to_cluster(sources: &Sources) -> anyhow::Result<()> {
    let settings = logging::early(|| sources.load())?;
    let url = settings
        .cluster
        .postgres_url
        .context("set Cluster.PostgresUrl to the cluster's database")?;
    let source = &settings.durability.directory;
    let moved = async {
        storage::check_exists(source)?;
        let directory = Store::open_directory(source)?;
        let copied = Store::open_postgres(url.reveal()).await?.copy_from(&directory).await;
        directory.close().await;
        copied
    };
    let rows = moved.await.with_context(|| format!("can't move {}", source.display()))?;
    Ok(writeln!(
        stdout(),
        "Copied {rows} rows. Start the nodes; {} is unchanged.",
        source.display()
    )?)
}
