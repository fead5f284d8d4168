//! Which of a caller's headers go to which server.

use std::collections::BTreeMap;

use http::HeaderMap;
use waybill_conversation::{Json, secret};
use waybill_settings::{Address, Secret, Server};

pub(crate) type Headers = BTreeMap<String, Secret>;

/// Whose run this is.
#[derive(Clone, Default)]
pub struct Caller {
    pub owner: String,
    pub headers: HeaderMap,
}

/// Whether a toolset may ask for this header on its own word. Whatever identifies the user to Waybill,
/// or is added by the browser or the platform, needs the operator's grant.
pub(crate) fn may_declare(name: &str) -> bool {
    const NAMES: &[&str] =
        &["host", "origin", "referer", "via", "forwarded", "connection", "accept", "user-agent", "te", "upgrade"];
    const PREFIXES: &[&str] = &[
        "accept-",
        "cloudfront-",
        "content-",
        "mcp-",
        "proxy-",
        "sec-",
        "transfer-",
        "x-amz",
        "x-forwarded-",
        "x-waybill-",
    ];
    let reserved = name.contains("authorization")
        || name.contains("cookie")
        || NAMES.contains(&name)
        || PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    http::HeaderName::try_from(name).is_ok() && !reserved
}

/// The operator's headers for `server`, and over them the caller's own for the names in `wanted`.
pub(crate) fn headers<'a>(server: &Server, wanted: impl IntoIterator<Item = &'a String>, caller: &Caller) -> Headers {
    let fixed = server.headers.iter().map(|(name, value)| (name.to_ascii_lowercase(), value.clone()));
    let own = wanted.into_iter().filter_map(|name| {
        let value = caller.headers.get(name)?.to_str().ok().filter(|value| !value.is_empty())?;
        Some((name.clone(), Secret(value.into())))
    });
    fixed.chain(own).collect()
}

/// The values that a server was given and must not be able to repeat to the model or the log.
pub(crate) fn secrets<'a>(server: &'a Server, headers: &'a Headers) -> Vec<&'a str> {
    // Fixed headers and variables also carry versions, folders and the like, which results may well mention.
    let sensitive =
        |name: &str| secret::is_secret(name) || name.to_lowercase().ends_with("key") || name.contains("auth");
    let fixed = |name: &str| server.headers.keys().any(|own| own.eq_ignore_ascii_case(name));
    let mut values: Vec<_> =
        headers.iter().filter(|(name, _)| sensitive(name) || !fixed(name)).map(|(_, value)| value).collect();
    if let Address::Command(program) = &server.address {
        values.extend(program.env.iter().filter(|(name, _)| sensitive(name)).map(|(_, value)| value));
    }
    let bare = |value: &'a Secret| {
        ["Bearer ", "Basic "].iter().find_map(|scheme| value.0.strip_prefix(scheme)).unwrap_or(&value.0)
    };
    values.into_iter().map(bare).collect()
}

pub(crate) fn hide(result: Json, server: &Server, headers: &Headers) -> Json {
    let secrets = secrets(server, headers);
    let result = if secrets.is_empty() { result } else { result.compact() };
    let Some(hidden) = secret::hide_in_json(&result, secrets) else { return result };
    hidden.unwrap_or_else(|_| {
        let text = "The result was withheld, because it repeats a credential.";
        Json::of(&serde_json::json!({"isError": true, "content": [{"type": "text", "text": text}]}))
    })
}
