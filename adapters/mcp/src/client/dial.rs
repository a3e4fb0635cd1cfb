//! Making a connection: the transport, the credentials, and the revision that the server speaks.

use std::sync::Arc;

use reqwest::header::HeaderMap;
use rmcp::{
    RoleClient,
    model::ProtocolVersion,
    transport::{
        StreamableHttpClientTransport, Transport, streamable_http_client::StreamableHttpClientTransportConfig,
    },
};
use sandgate_core::{Caller, Cause, FailureKind, Result, TokenSource, ToolServer};
use sandgate_net::{Bearer, client_for};
use url::Url;

use super::{
    Address, Connection, HttpTransport, McpClient,
    connection::{CHALLENGE, Direct, FarEnd, Handshake, REFUSED},
    cookies::Cookies,
    frames::Frames,
    listener::Notices,
    sse, stdio,
    streamable::Streamable,
};

impl McpClient {
    pub(super) async fn open(
        &self,
        caller: &Caller,
        notices: Notices,
        tokens: Option<&Arc<dyn TokenSource>>,
    ) -> Result<Connection> {
        let mut handshake = self.handshake(caller, notices);
        let (url, transport) = match &self.address {
            Address::Reverse(_) => {
                return Err(FailureKind::Unavailable
                    .because("its tool server has not dialed in")
                    .caused_by(Cause::ToolsGone));
            }
            Address::Stdio(command) => {
                let (program, audience) = (stdio::prepare(command, caller).await?, self.audience(caller));
                let start = || {
                    stdio::attach(&self.name, command.confinement.start(&program, &audience)?, &handshake.redactor)
                        .map(framed)
                };
                return self.in_either_era(start, &handshake).await.map_err(|mut failure| {
                    failure.message.extend(command.confinement.hint().map(|hint| format!("; {hint}")));
                    failure
                });
            }
            Address::Http { url, transport } => (url, *transport),
        };
        let (headers, bearer) =
            (self.options.headers.fill(caller)?, Bearer::new(tokens, caller, &mut handshake.redactor));
        let over_sse = async || {
            let frames = sse::connect(&self.name, url, headers.clone(), bearer.clone(), &handshake.redactor).await;
            let is_challenge = |failure: &sandgate_core::Failure| failure.detail("status") == Some(&401.into());
            let (far_end, frames) = framed(
                frames.map_err(|failure| if is_challenge(&failure) { failure.with(CHALLENGE, "") } else { failure })?,
            );
            Connection::start(far_end, frames, handshake.clone()).await
        };
        let requests = Streamable {
            client: client_for(url)?,
            url: url.clone(),
            cookies: Cookies::default(),
            bearer: bearer.clone(),
        };
        let connected = match transport {
            HttpTransport::Sse => over_sse().await,
            _ => match self.in_either_era(|| Ok(streamable(requests.clone(), url, &headers)), &handshake).await {
                Ok(connection) => Ok(connection.with(Direct::new(requests.client, url, &headers, bearer.clone()))),
                Err(failure) if transport == HttpTransport::Auto && failure.detail(REFUSED).is_some() => {
                    over_sse().await.map_err(|_| failure)
                }
                Err(failure) => Err(failure),
            },
        };
        connected.map_err(|failure| handshake.redactor.failure(failure))
    }

    pub(super) fn handshake(&self, caller: &Caller, notices: Notices) -> Handshake {
        let version = self.options.version.clone().map_or(ProtocolVersion::LATEST_WITH_INITIALIZE, |version| version.0);
        Handshake {
            version,
            notices,
            offers: self.options.offers.clone(),
            redactor: self.redactor.with_secrets_of(caller),
        }
    }

    /// `initialize` comes first: some older servers ignore or die of `server/discover`, and a newer one just says no.
    async fn in_either_era<T>(
        &self,
        transport: impl Fn() -> Result<(FarEnd, T)>,
        handshake: &Handshake,
    ) -> Result<Connection>
    where
        T: Transport<RoleClient> + 'static,
    {
        let (far_end, first) = transport()?;
        match Connection::start(far_end, first, handshake.clone()).await {
            Err(failure) if failure.detail(REFUSED).is_some() && self.options.version.is_none() => {
                let ((far_end, second), version) = (transport()?, ProtocolVersion::LATEST);
                let connected = Connection::start(far_end, second, Handshake { version, ..handshake.clone() }).await;
                connected.map_err(|second| {
                    if second.detail(CHALLENGE).is_some()
                        || second.kind == FailureKind::Denied
                        || second.cause().is_some()
                    {
                        second
                    } else {
                        failure
                    }
                })
            }
            connected => connected,
        }
    }
}

pub(super) fn framed(frames: Frames) -> (FarEnd, Frames) {
    (FarEnd::Frames(frames.ending.clone()), frames)
}

fn streamable(
    client: Streamable,
    url: &Url,
    headers: &HeaderMap,
) -> (FarEnd, StreamableHttpClientTransport<Streamable>) {
    let config = StreamableHttpClientTransportConfig::with_uri(url.as_str())
        .custom_headers(headers.iter().map(|(name, value)| (name.clone(), value.clone())).collect())
        // A new session needs its subscriptions and its tools again, so it is a new connection.
        .reinit_on_expired_session(false)
        // The pipeline bounds them, with a share for each caller.
        .max_concurrent_requests(usize::MAX);
    (FarEnd::Http(url.clone()), StreamableHttpClientTransport::with_client(client, config))
}
