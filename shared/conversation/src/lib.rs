//! The pure core: a thread's log, and everything that is derived from it.
//!
//! Nothing here does I/O or reads a clock, and the crate depends on no other part of Waybill.

pub mod admit;
pub mod ask;
pub mod attachment;
pub mod capture;
pub mod compact;
pub mod handle;
pub mod id;
pub mod inspect;
pub mod json;
pub mod path;
pub mod posted;
pub mod prompt;
pub mod record;
pub mod reply;
pub mod schema;
pub mod secret;
mod size;
pub mod state;
pub mod step;
mod table;
pub mod text;
pub mod thread;
pub mod tool;

pub use json::Json;
pub use record::{CallResult, Failure, Outcome, Record, Status};
pub use reply::{Call, Delta, Reply, Usage};
pub use state::{Blob, Stored, Version};
pub use thread::Thread;
pub use tool::{Tool, Tools};
