// Makes bindings that differ only in their names, calls them and has them freed.
"use strict";
const vm = require("node:vm");
const make = require("./made.node");

globalThis.spin = function spin() {
  const start = process.cpuUsage();
  for (let used = start; used.user + used.system - start.user - start.system < 4000; )
    used = process.cpuUsage();
};
for (let n = 0; n < 7; n++) vm.runInThisContext(`function lasting${n}() { spin(); }`);

function once(round) {
  make(`brief${round % 7}_${round}`)(globalThis[`lasting${round % 7}`]);
}

async function main() {
  for (let round = 0; round < 105; round++) {
    once(round);
    globalThis.gc();
    await new Promise((resolve) => globalThis.setImmediate(resolve));
  }
}
main();
