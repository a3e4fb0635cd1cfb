//! One flat JSON object for each line. The library's own format would put a task's id a level down, in a span.

use std::{fmt::Debug, io::Write};

use sandgate_core::Object;
use serde_json::Value;
use tracing::{
    Event,
    field::{Field, Visit},
    span::{Attributes, Id},
};
use tracing_subscriber::{
    Layer, Registry,
    fmt::{MakeWriter, writer::BoxMakeWriter},
    layer::Context,
};

pub(super) struct JsonLines(pub(super) BoxMakeWriter);

#[derive(Default)]
struct Fields(Object);

impl Layer<Registry> for JsonLines {
    fn on_new_span(&self, attributes: &Attributes<'_>, id: &Id, context: Context<'_, Registry>) {
        let mut fields = Fields::default();
        attributes.record(&mut fields);
        context.span(id).map(|span| span.extensions_mut().replace(fields));
    }

    fn on_event(&self, event: &Event<'_>, context: Context<'_, Registry>) {
        let mut line = Fields::default();
        line.0
            .insert("timestamp".into(), chrono::Utc::now().to_rfc3339_opts(chrono::SecondsFormat::Micros, true).into());
        line.0.insert("level".into(), event.metadata().level().as_str().into());
        for span in context.event_scope(event).into_iter().flat_map(|scope| scope.from_root()) {
            line.0.extend(span.extensions().get::<Fields>().into_iter().flat_map(|fields| fields.0.clone()));
        }
        event.record(&mut line);
        if let Err(error) = self.0.make_writer().write_all(format!("{}\n", Value::from(line.0)).as_bytes()) {
            // If even this fails, there is nowhere left to say so.
            drop(writeln!(std::io::stderr(), "error: a line of the log or the audit is lost: {error}"));
        }
    }
}

macro_rules! record {
    ($($method:ident: $kind:ty),*) => {$(
        fn $method(&mut self, field: &Field, value: $kind) {
            self.0.insert(field.name().into(), value.into());
        }
    )*};
}

impl Visit for Fields {
    record!(record_str: &str, record_bool: bool, record_i64: i64, record_u64: u64, record_f64: f64);

    fn record_debug(&mut self, field: &Field, value: &dyn Debug) {
        self.record_str(field, &format!("{value:?}"));
    }
}
