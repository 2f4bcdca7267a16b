export type * as api from "./api.js";
export { Call, type CallOptions, type CallUpdate, type TurnOptions } from "./call.js";
export { CallmemError, Client, type ClientOptions, type Deadlines, type Logger } from "./client.js";
export {
  type Message,
  message,
  type OpenAIMessage,
  type Role,
  type Tool,
  type ToolCall,
  type Turn,
} from "./messages.js";
