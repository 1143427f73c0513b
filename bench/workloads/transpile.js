// Has the TypeScript compiler, which is in the folder of the first argument, transpile one file.
// Each batch waits for a line of input, or its end.
"use strict";
const fs = require("node:fs");

const [library, batches] = process.argv.slice(2);
const typescript = require(`${library}/typescript.js`);
const source = fs.readFileSync(`${library}/_tsserver.js`, "utf8");

console.log("pid", String(process.pid));
for (let batch = 0; batch < Number(batches); batch++) {
    fs.readSync(0, Buffer.alloc(1));
    const cpuStart = process.cpuUsage();
    const wallStart = performance.now();
    for (let i = 0; i < 2; i++) typescript.transpile(source, { target: "es2015" });
    const { user, system } = process.cpuUsage(cpuStart);
    console.log("cpu_s", (user + system) / 1e6, "wall_s", (performance.now() - wallStart) / 1e3);
}
