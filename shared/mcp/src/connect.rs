//! rmcp sessions. There is one for each server and set of headers, so two users' credentials never share one.

use std::num::NonZeroUsize;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use aws_config::SdkConfig;
use aws_config::retry::RetryConfig;
use lru::LruCache;
use rmcp::model::{
    CallToolRequest, CallToolRequestParams, CancelledNotificationParam, ClientConfig, ClientRequest,
    ElicitRequestParams, ElicitResult, GetExtensions, ProtocolVersion, ReadResourceRequestParams, RequestId,
};
use rmcp::service::{
    ClientInitializeError, ClientLifecycleMode, ClientServiceExt, PeerRequestOptions, RequestContext, RunningService,
};
use rmcp::transport::StreamableHttpClientTransport;
use rmcp::transport::streamable_http_client::StreamableHttpClientTransportConfig;
use rmcp::{ClientHandler, ErrorData, Peer, RoleClient, ServiceError};
use serde_json::{Value, json};
use tokio::sync::{Notify, OnceCell};
use waybill_conversation::ask::Inputs;
use waybill_conversation::{Json, Tool, id};
use waybill_settings::{Address, Server};

use crate::credentials::{self, Headers};
use crate::failure::BROKEN;
use crate::programs::Programs;
use crate::transport::{Exchange, Route, Transport};
use crate::{McpError, Share};

const MAX_SESSIONS: NonZeroUsize = NonZeroUsize::new(256).unwrap();
/// rmcp sees an argument only if it is small enough to become a header.
const HEADER_ARGUMENT_BYTES: usize = 4096;

type Service = RunningService<RoleClient, Client>;

struct Session {
    service: Service,
    listed: OnceCell<()>,
}

pub(crate) struct Connections {
    aws: SdkConfig,
    max_bytes: usize,
    programs: Programs,
    /// Each is built when first needed, which keeps it out of a cold start.
    http: OnceLock<Result<reqwest::Client, McpError>>,
    lambda: OnceLock<aws_sdk_lambda::Client>,
    sessions: Mutex<LruCache<String, Arc<OnceCell<Arc<Session>>>>>,
}

impl Connections {
    pub fn new(aws: &SdkConfig, max_bytes: usize) -> Self {
        let sessions = Mutex::new(LruCache::new(MAX_SESSIONS));
        Self {
            aws: aws.clone(),
            max_bytes,
            programs: Programs::new(),
            http: OnceLock::new(),
            lambda: OnceLock::new(),
            sessions,
        }
    }

    pub fn http(&self) -> Result<reqwest::Client, McpError> {
        // Credentials must not follow a redirect to another origin.
        let redirects = reqwest::redirect::Policy::custom(|attempt| {
            let same_origin = attempt.previous().first().is_some_and(|first| first.origin() == attempt.url().origin());
            if same_origin && attempt.previous().len() <= 5 && matches!(attempt.status().as_u16(), 307 | 308) {
                attempt.follow()
            } else {
                attempt.stop()
            }
        });
        // On a shared connection, a result that waits for room would hold up the others.
        let builder =
            reqwest::Client::builder().http1_only().redirect(redirects).connect_timeout(Duration::from_secs(5));
        // Servers commonly close an idle connection after 5 s, and a call that meets the close cannot be sent again.
        let build = || {
            builder
                .pool_idle_timeout(Duration::from_secs(4))
                .build()
                .map_err(|error| McpError::new("it cannot be reached", error))
        };
        self.http.get_or_init(build).clone()
    }

    pub async fn close(&self) {
        let sessions: Vec<_> = std::iter::from_fn(|| self.lock().pop_lru()).collect();
        let sessions =
            sessions.into_iter().filter_map(|(_, cell)| Arc::into_inner(Arc::into_inner(cell)?.into_inner()?));
        let ending = futures::future::join_all(sessions.map(|session| session.service.cancel()));
        let _ = tokio::time::timeout(Duration::from_secs(1), ending).await;
        self.programs.stop().await;
    }

    fn lock(&self) -> std::sync::MutexGuard<'_, LruCache<String, Arc<OnceCell<Arc<Session>>>>> {
        self.sessions.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn key(server: &Server, headers: &Headers) -> String {
        let address = format!("{:?}", server.address);
        id::digest(
            [&server.name, &address].into_iter().chain(headers.iter().flat_map(|(name, value)| [name, &value.0])),
        )
    }

    async fn session(&self, server: &Server, headers: &Headers) -> Result<Arc<Session>, McpError> {
        let key = Self::key(server, headers);
        let cell = {
            let mut sessions = self.lock();
            let cell = sessions.get_or_insert_mut(key, Arc::default);
            if cell.get().is_some_and(|session| session.service.is_closed() || session.service.is_transport_closed()) {
                *cell = Arc::default();
            }
            cell.clone()
        };
        let open =
            || async { Ok(Arc::new(Session { service: self.open(server, headers).await?, listed: OnceCell::new() })) };
        cell.get_or_try_init(open).await.cloned()
    }

    async fn open(&self, server: &Server, headers: &Headers) -> Result<Service, McpError> {
        let auto =
            ClientLifecycleMode::Auto { preferred_versions: vec![ProtocolVersion::V_2026_07_28], legacy_version: None };
        let is_local = matches!(server.address, Address::Command(_));
        // Older servers meet `server/discover` in more ways than rmcp falls back from, and some exit.
        let opened =
            match self.shake_hands(server, headers, auto).await? {
                Err(
                    ClientInitializeError::TransportError { .. } | ClientInitializeError::LegacyFallbackFailed { .. },
                ) if is_local => None,
                Err(
                    error @ (ClientInitializeError::TransportError { .. }
                    | ClientInitializeError::LegacyFallbackFailed { .. }),
                ) => Some(Err(error)),
                other => other.ok().map(Ok),
            };
        let opened = match opened {
            Some(opened) => opened,
            None => self.shake_hands(server, headers, ClientLifecycleMode::Initialize).await?,
        };
        opened.map_err(|error| match McpError::of_handshake(&error, &credentials::secrets(server, headers)) {
            error if is_local && error.summary == BROKEN => {
                McpError::new("its program ended before it answered", error.cause)
            }
            error => error,
        })
    }

    async fn shake_hands(
        &self,
        server: &Server,
        headers: &Headers,
        mode: ClientLifecycleMode,
    ) -> Result<Result<Service, ClientInitializeError>, McpError> {
        let (route, uri) = match &server.address {
            Address::Url(url) => (Route::Http(self.http()?), url.as_str()),
            Address::Function(name) => {
                // A retry could run a tool twice.
                let build = || {
                    aws_sdk_lambda::Client::new(&self.aws.to_builder().retry_config(RetryConfig::disabled()).build())
                };
                (Route::Function(self.lambda.get_or_init(build).clone(), name.clone()), "http://localhost/mcp")
            }
            Address::Command(program) => {
                return Ok(Client
                    .serve_with_lifecycle(self.programs.start(&server.name, program, self.max_bytes)?, mode)
                    .await);
            }
        };
        let custom = headers.iter().filter_map(|(name, value)| name.try_into().ok().zip((&value.0).try_into().ok()));
        let settings = StreamableHttpClientTransportConfig::with_uri(uri).custom_headers(custom.collect());
        let settings = settings.max_sse_event_size(self.max_bytes).max_concurrent_requests(1024);
        let transport =
            StreamableHttpClientTransport::with_client(Transport { route, max_bytes: self.max_bytes }, settings);
        Ok(Client.serve_with_lifecycle(transport, mode).await)
    }

    /// Every page of the tool list.
    pub async fn list(&self, server: &Server, headers: &Headers) -> Result<Vec<Value>, McpError> {
        let key = Self::key(server, headers);
        let had_session = self.lock().peek(&key).is_some_and(|cell| cell.initialized());
        match self.list_once(server, headers).await {
            // Another server may stand at the address by now, and speak another revision.
            Err(_) if had_session => {
                self.lock().pop(&key);
                self.list_once(server, headers).await
            }
            listed => listed,
        }
    }

    async fn list_once(&self, server: &Server, headers: &Headers) -> Result<Vec<Value>, McpError> {
        let session = self.session(server, headers).await?;
        if session
            .service
            .peer_info()
            .is_some_and(|info| info.capabilities.tools.is_none() && info.capabilities.resources.is_some())
        {
            return Ok(Vec::new());
        }
        session.service.clear_response_cache().await;
        let tools = session
            .service
            .list_all_tools()
            .await
            .map_err(|error| McpError::of_service(error, &credentials::secrets(server, headers)))?;
        let _ = session.listed.set(());
        Ok(tools.iter().map(|tool| json!({
            "name": tool.name, "title": tool.title, "description": tool.description, "inputSchema": tool.input_schema,
            "annotations": tool.annotations, "_meta": tool.meta,
        })).collect())
    }

    pub async fn read(&self, server: &Server, headers: &Headers, uri: &str) -> Result<Value, McpError> {
        let session = self.session(server, headers).await?;
        let read = session.service.read_resource(ReadResourceRequestParams::new(uri)).await;
        Ok(json!(
            read.map_err(|error| McpError::of_service(error, &credentials::secrets(server, headers)))?.contents.first()
        ))
    }

    pub async fn call(
        &self,
        server: &Server,
        headers: &Headers,
        tool: &Tool,
        arguments: Json,
        inputs: Inputs,
        share: Share,
    ) -> Result<Json, McpError> {
        let session = self.session(server, headers).await?;
        // rmcp learns from the tool list which arguments to repeat as headers.
        if tool.schema.get().contains("\"x-mcp-header\"") && !session.listed.initialized() {
            self.list(server, headers).await?;
        }
        let is_local = matches!(server.address, Address::Command { .. });
        let parsed = arguments.fields().filter(|(_, value)| is_local || value.get().len() <= HEADER_ARGUMENT_BYTES);
        let parsed = parsed
            .map(|(name, value)| Ok((name.into_owned(), serde_json::from_str(value.get())?)))
            .collect::<serde_json::Result<_>>();
        let mut params = CallToolRequestParams::new(tool.name.clone());
        params.arguments = Some(parsed.map_err(|error| McpError::new("its arguments are nested too deeply", error))?);
        params.input_responses = (!inputs.responses.is_empty()).then_some(inputs.responses);
        params.request_state = inputs.state;

        let exchange = Arc::new(Exchange { arguments, share, result: Mutex::default(), failed: Notify::new() });
        let mut request = ClientRequest::CallToolRequest(CallToolRequest::new(params));
        request.extensions_mut().insert(exchange.clone());
        let failure = |error| McpError::of_service(error, &credentials::secrets(server, headers));
        let handle = session
            .service
            .send_cancellable_request(request, PeerRequestOptions::no_options())
            .await
            .map_err(failure)?;
        let mut guard = CancelOnDrop(Some((handle.peer.clone(), handle.id.clone())));
        let answer = tokio::select! {
            answer = handle.await_response() => guard.0.take().and(Some(answer)),
            () = exchange.failed.notified() => None,
        };
        let lifted = exchange.result.lock().unwrap_or_else(PoisonError::into_inner).take();
        lifted.unwrap_or_else(|| {
            answer.unwrap_or(Err(ServiceError::TransportClosed)).map(|result| Json::of(&result)).map_err(failure)
        })
    }
}

struct Client;

impl ClientHandler for Client {
    fn get_info(&self) -> ClientConfig {
        let config = json!({
            "protocolVersion": ProtocolVersion::V_2025_11_25,
            "clientInfo": {"name": "waybill", "version": env!("CARGO_PKG_VERSION")},
            "capabilities": {
                "elicitation": {"form": {}, "url": {}},
                "extensions": {"io.modelcontextprotocol/ui": {"mimeTypes": ["text/html;profile=mcp-app"]}},
            },
        });
        serde_json::from_value(config).expect("a valid initialize request")
    }

    /// An older server asks while its call is open, and no function can wait for a user. rmcp would
    /// answer that the user declined.
    async fn create_elicitation(
        &self,
        _: ElicitRequestParams,
        _: RequestContext<RoleClient>,
    ) -> Result<ElicitResult, ErrorData> {
        Err(ErrorData::invalid_request("Waybill can ask the user only for a server that speaks MCP 2026-07-28", None))
    }
}

/// Tells the server when a call's result is no longer wanted.
struct CancelOnDrop(Option<(Peer<RoleClient>, RequestId)>);

impl Drop for CancelOnDrop {
    fn drop(&mut self) {
        if let (Some((peer, id)), Ok(runtime)) = (self.0.take(), tokio::runtime::Handle::try_current()) {
            runtime.spawn(async move { peer.notify_cancelled(CancelledNotificationParam::new(Some(id), None)).await });
        }
    }
}
