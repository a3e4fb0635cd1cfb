//! What kind of plugin a script is, and a skill's tools.

use std::collections::HashMap;

use oxc_ast::ast::{BindingPattern, Expression, FormalParameter, ObjectPattern, Program};
use oxc_span::GetSpan;
use sandgate_sdk::{Value, json};

use crate::{
    Fault,
    exports::{self, Exported},
    jsdoc::{Doc, Named},
    schema,
    types::{self, Field, Type},
};

const POLICY: [&str; 3] = ["mapTools", "beforeCall", "afterCall"];
const TRANSLATOR: [&str; 3] = ["toolsFor", "messageFor", "resultFor"];

pub fn describe(program: &Program<'_>) -> Result<(&'static str, Vec<Value>), Fault> {
    let functions = exports::functions(program)?;
    let has = |name: &str| exports::has(program, name);
    match (POLICY.into_iter().any(has), TRANSLATOR.into_iter().any(has)) {
        (true, true) => Err(Fault::of_all("it has the hooks of a policy and of a translator; it must be only one")),
        (true, false) => Ok(("policy", Vec::new())),
        (false, true) if has("toolsFor") && has("messageFor") => Ok(("translator", Vec::new())),
        (false, true) => Err(Fault::of_all("a translator needs both `toolsFor` and `messageFor`")),
        (false, false) => {
            exports::require_unwrapped(program)?;
            if functions.is_empty() {
                return Err(Fault::of_all("it has no tool; write `export function`"));
            }
            let (reader, mut tools) = (Reader { program, named: types::definitions(program) }, Vec::<Value>::new());
            for function in &functions {
                let in_tool = |reason| Fault::at(function.at, format!("in the tool {}, {reason}", function.name));
                let tool = reader.tool(function).map_err(in_tool)?;
                let name = &tool["tool"]["name"];
                if tools.iter().any(|earlier| earlier["tool"]["name"] == *name) {
                    return Err(Fault::at(function.at, format!("two tools are named {name}")));
                }
                tools.push(tool);
            }
            Ok(("skill", tools))
        }
    }
}

struct Reader<'p, 'a> {
    program: &'p Program<'a>,
    named: HashMap<String, Type>,
}

impl Reader<'_, '_> {
    /// As the SDK's `Described`.
    fn tool(&self, Exported { name, doc, parameters, .. }: &Exported<'_, '_>) -> Result<Value, String> {
        let tags = doc.parameters();
        let (input_schema, order) = match (&parameters.items[..], &parameters.rest) {
            (_, Some(rest)) => return Err(self.not_plain(rest.as_ref())),
            ([only], _) if let BindingPattern::ObjectPattern(pattern) = &only.pattern => {
                (self.destructured(only, pattern, &tags)?, None)
            }
            (all, _) => {
                let fields =
                    all.iter().map(|parameter| self.argument(parameter, &tags)).collect::<Result<Vec<_>, _>>()?;
                let order: Vec<_> = fields.iter().map(|field| field.name.clone()).collect();
                let mut schema = schema::of(&schema::resolve(&Type::Object { fields, rest: None }, &self.named, &[])?);
                for (name, parameter) in order.iter().zip(all) {
                    self.note_default(&mut schema, name, parameter.initializer.as_deref());
                }
                (schema, Some(order))
            }
        };
        let (is_read_only, renamed) =
            (doc.tag("readOnly").is_some(), doc.tag("name").filter(|tag| !tag.text.is_empty()));
        let hints =
            json!({"readOnlyHint": is_read_only, "idempotentHint": is_read_only || doc.tag("idempotent").is_some()});
        let tool = json!({
            "name": renamed.map_or_else(|| snake_case(name), |tag| tag.text.clone()),
            "description": doc.description,
            "inputSchema": input_schema,
            "extra": {"annotations": hints},
        });
        Ok(json!({"tool": tool, "exported": name, "parameters": order}))
    }

    fn argument(&self, parameter: &FormalParameter<'_>, tags: &[Named<'_>]) -> Result<Field, String> {
        let BindingPattern::BindingIdentifier(id) = &parameter.pattern else { return Err(self.not_plain(parameter)) };
        let (name, mut doc) = (id.name.as_str(), Doc::before(self.program, parameter.span.start));
        let tag = tags.iter().find(|tag| tag.name == name);
        if let Some(tag) = tag.filter(|tag| !tag.description.is_empty()) {
            doc.description = tag.description.into();
        }
        let inline = doc.tag("type").map(|tag| Type::of_tag(&tag.named(), &[], ""));
        let kind =
            self.written(parameter, tag, tags).or(inline).or_else(|| self.inferred(parameter.initializer.as_deref()?));
        Ok(Field {
            name: name.into(),
            kind: kind.ok_or_else(|| needs_type(name))?,
            is_optional: parameter.optional
                || parameter.initializer.is_some()
                || tag.is_some_and(|tag| tag.is_optional),
            doc,
        })
    }

    /// A lone destructured parameter takes all the arguments.
    fn destructured(
        &self,
        parameter: &FormalParameter<'_>,
        pattern: &ObjectPattern<'_>,
        tags: &[Named<'_>],
    ) -> Result<Value, String> {
        let defaults: Vec<_> = (pattern.properties.iter())
            .map(|property| {
                let default =
                    if let BindingPattern::AssignmentPattern(it) = &property.value { Some(&it.right) } else { None };
                (property.key.static_name().unwrap_or_default().into_owned(), default)
            })
            .collect();
        let inferred = |(name, default): &(String, Option<&Expression>)| {
            let kind =
                default.and_then(|default| self.inferred(default)).unwrap_or_else(|| Type::Refused(needs_type(name)));
            Field { name: name.clone(), kind, is_optional: true, doc: Doc::default() }
        };
        let kind = self.written(parameter, tags.first(), tags);
        let kind = kind.unwrap_or_else(|| Type::Object { fields: defaults.iter().map(inferred).collect(), rest: None });
        let mut members = schema::members_of(schema::resolve(&kind, &self.named, &[])?);
        members.retain(|member| !matches!(member, Type::Plain("null")));
        let mut schema = schema::of(&Type::Union(members));
        if schema["type"] != "object" {
            return Err("the destructured parameter needs one object type".into());
        }
        defaults.iter().for_each(|(name, default)| self.note_default(&mut schema, name, *default));
        Ok(schema)
    }

    fn written(&self, parameter: &FormalParameter<'_>, tag: Option<&Named<'_>>, tags: &[Named<'_>]) -> Option<Type> {
        let annotated = parameter.type_annotation.as_ref().map(|it| Type::of(self.program, &it.type_annotation));
        annotated.or_else(|| {
            tag.filter(|tag| tag.written_type.is_some()).map(|tag| Type::of_tag(tag, tags, &format!("{}.", tag.name)))
        })
    }

    fn inferred(&self, default: &Expression<'_>) -> Option<Type> {
        self.value_of(default).map(|value| Type::Plain(schema::type_of(&value)))
    }

    fn value_of(&self, expression: &Expression<'_>) -> Option<Value> {
        match expression
            .get_identifier_reference()
            .and_then(|constant| self.named.get(&format!("typeof {}", constant.name)))
        {
            Some(Type::Literal(value)) => Some(value.clone()),
            _ => types::literal(expression),
        }
    }

    fn note_default(&self, schema: &mut Value, name: &str, default: Option<&Expression<'_>>) {
        let property = schema.get_mut("properties").and_then(|all| all.get_mut(name));
        if let Some((property, value)) = property.zip(default.and_then(|default| self.value_of(default))) {
            property["default"] = value;
        }
    }

    fn not_plain(&self, parameter: &impl GetSpan) -> String {
        format!("the parameter `{}` must be a plain name", parameter.span().source_text(self.program.source_text))
    }
}

fn needs_type(name: &str) -> String {
    format!("the parameter `{name}` needs a type, as in `@param {{string}} {name}`")
}

/// `parseHTMLPage` is `parse_html_page`.
fn snake_case(name: &str) -> String {
    let letters: Vec<_> = name.chars().collect();
    let starts_word = |place: usize| {
        let (before, after) = (letters[place - 1], letters.get(place + 1));
        let ends_acronym = before.is_ascii_uppercase() && after.is_some_and(char::is_ascii_lowercase);
        letters[place].is_ascii_uppercase() && (before.is_ascii_lowercase() || before.is_ascii_digit() || ends_acronym)
    };
    let spaced = (0..letters.len())
        .flat_map(|place| (place > 0 && starts_word(place)).then_some('_').into_iter().chain([letters[place]]));
    spaced.collect::<String>().to_lowercase()
}
