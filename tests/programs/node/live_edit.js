// Has the debugger replace a script's source, as saving it in the developer tools does.
"use strict";
const inspector = require("node:inspector");
const vm = require("node:vm");

function spin() {
  const start = process.cpuUsage().user;
  while (process.cpuUsage().user - start < 100_000);
}

const sourceOf = (n) =>
  `function make() {${"\n".repeat(n)}return function edited${n}() { lasting${n}(); }; }`;

globalThis.spin = spin;
for (let n = 0; n < 3; n++) vm.runInThisContext(`function lasting${n}() { spin(); }`);

const session = new inspector.Session();
let scriptId;
session.connect();
session.on("Debugger.scriptParsed", ({ params }) => {
  if (params.url === "edited.js") scriptId = params.scriptId;
});
session.post("Debugger.enable");
vm.runInThisContext(sourceOf(0), "edited.js");
for (let n = 0; n < 3; n++) {
  if (n) session.post("Debugger.setScriptSource", { scriptId, scriptSource: sourceOf(n) });
  globalThis.make()();
}
