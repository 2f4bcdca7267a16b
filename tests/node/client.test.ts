// The client's guarantees, against a real server. tests/python/platforms/test_node.py compiles and runs this.

import assert from "node:assert/strict";
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { after, before, test } from "node:test";
import { setTimeout as sleep } from "node:timers/promises";
import { type api, Call, CallmemError, Client, message, type Turn } from "callmem";

const CONTRACT = "My contract number is 4471 0923.";
const CONFIG = `
[agents.default]
locale = "en-GB"
memory_tools = true
[agents.brief]
idle_timeout_secs = 1
[limits]
write_deadline_ms = 30000
load_deadline_ms = 30000
sweep_interval_ms = 100
`;
const PATIENT = { turn: 30_000, start: 30_000, end: 30_000 };

const directory = mkdtempSync("server-");
let address = "127.0.0.1:0";
let server: ChildProcess;
let client: Client;
let log = "";

/** Starts the server, on the same port each time. */
async function start(): Promise<void> {
  const flags = ["serve", "--listen", address, "--config", "callmem.toml"];
  server = spawn(process.env.CALLMEM_TEST_BINARY ?? "callmem", flags, { cwd: directory });
  address = await new Promise((resolve, reject) => {
    let output = "";
    for (const stream of [server.stdout, server.stderr]) {
      stream?.on("data", (data) => {
        output += data;
        const found = /listening.*?(127\.0\.0\.1:\d+)\D/.exec(output)?.[1];
        if (found) resolve(found);
      });
    }
    server.on("exit", () => reject(new Error(output)));
  });
}

async function kill(): Promise<void> {
  server.kill("SIGKILL");
  await once(server, "exit");
}

function textOf(turn: Turn | undefined): string {
  assert.ok(turn, log);
  return turn.messages.map((each) => each.content).join("\n");
}

before(async () => {
  writeFileSync(`${directory}/callmem.toml`, CONFIG);
  await start();
  const note = (text: string): void => {
    log += `${text}\n`;
  };
  client = new Client({ url: `http://${address}/`, deadlines: PATIENT, logger: { warn: note, error: note } });
});
after(kill);

test("a tentative message is in the prompt and is not kept", async () => {
  const call = new Call(client, { instructions: "Be brief." });
  const turn = await call.turn([], { tentative: [message("caller", "Open on Sunday\ud83d?")], context: ["From 9."] });
  assert.match(textOf(turn), /^Be brief\..*From 9\./s);
  assert.match(textOf(turn), /Sunday/);
  assert.equal((await call.get())?.messageCount, undefined);
});

test("tools, signals and a provider's request come back, whatever the listener does", async () => {
  const signals: api.Signal[] = [];
  const onSignal = (signal: api.Signal): never => {
    signals.push(signal);
    throw new Error("the listener's own fault");
  };
  const call = new Call(client, { tools: [{ name: "look_up" }], onSignal });
  const asked = message("agent", "", { toolCalls: [{ id: "t1", name: "look_up", arguments: "{}" }] });
  const failed = message("tool", "timeout", { toolCallId: "t1", toolStatus: "failed" });
  const turn = await call.turn([message("caller", "Where is my file?"), asked, failed], { requestFormat: "anthropic" });
  assert.match(JSON.stringify(turn?.request?.tools), /look_up/);
  await call.turn([failed]);
  assert.deepEqual(
    signals.map((signal) => signal.kind),
    ["SIGNAL_KIND_TOOL_FAILED"],
  );
});

test("fields are filled and patched, and the memory tools run", async () => {
  const plan = { type: "string", enum: ["basic", "plus"] };
  const call = new Call(client, { fields: { type: "object", properties: { plan } } });
  await call.update({ fields: { plan: "plus" }, consent: "granted" });
  assert.deepEqual(await call.fields(), { plan: "plus" });
  assert.equal((await call.get())?.consent?.state, "CONSENT_STATE_GRANTED");
  assert.ok(await call.runMemoryTool("callmem_search", '{"query": "plan"}'));
});

test("a server that hangs costs one deadline and no message, even behind a slower request", async () => {
  const call = new Call(client);
  await call.start();
  server.kill("SIGSTOP");
  const slow = call.get();
  client.deadlines = { ...PATIENT, turn: 50 };
  const turn = await call.turn([message("caller", CONTRACT)]);
  client.deadlines = PATIENT;
  server.kill("SIGCONT");
  assert.equal(turn, undefined);
  await slow;
  assert.match(textOf(await call.turn([message("agent", "Thanks."), message("caller", "Is that all?")])), /44710923/);
  assert.equal((await call.get())?.messageCount, 3);
});

test("after a loss of the store, a call is sent again in order, and a payment's digits stay masked", async () => {
  const call = new Call(client);
  // After a mere aside, the contract's digits would pass for the start of the card.
  const request = message("caller", "I would like to pay my bill.");
  await call.turn([message("caller", CONTRACT), message("agent", "Anything else?"), request]);
  await kill();
  await call.update({ payment: true });
  assert.equal(await call.turn([message("agent", "And the card?"), message("caller", "It is 5309 1177.")]), undefined);
  await call.update({ payment: false });
  rmSync(`${directory}/callmem-data`, { recursive: true });
  const ending = new Call(client, { caller: { customerId: "C-1" } }).end([message("caller", CONTRACT)]);
  await start();
  const prompt = textOf(await call.turn([message("agent", "Thanks."), message("caller", "Is that all?")]));
  assert.ok(prompt.includes("44710923") && !prompt.includes("5309") && call.isSettled, prompt);
  assert.match(JSON.stringify(await ending), /44710923/, "the end waits for the server to come back");
});

test("a refused message does not fail the turns after it", async () => {
  const call = new Call(client);
  assert.equal(await call.turn([message("caller", CONTRACT), message("caller", "word ".repeat(10_000))]), undefined);
  assert.match(log, /speech_bytes/);
  assert.match(textOf(await call.turn([message("caller", "Hello?")])), /44710923/);
});

test("nothing is sent again after an erasure", async () => {
  const caller = { phone: "+447700900124" };
  const call = new Call(client, { caller });
  await call.turn([message("caller", CONTRACT)]);
  await client.rpc("PrivacyService/EraseCaller", { caller });
  const turn = await call.turn([message("caller", "Hello?")]);
  assert.ok(!textOf(turn).includes("4471") && !turn?.durable && call.isSettled);
  assert.equal(await call.end(), undefined);
});

test("a call that timed out keeps its settings", async () => {
  const call = new Call(client, { agent: "brief", instructions: "Be brief." });
  await call.update({ pins: [{ name: "offer", text: "Never mention the offer." }] });
  while ((await call.get())?.state !== "CALL_STATE_IDLE") await sleep(100);
  assert.match(textOf(await call.turn([message("caller", "Allô ?")])), /^Be brief\.\s+Never mention the offer\./);
});

test("other RPCs reject with the status", async () => {
  const request = client.rpc("ProfileService/GetProfile", { caller: { phone: "+447700900125" } });
  await assert.rejects(
    request,
    (error) => error instanceof CallmemError && error.code === "not_found" && !error.isPassing,
  );
});
