// The timeline, in which a range of time and a set of threads are chosen.
import { button, byId, element, inputById, showTooltip } from "./dom.js";
import { formatCounted, formatTime } from "./format.js";
import { drawMarkers, drawThreads, markersByName, threadTitle, threadsByWeight } from "./tracks.js";
/** @import { Marker, Recording } from "./data.js" */
/** @import { Choice } from "./weights.js" */

const MAX_THREAD_TRACKS = 100;
const MAX_MARKER_TRACKS = 20;
const POINTER_SLACK = 3;
const LEAST_TICK_DISTANCE = 90;

/**
 * An instant stands for the time up to the next marker of its name.
 * @param {Marker} marker
 * @param {Marker[]} namesakes In any order.
 * @returns {[number, number]}
 */
function rangeOf({ start, end }, namesakes) {
    if (end > start) return [start, end];
    const later = namesakes.filter((each) => each.start > start);
    return [start, later.reduce((least, each) => Math.min(least, each.start), Infinity)];
}

export class Timeline {
    /**
     * @param {Recording} recording
     * @param {Choice} choice Changed in place.
     * @param {() => void} onChoice
     */
    constructor(recording, choice, onChoice) {
        this.recording = recording;
        this.choice = choice;
        this.onChoice = onChoice;
        /** @type {(frame: number) => number} */
        this.toneOfFrame = () => 0;
        this.drawnWidth = 0;

        const [threads, groups] = [threadsByWeight(recording), markersByName(recording)];
        this.threads = threads.slice(0, MAX_THREAD_TRACKS);
        this.threadTracks = (threads.length > 1 ? [-1, ...this.threads] : this.threads).map(
            (thread) => ({ thread, ...this.addThreadTrack(thread) }),
        );
        this.markerTracks = groups
            .slice(0, MAX_MARKER_TRACKS)
            .map(({ name, markers }) => ({ markers, ...this.addMarkerTrack(name, markers) }));
        this.threadTracks[0].row.after(...this.markerTracks.map(({ row }) => row));
        this.noteRest(threads.length - MAX_THREAD_TRACKS, "quieter thread");
        this.noteRest(groups.length - MAX_MARKER_TRACKS, "more marker name");

        this.rangeBox = Object.assign(element("div", ""), { id: "range" });
        const area = Object.assign(element("div", "", this.rangeBox), { id: "range-area" });
        byId("tracks").append(area);
        for (const id of ["from", "to"])
            byId(id).addEventListener("change", () => this.takeInputs());
        new ResizeObserver(() => {
            if (byId("axis").clientWidth !== this.drawnWidth) this.draw(this.toneOfFrame);
        }).observe(byId("axis"));
    }

    /**
     * @param {number} count
     * @param {string} noun
     */
    noteRest(count, noun) {
        const text = `Without a row: ${formatCounted(count, noun)}. Export with a filter to see them.`;
        if (count > 0) byId("tracks").append(element("p", "faint", text));
    }

    /** @param {[number, number]|null} range */
    chooseRange(range) {
        this.choice.range = range;
        this.onChoice();
    }

    takeInputs() {
        const [from, to] = ["from", "to"].map((id) =>
            Math.round(inputById(id).valueAsNumber * 1e6),
        );
        const start = Math.max(0, from || 0);
        const end = to > start ? to : Infinity;
        this.chooseRange(start || end < Infinity ? [start, end] : null);
    }

    /**
     * Dragging over a track chooses a range.
     * @param {HTMLElement} label
     * @param {(time: number, slack: number) => void} onClick
     */
    addTrack(label, onClick) {
        const canvas = element("canvas", "");
        const row = byId("tracks").appendChild(element("div", "track", label, canvas));
        /** @type {number|null} */
        let anchor = null;
        /** @type {(event: MouseEvent) => [number, number]|null} */
        const dragged = (event) => {
            const { time, slack } = this.pointedAt(event);
            if (anchor === null || Math.abs(time - anchor) <= slack) return null;
            return [Math.min(anchor, time), Math.max(anchor, time)];
        };
        canvas.addEventListener("pointerdown", (event) => {
            if (event.button) return;
            anchor = this.pointedAt(event).time;
            canvas.setPointerCapture(event.pointerId);
        });
        canvas.addEventListener("pointermove", (event) => {
            if (dragged(event)) this.showRange(dragged(event));
        });
        canvas.addEventListener("pointerup", (event) => {
            const { time, slack } = this.pointedAt(event);
            if (dragged(event)) this.chooseRange(dragged(event));
            else if (anchor !== null) onClick(time, slack);
        });
        canvas.addEventListener("lostpointercapture", () => {
            anchor = null;
            this.showRange(this.choice.range);
        });
        return { row, label, canvas };
    }

    /** @param {MouseEvent} event */
    pointedAt(event) {
        const { left, width } = this.threadTracks[0].canvas.getBoundingClientRect();
        const { duration } = this.recording;
        const share = Math.max(0, Math.min(1, (event.clientX - left) / width));
        return { time: Math.round(share * duration), slack: (POINTER_SLACK * duration) / width };
    }

    /** @param {number} thread -1 stands for all. */
    addThreadTrack(thread) {
        const title = thread < 0 ? "All threads" : threadTitle(this.recording.threads[thread]);
        const label = button(title, () => {
            const { threads } = this.choice;
            if (thread < 0) threads.clear();
            else if (!threads.delete(thread)) threads.add(thread);
            this.onChoice();
        });
        label.title = `${title}\nPress to choose it; drag beside it to choose a range`;
        return this.addTrack(label, () => this.chooseRange(null));
    }

    /**
     * @param {string} name
     * @param {Marker[]} markers The longest first.
     */
    addMarkerTrack(name, markers) {
        /** @type {(time: number, slack: number) => Marker|undefined} */
        const markerAt = (time, slack) =>
            markers.find(({ start, end }) => time >= start && time <= end) ??
            markers.find(({ start, end }) => time >= start - slack && time <= end + slack);
        /** @param {Marker|undefined} marker */
        const choose = (marker) => this.chooseRange(marker ? rangeOf(marker, markers) : null);

        let presses = 0;
        const label = button(`▸ ${name}`, () => choose(markers[presses++ % markers.length]));
        label.title = `${name}: ${formatCounted(markers.length, "marker")}\nPress for the next longest`;
        const track = this.addTrack(label, (time, slack) => choose(markerAt(time, slack)));
        track.row.classList.add("markers");
        track.canvas.addEventListener("mouseleave", (event) => showTooltip(event, []));
        track.canvas.addEventListener("mousemove", (event) => {
            const { time, slack } = this.pointedAt(event);
            const marker = markerAt(time, slack);
            showTooltip(event, marker ? this.describeMarker(marker) : []);
        });
        return track;
    }

    /** @param {Marker} marker */
    describeMarker({ name, text, thread, start, end }) {
        const length = end > start ? `${formatTime(end - start)} ` : "";
        const where = `${length}at ${formatTime(start)} in ${threadTitle(this.recording.threads[thread])}`;
        return [
            element("strong", "", name),
            element("span", "", text),
            element("span", "faint", where),
        ];
    }

    /** @param {[number, number]|null} range */
    showRange(range) {
        const { duration } = this.recording;
        const [from, to] = range ?? [0, Infinity];
        this.rangeBox.hidden = !range;
        this.rangeBox.style.left = `${(100 * from) / duration}%`;
        this.rangeBox.style.width = `${(100 * (Math.min(to, duration) - from)) / duration}%`;
        // An input is left alone while its value stands, so that Tab keeps its text selected.
        for (const [id, time] of Object.entries({ from, to })) {
            const text = time && time < Infinity ? String(time / 1e6) : "";
            if (inputById(id).value !== text) inputById(id).value = text;
        }
        inputById("from").placeholder = "0";
        inputById("to").placeholder = (duration / 1e6).toFixed(2);
    }

    showChoice() {
        const { threads, range } = this.choice;
        for (const { thread, row, label } of this.threadTracks) {
            label.setAttribute("aria-pressed", String(threads.has(thread)));
            row.classList.toggle("left-out", threads.size > 0 && !threads.has(thread));
        }
        this.showRange(range);
    }

    drawAxis() {
        const { duration } = this.recording;
        const least = (duration * LEAST_TICK_DISTANCE) / Math.max(1, this.drawnWidth);
        const decade = 10 ** Math.floor(Math.log10(least));
        const step = decade * ([1, 2, 5].find((factor) => factor * decade >= least) ?? 10);
        byId("axis").replaceChildren();
        for (let time = 0; time < duration - least / 2; time += step) {
            const tick = byId("axis").appendChild(element("span", "", formatTime(time)));
            tick.style.left = `${(100 * time) / duration}%`;
        }
    }

    /** @param {(frame: number) => number} toneOfFrame */
    draw(toneOfFrame) {
        this.toneOfFrame = toneOfFrame;
        this.drawnWidth = byId("axis").clientWidth;
        this.drawAxis();
        const canvases = this.threadTracks.map(({ canvas }) => canvas);
        drawThreads(this.recording, canvases, this.threads, toneOfFrame);
        for (const { canvas, markers } of this.markerTracks)
            drawMarkers(canvas, markers, this.recording.duration);
    }
}
