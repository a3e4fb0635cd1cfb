// The official JavaScript client of A2A 1.0, on any binding. `harness/a2a_sdk.py` describes what it reads and prints.

const readline = require("node:readline");
const a2a = require("@a2a-js/sdk");
const { ClientFactory, JsonRpcTransportFactory, RestTransportFactory } = require("@a2a-js/sdk/client");
const { GrpcTransportFactory } = require("@a2a-js/sdk/client/grpc");

const TRANSPORTS = { JSONRPC: JsonRpcTransportFactory, "HTTP+JSON": RestTransportFactory, GRPC: GrpcTransportFactory };

const Sent = {
  toJSON: (sent) => ("messageId" in sent ? { message: a2a.Message.toJSON(sent) } : { task: a2a.Task.toJSON(sent) }),
};
const Config = a2a.TaskPushNotificationConfig;

// The client's method, and the types of its request and its result.
const METHODS = {
  SendMessage: ["sendMessage", a2a.SendMessageRequest, Sent],
  SendStreamingMessage: ["sendMessageStream", a2a.SendMessageRequest, a2a.StreamResponse],
  SubscribeToTask: ["resubscribeTask", a2a.SubscribeToTaskRequest, a2a.StreamResponse],
  GetTask: ["getTask", a2a.GetTaskRequest, a2a.Task],
  ListTasks: ["listTasks", a2a.ListTasksRequest, a2a.ListTasksResponse],
  CancelTask: ["cancelTask", a2a.CancelTaskRequest, a2a.Task],
  CreateTaskPushNotificationConfig: ["createTaskPushNotificationConfig", Config, Config],
  GetTaskPushNotificationConfig: ["getTaskPushNotificationConfig", a2a.GetTaskPushNotificationConfigRequest, Config],
  ListTaskPushNotificationConfigs: [
    "listTaskPushNotificationConfig",
    a2a.ListTaskPushNotificationConfigsRequest,
    a2a.ListTaskPushNotificationConfigsResponse,
  ],
  DeleteTaskPushNotificationConfig: [
    "deleteTaskPushNotificationConfig",
    a2a.DeleteTaskPushNotificationConfigRequest,
    { toJSON: () => ({}) },
  ],
  GetExtendedAgentCard: ["getAgentCard", null, a2a.AgentCard],
};

const tell = (fields) => console.log(JSON.stringify(fields));

async function call({ url, binding, headers, method, params }) {
  const client = await new ClientFactory({ transports: [new TRANSPORTS[binding]()] }).createFromUrl(`${url}/`);
  const [name, Request, Result] = METHODS[method];
  const options = { serviceParameters: headers };
  const reply = Request ? client[name](Request.fromJSON(params), options) : client[name](options);
  for await (const result of Symbol.asyncIterator in reply ? reply : [reply]) tell({ result: Result.toJSON(result) });
}

async function main() {
  for await (const line of readline.createInterface({ input: process.stdin })) {
    await call(JSON.parse(line)).then(
      () => tell({}),
      (error) => tell({ error: `${error.name}: ${error.message}` }),
    );
  }
  process.exit();
}

main();
