//! Work that waits for a background thread.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

/// A value that any thread may add work to, and that one background thread sleeps on.
#[derive(Default)]
pub struct Mailbox<T> {
    content: Mutex<T>,
    changed: Condvar,
    closed: AtomicBool,
    /// Whether the thread is away with what it has got. It is only used under the lock of `content`.
    is_at_work: AtomicBool,
}

impl<T: Default> Mailbox<T> {
    /// The thread hears of a change only with [`Self::wake`].
    pub fn lock(&self) -> MutexGuard<'_, T> {
        self.content.lock()
    }

    pub fn wake(&self) {
        self.changed.notify_one();
    }

    /// Waits until the content is not empty, or the time has come. `None` means that the thread should end.
    pub fn wait(&self, is_empty: impl Fn(&T) -> bool, until: Option<Instant>) -> Option<MutexGuard<'_, T>> {
        let is_idle = |content: &mut T| is_empty(content) && !self.closed.load(Ordering::Relaxed);
        let mut content = self.content.lock();
        self.is_at_work.store(false, Ordering::Relaxed);
        match until {
            Some(until) => _ = self.changed.wait_while_until(&mut content, is_idle, until),
            None => self.changed.wait_while(&mut content, is_idle),
        }
        self.is_at_work.store(true, Ordering::Relaxed);
        (!self.closed.load(Ordering::Relaxed)).then_some(content)
    }

    /// The same, and takes the content out, so that no lock is held while it is worked on.
    pub fn take(&self, is_empty: impl Fn(&T) -> bool, until: Option<Instant>) -> Option<T> {
        Some(std::mem::take(&mut *self.wait(is_empty, until)?))
    }

    /// Whether the thread has finished all that it was given.
    pub fn is_done(&self, is_empty: impl Fn(&T) -> bool) -> bool {
        let content = self.content.lock();
        is_empty(&content) && !self.is_at_work.load(Ordering::Relaxed)
    }

    /// Lets go of the content until the next wake-up, for at most `time`.
    pub fn pause(&self, mut content: MutexGuard<'_, T>, time: Duration) {
        self.changed.wait_for(&mut content, time);
    }

    pub fn close(&self) {
        // Under the lock, so that the thread is not between its look and its sleep.
        let _content = self.content.lock();
        self.closed.store(true, Ordering::Relaxed);
        self.changed.notify_one();
    }
}

impl<T> Mailbox<Vec<T>> {
    pub fn push(&self, item: T) {
        self.lock().push(item);
        self.wake();
    }

    /// Waits for items, and gives all that have come, again and again until the mailbox is closed.
    pub fn batches(&self) -> impl Iterator<Item = Vec<T>> {
        std::iter::from_fn(|| self.take(Vec::is_empty, None))
    }
}

#[cfg(test)]
mod tests {
    use super::Mailbox;

    #[test]
    fn a_thread_gets_what_was_put_and_ends_when_it_is_closed() {
        let mailbox = Mailbox::<Option<u8>>::default();
        let (sender, received) = std::sync::mpsc::channel();
        std::thread::scope(|scope| {
            scope.spawn(|| {
                while let Some(mut content) = mailbox.wait(Option::is_none, None) {
                    sender.send(content.take()).unwrap();
                }
            });
            *mailbox.lock() = Some(7);
            mailbox.wake();
            assert_eq!(received.recv(), Ok(Some(7)));
            mailbox.close();
        });
    }

    #[test]
    fn work_that_was_taken_out_is_done_only_when_the_thread_asks_for_more() {
        let mailbox = Mailbox::<Vec<u8>>::default();
        let take = || mailbox.take(Vec::is_empty, Some(std::time::Instant::now()));
        mailbox.push(7);
        assert!(!mailbox.is_done(Vec::is_empty));
        assert_eq!(take(), Some(vec![7]));
        assert!(!mailbox.is_done(Vec::is_empty));
        std::thread::scope(|scope| {
            scope.spawn(|| mailbox.take(Vec::is_empty, None));
            crate::fs::testing::eventually("a thread that waits", || mailbox.is_done(Vec::is_empty));
            mailbox.close();
        });
    }
}
