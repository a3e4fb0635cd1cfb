//! Prometheus metrics. Each label's values come from the config or from a fixed set, never from a peer.

use std::{sync::OnceLock, time::Duration};

use metrics::{describe_counter, describe_gauge, describe_histogram, gauge};
use metrics_exporter_prometheus::{PrometheusBuilder, PrometheusHandle};

use crate::Gateway;

const SECONDS: [f64; 12] = [0.001, 0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1.0, 5.0, 15.0, 60.0];

/// None if a program that embeds the gateway has its own recorder, which then gets the counts.
static COUNTS: OnceLock<Option<PrometheusHandle>> = OnceLock::new();

/// Starts to count. The task that it gives sorts durations into buckets, since they would otherwise pile up.
pub(crate) fn record() -> tokio::task::JoinHandle<()> {
    let installing = || {
        let counts = PrometheusBuilder::new().set_buckets(&SECONDS).ok()?.install_recorder().ok()?;
        describe_counter!("sandgate_calls_total", "Calls through the pipeline, by source and outcome.");
        describe_histogram!("sandgate_call_duration_seconds", "How long calls took, with their policies.");
        describe_counter!("sandgate_policy_verdicts_total", "What policies said before calls.");
        describe_counter!("sandgate_sandbox_limits_total", "Limits that components ran into.");
        describe_counter!("sandgate_cached_tokens_total", "The input tokens that came from a provider's cache.");
        describe_counter!("sandgate_tokens_total", "Tokens that models read and wrote.");
        describe_counter!("sandgate_tasks_ended_total", "Tasks that this process ended.");
        describe_counter!("sandgate_requests_refused_total", "Requests that were turned away.");
        Some(counts)
    };
    let counts = COUNTS.get_or_init(installing);
    tokio::spawn(async move {
        while let Some(counts) = counts {
            tokio::time::sleep(Duration::from_secs(1)).await;
            counts.run_upkeep();
        }
    })
}

/// The counts, and how things stand now. A source that a reload has removed is not among the latter.
pub(crate) async fn render(gateway: &Gateway) -> String {
    let runtime = &gateway.runtime;
    let tasks =
        runtime.store().unfinished().await.inspect_err(|failure| tracing::warn!("tasks are not counted: {failure}"));
    let now = PrometheusBuilder::new().build_recorder();
    metrics::with_local_recorder(&now, || {
        describe_gauge!("sandgate_tasks", "Unfinished tasks of all replicas, by state.");
        describe_gauge!("sandgate_source_up", "Whether an upstream, a plugin, a policy or a model works.");
        describe_gauge!("sandgate_last_reload_successful", "Whether the config in use is the last one that was read.");
        gauge!("sandgate_last_reload_successful").set(u8::from(gateway.reload_failure.load().is_none()));
        for (counts, state) in tasks
            .iter()
            .flat_map(|counts| ["submitted", "working", "input-required", "held"].map(|state| (counts, state)))
        {
            gauge!("sandgate_tasks", "state" => state)
                .set(counts.iter().filter(|(own, _)| own == state).map(|(_, count)| *count).sum::<u64>() as f64);
        }
        for source in runtime.generation().sources().into_iter().chain(runtime.models()) {
            gauge!("sandgate_source_up", "source" => source.name, "kind" => source.kind).set(u8::from(source.ready));
        }
    });
    COUNTS.get().into_iter().flatten().chain([&now.handle()]).map(PrometheusHandle::render).collect()
}
