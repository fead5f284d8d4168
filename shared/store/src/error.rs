//! What can go wrong in storage, and what the user is told of it.

use waybill_conversation::Failure;
use waybill_conversation::log::FORMAT;

type Cause = Box<dyn std::error::Error + Send + Sync>;

pub type Result<T> = std::result::Result<T, StoreError>;

/// The text of each is fit to show. A cause goes to the log only.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("There is no such thread.")]
    NotFound,
    #[error("Another run holds this thread. Wait for it, attach to it or cancel it.")]
    Busy(Holder),
    #[error("This thread is being deleted. Delete it again to finish.")]
    Deleting,
    /// Another writer has taken the thread.
    #[error("The run was interrupted before it finished. What it had stored is kept.")]
    Fenced,
    #[error("You have used your token budget for today. It renews at midnight UTC.")]
    OverBudget,
    #[error(
        "A newer version of Waybill has written to this thread, in storage format {0}. This one reads up to \
         format {FORMAT}, so it has to be upgraded."
    )]
    NewerFormat(u64),
    #[error("A stored part of this thread is damaged or missing. The server's log tells the operator which.")]
    Corrupt(#[source] Cause),
    #[error("Storage is not available. Try again shortly.")]
    Unavailable(#[source] Cause),
}

/// The run that holds a thread.
#[derive(Debug, Default)]
pub struct Holder {
    /// The hash of its request.
    pub request: String,
    /// It is about to let go, as one does that has been asked to stop.
    pub is_stopping: bool,
}

impl StoreError {
    pub(crate) fn unavailable(cause: impl Into<Cause>) -> Self {
        Self::Unavailable(cause.into())
    }

    pub(crate) fn corrupt(cause: impl Into<Cause>) -> Self {
        Self::Corrupt(cause.into())
    }

    /// Logs the cause, if it is the operator's business, and gives what the client is told.
    pub fn report(&self) -> Failure {
        if matches!(self, Self::NewerFormat(_) | Self::Corrupt(_) | Self::Unavailable(_)) {
            tracing::error!(error = ?self, "storage failed");
        }
        let code = match self {
            Self::NotFound => "not_found",
            Self::Busy(_) | Self::Deleting => "thread_busy",
            Self::Fenced => return Failure::interrupted(),
            Self::OverBudget => "budget_exceeded",
            Self::NewerFormat(_) => "storage_format",
            Self::Corrupt(_) => "storage_corrupt",
            Self::Unavailable(_) => "storage_unavailable",
        };
        Failure::new(code, self.to_string())
    }
}

/// Reads stored JSON. serde's own error could quote the user's data into the log.
pub(crate) fn decode<T: serde::de::DeserializeOwned>(what: &str, text: &str) -> Result<T> {
    serde_json::from_str(text).map_err(|error| {
        StoreError::corrupt(format!("{what}: {:?} error at column {}", error.classify(), error.column()))
    })
}
