// The table of functions: their weights in a profile, or their changes in a comparison.
import { button, byId, element, swatch } from "./dom.js";
import { formatChange, formatCount, formatOrigin, formatShare, formatTime } from "./format.js";
import { TONES, colorOf } from "./palette.js";
/** @import { Changes } from "./data.js" */
/** @import { Scene } from "./looks.js" */
/** @import { Weights } from "./weights.js" */

/**
 * @typedef {object} Column
 * @property {string} title
 * @property {string} className
 * @property {(func: number) => number|string} key Numbers are sorted falling, and text rising.
 * @property {(func: number, cell: HTMLElement) => void} fill
 *
 * @typedef {{functions: number[], columns: Column[]}} Listing
 */

const ROWS_AT_A_TIME = 200;

/**
 * @param {Weights} weights By function.
 * @param {number} whole
 * @returns {Listing}
 */
export function weightListing(weights, whole) {
    /** @type {(title: string, values: Float64Array) => Column[]} */
    const pair = (title, values) => [
        {
            title: `${title} %`,
            className: "share",
            key: (func) => values[func],
            fill(func, cell) {
                cell.append(formatShare(values[func], whole));
                cell.style.setProperty("--share", `${(100 * values[func]) / whole}%`);
            },
        },
        {
            title,
            className: "count",
            key: (func) => values[func],
            fill: (func, cell) => cell.append(formatCount(values[func])),
        },
    ];
    const functions = [...weights.total.keys()].filter((func) => weights.total[func]);
    functions.sort((a, b) => weights.total[b] - weights.total[a]);
    return { functions, columns: [...pair("Self", weights.self), ...pair("Total", weights.total)] };
}

/**
 * @param {Changes} changes
 * @returns {Listing}
 */
export function changeListing(changes) {
    const rows = new Map(changes.rows.map((row, rank) => [row.func, { ...row, rank }]));
    /** @param {number} func */
    const rowOf = (func) =>
        /** @type {NonNullable<ReturnType<typeof rows.get>>} */ (rows.get(func));

    /** @type {(title: string, part: "self"|"total") => Column[]} */
    const group = (title, part) => [
        {
            title: `${title} change`,
            className: "",
            key: (func) => (part === "self" ? -rowOf(func).rank : rowOf(func).total.change_ns),
            fill(func, cell) {
                const change = rowOf(func)[part];
                cell.append(formatChange(change));
                cell.className = change.verdict === "noise" ? "faint" : change.verdict;
                if (change.noise_percent)
                    cell.title = `Noise reaches ±${change.noise_percent.toFixed(1)}%`;
            },
        },
        .../** @type {const} */ (["before_ns", "after_ns"]).map(
            /** @returns {Column} */
            (side) => ({
                title: side === "before_ns" ? "Before" : "After",
                className: "count",
                key: (func) => rowOf(func)[part][side],
                fill: (func, cell) => cell.append(formatTime(rowOf(func)[part][side] / 1000)),
            }),
        ),
    ];
    const columns = [...group("Self", "self"), ...group("Total", "total")];
    return { functions: [...rows.keys()], columns };
}

export class FunctionTable {
    /** @param {(name: string) => void} onPick */
    constructor(onPick) {
        this.onPick = onPick;
        this.sortedBy = 0;
        this.limit = ROWS_AT_A_TIME;
    }

    /**
     * @param {Scene} scene
     * @returns {Column[]}
     */
    nameColumns({ data: { functions }, tones }) {
        return [
            {
                title: "Function",
                className: "name",
                key: (func) => functions[func].name,
                fill: (func, cell) => {
                    const { name } = functions[func];
                    const link = button(name, () => this.onPick(name));
                    cell.append(swatch(colorOf(TONES[tones[func]], 6)), link);
                    cell.title = name;
                },
            },
            {
                title: "Module",
                className: "origin",
                key: (func) => formatOrigin(functions[func]),
                fill: (func, cell) => cell.append(formatOrigin(functions[func])),
            },
        ];
    }

    /**
     * @param {Scene} scene
     * @param {Listing} listing
     */
    show(scene, listing) {
        const columns = [...listing.columns, ...this.nameColumns(scene)];
        const sorted = listing.functions
            .filter((func) => !scene.matches || scene.matches[func])
            .map((func) => ({ func, key: columns[this.sortedBy].key(func) }));
        const isRising = typeof sorted[0]?.key === "string";
        sorted.sort(
            (a, b) => (Number(a.key > b.key) - Number(a.key < b.key)) * (isRising ? 1 : -1),
        );

        const headings = columns.map(({ title, className }, index) => {
            const sort = () => {
                this.sortedBy = index;
                this.show(scene, listing);
                byId("table").querySelectorAll("button")[index].focus();
            };
            const heading = element("th", className, button(title, sort));
            if (index === this.sortedBy)
                heading.setAttribute("aria-sort", isRising ? "ascending" : "descending");
            return heading;
        });
        const body = element("tbody", "");
        for (const { func } of sorted.slice(0, this.limit)) {
            const row = body.insertRow();
            for (const { className, fill } of columns)
                fill(func, row.appendChild(element("td", className)));
        }

        const head = element("thead", "", element("tr", "", ...headings));
        byId("table").replaceChildren(element("table", "", head, body));
        if (!sorted.length) byId("table").append(element("p", "faint", "No function matches."));
        if (sorted.length <= this.limit) return;
        const showMore = () => {
            const firstNew = columns.length + this.limit;
            this.limit *= 4;
            this.show(scene, listing);
            byId("table").querySelectorAll("button")[firstNew].focus();
        };
        const rest = formatCount(sorted.length - this.limit);
        byId("table").append(button(`Show more (${rest} left)`, showMore));
    }
}
