//! A server's questions to a stateless client, each waiting for a call whose result can carry it.

use tokio::sync::watch;

use crate::mcp::stateless::Members;
use crate::upstream::Message;

#[derive(Default)]
pub struct Questions(watch::Sender<Vec<Message>>);

impl Questions {
    pub fn add(&self, question: Message) {
        self.0.send_modify(|waiting| waiting.push(question));
    }

    /// The next one that a call with these capabilities can answer, as `roots` answers `roots/list`.
    pub async fn next_for(&self, capabilities: &Members) -> Message {
        let fits = |question: &Message| {
            let method = question.method.as_deref().unwrap_or_default();
            method.split('/').next().is_some_and(|needed| capabilities.contains_key(needed))
        };
        let mut changes = self.0.subscribe();
        let mut taken = None;
        loop {
            self.0.send_if_modified(|waiting| {
                taken = waiting.iter().position(fits).map(|at| waiting.remove(at));
                false
            });
            match taken.take() {
                Some(question) => return question,
                None => drop(changes.changed().await),
            }
        }
    }
}
