//! Where the log goes.

use std::{fs::OpenOptions, io::IsTerminal, sync::Arc};

use sandgate_core::Result;
use tracing_subscriber::{EnvFilter, fmt::writer::BoxMakeWriter};

use crate::{Config, config::settings::Level};

/// Only our own crates log. The libraries' lines repeat ours, and may quote a URL's secret.
fn filter(directives: &str) -> EnvFilter {
    EnvFilter::try_from_env("SANDGATE_LOG").unwrap_or_else(|_| EnvFilter::new(directives))
}

/// A command reports a source's trouble itself, when that matters to it. `more` adds to the filter.
pub(super) fn for_command(more: &str) {
    let filter =
        filter(&format!("sandgate=warn,sandgate_agent=error,sandgate::progress=info,sandgate::guest=off,{more}"));
    let builder = tracing_subscriber::fmt()
        .with_env_filter(filter)
        .with_writer(std::io::stderr)
        .without_time()
        .with_target(false);
    // A command that set its own filter first keeps it.
    drop(builder.with_ansi(std::io::stderr().is_terminal()).try_init());
}

pub(super) fn for_server(config: &Config) -> Result<()> {
    let log = &config.settings.log;
    let (writer, colours) = match log.file.as_str() {
        "off" => return Ok(()),
        "stderr" | "" => (BoxMakeWriter::new(std::io::stderr), std::io::stderr().is_terminal()),
        "stdout" => (BoxMakeWriter::new(std::io::stdout), std::io::stdout().is_terminal()),
        file => {
            let path = config.path(file);
            let folder = path.parent().map_or(Ok(()), std::fs::create_dir_all);
            let file = folder.and_then(|()| OpenOptions::new().create(true).append(true).open(&path));
            let file = file.map_err(|error| {
                config.fault("log.file", format_args!("{} cannot be written: {error}", path.display()))
            })?;
            (BoxMakeWriter::new(Arc::new(file)), false)
        }
    };
    let level = match log.level.unwrap_or(Level::Info) {
        Level::Error => "error",
        Level::Warn => "warn",
        Level::Info => "info",
        Level::Debug => "debug",
    };
    let builder = tracing_subscriber::fmt().with_env_filter(filter(&format!("sandgate={level}"))).with_writer(writer);
    drop(builder.with_target(false).with_ansi(colours).try_init());
    Ok(())
}
