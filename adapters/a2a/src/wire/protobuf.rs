//! gRPC's messages, as the JSON that the other bindings carry.

use a2a_pb::protojson as pb;
use sandgate_core::find_number;
use serde::{Serialize, de::DeserializeOwned};
use serde_json::Value;
use tonic::{
    Status,
    codec::{Codec, DecodeBuf, Decoder, EncodeBuf, Encoder},
};

use super::{
    Method,
    read::{is_double, with_whole_numbers},
};

pub(crate) const SERVICE: &str = "/lf.a2a.v1.A2AService";

/// One type of message.
#[derive(Clone, Copy)]
pub(crate) struct Form {
    read: fn(&mut DecodeBuf<'_>) -> Result<Value, Status>,
    write: fn(Value, &mut EncodeBuf<'_>) -> Result<(), Status>,
}

/// What one end of a call sends and receives.
#[derive(Clone, Copy)]
pub(crate) struct Forms {
    sent: Form,
    received: Form,
}

impl Forms {
    pub(crate) fn of_client(method: Method) -> Self {
        let (sent, received) = match method {
            Method::Send => (form::<pb::SendMessageRequest>(), form::<pb::SendMessageResponse>()),
            Method::Stream => (form::<pb::SendMessageRequest>(), form::<pb::StreamResponse>()),
            Method::Get => (form::<pb::GetTaskRequest>(), form::<pb::Task>()),
            Method::List => (form::<pb::ListTasksRequest>(), form::<pb::ListTasksResponse>()),
            Method::Cancel => (form::<pb::CancelTaskRequest>(), form::<pb::Task>()),
            Method::Subscribe => (form::<pb::SubscribeToTaskRequest>(), form::<pb::StreamResponse>()),
            Method::SetHook => (form::<pb::TaskPushNotificationConfig>(), form::<pb::TaskPushNotificationConfig>()),
            Method::GetHook => {
                (form::<pb::GetTaskPushNotificationConfigRequest>(), form::<pb::TaskPushNotificationConfig>())
            }
            Method::ListHooks => (
                form::<pb::ListTaskPushNotificationConfigsRequest>(),
                form::<pb::ListTaskPushNotificationConfigsResponse>(),
            ),
            Method::DeleteHook => (form::<pb::DeleteTaskPushNotificationConfigRequest>(), EMPTY),
            Method::Card => (form::<pb::GetExtendedAgentCardRequest>(), form::<pb::AgentCard>()),
        };
        Self { sent, received }
    }

    pub(crate) fn of_server(method: Method) -> Self {
        let Self { sent, received } = Self::of_client(method);
        Self { sent: received, received: sent }
    }
}

const EMPTY: Form = Form { read: |_| Ok(Value::Null), write: |_, _| Ok(()) };

fn form<M: prost::Message + Default + Serialize + DeserializeOwned>() -> Form {
    Form {
        read: |bytes| {
            let invalid = |error: &dyn std::fmt::Display| {
                Status::invalid_argument(format!("the message is not valid A2A: {error}"))
            };
            let message = M::decode(bytes).map_err(|error| invalid(&error))?;
            Ok(with_whole_numbers(&serde_json::to_value(message).map_err(|error| invalid(&error))?))
        },
        write: |mut json, bytes| {
            keep_digits(&mut json);
            let unfit =
                |error: &dyn std::fmt::Display| Status::internal(format!("gRPC cannot carry this message: {error}"));
            serde_json::from_value::<M>(json)
                .map_err(|error| unfit(&error))?
                .encode(bytes)
                .map_err(|error| unfit(&error))
        },
    }
}

/// Protobuf's JSON values have only doubles. A data part that they would round goes as its JSON text, and such a
/// number elsewhere as its digits.
fn keep_digits(message: &mut Value) {
    match message {
        Value::Number(number) if !is_double(number) => *message = number.as_str().into(),
        Value::Array(items) => items.iter_mut().for_each(keep_digits),
        Value::Object(fields) => {
            let parts = fields.get_mut("parts").and_then(Value::as_array_mut).into_iter().flatten();
            for part in parts.filter(|part| rounded_in(part).is_some()) {
                *part = serde_json::json!({"text": part["data"].to_string(), "mediaType": "application/json"});
            }
            fields.values_mut().for_each(keep_digits);
        }
        _ => {}
    }
}

/// Where a part's data has a number that gRPC would round, as a JSON Pointer.
pub(crate) fn rounded_in(part: &Value) -> Option<String> {
    find_number(&part["data"], &|number| !is_double(number))
}

impl Codec for Forms {
    type Decode = Value;
    type Decoder = Form;
    type Encode = Value;
    type Encoder = Form;

    fn encoder(&mut self) -> Form {
        self.sent
    }

    fn decoder(&mut self) -> Form {
        self.received
    }
}

impl Encoder for Form {
    type Error = Status;
    type Item = Value;

    fn encode(&mut self, json: Value, bytes: &mut EncodeBuf<'_>) -> Result<(), Status> {
        (self.write)(json, bytes)
    }
}

impl Decoder for Form {
    type Error = Status;
    type Item = Value;

    fn decode(&mut self, bytes: &mut DecodeBuf<'_>) -> Result<Option<Value>, Status> {
        (self.read)(bytes).map(Some)
    }
}
