// Spins at checkpoints, in each tier in turn, and prints the stacks that V8 itself reports there.
// It needs --allow-natives-syntax.
"use strict";
const vm = require("node:vm");
const { threadMs } = require("./clock.js");

const intrinsic = (name) => new Function("f", `%${name}(f)`);
const stacks = [];
let spinMs = 0;

function spin() {
    for (const end = threadMs() + spinMs; threadMs() < end; ) {
        for (let i = 0; i < 200000; i++);
    }
}

function report() {
    Error.stackTraceLimit = Infinity;
    Error.prepareStackTrace = (_, sites) => sites.slice(1).reverse();
    const sites = new Error().stack.filter((site) => site.getFileName());
    stacks.push(sites.map((site) => [site.getFileName(), site.getLineNumber()]));
}

function checkpoint() {
    for (const action of spinMs ? [report, spin] : []) action();
}

// Ünïcödé, 𝒶𝓈𝓉𝓇𝒶𝓁 characters and a brace in /[}]/ must shift nothing.
class Parser {
    constructor() {
        checkpoint();
    }

    parse(text) {
        const count = this.größe + `${text}}`.length;
        return count + Parser.finish(count);
    }

    get größe() {
        checkpoint();
        return 1;
    }

    static finish(count) {
        if (/[}]/.test("")) return 0;
        checkpoint();
        return count;
    }
}

function Legacy() {}
Legacy.prototype.visit = function () {
    checkpoint();
};

function* generate() {
    yield 1;
    checkpoint();
}

const elsewhere = vm.runInThisContext("\n(function elsewhere(f) {\n\n  f();\n})", {
    filename: "elsewhere.js",
    lineOffset: 100,
});

function work() {
    new Parser().parse("text");
    new Legacy().visit();
    [1].forEach(() => {
        checkpoint();
    });
    elsewhere(checkpoint);
    return [...generate()];
}

function runInTier(compile) {
    const { parse } = Parser.prototype;
    const functions = [Parser, Parser.finish, parse, Legacy.prototype.visit, elsewhere, work];
    spinMs = 0;
    functions.forEach(intrinsic("PrepareFunctionForOptimization"));
    for (let i = 0; i < 4; i++) work();
    if (compile) functions.forEach(intrinsic(compile));
    spinMs = Number(process.argv[2]);
    work();
}

intrinsic("NeverOptimizeFunction")(checkpoint);
runInTier();
runInTier("CompileBaseline");
if (parseInt(process.versions.node) >= 24) runInTier("OptimizeMaglevOnNextCall");
runInTier("OptimizeFunctionOnNextCall");
console.log(JSON.stringify(stacks));
