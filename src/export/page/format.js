// Numbers and places as text.
/** @import { Change, Func } from "./data.js" */

/** @param {number} count */
export function formatCount(count) {
    return Math.round(count).toLocaleString("en-US");
}

/**
 * @param {number} count
 * @param {string} noun
 */
export function formatCounted(count, noun) {
    return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/**
 * Rounding never makes a part look like nothing, or like everything.
 * @param {number} part
 * @param {number} whole
 */
export function formatShare(part, whole) {
    const percent = whole ? (100 * part) / whole : 0;
    if (part > 0 && percent < 0.05) return "<0.1%";
    return `${(part < whole ? Math.min(percent, 99.9) : percent).toFixed(1)}%`;
}

/** @param {number} microseconds */
export function formatTime(microseconds) {
    const size = Math.abs(microseconds);
    if (size >= 999500) return `${(microseconds / 1e6).toFixed(2)} s`;
    if (size >= 1000 || !size) return `${Number((microseconds / 1e3).toPrecision(3))} ms`;
    return `${Math.round(microseconds)} µs`;
}

/** @param {number} percent */
export function formatSigned(percent) {
    return `${percent < 0 ? "−" : "+"}${Math.abs(percent).toFixed(1)}%`;
}

/** @param {Change} change */
export function formatChange(change) {
    if (!change.before_ns && !change.after_ns) return "";
    const mark = change.verdict === "noise" ? "~ " : "";
    if (!change.after_ns) return `${mark}gone`;
    return mark + (change.percent === null ? "new" : formatSigned(change.percent));
}

/**
 * The module, or for a script the file and line.
 * @param {Func} func
 */
export function formatOrigin(func) {
    if (func.module || !func.file) return func.module;
    return func.file.slice(func.file.lastIndexOf("/") + 1) + (func.line ? `:${func.line}` : "");
}
