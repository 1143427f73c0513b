// Runs short-lived scripts while the collector moves and frees them, first here and then in workers,
// whose isolates follow each other at one address. A function's name tells its file and its line.
"use strict";
const vm = require("node:vm");
const { Worker, isMainThread, workerData } = require("node:worker_threads");

function churn(first) {
    for (let id = first; id < first + 25; id++) {
        const source = `${"\n".repeat(id % 50)}(function outer${id}() {
            function inner${id}(n) { const all = []; while (n--) all.push({ n }); return all; }
            for (let i = 0; i < 300; i++) { inner${id}(500); if (i === 150 && ${id % 5} === 0) gc(); }
        })`;
        vm.runInThisContext(source, `script${id}.js`)();
    }
}

function startWorker(first) {
    if (first > 3000) return;
    new Worker(__filename, { workerData: first }).on("exit", () => startWorker(first + 1001));
}

churn(workerData ?? 0);
if (isMainThread) startWorker(1001);
