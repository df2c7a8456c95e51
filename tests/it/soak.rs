//! Under long churn, memory, descriptors and disk level off.
#![cfg(target_os = "linux")]

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};
use std::time::Duration;

use tokio::io::{AsyncReadExt, AsyncWriteExt};

use crate::support::*;

const SUBSCRIBERS: usize = 10_000;
const TENANTS: usize = 10;
const SAMPLES: usize = 20;

/// Stays for up to 20 s. One in ten never reads, and half leave with a reset.
async fn visit(address: &str) -> std::io::Result<u64> {
    let (tenant, label) = (fastrand::usize(..TENANTS), fastrand::usize(..20));
    let query = fastrand::choice([
        String::new(),
        format!("labels={label}"),
        format!("labels={label}&since=0"),
    ])
    .unwrap();
    let mut socket = tokio::net::TcpStream::connect(address).await?;
    socket
        .write_all(
            format!("GET /ns/{tenant}/changefeed?{query} HTTP/1.1\r\nHost: localhost\r\n\r\n")
                .as_bytes(),
        )
        .await?;
    if fastrand::bool() {
        socket2::SockRef::from(&socket).set_linger(Some(Duration::ZERO))?;
    }
    let (mut bytes, reads) = (0, fastrand::usize(..10) > 0);
    let read = async {
        let mut buffer = vec![0; 8192];
        while reads && let Ok(read @ 1..) = socket.read(&mut buffer).await {
            bytes += read as u64;
        }
        std::future::pending::<()>().await
    };
    let _ = tokio::time::timeout(Duration::from_millis(fastrand::u64(..20_000)), read).await;
    Ok(bytes)
}

#[test]
#[ignore = "takes ten minutes, or GRAPHFEED_SECONDS"]
fn ten_thousand_churning_subscribers_leak_nothing() {
    let length = Duration::from_secs(
        std::env::var("GRAPHFEED_SECONDS").map_or(600, |seconds| seconds.parse().unwrap()),
    );
    rlimit::increase_nofile_limit(u64::MAX).unwrap();
    let server = Server::single(
        "[ChangeFeed]\nMaxSubscribers = 10000\nBufferSize = 1024\nHistoryEvents = 2000",
    );
    let tenants =
        Vec::from_iter((0..TENANTS).map(|tenant| server.create_ns(&tenant.to_string(), json!({}))));
    let descriptors =
        || std::fs::read_dir(format!("/proc/{}/fd", server.pid())).unwrap().count() as u64;
    let (is_done, visits, bytes) = (AtomicBool::new(false), AtomicU64::new(0), AtomicU64::new(0));

    let samples = std::thread::scope(|scope| {
        scope.spawn(|| {
            let churn = async |_| {
                while !is_done.load(Ordering::Relaxed) {
                    bytes.fetch_add(visit(&server.address).await.unwrap(), Ordering::Relaxed);
                    visits.fetch_add(1, Ordering::Relaxed);
                }
            };
            let all =
                futures_util::stream::FuturesUnordered::from_iter((0..SUBSCRIBERS).map(churn));
            actix_web::rt::System::new().block_on(futures_util::StreamExt::count(all));
        });
        scope.spawn(|| {
            while !is_done.load(Ordering::Relaxed) {
                let tenant = &tenants[fastrand::usize(..TENANTS)];
                let vertex = |label: usize| json!({ "label": label.to_string(), "properties": { "p": "x".repeat(100) } });
                let ids = tenant.put("/vertices", (0..10).map(|_| vertex(fastrand::usize(..20))).collect()).expect(200).text;
                tenant.send("DELETE", "/graphelements", ids).expect(204);
                std::thread::sleep(Duration::from_millis(20));
            }
        });
        let samples = [(); SAMPLES].map(|()| {
            std::thread::sleep(length / SAMPLES as u32);
            let sample = [server.resident_memory() as u64, descriptors(), server.disk_use()];
            println!(
                "{} MiB, {} descriptors, {} KiB on disk",
                sample[0] >> 20,
                sample[1],
                sample[2] >> 10
            );
            sample
        });
        is_done.store(true, Ordering::Relaxed);
        samples
    });
    println!("{visits:?} visits read {} MiB", bytes.load(Ordering::Relaxed) >> 20);

    for (index, resource) in ["memory", "descriptors", "disk"].into_iter().enumerate() {
        let peak = |samples: &[[u64; 3]]| samples.iter().map(|sample| sample[index]).max().unwrap();
        let (first, second) = samples.split_at(SAMPLES / 2);
        assert!(peak(second) <= peak(first) * 11 / 10, "{resource} grows");
    }
    wait_until("every descriptor is closed", || descriptors() < 100);
}
