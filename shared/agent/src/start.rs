//! From a request to a run: taking the thread and admitting the request, in one round of storage calls
//! where that is possible.

use std::sync::Arc;
use std::time::Duration;

use backon::{ConstantBuilder, Retryable};
use serde_json::Value;
use tokio::sync::oneshot;
use tokio::time::Instant;
use tracing::Instrument;
use waybill_agui::Projector;
use waybill_conversation::admit::posted::Posted;
use waybill_conversation::admit::{self, Admission, Opened, Policy};
use waybill_conversation::prompt::RESULT_CAP;
use waybill_conversation::{id, text};
use waybill_store::{Acquired, Claim, Spent, Store, StoreError, ThreadKey};

use crate::agent::{Accepted, Agent, Request, Responder, StartError};
use crate::cache::CachedThread;
use crate::context::{FailedOpening, FailedWrite, RunContext, Write};
use crate::files;
use crate::leased::{LeasedThread, settle};
use crate::live::{Live, LiveStream};
use crate::run::{self, RunInput};
use crate::stop::StopReason;
use crate::watch::Given;

/// Reserved beyond the thread's own tokens before its prompt is known: tools, the question and the answer.
const EXPECTED_TOKENS: u64 = 16_000;

/// What the first round of storage calls gives, beside the lease.
struct Taken {
    cached: Option<CachedThread>,
    /// Whether the day's budget allows a run. A retry is replayed even if it does not.
    reserved: Result<(), StoreError>,
}

impl Agent {
    /// Returns once the run's first entry is stored. Dropping the future or the stream stops nothing.
    pub async fn start(self: &Arc<Self>, request: Request) -> Result<Accepted, StartError> {
        self.check_model(request.posted.model.as_deref())?;
        let (sender, response) = oneshot::channel();
        let span = tracing::info_span!("run", thread = request.thread_id, run = request.posted.run_id);
        tokio::spawn(serve(self.clone(), request, Responder(sender)).instrument(span));
        response.await.unwrap_or(Err(StartError::Internal))
    }
}

async fn serve(agent: Arc<Agent>, request: Request, responder: Responder) {
    let began = Instant::now();
    // The process does not end before this run has.
    let _closing = agent.closing.subscribe();
    let Request { mut caller, user_name, thread_id, mut posted, time_left } = request;
    let key = ThreadKey::new(&caller.owner, &thread_id);
    caller.toolsets = posted.toolsets.clone();
    let (context, client_tools) = (std::mem::take(&mut posted.context), posted.tools.clone());
    let given = Arc::new(Given { caller, context, client_tools, began_ms: agent.store.now() });
    let input = RunInput { tools: agent.fetch_tools(&given), given, opens_with_blobs: false, time_left };
    let (leased, taken) = match take_thread(&agent, key, &user_name, &posted).await {
        Ok(taken) => taken,
        Err(StoreError::Busy(holder)) if holder.request == posted.request => {
            return responder.send(Ok(Accepted::Replay(holder.request)));
        }
        Err(error) => return responder.send(Err(error.into())),
    };
    run::holding(leased, async |leased| admit_and_run(leased, taken, posted, input, began, responder).await).await;
}

/// Takes the lease, reserves tokens and reads the tail of a cached thread, all at once.
async fn take_thread(
    agent: &Arc<Agent>,
    key: ThreadKey,
    user_name: &str,
    posted: &Posted,
) -> Result<(LeasedThread, Taken), StoreError> {
    let writer = id::mint("w");
    let title = posted.title();
    let claim = Claim {
        writer: &writer,
        run_id: &posted.run_id,
        request: &posted.request,
        title: &title,
        duration: agent.limits.lease,
    };
    let mut meter = agent.store.meter(&key, &writer, user_name, agent.limits.daily_tokens);
    let mut cached = agent.threads.take(&key);
    let known_turns = cached.iter().flat_map(|cached| cached.thread.recent_turns());
    let expected_tokens = EXPECTED_TOKENS + known_turns.map(|turn| turn.tokens(RESULT_CAP)).sum::<u64>();
    let read_tail = async {
        if let Some(CachedThread { epoch, thread }) = &mut cached {
            // A failure here only means that the tail is read again.
            let _ = agent.store.log(&key, epoch).catch_up(thread).await;
        }
    };
    let (acquired, reserved, ()) =
        tokio::join!(acquire(&agent.store, &key, &claim), meter.reserve(expected_tokens), read_tail);
    match acquired {
        Ok(Acquired { lease, before }) => {
            Ok((LeasedThread::new(agent.clone(), key, lease, before, meter), Taken { cached, reserved }))
        }
        Err(error) => {
            settle(&mut meter, &Spent::default()).await;
            Err(error)
        }
    }
}

/// A run that has been cancelled is about to let go, so Stop and then a new question is no conflict.
async fn acquire(store: &Store, key: &ThreadKey, claim: &Claim<'_>) -> Result<Acquired, StoreError> {
    let is_stopping = |error: &StoreError| matches!(error, StoreError::Busy(holder) if holder.is_stopping && holder.request != claim.request);
    let waits = ConstantBuilder::new().with_delay(Duration::from_millis(200)).with_max_times(15);
    (|| store.acquire(key, claim)).retry(waits).when(is_stopping).await
}

async fn admit_and_run(
    leased: LeasedThread,
    taken: Taken,
    mut posted: Posted,
    mut input: RunInput,
    began: Instant,
    responder: Responder,
) {
    let Taken { cached, reserved } = taken;
    let mut thread = match leased.open(cached, &posted).await {
        Ok(thread) => thread,
        Err(error) => {
            leased.abandon(&Spent::default()).await;
            return responder.send(Err(error.into()));
        }
    };
    let toolsets = admit::toolsets(&thread, &posted);
    if toolsets != posted.toolsets {
        let mut given = Given::clone(&input.given);
        given.caller.toolsets.clone_from(&toolsets);
        posted.toolsets = toolsets;
        input.given = Arc::new(given);
        input.tools = leased.agent.fetch_tools(&input.given);
    }
    let choice = leased.agent.model(posted.model.as_deref(), &thread);
    let settings = &choice.settings;
    let policy = Policy {
        writer: &leased.lease.writer,
        model: &settings.label(),
        model_name: settings.name.as_deref(),
        unsupported: settings.unsupported_types(),
        validate,
    };
    let admission = match reserved {
        Err(error) if !thread.knows(&posted.request) => Err(error.into()),
        _ => match files::read_all(&*leased.agent.compute, &leased.lease.log, &thread, &mut posted).await {
            Ok(()) => admit::admit(&mut thread, &mut posted, &policy).map_err(StartError::from),
            Err(failure) => Err(failure.into()),
        },
    };
    let without_a_run = match admission {
        Ok(Admission::Replay(request)) => Ok(Accepted::Replay(request)),
        Err(error) => Err(error),
        Ok(Admission::Run(opened)) => {
            // The model is called while the first entry is stored. The client hears nothing until it is.
            let projector = Projector::live(&leased.key.id, &thread, &opened.entry, opened.client, &mut posted);
            let (stream, live) = LiveStream::new(projector);
            input.opens_with_blobs = !opened.blobs.is_empty();
            let opening = Some(write_opening(&leased, thread.entries - 1, opened, responder, live));
            return run::perform(RunContext::new(leased, thread, stream, began, opening), input).await;
        }
    };
    leased.release_unused(&thread).await;
    leased.cache(thread);
    responder.send(without_a_run);
}

/// Stores the run's first entry as number `at`, with the approvals to remember, and then gives the client its stream.
fn write_opening(leased: &LeasedThread, at: u64, opened: Opened, responder: Responder, live: Live) -> Write {
    let Opened { entry, blobs, remember, titles, .. } = opened;
    let store = leased.agent.store.clone();
    let key = leased.key.clone();
    let lease = leased.lease.clone();
    let signal = leased.signal.clone();
    let write = async move {
        // If this fails, the request can be sent again as it is: nothing of it is in the log yet.
        let append = async {
            for (tool, scope) in &remember {
                store.remember(&key, tool, *scope).await?;
            }
            // What has been edited away must not stay in the title, which a share shows.
            if let Some((old, new)) = &titles {
                store.retitle(&key, old, new).await?;
            }
            lease.append(at, &entry, blobs).await
        };
        match append.await {
            Ok(view_calls) => {
                responder.send(Ok(Accepted::Live(live)));
                Ok(view_calls)
            }
            Err(error) => {
                signal.raise(StopReason::LeaseLost);
                Err(FailedWrite::Opening(FailedOpening { responder, error }))
            }
        }
    };
    tokio::spawn(write.in_current_span())
}

/// A schema that cannot be compiled accepts every answer, or the thread could never go on.
fn validate(schema: &Value, payload: &Value) -> Result<(), String> {
    let Ok(validator) = jsonschema::validator_for(schema) else { return Ok(()) };
    validator
        .validate(payload)
        .map_err(|error| text::clip(&format!("{error} (at {:?})", error.instance_path().as_str()), 300).into())
}
