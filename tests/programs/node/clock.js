// The CPU time of the calling thread. That of the process has the collector's and the compilers' too.
"use strict";
const { readFileSync } = require("node:fs");

exports.threadMs = () => parseInt(readFileSync("/proc/thread-self/schedstat", "latin1")) / 1e6;
