// Values as the page writes them.

const dollars = new Intl.NumberFormat("en-US", { style: "currency", currency: "USD" });

/** @param {number} cents */
export const money = (cents) => dollars.format(cents / 100);

/** Enough of a key to tell it from the others. @param {string | null | undefined} key */
export const keyLabel = (key) => (key ? `key ${key.slice(0, 6)}` : "no key");

/** @param {number} count */
export const times = (count) => ["never", "once", "twice"][count] ?? `${count} times`;
