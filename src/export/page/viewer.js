// The state of the page, and what has to be worked out and shown again when it changes.
import { byId, inputById } from "./dom.js";
import { FlameGraph } from "./flame.js";
import { formatCounted, formatShare, formatTime } from "./format.js";
import { verdictOf } from "./heading.js";
import { comparisonLook, legendOf, profileLook } from "./looks.js";
import { TONES, isDark, toneNamed, tonesOf } from "./palette.js";
import { FunctionTable, changeListing, weightListing } from "./table.js";
import { Timeline } from "./timeline.js";
import { CallTree } from "./tree.js";
import { shapeOf, weigh, weighFunctions, weighMatches } from "./weights.js";
/** @import { Data, Func } from "./data.js" */
/** @import { Scene } from "./looks.js" */
/** @import { Choice, Shape } from "./weights.js" */

/** The groups of buttons of which one is pressed. Each is named as its part of the state. */
export const SWITCHES = /** @type {const} */ (["view", "frames", "activity", "side"]);

/**
 * Part of a name in any case, or a whole name in quotes.
 * @param {Func[]} functions
 * @param {string} search
 */
function matchesOf(functions, search) {
    if (!search) return null;
    const whole = /^"(.+)"$/s.exec(search)?.[1];
    const part = search.toLowerCase();
    return functions.map(({ name }) =>
        whole ? name === whole : name.toLowerCase().includes(part),
    );
}

export class Viewer {
    /** @param {Data} data */
    constructor(data) {
        this.data = data;
        this.tones = tonesOf(data.functions);
        /** @type {Choice & Record<(typeof SWITCHES)[number], string> & {isInverted: boolean}} */
        this.state = {
            view: "flame",
            frames: data.starts_in_script_view ? "script" : "all",
            activity: "all",
            side: "after",
            isInverted: false,
            range: null,
            threads: new Set(),
        };
        /** @type {Record<string, Shape>} */
        this.shapes = {};
        this.timelineStyle = "";

        this.tree = this.growTree();
        const scene = this.scene();
        this.flame = new FlameGraph(this.tree, this.look(scene), () => this.showControls());
        this.table = new FunctionTable((name) => {
            inputById("search").value = `"${name}"`;
            this.showView("flame");
        });
        this.timeline = byId("timeline").hidden
            ? null
            : new Timeline(data.recordings[0], this.state, () => this.update());
    }

    changes() {
        return this.data.changes?.[this.state.frames === "script" ? "script" : "all"];
    }

    growTree() {
        const { data, state } = this;
        const shape = (this.shapes[state.frames] ??= shapeOf(data, state.frames === "script"));
        const sides = data.recordings.map((recording) => weigh(recording, shape, state));
        if (state.side === "after") sides.reverse();
        if (!data.changes && data.recordings[0].is_wall && state.activity === "all")
            sides.push(weigh(data.recordings[0], shape, { ...state, activity: "waiting" }));
        return new CallTree(data.frames, shape, sides[0], sides[1] ?? null, state.isInverted);
    }

    /** @returns {Scene} */
    scene() {
        const { data, tree, tones } = this;
        return { data, tree, tones, matches: matchesOf(data.functions, inputById("search").value) };
    }

    /** @param {Scene} scene */
    look(scene) {
        const changes = this.changes();
        const showsBefore = this.state.side === "before";
        return changes ? comparisonLook(scene, changes, showsBefore) : profileLook(scene);
    }

    /** Call it when the choice of samples or frames has changed. */
    update() {
        this.tree = this.growTree();
        this.show();
    }

    /** @param {string} view */
    showView(view) {
        this.state.view = view;
        this.show();
        (byId(view).querySelector("button") ?? byId(view)).focus();
    }

    reset() {
        this.state.range = null;
        this.state.threads.clear();
        inputById("search").value = "";
        this.flame.zoomTo(this.tree.top);
        this.update();
    }

    showControls() {
        const { state } = this;
        for (const name of SWITCHES)
            for (const each of byId(name).querySelectorAll("button"))
                each.setAttribute("aria-pressed", String(each.value === state[name]));
        for (const view of ["flame", "table", "quality"]) byId(view).hidden = view !== state.view;
        byId("details").hidden = state.view !== "flame";
        byId("legend-row").hidden = state.view === "quality";
        byId("tooltip").hidden = true;
        byId("invert").setAttribute("aria-pressed", String(state.isInverted));
        byId("invert").toggleAttribute("disabled", state.view !== "flame");
        const isNarrowed = state.range || state.threads.size || this.flame.zoomed.parent;
        byId("reset").toggleAttribute("disabled", !isNarrowed && !inputById("search").value);
    }

    /** @param {Scene} scene */
    describeSelection({ data, tree: { shape, weights }, matches }) {
        const total = weights.total[0];
        const changes = this.changes();
        const time = data.recordings[0].event || formatTime(total * data.recordings[0].period);
        const words = [
            changes ? verdictOf(changes) : `${formatCounted(total, "sample")} · ${time}`,
        ];
        if (!total) words.push("choose another range or thread");
        if (weights.self[0])
            words.push(`${formatShare(weights.self[0], total)} outside any script`);
        if (matches) {
            const found = weighMatches(data, shape, weights, matches);
            words.push(`search: ${formatCounted(found, "sample")} (${formatShare(found, total)})`);
        }
        return words.join(" · ");
    }

    showColors() {
        const { shown } = this.tree.shape;
        const { func } = this.data.frames;
        const style = `${this.state.frames} ${isDark()}`;
        if (style === this.timelineStyle) return;
        this.timelineStyle = style;

        const native = toneNamed("Native");
        this.timeline?.draw((frame) => (shown[frame] ? this.tones[func[shown[frame]]] : native));
        const isUsed = TONES.map(() => false);
        for (let frame = 1; frame < shown.length; frame++)
            if (shown[frame] === frame) isUsed[this.tones[func[frame]]] = true;
        const used = [...TONES.keys()].filter((tone) => isUsed[tone]);
        byId("legend").replaceChildren(...legendOf(this.data, used));
    }

    /** @param {Scene} scene */
    showTable(scene) {
        const { shape, weights } = this.tree;
        const changes = this.changes();
        const listing = changes
            ? changeListing(changes)
            : weightListing(weighFunctions(this.data, shape, weights), weights.total[0]);
        this.table.show(scene, listing);
    }

    show() {
        const scene = this.scene();
        this.showControls();
        this.showColors();
        this.timeline?.showChoice();
        byId("selection").textContent = this.describeSelection(scene);
        this.flame.show(this.tree, this.look(scene));
        if (this.state.view === "table") this.showTable(scene);
    }
}
