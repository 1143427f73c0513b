// The data that html_data.c embeds in the page, and how to unpack it. Times are microseconds.

/**
 * @typedef {object} Func
 * @property {string} name
 * @property {string} module
 * @property {string} file
 * @property {number} line
 * @property {"native"|"kernel"|"script"|"script_relevant"|"label"} kind
 * @property {string} category
 * @property {boolean} is_root It is "(truncated)" or "(broken)".
 *
 * @typedef {object} Frames The call tree, by column. Row 0 is its top, and parents come first.
 * @property {number[]} parent
 * @property {number[]} func
 * @property {number[]} guessed 1 if it was guessed, by the frame pointer or by a scan
 *
 * @typedef {object} Samples By column.
 * @property {number[]} time
 * @property {number[]} thread
 * @property {number[]} frame
 * @property {number[]} weight Negative for time spent waiting.
 *
 * @typedef {{name: string, tid: number, process: string, pid: number}} Thread
 * @typedef {{name: string, text: string, thread: number, start: number, end: number}} Marker
 * @typedef {{name: string, count: number}} Culprit
 * @typedef {{kind: string, module: string, count: number, reason: string, remedy: string,
 *     functions: Culprit[]}} Fault
 *
 * @typedef {object} Recording
 * @property {string} command
 * @property {string} engine
 * @property {string} filter The options that have narrowed the export, or nothing.
 * @property {string} event What was counted, or nothing if that was time.
 * @property {boolean} is_wall
 * @property {boolean} has_times
 * @property {number} period
 * @property {number} duration
 * @property {number} total The sum of the samples' weights.
 * @property {number} lost
 * @property {Record<string, number>} stacks
 * @property {Record<string, number>} trust
 * @property {number} vouched Frames found by a frame pointer that their runtime says is good.
 * @property {Fault[]} faults
 * @property {string[]} notes
 * @property {Thread[]} threads
 * @property {Marker[]} markers
 * @property {Samples} samples
 *
 * @typedef {object} Change In a function's own or total time.
 * @property {number} before_ns
 * @property {number} after_ns
 * @property {number} change_ns Beyond the common factor.
 * @property {number|null} percent
 * @property {number|null} noise_percent
 * @property {"slower"|"faster"|"noise"} verdict
 *
 * @typedef {{func: number, self: Change, total: Change}} ChangeRow
 * @typedef {object} Changes Their times are those of a mean run.
 * @property {number} factor
 * @property {number[]} runs How many there are before and after.
 * @property {number} slower
 * @property {number} faster
 * @property {ChangeRow[]} rows
 *
 * @typedef {object} Data
 * @property {boolean} starts_in_script_view
 * @property {Func[]} functions
 * @property {Frames} frames
 * @property {Recording[]} recordings One, or the two that are compared.
 * @property {{all: Changes, script: Changes}} [changes]
 */

/**
 * @param {string} base64 JSON, gzipped.
 * @returns {Promise<Data>}
 */
export async function unpack(base64) {
    const text = atob(base64);
    const bytes = new Uint8Array(text.length);
    for (let i = 0; i < text.length; i++) bytes[i] = text.charCodeAt(i);
    const inflater = new DecompressionStream("gzip");
    const writer = inflater.writable.getWriter();
    const [data] = await Promise.all([
        /** @type {Promise<Data>} */ (new Response(inflater.readable).json()),
        writer.write(bytes),
        writer.close(),
    ]);

    // These columns are stored as differences, which are short.
    const { parent } = data.frames;
    for (let i = 0; i < parent.length; i++) parent[i] = i - parent[i];
    for (const { time } of data.recordings.map((recording) => recording.samples))
        for (let i = 1; i < time.length; i++) time[i] += time[i - 1];
    return data;
}

/** @param {Func} func */
export function isInScriptView(func) {
    return func.kind === "script" || func.kind === "script_relevant";
}
