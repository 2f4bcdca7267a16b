// One call: what the server has yet to store, and what to do when it does not answer.

import type * as api from "./api.js";
import { CallmemError, type Client } from "./client.js";
import { decodeTurn, encodeMessage, encodeTool, enumName, type Message, type Tool, type Turn } from "./messages.js";

const END_RETRY_PAUSE_MS = 250;

export interface CallOptions {
  id?: string | undefined;
  caller?: api.Caller;
  callerVerified?: boolean;
  direction?: "inbound" | "outbound";
  agent?: string;
  locale?: string;
  timeZone?: string;
  instructions?: string;
  tools?: readonly Tool[];
  /** The JSON Schema of the values to collect. */
  fields?: object;
  previousCallId?: string;
  metadata?: Record<string, string>;
  /** Is called once for each signal. */
  onSignal?: (signal: api.Signal) => unknown;
}

export interface TurnOptions {
  /** In this prompt, and not kept: for a reply begun before the caller has finished. */
  tentative?: readonly Message[];
  /** Retrieved text. */
  context?: readonly string[];
  sensitivity?: "low" | "normal" | "high";
  requestFormat?: "openai" | "anthropic" | "mistral" | "gemini";
}

export interface CallUpdate
  extends Pick<
    api.UpdateCallRequest,
    "caller" | "callerVerified" | "pins" | "facts" | "removeFacts" | "payment" | "metadata"
  > {
  consent?: "granted" | "refused";
  /** The version of a notice that was played to its end. */
  noticeHeard?: string;
  /** A merge patch, in which `null` clears a field. */
  fields?: Record<string, unknown>;
}

type Step = { message: api.Message; update?: undefined } | { update: api.UpdateCallRequest; message?: undefined };

/** A call's memory. If callmem fails, its methods log why and give `undefined`, and catch up when it is back. */
export class Call {
  readonly id: string;
  /** These two may be replaced at any time. */
  instructions: string | undefined;
  tools: readonly Tool[];

  readonly #client: Client;
  readonly #opening: api.StartCallRequest;
  readonly #onSignal: CallOptions["onSignal"];
  // Messages and updates stay in order, so that digits said during a payment are masked however late they come.
  readonly #steps: Step[] = [];
  readonly #latest = new Map<string, string>();
  readonly #signalled = new Set<string>();
  #settledCount = 0;
  #refusedCount = 0;
  #isStarted = false;
  #isErased = false;
  #queue: Promise<unknown> = Promise.resolve();

  constructor(client: Client, options: CallOptions = {}) {
    const { caller, callerVerified, agent, locale, timeZone, previousCallId, metadata } = options;
    this.id = options.id || crypto.randomUUID();
    this.instructions = options.instructions;
    this.tools = options.tools ?? [];
    this.#client = client;
    this.#onSignal = options.onSignal;
    this.#opening = {
      ...structuredClone({ caller, callerVerified, agent, locale, timeZone, previousCallId, metadata }),
      callId: this.id,
      direction: enumName("DIRECTION", options.direction),
      fieldsSchemaJson: options.fields && JSON.stringify(options.fields),
    };
  }

  /** Whether nothing is left to send again. */
  get isSettled(): boolean {
    return this.#settledCount === this.#steps.length;
  }

  /** Opens the call and looks the caller up. Without it, the first turn does. */
  start(): Promise<api.StartCallResponse | undefined> {
    return this.#attempt("start", this.#client.deadlines.start, (signal) => this.#start(signal));
  }

  /** Notes messages for the next request. A known id amends its message, unless nothing has changed. */
  add(...messages: Message[]): void {
    for (const each of messages) {
      const message = encodeMessage(each);
      const text = JSON.stringify(message);
      if (this.#latest.get(each.id) !== text) {
        this.#latest.set(each.id, text);
        this.#steps.push({ message });
      }
    }
  }

  /** Adds messages and gives the prompt, or `undefined` if the bot must answer from its own history. */
  turn(messages: readonly Message[] = [], options: TurnOptions = {}): Promise<Turn | undefined> {
    this.add(...messages);
    const tentative = options.tentative?.map(encodeMessage) ?? [];
    const request: api.AddTurnRequest = {
      context: options.context?.slice(),
      sensitivity: enumName("SENSITIVITY", options.sensitivity),
      requestFormat: enumName("REQUEST_FORMAT", options.requestFormat),
    };
    return this.#attempt("turn", this.#client.deadlines.turn, async (signal) => {
      const refusedCount = this.#refusedCount;
      let response = await this.#send(signal, tentative.length ? undefined : request);
      if (tentative.length) response = await this.#addTurn({ ...request, preview: true, messages: tentative }, signal);
      // A prompt that lacks what was just said is worse than the bot's own.
      return refusedCount === this.#refusedCount ? decodeTurn(response) : undefined;
    });
  }

  /** Sends what was added, without waiting for the next turn. */
  async flush(): Promise<void> {
    await this.#attempt("flush", this.#client.deadlines.turn, (signal) => this.#send(signal));
  }

  /** Changes what is not a message. */
  async update({ consent, noticeHeard, fields, ...rest }: CallUpdate): Promise<void> {
    const notice = noticeHeard ? { noticeVersion: noticeHeard, noticeHeard: true } : {};
    const update: api.UpdateCallRequest = {
      ...structuredClone(rest),
      callId: this.id,
      consent: consent || noticeHeard ? { state: enumName("CONSENT_STATE", consent), ...notice } : undefined,
      fieldsJson: fields && JSON.stringify(fields),
    };
    this.#steps.push({ update });
    await this.#attempt("update", this.#client.deadlines.start, (signal) => this.#send(signal));
  }

  /** Runs one of the `memoryTools` that `start` gave, and gives the result to show the model. */
  runMemoryTool(name: string, argumentsJson: string): Promise<string | undefined> {
    return this.#attempt("memory tool", this.#client.deadlines.start, async (signal) => {
      await this.#send(signal);
      const request = { callId: this.id, name, argumentsJson };
      return (await this.#client.rpc("CallService/RunMemoryTool", request, signal)).result ?? "";
    });
  }

  /** Reads the call's memory, and a brief for whoever takes it over. */
  get(): Promise<api.Call | undefined> {
    return this.#attempt("read", this.#client.deadlines.start, async (signal) => {
      await this.#send(signal);
      return (await this.#client.rpc("CallService/GetCall", { callId: this.id }, signal)).call;
    });
  }

  /** Reads the current values of the call's fields. An empty field is absent. */
  async fields(): Promise<Record<string, unknown> | undefined> {
    const call = await this.get();
    return call && JSON.parse(call.fieldsJson || "{}");
  }

  /** Ends the call with its last words, and gives what is kept of it. `discard` keeps nothing. */
  end(messages: readonly Message[] = [], { discard = false } = {}): Promise<api.CallRecord | undefined> {
    this.add(...messages);
    // No prompt is wanted, so instructions that the server refuses must not stand in the way.
    this.instructions = undefined;
    this.tools = [];
    return this.#attempt("end", this.#client.deadlines.end, async (signal) => {
      for (;;) {
        try {
          return await this.#end(discard, signal);
        } catch (error) {
          if (signal.aborted || !(error instanceof CallmemError && error.isPassing)) throw error;
        }
        await new Promise((resolve) => setTimeout(resolve, END_RETRY_PAUSE_MS));
      }
    });
  }

  /** Runs one exchange at a time, within a deadline, and turns a failure into a line of the log. */
  async #attempt<T>(
    action: string,
    deadlineMs: number,
    work: (signal: AbortSignal) => Promise<T>,
  ): Promise<T | undefined> {
    const deadline = new AbortController();
    const timer = setTimeout(() => deadline.abort(), deadlineMs);
    const late = new Promise<never>((_, reject) => {
      deadline.signal.onabort = () => reject(new CallmemError("deadline_exceeded", `no answer in ${deadlineMs} ms`));
    });
    const done = this.#queue.then(() => work(deadline.signal));
    this.#queue = done.catch(() => undefined);
    try {
      return await Promise.race([done, late]);
    } catch (error) {
      if (!(error instanceof CallmemError)) throw error;
      this.#client.logger[error.isPassing ? "warn" : "error"](
        `the ${action} of a call went without callmem: ${error.message}`,
      );
      return undefined;
    } finally {
      clearTimeout(timer);
    }
  }

  async #start(signal: AbortSignal): Promise<api.StartCallResponse> {
    const response = await this.#client.rpc("CallService/StartCall", this.#opening, signal);
    this.#isStarted = true;
    return response;
  }

  #addTurn(request: api.AddTurnRequest, signal: AbortSignal): Promise<api.AddTurnResponse> {
    const setup = { callId: this.id, instructions: this.instructions, tools: { tools: this.tools.map(encodeTool) } };
    return this.#client.rpc("CallService/AddTurn", { ...setup, ...request }, signal);
  }

  async #end(discard: boolean, signal: AbortSignal): Promise<api.CallRecord | undefined> {
    try {
      await this.#send(signal);
    } catch (error) {
      // The call has already ended, and the server will say again what it kept.
      if (!hasCode(error, "failed_precondition")) throw error;
    }
    const { record } = await this.#client.rpc("CallService/EndCall", { callId: this.id, discard }, signal);
    this.#settledCount = this.#steps.length;
    return record;
  }

  /** Sends every step that is not durable. With `turn`, the last request is that turn, and this is its answer. */
  async #send(signal: AbortSignal, turn?: api.AddTurnRequest): Promise<api.AddTurnResponse> {
    try {
      return await this.#replay(signal, turn);
    } catch (error) {
      if (!hasCode(error, "not_found") || !this.#isStarted || this.#isErased) throw error;
    }
    // The server died before it had stored the call.
    this.#isStarted = false;
    this.#settledCount = 0;
    return this.#replay(signal, turn);
  }

  async #replay(signal: AbortSignal, turn: api.AddTurnRequest | undefined): Promise<api.AddTurnResponse> {
    if (!this.#isStarted) await this.#start(signal);
    let position = this.#settledCount;
    let response: api.AddTurnResponse = {};
    let wantsTurn = turn !== undefined;
    while (position < this.#steps.length || wantsTurn) {
      const steps = this.#steps.slice(position);
      const update = steps[0]?.update;
      const nextUpdate = steps.findIndex((step) => step.update);
      const messages = steps.slice(0, nextUpdate < 0 ? undefined : nextUpdate).flatMap((step) => step.message ?? []);
      try {
        response = await (update
          ? this.#client.rpc("CallService/UpdateCall", update, signal)
          : this.#addTurn({ ...turn, messages }, signal));
      } catch (error) {
        this.#dropRefused(position, update ? undefined : messages.length, error);
        continue;
      }
      position += update ? 1 : messages.length;
      wantsTurn = turn !== undefined && update !== undefined;
      this.#takeIn(response, position);
    }
    return response;
  }

  /** Drops the step that the server will never accept, or it would fail every later turn. An update has no count. */
  #dropRefused(position: number, messageCount: number | undefined, error: unknown): void {
    if (!(error instanceof CallmemError) || !["invalid_argument", "resource_exhausted"].includes(error.code))
      throw error;
    // The tenant's rate limit passes, and dropping an update for it could leave a payment unmasked.
    if (error.detail.includes("requests_per_second")) throw error;
    const isUpdate = messageCount === undefined;
    const offset = isUpdate ? 0 : Number(/^messages\[(\d+)\]/.exec(error.detail)?.[1]);
    if (!(offset < (messageCount ?? 1))) throw error;
    this.#client.logger.error(
      `callmem refused ${isUpdate ? "an update" : "a message"}, which is dropped: ${error.message}`,
    );
    this.#steps.splice(position + offset, 1);
    if (!isUpdate) this.#refusedCount += 1;
  }

  #takeIn({ warnings = [], signals = [], durable }: api.AddTurnResponse, position: number): void {
    this.#isErased ||= warnings.some((warning) => warning.kind === "WARNING_KIND_ERASED");
    if (durable || this.#isErased) this.#settledCount = position;
    for (const signal of signals) {
      const key = JSON.stringify([signal.kind, signal.subject, signal.messageId]);
      if (this.#signalled.has(key)) continue;
      this.#signalled.add(key);
      // Its failure must not cost the turn.
      Promise.resolve(signal)
        .then(this.#onSignal)
        .catch((error) => this.#client.logger.error(`onSignal failed: ${error}`));
    }
  }
}

function hasCode(error: unknown, code: string): boolean {
  return error instanceof CallmemError && error.code === code;
}
