//! The HTTP client with which Waybill calls AWS, providers and MCP servers.

mod sdk;
mod trust;

use reqwest::header::{ACCEPT_ENCODING, HeaderMap, HeaderValue};
use reqwest::redirect::{Action, Attempt, Policy};

pub use sdk::for_sdk;

const MAX_REDIRECTS: usize = 5;

pub fn client() -> reqwest::ClientBuilder {
    // A proxy that compresses a stream holds its events back. One that does so unasked is still understood.
    let headers = HeaderMap::from_iter([(ACCEPT_ENCODING, HeaderValue::from_static("identity"))]);
    reqwest::Client::builder()
        .user_agent(concat!("waybill/", env!("CARGO_PKG_VERSION")))
        .default_headers(headers)
        .redirect(Policy::custom(within_origin))
        .tls_backend_preconfigured(trust::TLS.clone())
}

/// Credentials must not follow a redirect to another origin, and a POST must stay one.
fn within_origin(attempt: Attempt) -> Action {
    let same_origin = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
    if same_origin && attempt.previous().len() <= MAX_REDIRECTS && matches!(attempt.status().as_u16(), 307 | 308) {
        attempt.follow()
    } else {
        attempt.stop()
    }
}
