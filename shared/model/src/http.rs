//! Calling a provider that streams JSON over HTTP.

use std::io;
use std::marker::PhantomData;
use std::pin::{Pin, pin};
use std::sync::OnceLock;
use std::time::{Duration, SystemTime};

use bytes::Bytes;
use futures::stream::BoxStream;
use futures::{Stream, StreamExt, TryStreamExt};
use reqwest::header::{CONTENT_TYPE, HeaderMap, HeaderName, HeaderValue, RETRY_AFTER};
use reqwest::{RequestBuilder, Response};
use tokio::io::AsyncReadExt;
use tokio_util::codec::{FramedRead, LinesCodec, LinesCodecError};
use tokio_util::io::StreamReader;
use waybill_conversation::prompt::Prompt;
use waybill_conversation::text;
use waybill_settings::ModelSettings;

use crate::wire::Body;
use crate::{FailureKind, Model, ModelError, Sink};

const MAX_ERROR_BYTES: usize = 16_000;
const MAX_UNSTREAMED_BYTES: u64 = 2_000_000;
/// No model writes this much in one reply.
const MAX_STREAM_BYTES: usize = 256 << 20;

/// How a stream said that it was over.
pub type End = Result<(), ModelError>;

/// The end of a reply for which the provider gave this `reason`.
pub fn ended(reason: &str, outcome: Result<(), FailureKind>) -> End {
    outcome.map_err(|kind| ModelError::new(kind, format!("the provider ended the reply: {reason}")))
}

/// One vendor's format. A value is the state of one stream.
pub trait Dialect: Default + Send {
    /// Whether the stream is lines of JSON, and not server-sent events.
    const LINES: bool = false;

    /// The path under the base URL, and the body.
    fn request(settings: &ModelSettings, prompt: &Prompt) -> (String, Body);

    fn authorize(request: RequestBuilder, settings: &ModelSettings) -> RequestBuilder {
        match settings.key() {
            Some(key) if settings.is_azure => request.bearer_auth(key).header("api-key", key),
            Some(key) => request.bearer_auth(key),
            None => request,
        }
    }

    /// When to try again, for a vendor that says so in the body of an error.
    fn retry_delay(_body: &str) -> Option<Duration> {
        None
    }

    /// Reads one event, and gives the reply's end if this is it.
    fn event(&mut self, data: &str, sink: Sink) -> Result<Option<End>, ModelError>;

    /// Whether the reply is whole if the stream says `[DONE]` with no end before it.
    fn is_ended_by_done(&self) -> bool {
        false
    }

    /// Passes on what has been kept until the reply's end.
    fn finish(&mut self, _sink: Sink) {}
}

pub fn parse<'a, T: serde::Deserialize<'a>>(data: &'a str) -> Result<T, ModelError> {
    serde_json::from_str(data)
        .map_err(|error| ModelError::new(FailureKind::Broken, format!("an event is not valid: {:?}", error.classify())))
}

pub struct Client<D> {
    http: reqwest::Client,
    settings: ModelSettings,
    /// Whether the provider takes the optional fields, once a request has shown it. Gateways refuse those that they
    /// do not know, and OpenAI shows no reasoning to organisations that it has not verified.
    takes_options: OnceLock<bool>,
    dialect: PhantomData<fn() -> D>,
}

impl<D: Dialect> Client<D> {
    pub fn new(settings: ModelSettings) -> reqwest::Result<Self> {
        let http = waybill_http::client().connect_timeout(Duration::from_secs(10)).read_timeout(settings.idle_timeout);
        Ok(Self { http: http.build()?, settings, takes_options: OnceLock::new(), dialect: PhantomData })
    }

    /// The URL and the body.
    fn request(&self, prompt: &Prompt<'_>, sends_options: bool) -> (String, Bytes) {
        let (path, body) = D::request(&ModelSettings { sends_options, ..self.settings.clone() }, prompt);
        let mut url = format!("{}{path}", self.settings.base_url.as_deref().unwrap_or_default());
        if let Some(query) = &self.settings.query {
            url.extend([if path.contains('?') { "&" } else { "?" }, &query.0]);
        }
        (url, body.finish().into())
    }

    /// A response that is a success, to the fullest form of the request that the provider takes.
    async fn open(&self, prompt: &Prompt<'_>) -> Result<Response, ModelError> {
        let known = self.takes_options.get().copied();
        let (url, body) = self.request(prompt, known.unwrap_or(true));
        let length = body.len();
        match self.send(&url, body).await {
            Ok(response) => {
                let _ = self.takes_options.set(true);
                Ok(response)
            }
            Err(error) if known.is_none() && error.kind == FailureKind::Rejected => {
                let (url, bare) = self.request(prompt, false);
                if bare.len() == length {
                    return Err(error);
                }
                let response = self.send(&url, bare).await?;
                tracing::warn!("the provider refuses a request's optional fields, so they are left out");
                let _ = self.takes_options.set(false);
                Ok(response)
            }
            Err(error) => Err(error),
        }
    }

    async fn send(&self, url: &str, body: Bytes) -> Result<Response, ModelError> {
        let added = self.settings.additions.headers.iter();
        let added =
            added.filter_map(|(name, value)| HeaderName::try_from(name).ok().zip(HeaderValue::try_from(&value.0).ok()));
        let request = D::authorize(self.http.post(url), &self.settings).header(CONTENT_TYPE, "application/json");
        let response = request.headers(added.collect()).body(body).send().await.map_err(|error| {
            let kind =
                if error.is_timeout() && !error.is_connect() { FailureKind::Stalled } else { FailureKind::Unavailable };
            let status = (!error.is_connect() && !error.is_timeout()).then_some(0);
            ModelError { status, ..ModelError::from_cause(kind, &error.without_url()) }
        })?;
        if response.status().is_success() { Ok(response) } else { Err(refusal::<D>(response).await) }
    }

    async fn stream(&self, prompt: &Prompt<'_>, sink: Sink<'_>) -> End {
        let mut events = events(self.open(prompt).await?, D::LINES).await;
        let mut dialect = D::default();
        let mut end = None;
        let mut bytes = 0;
        // Usage can follow the end, and a connection is reused only once it has been read out.
        while bytes < MAX_STREAM_BYTES
            && let Some(event) = events.next().await
        {
            match event {
                Ok(data) if text::is_blank(&data) => {}
                Ok(data) if data.trim() == "[DONE]" => end = end.or(dialect.is_ended_by_done().then_some(Ok(()))),
                Ok(data) => {
                    bytes += data.len();
                    match dialect.event(data.trim_start_matches('\u{feff}'), sink) {
                        Ok(ended) => end = end.or(ended),
                        Err(error) if end.is_some() && error.kind == FailureKind::Broken => break,
                        Err(error) => return Err(error),
                    }
                }
                Err(_) if end.is_some() => break,
                Err(error) => return Err(error),
            }
        }
        let end = end.ok_or_else(ModelError::cut)?;
        dialect.finish(sink);
        end
    }
}

#[async_trait::async_trait]
impl<D: Dialect> Model for Client<D> {
    async fn reply(&self, prompt: &Prompt<'_>, sink: Sink<'_>) -> End {
        self.stream(prompt, sink).await.map_err(|error| error.without_secrets(&self.settings))
    }
}

async fn events(response: Response, lines: bool) -> BoxStream<'static, Result<String, ModelError>> {
    let bytes = response.bytes_stream().map_err(|error| {
        let kind = if error.is_timeout() { io::ErrorKind::TimedOut } else { io::ErrorKind::Other };
        io::Error::new(kind, error.without_url())
    });
    let mut bytes = bytes.boxed().peekable();
    let is_object =
        matches!(Pin::new(&mut bytes).peek().await, Some(Ok(first)) if first.trim_ascii_start().starts_with(b"{"));
    if is_object && !lines {
        futures::stream::once(whole(bytes)).boxed()
    } else if lines {
        let broken = |error| match error {
            LinesCodecError::Io(error) => broken(&error),
            other => broken(&other),
        };
        FramedRead::new(StreamReader::new(bytes), LinesCodec::new()).map_err(broken).boxed()
    } else {
        let broken = |error| match error {
            sse_stream::Error::Body(error) => broken(&*error),
            other => broken(&other),
        };
        // Some servers close the stream without the blank line that ends its last event.
        let ending = futures::stream::iter([Ok(Bytes::from_static(b"\n\n"))]);
        let events = sse_stream::SseStream::from_bytes_stream(bytes.chain(ending));
        events.map_ok(|event| event.data.unwrap_or_default()).map_err(broken).boxed()
    }
}

/// The body of a server that does not stream, as one event.
async fn whole(bytes: impl Stream<Item = io::Result<Bytes>>) -> Result<String, ModelError> {
    let mut body = String::new();
    let reader = pin!(StreamReader::new(bytes));
    reader.take(MAX_UNSTREAMED_BYTES).read_to_string(&mut body).await.map_err(|error| broken(&error))?;
    Ok(body)
}

fn broken(error: &(dyn std::error::Error + 'static)) -> ModelError {
    let is_timeout = error.downcast_ref::<io::Error>().is_some_and(|error| error.kind() == io::ErrorKind::TimedOut);
    ModelError::from_cause(if is_timeout { FailureKind::Stalled } else { FailureKind::Broken }, error)
}

async fn refusal<D: Dialect>(mut response: Response) -> ModelError {
    let mut body = Vec::new();
    while body.len() < MAX_ERROR_BYTES
        && let Ok(Some(chunk)) = response.chunk().await
    {
        body.extend_from_slice(&chunk);
    }
    let body = String::from_utf8_lossy(&body);
    let retry_after = retry_after(response.headers()).or_else(|| D::retry_delay(&body));
    ModelError { retry_after, ..ModelError::classify(response.status().as_u16(), &body) }
}

fn retry_after(headers: &HeaderMap) -> Option<Duration> {
    let value = headers.get(RETRY_AFTER)?.to_str().ok()?.trim();
    match value.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok(),
        Err(_) => httpdate::parse_http_date(value).ok()?.duration_since(SystemTime::now()).ok(),
    }
}
