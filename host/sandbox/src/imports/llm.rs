use sandgate_core::{Answer, HostReply, Prompt, Request, Result, ToolRequest, ToolResponse, Turn};

use super::Served;
use crate::{
    bindings::{llm, types},
    convert::{Lift, failure, json, lift_extra, lower_extra},
    guest::Guest,
};

impl llm::Host for Guest {
    async fn complete(&mut self, prompt: llm::Prompt, tools: Vec<types::Tool>) -> Served<llm::Answer> {
        let request = prompt.lift().and_then(|prompt| Ok(Request::Complete { prompt, tools: tools.lift()? }));
        serve!(self, request, HostReply::Answer(answer) => answer.into())
    }

    async fn run(&mut self, prompt: llm::Prompt, tools: Vec<String>) -> Served<types::Content> {
        serve!(self, prompt.lift().map(|prompt| Request::Run { prompt, tools }), HostReply::Content(content) => content.into())
    }
}

impl Lift for llm::Prompt {
    type Core = Prompt;

    fn lift(self) -> Result<Prompt> {
        let options = self.options.map(|options| json("`options`", &options)).transpose()?.unwrap_or_default();
        Ok(Prompt { instructions: self.instructions, turns: self.turns.lift()?, options, lasting_turns: None })
    }
}

impl Lift for llm::Turn {
    type Core = Turn;

    fn lift(self) -> Result<Turn> {
        Ok(match self {
            Self::User(content) => Turn::User(content.lift()?),
            Self::Assistant(llm::Answer { text, tool_requests, extra }) => Turn::Assistant(Answer {
                text,
                tool_requests: tool_requests.lift()?,
                extra: lift_extra(extra)?,
                ..Answer::default()
            }),
            Self::Tool(llm::ToolResponse { id, outcome }) => {
                let outcome = match outcome {
                    Ok(content) => Ok(content.lift()?),
                    Err(failed) => Err(failure(failed)),
                };
                Turn::Tool(ToolResponse { id, outcome })
            }
        })
    }
}

impl Lift for llm::ToolRequest {
    type Core = ToolRequest;

    fn lift(self) -> Result<ToolRequest> {
        let Self { id, name, arguments, extra } = self;
        Ok(ToolRequest { id, name, arguments: json("`arguments`", &arguments)?, extra: lift_extra(extra)? })
    }
}

impl From<Answer> for llm::Answer {
    fn from(Answer { text, tool_requests, extra, .. }: Answer) -> Self {
        let request = |ToolRequest { id, name, arguments, extra }| llm::ToolRequest {
            id,
            name,
            arguments: arguments.to_string(),
            extra: lower_extra(extra),
        };
        Self { text, tool_requests: tool_requests.into_iter().map(request).collect(), extra: lower_extra(extra) }
    }
}
