//! Runs small jobs that arrive together as one group, so that they share what a commit costs.

use std::cell::Cell;
use std::collections::VecDeque;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// A group that took less than this didn't wait for a disk.
const COSTLY_GROUP: Duration = Duration::from_micros(100);
const LONGEST_REGROUPING: Duration = Duration::from_millis(1);
/// For each client that is expected back, the wait for the next one is this part of a group's time.
const PATIENCE_FOR_EACH: u32 = 32;
const MOST_CLIENTS_COUNTED: usize = 8;
const REST: Duration = Duration::from_millis(250);

/// To be awaited after a group has been answered, before the next is taken.
///
/// Its clients are about to send their next jobs. If the next group began at once, they would just
/// miss it, and the clients would stay split in two halves that each pay for a commit. So this lets
/// other work run for as long as jobs keep coming. The pauses are too short for a timer.
pub async fn regroup(answered: usize, took: Duration, queued: impl Fn() -> usize) {
    if answered < 2 || took < COSTLY_GROUP {
        return;
    }
    let (longest, start) = (took.min(LONGEST_REGROUPING), Instant::now());
    let patience = longest * answered.min(MOST_CLIENTS_COUNTED) as u32 / PATIENCE_FOR_EACH;
    let mut waiting = queued();
    // The first turn sends the answers, so the patience counts from its end.
    let (expected, mut last_news) = (waiting + answered, None);
    while waiting < expected {
        tokio::task::yield_now().await;
        let (before, now) = (std::mem::replace(&mut waiting, queued()), Instant::now());
        match last_news.filter(|_| waiting <= before) {
            _ if now - start >= longest => return,
            None => last_news = Some(now),
            Some(last) if now - last >= patience => return,
            Some(_) => offer_core(now),
        }
    }
}

/// Lets another thread run, since a client on this machine may be waiting for the core. A long job
/// would keep the core for milliseconds, so after meeting one, this does nothing for a while.
fn offer_core(now: Instant) {
    thread_local!(static RESTS_UNTIL: Cell<Option<Instant>> = const { Cell::new(None) });
    if RESTS_UNTIL.get().is_none_or(|end| now >= end) {
        std::thread::yield_now();
        RESTS_UNTIL.set((now.elapsed() > 2 * LONGEST_REGROUPING).then(|| now + REST));
    }
}

pub struct Grouping<Job, Answer> {
    queue: Mutex<Queue<Job, Answer>>,
    /// A group is closed before its jobs weigh more than this together.
    most_weight: usize,
}

struct Queue<Job, Answer> {
    jobs: VecDeque<Queued<Job, Answer>>,
    /// When the runner started, or last took a group. It is absent if there is no runner.
    running_since: Option<Instant>,
}

struct Queued<Job, Answer> {
    job: Job,
    weight: usize,
    answer: oneshot::Sender<Answer>,
}

/// The duty to run groups until no job is left. It is empty once that is done.
struct Runner<Job, Answer>(Option<Arc<Grouping<Job, Answer>>>);

impl<Job: 'static, Answer: 'static> Grouping<Job, Answer> {
    pub fn new(most_weight: usize) -> Arc<Self> {
        let queue = Mutex::new(Queue { jobs: VecDeque::new(), running_since: None });
        Arc::new(Self { queue, most_weight })
    }

    /// `run` gives an answer for each job of a group, in their order. It runs in a task of its own
    /// and as no tenant's work, so dropping the caller doesn't cancel the job. There is no answer if
    /// that task panics or its worker stops.
    pub async fn join(
        self: &Arc<Self>,
        job: Job,
        weight: usize,
        run: impl AsyncFn(Vec<Job>) -> Vec<Answer> + 'static,
    ) -> Option<Answer> {
        let (answer, answered) = oneshot::channel();
        if let Some(mut runner) = self.push(Queued { job, weight, answer }) {
            let grouping = self.clone();
            actix_web::rt::spawn(async move {
                while let Some((jobs, senders)) = runner.take_group() {
                    let (started, count) = (Instant::now(), jobs.len());
                    for (sender, answer) in senders.into_iter().zip(run(jobs).await) {
                        let _ = sender.send(answer);
                    }
                    regroup(count, started.elapsed(), || grouping.queue.lock().jobs.len()).await;
                }
            });
        }
        answered.await.ok()
    }

    /// How long the group that is under way has taken so far.
    pub fn time_under_way(&self) -> Duration {
        self.queue.lock().running_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    fn push(self: &Arc<Self>, job: Queued<Job, Answer>) -> Option<Runner<Job, Answer>> {
        let mut queue = self.queue.lock();
        queue.jobs.push_back(job);
        queue.running_since.is_none().then(|| {
            queue.running_since = Some(Instant::now());
            Runner(Some(self.clone()))
        })
    }
}

impl<Job, Answer> Runner<Job, Answer> {
    fn take_group(&mut self) -> Option<(Vec<Job>, Vec<oneshot::Sender<Answer>>)> {
        let grouping = self.0.take()?;
        let (mut queue, mut group, mut weight) =
            (grouping.queue.lock(), (Vec::new(), Vec::new()), 0);
        while let Some(next) = queue
            .jobs
            .pop_front_if(|it| group.0.is_empty() || weight + it.weight <= grouping.most_weight)
        {
            weight += next.weight;
            group.extend([(next.job, next.answer)]);
        }
        if group.0.is_empty() {
            queue.running_since = None;
            return None;
        }
        queue.running_since = Some(Instant::now());
        self.0 = Some(grouping.clone());
        Some(group)
    }
}

impl<Job, Answer> Drop for Runner<Job, Answer> {
    /// If the runner ends early, the queued jobs fail, since nothing else would run them.
    fn drop(&mut self) {
        let Some(grouping) = &self.0 else { return };
        let mut queue = grouping.queue.lock();
        queue.running_since = None;
        queue.jobs.clear();
    }
}

#[cfg(test)]
mod tests {
    use futures_util::future::join_all;

    use super::*;

    /// Each job is its own weight, and is answered with the sum of its group.
    async fn sums(grouping: &Arc<Grouping<usize, usize>>, jobs: &[usize]) -> Vec<Option<usize>> {
        let run = async |jobs: Vec<usize>| {
            assert!(!jobs.contains(&0));
            vec![jobs.iter().sum(); jobs.len()]
        };
        join_all(jobs.iter().map(|&job| grouping.join(job, job, run))).await
    }

    #[actix_web::test]
    async fn jobs_that_wait_together_run_together_up_to_the_weight() {
        assert_eq!(sums(&Grouping::new(5), &[1, 4, 9, 2, 2]).await, [5, 5, 9, 4, 4].map(Some));
    }

    #[actix_web::test]
    async fn regrouping_ends_when_all_are_back_or_none_comes() {
        let looks = Cell::new(0);
        let count_looks = async |answered, took, queued: fn(usize) -> usize| {
            regroup(answered, took, || queued(looks.replace(looks.get() + 1))).await;
            looks.take()
        };
        assert_eq!(count_looks(1, COSTLY_GROUP, |_| 0).await, 0);
        assert_eq!(count_looks(8, Duration::ZERO, |_| 0).await, 0);
        assert!(count_looks(8, Duration::MAX, |_| 3).await >= 2);
        assert!(count_looks(8, Duration::MAX, |look| look).await <= 9);
    }

    #[actix_web::test]
    async fn a_panic_fails_the_waiting_jobs_and_no_later_one() {
        let grouping = Grouping::new(5);
        assert_eq!(sums(&grouping, &[0, 9]).await, [None, None]);
        assert_eq!(sums(&grouping, &[1]).await, [Some(1)]);
    }
}
