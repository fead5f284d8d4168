//! Saving the reply that is streaming, about once a second. No token waits for it, and a failure only delays it.
//! The same look tells the client when the model has been silent for long.

use std::convert::Infallible;
use std::time::Duration;

use waybill_agui::{Notice, Waiting};
use waybill_conversation::thread::Seen;
use waybill_conversation::{Reply, Thread};
use waybill_store::Journal;

use crate::lane::Lane;

const EVERY: Duration = Duration::from_secs(1);
/// Each write is billed, so only a run that someone follows from storage makes this many.
const EVERY_IF_FOLLOWED: Duration = Duration::from_millis(250);
const SILENCE: Duration = Duration::from_secs(10);

/// It lasts for a step, since a second attempt may go on with the first one's reasoning.
#[derive(Default)]
pub struct Journalling {
    journal: Journal,
    saved: Seen,
    /// A write that failed or was dropped may have landed, so the very same fragment is written again.
    unconfirmed: Option<Reply>,
}

impl Journalling {
    pub fn of(thread: &Thread) -> Self {
        Self { journal: thread.run.as_ref().map(Journal::of).unwrap_or_default(), ..Self::default() }
    }

    pub async fn keep_up(&mut self, lane: &Lane<'_>) -> Infallible {
        // Nothing of a subagent's reply is said before it is stored.
        if lane.parent.is_some() {
            return std::future::pending().await;
        }
        let mut silent_for = Duration::ZERO;
        loop {
            let pause = if lane.run.leased.lease.is_followed() { EVERY_IF_FOLLOWED } else { EVERY };
            tokio::time::sleep(pause).await;
            let was_told = silent_for >= SILENCE;
            silent_for = if lane.stream.peek(Reply::seen) == self.saved { silent_for + pause } else { Duration::ZERO };
            if silent_for >= SILENCE && !was_told {
                lane.stream.notifier().notify(Notice::Waiting { reason: Waiting::Silent, seconds: None });
            }
            if self.unconfirmed.is_none() && !lane.stream.is_withheld() {
                let (fragment, seen) = lane.stream.peek(|draft| (draft.since(&self.saved), draft.seen()));
                self.unconfirmed = (seen != self.saved).then_some(fragment);
                self.saved = seen;
            }
            if let Some(fragment) = &self.unconfirmed
                && self.journal.write(&lane.run.leased.lease, fragment).await.is_ok()
            {
                self.unconfirmed = None;
            }
        }
    }
}
