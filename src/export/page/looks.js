// What frames look like and say: by language in a profile, and by change in a comparison.
import { element, swatch } from "./dom.js";
import { formatChange, formatCount, formatCounted, formatShare, formatTime } from "./format.js";
import { PLAIN_TONES, TONES, colorOf, strengthOf } from "./palette.js";
/** @import { Changes, Data, Func } from "./data.js" */
/** @import { Look } from "./flame.js" */
/** @import { CallNode, CallTree } from "./tree.js" */

/**
 * @typedef {object} Scene
 * @property {Data} data
 * @property {CallTree} tree
 * @property {number[]} tones By function.
 * @property {boolean[]|null} matches By function, during a search.
 */

const OWN_CHANGE_STRENGTH = 10;
const CALLEE_CHANGE_STRENGTH = -9;

/**
 * @param {string} text
 * @param {string} className
 */
function line(text, className = "") {
    return element("span", className, text);
}

/** @param {Func} func */
function placeOf(func) {
    const source = func.file && func.line ? `${func.file}:${func.line}` : func.file;
    return [func.module, source].filter(Boolean).join(" · ");
}

/**
 * @param {Scene} scene
 * @param {(node: CallNode) => HTMLElement[]} figures
 * @returns {Omit<Look, "color">}
 */
function commonLook({ data, tones, matches }, figures) {
    /** @param {CallNode} node */
    const name = (node) => (node.parent ? data.functions[node.func].name : "all");
    return {
        name,
        waiting: () => 0,
        isFaded: (node) => matches !== null && !matches[node.func],
        describe(node) {
            const lines = [element("strong", "", name(node)), ...figures(node)];
            if (node.guessed)
                lines.push(line(`guessed in ${formatShare(node.guessed, node.total)}`, "warning"));
            if (!node.parent) return lines;
            const words = [TONES[tones[node.func]].name, placeOf(data.functions[node.func])];
            return [...lines, line(words.filter(Boolean).join(" · "), "faint")];
        },
    };
}

/**
 * @param {Scene} scene
 * @returns {Look}
 */
export function profileLook(scene) {
    const { data, tree, tones } = scene;
    /** @param {CallNode} node */
    const figures = (node) => [
        line(
            `${formatShare(node.total, tree.top.total)} · ${formatCounted(node.total, "sample")}` +
                ` · ${data.recordings[0].event || formatTime(node.total * data.recordings[0].period)}` +
                (node.parent ? ` · self ${formatCount(node.self)}` : "") +
                (node.other ? ` · ${formatShare(node.other, node.total)} waiting` : ""),
        ),
    ];
    return {
        ...commonLook(scene, figures),
        waiting: (node) => node.other,
        color: (node) =>
            node.parent
                ? colorOf(TONES[tones[node.func]], strengthOf(data.functions[node.func].name))
                : colorOf(PLAIN_TONES.neutral, -8),
    };
}

/**
 * A frame has a colour if its function has changed beyond noise, and it has changed the same way.
 * @param {Scene} scene
 * @param {Changes} changes
 * @param {boolean} showsBefore Whether the widths are those of the first recording.
 * @returns {Look}
 */
export function comparisonLook(scene, changes, showsBefore) {
    const rows = new Map(changes.rows.map((row) => [row.func, row]));
    /** @param {CallNode} node */
    const timesOf = (node) =>
        (showsBefore ? [node.total, node.other] : [node.other, node.total]).map(
            (weight, side) => (weight * scene.data.recordings[side].period) / changes.runs[side],
        );

    /** @param {CallNode} node */
    const figures = (node) => {
        const lines = [line(`here ${timesOf(node).map(formatTime).join(" → ")}`)];
        for (const part of /** @type {const} */ (["self", "total"])) {
            const change = rows.get(node.func)?.[part];
            if (!change || !formatChange(change)) continue;
            const verdict = change.verdict === "noise" ? "within noise" : change.verdict;
            lines.push(line(`function's ${part} ${formatChange(change)}, ${verdict}`, verdict));
        }
        return lines;
    };
    /** @param {CallNode} node */
    const color = (node) => {
        const [before, after] = timesOf(node);
        const way = after > before * changes.factor ? "slower" : "faster";
        const row = rows.get(node.func);
        if (row?.self.verdict === way) return colorOf(PLAIN_TONES[way], OWN_CHANGE_STRENGTH);
        if (row?.total.verdict === way) return colorOf(PLAIN_TONES[way], CALLEE_CHANGE_STRENGTH);
        return colorOf(PLAIN_TONES.neutral, -8);
    };
    return { ...commonLook(scene, figures), color };
}

/**
 * Explains the colours and patterns that the page can show.
 * @param {Data} data
 * @param {number[]} tones Those that are in use.
 */
export function legendOf(data, tones) {
    /** @type {[string, string][]} */
    const keys = data.changes
        ? [
              [colorOf(PLAIN_TONES.slower, OWN_CHANGE_STRENGTH), "Slower"],
              [colorOf(PLAIN_TONES.slower, CALLEE_CHANGE_STRENGTH), "with callees"],
              [colorOf(PLAIN_TONES.faster, OWN_CHANGE_STRENGTH), "Faster"],
              [colorOf(PLAIN_TONES.faster, CALLEE_CHANGE_STRENGTH), "with callees"],
              [colorOf(PLAIN_TONES.neutral, -4), PLAIN_TONES.neutral.name],
          ]
        : tones.map((tone) => [colorOf(TONES[tone], 6), TONES[tone].name]);
    if (!data.changes && data.recordings[0].is_wall)
        keys.push([colorOf(PLAIN_TONES.neutral, -8), "Waiting (faded)"]);
    const items = keys.map(([color, name]) => element("span", "", swatch(color), name));
    if (data.frames.guessed.includes(1))
        items.push(element("span", "", element("span", "swatch guessed"), "Guessed frame"));
    return items;
}
