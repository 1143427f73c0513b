// The rows of the timeline: what each thread was doing, and where the markers of each name lie.
import { freshContext } from "./dom.js";
import { PLAIN_TONES, TONES, colorOf } from "./palette.js";
import { periodsBefore } from "./weights.js";
/** @import { Marker, Recording, Thread } from "./data.js" */

const COLUMN_WIDTH = 3;
const LEAST_PERIODS_PER_COLUMN = 4;
const WAITING_LAYER = TONES.length;
const LAYER_COUNT = TONES.length + 1;

/** @param {Thread} thread */
export function threadTitle({ name, tid, process, pid }) {
    const isPlain = tid === pid || name === process || !name;
    return `${isPlain ? name || process : `${name} · ${process}`} ${tid}`;
}

/**
 * The threads that have samples, those that ran the most first.
 * @param {Recording} recording
 */
export function threadsByWeight({ threads, samples }) {
    const weights = new Float64Array(threads.length).fill(-1);
    for (let i = 0; i < samples.thread.length; i++) {
        const thread = samples.thread[i];
        weights[thread] = Math.max(weights[thread], 0) + Math.max(samples.weight[i], 0);
    }
    const sampled = [...threads.keys()].filter((thread) => weights[thread] >= 0);
    return sampled.sort((a, b) => weights[b] - weights[a]);
}

/**
 * The markers by name, the names that took the most time first, and in each the longest first.
 * @param {Recording} recording
 */
export function markersByName({ markers }) {
    /** @type {Map<string, {name: string, time: number, markers: Marker[]}>} */
    const groups = new Map();
    for (const marker of markers) {
        const group = groups.get(marker.name) ?? { name: marker.name, time: 0, markers: [] };
        groups.set(marker.name, group);
        group.time += marker.end - marker.start;
        group.markers.push(marker);
    }
    for (const group of groups.values())
        group.markers.sort((a, b) => b.end - b.start - (a.end - a.start));
    return [...groups.values()].sort((a, b) => b.time - a.time);
}

/**
 * Sums the samples by thread, column of time, and layer: a tone, or waiting.
 * @param {Recording} recording
 * @param {number[]} threads Those that get a graph of their own, after the one of all threads.
 * @param {(frame: number) => number} toneOfFrame
 * @param {number} columns
 */
function binSamples({ samples, period, duration, threads: all }, threads, toneOfFrame, columns) {
    const graphs = [-1, ...threads].map(() => new Float64Array(columns * LAYER_COUNT));
    const graphOfThread = new Int32Array(all.length);
    threads.forEach((thread, i) => (graphOfThread[thread] = i + 1));
    const span = duration / columns;
    /** @type {(sample: number, slot: number, weight: number) => void} */
    const add = (sample, slot, weight) => {
        const own = graphOfThread[samples.thread[sample]];
        graphs[0][slot] += weight;
        if (own) graphs[own][slot] += weight;
    };

    for (let i = 0; i < samples.time.length; i++) {
        const time = samples.time[i];
        const weight = samples.weight[i];
        let column = Math.min(columns - 1, Math.floor(time / span));
        if (weight > 0) add(i, column * LAYER_COUNT + toneOfFrame(samples.frame[i]), weight);
        for (let placed = 0; placed < -weight && column < columns; column++) {
            const upToHere = periodsBefore((column + 1) * span - time, -weight, period);
            add(i, column * LAYER_COUNT + WAITING_LAYER, upToHere - placed);
            placed = upToHere;
        }
    }
    return graphs;
}

/**
 * @param {Float64Array} graph
 * @param {number} first
 */
function sumOfLayers(graph, first) {
    return graph.subarray(first, first + LAYER_COUNT).reduce((a, b) => a + b);
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Float64Array} graph
 * @param {number} full The weight of a column that has the full height.
 */
function drawGraph(canvas, graph, full) {
    const context = freshContext(canvas);
    const columns = graph.length / LAYER_COUNT;
    const { clientWidth: width, clientHeight: height } = canvas;
    const colors = [...TONES.map((tone) => colorOf(tone, 12)), colorOf(PLAIN_TONES.neutral, -8)];
    for (let column = 0; column < columns; column++) {
        const [left, right] = [column, column + 1].map((at) => Math.round((at * width) / columns));
        const layers = graph.subarray(column * LAYER_COUNT, (column + 1) * LAYER_COUNT);
        const sum = sumOfLayers(graph, column * LAYER_COUNT);
        let top = height;
        layers.forEach((weight, layer) => {
            if (!weight) return;
            const size = (weight * height) / Math.max(sum, full);
            context.fillStyle = colors[layer];
            context.fillRect(left, (top -= size), right - left, size);
        });
    }
}

/**
 * @param {Recording} recording
 * @param {HTMLCanvasElement[]} canvases The first is for all threads, if there is one too many.
 * @param {number[]} threads
 * @param {(frame: number) => number} toneOfFrame
 */
export function drawThreads(recording, canvases, threads, toneOfFrame) {
    const periods = recording.duration / (recording.period || 1);
    const most = Math.min(
        canvases[0].clientWidth / COLUMN_WIDTH,
        periods / LEAST_PERIODS_PER_COLUMN,
    );
    const columns = Math.max(1, Math.floor(most));
    const [whole, ...graphs] = binSamples(recording, threads, toneOfFrame, columns);

    let peak = 0;
    for (let at = 0; at < whole.length; at += LAYER_COUNT)
        peak = Math.max(peak, sumOfLayers(whole, at));
    const first = canvases.length - threads.length;
    if (first) drawGraph(canvases[0], whole, peak);
    graphs.forEach((graph, i) => drawGraph(canvases[first + i], graph, periods / columns));
}

/**
 * @param {HTMLCanvasElement} canvas
 * @param {Marker[]} markers
 * @param {number} duration
 */
export function drawMarkers(canvas, markers, duration) {
    const context = freshContext(canvas);
    const scale = canvas.clientWidth / duration;
    context.fillStyle = getComputedStyle(canvas).getPropertyValue("--accent");
    context.globalAlpha = 0.55;
    const drawn = new Set();
    for (const { start, end } of markers) {
        const left = Math.floor(start * scale);
        const width = Math.max(1, Math.floor(end * scale) - left - 1);
        if (drawn.has(left)) continue;
        drawn.add(left);
        context.fillRect(left, 2, width, canvas.clientHeight - 4);
    }
}
