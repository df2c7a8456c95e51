//! The server or cluster under test, and its backups.

use std::fs;
use std::process::Command;

use super::settings::{ADMIN_KEY, Settings};
use crate::support::services::{Postgres, Redis, new_database, run};
use crate::support::*;

pub struct Servers {
    pub nodes: Vec<Server>,
    pub settings: Settings,
    /// For each restore, a stopped server that has the data which the restore replaced.
    replaced: Vec<Server>,
}

impl Servers {
    pub fn single(settings: Settings) -> Self {
        let nodes = vec![Server::prepare(&settings.config(true))];
        Self { nodes, settings, replaced: Vec::new() }
    }

    pub fn cluster(settings: Settings, postgres: &Postgres, redis: &Redis) -> Self {
        let database = new_database(&postgres.url());
        let nodes = [(); 3].map(|()| {
            Server::prepare_single(&settings.config(true))
                .env(POSTGRES_URL, &database)
                .env("GRAPHFEED__Cluster__RedisUrl", &redis.url())
        });
        Self { nodes: nodes.into(), settings, replaced: Vec::new() }
    }

    pub fn start(&mut self) {
        self.nodes.iter_mut().for_each(Server::resume);
    }

    pub fn clients(&self) -> Vec<Api> {
        self.nodes.iter().map(|node| Api::clone(node)).collect()
    }

    /// Switches a node's feeds off, and on again.
    pub fn toggle(&self, node: usize) {
        let node = &self.nodes[node];
        for is_enabled in [false, true] {
            node.write_config(&self.settings.config(is_enabled));
            node.signal("HUP");
            wait_until("it is toggled", || {
                node.key(ADMIN_KEY).read("/changefeed/status")["enabled"] == is_enabled
            });
        }
    }

    /// Replaces the last backup. The nodes go on running.
    pub fn back_up(&self) {
        let (node, backup) = (&self.nodes[0], self.nodes[0].path("backup"));
        if let Some(database) = self.database() {
            run(Command::new("pg_dump").args(["--no-sync", &database, "-f"]).arg(backup));
        } else {
            let _ = fs::remove_dir_all(&backup);
            run(node.command().arg("backup").arg(backup));
        }
    }

    /// Kills the nodes, and gives them a copy of the backup to start on.
    pub fn restore(&mut self) {
        self.nodes.iter_mut().for_each(Server::kill);
        let (data, backup) = (self.nodes[0].path("data"), self.nodes[0].path("backup"));
        let keeper = Server::prepare_single(&self.settings.config_without_peer(true));
        if let Some(old) = self.database() {
            let new = new_database(old.rsplit_once('/').unwrap().0);
            run(Command::new("psql")
                .args(["-Xq1", "-v", "ON_ERROR_STOP=1", &new, "-f"])
                .arg(backup));
            let variables = self.nodes.iter_mut().flat_map(|node| &mut node.environment);
            variables
                .filter(|(name, _)| name == POSTGRES_URL)
                .for_each(|(_, url)| url.clone_from(&new));
            self.replaced.push(keeper.env(POSTGRES_URL, &old));
        } else {
            fs::rename(&data, keeper.path("data")).unwrap();
            run(Command::new("cp").arg("-r").args([backup, data]));
            self.replaced.push(keeper);
        }
    }

    /// Starts a server on the data that each restore replaced, oldest first.
    pub fn replaced(&mut self) -> impl Iterator<Item = Server> {
        self.replaced.drain(..).map(Server::started)
    }

    fn database(&self) -> Option<String> {
        let variable = self.nodes[0].environment.iter().find(|(name, _)| name == POSTGRES_URL);
        variable.map(|(_, url)| url.clone())
    }
}
