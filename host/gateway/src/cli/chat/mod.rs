//! `sandgate chat`.

mod deciding;
mod input;
mod partner;
mod screen;

use std::{io::IsTerminal, sync::Arc, time::Duration};

use futures::StreamExt;
use sandgate_a2a::{A2aClient, ClientOptions};
use sandgate_core::{AgentId, AgentReply, Content, FailureKind, Outgoing, Result, Template};
use sandgate_net::Headers;
use tokio_util::task::AbortOnDropHandle;

use self::{input::Input, partner::Partner, screen::Screen};
use super::{
    Common, Done, Exit,
    api::Api,
    interrupted, logging,
    remote::{key_or_variable, server_url},
    signals,
    terminal::{aside, put_json, put_line, put_table},
};
use crate::{Gateway, http::reply_json};

const HELP: &str = "\
/help     this list
/tools    the agent's tools
/servers  where they come from
/history  this conversation
/version  Sandgate's version
/quit     leave; so do /bye, /exit and Ctrl-D. Ctrl-C cancels an answer";

#[derive(clap::Args)]
pub(super) struct Chat {
    /// Any A2A agent's URL [default: the configured agent, in this process]
    #[arg(long, value_name = "URL")]
    server: Option<String>,
    /// The id to claim
    #[arg(long, alias = "agentid", value_name = "ID")]
    agent_id: Option<AgentId>,
    /// The key for --server [default: $SANDGATE_KEY]
    #[arg(long, requires = "server")]
    key: Option<String>,
    /// The model, as provider:model
    #[arg(long, short, conflicts_with = "server")]
    model: Option<String>,
    /// Say this, print the answer, and leave
    #[arg(long, short, value_name = "TEXT")]
    prompt: Option<String>,
}

/// One conversation.
struct Session {
    partner: Partner,
    last: Option<AgentReply>,
    history: Vec<String>,
}

impl Chat {
    pub(super) async fn run(self, common: &Common) -> Done {
        let mut dismissal = std::pin::pin!(signals::dismissal()?);
        let partner = tokio::select! {
            partner = self.partner(common) => partner?,
            Ok(()) = tokio::signal::ctrl_c() => return Err(interrupted()),
            () = &mut dismissal => return Err(interrupted()),
        };
        let mut session = Session { partner, last: None, history: Vec::new() };
        let talking = async {
            match &self.prompt {
                Some(prompt) => session.take(prompt, common.json).await.map(drop),
                None => session.converse().await,
            }
        };
        let done = tokio::select! {
            done = talking => done,
            () = dismissal => Ok(()),
        };
        session.partner.leave(session.last.as_ref()).await;
        Ok(done?)
    }

    async fn partner(&self, common: &Common) -> Done<Partner> {
        let Some(server) = &self.server else {
            let mut config = common.config()?;
            config.settings.agent.model = self.model.clone().or(config.settings.agent.model);
            let gateway = Gateway::start(config).await.map_err(Exit::Usage)?;
            super::call::tools_with_warnings(&gateway).await;
            return Ok(Partner::own(gateway, self.agent_id.clone()));
        };
        logging::for_command("");
        let key = key_or_variable(self.key.clone())
            .map(|key| ("Authorization".into(), Template::new(format!("Bearer {key}"))));
        let metadata = self.agent_id.iter().map(|id| ("agent_id".into(), Template::new(id.as_str()))).collect();
        let options = ClientOptions {
            tokens: None,
            extensions: Vec::new(),
            headers: Headers::new(key, Default::default()).map_err(Exit::Usage)?,
            binding: None,
            metadata,
            streaming: true,
        };
        let mut api = Api::new(common, Some(server.clone()), key_or_variable(self.key.clone()))?;
        // A further agent is served below its gateway.
        let root = api.base.path().trim_end_matches('/');
        let root = root.rsplit_once("/a2a/").map_or(root.trim_end_matches("/a2a"), |(root, _)| root).to_owned();
        api.base.set_path(&root);
        Ok(Partner::remote(A2aClient::new(server_url(server)?, options), api).await?)
    }
}

impl Session {
    async fn converse(&mut self) -> Result<()> {
        let mut input = Input::new()?;
        if std::io::stdin().is_terminal() {
            aside(&format!("Talking to {}. /help lists the commands.", self.partner.name()));
        }
        let _notifications = input.printer().map(|mut print| {
            let mut lines = self.partner.notifications();
            AbortOnDropHandle::new(tokio::spawn(async move {
                while let Some(line) = lines.next().await {
                    print(&line);
                }
            }))
        });
        while let Some(line) = input.next_line().await? {
            match self.take(&line, false).await {
                Ok(true) => {}
                Ok(false) => break,
                Err(failure) => aside(&format!("error: {failure}")),
            }
        }
        Ok(())
    }

    /// Acts on one line. Returns whether to go on.
    async fn take(&mut self, line: &str, as_json: bool) -> Result<bool> {
        let command = line.trim().to_lowercase();
        let for_us = !self.partner.takes_slash_commands().await;
        match command.as_str() {
            "" => {}
            "/quit" | "/bye" | "/exit" => return Ok(false),
            "/help" => put_line(HELP),
            "/version" => put_line(concat!("sandgate ", env!("CARGO_PKG_VERSION"))),
            "/tools" if for_us => put_table(self.partner.tools()),
            "/servers" if for_us => put_table(self.partner.servers()),
            "/history" if for_us => self.history.iter().for_each(|line| put_line(line)),
            _ => self.say(line, as_json).await?,
        }
        Ok(true)
    }

    async fn say(&mut self, text: &str, as_json: bool) -> Result<()> {
        let context_id = self.last.as_ref().and_then(|reply| reply.context_id.clone());
        let task_id =
            self.last.as_mut().filter(|reply| reply.state.is_interrupted()).and_then(|reply| reply.task_id.take());
        let screen = Arc::new(Screen::new(!as_json && std::io::stdout().is_terminal()));
        let message = Outgoing { context_id, task_id, ..Outgoing::new(Content::text(text)) };
        let reply = tokio::select! {
            reply = self.partner.send(message, screen.clone()) => reply,
            _ = tokio::signal::ctrl_c() => Err(FailureKind::Canceled.because("the answer was canceled")),
        };
        let shown = screen.finish();
        if reply.as_ref().is_err_and(|failure| failure.kind == FailureKind::Canceled) {
            // The dropped call tells the agent in the background.
            tokio::time::sleep(Duration::from_millis(200)).await;
        }
        let reply = self.last.insert(reply?);
        let content = match reply.state {
            state if state.is_interrupted() => reply.content.clone(),
            sandgate_core::TaskState::Failed if !reply.content.is_blank() => {
                return Err(FailureKind::Failed.because(reply.content.only_text()));
            }
            _ => reply.clone().into_outcome()?,
        };
        if as_json {
            put_json(&reply_json(reply));
        } else if !shown || reply.state.is_interrupted() {
            put_line(&content.to_text());
        }
        self.history.extend([format!("You: {text}"), format!("Agent: {}", content.to_text())]);
        Ok(())
    }
}
