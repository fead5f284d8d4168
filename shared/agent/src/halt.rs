//! What stops a run from outside: a cancel request, its deadline, or the loss of its lease.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::watch;
use tokio::time::{Instant, sleep, sleep_until};
use waybill_store::{Beat, Lease};

/// How often to look for a cancel request.
const BEAT: Duration = Duration::from_secs(1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Halt {
    Cancelled,
    Deadline,
    /// The process is about to end.
    Closing,
    Lost,
}

/// The first reason to stop.
#[derive(Clone, Default)]
pub struct Signal(watch::Sender<Option<Halt>>);

impl Signal {
    pub fn raise(&self, halt: Halt) {
        self.0.send_if_modified(|first| first.is_none().then(|| *first = Some(halt)).is_some());
    }

    /// Drops `work` as soon as there is a reason to stop, and does not begin it if there is one already.
    pub async fn race<T>(&self, work: impl Future<Output = T>) -> Result<T, Halt> {
        let mut raised = self.0.subscribe();
        let halted = async { raised.wait_for(Option::is_some).await.ok().and_then(|halt| *halt).unwrap_or(Halt::Lost) };
        tokio::select! { biased; halt = halted => Err(halt), done = work => Ok(done) }
    }

    /// Keeps the lease alive and watches the clock.
    pub async fn keep(
        self,
        lease: Arc<Lease>,
        duration: Duration,
        deadline: Instant,
        mut closing: watch::Receiver<bool>,
    ) {
        let clock = async {
            self.raise(tokio::select! {
                () = sleep_until(deadline) => Halt::Deadline,
                _ = closing.wait_for(|closing| *closing) => Halt::Closing,
            });
        };
        let beats = async {
            loop {
                sleep(BEAT.min(duration / 8)).await;
                match lease.beat().await {
                    Ok(Beat::Held) => {}
                    Ok(Beat::Cancelled) => self.raise(Halt::Cancelled),
                    Ok(Beat::Lost) => break self.raise(Halt::Lost),
                    Err(error) => tracing::warn!(?error, "the lease could not be renewed"),
                }
            }
        };
        tokio::join!(clock, beats);
    }
}
