//! Between MCP's results and the core's content, with nothing lost on a round trip.

use base64::prelude::*;
use sandgate_core::{Content, FailureKind, File, FileSource, INTERNAL_PREFIX, Object, Outcome, Part};
use serde_json::{Value, json};

/// How `structuredContent` stood to the text blocks: `true` for apart from them, or the one key that wrapped them.
const STRUCTURED: &str = "sandgate.structured";

/// A `tools/call` result. Servers send structured content a second time as text, and the outcome has it once.
pub(crate) fn read_result(mut result: Value) -> Outcome {
    let mut content = Content {
        parts: blocks(take(&mut result, "content")),
        metadata: result["_meta"].as_object().cloned().unwrap_or_default(),
    };
    content.metadata.retain(|key, _| !key.starts_with("io.modelcontextprotocol/"));
    let structured = take(&mut result, "structuredContent");
    if result["isError"] == true {
        let said = if content.is_blank() && !structured.is_null() { structured.to_string() } else { content.to_text() };
        let failure =
            FailureKind::Failed.because(if said.trim().is_empty() { "the tool reported an error" } else { &said });
        return Err(if structured.is_null() { failure } else { failure.with("structuredContent", structured) });
    }
    if structured.is_null() {
        return Ok(content);
    }
    let is_copy = |part: &Part, of: &Value| matches!(part, Part::Text(text) if serde_json::from_str::<Value>(text).is_ok_and(|json| json == *of));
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

pub(crate) fn write_result(outcome: Outcome) -> Value {
    let Content { mut parts, mut metadata } = match outcome {
        Ok(content) => content,
        Err(failure) => {
            let mut result = json!({"content": [block(Part::Text(failure.message.clone()))], "isError": true});
            result["_meta"] = json!({"sandgate/kind": failure.kind});
            failure.detail("structuredContent").inspect(|data| result["structuredContent"] = json!(data));
            return result;
        }
    };
    let structured = match (metadata.get(STRUCTURED), parts.as_slice()) {
        (Some(Value::String(key)), [Part::Text(text)]) => Some(json!({ key: text })),
        (Some(Value::String(key)), [Part::Data(data)]) => Some(json!({ key: data })),
        (Some(Value::Bool(true)), [.., Part::Data(data)]) => Some(data.clone()).inspect(|_| drop(parts.pop())),
        _ => parts
            .iter()
            .find_map(|part| if let Part::Data(data @ Value::Object(_)) = part { Some(data.clone()) } else { None }),
    };
    metadata.retain(|key, _| !key.starts_with(INTERNAL_PREFIX));
    let mut result = json!({"content": parts.into_iter().map(block).collect::<Value>(), "isError": false});
    structured.into_iter().for_each(|data| result["structuredContent"] = data);
    if !metadata.is_empty() {
        result["_meta"] = metadata.into();
    }
    result
}

/// The `contents` of a `resources/read` result.
pub(crate) fn read_resource(mut result: Value) -> Content {
    let part = |resource: Value| match (resource["text"].as_str(), file(&resource, "blob")) {
        (Some(text), _) => Part::Text(text.into()),
        (None, Some(file)) => Part::File(File { name: resource["uri"].as_str().map(Into::into), ..file }),
        (None, None) => Part::Other(json!({"type": "resource", "resource": resource})),
    };
    items(take(&mut result, "contents")).into_iter().map(part).collect::<Vec<_>>().into()
}

fn blocks(list: Value) -> Vec<Part> {
    let part = |mut block: Value| {
        let fields = block.as_object().map_or(0, Object::len);
        match (block["type"].as_str(), fields) {
            (Some("text"), 2) if block["text"].is_string() => {
                Part::Text(take(&mut block, "text").as_str().unwrap_or_default().into())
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

fn block(part: Part) -> Value {
    let File { name, media_type, source, .. } = match part {
        Part::Text(text) => return json!({"type": "text", "text": text}),
        Part::Data(data) => return json!({"type": "text", "text": data.to_string()}),
        Part::Other(block) => return block,
        Part::File(file) => file,
    };
    let name = name.unwrap_or_else(|| "file".into());
    match (source, media_type.split('/').next()) {
        (FileSource::Url(url), _) => json!({"type": "resource_link", "uri": url, "name": name, "mimeType": media_type}),
        (FileSource::Bytes(bytes), Some(kind @ ("image" | "audio"))) => {
            json!({"type": kind, "data": BASE64_STANDARD.encode(bytes), "mimeType": media_type})
        }
        (FileSource::Bytes(bytes), _) => {
            let uri = url::Url::parse("file:///").and_then(|root| root.join(&name)).map_or(name, Into::into);
            json!({"type": "resource", "resource": {"uri": uri, "mimeType": media_type, "blob": BASE64_STANDARD.encode(bytes)}})
        }
    }
}

/// Takes a field out of what may not be an object.
pub(crate) fn take(object: &mut Value, key: &str) -> Value {
    object.get_mut(key).map(Value::take).unwrap_or_default()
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
            assert_eq!(write_result(Ok(content)), result);
        }
    }
}
