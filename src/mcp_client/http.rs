//! `rmcp`'s HTTP client, with real servers' refusals put into the form that `rmcp` expects.

use std::collections::HashMap;
use std::io;
use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use rmcp::model::{ClientJsonRpcMessage, JsonRpcMessage};
use rmcp::transport::common::client_side_sse::BoxedSseResponse;
use rmcp::transport::streamable_http_client::{
    StreamableHttpClient, StreamableHttpError, StreamableHttpPostResponse,
};

type Headers = HashMap<HeaderName, HeaderValue>;
type HttpError = StreamableHttpError<reqwest::Error>;

/// Sends a connection's messages.
#[derive(Clone)]
pub struct HttpClient(pub reqwest::Client);

impl StreamableHttpClient for HttpClient {
    type Error = reqwest::Error;

    /// A server that has restarted should answer an old session with 404, at which `rmcp` begins a
    /// new one. Many answer 400, with an error that names no request and so would end no wait.
    async fn post_message(
        &self,
        uri: Arc<str>,
        message: ClientJsonRpcMessage,
        session: Option<Arc<str>>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<StreamableHttpPostResponse, HttpError> {
        let request_id = match &message {
            JsonRpcMessage::Request(request) => Some(request.id.clone()),
            _ => None,
        };
        let is_in_session = session.is_some() && request_id.is_some();
        let posting = self.0.post_message(uri, message, session, token, headers);
        let mut response = match posting.await {
            Ok(response) => response,
            Err(HttpError::UnexpectedServerResponse(said))
                if is_in_session && said.starts_with("HTTP 400") && blames_session(&said) =>
            {
                return Err(HttpError::SessionExpired);
            }
            // `Client` hides the cause, such as a name that does not resolve.
            Err(HttpError::Client(error)) if error.is_connect() => {
                return Err(HttpError::Io(io::Error::other(error.without_url())));
            }
            Err(error) => return Err(error),
        };
        if let StreamableHttpPostResponse::Json(JsonRpcMessage::Error(refusal), _) = &mut response {
            let said = &refusal.error.message;
            // A tool's own error may speak of a session too, and its call must not be sent again.
            let is_unread = refusal.id != request_id || said.starts_with("Bad Request: No valid");
            if is_in_session && is_unread && blames_session(said) {
                return Err(HttpError::SessionExpired);
            }
            refusal.id = request_id;
        }
        Ok(response)
    }

    async fn delete_session(
        &self,
        uri: Arc<str>,
        session: Arc<str>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<(), HttpError> {
        self.0.delete_session(uri, session, token, headers).await
    }

    async fn get_stream(
        &self,
        uri: Arc<str>,
        session: Option<Arc<str>>,
        last_event: Option<String>,
        token: Option<String>,
        headers: Headers,
    ) -> Result<BoxedSseResponse, HttpError> {
        let opening = self.0.get_stream(uri, session, last_event, token, headers);
        opening.await
    }
}

fn blames_session(said: &str) -> bool {
    let said = said.to_lowercase();
    said.contains("session") || said.contains("server not initialized")
}
