// The tree that the flame graph draws, upright or inverted. It grows only where it is looked at,
// because the whole of an inverted tree can be quadratic in size.
/** @import { Frames } from "./data.js" */
/** @import { Shape, Weights } from "./weights.js" */

export class CallNode {
    /**
     * @param {CallNode|null} parent
     * @param {number} func -1 at the top
     */
    constructor(parent, func) {
        this.parent = parent;
        this.func = func;
        /** @type {number} */
        this.depth = parent ? parent.depth + 1 : 0;
        this.total = 0;
        this.self = 0;
        this.guessed = 0;
        /** The total by the tree's second weights. */
        this.other = 0;
        /** The weight of all that is to its left. */
        this.offset = 0;
        /** @type {number[]} Pairs of a frame that it merges, and the frame that has the weight. */
        this.members = [];
        /** @type {CallNode[]|null} */
        this.children = null;
    }

    /** The functions from the top down to here. */
    path() {
        const path = [];
        for (let node = /** @type {CallNode} */ (this); node.parent; node = node.parent)
            path.push(node.func);
        return path.reverse();
    }
}

export class CallTree {
    /**
     * @param {Frames} frames
     * @param {Shape} shape
     * @param {Weights} weights
     * @param {Weights|null} other Time spent waiting, or the other recording of a comparison.
     * @param {boolean} isInverted
     */
    constructor(frames, shape, weights, other, isInverted) {
        this.frames = frames;
        this.shape = shape;
        this.weights = weights;
        this.other = other;
        this.isInverted = isInverted;
        this.top = new CallNode(null, -1);
        this.top.members = [0, 0];
        this.top.total = weights.total[0];
        this.top.other = other?.total[0] ?? 0;
    }

    /**
     * @param {CallNode} node
     * @param {(frame: number, source: number) => void} visit
     */
    visitNextFrames(node, visit) {
        const { caller, firstCallee, nextCallee } = this.shape;
        if (this.isInverted && !node.parent)
            for (let frame = 1; frame < caller.length; frame++) visit(frame, frame);
        for (let i = 0; i < node.members.length; i += 2) {
            const frame = node.members[i];
            if (!this.isInverted)
                for (let next = firstCallee[frame]; next; next = nextCallee[next])
                    visit(next, next);
            else if (caller[frame]) visit(caller[frame], node.members[i + 1]);
        }
    }

    /**
     * The heaviest first.
     * @param {CallNode} node
     */
    childrenOf(node) {
        if (node.children) return node.children;
        const column = this.isInverted ? "self" : "total";
        const [weights, others] = [this.weights[column], this.other?.[column]];
        const { func, guessed } = this.frames;

        /** @type {Map<number, CallNode>} */
        const found = new Map();
        this.visitNextFrames(node, (frame, source) => {
            const other = others ? others[source] : 0;
            if (!weights[source] && !other) return;
            let child = found.get(func[frame]);
            if (!child) found.set(func[frame], (child = new CallNode(node, func[frame])));
            child.members.push(frame, source);
            child.total += weights[source];
            child.other += other;
            if (frame === source) child.self += this.weights.self[frame];
            if (guessed[frame]) child.guessed += weights[source];
        });

        node.members = [];
        node.children = [...found.values()].filter((child) => child.total);
        node.children.sort((a, b) => b.total - a.total || a.func - b.func);
        let offset = node.offset;
        for (const child of node.children) {
            child.offset = offset;
            offset += child.total;
        }
        return node.children;
    }

    /**
     * The deepest node that this tree has of a path.
     * @param {number[]} path
     */
    follow(path) {
        let node = this.top;
        for (const func of path) {
            const child = this.childrenOf(node).find((each) => each.func === func);
            if (!child) break;
            node = child;
        }
        return node;
    }
}
