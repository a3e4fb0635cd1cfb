//! HTTP+SSE, the transport of the 2024-11-05 revision, which `rmcp` no longer has.

use futures::StreamExt;
use reqwest::header::{self, HeaderMap};
use sandgate_core::{FailureKind, Result};
use sandgate_net::{Bearer, Redactor, client_for, events, is_event_stream, shown, successful};
use url::Url;

use super::{
    cookies::Cookies,
    frames::{Frames, Pump},
};

pub(super) async fn connect(
    upstream: &str,
    url: &Url,
    headers: HeaderMap,
    bearer: Bearer,
    redactor: &Redactor,
) -> Result<Frames> {
    let client = client_for(url)?;
    let cookies = Cookies::default();
    let request = client.get(url.clone()).headers(headers.clone()).header(header::ACCEPT, "text/event-stream");
    let response = successful(bearer.send_built(request, |request| cookies.send(url, request)).await?).await?;
    cookies.keep(url, &response);
    let not_mcp = || FailureKind::Unavailable.because(format!("{} is no MCP server", shown(url)));
    if !is_event_stream(&response) {
        return Err(not_mcp());
    }
    let base = response.url().clone();
    let mut events = events(response);
    let first = events
        .next()
        .await
        .transpose()?
        .filter(|event| event.name.as_deref() == Some("endpoint"))
        .ok_or_else(not_mcp)?;
    // Behind a proxy a server names its own inner address, and no other origin may have the operator's headers.
    let named = base.join(first.data.trim()).map_err(|_| not_mcp())?;
    let mut endpoint = base;
    endpoint.set_path(named.path());
    endpoint.set_query(named.query());

    Ok(Frames::pumped_by(upstream, redactor.clone(), |Pump { mut outgoing, incoming }| async move {
        let posting = async {
            while let Some(frame) = outgoing.recv().await {
                let request = client.post(endpoint.clone()).headers(headers.clone());
                let request = request.header(header::CONTENT_TYPE, "application/json").body(frame);
                successful(bearer.send_built(request, |request| cookies.send(&endpoint, request)).await?).await?;
            }
            Ok(())
        };
        let reading = async {
            while let Some(event) = events.next().await.transpose()? {
                if event.name.is_none_or(|name| name == "message") && incoming.send(event.data).await.is_err() {
                    break;
                }
            }
            Ok(())
        };
        let ended: Result<()> = tokio::select! {
            ended = posting => ended,
            ended = reading => ended,
        };
        ended.map_or_else(|failure| failure.message, |()| "it closed its event stream".into())
    }))
}
