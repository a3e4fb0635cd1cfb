//! The command line. Results go to stdout; logs and progress go to stderr.

mod api;
mod call;
mod callers;
mod chat;
mod check;
mod console;
mod files;
mod labels;
mod login;
mod mcp;
mod operator;
mod plugin;
mod remote;
mod serve;
mod signals;
mod store;
mod tasks;
mod terminal;
mod upstream;
mod usage;

use std::{path::PathBuf, process::ExitCode, time::Duration};

use clap::{Args, CommandFactory, Parser, Subcommand};
use sandgate_core::{Failure, FailureKind};

use self::terminal::printable;
use crate::{
    Config, Gateway,
    config::Document,
    telemetry::{logging, traces},
};

/// An agent gateway whose skills and policies run in a WebAssembly sandbox.
#[derive(Parser)]
#[command(name = "sandgate", version)]
struct Cli {
    #[command(flatten)]
    common: Common,
    #[command(subcommand)]
    command: Command,
}

#[derive(Args)]
#[command(next_help_heading = "Options of every command")]
struct Common {
    /// The config file: sandgate.toml, or another system's
    #[arg(long, short, global = true, value_name = "FILE")]
    config: Option<PathBuf>,
    /// The folder to look for a config in [default: the current one]
    #[arg(long, short, global = true, value_name = "DIR")]
    directory: Option<PathBuf>,
    /// Print data as JSON
    #[arg(long, global = true)]
    json: bool,
}

#[derive(Subcommand)]
enum Command {
    /// Run the gateway
    #[command(visible_alias = "run")]
    Serve(serve::Serve),
    /// Talk to any A2A agent, or to the configured one
    Chat(chat::Chat),
    /// List the catalog
    Tools,
    /// Call one tool through the pipeline
    Call(call::Call),
    /// Send natural language to an A2A upstream
    Ask(call::Ask),
    /// Serve the published tools by MCP, on stdin and stdout
    Mcp,
    /// Log in to an upstream that uses OAuth
    Login(login::Login),
    /// Delete every token in the store, for when their key is lost
    ForgetTokens,
    /// Check the config, and reach each upstream, plugin and model
    Check,
    /// Write a starter sandgate.toml
    Init,
    /// Print the config in its native form, or that form's schema
    #[command(subcommand)]
    Config(files::ConfigCommand),
    /// Make, try, publish and install plugins
    #[command(subcommand)]
    Plugin(plugin::PluginCommand),
    /// See and accept changes to an upstream's tools
    #[command(subcommand)]
    Upstream(upstream::UpstreamCommand),
    /// See and decide a running gateway's tasks
    Tasks(tasks::Tasks),
    /// See and clear what a running gateway's callers have read
    Labels(labels::Labels),
    /// Add up who called what, what failed, and the models' tokens
    Usage(usage::Usage),
    /// See whose data the store has, and erase it
    #[command(subcommand)]
    Callers(callers::CallersCommand),
    /// Move to another database
    #[command(subcommand)]
    Store(store::StoreCommand),
    /// Print a link that signs the operator in to a running gateway's console
    Console(console::Console),
    /// Print the script that completes commands in a shell
    Completions { shell: clap_complete::Shell },
}

/// How a command fails.
enum Exit {
    /// A call or a check failed: status 1.
    Failed(Failure),
    /// The usage or the config is wrong: status 2.
    Usage(Failure),
}

type Done<T = ()> = Result<T, Exit>;

impl From<Failure> for Exit {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

/// Runs the command that the process's arguments name.
pub fn main() -> ExitCode {
    let Cli { common, command } = Cli::parse();
    // Guests nest on a worker's stack, by way of the futures that poll them.
    let runtime = tokio::runtime::Builder::new_multi_thread().thread_stack_size(8 << 20).enable_all().build();
    let done = runtime.map_err(|error| FailureKind::Unavailable.because(error).into()).and_then(|runtime| {
        let done = runtime.block_on(run(common, command));
        // A compilation or a read of the terminal cannot be interrupted, and need not be waited for.
        runtime.shutdown_timeout(Duration::from_millis(200));
        done
    });
    traces::flush();
    let (status, failure) = match done {
        Ok(()) => return ExitCode::SUCCESS,
        Err(Exit::Failed(failure)) => (1, failure),
        Err(Exit::Usage(failure)) => (2, failure),
    };
    eprintln!("error: {}", printable(&failure.message));
    ExitCode::from(status)
}

async fn run(common: Common, command: Command) -> Done {
    match command {
        Command::Serve(serve) => serve.run(&common).await,
        Command::Chat(chat) => chat.run(&common).await,
        Command::Tools => call::list_tools(&common).await,
        Command::Call(call) => call.run(&common).await,
        Command::Ask(ask) => ask.run(&common).await,
        Command::Mcp => mcp::serve(&common).await,
        Command::ForgetTokens => login::forget_tokens(&common).await,
        Command::Login(login) => login.run(&common).await,
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "sandgate", &mut script);
            terminal::put(&String::from_utf8_lossy(&script));
            Ok(())
        }
        Command::Check => check::run(&common).await,
        Command::Init => files::init(&common),
        Command::Config(command) => command.run(&common),
        Command::Plugin(command) => command.run(&common).await,
        Command::Upstream(command) => command.run(&common).await,
        Command::Tasks(tasks) => tasks.run(&common).await,
        Command::Labels(labels) => labels.run(&common).await,
        Command::Usage(usage) => usage.run(&common).await,
        Command::Callers(command) => command.run(&common).await,
        Command::Store(command) => command.run(&common).await,
        Command::Console(console) => console.run(&common).await,
    }
}

impl Common {
    fn directory(&self) -> PathBuf {
        self.directory.clone().unwrap_or_else(|| ".".into())
    }

    fn document(&self) -> Done<Document> {
        let named = self
            .config
            .as_ref()
            .map(|file| self.directory.as_ref().map_or_else(|| file.clone(), |directory| directory.join(file)));
        named.map_or_else(|| Document::find(&self.directory()), |file| Document::read(&file)).map_err(Exit::Usage)
    }

    /// The config, with logging set up for a command that runs once.
    fn config(&self) -> Done<Config> {
        let config = self.document()?.parse().map_err(Exit::Usage)?;
        logging::for_calls(&config, "").map_err(Exit::Usage)?;
        Ok(config)
    }
}

fn usage(reason: impl std::fmt::Display) -> Exit {
    Exit::Usage(FailureKind::Invalid.because(reason))
}

fn interrupted() -> Exit {
    FailureKind::Canceled.because("interrupted").into()
}

/// Runs `work` on a gateway, and leaves none of its processes behind, even on Ctrl-C.
async fn with_gateway<T>(config: Config, work: impl AsyncFnOnce(&Gateway) -> Done<T>) -> Done<T> {
    let mut dismissal = std::pin::pin!(signals::dismissal()?);
    let gateway = tokio::select! {
        started = Gateway::start(config) => started.map_err(Exit::Usage)?,
        () = &mut dismissal => return Err(interrupted()),
    };
    let done = tokio::select! {
        done = work(&gateway) => done,
        Ok(()) = tokio::signal::ctrl_c() => Err(interrupted()),
        () = dismissal => Err(interrupted()),
    };
    gateway.runtime.shutdown(Duration::ZERO).await;
    done
}
