// Sums the chosen samples by frame and by function. Nothing recurses: stacks may be very deep.
import { isInScriptView } from "./data.js";
/** @import { Data, Recording } from "./data.js" */

/**
 * @typedef {object} Shape The frames of one view, linked. A link of 0 leads nowhere, or to the top.
 * @property {Int32Array} shown By frame: itself, or else its nearest caller in the view.
 * @property {Int32Array} caller
 * @property {Int32Array} firstCallee
 * @property {Int32Array} nextCallee
 *
 * @typedef {{self: Float64Array, total: Float64Array}} Weights By frame, or by function.
 *
 * @typedef {object} Choice
 * @property {[number, number]|null} range
 * @property {Set<number>} threads None stands for all.
 * @property {string} activity "all", "running" or "waiting"
 */

/**
 * @param {Data} data
 * @param {boolean} isScript
 * @returns {Shape}
 */
export function shapeOf(data, isScript) {
    const { parent, func } = data.frames;
    const [shown, caller, firstCallee, nextCallee] = [0, 1, 2, 3].map(
        () => new Int32Array(parent.length),
    );
    const isShown = data.functions.map((each) => !isScript || isInScriptView(each));
    for (let frame = 1; frame < parent.length; frame++) {
        const above = shown[parent[frame]];
        shown[frame] = isShown[func[frame]] ? frame : above;
        if (shown[frame] !== frame) continue;
        caller[frame] = above;
        nextCallee[frame] = firstCallee[above];
        firstCallee[above] = frame;
    }
    return { shown, caller, firstCallee, nextCallee };
}

/**
 * How many periods of a wait lie before a time.
 * @param {number} time Since the wait began.
 * @param {number} count
 * @param {number} period
 */
export function periodsBefore(time, count, period) {
    return time <= 0 ? 0 : Math.min(count, Math.ceil(time / period));
}

/**
 * @param {Recording} recording
 * @param {Shape} shape
 * @param {Choice} choice
 * @returns {Weights} By frame.
 */
export function weigh(recording, shape, choice) {
    const { time, thread, frame, weight } = recording.samples;
    const { shown, caller } = shape;
    const [from, to] = choice.range ?? [-Infinity, Infinity];
    const isChosen = recording.threads.map((_, i) => !choice.threads.size || choice.threads.has(i));
    const [runs, waits] = [choice.activity !== "waiting", choice.activity !== "running"];

    const self = new Float64Array(shown.length);
    for (let i = 0; i < time.length; i++) {
        if (!isChosen[thread[i]]) continue;
        if (weight[i] > 0) {
            if (runs && time[i] >= from && time[i] < to) self[shown[frame[i]]] += weight[i];
        } else if (waits) {
            self[shown[frame[i]]] +=
                periodsBefore(to - time[i], -weight[i], recording.period) -
                periodsBefore(from - time[i], -weight[i], recording.period);
        }
    }
    const total = self.slice();
    for (let i = total.length - 1; i > 0; i--) total[caller[i]] += total[i];
    return { self, total };
}

/**
 * A total counts a sample once, however often the function is in its stack.
 * @param {Data} data
 * @param {Shape} shape
 * @param {Weights} weights By frame.
 * @returns {Weights} By function.
 */
export function weighFunctions(data, { caller, firstCallee, nextCallee }, weights) {
    const { func } = data.frames;
    const self = new Float64Array(data.functions.length);
    const total = self.slice();
    const timesOnPath = new Int32Array(data.functions.length);
    for (let frame = firstCallee[0]; frame;) {
        self[func[frame]] += weights.self[frame];
        if (!timesOnPath[func[frame]]++) total[func[frame]] += weights.total[frame];
        let next = firstCallee[frame];
        for (; !next && frame; frame = caller[frame]) {
            timesOnPath[func[frame]]--;
            next = nextCallee[frame];
        }
        frame = next;
    }
    return { self, total };
}

/**
 * The weight of the samples that have a matching function in their stack.
 * @param {Data} data
 * @param {Shape} shape
 * @param {Weights} weights By frame.
 * @param {boolean[]} matches By function.
 */
export function weighMatches(data, { shown, caller }, weights, matches) {
    const isBelowMatch = new Uint8Array(shown.length);
    let sum = 0;
    for (let frame = 1; frame < shown.length; frame++) {
        if (!isBelowMatch[caller[frame]] && !matches[data.frames.func[frame]]) continue;
        isBelowMatch[frame] = 1;
        sum += weights.self[frame];
    }
    return sum;
}
