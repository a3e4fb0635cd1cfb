//! Between MCP's results and the core's content, with nothing lost on a round trip.

use base64::prelude::*;
use rmcp::{
    ErrorData,
    model::{ErrorCode, ProtocolVersion},
};
use sandgate_core::{
    Cause, Content, Failure, FailureKind, File, FileSource, INTERNAL_PREFIX, Object, Outcome, Part, object,
};
use serde_json::{Value, json};

/// How `structuredContent` stood to the text blocks: `true` for apart from them, or the one key that wrapped them.
const STRUCTURED: &str = "sandgate.structured";

/// A text of ours that follows a result's own blocks.
pub(crate) const POSTSCRIPT: &str = "sandgate.postscript";

/// The detail of a failure with the `code` and `data` of an MCP upstream's JSON-RPC error.
const RPC_ERROR: &str = "error";

/// The keys in a result's metadata for what its parts do not hold: each resource's own fields, and a prompt's.
const CONTENTS: &str = "sandgate.contents";
const DESCRIPTION: &str = "sandgate.description";

/// A `tools/call` result. Servers send structured content a second time as text, and the outcome has it once.
pub(crate) fn read_result(mut result: Value) -> Outcome {
    let mut content = Content::new(blocks(take(&mut result, "content")), meta(&result));
    let structured = take(&mut result, "structuredContent");
    if result["isError"] == true {
        let said = if content.is_blank() && !structured.is_null() { structured.to_string() } else { content.to_text() };
        let failure =
            FailureKind::Failed.because(if said.trim().is_empty() { "the tool reported an error" } else { &said });
        let is_plain = matches!(content.parts[..], [] | [Part::Text(_)]);
        let kept = [
            ("structuredContent", structured),
            ("content", if is_plain { Value::Null } else { content.parts.into_iter().map(block).collect() }),
            ("_meta", json!(Some(content.metadata).filter(|meta| !meta.is_empty()))),
        ];
        return Err(kept
            .into_iter()
            .filter(|(_, value)| !value.is_null())
            .fold(failure, |failure, (key, value)| failure.with(key, value)));
    }
    if structured.is_null() {
        return Ok(content);
    }
    let is_copy = |part: &Part, of: &Value| match part {
        Part::Text(text) => serde_json::from_str::<Value>(text).is_ok_and(|json| json == *of),
        _ => false,
    };
    let wrapped = structured.as_object().filter(|object| object.len() == 1).and_then(|object| object.iter().next());
    match (content.parts.iter().position(|part| is_copy(part, &structured)), wrapped, content.parts.as_mut_slice()) {
        (Some(place), _, parts) => parts[place] = Part::Data(structured),
        (None, Some((key, inner)), [Part::Text(text)]) if inner == text => {
            drop(content.metadata.insert(STRUCTURED.into(), json!(key)))
        }
        (None, Some((key, inner)), [only]) if is_copy(only, inner) => {
            *only = Part::Data(inner.clone());
            content.metadata.insert(STRUCTURED.into(), json!(key));
        }
        (None, _, []) => content.parts.push(Part::Data(structured)),
        (None, ..) => {
            content.parts.push(Part::Data(structured));
            content.metadata.insert(STRUCTURED.into(), true.into());
        }
    }
    Ok(content)
}

/// An upstream's JSON-RPC error stays one. Any other failure is a result with `isError`.
pub(crate) fn write_result(outcome: Outcome) -> Result<Value, ErrorData> {
    let Content { mut parts, metadata, .. } = match outcome {
        Ok(content) => content,
        Err(failure) => return rpc_error(&failure).map_or_else(|| Ok(write_failure(&failure)), Err),
    };
    let structured = match (metadata.get(STRUCTURED), parts.as_slice()) {
        (Some(Value::String(key)), [Part::Text(text)]) => Some(json!({ key: text })),
        (Some(Value::String(key)), [Part::Data(data)]) => Some(json!({ key: data })),
        (Some(Value::Bool(true)), [.., Part::Data(data)]) => Some(data.clone()).inspect(|_| drop(parts.pop())),
        _ => parts
            .iter()
            .find_map(|part| if let Part::Data(data @ Value::Object(_)) = part { Some(data.clone()) } else { None }),
    };
    parts.extend(metadata.get(POSTSCRIPT).and_then(Value::as_str).map(|text| Part::Text(text.into())));

    let mut result = object! {"content": parts.into_iter().map(block).collect::<Value>(), "isError": false};
    if let Some(data) = structured {
        result["structuredContent"] = data;
    }
    Ok(with_meta(result, metadata))
}

fn write_failure(failure: &Failure) -> Value {
    let said = json!([block(Part::Text(failure.message.clone()))]);
    let mut result = json!({
        "content": failure.detail("content").filter(|blocks| blocks.is_array()).unwrap_or(&said),
        "isError": true,
    });
    if let Some(data) = failure.detail("structuredContent") {
        result["structuredContent"] = data.clone();
    }
    let mut meta = failure.detail("_meta").and_then(Value::as_object).cloned().unwrap_or_default();
    meta.insert("sandgate/kind".into(), json!(failure.kind));
    meta.extend(failure.detail(Failure::RETRY_AFTER).map(|seconds| ("sandgate/retryAfter".into(), seconds.clone())));
    with_meta(result, meta)
}

/// Makes the failure a JSON-RPC error. Some codes have a client act, so the detail alone, which a plugin can write, does not.
pub(crate) fn as_rpc_error(failure: Failure, error: impl Into<Value>) -> Failure {
    failure.with(RPC_ERROR, error).caused_by(Cause::ProtocolError)
}

pub(crate) fn rpc_error(failure: &Failure) -> Option<ErrorData> {
    let error = failure.detail(RPC_ERROR).filter(|_| failure.cause() == Some(&Cause::ProtocolError))?;
    Some(ErrorData::new(
        ErrorCode(error["code"].as_i64()?.try_into().ok()?),
        failure.message.clone(),
        error.get("data").cloned(),
    ))
}

pub(crate) fn is_unknown_method(failure: &Failure) -> bool {
    rpc_error(failure).is_some_and(|error| error.code == ErrorCode::METHOD_NOT_FOUND)
}

/// Puts the blocks that an earlier revision lacks into forms that it has.
pub(crate) fn fit_to(version: &ProtocolVersion, result: &mut Value) {
    for block in result["content"].as_array_mut().into_iter().flatten() {
        match block["type"].as_str() {
            Some("resource_link") if *version < ProtocolVersion::V_2025_06_18 => {
                *block = json!({"type": "text", "text": block["uri"]})
            }
            Some("audio") if *version < ProtocolVersion::V_2025_03_26 => {
                *block = json!({
                    "type": "resource",
                    "resource": {"uri": "file:///audio", "mimeType": block["mimeType"], "blob": block["data"]},
                });
            }
            _ => {}
        }
    }
}

/// A `resources/read` result. Its texts are plain parts, so that a policy reads them as it does a tool's.
pub(crate) fn read_resource(mut result: Value) -> Content {
    let mut contents = items(take(&mut result, "contents"));
    let part = |resource: &mut Value| {
        let part = match (resource["text"].as_str(), file(resource, "blob")) {
            (Some(text), _) => Part::Text(text.into()),
            (None, Some(file)) => Part::File(File { name: resource["uri"].as_str().map(Into::into), ..file }),
            (None, None) => Part::Other(json!({"type": "resource", "resource": resource})),
        };
        if let Value::Object(fields) = resource {
            fields.retain(|key, _| key != "text" && key != "blob");
        }
        part
    };
    let mut content = Content::new(contents.iter_mut().map(part).collect(), meta(&result));
    content.metadata.insert(CONTENTS.into(), contents.into());
    content
}

pub(crate) fn write_resource(Content { parts, mut metadata, .. }: Content, uri: &str) -> Value {
    let mut own_fields = items(metadata.shift_remove(CONTENTS).unwrap_or_default()).into_iter();
    let resource = |part: Part| {
        let mut resource = own_fields.next().filter(Value::is_object).unwrap_or_else(|| json!({ "uri": uri }));
        match part {
            Part::File(File { source: FileSource::Bytes(bytes), .. }) => {
                resource["blob"] = BASE64_STANDARD.encode(bytes).into()
            }
            part => resource["text"] = part.to_text().into(),
        }
        resource
    };
    with_meta(json!({"contents": parts.into_iter().map(resource).collect::<Value>()}), metadata)
}

/// A `prompts/get` result. Its messages are its one data part.
pub(crate) fn read_prompt(mut result: Value) -> Content {
    let mut content = Content { metadata: meta(&result), ..Content::data(take(&mut result, "messages")) };
    content.metadata.extend(result.get("description").map(|text| (DESCRIPTION.into(), text.clone())));
    content
}

/// A policy may have answered with anything, which then is the one message.
pub(crate) fn write_prompt(content: Content) -> Value {
    let as_message = || json!([{"role": "user", "content": {"type": "text", "text": content.to_text()}}]);
    let messages = content.first_data().filter(|data| data.is_array()).cloned().unwrap_or_else(as_message);
    with_meta(json!({"messages": messages, "description": content.metadata.get(DESCRIPTION)}), content.metadata)
}

/// A result's `_meta`, without what is about the connection, or would pass for a note of the gateway's.
fn meta(result: &Value) -> Object {
    let mut meta = result["_meta"].as_object().cloned().unwrap_or_default();
    meta.retain(|key, _| !key.starts_with("io.modelcontextprotocol/") && !key.starts_with(INTERNAL_PREFIX));
    meta
}

fn with_meta(mut result: Value, mut meta: Object) -> Value {
    meta.retain(|key, _| !key.starts_with(INTERNAL_PREFIX));
    if !meta.is_empty() {
        result["_meta"] = meta.into();
    }
    result
}

pub(crate) fn blocks(list: Value) -> Vec<Part> {
    let part = |mut block: Value| {
        let fields = block.as_object_mut().map_or(0, |fields| {
            fields.retain(|_, value| !value.is_null());
            fields.len()
        });
        match (block["type"].as_str(), fields) {
            (Some("text"), 2) if block["text"].is_string() => {
                Part::Text(serde_json::from_value(take(&mut block, "text")).unwrap_or_default())
            }
            (Some("image" | "audio"), 3) => file(&block, "data").map_or(Part::Other(block), Part::File),
            _ => Part::Other(block),
        }
    };
    items(list).into_iter().map(part).collect()
}

fn file(holder: &Value, key: &str) -> Option<File> {
    let source = FileSource::Bytes(BASE64_STANDARD.decode(holder[key].as_str()?).ok()?);
    let media_type = holder["mimeType"].as_str().unwrap_or("application/octet-stream").into();
    Some(File { name: None, media_type, source, extra: Object::new() })
}

pub(crate) fn block(part: Part) -> Value {
    let File { name, media_type, source, .. } = match part {
        Part::Text(text) => return object! {"type": "text", "text": text},
        Part::Data(data) => return object! {"type": "text", "text": data.to_string()},
        Part::Other(block) => return block,
        Part::File(file) => file,
    };
    let name = name.unwrap_or_else(|| "file".into());
    match (source, media_type.split('/').next()) {
        (FileSource::Url(url), _) => json!({"type": "resource_link", "uri": url, "name": name, "mimeType": media_type}),
        (FileSource::Bytes(bytes), Some(kind @ ("image" | "audio"))) => {
            object! {"type": kind, "data": BASE64_STANDARD.encode(bytes), "mimeType": media_type.as_str()}
        }
        (FileSource::Bytes(bytes), _) => {
            let uri = url::Url::parse("file:///").and_then(|root| root.join(&name)).map_or(name, Into::into);
            json!({
                "type": "resource",
                "resource": {"uri": uri, "mimeType": media_type, "blob": BASE64_STANDARD.encode(bytes)},
            })
        }
    }
}

/// Takes a field out of what may not be an object.
pub(crate) fn take(object: &mut Value, key: &str) -> Value {
    object.get_mut(key).map(Value::take).unwrap_or_default()
}

/// Changes the bytes of each binary resource in a result.
pub(crate) fn rewrite_blobs(value: &mut Value, rewrite: &impl Fn(&mut Vec<u8>)) {
    if value["uri"].is_string()
        && let Some(mut bytes) = value["blob"].as_str().and_then(|blob| BASE64_STANDARD.decode(blob).ok())
    {
        rewrite(&mut bytes);
        value["blob"] = BASE64_STANDARD.encode(bytes).into();
    }
    for key in ["result", "content", "contents", "messages", "resource"] {
        match value.get_mut(key) {
            Some(Value::Array(items)) => items.iter_mut().for_each(|item| rewrite_blobs(item, rewrite)),
            Some(inner) => rewrite_blobs(inner, rewrite),
            None => {}
        }
    }
}

pub(crate) fn items(list: Value) -> Vec<Value> {
    if let Value::Array(items) = list { items } else { Vec::new() }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_result_comes_back_as_it_was_and_reads_once() {
        let text = |text: &str| json!({"type": "text", "text": text});
        let image = json!({"type": "image", "data": "AAEC", "mimeType": "image/png"});
        let annotated = json!({"type": "text", "text": "hi", "annotations": {"priority": 1}});
        for (blocks, structured, read) in [
            (json!([text(r#"{"a":1}"#)]), json!({"a": 1}), r#"{"a":1}"#),
            (json!([text("sunny")]), json!({"result": "sunny"}), "sunny"),
            (json!([text("[1,2]")]), json!({"result": [1, 2]}), "[1,2]"),
            (json!([annotated, image]), json!({"a": 1}), "hi\n[file, image/png, 3 bytes]\n{\"a\":1}"),
        ] {
            let result =
                json!({"content": blocks, "isError": false, "structuredContent": structured, "_meta": {"k": "v"}});
            let content = read_result(result.clone()).unwrap();
            assert_eq!(content.to_text(), read);
            assert_eq!(write_result(Ok(content)).unwrap(), result);
        }
    }
}
