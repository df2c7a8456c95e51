//! The servers that `host`, `hostaddr` and `port` name, and the ways to reach each.

use std::net::IpAddr;

use anyhow::{Context, Result, ensure};

use super::parameters::Parameters;

const DEFAULT_PORT: u16 = 5432;
/// Where libpq looks for a socket, as Linux distributions and others build it.
const SOCKET_DIRECTORY: &str =
    if cfg!(target_os = "linux") { "/var/run/postgresql" } else { "/tmp" };

pub struct Host {
    /// A host name, an IP address, or the directory of a Unix socket.
    pub name: String,
    pub port: u16,
    /// Where to connect, in place of looking the name up.
    address: Option<IpAddr>,
}

impl Host {
    /// Returns at least one.
    pub fn take_all_from(parameters: &mut Parameters) -> Result<Vec<Self>> {
        let lists = ["host", "hostaddr", "port"].map(|name| parameters.take(name));
        let [names, addresses, ports] = lists
            .each_ref()
            .map(|list| Vec::from_iter(list.iter().flat_map(|list| list.split(','))));
        let count = names.len().max(addresses.len()).max(1);
        ensure!(
            [names.len(), addresses.len()].iter().all(|length| [0, count].contains(length)),
            "host and hostaddr must be lists of the same length"
        );
        ensure!(ports.len() <= 1 || ports.len() == count, "give one port, or one for each host");

        let hosts = (0..count).map(|index| {
            let [name, address, port] =
                [names.get(index), addresses.get(index), ports.get(index).or(ports.first())]
                    .map(|item| item.map(|item| item.trim()).filter(|item| !item.is_empty()));
            let name = name.or(address).unwrap_or(SOCKET_DIRECTORY);
            ensure!(!name.starts_with('@'), "abstract sockets are not supported; name a directory");
            let (address, port) = (address.map(str::parse), port.map(str::parse));
            Ok(Self {
                name: name.into(),
                port: port.unwrap_or(Ok(DEFAULT_PORT)).context("a port must be a number")?,
                address: address.transpose().context("hostaddr must be an IP address")?,
            })
        });
        let mut hosts = hosts.collect::<Result<Vec<_>>>()?;
        if parameters.take_choice("load_balance_hosts", &["disable", "random"])? == Some("random") {
            fastrand::shuffle(&mut hosts);
        }
        Ok(hosts)
    }

    /// Its IP addresses, or one `None` for a Unix socket.
    pub async fn resolve(&self) -> Result<Vec<Option<IpAddr>>> {
        if self.address.is_some() || self.name.starts_with('/') {
            return Ok(vec![self.address]);
        }
        let found = tokio::net::lookup_host((self.name.as_str(), self.port)).await?;
        Ok(found.map(|address| Some(address.ip())).collect())
    }

    pub fn name_in_passfile(&self) -> &str {
        if self.name == SOCKET_DIRECTORY { "localhost" } else { &self.name }
    }
}
