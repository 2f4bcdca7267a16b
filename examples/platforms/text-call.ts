// A call on standard input, one line a turn. A line "!words" is a barge-in: only those words of the reply were heard.

import { createInterface } from "node:readline";
import { Call, Client, message } from "callmem";
import OpenAI from "openai";

const client = new Client({ url: process.env.CALLMEM_URL, key: process.env.CALLMEM_KEY });
const llm = new OpenAI();
const instructions = "You answer the phone for an insurer. Be brief.";
const tool = { name: "open_claim", description: "Opens a claim." };
const call = new Call(client, { caller: { phone: process.argv[2] }, locale: "en-GB", instructions, tools: [tool] });
await call.start();

// The bot's own history, for when callmem does not answer.
const own: OpenAI.ChatCompletionMessageParam[] = [{ role: "system", content: instructions }];
let reply = message("agent");
for await (const line of createInterface({ input: process.stdin })) {
  if (line.startsWith("!")) {
    call.add({ ...reply, heardText: line.slice(1) });
    own.splice(-1, 1, { role: "assistant", content: line.slice(1) });
    continue;
  }
  call.add(message("caller", line));
  own.push({ role: "user", content: line });
  do {
    const messages = (await call.turn())?.messages ?? own;
    const tools = [{ type: "function" as const, function: tool }];
    const { choices } = await llm.chat.completions.create({ model: "gpt-4o-mini", messages, tools });
    const answer = choices[0]?.message ?? { role: "assistant", content: "", tool_calls: [] };
    const toolCalls = answer.tool_calls?.flatMap((it) => (it.type === "function" ? { id: it.id, ...it.function } : []));
    reply = message("agent", answer.content ?? "", { toolCalls });
    call.add(reply);
    own.push(answer);
    for (const { id } of toolCalls ?? []) {
      const result = JSON.stringify({ claim_id: "CL-70415" });
      call.add(message("tool", result, { toolCallId: id }));
      own.push({ role: "tool", content: result, tool_call_id: id });
    }
  } while (reply.toolCalls?.length);
  console.log(reply.text);
}
const record = await call.end();
console.log(record?.facts?.map((fact) => fact.value).join(", "));
