//! From a run to its client.
//!
//! The run only ever updates shared state. The client's stream turns that into events whenever the
//! client is ready, so a slow client gets longer deltas and never holds the run up.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError, Weak};
use std::time::Duration;

use futures::StreamExt;
use futures::stream::BoxStream;
use tokio::sync::{Notify, oneshot};
use tokio::time::Instant;
use waybill_agui::{Notice, Projector};
use waybill_conversation::{Failure, Reply, Thread};

/// Tokens that come this soon after an event go out with the next one.
const MERGE_WINDOW: Duration = Duration::from_millis(50);
/// They wait no longer than this for a later token to take them along. While tokens flow this timer
/// never fires, and tokio wakes early only for one that is due within about 64 ms.
const LINGER: Duration = Duration::from_millis(125);

struct Shared {
    state: Mutex<State>,
    changed: Notify,
}

#[derive(Default)]
struct State {
    /// Absent if nobody listens, or no longer here.
    projector: Option<Projector>,
    draft: Reply,
    /// The projector's frames begin with those of an entry that is not stored, so none may go out.
    is_withheld: bool,
    /// Frames from before that entry.
    ready: Vec<u8>,
    /// When the last event went out, if it held tokens.
    sent: Option<Instant>,
    unfinished: Option<oneshot::Sender<Box<Unfinished>>>,
}

impl State {
    /// The frames that may go out, and whether they are the last from this process.
    fn take_frames(&mut self) -> (Vec<u8>, bool) {
        let Some(projector) = &mut self.projector else { return (std::mem::take(&mut self.ready), true) };
        let streaming = !self.is_withheld && !self.draft.is_empty() && !projector.has_ended();
        if streaming {
            projector.draft(&self.draft);
        }
        let new = if self.is_withheld { Vec::new() } else { projector.take() };
        let frames = if self.ready.is_empty() { new } else { [std::mem::take(&mut self.ready), new].concat() };
        self.sent = (streaming && !frames.is_empty()).then(Instant::now);
        (frames, projector.has_ended())
    }
}

impl Shared {
    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

/// The client's end of the stream.
pub struct Live {
    /// SSE frames, up to the terminal event or until the run is handed to another process.
    pub frames: BoxStream<'static, Vec<u8>>,
    /// Given in the second case.
    pub unfinished: oneshot::Receiver<Box<Unfinished>>,
}

/// With these, a run that has left this process can be followed from storage.
pub struct Unfinished {
    pub projector: Projector,
    pub thread: Thread,
}

/// The run's end of the stream. If it is dropped before a terminal event, the client is told.
pub struct LiveStream(Arc<Shared>);

/// Tells the client of what is not stored, for as long as the run lasts.
#[derive(Clone)]
pub struct Notifier(Weak<Shared>);

/// Frames that wait for their entry to be stored.
pub struct Withheld(Arc<Shared>);

impl Withheld {
    pub fn release(self) {
        self.0.state().is_withheld = false;
        self.0.changed.notify_one();
    }
}

impl Notifier {
    pub fn notify(&self, notice: Notice) {
        let Some(shared) = self.0.upgrade() else { return };
        if let Some(projector) = &mut shared.state().projector {
            projector.notice(notice);
        }
        shared.changed.notify_one();
    }
}

impl LiveStream {
    fn with(projector: Option<Projector>, unfinished: Option<oneshot::Sender<Box<Unfinished>>>) -> Self {
        let state = Mutex::new(State { projector, unfinished, ..State::default() });
        Self(Arc::new(Shared { state, changed: Notify::new() }))
    }

    /// It only holds the reply that is streaming.
    pub fn unheard() -> Self {
        Self::with(None, None)
    }

    pub fn new(projector: Projector) -> (Self, Live) {
        let (sender, unfinished) = oneshot::channel();
        let stream = Self::with(Some(projector), Some(sender));
        let shared = stream.0.clone();
        let frames = async_stream::stream! {
            loop {
                let (frames, sent, ended) = {
                    let mut state = shared.state();
                    let (frames, ended) = state.take_frames();
                    (frames, state.sent, ended)
                };
                if !frames.is_empty() {
                    yield frames;
                }
                if ended {
                    break;
                }
                match sent {
                    Some(sent) => {
                        let _ = tokio::time::timeout_at(sent + LINGER, shared.changed.notified()).await;
                    }
                    None => shared.changed.notified().await,
                }
            }
        };
        (stream, Live { frames: frames.boxed(), unfinished })
    }

    pub fn notifier(&self) -> Notifier {
        Notifier(Arc::downgrade(&self.0))
    }

    /// The run goes on in another process, from where `thread` stands.
    pub fn hand_over(self, thread: Thread) {
        let mut state = self.0.state();
        if let Some((projector, sender)) = state.projector.take().zip(state.unfinished.take()) {
            let _ = sender.send(Box::new(Unfinished { projector, thread }));
        }
    }

    /// Changes the reply that is streaming.
    pub fn update<T>(&self, change: impl FnOnce(&mut Reply) -> T) -> T {
        let mut state = self.0.state();
        let changed = change(&mut state.draft);
        if state.sent.is_none_or(|sent| sent.elapsed() >= MERGE_WINDOW) {
            self.0.changed.notify_one();
        }
        changed
    }

    pub fn peek<T>(&self, read: impl FnOnce(&Reply) -> T) -> T {
        read(&self.0.state().draft)
    }

    /// Sends what has been stored, or a failure. Frames that were never released are dropped.
    pub fn send(&self, project: impl FnOnce(&mut Projector)) {
        let state = &mut *self.0.state();
        state.draft = Reply::default();
        let was_withheld = std::mem::take(&mut state.is_withheld);
        if let Some(projector) = &mut state.projector {
            if was_withheld {
                projector.take();
            }
            project(projector);
        }
        self.0.changed.notify_one();
    }

    /// As `send`, for an entry that is still being stored.
    pub fn withhold(&self, project: impl FnOnce(&mut Projector)) -> Withheld {
        let state = &mut *self.0.state();
        state.draft = Reply::default();
        state.is_withheld = true;
        if let Some(projector) = &mut state.projector {
            state.ready.extend(projector.take());
            project(projector);
        }
        Withheld(self.0.clone())
    }

    /// Whether the draft rests on an entry that is not stored.
    pub fn is_withheld(&self) -> bool {
        self.0.state().is_withheld
    }
}

impl Drop for LiveStream {
    fn drop(&mut self) {
        self.send(|projector| {
            if !projector.has_ended() {
                projector.fail(&Thread::default(), &Failure::internal());
            }
        });
        self.0.state().unfinished = None;
    }
}
