//! Agents.

use sandgate_agent::{AgentSpec, Knowledge};
use sandgate_core::{Patterns, Profile, Result, Template};

use super::Wiring;
use crate::config::settings;

impl Wiring<'_> {
    /// The main agent, and the others.
    pub(super) fn agents(&self) -> Result<(AgentSpec, Vec<AgentSpec>)> {
        let settings = &self.config.settings;
        let main = self.agent("agent", self.main_id(), &settings.agent)?;
        let other = |(name, agent): (&String, &settings::Agent)| {
            let key = format!("agents.{name}");
            if name == self.main_id() || agent.id.as_ref().is_some_and(|id| id != name) {
                return Err(self
                    .config
                    .fault(key, "its id is its table's name, which must differ from the main agent's id"));
            }
            if name.parse::<sandgate_core::AgentId>().is_err() {
                return Err(self.config.fault(key, "its name is part of a URL; use letters, digits and _ - ."));
            }
            self.agent(&key, name, agent)
        };
        Ok((main, settings.agents.iter().map(other).collect::<Result<_>>()?))
    }

    pub(super) fn main_id(&self) -> &str {
        self.config.settings.main_id()
    }

    pub(super) fn template(&self, text: &str) -> Template {
        Template::new(text.replace("{AGENT_ID}", self.main_id()))
    }

    fn agent(&self, key: &str, id: &str, agent: &settings::Agent) -> Result<AgentSpec> {
        let settings = &self.config.settings;
        let model = agent.model.clone().filter(|model| !model.is_empty());
        let fallback_model = agent.fallback_model.clone().filter(|model| !model.is_empty());
        for (role, model) in [("model", &model), ("fallback_model", &fallback_model)] {
            let resolved = model.as_ref().map(|model| self.providers.resolve(model)).transpose();
            resolved.map_err(|failure| self.config.fault(format_args!("{key}.{role}"), failure))?;
        }
        if agent.instructions.as_ref().is_some_and(|text| self.template(text).secrets().next().is_some()) {
            return Err(self.config.fault(
                format_args!("{key}.instructions"),
                "a caller's secrets are for upstreams, and may not go to a model",
            ));
        }
        if agent.max_steps == 0 {
            return Err(self.config.fault(format_args!("{key}.max_steps"), "it must be at least 1"));
        }
        let roles = [
            ("memory", agent.memory.as_ref()),
            ("knowledge.source", agent.knowledge.as_ref().map(|knowledge| &knowledge.source)),
        ];
        for (role, source) in roles.into_iter().filter_map(|(role, source)| Some((role, source?))) {
            if !settings.upstreams.contains_key(source) && !settings.plugins.contains_key(source) {
                return Err(self
                    .config
                    .fault(format_args!("{key}.{role}"), format_args!("there is no upstream or plugin {source:?}")));
            }
        }
        let description =
            agent.description.clone().unwrap_or_else(|| "An agent whose skills run in a WebAssembly sandbox.".into());
        let profile = Profile {
            id: id.into(),
            name: agent.name.clone().unwrap_or_else(|| if id == "sandgate" { "Sandgate".into() } else { id.into() }),
            organization: agent.organization.clone(),
            chat_name: agent.chat_skill.name.clone().unwrap_or_else(|| "Chat".into()),
            chat_description: agent.chat_skill.description.clone().unwrap_or_else(|| description.clone()),
            description,
            agent_id_required: agent.agent_id_required,
            pushes: settings.push.enabled,
        };
        Ok(AgentSpec {
            profile,
            model,
            fallback_model,
            max_tools: agent.max_tools.get().into(),
            instructions: agent.instructions.as_deref().map(|text| self.template(text)),
            tools: Patterns::new(&agent.tools),
            publish: Patterns::new(&agent.publish),
            chat: agent.chat.clone().filter(|tool| !tool.is_empty()),
            max_steps: agent.max_steps.into(),
            history_window: agent.history_window.map(|turns| turns as usize),
            history_timeout: agent.history_timeout.map(|timeout| timeout.0),
            memory: agent.memory.clone(),
            knowledge: agent.knowledge.clone().map(|settings::Knowledge { source, prefix, rewrite }| Knowledge {
                source,
                prefix,
                rewrite,
            }),
            share_notifications: agent.share_notifications,
        })
    }
}
