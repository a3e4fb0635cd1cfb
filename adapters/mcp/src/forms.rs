//! Between the core's questions and answers, and MCP's elicitation.

use sandgate_core::{Content, Envelope, Object, Question};
use serde_json::{Value, json};

/// The one field of a form whose answer is no flat object.
const FIELD: &str = "answer";

/// A person's answer as a form's content, with the defaults. None if it cannot be that, or leaves out a required field.
pub(crate) fn fill(schema: &Value, answer: &Content) -> Option<Object> {
    let (fields, text) = (schema["properties"].as_object().cloned().unwrap_or_default(), answer.only_text());
    let required: Vec<_> = schema["required"].as_array().into_iter().flatten().filter_map(Value::as_str).collect();
    let mut form = match answer.first_data().cloned().or_else(|| serde_json::from_str(&text).ok()) {
        Some(Value::Object(form)) => form,
        _ if fields.is_empty() => Object::new(),
        value => {
            let name = if fields.len() == 1 {
                fields.keys().next()?
            } else {
                *required.first().filter(|_| required.len() == 1)?
            };
            let value = match (fields.get(name)?["type"].as_str(), text.trim().to_lowercase().as_str()) {
                (Some("string"), _) if answer.first_data().is_none() => text.trim().into(),
                (Some("boolean"), "yes" | "y") => true.into(),
                (Some("boolean"), "no" | "n") => false.into(),
                _ => value?,
            };
            Object::from_iter([(name.into(), value)])
        }
    };
    for (name, default) in fields.iter().filter_map(|(name, field)| Some((name, field.get("default")?))) {
        form.entry(name).or_insert_with(|| default.clone());
    }
    required.iter().all(|name| form.contains_key(*name)).then_some(form)
}

/// A question, as the requests that an MCP client answers.
pub(crate) struct Inquiry {
    pub(crate) requests: Object,
    form: Form,
}

enum Form {
    /// An upstream's own requests.
    Relayed,
    Whole,
    Wrapped,
}

impl Inquiry {
    /// The upstream's own requests, if the question has them. Otherwise it is one request, of this name.
    pub(crate) fn of(question: &Content, schema: Option<&Value>, relayed: Option<&Object>, name: &str) -> Self {
        if let Some(requests) = relayed {
            return Self { requests: requests.clone(), form: Form::Relayed };
        }
        let field = |schema: &Value| json!({"type": "object", "properties": {FIELD: schema}, "required": [FIELD]});
        let is_form = |(schema, _): &(Value, Form)| {
            serde_json::from_value::<rmcp::model::ElicitationSchema>(schema.clone()).is_ok()
        };
        let mut forms =
            schema.into_iter().flat_map(|schema| [(schema.clone(), Form::Whole), (field(schema), Form::Wrapped)]);
        let (schema, form) = forms.find(is_form).unwrap_or_else(|| (field(&json!({"type": "string"})), Form::Wrapped));
        Self {
            form,
            ..Self::of_one(name, json!({"mode": "form", "message": question.to_text(), "requestedSchema": schema}))
        }
    }

    /// One elicitation with these parameters.
    pub(crate) fn of_one(name: &str, params: Value) -> Self {
        let request = json!({"method": "elicitation/create", "params": params});
        Self { requests: Object::from_iter([(name.into(), request)]), form: Form::Whole }
    }

    /// The capabilities that a client needs for it.
    pub(crate) fn capabilities(&self) -> impl Iterator<Item = &str> {
        self.requests.values().filter_map(|request| request["method"].as_str()?.split('/').next())
    }

    /// The answer that these responses are, if there is one for each request.
    pub(crate) fn answer(&self, responses: &Object) -> Option<Content> {
        let given =
            |name: &String| Some((name.clone(), responses.get(name).filter(|response| response.is_object())?.clone()));
        let responses: Object = self.requests.keys().map(given).collect::<Option<_>>()?;
        let first = responses.values().next()?;
        let value = if matches!(self.form, Form::Wrapped) { &first["content"][FIELD] } else { &first["content"] };
        let mut answer = value.as_str().map_or_else(|| Content::data(value.clone()), Content::text);
        if let Form::Relayed = self.form {
            return Some(answer.enveloped(Envelope::Responses(responses)));
        }
        if first["action"] != "accept" {
            answer.metadata.insert(Question::DECLINE.into(), true.into());
        }
        Some(answer)
    }
}
