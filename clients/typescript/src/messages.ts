// What goes into a turn, and the prompt that comes out. `api.ts` describes each field.

import type * as api from "./api.js";
import { CallmemError } from "./client.js";

export type Role = "caller" | "agent" | "human_agent" | "tool" | "system" | "developer";

/** A function that the model may call. `parameters` is a JSON Schema. */
export interface Tool {
  name: string;
  description?: string;
  parameters?: Record<string, unknown>;
}

/** The model's request to run a tool. `arguments` is JSON text. */
export interface ToolCall {
  id: string;
  name: string;
  arguments: string;
}

/** One thing said or done. To amend it, add a changed copy, which keeps its id. */
export interface Message {
  id: string;
  role: Role;
  text: string;
  alternatives?: readonly string[];
  keypad?: boolean;
  secret?: boolean;
  interrupted?: boolean;
  /** The part that was played before a barge-in. Empty says that nothing was heard. */
  heardText?: string;
  toolCalls?: readonly ToolCall[];
  toolCallId?: string;
  toolStatus?: "pending" | "done" | "failed";
}

/** Makes a message, with a new id unless `rest` has one. */
export function message(role: Role, text = "", rest: Partial<Omit<Message, "role" | "text">> = {}): Message {
  return { ...rest, id: rest.id || crypto.randomUUID(), role, text };
}

/** A message as OpenAI's chat completions take it. */
export type OpenAIMessage =
  | { role: "user" | "system" | "developer"; content: string }
  | { role: "tool"; content: string; tool_call_id: string }
  | {
      role: "assistant";
      content: string | null;
      tool_calls?: { id: string; type: "function"; function: { name: string; arguments: string } }[];
    };

/** The answer to a turn. */
export interface Turn {
  /** The prompt. If the call has instructions, they are its first message. */
  messages: OpenAIMessage[];
  durable: boolean;
  signals: api.Signal[];
  /** The body of a request to the provider that `requestFormat` named. */
  request: Record<string, unknown> | undefined;
  /** The whole response, with its token counts, cuts and warnings. */
  response: api.AddTurnResponse;
}

/** The protobuf name of an enum's value. */
export function enumName<Prefix extends string, Name extends string>(
  prefix: Prefix,
  name: Name | undefined,
): `${Prefix}_${Uppercase<Name>}` | undefined {
  return name === undefined ? undefined : `${prefix}_${name.toUpperCase() as Uppercase<Name>}`;
}

/** The result shares nothing with the message, which its owner may go on to change. */
export function encodeMessage(message: Message): api.Message {
  const { id, text, keypad, secret, interrupted, heardText, toolCallId } = message;
  return {
    ...{ id, text, keypad, secret, interrupted, heardText, toolCallId },
    role: enumName("ROLE", message.role),
    alternatives: message.alternatives?.slice(),
    toolCalls: message.toolCalls?.map((call) => ({ id: call.id, name: call.name, argumentsJson: call.arguments })),
    toolStatus: enumName("ACTION_STATUS", message.toolStatus),
  };
}

export function encodeTool({ name, description, parameters = { type: "object", properties: {} } }: Tool): api.Tool {
  return { name, description, parametersJson: JSON.stringify(parameters) };
}

export function decodeTurn(response: api.AddTurnResponse): Turn {
  if (!response.prompt) throw new CallmemError("unavailable", "something other than callmem answered, with no prompt");
  return {
    messages: (response.prompt.messages ?? []).map(toOpenAI),
    durable: response.durable ?? false,
    signals: response.signals ?? [],
    request: response.requestJson ? JSON.parse(response.requestJson) : undefined,
    response,
  };
}

function toOpenAI({ role, text: content = "", toolCalls = [], toolCallId = "" }: api.PromptMessage): OpenAIMessage {
  switch (role) {
    case "ROLE_SYSTEM":
      return { role: "system", content };
    case "ROLE_DEVELOPER":
      return { role: "developer", content };
    case "ROLE_TOOL":
      return { role: "tool", content, tool_call_id: toolCallId };
    case "ROLE_AGENT": {
      const calls = toolCalls.map(({ id = "", name = "", argumentsJson = "{}" }) => ({
        id,
        type: "function" as const,
        function: { name, arguments: argumentsJson },
      }));
      return calls.length
        ? { role: "assistant", content: content || null, tool_calls: calls }
        : { role: "assistant", content };
    }
    default:
      return { role: "user", content };
  }
}
