//! The person at the terminal, who answers a call's questions and approves it.

use std::{
    collections::VecDeque,
    io::{self, IsTerminal},
};

use async_trait::async_trait;
use parking_lot::Mutex;
use rustyline::error::ReadlineError;
use sandgate_core::{Asked, Content, FailureKind, Held, Outcome, Progress, Question, Result, Update, Watcher, abridge};
use serde_json::Value;

use super::terminal::{aside, printable, step_line};

/// One line from the terminal, or none if there is no terminal.
///
/// The editor takes Ctrl-C itself. A plain read could not be called off, and would swallow the next line.
async fn read_line(above: &str, prompt: &'static str) -> Result<Option<String>> {
    if !io::stdin().is_terminal() {
        return Ok(None);
    }
    eprintln!("{}", printable(above));
    let settings = rustyline::Config::builder().behavior(rustyline::Behavior::PreferTerm).build();
    let reading =
        tokio::task::spawn_blocking(move || rustyline::DefaultEditor::with_config(settings)?.readline(prompt));
    match reading.await.map_err(|error| FailureKind::Failed.because(error))? {
        Ok(line) => Ok(Some(line)),
        Err(ReadlineError::Interrupted | ReadlineError::Eof) => Err(FailureKind::Canceled.because("interrupted")),
        Err(error) => Err(FailureKind::Unavailable.because(format!("the terminal cannot be read: {error}"))),
    }
}

/// Asks whether a held call may go ahead. None if nobody is there.
pub(super) async fn confirm(summary: &str, tool: &str, arguments: &Value) -> Result<Option<bool>> {
    agrees(&format!("{summary}\n{tool} {arguments}"), "Allow this call? [y/N] ").await
}

/// Asks for a yes or a no. None if nobody is there.
pub(super) async fn agrees(above: &str, prompt: &'static str) -> Result<Option<bool>> {
    let answer = read_line(above, prompt).await?;
    Ok(answer.map(|answer| matches!(answer.trim().to_lowercase().as_str(), "y" | "yes")))
}

/// The flags by which a call can do without a terminal.
#[derive(Default, clap::Args)]
pub(super) struct Replies {
    /// Answer a question with this; repeat it for further ones
    #[arg(long = "answer", value_name = "TEXT")]
    answers: Vec<String>,
    /// Approve the call if a policy holds it
    #[arg(long, short)]
    yes: bool,
}

/// Watches one call for the operator.
pub(super) struct Operator {
    answers: Mutex<VecDeque<String>>,
    approves: bool,
    /// Parallel calls take turns at the terminal.
    asking: tokio::sync::Mutex<()>,
}

impl From<Replies> for Operator {
    fn from(Replies { answers, yes }: Replies) -> Self {
        Self { answers: Mutex::new(answers.into()), approves: yes, asking: Default::default() }
    }
}

#[async_trait]
impl Watcher for Operator {
    fn update(&self, update: Update) {
        let step = match update {
            Update::Progress(step) => step,
            Update::Relayed { note: Some(text), .. } => Progress::Note { text },
            _ => return,
        };
        if let Some(line) = step_line(&step) {
            aside(&line);
        }
    }

    async fn wait_for(&self, asked: Asked) -> Outcome {
        let _asking = self.asking.lock().await;
        match asked {
            Asked::Question(question) => self.ask(question).await,
            Asked::Approval(call) => self.approve(call).await.map(|()| Content::default()),
            Asked::Consent(consent) => Err(FailureKind::InputRequired
                .because(format!("it needs your own account; run `sandgate login {}`", consent.account))),
        }
    }
}

impl Operator {
    async fn ask(&self, question: Question) -> Outcome {
        let (text, given) = (question.content.to_text(), self.answers.lock().pop_front());
        let form = question
            .schema
            .map(|schema| format!("\n(as JSON: {})", abridge(&schema.to_string(), 400)))
            .unwrap_or_default();
        let answer = match given {
            Some(answer) => Some(answer).inspect(|answer| aside(&format!("{text}\n> {answer}"))),
            None => read_line(&format!("{text}{form}"), "> ").await?,
        };
        answer.map(Content::text).ok_or_else(|| {
            FailureKind::Unavailable
                .because(format!("there is no terminal to ask at; pass --answer. The question: {text}"))
        })
    }

    async fn approve(&self, call: Held) -> Result<()> {
        if self.approves {
            return Ok(());
        }
        match confirm(&call.summary, call.tool.as_str(), &call.arguments).await? {
            Some(true) => Ok(()),
            Some(false) => Err(FailureKind::Denied.because(format!("the call to {} was not approved", call.tool))),
            None => Err(FailureKind::InputRequired
                .because(format!("{} needs approval ({}); pass --yes", call.tool, call.summary))),
        }
    }
}
