// The connection to a server.

import type { Methods } from "./api.js";

const PASSING_CODES = ["unavailable", "deadline_exceeded", "aborted", "internal"];

/** A request that failed. `code` is the name of a gRPC status, as "not_found" or "unavailable". */
export class CallmemError extends Error {
  override readonly name = "CallmemError";
  readonly code: string;
  /** The field and the cause, without the code. */
  readonly detail: string;

  constructor(code: string, detail: string, options?: ErrorOptions) {
    super(`${code}: ${detail}`, options);
    this.code = code;
    this.detail = detail;
  }

  /** Whether the same request may succeed later. */
  get isPassing(): boolean {
    return PASSING_CODES.includes(this.code);
  }
}

/** How long to wait, in milliseconds, whatever the number of requests that it takes. */
export interface Deadlines {
  /** For a prompt. This is the longest silence that callmem can add. */
  turn: number;
  /** For the start of a call or an update, which may look the caller up. */
  start: number;
  /** For the end of a call, which is tried again until then, and for `Client.rpc`. */
  end: number;
}

export interface Logger {
  warn(text: string): void;
  error(text: string): void;
}

export interface ClientOptions {
  url?: string | undefined;
  key?: string | undefined;
  deadlines?: Partial<Deadlines>;
  /** By default, the console. */
  logger?: Logger;
}

/** A callmem server. One client serves any number of calls. */
export class Client {
  deadlines: Deadlines;
  readonly logger: Logger;
  readonly #url: string;
  readonly #headers = new Headers({ "content-type": "application/json" });

  constructor({ url = "http://127.0.0.1:7070", key, deadlines, logger = console }: ClientOptions = {}) {
    this.deadlines = { turn: 300, start: 1000, end: 20_000, ...deadlines };
    this.logger = logger;
    this.#url = new URL(url.trim()).href.replace(/\/$/, "");
    if (key) this.#headers.set("authorization", `Bearer ${key.trim()}`);
  }

  /** Calls any unary RPC, as "ProfileService/GetProfile". It rejects with a `CallmemError`. */
  async rpc<Method extends keyof Methods>(
    method: Method,
    request: Methods[Method][0],
    signal: AbortSignal = AbortSignal.timeout(this.deadlines.end),
  ): Promise<Methods[Method][1]> {
    // A recogniser may cut a surrogate pair in two, which UTF-8 cannot carry.
    const body = JSON.stringify(request, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
    let response: Response;
    let text: string;
    try {
      const options = { method: "POST", headers: this.#headers, body, signal, redirect: "manual" } as const;
      response = await fetch(`${this.#url}/callmem.v1.${method}`, options);
      text = await response.text();
    } catch (cause) {
      if (signal.aborted) throw new CallmemError("deadline_exceeded", "callmem did not answer in time");
      throw new CallmemError("unavailable", "callmem cannot be reached", { cause });
    }
    const answer = parseObject(text);
    if (answer && response.ok) return answer as Methods[Method][1];
    if (typeof answer?.code === "string") throw new CallmemError(answer.code, String(answer.message ?? ""));
    throw new CallmemError("unavailable", `something other than callmem answered, with HTTP ${response.status}`);
  }
}

function parseObject(text: string): Record<string, unknown> | undefined {
  try {
    const value = JSON.parse(text);
    return typeof value === "object" && value !== null && !Array.isArray(value) ? value : undefined;
  } catch {
    return undefined;
  }
}
