// The flame graph: draws the rows that are in sight on a canvas, and takes the pointer and keys.
import { byId, freshContext, showTooltip } from "./dom.js";
import { isDark } from "./palette.js";
/** @import { CallNode, CallTree } from "./tree.js" */

/**
 * @typedef {object} Look What the graph needs to know of a node.
 * @property {(node: CallNode) => string} name
 * @property {(node: CallNode) => string} color
 * @property {(node: CallNode) => number} waiting The part of its total that was spent waiting.
 * @property {(node: CallNode) => boolean} isFaded
 * @property {(node: CallNode) => Node[]} describe
 *
 * @typedef {{node: CallNode, left: number, width: number}} Box
 */

const ROW_HEIGHT = 20;
const LEAST_BOX_WIDTH = 0.75;
const LEAST_TEXT_WIDTH = 26;
const TEXT_INSET = 4;

/** @param {CanvasRenderingContext2D} context */
function hatching(context) {
    const tile = document.createElement("canvas");
    tile.width = tile.height = 6;
    const pen = /** @type {CanvasRenderingContext2D} */ (tile.getContext("2d"));
    pen.fillStyle = isDark() ? "#ffffff50" : "#00000048";
    for (let i = 0; i < 6; i++) pen.fillRect(i, 5 - i, 1, 1);
    return /** @type {CanvasPattern} */ (context.createPattern(tile, "repeat"));
}

/**
 * Cuts the middle out of a name that is too long, as its end says the most.
 * @param {CanvasRenderingContext2D} context
 * @param {string} name
 * @param {number} room
 */
function fitName(context, name, room) {
    const width = context.measureText(name).width;
    if (width <= room) return name;
    const letters = [...name];
    for (let kept = Math.floor((letters.length * room) / width); kept > 2; kept--) {
        const tail = kept < 12 ? 0 : Math.floor(kept * 0.6);
        const parts = [...letters.slice(0, kept - tail), "…", ...letters.slice(-tail || Infinity)];
        if (context.measureText(parts.join("")).width <= room) return parts.join("");
    }
    return "";
}

export class FlameGraph {
    /**
     * @param {CallTree} tree
     * @param {Look} look
     * @param {() => void} onZoom
     */
    constructor(tree, look, onZoom) {
        this.tree = tree;
        this.look = look;
        this.onZoom = onZoom;
        this.zoomed = this.focused = tree.top;
        /** @type {Box[][]} */
        this.rows = [];
        this.scroller = byId("flame");
        this.canvas = /** @type {HTMLCanvasElement} */ (byId("flame-canvas"));

        for (const type of ["scroll", "focus", "blur"])
            this.scroller.addEventListener(type, () => this.draw());
        this.scroller.addEventListener("keydown", (event) => this.takeKey(event));
        this.canvas.addEventListener("mouseleave", (event) => showTooltip(event, []));
        this.canvas.addEventListener("mousemove", (event) => {
            const node = this.nodeAt(event);
            this.canvas.style.cursor = node ? "pointer" : "";
            showTooltip(event, node ? this.look.describe(node) : []);
        });
        this.canvas.addEventListener("click", (event) => {
            const node = this.nodeAt(event);
            showTooltip(event, []);
            if (node) this.zoomTo(node);
        });
        new ResizeObserver(() => this.draw()).observe(this.scroller);
    }

    /**
     * Keeps as much of the zoom as the tree has.
     * @param {CallTree} tree
     * @param {Look} look
     */
    show(tree, look) {
        const isAlike = tree.isInverted === this.tree.isInverted && tree.shape === this.tree.shape;
        this.zoomed = tree.follow(isAlike ? this.zoomed.path() : []);
        this.focused = tree.follow(isAlike ? this.focused.path() : []);
        if (!isAlike) this.scroller.scrollTop = 0;
        this.tree = tree;
        this.look = look;
        this.draw();
        byId("details").replaceChildren(...look.describe(this.focused));
    }

    /** @param {CallNode} node */
    zoomTo(node) {
        this.zoomed = node;
        this.focusOn(node);
        this.onZoom();
    }

    /** @param {CallNode} node */
    focusOn(node) {
        this.focused = node;
        const top = node.depth * ROW_HEIGHT;
        const least = top + ROW_HEIGHT - this.scroller.clientHeight;
        this.scroller.scrollTop = Math.min(top, Math.max(this.scroller.scrollTop, least));
        this.draw();
        byId("details").replaceChildren(...this.look.describe(node));
    }

    /** @param {MouseEvent} event */
    nodeAt({ offsetX: x, offsetY: y }) {
        const row = this.rows[Math.floor((y + this.scroller.scrollTop) / ROW_HEIGHT)];
        return row?.find((box) => x >= box.left && x < box.left + box.width)?.node;
    }

    /** @param {KeyboardEvent} event */
    takeKey(event) {
        if (event.altKey || event.ctrlKey || event.metaKey) return;
        const node = this.focused;
        const row = this.rows[node.depth] ?? [];
        const right = row.find((box) => box.node.offset > node.offset);
        const left = row.filter((box) => box.node.offset < node.offset).pop();
        const below = this.rows[node.depth + 1]?.find((box) => box.node.parent === node);
        /** @type {Record<string, () => void>} */
        const actions = {
            ArrowUp: () => this.focusOn(node.parent ?? node),
            ArrowDown: () => this.focusOn(below?.node ?? this.tree.childrenOf(node)[0] ?? node),
            ArrowLeft: () => this.focusOn(left?.node ?? node),
            ArrowRight: () => this.focusOn(right?.node ?? node),
            Enter: () => this.zoomTo(node),
            Escape: () => this.zoomTo(this.tree.top),
        };
        if (!Object.hasOwn(actions, event.key)) return;
        event.preventDefault();
        actions[event.key]();
    }

    /**
     * The rows from the top, with the callers of the zoomed node at full width.
     * @param {number} width
     * @param {number} rowLimit
     */
    layOut(width, rowLimit) {
        /** @type {Box[][]} */
        const rows = [];
        for (let node = /** @type {CallNode|null} */ (this.zoomed); node; node = node.parent)
            rows.push([{ node, left: 0, width }]);
        rows.reverse();

        const scale = width / this.zoomed.total;
        while (rows.length < rowLimit) {
            const row = [];
            for (const box of rows[rows.length - 1]) {
                for (const node of this.tree.childrenOf(box.node)) {
                    if (node.total * scale < LEAST_BOX_WIDTH) break;
                    const left = (node.offset - this.zoomed.offset) * scale;
                    row.push({ node, left, width: node.total * scale });
                }
            }
            if (!row.length) break;
            rows.push(row);
        }
        return rows;
    }

    draw() {
        const { clientHeight: height, scrollTop } = this.scroller;
        if (!height) return;
        this.canvas.style.height = `${height}px`;
        const first = Math.floor(scrollTop / ROW_HEIGHT);
        const inSight = Math.ceil(height / ROW_HEIGHT) + 1;
        this.rows = this.layOut(this.canvas.clientWidth, first + 3 * inSight);
        byId("flame-extent").style.height = `${Math.max(height, this.rows.length * ROW_HEIGHT)}px`;

        const context = freshContext(this.canvas);
        const style = getComputedStyle(this.canvas);
        const paints = {
            ink: style.color,
            veil: style.getPropertyValue("--veil"),
            hatch: hatching(context),
        };
        context.font = `12px ${style.fontFamily}`;
        context.letterSpacing = "0.01px"; // Turns off ligatures, which make a sign of "0x1".
        context.textBaseline = "middle";
        for (const row of this.rows.slice(first, first + inSight))
            for (const box of row)
                this.drawBox(context, box, box.node.depth * ROW_HEIGHT - scrollTop, paints);
    }

    /**
     * @param {CanvasRenderingContext2D} context
     * @param {Box} box
     * @param {number} top
     * @param {{ink: string, veil: string, hatch: CanvasPattern}} paints
     */
    drawBox(context, box, top, paints) {
        const { node, left } = box;
        const [width, height] = [box.width > 3 ? box.width - 1 : box.width * 0.8, ROW_HEIGHT - 1];
        context.globalAlpha = this.look.isFaded(node) ? 0.25 : 1;
        if (node.depth < this.zoomed.depth) context.globalAlpha *= 0.6;
        context.fillStyle = this.look.color(node);
        context.beginPath();
        context.roundRect(left, top, width, height, width > 6 ? 2 : 0);
        context.fill();

        const waiting = (width * this.look.waiting(node)) / node.total;
        context.fillStyle = paints.veil;
        if (waiting) context.fillRect(left + width - waiting, top, waiting, height - 2);
        context.fillStyle = paints.hatch;
        if (node.guessed) context.fillRect(left, top, (width * node.guessed) / node.total, height);

        context.fillStyle = context.strokeStyle = paints.ink;
        context.globalAlpha = Math.min(1, context.globalAlpha + 0.25);
        if (width >= LEAST_TEXT_WIDTH) {
            const name = fitName(context, this.look.name(node), width - 1.5 * TEXT_INSET);
            context.fillText(name, left + TEXT_INSET, top + ROW_HEIGHT / 2);
        }
        if (node === this.focused && document.activeElement === this.scroller) {
            context.globalAlpha = 1;
            context.lineWidth = 1.5;
            context.strokeRect(left + 0.75, top + 0.75, Math.max(1, width - 1.5), height - 1.5);
        }
    }
}
