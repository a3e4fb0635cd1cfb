//! `sandgate mcp`.

use std::{sync::Arc, time::Duration};

use sandgate_core::Caller;

use super::{Common, Done, Exit, with_gateway};
use crate::telemetry::logging;

/// Many clients list the tools once. One that is kept waiting much longer than this gives up.
const HEAD_START: Duration = Duration::from_secs(20);

pub(super) async fn serve(common: &Common) -> Done {
    let config = common.document()?.parse().map_err(Exit::Usage)?;
    logging::for_server(&config, false).map_err(Exit::Usage)?;
    with_gateway(config, async |gateway| {
        let runtime = gateway.runtime.clone();
        drop(tokio::time::timeout(HEAD_START, runtime.generation().settled()).await);
        Ok(sandgate_mcp::serve_stdio(Arc::new(move || runtime.main_agent()), Caller::local()).await?)
    })
    .await
}
