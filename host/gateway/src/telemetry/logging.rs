//! Where the log, the audit and the spans go.

use std::{io::IsTerminal, path::Path, sync::Arc};

use sandgate_agent::AUDIT;
use sandgate_core::Result;
use tracing_subscriber::{EnvFilter, Layer, Registry, filter::Targets, fmt::writer::BoxMakeWriter, prelude::*};

use super::{json::JsonLines, traces};
use crate::{
    Config,
    config::settings::{Format, Level},
};

pub(super) type Sink = Box<dyn Layer<Registry> + Send + Sync>;

/// Only our own crates log. The libraries' lines repeat ours, and may quote a URL's secret.
fn filter(directives: &str) -> EnvFilter {
    let filter = EnvFilter::try_from_env("SANDGATE_LOG").unwrap_or_else(|_| EnvFilter::new(directives));
    let spans = format!("{}=off", sandgate_core::trace::TARGET).parse();
    spans.into_iter().fold(filter, EnvFilter::add_directive)
}

/// A command reports a source's trouble itself, when that matters to it. `more` adds to the filter.
pub(crate) fn for_command(more: &str) {
    install(vec![plain(more)]);
}

/// The same for a command that makes calls, which are audited and traced as a server's are.
pub(crate) fn for_calls(config: &Config, more: &str) -> Result<()> {
    install([Some(plain(more)), audit(config)?, traces::export()?].into_iter().flatten().collect());
    Ok(())
}

/// A server whose stdout is its protocol's logs to stderr instead.
pub(crate) fn for_server(config: &Config, has_stdout: bool) -> Result<()> {
    let log = &config.settings.log;
    let output = match log.file.as_str() {
        "off" => None,
        "stdout" if has_stdout => Some((BoxMakeWriter::new(std::io::stdout), std::io::stdout().is_terminal())),
        "stdout" | "stderr" | "" => Some((BoxMakeWriter::new(std::io::stderr), std::io::stderr().is_terminal())),
        file => Some((appending(config, "log.file", file.as_ref())?, false)),
    };
    let level = match log.level.unwrap_or(Level::Info) {
        Level::Error => "error",
        Level::Warn => "warn",
        Level::Info => "info",
        Level::Debug => "debug",
    };
    let lines = output.map(|(writer, colours)| {
        let sink: Sink = match log.format {
            Format::Text => {
                tracing_subscriber::fmt::layer().with_writer(writer).with_target(false).with_ansi(colours).boxed()
            }
            Format::Json => JsonLines(writer).boxed(),
        };
        sink.with_filter(filter(&format!("sandgate={level},opentelemetry=error"))).boxed()
    });
    install([lines, audit(config)?, traces::export()?].into_iter().flatten().collect());
    Ok(())
}

fn install(sinks: Vec<Sink>) {
    // A command that set its own first keeps them.
    drop(tracing_subscriber::registry().with(sinks).try_init());
}

fn plain(more: &str) -> Sink {
    let filter =
        filter(&format!("sandgate=warn,sandgate_agent=error,sandgate::progress=info,sandgate::guest=off,{more}"));
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).without_time().with_target(false);
    lines.with_ansi(std::io::stderr().is_terminal()).with_filter(filter).boxed()
}

fn audit(config: &Config) -> Result<Option<Sink>> {
    let writer = config.settings.audit.file.as_ref().map(|file| appending(config, "audit.file", file)).transpose()?;
    Ok(writer
        .map(|writer| JsonLines(writer).with_filter(Targets::new().with_target(AUDIT, tracing::Level::INFO)).boxed()))
}

fn appending(config: &Config, key: &str, file: &Path) -> Result<BoxMakeWriter> {
    let path = config.path(file);
    let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
    let file = folder.and_then(|()| crate::private_file::append_to(&path));
    let file =
        file.map_err(|error| config.fault(key, format_args!("{} cannot be written: {error}", path.display())))?;
    Ok(BoxMakeWriter::new(Arc::new(file)))
}
