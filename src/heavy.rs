//! Runs work on a large input on a thread of its own and at a low priority, so that it holds up no other call.

use tokio::runtime::{Handle, RuntimeFlavor};

// Each threshold is a few milliseconds of work.
const ANALYSED_BYTES: usize = 64 << 10;
const PARSED_BYTES: usize = 512 << 10;

/// Runs work that masks, counts or understands so many bytes.
pub fn analyse<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> T {
    if bytes < ANALYSED_BYTES { work() } else { run_apart(work) }
}

/// Runs work that decodes or encodes so many bytes.
pub fn parse<T: Send>(bytes: usize, work: impl FnOnce() -> T + Send) -> T {
    if bytes < PARSED_BYTES { work() } else { run_apart(work) }
}

/// The thread is a new one, because a thread that has lowered its priority may not raise it again.
fn run_apart<T: Send>(work: impl FnOnce() -> T + Send) -> T {
    // Only this kind of runtime can hand a worker's other tasks to another thread.
    if !Handle::try_current().is_ok_and(|runtime| runtime.runtime_flavor() == RuntimeFlavor::MultiThread) {
        return work();
    }
    let politely = || {
        // Elsewhere this would apply to the whole process. At 10, a thread gets a tenth of a busy core.
        #[cfg(target_os = "linux")]
        rustix::process::nice(10).ok();
        work()
    };
    let done = tokio::task::block_in_place(|| std::thread::scope(|scope| scope.spawn(politely).join()));
    done.unwrap_or_else(|panic| std::panic::resume_unwind(panic))
}

#[cfg(test)]
mod tests {
    use std::sync::mpsc;
    use std::time::Duration;

    #[tokio::test(flavor = "multi_thread", worker_threads = 1)]
    async fn the_only_worker_runs_other_tasks_during_heavy_work() {
        let heavy = tokio::spawn(async {
            let (sender, receiver) = mpsc::channel();
            tokio::spawn(async move { sender.send(()) });
            super::analyse(usize::MAX, move || receiver.recv_timeout(Duration::from_secs(30)))
        });
        assert_eq!(heavy.await.unwrap(), Ok(()));
    }
}
