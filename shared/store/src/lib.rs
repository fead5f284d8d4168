//! Storage on one DynamoDB table and one S3 bucket, through the AWS SDK only.
//!
//! It knows what a log entry is, but nothing of models, tools or the wire. `docs/architecture.md`
//! lists the items and gives the reasons.

mod budget;
mod catalog;
mod delete;
mod head;
mod item;
mod journal;
mod lease;
mod log;
mod lookup;
mod objects;
mod reader;

use std::sync::{Arc, OnceLock};
use std::time::{Duration, UNIX_EPOCH};

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use aws_config::timeout::TimeoutConfig;
use aws_smithy_async::time::SharedTimeSource;
use waybill_conversation::id;

pub use budget::{Meter, OVER_BUDGET};
pub use head::{Head, Listed, Page};
pub use item::{ACTIVE, EXPIRES, LISTED, PK, RECENT, SK};
pub use journal::Journal;
pub use lease::{Acquired, Beat, Claim, Lease};
pub use log::Log;
pub use objects::{empty_folder, s3_failure};
pub use reader::{Progress, Reader};

#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    #[error("no such thread")]
    NotFound,
    #[error("another run holds this thread")]
    Busy(Box<Head>),
    #[error("another writer has taken this thread")]
    Fenced,
    #[error("the daily token budget is spent")]
    OverBudget,
    #[error("storage is unavailable")]
    Unavailable(#[source] Box<dyn std::error::Error + Send + Sync>),
}

impl StoreError {
    fn unavailable(cause: impl Into<Box<dyn std::error::Error + Send + Sync>>) -> Self {
        Self::Unavailable(cause.into())
    }
}

pub type Result<T> = std::result::Result<T, StoreError>;

/// A thread's place in storage. Hashes keep ids and user names out of keys, and keys short.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ThreadKey {
    pub id: String,
    owner: String,
    hash: String,
}

impl ThreadKey {
    pub fn new(owner: &str, id: &str) -> Self {
        Self { id: id.into(), owner: owner_partition(owner), hash: id::digest([owner, id]) }
    }
}

fn owner_partition(owner: &str) -> String {
    format!("owner#{}", id::digest([owner]))
}

#[derive(Debug, Clone)]
pub struct Store(Arc<Clients>);

#[derive(Debug)]
struct Clients {
    config: SdkConfig,
    db: aws_sdk_dynamodb::Client,
    /// Most turns never touch the bucket.
    s3: OnceLock<aws_sdk_s3::Client>,
    table: String,
    bucket: String,
    clock: SharedTimeSource,
}

impl Store {
    pub fn new(config: &SdkConfig, table: &str, bucket: &str) -> Self {
        // Every write is safe to repeat, so the SDK may retry freely.
        let retry = RetryConfig::standard().with_max_attempts(6).with_initial_backoff(Duration::from_millis(50));
        let config = config.to_builder().retry_config(retry).timeout_config(attempt_timeout(60)).build();
        let db = aws_sdk_dynamodb::config::Builder::from(&config).timeout_config(attempt_timeout(3)).build();
        Self(Arc::new(Clients {
            clock: config.time_source().unwrap_or_default(),
            config,
            db: aws_sdk_dynamodb::Client::from_conf(db),
            s3: OnceLock::new(),
            table: table.into(),
            bucket: bucket.into(),
        }))
    }

    /// Milliseconds since 1970.
    pub fn now(&self) -> u64 {
        millis(self.0.clock.now().duration_since(UNIX_EPOCH).unwrap_or_default())
    }

    /// Succeeds if the table answers.
    pub async fn ping(&self) -> Result<()> {
        self.get("health", "health").await.map(drop)
    }
}

fn attempt_timeout(seconds: u64) -> TimeoutConfig {
    let builder = TimeoutConfig::builder().connect_timeout(Duration::from_secs(2));
    builder.operation_attempt_timeout(Duration::from_secs(seconds)).build()
}

fn millis(duration: Duration) -> u64 {
    u64::try_from(duration.as_millis()).unwrap_or(u64::MAX)
}
