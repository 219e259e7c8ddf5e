// A `fetch` that notes what the app sent and what came back, and changes neither.

import { keyLabel } from "./format.js";

/** @typedef {Omit<import("./timeline.js").Line, "at" | "lane">} Note */

/**
 * @param {(note: Note) => void} note
 * @param {() => void} onEnd Called when a request has ended, well or badly.
 * @returns {typeof fetch}
 */
export function wiretap(note, onEnd) {
  return async (url, request = {}) => {
    const isPost = request.method === "POST";
    const key = new Headers(request.headers).get("Idempotency-Key");
    if (isPost) note({ text: "Sends the payment", code: keyLabel(key), isPost });
    try {
      const response = await fetch(url, request);
      const body = await response.clone().json().catch(() => null);
      note(describe(response, body, isPost));
      return response;
    } catch (error) {
      const text = request.signal?.aborted ? "Times out with no answer" : "Loses the connection";
      note({ text, tone: "warn" });
      throw error;
    } finally {
      onEnd();
    }
  };
}

/**
 * @param {Response} response
 * @param {{ status: string | number, code?: string } | null} body
 * @param {boolean} isPost
 * @returns {Note}
 */
function describe({ ok, status, headers }, body, isPost) {
  if (!body) return { text: "Gets an answer that is cut short", tone: "warn" };
  if (!ok) {
    const wait = headers.get("Retry-After");
    const text = wait ? `Gets ${status}: retry in ${wait} s` : `Gets ${status}`;
    return { text, code: body.code, tone: "warn" };
  }
  const text = isPost ? `Gets ${status}: ${body.status}` : `Reads the Location: ${body.status}`;
  return {
    text,
    code: headers.has("Idempotent-Replayed") ? "replayed" : undefined,
    tone: body.status === "succeeded" ? "good" : undefined,
  };
}
