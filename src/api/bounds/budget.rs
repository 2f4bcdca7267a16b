//! The memory that all requests in progress may take together.
//!
//! A request is charged as its bytes arrive, and again for what decoding them will build. One that does not fit is
//! refused. It does not wait, because requests that each hold a part of the budget would wait for each other.

use std::sync::Arc;
use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use tonic::Status;

/// Requests that are charged more than this leave a quarter of the budget to the others.
const ORDINARY_BYTES_MAX: usize = 1 << 20;

tokio::task_local! {
    /// The account of the request that is being served. tonic gives a decoder no other way to find it.
    pub static ACCOUNT: Arc<Account>;
}

pub struct Budget {
    bytes_max: usize,
    used: AtomicUsize,
}

/// One request's part of the budget.
pub struct Account {
    budget: Arc<Budget>,
    bytes: AtomicUsize,
}

impl Budget {
    pub fn new(bytes_max: usize) -> Arc<Self> {
        Arc::new(Self { bytes_max, used: AtomicUsize::new(0) })
    }

    pub fn open_account(self: &Arc<Self>) -> Arc<Account> {
        Arc::new(Account { budget: self.clone(), bytes: AtomicUsize::new(0) })
    }
}

impl Account {
    pub fn charge(&self, bytes: usize) -> Result<(), Status> {
        let Budget { bytes_max, used } = &*self.budget;
        let own = self.bytes.load(Relaxed) + bytes;
        let allowed = if own > ORDINARY_BYTES_MAX { bytes_max / 4 * 3 } else { *bytes_max };
        // A request that is alone is within every other limit, and would never fit later.
        let add = |used: usize| Some(used + bytes).filter(|total| *total <= allowed.max(own));
        used.fetch_update(Relaxed, Relaxed, add).map_err(|_| {
            Status::resource_exhausted(
                "this replica has too many bytes of requests in progress (limits.bytes_in_flight)",
            )
        })?;
        self.bytes.fetch_add(bytes, Relaxed);
        Ok(())
    }

    pub fn release(&self) {
        self.budget.used.fetch_sub(self.bytes.swap(0, Relaxed), Relaxed);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.release();
    }
}

/// Charges the request that is being served, if there is one.
pub fn charge(bytes: usize) -> Result<(), Status> {
    ACCOUNT.try_with(|account| account.charge(bytes)).unwrap_or(Ok(()))
}

#[cfg(test)]
mod tests {
    use super::*;

    const MB: usize = 1 << 20;

    #[test]
    fn large_requests_leave_room_for_ordinary_ones() {
        let budget = Budget::new(8 * MB);
        let [first, second, third, fourth] = [(); 4].map(|()| budget.open_account());
        first.charge(6 * MB).unwrap();
        assert!(second.charge(2 * MB).is_err());
        second.charge(MB).and(third.charge(MB)).unwrap();
        assert!(fourth.charge(1).is_err());
        drop((first, second, third));
        fourth.charge(9 * MB).unwrap();
    }
}
