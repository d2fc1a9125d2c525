//! Which thread of a block runs next, and on which carrier. It only keeps the books.

use std::collections::VecDeque;
use std::panic::Location;
use std::time::{Duration, Instant};
use std::{iter, mem};

use super::HOME;
use crate::exec::cpu::Panic;
use crate::exec::cpu::stacks::NoStack;

const WARP: usize = crate::exec::BARE_WARP as usize;

/// Why a thread gives up its carrier.
#[derive(Clone, Copy)]
pub(super) enum Pause {
    Barrier(Barrier),
    Exchange(Offer),
    /// It waits for something that it will look at again.
    Wait,
}

#[derive(Clone, Copy)]
pub(super) struct Barrier {
    pub number: u32,
    pub location: &'static Location<'static>,
}

/// What a lane brings to a shuffle or a ballot.
#[derive(Clone, Copy)]
pub(crate) struct Offer {
    /// The lanes that take part. The warp has them all, and the offering one is among them.
    pub mask: u32,
    pub value: u64,
    /// The lane whose value it wants, which takes part.
    pub source: u32,
}

/// What a lane takes away from an exchange.
#[derive(Clone, Copy, Default)]
pub(crate) struct Answer {
    /// The source's value.
    pub value: u64,
    /// The lanes whose value was not zero.
    pub votes: u32,
}

pub(super) enum Failure {
    Panic(Panic),
    NoStack(NoStack),
    /// Some threads wait here, and the others have ended or wait elsewhere.
    Barrier {
        location: &'static Location<'static>,
        arrived: usize,
        of: usize,
    },
    /// Likewise for the lanes of a mask.
    Exchange,
}

#[derive(Clone, Copy)]
enum Status {
    Ready(Answer),
    Running,
    AtBarrier(Barrier),
    InExchange(Offer),
    Ended,
}

struct Thread<C> {
    status: Status,
    carrier: usize,
    paused: Option<C>,
}

#[derive(Default)]
struct Carrier {
    ready: VecDeque<usize>,
    is_running: bool,
    /// When the watchdog first saw the running thread keep others waiting.
    noticed: Option<Instant>,
}

/// A thread that its carrier must now run.
pub(super) struct Turn<C> {
    pub number: usize,
    /// `None` if it has yet to start.
    pub paused: Option<C>,
    /// `None` if it must unwind.
    pub answer: Option<Answer>,
}

/// `C` is a thread's coroutine.
pub(super) struct Schedule<C> {
    threads: Vec<Thread<C>>,
    carriers: Vec<Carrier>,
    /// For each warp, the lanes that are in an exchange.
    exchanging: Vec<u32>,
    /// How many threads are ready or running.
    awake: usize,
    /// Whether a carrier that sleeps may have something to do.
    has_news: bool,
    failure: Option<Failure>,
}

impl<C> Default for Schedule<C> {
    fn default() -> Self {
        let carriers = vec![Carrier::default()];
        Self { threads: Vec::new(), carriers, exchanging: Vec::new(), awake: 0, has_news: false, failure: None }
    }
}

impl<C> Schedule<C> {
    pub fn start(&mut self, count: usize) {
        let thread = || Thread { status: Status::Ready(Answer::default()), carrier: HOME, paused: None };
        self.threads.clear();
        self.threads.resize_with(count, thread);
        self.exchanging.clear();
        self.exchanging.resize(count.div_ceil(WARP), 0);
        self.carriers[HOME].ready.extend(0..count);
        self.awake = count;
    }

    pub fn len(&self) -> usize {
        self.threads.len()
    }

    pub fn has_ended(&self) -> bool {
        self.awake == 0
    }

    pub fn has_failed(&self) -> bool {
        self.failure.is_some()
    }

    pub fn take_failure(&mut self) -> Option<Failure> {
        self.failure.take()
    }

    pub fn take_news(&mut self) -> bool {
        mem::take(&mut self.has_news) && self.carriers.len() > 1
    }

    #[inline(always)]
    pub fn next_turn(&mut self, carrier: usize) -> Option<Turn<C>> {
        let carrier = &mut self.carriers[carrier];
        let number = carrier.ready.pop_front();
        (carrier.is_running, carrier.noticed) = (number.is_some(), None);
        let thread = &mut self.threads[number?];
        let answer = match mem::replace(&mut thread.status, Status::Running) {
            Status::Ready(answer) if self.failure.is_none() => Some(answer),
            _ => None,
        };
        Some(Turn { number: number?, paused: thread.paused.take(), answer })
    }

    #[inline(always)]
    pub fn pause(&mut self, number: usize, coroutine: C, why: Pause) {
        self.threads[number].paused = Some(coroutine);
        self.awake -= 1;
        match why {
            Pause::Barrier(barrier) if !self.has_failed() => self.threads[number].status = Status::AtBarrier(barrier),
            Pause::Exchange(offer) if !self.has_failed() => self.exchange(number, offer),
            _ => self.make_ready(number, Answer::default()),
        }
        if self.awake == 0 {
            self.settle();
        }
    }

    pub fn end(&mut self, number: usize) {
        self.threads[number].status = Status::Ended;
        self.awake -= 1;
        if self.awake == 0 {
            self.settle();
        }
    }

    /// Keeps the first failure, and has all threads that wait unwind.
    pub fn fail(&mut self, failure: Failure) {
        self.failure.get_or_insert(failure);
        self.release_all();
    }

    #[inline]
    fn make_ready(&mut self, number: usize, answer: Answer) {
        let thread = &mut self.threads[number];
        thread.status = Status::Ready(answer);
        self.carriers[thread.carrier].ready.push_back(number);
        self.awake += 1;
    }

    fn release_all(&mut self) {
        self.has_news = true;
        for number in 0..self.len() {
            if let Status::AtBarrier(_) | Status::InExchange(_) = self.threads[number].status {
                self.make_ready(number, Answer::default());
            }
        }
    }

    /// No thread can go on: opens the barrier that all wait at, or fails.
    fn settle(&mut self) {
        self.has_news = true;
        let statuses = self.threads.iter().map(|thread| thread.status);
        match statuses.clone().find(|status| !matches!(status, Status::Ended)) {
            None => {}
            Some(Status::AtBarrier(Barrier { number, location })) => {
                let is_here = |status: &Status| matches!(status, Status::AtBarrier(other) if other.number == number);
                match statuses.filter(is_here).count() {
                    arrived if arrived == self.len() => self.release_all(),
                    arrived => self.fail(Failure::Barrier { location, arrived, of: self.len() }),
                }
            }
            Some(_) => self.fail(Failure::Exchange),
        }
    }

    /// Answers all lanes of the mask, if this is the last to come.
    fn exchange(&mut self, number: usize, offer: Offer) {
        let (warp, mask) = (number / WARP, offer.mask);
        self.threads[number].status = Status::InExchange(offer);
        self.exchanging[warp] |= 1 << (number % WARP);
        if self.exchanging[warp] & mask != mask {
            return;
        }
        let lanes = (0..WARP).filter(|lane| mask >> lane & 1 == 1);
        let (mut offers, mut votes) = ([offer; WARP], 0);
        for lane in lanes.clone() {
            match self.threads[warp * WARP + lane].status {
                Status::InExchange(theirs) if theirs.mask == mask => offers[lane] = theirs,
                _ => return,
            }
            votes |= u32::from(offers[lane].value != 0) << lane;
        }
        self.exchanging[warp] &= !mask;
        self.has_news = true;
        for lane in lanes {
            self.make_ready(warp * WARP + lane, Answer { value: offers[offers[lane].source as usize].value, votes });
        }
    }
}

/// For the watchdog.
impl<C> Schedule<C> {
    /// The longest that one thread is known to have kept others from their carrier.
    pub fn longest_stall(&mut self, now: Instant) -> Duration {
        let stalled = self.carriers.iter_mut().filter(|carrier| carrier.is_running && !carrier.ready.is_empty());
        stalled.map(|carrier| now - *carrier.noticed.get_or_insert(now)).max().unwrap_or_default()
    }

    /// It has no threads yet.
    pub fn add_carrier(&mut self) -> usize {
        self.carriers.push(Carrier::default());
        self.carriers.len() - 1
    }

    /// Gives `carrier` the threads that are ready at home, last first. The running thread is the
    /// lowest, and those that are waited for are then mostly the highest.
    pub fn hand_over_ready(&mut self, carrier: usize) {
        for number in mem::take(&mut self.carriers[HOME].ready).into_iter().rev() {
            self.threads[number].carrier = carrier;
            self.carriers[carrier].ready.push_back(number);
        }
    }

    /// Gives the threads that share a carrier, and are not running, one of these each, while they last.
    pub fn spread(&mut self, carriers: impl IntoIterator<Item = usize>) {
        for (number, carrier) in iter::zip(self.crowding(), carriers) {
            self.threads[number].carrier = carrier;
        }
        for carrier in &mut self.carriers {
            carrier.ready.clear();
        }
        for (number, thread) in self.threads.iter().enumerate() {
            if let Status::Ready(_) = thread.status {
                self.carriers[thread.carrier].ready.push_back(number);
            }
        }
    }

    /// The threads that would have to move for each to have a carrier of its own.
    pub fn crowding(&self) -> Vec<usize> {
        let mut is_taken: Vec<_> = self.carriers.iter().map(|carrier| carrier.is_running).collect();
        let shares = |thread: &Thread<C>| {
            !matches!(thread.status, Status::Running | Status::Ended)
                && mem::replace(&mut is_taken[thread.carrier], true)
        };
        self.threads.iter().map(shares).enumerate().filter_map(|(number, shares)| shares.then_some(number)).collect()
    }
}
