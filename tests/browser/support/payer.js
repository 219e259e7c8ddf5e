// A tenant in a scenario of their own, with the client and a storage that outlives it.

import assert from "node:assert/strict";
import { createClient } from "../../../clients/rentonce.js";
import { until } from "./sandbox.js";

export class MemoryStorage {
  #items = new Map();
  getItem = (name) => this.#items.get(name) ?? null;
  setItem = (name, value) => this.#items.set(name, value);
  removeItem = (name) => this.#items.delete(name);
  key = (index) => [...this.#items.keys()][index] ?? null;
  get length() {
    return this.#items.size;
  }
}

export async function newPayer(sandbox, ...faults) {
  const { id, tenants, lease } = await sandbox.scenario(faults);
  const [tenant, roommate] = tenants;
  const storage = new MemoryStorage();
  const journal = () => sandbox.journal(id);
  const defaults = { baseUrl: sandbox.url, storage, backoffMs: 10, patienceMs: 15_000 };
  return {
    tenant,
    roommate,
    storage,
    journal,
    half: { lease_id: lease.id, amount: lease.rent / 2, payment_method: "pm_card_visa" },
    /** Each call is a new start of the app. */
    open: (options) => createClient({ ...defaults, user: tenant.id, token: () => tenant.token, ...options }),
    held: () => until(async () => (await journal()).held > 0),
    release: () => sandbox.release(id),

    /** Checks the debits and that the journal finds no mistake. Returns the requests. */
    async assertDebits(count) {
      await until(async () => (await journal()).requests.every((request) => request.ended_at));
      const { debits, findings, requests, unused_faults } = await journal();
      assert.deepEqual(debits.map((debit) => debit.amount), Array(count).fill(lease.rent / 2));
      assert.deepEqual(findings, []);
      assert.deepEqual(unused_faults, []);
      return requests;
    },
  };
}

/** A `fetch` whose calls go to `steps` in turn, and then to the network. */
export function scripted(...steps) {
  return (url, request) => (steps.shift() ?? fetch)(url, request);
}

export function problem(status, code, headers) {
  return async () => Response.json({ status, code }, { status, headers });
}
