//! Lends a command a second thread for a while.

use std::path::Path;
use std::time::Duration;

use super::wait;

/// Runs `work` on each half of `items`, both at once if a thread can be had. That thread is gone when this returns, so the
/// process may fork again.
pub fn on_two_threads<T: Sync, R: Send>(items: &[T], work: impl Fn(&[T]) -> R + Sync) -> [R; 2] {
    let (first, second) = items.split_at(items.len().div_ceil(2));
    std::thread::scope(|scope| {
        let work_on_second = || (work(second), rustix::thread::gettid());
        let spawn = || std::thread::Builder::new().spawn_scoped(scope, work_on_second).ok();
        let Some(thread) = (!second.is_empty()).then(spawn).flatten() else {
            return [work(first), work(second)];
        };
        let own = work(first);
        let (other, id) = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
        // The kernel still counts a thread for a moment after it has been joined.
        let task = format!("/proc/self/task/{}", id.as_raw_nonzero());
        let is_gone = || !Path::new(&task).exists();
        wait::until(Duration::from_secs(5), Duration::from_micros(100), is_gone);
        [own, other]
    })
}
