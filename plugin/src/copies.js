// A global and a project's copy of this file both load. The newest serves the project, and the others do nothing.
import { dirname } from "node:path";
import { fileURLToPath } from "node:url";

/** The build puts the release's number here. */
const RELEASE = "0.0.0";

/**
 * @typedef {{ release: string, lockFolder: string }} LoadedCopy
 * @typedef {{ inputs: WeakSet<object>, folders: Set<string> }} Claims How the first released copies take a project.
 */

/** @type {Record<symbol, any>} */
const sharedByCopies = /** @type {any} */ (globalThis);
/** @type {{ byInput: WeakMap<object, LoadedCopy[]>, byFolder: Map<string, LoadedCopy[]> }} Later releases read this too. */
const loadedCopies = (sharedByCopies[Symbol.for("mcp-triage/copies")] ??= { byInput: new WeakMap(), byFolder: new Map() });
/** @type {Claims} */
const olderClaims = (sharedByCopies[Symbol.for("mcp-triage")] ??= { inputs: new WeakSet(), folders: new Set() });

export class Copy {
  #self;
  #peers;

  /** @param {LoadedCopy[]} peers The project's copies, in the order of loading. @param {LoadedCopy} self */
  constructor(peers, self) {
    this.#peers = peers;
    this.#self = self;
    peers.push(self);
  }

  /** Of equals, the first serves. */
  isServing() {
    const byRelease = this.#peers.toSorted((a, b) => b.release.localeCompare(a.release, "en", { numeric: true }));
    return byRelease[0] === this.#self;
  }

  lockFolders() {
    return this.#peers.map((peer) => peer.lockFolder);
  }

  /** Returns whether it was the last. */
  unload() {
    this.#peers.splice(this.#peers.indexOf(this.#self), 1);
    return this.#peers.length === 0;
  }
}

/** @type {() => LoadedCopy} */
const thisCopy = () => ({ release: RELEASE, lockFolder: dirname(dirname(fileURLToPath(import.meta.url))) });

/**
 * We never yield to an older copy, which would leave our disables in force. One that loads later yields to our claim.
 * @type {(input: object) => Copy}
 */
export const loadOnV1 = (input) => {
  const peers = loadedCopies.byInput.get(input) ?? [];
  loadedCopies.byInput.set(input, peers);
  olderClaims.inputs.add(input);
  return new Copy(peers, thisCopy());
};

/** @type {(folder: string) => { copy: Copy, unload: () => void }} */
export const loadOnV2 = (folder) => {
  const peers = loadedCopies.byFolder.get(folder) ?? [];
  loadedCopies.byFolder.set(folder, peers);
  olderClaims.folders.add(folder);
  const copy = new Copy(peers, thisCopy());
  const unload = () => {
    if (copy.unload()) olderClaims.folders.delete(folder);
  };
  return { copy, unload };
};
