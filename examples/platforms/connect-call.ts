// A call through a stock Connect client, in protobuf with gzip and a deadline. The default agent needs a model.

import { createClient } from "@connectrpc/connect";
import { compressionGzip, createConnectTransport } from "@connectrpc/connect-node";
import { CallService, Role } from "./gen/callmem/v1/call_pb.js";

const transport = createConnectTransport({
  baseUrl: process.env.CALLMEM_URL ?? "http://127.0.0.1:7070",
  httpVersion: "1.1",
  sendCompression: compressionGzip,
  compressMinBytes: 0,
  defaultTimeoutMs: 30_000,
});
const calls = createClient(CallService, transport);

const { callId } = await calls.startCall({ locale: "en-GB", caller: { customerId: "C-42" } });
const messages = [{ id: "m1", role: Role.CALLER, text: "My contract number is 4471 0923." }];
for await (const { event } of calls.respond({ turn: { callId, messages } })) {
  if (event.case === "text") process.stdout.write(event.value);
}
const { record } = await calls.endCall({ callId });
console.log(`\n${record?.facts.map((fact) => fact.value).join(", ")}`);
