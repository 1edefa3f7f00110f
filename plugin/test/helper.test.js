import assert from "node:assert/strict";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { test } from "node:test";

import { Helper } from "../src/helper.js";

const binaries = { missing: undefined, older: "exit 2", garbled: "echo nonsense; read -r _", hung: "exec /bin/sleep 60" };

for (const [fault, script] of Object.entries(binaries)) {
  test(`with a binary that is ${fault}, nothing is proxied and nothing throws`, async () => {
    const folder = mkdtempSync(join(tmpdir(), "plugin-"));
    Object.assign(process.env, { PATH: folder, XDG_DATA_HOME: folder });
    if (script) writeFileSync(join(folder, "mcp-triage"), `#!/bin/sh\n${script}\n`, { mode: 0o755 });
    const helper = new Helper(folder, "1.19.5");
    await helper.load();
    assert.deepEqual(helper.offer.servers, []);
    assert.equal(await helper.step([], { search: "x" }), undefined);
    await helper.binary.stop();
    rmSync(folder, { recursive: true });
  });
}
