// Small helpers that know nothing of OpenCode.

const MOST_REMEMBERED = 1000;

/**
 * Gives `undefined` where `work` throws. A hook that throws would fail the user's turn.
 * @type {<T>(work: () => T | Promise<T>) => Promise<T | undefined>}
 */
export const quietly = async (work) => {
  try {
    return await work();
  } catch {
    return undefined;
  }
};

/**
 * Sets a value, and forgets the oldest once there are many. OpenCode may run for weeks.
 * @type {<T>(map: Map<string, T>, key: string, value: T) => void}
 */
export const remember = (map, key, value) => {
  map.delete(key);
  map.set(key, value);
  if (map.size > MOST_REMEMBERED) map.delete(map.keys().next().value ?? "");
};

/** @type {(left: unknown, right: unknown) => boolean} */
export const isSame = (left, right) => left === right || JSON.stringify(left) === JSON.stringify(right);

/** @type {(cause: unknown) => string} */
export const messageOf = (cause) => (cause instanceof Error ? cause.message : String(cause));

/**
 * How many characters a value takes in a request.
 * @type {(value: unknown) => number}
 */
export const sizeOnTheWire = (value) => JSON.stringify(value).length;

/** @type {(name: string, description: string | undefined, parameters: object | undefined) => number} */
export const sizeOfTool = (name, description, parameters) =>
  sizeOnTheWire({ type: "function", function: { name, description, parameters } }) + ",".length;
