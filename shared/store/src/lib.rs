//! Storage on one DynamoDB table and one S3 bucket, through the AWS SDK only.
//!
//! It knows what a log entry is, but nothing of models, tools or the wire. `docs/architecture.md`
//! lists the items and gives the reasons.

mod approvals;
mod aside;
mod batch;
mod budget;
mod catalog;
mod clients;
mod delete;
mod earlier;
mod ending;
mod erasure;
mod error;
mod grants;
mod head;
mod item;
mod journal;
mod key;
mod lease;
mod log;
mod lookup;
mod marks;
mod objects;
mod reader;
mod resume;
mod sealed;
mod search;
mod share;
mod spend;
mod staging;
mod values;
mod vault;

pub use budget::Meter;
pub use clients::Store;
pub use erasure::Removed;
pub use error::{Holder, Result, StoreError};
pub use grants::{GrantSlot, StoredGrant};
pub use head::{Head, Listed, Page};
pub use item::{ACTIVE, EXPIRES, LISTED, PK, RECENT, SK};
pub use journal::Journal;
pub use key::ThreadKey;
pub use lease::{Acquired, Beat, Claim, Lease};
pub use log::Log;
pub use objects::{STAGED, empty_folder, s3_failure};
pub use reader::{Progress, Reader};
pub use sealed::Sealed;
pub use search::{Findings, Found};
pub use share::Share;
pub use spend::{DAY_SECONDS, Day, SPEND_DAYS, Spent};
pub use staging::STAGED_AGE;
pub use vault::{KeySource, Vault};
