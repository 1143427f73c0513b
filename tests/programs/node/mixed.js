// Spends time in built-ins, a binding, the collector, frameless code and a callback from C++.
"use strict";
const zlib = require("node:zlib");
const { threadMs } = require("./clock.js");

const rows = Array.from({ length: 5000 }, (_, i) => ({ id: (i * 7919) % 5003, name: `n${i}` }));
const text = JSON.stringify(rows);

function load() {
    return JSON.parse(text);
}

function byId(a, b) {
    for (let i = 0; i < 20; i++);
    return a.id - b.id;
}

function order() {
    return rows.slice().sort(byId);
}

function pack() {
    return zlib.deflateSync(text);
}

function search() {
    return /^(?:[^!]|!x)*!y/.test(text);
}

function revive(key, value) {
    for (let i = 0; i < 2000; i++);
    return value;
}

function restore() {
    return JSON.parse(text, revive);
}

function collect() {
    global.gc();
}

// Calls through a table are not inlined, so these are mostly prologues and epilogues.
const leaves = [(x) => x + 1, (x) => x + 2, (x) => x + 3, (x) => x + 4];
// In a regular loop, some processors take interrupts at a few instructions only.
const choices = require("node:crypto").randomBytes(200000);

function callLeaves() {
    let sum = 0;
    for (let i = 0; i < choices.length; i++) sum = leaves[choices[i] & 3](sum, i) & 0xffff;
    return sum;
}

function main() {
    for (const phase of [load, order, pack, search, restore, collect, callLeaves]) {
        for (const end = threadMs() + 150; threadMs() < end; ) phase();
    }
}

setTimeout(main);
