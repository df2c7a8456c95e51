//! Loads that ask for much of a graph or its feed, and read little or none of it.

use std::thread;
use std::time::Duration;

use crate::bodies;
use crate::host::Tenant;
use crate::noise::{Noise, SPELL, within};
use crate::trial::Load;

/// The longest that a load with a fixed amount of writing goes on.
const WRITING: Duration = Duration::from_secs(30);

/// A thousand reads of a vertex with a million edges, whose client hangs up.
pub const HUB: Load = Load::new(import_hub, |noise| {
    let open = Vec::from_iter((0..1000).map(|_| noise.send("GET ~/vertex/1", "")));
    thread::sleep(SPELL / 3);
    drop(open);
    thread::sleep(SPELL);
});

/// Batch reads that each name that vertex 100,000 times.
pub const HUB_COPIES: Load = Load::new(import_hub, |noise| {
    noise.stall(200, "POST ~/graphelements/get", &bodies::array("1", 100_000));
});

pub const UNREAD_ANSWERS: Load = Load::new(
    |tenant| {
        drop(tenant.graph.send("PUT", "/graphelement/0/p", bodies::value(0, 30 << 20)).expect(204))
    },
    |noise| noise.stall(200, "GET ~/graphelement/0", ""),
);

/// Eight stalled streams, each of which matches a few among a million events of its own.
pub const RARE_FILTERS: Load = Load::new(|_| {}, rare_filters);

/// Sixty stalled downloads, each of another version of 100,000 vertices.
pub const STALLED_GRAPHS: Load =
    Load::new(|tenant| tenant.import(&bodies::vertex_lines(100_000, 100)), stalled_graphs);

/// Pages of the feed that are as large as a page gets.
pub const STALLED_PAGES: Load = Load::new(
    |_| {},
    |noise| {
        let events = bodies::array(&bodies::toggle(0, &"k".repeat(1000)), 4000);
        noise.writer().call("PUT ~/graphelements/properties", &events);
        noise.stall(1000, "GET ~/changefeed/events?since=1&limit=10000", "");
    },
);

/// The hub gets the id 1.
fn import_hub(tenant: &Tenant) {
    tenant.import(&bodies::hub(1_000_000));
}

fn rare_filters(noise: &Noise) {
    let write = |body: &str| noise.writer().call("PUT ~/graphelements/properties", body);
    let common = format!(",{}", bodies::toggle(0, "common")).repeat(511);
    let stall = |number: usize| {
        let rare = format!("rare{number}");
        let route = format!("GET ~/changefeed?keys={rare},{}", "%01".repeat(1000));
        let stream = noise.send(&route, "").answered();
        // These few events are long enough to fill the socket, so that later ones are queued.
        write(&bodies::array(&bodies::toggle(0, &"\\u0001".repeat(1000)), 50));
        // Each transaction has one rare event, and the queue has room for all of those.
        for round in within(WRITING / 8, 920) {
            write(&format!("[{}{common}]", bodies::set(0, &rare, round)));
        }
        stream
    };
    let _open = Vec::from_iter((0..8).map(stall));
}

fn stalled_graphs(noise: &Noise) {
    let batches = [0, 1].map(|value| {
        format!(
            "[{}]",
            Vec::from_iter((1..=100_000).map(|id| bodies::set(id, "n", value))).join(",")
        )
    });
    let stall = |round: usize| {
        let download = noise.send("GET ~/graph", "").answered();
        noise.writer().call("PUT ~/graphelements/properties", &batches[round % 2]);
        download
    };
    let _open = Vec::from_iter(within(WRITING, 60).map(stall));
}
