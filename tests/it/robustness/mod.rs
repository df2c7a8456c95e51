//! Random writers, readers and faults against the real binary, with every guarantee checked.
//!
//! The truth comes from the audit log: the namespace is audited, so its nth audit event is its
//! event n. Acknowledged writes are held against that too. A seed fixes each party's choices, but
//! not how their threads interleave. GRAPHFEED_SEED and GRAPHFEED_SECONDS set a run.

mod checker;
mod reader;
mod writer;

use std::collections::HashMap;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use checker::{Place, Seen, check};
use fastrand::Rng;
use reader::{Filter, Mirror, Recording, follow};

use crate::support::*;

const LABELS: [&str; 3] = ["a", "b", "c"];
const KEYS: [&str; 3] = ["k", "l", "m"];
/// History n is audited in lane n. The last two lanes take plain appends.
const LANES: usize = 24;

struct Run {
    server: Api,
    tenant: Api,
    is_writing: AtomicBool,
    /// The last graph cursor and audit seq, once all writes are done.
    end: OnceLock<(String, String)>,
    deadline: Instant,
}

impl Run {
    fn is_writing(&self) -> bool {
        self.is_writing.load(Ordering::Relaxed)
    }

    /// Part of the disorder, and not a wait for anything.
    fn pause(&self, rng: &mut Rng, most_milliseconds: u64) {
        self.check_deadline();
        thread::sleep(Duration::from_micros(rng.u64(0..most_milliseconds * 1000)));
    }

    fn check_deadline(&self) {
        assert!(Instant::now() < self.deadline, "a party never finished");
    }
}

fn config(is_enabled: bool, history_events: usize) -> String {
    let lanes = (0..LANES)
        .map(|lane| format!("[[Audit.Lanes]]\nName = \"lane{lane}\"\nUuid = \"{lane}\"\n"));
    let even = Vec::from_iter((0..LANES).step_by(2).map(|lane| lane.to_string()));
    format!(
        "[ChangeFeed]\nEnabled = {is_enabled}\nHistoryEvents = {history_events}\nBufferSize = 48\n\
         SubscriberQueueSize = 8\nKeepAliveSeconds = 1\n[Audit]\nLiveEnabled = {is_enabled}\nPingSeconds = 1\n{}\
         [[Audit.Profiles]]\nName = \"all\"\nRead = [\"*\"]\nWrite = [\"*\"]\n\
         [[Audit.Profiles]]\nName = \"even\"\nRead = {even:?}\n",
        String::from_iter(lanes)
    )
}

/// Causes trims, loads, drops, toggles and kills. Returns the history of each epoch.
fn disturb(
    server: &mut Server,
    tenant: &Api,
    mut rng: Rng,
    length: Duration,
    history_events: usize,
) -> HashMap<String, usize> {
    let (mut histories, mut history, mut checkpoint) = (HashMap::new(), 0, None);
    let start = Instant::now();
    loop {
        histories.insert(cursor_at(&tenant.cursor(), 0), history);
        if start.elapsed() > length {
            return histories;
        }
        thread::sleep(Duration::from_millis(rng.u64(0..400)));
        // Drops are spread so that the lanes last for the whole run.
        let may_drop = history
            < (LANES - 3) * start.elapsed().as_millis().min(length.as_millis()) as usize
                / length.as_millis() as usize;
        match rng.u32(0..20) {
            0..4 => drop(tenant.act("/trim")),
            4..7 => drop(tenant.act("/tabularasa")),
            7..9 => {
                checkpoint = Some(tenant.send("PUT", "/save", "").expect(200).json()["id"].clone())
            }
            9..12 => drop(
                checkpoint.as_ref().map(|id| tenant.put("/load", json!({ "id": id })).expect(204)),
            ),
            12..14 => {
                for is_enabled in [false, true] {
                    server.write_config(&config(is_enabled, history_events));
                    server.signal("HUP");
                    wait_until("it is toggled", || {
                        tenant.read("/changefeed/status")["enabled"] == is_enabled
                    });
                }
            }
            14..18 => server.crash_and_resume(),
            _ if may_drop => {
                tenant.delete("").expect(204);
                (history, checkpoint) = (history + 1, None);
                tenant.put("", json!({ "auditLane": history.to_string() })).expect(201);
            }
            _ => {}
        }
    }
}

/// The graph event that an audit event stands for, less what only `edgeCreated` has.
fn graph_event(audit: &Value) -> Value {
    let mut event = audit["details"].clone();
    let element = event["element"].as_str().unwrap_or_default();
    let is_embedding = event["key"].as_str().is_some_and(|key| key.starts_with("$embedding"));
    event["kind"] = json!(match audit["event_type"].as_str().unwrap() {
        "sr_ingested" => format!("{element}Created"),
        "sr_deleted" => format!("{element}Removed"),
        "property_removed" if !is_embedding => "propertyRemoved".into(),
        "graph_reset" => "resync".into(),
        _ => "propertySet".into(),
    });
    if let Some((_, id)) = audit["sr_id"].as_str().and_then(|record| record.split_once('/')) {
        event["id"] = json!(id.parse::<u64>().unwrap());
    }
    event.as_object_mut().unwrap().remove("namespace");
    event
}

fn observations(recording: &Recording, place: impl Fn(&str) -> Place) -> Vec<Seen> {
    let observe = |frame: &Frame| {
        let to = place(frame.id.as_ref().unwrap());
        let Some(mut event) = frame.json() else { return Seen::Marker(to) };
        assert_eq!(event["seq"], to.seq);
        if event["reason"] == "overflow" || event["reason"] == "seekOutOfRange" {
            return Seen::Gap { to, ids_void: event["idsVoid"] == true };
        }
        if event["kind"].is_string() {
            let unknown_to_audit = ["seq", "ts", "edgePropertyId", "source", "target"];
            event
                .as_object_mut()
                .unwrap()
                .retain(|name, _| !unknown_to_audit.contains(&name.as_str()));
        }
        Seen::Event(to, event)
    };
    recording.iter().map(|frame| frame.as_ref().map_or(Seen::Reconnect, observe)).collect()
}

#[test]
fn no_client_loses_an_event_silently_whatever_happens() {
    let setting = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let seed = setting("GRAPHFEED_SEED").unwrap_or_else(|| fastrand::u64(..));
    let length = Duration::from_secs(setting("GRAPHFEED_SECONDS").unwrap_or(8));
    println!("GRAPHFEED_SEED={seed}");
    let mut rng = Rng::with_seed(seed);
    let history_events = rng.choice([0, 500, 50_000]).unwrap();
    let mut server = Server::with(&config(true, history_events));
    let tenant = server.create_ns("tenant", json!({ "auditLane": "0" }));
    let start = tenant.cursor();
    let deadline = Instant::now() + length + 3 * PATIENCE;
    let run = &Run {
        server: server.clone(),
        tenant,
        is_writing: true.into(),
        end: OnceLock::new(),
        deadline,
    };
    // Readers with equal filters share their work in the server, so some have none.
    let filters: [_; 10] =
        std::array::from_fn(
            |index| if index < 4 { Filter::default() } else { Filter::random(&mut rng) },
        );
    let follow_graph = |query: &str, rng, on_event: &mut dyn FnMut(&Frame)| {
        let end = || run.end.get().map(|end| end.0.clone());
        follow(run, &run.tenant, &format!("/changefeed?{query}"), start.clone(), end, rng, on_event)
    };

    thread::scope(|scope| {
        let writers =
            [(); 3].map(|()| rng.fork()).map(|rng| scope.spawn(|| writer::write(run, rng)));
        let readers = filters
            .each_ref()
            .map(|filter| (filter, rng.fork()))
            .map(|(filter, rng)| scope.spawn(|| follow_graph(&filter.query(), rng, &mut |_| ())));
        let mirrors = [(); 2].map(|()| rng.fork()).map(|rng| {
            scope.spawn(|| {
                let mut mirror = Mirror::default();
                (follow_graph("", rng, &mut |frame| mirror.apply(&run.tenant, frame)), mirror)
            })
        });
        let audit_readers =
            ["all", "even"].map(|profile| (profile, rng.fork())).map(|(profile, rng)| {
                let (path, end) = (format!("/api/v1/feed?agent_profile={profile}"), || {
                    run.end.get().map(|end| end.1.clone())
                });
                scope.spawn(move || follow(run, &run.server, &path, "0".into(), end, rng, |_| ()))
            });
        let histories =
            scope.spawn(|| disturb(&mut server, &run.tenant, rng, length, history_events)).join();
        run.is_writing.store(false, Ordering::Relaxed);
        let (acknowledged, histories) =
            (writers.map(|writer| writer.join().unwrap()), histories.unwrap());

        // No resync, which would mend a mirror that has gone wrong.
        let graph_end = run.tenant.vertices("a", 1);
        let last = run.server.post(
            "/api/v1/audit?agent_profile=all",
            json!([{ "event_type": "last", "lane": (LANES - 2).to_string() }]),
        );
        run.end.set((graph_end, last.expect(201).json()[0]["seq"].to_string())).unwrap();

        let log = crate::audit::query(&run.server, "agent_profile=all&limit=10000");
        let mut truth = vec![Vec::new(); histories.values().max().unwrap() + 1];
        let lane = |event: &Value| event["lane_uuid"].as_str().unwrap().parse::<usize>().unwrap();
        log.iter()
            .filter(|event| lane(event) < LANES - 2)
            .for_each(|event| truth[lane(event)].push(graph_event(event)));
        let place = |cursor: &str| Place {
            history: histories[&cursor_at(cursor, 0)],
            seq: seq_of_cursor(cursor) as usize,
        };

        for (cursor, id) in acknowledged.iter().flat_map(|writer| &writer.vertices) {
            let event = &truth[place(cursor).history][place(cursor).seq - 1];
            assert_eq!((&event["kind"], &event["id"]), (&json!("vertexCreated"), id));
        }
        for receipt in acknowledged.iter().flat_map(|writer| &writer.audit_receipts) {
            assert_eq!(log[seq(receipt) as usize - 1]["log_id"], receipt["log_id"]);
        }
        let mut tally = HashMap::<String, usize>::new();
        for (filter, reader) in filters.iter().zip(readers) {
            let recording = reader.join().unwrap();
            check(&truth, |event| filter.wants(event), &observations(&recording, place)).unwrap();
            for frame in recording {
                let what = |event: Value| event["reason"].as_str().unwrap_or("events").to_owned();
                *tally
                    .entry(frame.map_or("connections".into(), |frame| {
                        frame.json().map_or("markers".into(), what)
                    }))
                    .or_default() += 1;
            }
        }
        for (recording, mirror) in mirrors.map(|mirror| mirror.join().unwrap()) {
            check(&truth, |_| true, &observations(&recording, place)).unwrap();
            let order = |cursor: &String| (place(cursor).history, place(cursor).seq);
            assert!(
                mirror.reads.iter().all(|(event, read)| order(read) >= order(event)),
                "readable"
            );
            assert!(mirror.elements == Mirror::of(&run.tenant.read("/graph")), "a mirror differs");
        }
        let (log, by_seq) = ([log], |seq: &str| Place { history: 0, seq: seq.parse().unwrap() });
        for (step, reader) in [1, 2].into_iter().zip(audit_readers) {
            check(
                &log,
                |event| lane(event) % step == 0,
                &observations(&reader.join().unwrap(), by_seq),
            )
            .unwrap();
        }
        println!(
            "{} epochs, {} histories, {} audit events; filtered readers saw {tally:?}",
            histories.len(),
            truth.len(),
            log[0].len()
        );
    });
}
