//! Carrying a trace across processes and restarts, as a W3C `traceparent`.

use opentelemetry::{global, trace::TraceContextExt};
use tracing::Span;
use tracing_opentelemetry::OpenTelemetrySpanExt;

/// The `tracing` target of the spans that are exported. They are made only when an exporter is set.
pub const TARGET: &str = "spans";

/// The header, and the key in MCP's `_meta`.
pub const HEADER: &str = "traceparent";

type Carrier = std::collections::HashMap<String, String>;

/// The `traceparent` for work that the current span causes.
pub fn current() -> Option<String> {
    if !tracing::span_enabled!(target: TARGET, tracing::Level::INFO) {
        return None;
    }
    let mut carrier = Carrier::new();
    global::get_text_map_propagator(|propagator| propagator.inject_context(&Span::current().context(), &mut carrier));
    carrier.remove(HEADER)
}

/// The span, as a child of `parent` if that is a valid `traceparent`.
pub fn continued(span: Span, parent: Option<&str>) -> Span {
    if let Some(parent) = parent.filter(|_| !span.is_disabled()) {
        let carrier = Carrier::from([(HEADER.into(), parent.into())]);
        let context = global::get_text_map_propagator(|propagator| propagator.extract(&carrier));
        if context.span().span_context().is_valid() {
            // It fails only for a span that no exporter has.
            drop(span.set_parent(context));
        }
    }
    span
}
