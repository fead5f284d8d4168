//! A table, held by its columns.

mod cell;
mod columns;
mod records;
mod stored;
mod times;

pub use cell::{Cell, is_iso_date};
pub use columns::{Cells, Column, Table, unique_names};
pub use stored::{Pieces, Sheet, decode, store_json, store_sheets};
pub use times::{is_calendar_name, is_clock, is_local_date, is_uneven_clock};
