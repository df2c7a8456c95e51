//! The actor that owns a feed's history and decides who may subscribe.

use std::collections::BTreeMap;
use std::sync::Arc;

use actix::{Actor, ActorContext, Context, Handler, Message};
use tokio::sync::oneshot;

use crate::feed::Identity;
use crate::history::{History, Source, Start};
use crate::inbox::Inbox;
use crate::relay::{Dispatch, RelayMessage, RelaySender};
use crate::seat::{Link, Seat};
use crate::status::add;
use crate::subscriber::{Instruction, Reading};
use crate::{Closing, Cursor, Seq, Settings, Status, Topic};

pub(crate) struct FeedActor<T: Topic> {
    identity: Arc<Identity>,
    inbox: Arc<Inbox<T>>,
    settings: Settings,
    history: History<T>,
    /// By id, so the newest come last.
    seats: BTreeMap<u64, Arc<Seat<T>>>,
    relays: Vec<RelaySender<T>>,
}

pub(crate) type Answer<V> = oneshot::Sender<Result<V, Closing>>;

/// What a `FeedActor` starts with.
pub(crate) type Inheritance<T> = (Settings, History<T>);

/// Answers go through channels of our own, since actix skips a handler whose caller has left.
pub(crate) enum Command<T: Topic> {
    /// The inbox is no longer empty.
    Wake,
    Subscribe(Join<T>, Answer<()>),
    /// A subscriber that has a seat already is ready for more.
    Rejoin(Join<T>),
    Leave(u64),
    /// Asks what follows a position, and where the head is, without taking a seat.
    Locate(Start, Answer<(Source<T>, Seq)>),
    Report(Answer<Status<T>>),
    Configure(Settings),
    /// The feed was renamed. It ends, and the feed of the new name takes over its history.
    HandOver(oneshot::Sender<Inheritance<T>>),
    /// The namespace was dropped, or the server is shutting down.
    Close,
    #[cfg(feature = "fault-injection")]
    Crash,
}

pub(crate) struct Join<T: Topic> {
    pub link: Link<T>,
    pub start: Start,
    pub relay: RelaySender<T>,
}

impl<T: Topic> Message for Command<T> {
    type Result = ();
}

impl<T: Topic> Actor for FeedActor<T> {
    type Context = Context<Self>;
}

impl<T: Topic> Handler<Command<T>> for FeedActor<T> {
    type Result = ();

    fn handle(&mut self, command: Command<T>, context: &mut Context<Self>) {
        // First, so that every cursor that a publisher has handed out is known.
        self.drain_inbox();
        match command {
            Command::Wake => {}
            Command::Subscribe(join, answer) => {
                let admission = self.admit(&join.link.seat);
                match admission {
                    Ok(()) => self.join(join),
                    Err(closing) => join.link.seat.close(closing),
                }
                let _ = answer.send(admission);
            }
            Command::Rejoin(join) => self.join(join),
            Command::Leave(id) => drop(self.seats.remove(&id)),
            Command::Locate(start, answer) => {
                let source = self.check_enabled().and_then(|()| self.locate(start));
                let _ = answer.send(source.map(|source| (source, self.history.head())));
            }
            Command::Report(answer) => drop(answer.send(Ok(self.status()))),
            Command::Configure(settings) => self.configure(settings),
            Command::HandOver(heir) => {
                let _ = heir.send((self.settings, self.history.clone()));
                context.stop();
            }
            Command::Close => context.stop(),
            #[cfg(feature = "fault-injection")]
            Command::Crash => panic!("a fault was injected"),
        }
    }
}

impl<T: Topic> FeedActor<T> {
    pub fn new(
        identity: Arc<Identity>,
        inbox: Arc<Inbox<T>>,
        settings: Settings,
        history: History<T>,
    ) -> Self {
        Self { identity, inbox, settings, history, seats: BTreeMap::new(), relays: Vec::new() }
    }

    fn drain_inbox(&mut self) {
        let Some((batches, in_flight)) = self.inbox.take() else { return };
        let segments: Vec<_> =
            batches.into_iter().flat_map(|batch| self.history.record(batch)).collect();
        add(&self.identity.counters.events, segments.iter().map(|s| s.entries.len()).sum());
        let head = self.history.head();
        let dispatch = Arc::new(Dispatch { segments, head, _in_flight: in_flight });
        self.tell_relays(|| RelayMessage::Publish(dispatch.clone()));
    }

    fn tell_relays(&mut self, message: impl Fn() -> RelayMessage<T>) {
        self.relays.retain(|relay| relay.send(message()));
    }

    fn check_enabled(&self) -> Result<(), Closing> {
        if self.settings.enabled || T::REPLAY_ONLY.is_some() {
            Ok(())
        } else {
            Err(Closing::DISABLED)
        }
    }

    fn admit(&mut self, seat: &Arc<Seat<T>>) -> Result<(), Closing> {
        self.check_enabled()?;
        if self.seats.len() >= self.settings.max_subscribers {
            return Err(Closing::SUBSCRIBER_LIMIT);
        }
        self.seats.insert(seat.id, seat.clone());
        Ok(())
    }

    /// Fails for a topic that has no way to announce the gap.
    fn locate(&self, start: Start) -> Result<Source<T>, Closing> {
        let source = self.history.locate(start);
        if let Source::Memory { gap: Some(gap), .. } = source {
            T::RESYNC.ok_or(Closing::FAULTED)?;
            self.identity.counters.count_gap(gap);
        }
        Ok(source)
    }

    fn join(&mut self, Join { link, start, relay }: Join<T>) {
        if !self.seats.contains_key(&link.seat.id) {
            return;
        }
        let Ok(source) = self.locate(start) else { return };
        let head = self.history.head();
        match source {
            Source::Log { log, after, ends_transaction } => {
                let (missing, keep_alive) = (after..head, self.settings.keep_alive);
                let reading = Reading { log, missing, ends_transaction, keep_alive };
                link.hand_back(|link| Instruction::ReadLog { link, reading });
            }
            Source::Memory { spans: replay, opening, .. } => {
                if !self.settings.enabled {
                    link.seat.close(Closing::DISABLED);
                }
                self.adopt(relay).send(RelayMessage::Attach { link, replay, opening, head });
            }
        }
    }

    fn adopt(&mut self, relay: RelaySender<T>) -> &RelaySender<T> {
        let index = self.relays.iter().position(|known| known.is_same(&relay));
        let index = index.unwrap_or_else(|| {
            relay.send(RelayMessage::Configure(self.settings));
            self.relays.retain(RelaySender::is_running);
            self.relays.push(relay);
            self.relays.len() - 1
        });
        &self.relays[index]
    }

    fn configure(&mut self, settings: Settings) {
        if settings == self.settings {
            return;
        }
        let is_switched_off = self.settings.enabled && !settings.enabled;
        self.settings = settings;
        self.history.resize(settings.buffer_size);
        self.tell_relays(|| RelayMessage::Configure(settings));
        if is_switched_off {
            self.evict(0, Closing::DISABLED);
        }
        self.evict(settings.max_subscribers, Closing::SUBSCRIBER_LIMIT);
    }

    fn status(&self) -> Status<T> {
        let head = self.history.head();
        Status {
            enabled: self.settings.enabled,
            head: Cursor { epoch: self.identity.epoch, seq: head },
            oldest: self.history.oldest(),
            subscribers: self.seats.values().map(|seat| seat.status(head)).collect(),
        }
    }

    /// Ends the newest streams until `keep` are left.
    fn evict(&mut self, keep: usize, closing: Closing) {
        if self.seats.len() <= keep {
            return;
        }
        while self.seats.len() > keep
            && let Some((_, seat)) = self.seats.pop_last()
        {
            seat.close(closing);
        }
        self.tell_relays(|| RelayMessage::Sweep);
    }
}

impl<T: Topic> Drop for FeedActor<T> {
    /// Runs on a panic too, which no supervisor would see.
    fn drop(&mut self) {
        let closing = *self.identity.closed.get_or_init(|| Closing::FAULTED);
        self.evict(0, closing);
        self.tell_relays(|| RelayMessage::Stop);
        // Wakes a publisher that waits for room.
        self.inbox.take();
    }
}
