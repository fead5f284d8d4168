//! How rmcp's messages reach a server: over HTTP, or by invoking a Lambda function.
//!
//! A call's arguments and result go around rmcp as text, in an `Exchange`. rmcp would parse each into
//! several trees, which for a large value is more memory than a function has.

use std::borrow::Cow;
use std::collections::HashMap;
use std::io;
use std::sync::{Arc, Mutex, PoisonError};

use bytestring::ByteString;
use futures::stream::BoxStream;
use futures::{StreamExt, TryStreamExt};
use http::header::{ACCEPT, CONTENT_TYPE};
use http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use rmcp::model::{ClientJsonRpcMessage, ErrorData, GetExtensions, ServerJsonRpcMessage};
use rmcp::transport::streamable_http_client::{
    HttpStatusError, SseError, StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse as Reply,
};
use serde_json::json;
use sse_stream::{Sse, SseStream};
use tokio::sync::Notify;
use waybill_conversation::json::{MAX_TREE_VALUES, raw, well_formed};
use waybill_conversation::{Json, text};

use crate::function::{INVOKE_BYTES, invoke};
use crate::{McpError, Share};

type Error = StreamableHttpError<reqwest::Error>;
type Headers = HashMap<HeaderName, HeaderValue>;

const SESSION: &str = "mcp-session-id";

/// The text of one call.
#[derive(Debug)]
pub(crate) struct Exchange {
    pub arguments: Json,
    pub share: Share,
    pub result: Mutex<Option<Result<Json, McpError>>>,
    /// Signalled on a failure that rmcp would only retry.
    pub failed: Notify,
}

impl Exchange {
    fn settle(&self, result: Result<Json, McpError>) {
        let failed = result.is_err();
        *self.result.lock().unwrap_or_else(PoisonError::into_inner) = Some(result);
        if failed {
            self.failed.notify_one();
        }
    }

    /// Keeps the result in `message`, if it is one, and gives the message with an empty one in its place.
    fn lift(&self, message: String) -> String {
        let message = match well_formed(message.as_bytes()) {
            Cow::Owned(repaired) => String::from_utf8_lossy(&repaired).into_owned(),
            Cow::Borrowed(_) => message,
        };
        let message = ByteString::from(message);
        let Ok(json) = Json::parse(message.clone()) else { return text::head(&message, 100).into() };
        match json.pick(["id", "result"]) {
            [Some(id), Some(result)] => {
                self.settle(Ok(result));
                let id = text::head(id.get(), 1000);
                format!(r#"{{"jsonrpc":"2.0","id":{id},"result":{{"resultType":"complete","content":[]}}}}"#)
            }
            _ if json.fits_a_tree() => message.into(),
            _ => {
                let summary = format!("it sent an error or a notice of more than {MAX_TREE_VALUES} JSON values");
                self.settle(Err(McpError::new(summary, "the message is too large")));
                String::new()
            }
        }
    }
}

fn for_rmcp(exchange: &Option<Arc<Exchange>>, message: String) -> String {
    match exchange {
        Some(exchange) => exchange.lift(message),
        None => message,
    }
}

#[derive(Clone)]
pub(crate) enum Route {
    Http(reqwest::Client),
    Function(aws_sdk_lambda::Client, String),
}

#[derive(Clone)]
pub(crate) struct Transport {
    pub route: Route,
    pub max_bytes: usize,
}

impl Transport {
    async fn send(
        &self,
        uri: &str,
        headers: HeaderMap,
        body: String,
        share: &Share,
    ) -> Result<reqwest::Response, Error> {
        match &self.route {
            Route::Http(client) => {
                Ok(client.post(uri).headers(headers).body(body).send().await.map_err(reqwest::Error::without_url)?)
            }
            Route::Function(client, name) => {
                // A function's answer comes whole, so room for it is taken first. A low limit makes a small room.
                let reserved = INVOKE_BYTES.min(self.max_bytes / 5);
                share.take(reserved).await;
                let response = invoke(client, name, &headers, body).await.map_err(io::Error::other)?;
                share.give_back(reserved.saturating_sub(response.content_length().unwrap_or(0) as usize));
                Ok(response)
            }
        }
    }

    /// The body, which fails as soon as it passes the limit, and is read only as there is room for it.
    fn bounded(
        &self,
        mut response: reqwest::Response,
        exchange: Option<Arc<Exchange>>,
    ) -> BoxStream<'static, io::Result<bytes::Bytes>> {
        let (max_bytes, streams, mut total) = (self.max_bytes, matches!(self.route, Route::Http(_)), 0);
        let announced = response.content_length().is_some_and(|length| length > max_bytes as u64);
        let chunks = async_stream::try_stream! {
            while let Some(chunk) = response.chunk().await.map_err(|error| io::Error::other(error.without_url()))? {
                total += chunk.len();
                if announced || total > max_bytes {
                    exchange.iter().for_each(|exchange| exchange.settle(Err(McpError::too_large(max_bytes))));
                    Err(io::Error::other(McpError::too_large(max_bytes)))?;
                }
                if streams && let Some(exchange) = &exchange {
                    exchange.share.take(chunk.len()).await;
                }
                yield chunk;
            }
        };
        chunks.boxed()
    }
}

/// `message` as text, with the exchange's arguments in it.
fn encode(message: &ClientJsonRpcMessage, exchange: Option<&Exchange>) -> String {
    let mut plain = json!(message);
    let Some(exchange) = exchange else { return plain.to_string() };
    // One allocation, however large the arguments are.
    let mark = raw(&waybill_conversation::id::mint("arguments"));
    plain["params"]["arguments"] = json!(mark);
    let text = plain.to_string();
    let (before, after) = text.split_once(mark.get()).unwrap_or((&text, ""));
    [before, exchange.arguments.get(), after].concat()
}

impl StreamableHttpClient for Transport {
    type Error = reqwest::Error;

    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        _auth: Option<String>,
        headers: Headers,
    ) -> Result<Reply, Error> {
        let (id, exchange) = match &message {
            ClientJsonRpcMessage::Request(request) => {
                (Some(request.id.clone()), request.request.extensions().get::<Arc<Exchange>>().cloned())
            }
            _ => (None, None),
        };
        let mut headers: HeaderMap = headers.into_iter().collect();
        headers.insert(ACCEPT, HeaderValue::from_static("application/json, text/event-stream"));
        headers.insert(CONTENT_TYPE, HeaderValue::from_static("application/json"));
        headers.extend(
            session.as_deref().and_then(|id| id.try_into().ok()).map(|id| (HeaderName::from_static(SESSION), id)),
        );
        let share = exchange.as_ref().map(|exchange| exchange.share.clone()).unwrap_or_default();
        let response = self.send(&uri, headers, encode(&message, exchange.as_deref()), &share).await?;

        let status = response.status();
        let header = |name| response.headers().get(name).and_then(|value| value.to_str().ok()).map(str::to_owned);
        let (new_session, is_stream) =
            (header(SESSION), header(CONTENT_TYPE.as_str()).is_some_and(|kind| kind.contains("event-stream")));
        match status.as_u16() {
            404 if session.is_some() => return Err(Error::SessionExpired),
            200..300 if id.is_none() || status == StatusCode::ACCEPTED => return Ok(Reply::Accepted),
            200..300 if is_stream => {
                let events = SseStream::from_bytes_stream(self.bounded(response, exchange.clone()))
                    .map_ok(move |event| Sse { data: event.data.map(|data| for_rmcp(&exchange, data)), ..event });
                return Ok(Reply::Sse(events.boxed(), new_session));
            }
            200..300 | 400 | 402 | 404..429 | 500 if id.is_some() => {}
            other => return Err(HttpStatusError::new(other, None).into()),
        }
        let mut body =
            Vec::with_capacity(response.content_length().map_or(0, |length| self.max_bytes.min(length as usize)));
        let mut chunks = self.bounded(response, exchange.clone());
        while let Some(chunk) = chunks.try_next().await? {
            body.extend_from_slice(chunk.as_ref());
        }
        let body = String::from_utf8(body).map_err(io::Error::other)?;
        if status.is_success() {
            return Ok(Reply::Json(serde_json::from_str(&for_rmcp(&exchange, body))?, new_session));
        }
        // Servers from before the 2026 revision refuse `server/discover` in many ways. As an error
        // under the request's own id, any of them makes rmcp fall back to `initialize`.
        let error = match Json::parse(body).and_then(|body| body.read()) {
            Ok(ServerJsonRpcMessage::Error(refusal)) => refusal.error,
            _ => ErrorData::invalid_request(format!("HTTP {status}"), None),
        };
        // Servers that follow the TypeScript SDK's example answer 400 to a session that they have forgotten.
        if session.is_some() && status == StatusCode::BAD_REQUEST && error.message.to_lowercase().contains("session") {
            return Err(Error::SessionExpired);
        }
        Ok(Reply::Json(ServerJsonRpcMessage::error(error, id), None))
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<(), Error> {
        match &self.route {
            Route::Http(client) => client.delete_session(uri, session, auth, headers).await,
            Route::Function(..) => Ok(()),
        }
    }

    /// Only resumes a reply that broke off. A function cannot listen between its invocations.
    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        auth: Option<String>,
        headers: Headers,
    ) -> Result<BoxStream<'static, Result<Sse, SseError>>, Error> {
        match &self.route {
            Route::Http(client) if last_event.is_some() => {
                client.get_stream_with_max_sse_event_size(uri, session, last_event, auth, headers, self.max_bytes).await
            }
            _ => Err(Error::ServerDoesNotSupportSse),
        }
    }
}
