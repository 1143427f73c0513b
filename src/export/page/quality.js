// The summary of stack quality, as in `cairn report --trust`.
import { element } from "./dom.js";
import { formatCount, formatCounted, formatShare } from "./format.js";
/** @import { Fault, Recording } from "./data.js" */

const NOTABLE_GUESSED_SHARE = 0.005;

const STACK_ROWS = [
    ["complete", "Complete", "The walk reached the thread's outermost frame."],
    ["truncated", "Truncated", "It met a limit of Cairn's. These hang under (truncated)."],
    ["broken", "Broken", "It could not go on. These hang under (broken)."],
    ["kernel_only", "Kernel only", "There was no user stack, as during exec and exit."],
];
const TRUST_ROWS = [
    ["ctx", "Registers", "The innermost frame of each walk"],
    ["cfi", "CFI", "By call-frame information"],
    ["fp", "Frame pointer", "A guess, except in V8's code; hatched in the flame graph"],
    ["scan", "Stack scan", "A weaker guess; hatched too"],
    ["none", "Other", "In any other way"],
];

/**
 * @param {string[][]} rows
 * @param {Record<string, number>} counts
 */
function countTable(rows, counts) {
    const table = element("table", "");
    const total = rows.reduce((sum, [key]) => sum + counts[key], 0);
    for (const [key, title, meaning] of rows) {
        const texts = [title, formatCount(counts[key]), formatShare(counts[key], total)];
        const cells = texts.map((text) => element("td", counts[key] ? "" : "faint", text));
        table.append(element("tr", "", ...cells, element("td", "faint", meaning)));
    }
    return table;
}

/** @param {Fault} fault */
function describeFault(fault) {
    const amount = formatCounted(fault.count, fault.kind === "guessed" ? "frame" : "stack");
    const places = fault.functions.map(({ name, count }) => `${name} (${formatCount(count)})`);
    return [
        element("h3", "", `${amount} ${fault.kind}${fault.module && ` in ${fault.module}`}`),
        ...Object.entries({ Where: places.join(", "), Why: fault.reason, Mend: fault.remedy }).map(
            ([label, text]) => element("p", "", element("span", "faint", `${label}: `), text),
        ),
    ];
}

/**
 * @param {Recording} recording
 * @param {string} title
 */
export function qualitySection(recording, title) {
    const { lost, total } = recording;
    const loss = `${formatCounted(lost, "sample")} lost (${formatShare(lost, lost + total)}).`;
    const notes = lost ? [`${loss} To lose fewer, record at a lower --rate.`] : [];
    return element(
        "section",
        "",
        element("h2", "", title),
        ...[...notes, ...recording.notes].map((note) => element("p", "warning", note)),
        element("h3", "", "Stacks, by how their walk ended"),
        countTable(STACK_ROWS, recording.stacks),
        element("h3", "", "Native frames, by how they were found"),
        countTable(TRUST_ROWS, recording.trust),
        ...recording.faults.flatMap(describeFault),
    );
}

/**
 * The same in a few words.
 * @param {Recording[]} recordings
 */
export function qualityBrief(recordings) {
    /** @param {(recording: Recording) => number} pick */
    const sum = (pick) => recordings.reduce((total, each) => total + pick(each), 0);
    const complete = sum(({ stacks }) => stacks.complete);
    const faulty = sum(({ stacks }) => stacks.truncated + stacks.broken);
    const guessed = sum(({ trust, vouched }) => trust.fp + trust.scan - vouched);
    const frames = sum(({ trust }) => trust.total);
    const total = sum((recording) => recording.total);
    const lost = sum((recording) => recording.lost);
    const notes = sum((recording) => recording.notes.length);

    const words = [`Stacks: ${formatShare(complete, total)} complete`];
    if (guessed > NOTABLE_GUESSED_SHARE * frames)
        words.push(`${formatShare(guessed, frames)} guessed`);
    if (lost) words.push(`${formatCount(lost)} lost`);
    if (notes) words.push(formatCounted(notes, "note"));
    return { text: words.join(" · "), isGood: words.length === 1 && faulty < 0.01 * total };
}
