//! How much our client has yet to read. While that is a lot, we read no more from servers.

use tokio::sync::watch;

const MOST_BYTES: usize = 4 << 20;

#[derive(Clone, Default)]
pub struct Backlog(watch::Sender<usize>);

/// Counts until it is dropped.
pub struct Held(Backlog, usize);

impl Backlog {
    pub fn hold(&self, bytes: usize) -> Held {
        self.change(|total| total + bytes);
        Held(self.clone(), bytes)
    }

    fn change(&self, to: impl FnOnce(usize) -> usize) {
        self.0.send_if_modified(|total| {
            // Only a backlog that was too large has anyone waiting on it.
            let was_full = *total > MOST_BYTES;
            *total = to(*total);
            was_full
        });
    }

    pub async fn room(&self) {
        if *self.0.borrow() > MOST_BYTES {
            let _ = self.0.subscribe().wait_for(|total| *total <= MOST_BYTES).await;
        }
    }
}

impl Drop for Held {
    fn drop(&mut self) {
        self.0.change(|total| total - self.1);
    }
}
