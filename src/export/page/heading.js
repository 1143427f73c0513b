// The words at the top of the page: what was recorded, or why there is nothing to show.
import { byId } from "./dom.js";
import { formatCounted, formatSigned, formatTime } from "./format.js";
import { qualityBrief, qualitySection } from "./quality.js";
/** @import { Changes, Data, Recording } from "./data.js" */

/** @param {Recording} recording */
function summaryOf({ total, period, event, is_wall, duration, engine, filter }) {
    const time = event || `${formatTime(total * period)} of ${is_wall ? "wall" : "CPU"} time`;
    const how = `recorded for ${formatTime(duration)}${engine && ` with engine ${engine}`}`;
    const narrowed = filter && ` · filtered by ${filter}`;
    return `${formatCounted(total, "sample")} · ${time} · ${how}${narrowed}`;
}

/** @param {Changes} changes */
export function verdictOf({ slower, faster, factor }) {
    const found =
        slower + faster
            ? `${formatCounted(slower, "function")} slower, ${faster} faster`
            : "No change beyond noise";
    const common = `, apart from ${formatSigned(100 * (factor - 1))} that all have in common`;
    return `${found}${factor === 1 ? "" : common} · ~ marks noise`;
}

/** @param {Data} data */
export function showHeading({ recordings, changes }) {
    const commands = new Set(recordings.map(({ command }) => command || "Profile"));
    byId("title").textContent = byId("title").title = [...commands].join(" → ");
    document.title = `${byId("title").title} · Cairn`;
    const sides = ["Before", "After"];
    byId("summary").textContent = recordings
        .map((recording, side) => (changes ? `${sides[side]}: ` : "") + summaryOf(recording))
        .join("\n");

    const { text, isGood } = qualityBrief(recordings);
    const badge = byId("quality-badge");
    badge.textContent = text;
    badge.className = isGood ? "good" : "warning";
    byId("quality").append(
        ...recordings.map((recording, side) =>
            qualitySection(recording, changes ? sides[side] : "The whole recording"),
        ),
    );
}

/** @param {string} text */
export function showMessage(text) {
    byId("message").textContent = text;
    byId("message").hidden = false;
}

/** @param {Recording} recording */
export function explainNoSamples({ lost, notes }) {
    const advice = lost
        ? `${formatCounted(lost, "sample")} got lost. Record at a lower --rate.`
        : "The program may have ended too soon, or spent its time waiting. Record for longer, " +
          "at a higher --rate, or with --mode wall. If the export had filters, none passed them.";
    showMessage(["This profile has no samples.", advice, ...notes].join("\n\n"));
}
