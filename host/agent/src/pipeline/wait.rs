//! Waiting for a person: the task parks if it can be resumed from here, and otherwise the call stays open.

use sandgate_core::{Asked, Content, StepKind};

use super::Scope;
use crate::journal::{Durability, Flow, Parked, Stop};

/// The kind and the name of the step that waits.
pub(crate) fn subject(asked: &Asked) -> (StepKind, &str) {
    match asked {
        Asked::Question(question) => (StepKind::Question, &question.from),
        Asked::Approval(call) => (StepKind::Approval, call.tool.as_str()),
        Asked::Consent(consent) => (StepKind::Question, &consent.account),
    }
}

impl Scope {
    /// The caller's answer, or the approver's name. `upstream_task` is the agent's task whose question it is.
    pub(super) async fn wait(&self, asked: Asked, upstream_task: Option<(String, String)>) -> Flow<Content> {
        let (kind, name) = subject(&asked);
        let step = match &asked {
            Asked::Question(question) => self.cursor.begin(kind, name, &question.content.to_text()),
            Asked::Approval(call) => self.cursor.begin(kind, name, &call.arguments),
            Asked::Consent(_) => self.cursor.begin(kind, name, &"connect an account"),
        };
        let parking = step.clone().filter(|_| self.can_park(&asked));
        let waiting = async {
            // Several calls may have lacked the same one.
            if let Asked::Consent(consent) = &asked
                && self.generation().has_consent(consent).await
            {
                return Ok(Content::default());
            }
            match parking {
                Some(step) => {
                    Err(Stop::Parked(Box::new(Parked { step, asked, upstream_tasks: Vec::from_iter(upstream_task) })))
                }
                None => Ok(self.frame.watcher.wait_for(asked).await?),
            }
        };
        let answer = self.cursor.record(step, Durability::Pure, waiting).await?;
        self.label_files(&answer).await?;
        Ok(answer)
    }

    fn can_park(&self, asked: &Asked) -> bool {
        let Some(journal) = &self.cursor.journal else { return false };
        let is_for_a_task = !matches!(asked, Asked::Question(_)) || journal.parks_questions();
        self.frame.may_park && is_for_a_task && journal.obstacle(self.cursor.path()).is_none()
    }
}
