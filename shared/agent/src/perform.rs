//! Making one call: to a tool's server, or to `inspect_state`.

use std::sync::Arc;

use indexmap::IndexMap;
use tokio::time::Instant;
use waybill_conversation::ask::Ask;
use waybill_conversation::capture::Output;
use waybill_conversation::handle::Values;
use waybill_conversation::inspect::Inspection;
use waybill_conversation::record::Receipt;
use waybill_conversation::step::{self, Invocation};
use waybill_conversation::{Call, CallResult, Version};
use waybill_mcp::{Called, Caller, Share};
use waybill_store::{Lease, StoreError};

use crate::Agent;

const SEARCH_TIME: std::time::Duration = std::time::Duration::from_secs(15);

/// What a call came to. Only an `Output` has still to be captured.
pub enum Done {
    Result(Box<CallResult>),
    Ask(Box<Ask>),
    Refused(String),
    Output { invocation: Box<Invocation>, received: IndexMap<String, Receipt>, output: Output, duration_ms: u64 },
}

pub async fn inspect(lease: &Lease, call: &Call, inspection: Inspection, share: Share) -> Result<Done, StoreError> {
    share.take(total_bytes(&inspection.versions)).await;
    let mut values = Values::new();
    lease.log.fetch(&inspection.versions, &mut values).await?;
    // A search of a large value must not hold up the lease or a cancel.
    let until = std::time::Instant::now() + SEARCH_TIME;
    let answer =
        tokio::task::spawn_blocking(move || inspection.answer(&values, &|| std::time::Instant::now() > until)).await;
    Ok(Done::Result(Box::new(step::inspected(call, answer.map_err(|panic| StoreError::Unavailable(panic.into()))?))))
}

pub async fn invoke(
    agent: &Agent,
    lease: &Lease,
    caller: &Caller,
    call: &Call,
    mut invocation: Box<Invocation>,
    share: Share,
) -> Result<Done, StoreError> {
    let versions = match invocation.bound.versions(agent.limits.result_bytes) {
        Ok(versions) => versions,
        Err(cause) => return Ok(Done::Refused(cause)),
    };
    // The values are held twice: as the arguments, and in the request.
    let bytes = total_bytes(&versions);
    share.take(2 * bytes).await;
    let mut values = Values::new();
    lease.log.fetch(&versions, &mut values).await?;
    let filled = match invocation.bound.fill(&values, agent.limits.result_bytes) {
        Ok(filled) => filled,
        Err(cause) => return Ok(Done::Refused(cause)),
    };
    drop(values);
    share.give_back(2 * bytes.saturating_sub(filled.arguments.get().len()));
    if invocation.needs_approval {
        return Ok(Done::Ask(Box::new(Ask::approval(call, &invocation.bound, &filled))));
    }
    lease.check()?;
    let (began, inputs) = (Instant::now(), std::mem::take(&mut invocation.inputs));
    Ok(match agent.toolsets.call(caller, invocation.bound.tool(), filled.arguments, inputs, share).await {
        Called::NeedsInput(wanted) => {
            Done::Ask(Box::new(Ask::elicitation(call, &invocation.bound, invocation.edited, wanted)))
        }
        Called::Done(output) => Done::Output {
            invocation,
            received: filled.received,
            output,
            duration_ms: began.elapsed().as_millis() as u64,
        },
    })
}

fn total_bytes(versions: &[Arc<Version>]) -> usize {
    versions.iter().map(|version| version.bytes).sum()
}
