//! OpenTelemetry traces over OTLP, as the standard `OTEL_*` variables set them.

use std::sync::OnceLock;

use opentelemetry::trace::TracerProvider;
use opentelemetry_otlp::{Protocol, SpanExporter, WithExportConfig};
use opentelemetry_sdk::{Resource, propagation::TraceContextPropagator, trace::SdkTracerProvider};
use sandgate_core::{FailureKind, Result, trace};
use tracing_subscriber::{Layer, filter::Targets};

use super::logging::Sink;

static PROVIDER: OnceLock<SdkTracerProvider> = OnceLock::new();

fn variable(name: &str) -> Option<String> {
    std::env::var(format!("OTEL_{name}")).ok().filter(|value| !value.trim().is_empty())
}

fn exporter_variable(name: &str) -> Option<String> {
    variable(&format!("EXPORTER_OTLP_TRACES_{name}")).or_else(|| variable(&format!("EXPORTER_OTLP_{name}")))
}

/// None unless an endpoint is set.
pub(super) fn export() -> Result<Option<Sink>> {
    let is = |name, value: &str| variable(name).is_some_and(|set| set.eq_ignore_ascii_case(value));
    if exporter_variable("ENDPOINT").is_none() || is("SDK_DISABLED", "true") || is("TRACES_EXPORTER", "none") {
        return Ok(None);
    }
    let protocol = match exporter_variable("PROTOCOL").as_deref() {
        None | Some("http/protobuf") => Protocol::HttpBinary,
        Some("http/json") => Protocol::HttpJson,
        Some(_) => {
            return Err(FailureKind::Invalid.because("OTEL_EXPORTER_OTLP_PROTOCOL must be http/protobuf or http/json"));
        }
    };
    sandgate_net::install_tls();
    let unusable =
        |error| FailureKind::Invalid.because(format!("the OTEL_EXPORTER_OTLP_* variables are wrong: {error}"));
    let exporter = SpanExporter::builder().with_http().with_protocol(protocol).build().map_err(unusable)?;
    let is_named = variable("SERVICE_NAME").is_some()
        || variable("RESOURCE_ATTRIBUTES").is_some_and(|all| all.contains("service.name="));
    let resource = if is_named { Resource::builder() } else { Resource::builder().with_service_name("sandgate") };
    let provider = SdkTracerProvider::builder().with_batch_exporter(exporter).with_resource(resource.build());
    let tracer = PROVIDER.get_or_init(|| provider.build()).tracer("sandgate");
    opentelemetry::global::set_text_map_propagator(TraceContextPropagator::new());
    let spans =
        tracing_opentelemetry::layer().with_tracer(tracer).with_location(false).with_threads(false).with_target(false);
    let spans = spans.with_tracked_inactivity(false);
    Ok(Some(spans.with_filter(Targets::new().with_target(trace::TARGET, tracing::Level::INFO)).boxed()))
}

/// Sends the last spans.
pub(crate) fn flush() {
    if let Some(Err(error)) = PROVIDER.get().map(SdkTracerProvider::shutdown) {
        tracing::warn!("the last spans were not exported: {error}");
    }
}
