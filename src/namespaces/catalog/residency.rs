//! Decides which namespaces leave memory. One that has left comes back on its next use.

use std::time::{Duration, Instant};

use super::Registry;
use crate::offload::offload_view;

/// A namespace that was used within this time stays, however short memory is. So a tenant that
/// grows can't make another one load its graph again for each request.
const IN_USE: Duration = Duration::from_secs(1);

/// Frees the graphs and the buffers that haven't been used for `idle`. If the other buffers take
/// more than `buffers_limit`, it also frees those that have had no event for longest.
pub fn unload_idle(registry: &Registry, idle: Duration, buffers_limit: usize) {
    let (now, mut buffers, mut buffered_bytes) = (Instant::now(), Vec::new(), 0);
    for namespace in registry.all() {
        let mut published = namespace.published();
        if published.is_active()
            && let Some(_turn) = namespace.journal.turn_to_unload()
        {
            if now.duration_since(published.graph_used) >= idle {
                published.unload_graph();
            }
            if now.duration_since(published.feed_used) >= idle {
                published.unload_feed();
            }
        }
        if let Some(catch_up) = published.tend_indexes() {
            tokio::spawn(offload_view(None, catch_up));
        }
        let bytes = published.measure_feed();
        buffered_bytes += bytes;
        buffers.extend((bytes > 0).then(|| (published.feed_used, namespace.clone())));
    }
    if buffered_bytes > buffers_limit {
        buffers.sort_unstable_by_key(|(used, _)| *used);
        let unloads = buffers.into_iter().filter_map(|(_, namespace)| {
            let _turn = namespace.journal.turn_to_unload()?;
            Some(namespace.published().unload_feed())
        });
        free(buffered_bytes - buffers_limit / 4 * 3, unloads);
    }
}

/// Frees about `wanted` bytes if it can: first the namespaces that have been unused for longest,
/// and then the old versions that slow readers keep alive.
pub fn reclaim_memory(registry: &Registry, wanted: usize) {
    let all = registry.all();
    let mut unused = Vec::from_iter(all.iter().filter_map(|namespace| {
        let published = namespace.published();
        let used = published.graph_used.max(published.feed_used);
        (published.is_active() && used.elapsed() > IN_USE).then_some((used, namespace))
    }));
    unused.sort_unstable_by_key(|(used, _)| *used);
    let unloads = unused.into_iter().filter_map(|(_, namespace)| {
        let _turn = namespace.journal.turn_to_unload()?;
        let mut published = namespace.published();
        Some(published.unload_graph() + published.unload_feed())
    });
    let revocations = all.iter().map(|namespace| namespace.journal.tenant().revoke_old_versions());
    free(wanted, unloads.chain(revocations));
}

/// Runs `steps`, each of which frees something and yields its size, until `wanted` bytes are free.
fn free(wanted: usize, steps: impl Iterator<Item = usize>) {
    let mut freed = 0;
    for bytes in steps {
        freed += bytes;
        if freed >= wanted {
            break;
        }
    }
}
