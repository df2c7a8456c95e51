//! A server with default settings, and tenants that each have a namespace, a lane and keys.

use std::thread;
use std::time::{Duration, Instant};

use crate::memory::Watch;
use crate::support::*;

pub const OPERATOR: &str = "operator";
pub const QUIET: &str = "quiet";
pub const NOISY: &str = "noisy";
/// A tenant's keys also open this many names, from `<tenant>-0` on, which don't exist at first.
pub const SPARE_NAMES: usize = 20;

/// What a cap of 2 GiB gives by default.
pub const SMALL_MEMORY: (&str, &str) = ("GRAPHFEED__Limits__MemoryMiB", "1536");

pub struct Host {
    // This comes first, so that it is dropped before the server.
    watch: Option<Watch>,
    pub server: Server,
    tenants: Vec<String>,
}

impl Host {
    /// With one quiet and one noisy tenant.
    pub fn start(adjust: impl FnOnce(Server) -> Server) -> Self {
        Self::with_tenants(&[NOISY], adjust)
    }

    pub fn with_tenants(noisy: &[&str], adjust: impl FnOnce(Server) -> Server) -> Self {
        let tenants = Vec::from_iter([QUIET].iter().chain(noisy).map(|name| name.to_string()));
        let config = key_entry(OPERATOR, "admin", &["*"], &["*"])
            + &String::from_iter(tenants.iter().map(|tenant| tenant_config(tenant)));
        let server = adjust(Server::prepare_single(&config)).started();
        let host = Self { watch: Some(Watch::start(server.pid())), server, tenants };
        for tenant in &host.tenants {
            host.operator().create_ns(tenant, json!({})).vertex("first");
        }
        host
    }

    /// A client with no credential, and with connections and a thread of its own.
    pub fn client(&self) -> Api {
        Api::at(&self.server.address)
    }

    pub fn operator(&self) -> Api {
        self.server.key(OPERATOR)
    }

    pub fn tenant(&self, name: &str) -> Tenant {
        let audit = self.client().key(&format!("{name}-admin"));
        Tenant { graph: audit.ns(name), audit }
    }

    /// Returns how long the start took.
    pub fn restart(&mut self) -> Duration {
        self.watch = None;
        self.server.kill();
        let start = Instant::now();
        self.server.resume();
        self.watch = Some(Watch::start(self.server.pid()));
        start.elapsed()
    }

    /// Restarts, so that memory holds the tenants' graphs and nothing that earlier work left.
    pub fn memory_of_graphs(&mut self) -> usize {
        self.restart();
        for tenant in &self.tenants {
            self.operator().ns(tenant).get("/vertex/1");
        }
        // The allocator takes a moment to give back what loading needed.
        thread::sleep(Duration::from_millis(300));
        self.memory("VmRSS").unwrap()
    }

    /// A field of the server's `/proc` status in bytes, or `None` if it has died.
    pub fn memory(&self, field: &str) -> Option<usize> {
        process_memory(self.server.pid(), field)
    }

    pub fn take_peak_memory(&self) -> usize {
        self.watch.as_ref().unwrap().take_peak()
    }
}

/// A tenant's admin, whose requests must succeed.
pub struct Tenant {
    pub graph: Api,
    pub audit: Api,
}

impl Tenant {
    pub fn import(&self, file: &str) {
        self.graph.send("POST", "/bulk/import", file).expect(200);
    }
}

fn tenant_config(tenant: &str) -> String {
    let spare = Vec::from_iter((0..SPARE_NAMES).map(|index| format!("{tenant}-{index}")));
    let names = Vec::from_iter(spare.iter().map(String::as_str).chain([tenant]));
    let keys = ["read", "write", "admin"]
        .map(|access| key_entry(&format!("{tenant}-{access}"), access, &names, &[tenant]));
    format!(
        "{}[[Audit.Lanes]]\nName = {tenant:?}\nUuid = \"lane_{tenant}\"\n\
         [[Audit.Profiles]]\nName = {tenant:?}\nHomeLane = {tenant:?}\n",
        keys.concat()
    )
}
