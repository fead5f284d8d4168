//! Sends the AWS SDK's requests. The SDK's own client would be a second one to link, with certificates of its own to read.

use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use aws_smithy_runtime_api::client::http::{
    HttpConnector, HttpConnectorFuture, SharedHttpClient, SharedHttpConnector, http_client_fn,
};
use aws_smithy_runtime_api::client::orchestrator::{HttpRequest, HttpResponse};
use aws_smithy_runtime_api::client::result::ConnectorError;
use aws_smithy_types::body::SdkBody;
use reqwest::redirect::Policy;

pub fn for_sdk() -> SharedHttpClient {
    // The SDK asks at every request. Requests with the same timeouts share connections.
    let made = Mutex::new(HashMap::new());
    http_client_fn(move |settings, _| {
        let (connect, read) = (settings.connect_timeout(), settings.read_timeout());
        let mut made = made.lock().unwrap_or_else(PoisonError::into_inner);
        made.entry((connect, read)).or_insert_with(|| SharedHttpConnector::new(Connector::new(connect, read))).clone()
    })
}

#[derive(Debug, Clone)]
struct Connector(reqwest::Client);

impl Connector {
    fn new(connect_timeout: Option<Duration>, read_timeout: Option<Duration>) -> Self {
        // A signature is for one address, and a checksum is of the bytes as they are stored.
        let mut builder = crate::client().redirect(Policy::none()).no_gzip();
        if let Some(timeout) = connect_timeout {
            builder = builder.connect_timeout(timeout);
        }
        if let Some(timeout) = read_timeout {
            builder = builder.read_timeout(timeout);
        }
        Self(builder.build().expect("a client with its TLS given has nothing to fail on"))
    }

    async fn send(self, request: HttpRequest) -> Result<HttpResponse, ConnectorError> {
        let request = request.try_into_http1x().map_err(|error| ConnectorError::user(error.into()))?;
        let request = request.map(reqwest::Body::wrap).try_into().map_err(classify)?;
        let response = http::Response::from(self.0.execute(request).await.map_err(classify)?);
        response.map(SdkBody::from_body_1_x).try_into().map_err(|error| ConnectorError::other(Box::new(error), None))
    }
}

impl HttpConnector for Connector {
    fn call(&self, request: HttpRequest) -> HttpConnectorFuture {
        HttpConnectorFuture::new(self.clone().send(request))
    }
}

/// The SDK tries again after a timeout or a broken connection.
fn classify(error: reqwest::Error) -> ConnectorError {
    if error.is_builder() {
        ConnectorError::user(error.into())
    } else if error.is_timeout() {
        ConnectorError::timeout(error.into())
    } else {
        ConnectorError::io(error.into())
    }
}
