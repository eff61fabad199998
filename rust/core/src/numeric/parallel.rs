//! The only door to rayon.
//!
//! Off a pool's thread everything here runs serially, so rayon's global pool, which a forked child
//! would hang on, never starts. Every task is also a point at which a call can be cancelled.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use rayon::{ThreadPool, Yield};

/// A thread waits this long for its partner before it sleeps, since waking takes tens of microseconds.
const PATIENCE: Duration = Duration::from_micros(200);

/// One that waits for a shared result looks for other work this often.
const NAP: Duration = Duration::from_micros(20);

/// The payload with which a cancelled call unwinds.
pub struct Cancelled;

/// A flag that stops the call it is attached to at its next [`checkpoint`].
#[derive(Clone, Default)]
pub struct Cancel(Arc<AtomicBool>);

/// What lies on a thread's stack. One that waits for its tasks takes up others meanwhile, and those must
/// never block on a result that the work beneath them has yet to give.
#[derive(Clone, Copy, PartialEq)]
enum State {
    /// Nothing that any result needs.
    Idle,
    /// A job that began on an idle thread.
    Job,
    /// The same, within the computation of a shared result.
    Sharing,
    /// Any other task.
    Nested,
}

thread_local! {
    static CURRENT: RefCell<Option<Cancel>> = const { RefCell::new(None) };
    static PARTNER: RefCell<Option<Arc<ThreadPool>>> = const { RefCell::new(None) };
    static ALONE: Cell<bool> = const { Cell::new(false) };
    static STATE: Cell<State> = const { Cell::new(State::Idle) };
}

impl Cancel {
    pub fn set(&self) {
        self.0.store(true, Ordering::Relaxed);
    }

    /// Runs `work`, and every task that it starts, under this flag.
    pub fn watch<T>(&self, work: impl FnOnce() -> T) -> T {
        enter(&Some(self.clone()), new_job(), work)
    }
}

/// Unwinds with [`Cancelled`] if the call was cancelled. Long serial loops call it now and then.
pub fn checkpoint() {
    if CURRENT.with_borrow(|flag| flag.as_ref().is_some_and(|f| f.0.load(Ordering::Relaxed))) {
        std::panic::resume_unwind(Box::new(Cancelled));
    }
}

/// A thread may steal a task of another call, so the flag travels with the task.
fn enter<T>(flag: &Option<Cancel>, state: State, work: impl FnOnce() -> T) -> T {
    struct Restore(Option<Cancel>, State);
    impl Drop for Restore {
        fn drop(&mut self) {
            CURRENT.set(self.0.take());
            STATE.set(self.1);
        }
    }
    let _restore = Restore(CURRENT.replace(flag.clone()), STATE.replace(state));
    checkpoint();
    work()
}

fn task<T>(flag: &Option<Cancel>, work: impl FnOnce() -> T) -> T {
    enter(flag, State::Nested, work)
}

fn new_job() -> State {
    match STATE.get() {
        State::Idle => State::Job,
        _ => State::Nested,
    }
}

fn current() -> Option<Cancel> {
    CURRENT.with_borrow(Clone::clone)
}

/// Whether the work under way stays on this thread.
fn serial() -> bool {
    rayon::current_thread_index().is_none() || rayon::current_num_threads() == 1 || ALONE.get()
}

/// A job that waits, and that no shared result needs, leaves its thread free for another.
fn while_waiting<T>(wait: impl FnOnce() -> T) -> T {
    let state = STATE.get();
    let waiting = if state == State::Job {
        State::Idle
    } else {
        state
    };
    enter(&current(), waiting, wait)
}

/// Whether this thread may block until another has computed a shared result.
fn may_wait() -> bool {
    STATE.get() != State::Nested
}

/// A result that several jobs may want.
pub struct Shared<T> {
    value: OnceLock<T>,
    /// Held by the thread that is computing it.
    turn: Mutex<()>,
}

impl<T> Default for Shared<T> {
    fn default() -> Self {
        Self {
            value: OnceLock::new(),
            turn: Mutex::new(()),
        }
    }
}

impl<T> From<T> for Shared<T> {
    fn from(value: T) -> Self {
        Self {
            value: value.into(),
            ..Self::default()
        }
    }
}

impl<T> Shared<T> {
    pub fn get(&self) -> Option<&T> {
        self.value.get()
    }

    /// Of the threads that may wait, only the first computes it. `compute` may ask for other values, but
    /// never in a circle.
    pub fn get_or_compute(&self, compute: impl FnOnce() -> T) -> &T {
        let turn = may_wait().then(|| self.take_turn());
        self.get().unwrap_or_else(|| {
            let state = turn.as_ref().map_or(State::Nested, |_| State::Sharing);
            let value = enter(&current(), state, compute);
            self.value.get_or_init(|| value)
        })
    }

    /// Takes up other tasks while it waits, most often those of the thread that it waits for.
    fn take_turn(&self) -> MutexGuard<'_, ()> {
        while !serial() {
            if let Ok(turn) = self.turn.try_lock() {
                return turn;
            }
            // A computation that was cancelled has left nothing half done.
            self.turn.clear_poison();
            if while_waiting(rayon::yield_now) != Some(Yield::Executed) {
                std::thread::sleep(NAP);
            }
        }
        self.turn.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// [`each`] for jobs that share results, and so may wait for each other. They start in order, and only on
/// this thread and on idle ones.
pub fn jobs<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    if serial() || !may_wait() {
        return in_turn(items, work);
    }
    let items = Vec::from_iter(items);
    let mut results = Vec::from_iter(items.iter().map(|_| None));
    let helpers = items
        .len()
        .min(rayon::current_num_threads())
        .saturating_sub(1);
    let (queue, flag) = (Mutex::new(items.into_iter().zip(&mut results)), current());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let take_jobs = || {
        while let Some((item, result)) = next() {
            checkpoint();
            *result = Some(work(item));
        }
    };
    let state = STATE.get();
    while_waiting(|| {
        rayon::in_place_scope(|scope| {
            for _ in 0..helpers {
                scope.spawn(|_| {
                    if STATE.get() == State::Idle {
                        enter(&flag, state, take_jobs);
                    }
                });
            }
            enter(&flag, state, take_jobs);
        });
    });
    drop(queue);
    results.into_iter().flatten().collect()
}

/// The first of `0..count` for which `find` gives something, and that. Idle threads look ahead, which
/// pays where the results that they share are likely to be wanted later.
pub fn first<T: Send>(
    count: usize,
    find: impl Fn(usize) -> Option<T> + Sync,
) -> Option<(usize, T)> {
    let least = AtomicUsize::new(usize::MAX);
    let found = jobs(0..count, |at| {
        let found = (at < least.load(Ordering::Relaxed)).then(|| find(at))??;
        least.fetch_min(at, Ordering::Relaxed);
        Some((at, found))
    });
    found.into_iter().flatten().next()
}

fn alone<T>(work: impl FnOnce() -> T) -> T {
    struct Release;
    impl Drop for Release {
        fn drop(&mut self) {
            ALONE.set(false);
        }
    }
    let _release = Release;
    ALONE.set(true);
    work()
}

/// Runs `work` on this thread, but for one half of its first [`pair`], which goes to `pool`.
pub fn with_partner<T>(pool: Arc<ThreadPool>, work: impl FnOnce() -> T) -> T {
    struct Release;
    impl Drop for Release {
        fn drop(&mut self) {
            PARTNER.take();
        }
    }
    let _release = Release;
    PARTNER.set(Some(pool));
    work()
}

/// [`jobs`] for the two halves of a call's main work.
pub fn pair<I: Send, T: Send>(items: [I; 2], work: impl Fn(I) -> T + Sync) -> [T; 2] {
    let Some(pool) = PARTNER.take() else {
        return jobs(items, work)
            .try_into()
            .ok()
            .expect("each job has a result");
    };
    let [a, b] = items;
    let second = Mutex::new(None);
    let lock = || second.lock().unwrap_or_else(PoisonError::into_inner);
    let first = pool.in_place_scope(|scope| {
        scope.spawn(|_| {
            let found = alone(|| enter(&None, new_job(), || work(b)));
            *lock() = Some(found);
        });
        let (first, start) = (work(a), Instant::now());
        while lock().is_none() && start.elapsed() < PATIENCE {
            std::thread::yield_now();
        }
        first
    });
    [first, lock().take().expect("the scope waits for it")]
}

/// `work` on each item, with the results in the items' order.
pub fn each<I: Send, T: Send>(
    items: impl IntoIterator<Item = I>,
    work: impl Fn(I) -> T + Sync,
) -> Vec<T> {
    if serial() {
        return in_turn(items, work);
    }
    let mut slots = Vec::from_iter(items.into_iter().map(|item| (Some(item), None)));
    by_halves(&mut slots, &|(item, result)| {
        *result = item.take().map(&work)
    });
    slots.into_iter().filter_map(|(_, result)| result).collect()
}

fn in_turn<I, T>(items: impl IntoIterator<Item = I>, work: impl Fn(I) -> T) -> Vec<T> {
    let items = items.into_iter().inspect(|_| checkpoint());
    items.map(work).collect()
}

/// rayon's own iterators split outside any [`task`], where a waiting thread would pass for idle.
fn by_halves<S: Send>(slots: &mut [S], work: &(impl Fn(&mut S) + Sync)) {
    if slots.len() <= 1 {
        checkpoint();
        return slots.iter_mut().for_each(work);
    }
    let (first, second) = slots.split_at_mut(slots.len() / 2);
    join(|| by_halves(first, work), || by_halves(second, work));
}

/// `work` on each of `0..count`.
pub fn map<T: Send>(count: usize, work: impl Fn(usize) -> T + Sync) -> Vec<T> {
    each(0..count, work)
}

/// `work` on consecutive ranges of at most `size` that cover `0..len`. A size that does not depend
/// on the thread count keeps sums reproducible.
pub fn ranges<T: Send>(len: usize, size: usize, work: impl Fn(Range<usize>) -> T + Sync) -> Vec<T> {
    map(len.div_ceil(size), |i| {
        work(i * size..len.min((i + 1) * size))
    })
}

/// `work(start, chunk)` on consecutive chunks of at most `size` items.
pub fn chunks_mut<I: Send, T: Send>(
    items: &mut [I],
    size: usize,
    work: impl Fn(usize, &mut [I]) -> T + Sync,
) -> Vec<T> {
    each(items.chunks_mut(size).enumerate(), |(i, chunk)| {
        work(i * size, chunk)
    })
}

/// The vector of `value(0)`, ..., `value(len - 1)`, for cheap `value`s.
pub fn tabulate<T: Send + Clone + Default>(
    len: usize,
    value: impl Fn(usize) -> T + Sync,
) -> Vec<T> {
    const TASK: usize = 1 << 15;
    checkpoint();
    if len < 2 * TASK || serial() {
        return (0..len).map(value).collect();
    }
    let mut values = vec![T::default(); len];
    chunks_mut(&mut values, TASK, |start, chunk| {
        (start..)
            .zip(chunk)
            .for_each(|(at, slot)| *slot = value(at));
    });
    values
}

pub fn join<A: Send, B: Send>(
    a: impl FnOnce() -> A + Send,
    b: impl FnOnce() -> B + Send,
) -> (A, B) {
    if serial() {
        checkpoint();
        return (a(), b());
    }
    let flag = current();
    rayon::join(|| task(&flag, a), || task(&flag, b))
}

/// The size of a task over `rows` rows: enough to pay for itself, and few enough tasks that each may
/// hold a matrix of sums.
pub fn task_rows(rows: usize) -> usize {
    rows.div_ceil(32).next_multiple_of(4096)
}
