//! Loads of request bodies and of writes.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;
use std::time::Duration;

use crate::host::{Host, SMALL_MEMORY, SPARE_NAMES};
use crate::noise::{Noise, Outcome, SPELL, flood, for_a_spell, together, within};
use crate::quiet::{WITH_IMPORTS, WITH_LARGE_WRITES};
use crate::report::{MIB, Report};
use crate::request::Request;
use crate::support::PATIENCE;
use crate::trial::{Load, Trial};
use crate::{bodies, data};

/// Eight bodies of the largest size, which stop just short of their end and then trickle.
pub const TRICKLED_BODIES: Load = Load::new(
    |_| {},
    |noise| {
        let start = format!("[{}", " ".repeat(bodies::LIMIT - 1000));
        together(8, |_| trickle(noise, "POST ~/graphelements/get", bodies::LIMIT, &start));
    },
)
.beside(WITH_LARGE_WRITES);

pub const TRICKLED_IMPORTS: Load = Load::new(
    |_| {},
    |noise| {
        let start = bodies::vertex_lines(16_000, 1000);
        together(64, |_| {
            trickle(&noise.writer(), "POST ~/bulk/import", start.len() + 1000, &start)
        });
    },
)
.beside(WITH_IMPORTS);

/// 13,000 writes of 63 KB, whose client hangs up while they wait behind an import.
pub const ABANDONED: Load = Load::new(
    |_| {},
    |noise| {
        let writer = noise.writer();
        let write = |round| writer.send("PUT ~/graphelement/0/p", &bodies::value(round, 63_000));
        behind_an_import(&writer, |_| abandon(13_000, write));
    },
)
.adding_to_graphs();

/// Eight clients send writes of the largest size, which wait behind an import.
pub const LARGE: Load = Load::new(
    |_| {},
    |noise| {
        // The value stays the same, so that the log doesn't grow by each write.
        let (writer, body) = (noise.writer(), bodies::value(0, bodies::LIMIT));
        behind_an_import(&writer, |has_ended| {
            together(8, |_| {
                for _ in within(SPELL * 3, 100).take_while(|_| !has_ended.load(Relaxed)) {
                    writer.call("PUT ~/graphelement/0/p", &body);
                }
            });
        });
    },
)
.beside(WITH_LARGE_WRITES)
.adding_to_graphs();

pub const ENDLESS: Load = Load::new(|_| {}, write_until_refused);

pub const LOADS_AND_TRIMS: Load = Load::new(
    |tenant| {
        tenant.import(&data::file(200_000));
        // A trim then has every element to renumber.
        tenant.graph.delete("/graphelement/0").expect(204);
        tenant.graph.send("PUT", "/save", "").expect(200);
    },
    |noise| {
        let admin = noise.admin();
        let checkpoint = &admin.api().read("/savegames")["savegames"][0]["id"];
        let load = format!(r#"{{"id":{checkpoint}}}"#);
        flood(32, 10_000, SPELL, |round| match round % 2 {
            0 => _ = admin.call("PUT ~/load", &load),
            _ => _ = admin.call("POST ~/trim", ""),
        });
    },
);

pub const ABANDONED_ANALYTICS: Load = Load::new(
    |tenant| tenant.import(&bodies::vertex_lines(200_000, 10)),
    |noise| {
        let writer = noise.writer();
        let body = |round: usize| format!(r#"{{"writeBack":"degree{}"}}"#, round % 10);
        abandon(2000, |round| writer.send("POST ~/analytics/degree", &body(round)));
        thread::sleep(SPELL);
    },
)
.adding_to_graphs();

/// A tenant's admin creates and drops each of its names over and over.
pub const NAMESPACE_CHURN: Load = Load::new(
    |_| {},
    |noise| {
        together(SPARE_NAMES, |name| {
            let mut exists = false;
            for _ in for_a_spell(1000) {
                let route = format!("{} ~-{name}", if exists { "DELETE" } else { "PUT" });
                exists ^= noise.admin().call(&route, "") == Outcome::Success;
            }
        });
    },
);

pub fn endless() -> Report {
    let mut host = Host::start(|server| server.env(SMALL_MEMORY.0, SMALL_MEMORY.1));
    let mut refusals = 0;
    let report = Trial { adds_to_graphs: true, ..Trial::USUAL }.run(&mut host, |_, noise| {
        write_until_refused(noise);
        refusals = noise.count(Outcome::Refused(507));
    });
    report.check(refusals > 0, if refusals > 0 { "a quota ended it" } else { "no quota ended it" })
}

/// Gives up after writing more than the server may hold in all.
fn write_until_refused(noise: &Noise) {
    let vertex = format!(r#"{{"properties":{{"p":"{}"}}}}"#, "x".repeat(1000));
    let (batch, mut written) = (bodies::array(&vertex, 4000), 0);
    for _ in within(Duration::from_secs(40), usize::MAX) {
        match noise.writer().call("PUT ~/vertices", &batch) {
            Outcome::Success if written < 2048 * MIB => written += batch.len(),
            Outcome::Refused(429 | 503) => {}
            _ => return,
        }
    }
}

/// Sends the start of a body, and then a space now and then.
fn trickle(noise: &Noise, route: &str, body_bytes: usize, start: &str) {
    let mut request = noise.announce(route, body_bytes);
    let mut is_taken = request.send(start);
    for _ in for_a_spell(100) {
        thread::sleep(Duration::from_millis(100));
        is_taken = is_taken && request.send(" ");
    }
}

/// Sends requests in waves, and hangs up on each wave once the server has had time to take it.
fn abandon<T>(count: usize, send: impl Fn(usize) -> T + Sync) {
    const WAVE: usize = 50;
    flood(4, count / WAVE, SPELL * 3, |wave| {
        let _open = Vec::from_iter((wave * WAVE..).take(WAVE).map(&send));
        thread::sleep(Duration::from_millis(30));
    });
}

/// Uploads an import, and then does the work, which is told whether the import has ended.
fn behind_an_import(writer: &Noise, work: impl FnOnce(&AtomicBool) + Send) {
    let import = writer.send("POST ~/bulk/import", &bodies::hub(2_000_000));
    let has_ended = AtomicBool::new(false);
    thread::scope(|scope| {
        scope.spawn(|| work(&has_ended));
        import.finish_with(|request| request.wait_up_to(PATIENCE).and_then(Request::finish));
        has_ended.store(true, Relaxed);
    });
}
