//! Random writers, readers and faults against the real binary, with every guarantee checked.
//!
//! The parties of a run only record what they see. Afterwards `truth` works out what happened from
//! the audit log, and `checks` holds each record against that. A seed fixes each party's choices,
//! but not how their threads interleave. GRAPHFEED_SEED and GRAPHFEED_SECONDS set a run.

mod checks;
mod disturber;
mod filter;
mod mirror;
mod peer;
mod reader;
mod retrier;
mod run;
mod servers;
mod settings;
mod sightings;
mod tally;
mod tenants;
mod timeline;
mod truth;
mod views;
mod writer;

use std::thread;
use std::time::Duration;

use checks::Checker;
use disturber::Disturber;
use fastrand::Rng;
use filter::Filter;
use mirror::Mirror;
use peer::Peer;
use reader::{Feed, GraphReader, follow};
use run::Run;
use servers::Servers;
use settings::{NAMES, Settings};
use truth::Truth;
use views::queries::QUERIES;
use views::reader::ViewReader;

use crate::support::services::{Postgres, Redis};

/// The checks hold all that a run has recorded, so a longer test is a series of runs.
const LONGEST_RUN_SECONDS: u64 = 60;

#[test]
fn no_client_loses_an_event_silently_whatever_happens() {
    run_series(Servers::single);
}

#[test]
#[ignore = "needs PostgreSQL and Redis"]
fn nor_does_one_in_a_cluster_whose_nodes_are_paused() {
    let (postgres, redis) = (Postgres::start(), Redis::start());
    run_series(|settings| Servers::cluster(settings, &postgres, &redis));
}

fn run_series(prepare_servers: impl Fn(Settings) -> Servers) {
    let variable = |name| std::env::var(name).ok().map(|value| value.parse::<u64>().unwrap());
    let first_seed = variable("GRAPHFEED_SEED").unwrap_or_else(|| fastrand::u64(..));
    let seconds = variable("GRAPHFEED_SECONDS").unwrap_or(8);
    let runs = seconds.div_ceil(LONGEST_RUN_SECONDS).max(1);
    for number in 0..runs {
        let length = Duration::from_secs(seconds) / runs as u32;
        run_and_check(first_seed.wrapping_add(number), length, &prepare_servers);
    }
}

fn run_and_check(seed: u64, length: Duration, prepare_servers: impl FnOnce(Settings) -> Servers) {
    println!("GRAPHFEED_SEED={seed}");
    let mut rng = Rng::with_seed(seed);

    let mut peer = Peer::prepare();
    let mut servers = prepare_servers(Settings::random(&mut rng, length, peer.url()));
    servers.start();
    let run = &Run::new(servers.clients(), length);
    peer.start(&run.nodes[0]);
    let mut disturber = Disturber::new(run, &mut servers, rng.fork());
    let readers: [_; 12] = std::array::from_fn(|index| GraphReader {
        feed: if index % 2 == 0 {
            Feed::Slot(index / 2 % 2)
        } else {
            Feed::Name(NAMES[index / 2 % 3])
        },
        // Readers with equal filters share their work in the server, so some have none.
        filter: if index < 6 { Filter::default() } else { Filter::random(&mut rng) },
        wants_commits: index % 3 != 0,
    });
    let mirror_readers = [Feed::Slot(0), Feed::Name(NAMES[1])].map(|feed| GraphReader {
        feed,
        filter: Filter::default(),
        wants_commits: false,
    });

    let (recordings, mirrors, views, audit_recordings, receipts, peer_log, keyed_writes) =
        thread::scope(|scope| {
            let _guard = run.abandon_on_panic();
            let writers = [0, 1, 2].map(|index| {
                let (node, rng) = (run.node_for_writer(index), rng.fork());
                scope.spawn(move || writer::write(run, node, rng))
            });
            let retriers = [(); 3].map(|()| {
                let rng = rng.fork();
                scope.spawn(move || retrier::write(run, rng))
            });
            let appender = rng.fork();
            let appender = scope.spawn(|| peer.append_and_push(run, appender));
            let recordings = readers.each_ref().map(|reader| {
                let rng = rng.fork();
                scope.spawn(|| follow(run, reader.feed, &reader.path(), rng, |_, _| ()))
            });
            let mirrors = mirror_readers.each_ref().map(|reader| {
                let rng = rng.fork();
                scope.spawn(|| {
                    let mut mirror = Mirror::default();
                    let apply = |name, frame: &_| mirror.apply(run, name, frame);
                    (follow(run, reader.feed, &reader.path(), rng, apply), mirror)
                })
            });
            // Readers of one query share its view in the server, so the first two have a second reader.
            let views = [0, 1, 2, 3, 4, 5, 0, 1].map(|index| {
                let (query, rng) = (&QUERIES[index], rng.fork());
                scope.spawn(move || (query, ViewReader::follow(run, query, rng)))
            });
            let audit_recordings = settings::PROFILES.map(|profile| {
                let (path, rng) = (format!("/api/v1/feed?agent_profile={profile}"), rng.fork());
                scope.spawn(move || follow(run, Feed::Audit, &path, rng, |_, _| ()))
            });

            disturber.disturb(length);
            run.stop_writers();
            writers.into_iter().for_each(|writer| writer.join().unwrap());
            let keyed_writes =
                Vec::from_iter(retriers.into_iter().flat_map(|it| it.join().unwrap()));
            let receipts = appender.join().unwrap();
            disturber.tenants.fill_the_free_name();
            let peer_log = peer.settle(&run.nodes[0]);
            run.write_last_events();
            (
                recordings.map(|reader| reader.join().unwrap()),
                mirrors.map(|reader| reader.join().unwrap()),
                views.map(|reader| reader.join().unwrap()),
                audit_recordings.map(|reader| reader.join().unwrap()),
                receipts,
                peer_log,
                keyed_writes,
            )
        });

    let restores = disturber.records;
    let truth = Truth::read(run, servers.replaced());
    let mut checker = Checker::new(run, &truth);
    checker.writes();
    checker.keyed_writes(&keyed_writes);
    checker.audit_logs(&receipts, &restores.backed_up_seqs, &peer_log);
    restores.bare_resumes.iter().for_each(|recording| checker.bare_resume(recording));
    for (reader, recording) in readers.iter().zip(&recordings) {
        checker.graph_stream(reader, recording);
    }
    for (reader, (recording, mirror)) in mirror_readers.iter().zip(&mirrors) {
        checker.graph_stream(reader, recording);
        checker.mirror(reader.feed, mirror);
    }
    checker.views(&views);
    for (profile, recording) in settings::PROFILES.iter().zip(&audit_recordings) {
        checker.audit_stream(profile, recording);
    }
    println!("{}", run.tally);
    assert!(checker.faults.is_empty(), "{}", checker.faults.join("\n"));
    assert_eq!(run.tally.missing(run.is_cluster()), [], "these never happened");
}
