// Which answers the client retries, how long it waits, and how it follows a 202.

import assert from "node:assert/strict";
import { after, before, test } from "node:test";
import { newPayer, problem, scripted } from "./support/payer.js";
import { startSandbox, until } from "./support/sandbox.js";

let sandbox;
before(async () => (sandbox = await startSandbox()));
after(() => sandbox?.stop());

/** Timers fire a little early. */
const SLACK_MS = 20;
const GAVE_UP = { name: "OutcomeUnknown", reason: "gave_up" };
/** The API cannot learn the outcome until its worker asks the gateway again. */
const UNKNOWN_TO_THE_API = { at: "before_debit", do: "fail", status: 503, times: 3 };

for (const fault of [
  { at: "arrived", do: "drop" },
  { at: "claimed", do: "fail", status: 500 },
  { at: "committed", do: "drop" },
  { at: "committed", do: "truncate" },
  ...[408, 409, 425, 429, 500, 502, 503, 504].map((status) => ({ at: "committed", do: "fail", status })),
]) {
  test(`${fault.status ?? fault.do} at ${fault.at} is retried with the same key`, async () => {
    const payer = await newPayer(sandbox, fault);
    assert.equal((await payer.open().pay("rent", payer.half)).status, "succeeded");
    const [first, ...retries] = await payer.assertDebits(1);
    assert.deepEqual(retries.map((retry) => retry.key), [first.key]);
  });
}

test("a try that times out is retried, through the 409 that it leaves behind", async () => {
  const payer = await newPayer(sandbox, { at: "before_debit", do: "hold" });
  const outcome = payer.open({ timeoutMs: 500 }).pay("rent", payer.half);
  await until(async () => (await payer.journal()).requests.some((it) => it.outcome === "in_use"));
  await payer.release();
  assert.equal((await outcome).status, "succeeded");
  await payer.assertDebits(1);
});

test("the timeout covers a body that stalls", { timeout: 20_000 }, async () => {
  const payer = await newPayer(sandbox);
  const stall = async (_, { signal }) => {
    const start = (stream) => signal.addEventListener("abort", () => stream.error(signal.reason));
    return new Response(new ReadableStream({ start }), { status: 201 });
  };
  const client = payer.open({ timeoutMs: 500, fetch: scripted(stall) });
  assert.equal((await client.pay("rent", payer.half)).status, "succeeded");
});

test("a 200 that is not a payment is retried", async () => {
  const payer = await newPayer(sandbox);
  const client = payer.open({ fetch: scripted(async () => Response.json({ status: "sign in" })) });
  assert.equal((await client.pay("rent", payer.half)).status, "succeeded");
  await payer.assertDebits(1);
});

for (const [change, status, code] of [
  [{ payment_method: "pm_card_visa_chargeDeclined" }, "failed", "payment_declined"],
  [{ amount: 150_001 }, "refused", "amount_exceeds_payable"],
]) {
  test(`${code} is final`, async () => {
    const payer = await newPayer(sandbox);
    const client = payer.open();
    const outcome = await client.pay("rent", { ...payer.half, ...change });
    assert.deepEqual([outcome.status, outcome.body.code], [status, code]);
    client.dismiss("rent");
    assert.equal((await payer.assertDebits(0)).length, 1);
  });
}

test("a decline that is cut short is asked for again", async () => {
  const payer = await newPayer(sandbox, { at: "committed", do: "truncate" });
  const payment = { ...payer.half, payment_method: "pm_card_visa_chargeDeclined" };
  assert.equal((await payer.open().pay("rent", payment)).body.code, "payment_declined");
  assert.equal((await payer.assertDebits(0)).length, 2);
});

test("pauses double up to a limit, and each is jittered", async (t) => {
  const payer = await newPayer(sandbox);
  const offline = () => Promise.reject(new TypeError("offline"));
  const tries = scripted(...Array(7).fill(offline), problem(402, "payment_declined"));
  const client = payer.open({ fetch: tries, backoffMs: 8 });
  const timers = t.mock.method(globalThis, "setTimeout");
  const dice = [0, 0.5, 0, 0.5, 0, 0, 0.75];
  t.mock.method(Math, "random", () => dice.shift());
  await client.pay("rent", payer.half);
  // The longer timers are the client's timeout and those of Node's own connections.
  const pauses = timers.mock.calls.map((call) => call.arguments[1]).filter((ms) => ms < 400);
  assert.deepEqual(pauses, [8, 12, 32, 48, 128, 256, 160]);
});

for (const [form, headers] of [
  ["seconds", { "Retry-After": "1" }],
  [
    "a date on a clock far from ours",
    { Date: "Sat, 01 Jan 2000 00:00:00 GMT", "Retry-After": "Sat, 01 Jan 2000 00:00:01 GMT" },
  ],
]) {
  test(`Retry-After is honoured as ${form}`, async () => {
    const payer = await newPayer(sandbox);
    const started = Date.now();
    await payer.open({ fetch: scripted(problem(429, "rate_limited", headers)) }).pay("rent", payer.half);
    const [request] = await payer.assertDebits(1);
    assert.ok(Date.parse(request.started_at) - started >= 1000 - SLACK_MS);
  });
}

test("a Retry-After beyond the client's patience ends the wait, and outlives a reload", async () => {
  const payer = await newPayer(sandbox);
  const headers = { "Retry-After": new Date(Date.now() + 3_600_000).toUTCString() };
  const client = payer.open({ fetch: scripted(problem(503, "unavailable", headers)) });
  await assert.rejects(client.pay("rent", payer.half), GAVE_UP);
  await assert.rejects(payer.open().resume("rent"), GAVE_UP);
  assert.deepEqual(await payer.assertDebits(0), []);
});

test("stop ends a pause at once", { timeout: 20_000 }, async () => {
  const payer = await newPayer(sandbox);
  const busy = problem(503, "unavailable", { "Retry-After": "30" });
  const client = payer.open({ fetch: scripted(busy), patienceMs: Infinity });
  const outcome = client.pay("rent", payer.half);
  await until(() => payer.storage.getItem(payer.storage.key(0)).includes("notBefore"));
  client.stop("rent");
  await assert.rejects(outcome, { name: "OutcomeUnknown", reason: "stopped" });
});

test("a 202 is followed by reading its Location, until it is no longer pending", async (t) => {
  const payer = await newPayer(sandbox, UNKNOWN_TO_THE_API);
  const spy = t.mock.fn(fetch);
  const outcome = payer.open({ fetch: spy }).pay("rent", payer.half);
  await until(() => spy.mock.callCount() >= 3);
  await sandbox.addDays(0.01);
  assert.equal((await outcome).status, "succeeded");
  assert.deepEqual((await payer.assertDebits(1)).map((request) => request.status), [202]);
});

test("a 404 from the Location is no proof that the payment failed", async () => {
  const payer = await newPayer(sandbox, UNKNOWN_TO_THE_API);
  const client = payer.open({ fetch: scripted(fetch, problem(404, "not_found")) });
  await assert.rejects(client.pay("rent", payer.half), { name: "OutcomeUnknown", status: 404 });
  await sandbox.addDays(0.01);
  assert.equal((await client.resume("rent")).status, "succeeded");
  await payer.assertDebits(1);
});

for (const [account, end] of [
  ["success", "succeeded"],
  ["insufficientFunds", "failed"],
]) {
  test(`a bank debit is processing at once, and has ${end} when resumed days later`, async () => {
    const payer = await newPayer(sandbox);
    const payment = { ...payer.half, payment_method: `pm_usBankAccount_${account}` };
    assert.equal((await payer.open().pay("rent", payment)).status, "processing");
    await sandbox.addDays(4);
    assert.equal((await payer.open().resume("rent")).status, end);
    assert.equal((await payer.journal()).requests.length, 1);
  });
}
