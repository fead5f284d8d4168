//! The Rust tests, in one binary so that they link once. The black-box tests are beside this folder.

mod cases;
mod generate;
mod json;
mod layout;
mod properties;
mod simulation;
mod threads;
