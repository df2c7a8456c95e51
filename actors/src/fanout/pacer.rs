//! Decides when a relay lets events gather, and doesn't send them at once.
//!
//! A write to a socket costs about the same for one event as for fifty. So a relay that sent each
//! event of a busy feed at once would spend a whole core on writes, however few events each had.
//!
//! The relay serves its due members in *rounds*. While they get many events each, and all of them
//! together enough to matter, it waits between rounds for a few times as long as a round takes.
//! A quiet feed never waits, and neither does one whose events are each for other subscribers.

use std::time::Duration;

use tokio::time::Instant;

use crate::Seq;

/// The timer's resolution.
pub(super) const TICK: Duration = Duration::from_millis(1);
/// The load is measured over at least this long.
const PERIOD: Duration = Duration::from_millis(8);
/// Below this many deliveries a second, even a write for each takes little of a core.
const BUSY_DELIVERIES: f64 = 40_000.0;
/// Below this many events a second for each member, a tick would gather next to none.
const BUSY_EVENTS_EACH: f64 = 1500.0;
const WAIT_FOR_EACH_MEMBER: Duration = Duration::from_micros(50);
/// A relay has fewer members with each added worker, and their writes must not multiply with that.
const SHORTEST_WAIT: Duration = Duration::from_millis(3);
/// The faster a feed is written, the more its thread is needed for the writers. So its wait is at
/// least this long for each event that a member gets in a second, up to `WAIT_AT_FULL_SPEED`.
const WAIT_FOR_EACH_EVENT: Duration = Duration::from_nanos(600);
const WAIT_AT_FULL_SPEED: Duration = Duration::from_millis(8);
/// A longer run is no cheaper for each event.
const ENOUGH_EVENTS: usize = 384;
/// A writer that waits for its own event is only slowed by a wait. So after this many in a row in
/// which nothing came, there is none for a while.
const MOST_EMPTY_WAITS: u32 = 3;
const REST: Duration = Duration::from_millis(500);

pub(super) struct Pacer {
    pub longest_wait: Duration,
    period: Period,
    /// As the last whole period had it.
    is_busy: bool,
    events_each_second: u32,
    round: Round,
    empty_waits: u32,
    rests_until: Instant,
}

struct Period {
    number: u64,
    start: Instant,
    deliveries: usize,
    /// The different members that got those.
    members: usize,
}

#[derive(Default)]
struct Round {
    /// The feed's head at its start.
    head: Seq,
    members: usize,
    unserved: usize,
    /// Since when the next round has been held back, and the head at that time.
    waiting_since: Option<(Instant, Seq)>,
    /// When the head was last seen to move during that wait, and where to.
    last_move: Option<(Instant, Seq)>,
}

/// The period in which a member was last served.
#[derive(Clone, Copy, Default)]
pub(super) struct LastServed(u64);

impl Pacer {
    pub fn new(longest_wait: Duration, now: Instant) -> Self {
        Self {
            longest_wait,
            period: Period { number: 1, start: now, deliveries: 0, members: 0 },
            is_busy: false,
            events_each_second: 0,
            round: Round::default(),
            empty_waits: 0,
            rests_until: now,
        }
    }

    pub fn is_busy(&self) -> bool {
        self.is_busy
    }

    pub fn is_waiting(&self) -> bool {
        self.round.waiting_since.is_some()
    }

    /// How many of the `due` members to serve now, at most `most`. With 0, ask again after a tick.
    pub fn take_turn(&mut self, due: usize, most: usize, head: Seq, now: Instant) -> usize {
        if due == 0 {
            (self.round.unserved, self.round.waiting_since) = (0, None);
            return 0;
        }
        if self.round.unserved == 0 {
            if self.should_wait(head, now) {
                return 0;
            }
            self.round = Round { head, members: due, unserved: due, ..Round::default() };
        }
        let turn = most.min(self.round.unserved);
        self.round.unserved -= turn;
        turn
    }

    pub fn note_run(&mut self, events: usize, member: &mut LastServed) {
        self.period.deliveries += events;
        self.period.members += usize::from(member.0 != self.period.number);
        *member = LastServed(self.period.number);
    }

    fn should_wait(&mut self, head: Seq, now: Instant) -> bool {
        let has_enough = head.ahead_of(self.round.head) >= ENOUGH_EVENTS;
        let Some((since, head_then)) = self.round.waiting_since else {
            if self.longest_wait.is_zero() {
                return false;
            }
            self.measure(now);
            let waits = self.is_busy && !has_enough && now >= self.rests_until;
            self.round.waiting_since = waits.then_some((now, head));
            self.round.last_move = None;
            return waits;
        };
        let (moved, at) = self.round.last_move.unwrap_or((since, head_then));
        self.round.last_move = Some((if head > at { now } else { moved }, head));
        let has_burst_ended = head == at && now - moved >= SHORTEST_WAIT.max(self.wait() / 4);
        if !has_enough && !has_burst_ended && now - since < self.wait() {
            return true;
        }
        self.empty_waits = if head == head_then { self.empty_waits + 1 } else { 0 };
        if self.empty_waits == MOST_EMPTY_WAITS {
            (self.empty_waits, self.rests_until) = (0, now + REST);
        }
        false
    }

    fn wait(&self) -> Duration {
        let for_members = WAIT_FOR_EACH_MEMBER.saturating_mul(self.round.members as u32);
        let for_writers = (WAIT_FOR_EACH_EVENT * self.events_each_second).min(WAIT_AT_FULL_SPEED);
        for_members.max(for_writers).max(SHORTEST_WAIT).min(self.longest_wait)
    }

    fn measure(&mut self, now: Instant) {
        let Period { number, start, deliveries, members } = self.period;
        if now - start >= PERIOD {
            let rate = deliveries as f64 / (now - start).as_secs_f64();
            self.is_busy = rate >= BUSY_DELIVERIES.max(BUSY_EVENTS_EACH * members as f64);
            self.events_each_second = (rate / members.max(1) as f64) as u32;
            self.period = Period { number: number + 1, start: now, deliveries: 0, members: 0 };
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const LONGEST_WAIT: Duration = Duration::from_millis(25);
    const STEP: Duration = Duration::from_micros(100);

    /// Runs a second, in which `events` tells how many come in a step, given whether some are still
    /// unsent. Returns the number of rounds, and the most steps that an event waited.
    fn run(members: usize, mut events: impl FnMut(u32, bool) -> usize) -> (usize, u32) {
        let (start, mut served) = (Instant::now(), vec![LastServed::default(); members]);
        let (mut pacer, mut head, mut sent) = (Pacer::new(LONGEST_WAIT, start), Seq(0), Seq(0));
        let (mut rounds, mut waited, mut longest_wait) = (0, 0, 0);
        for step in 0..10_000 {
            head = head.plus(events(step, head > sent));
            let due = if head > sent { members } else { 0 };
            if pacer.take_turn(due, members, head, start + STEP * step) > 0 {
                served.iter_mut().for_each(|member| pacer.note_run(head.ahead_of(sent), member));
                (sent, rounds, waited) = (head, rounds + 1, 0);
            }
            waited += u32::from(head > sent);
            longest_wait = longest_wait.max(waited);
        }
        (rounds, longest_wait)
    }

    #[test]
    fn a_quiet_feed_never_waits_however_many_follow_it() {
        assert_eq!(run(1000, |step, _| usize::from(step % 10 == 0)), (1000, 0));
    }

    #[test]
    fn a_few_members_never_wait_however_busy_the_feed() {
        assert_eq!(run(3, |_, _| 1), (10_000, 0));
    }

    #[test]
    fn a_busy_feed_has_few_rounds_and_a_bounded_wait() {
        let (rounds, longest_wait) = run(200, |_, _| 1);
        assert!(rounds < 200 && longest_wait == 100, "{rounds}, {longest_wait}");
        assert_eq!(run(10_000, |step, _| usize::from(step % 2 == 0)).1, 250);
    }

    #[test]
    fn a_faster_feed_waits_longer() {
        assert_eq!(run(32, |step, _| usize::from(step % 4 == 0)).1, 30);
        assert_eq!(run(32, |_, _| 2).1, 80);
    }

    #[test]
    fn the_end_of_a_burst_is_sent_before_the_whole_wait_is_over() {
        let is_unsent_at_end = std::cell::Cell::new(true);
        run(10_000, |step, is_unsent| {
            if step == 5100 {
                is_unsent_at_end.set(is_unsent);
            }
            usize::from(step < 5000 && step % 2 == 0)
        });
        assert!(!is_unsent_at_end.get());
    }

    #[test]
    fn long_runs_are_sent_at_once() {
        assert_eq!(run(100, |_, _| ENOUGH_EVENTS), (10_000, 0));
    }

    #[test]
    fn a_writer_that_waits_for_its_event_is_hardly_slowed() {
        assert!(run(32, |_, is_unsent| usize::from(!is_unsent)).0 > 9800);
    }

    #[test]
    fn events_for_different_members_never_wait() {
        let start = Instant::now();
        let (mut pacer, mut members) =
            (Pacer::new(LONGEST_WAIT, start), [LastServed::default(); 5000]);
        for step in 0..10_000 {
            assert_eq!(pacer.take_turn(10, 32, Seq(10 * u64::from(step)), start + STEP * step), 10);
            let served = members.iter_mut().skip(10 * step as usize % 5000).take(10);
            served.for_each(|member| pacer.note_run(1, member));
        }
    }
}
