// The language of each function, and the colours that stand for languages and for changes.
/** @import { Func } from "./data.js" */

/** @typedef {{name: string, hue: number, saturation: number, files?: RegExp}} Tone */

/** @type {Tone[]} */
export const TONES = [
    { name: "Ruby", hue: 354, saturation: 82, files: /\.(rb|rake|erb|gemspec|ru)$/ },
    { name: "Python", hue: 140, saturation: 52, files: /\.pyw?$|^<frozen / },
    { name: "JavaScript", hue: 50, saturation: 88, files: /\.[cm]?[jt]sx?$|^node:/ },
    { name: "Dart", hue: 168, saturation: 58, files: /\.dart$|^dart:/ },
    { name: "Go", hue: 188, saturation: 68, files: /\.go$/ },
    { name: "Script", hue: 78, saturation: 58 },
    { name: "Built-in", hue: 272, saturation: 66 },
    { name: "GC", hue: 316, saturation: 56 },
    { name: "Label", hue: 100, saturation: 34 },
    { name: "Native", hue: 214, saturation: 68 },
    { name: "Kernel", hue: 28, saturation: 90 },
    { name: "Incomplete", hue: 0, saturation: 0 },
];

/** @type {Record<"slower"|"faster"|"neutral", Tone>} */
export const PLAIN_TONES = {
    slower: { name: "Slower", hue: 4, saturation: 85 },
    faster: { name: "Faster", hue: 210, saturation: 85 },
    neutral: { name: "Within noise", hue: 216, saturation: 12 },
};

/** @param {string} name */
export function toneNamed(name) {
    return TONES.findIndex((tone) => tone.name === name);
}

/**
 * The index in TONES of each function. A recording has no word for the language, so files tell it.
 * @param {Func[]} functions
 */
export function tonesOf(functions) {
    const byFile = functions.map(({ file }) => TONES.findIndex(({ files }) => files?.test(file)));

    // A script without an extension is in the language of the others, if they agree.
    const languages = new Set(byFile.filter((_, i) => functions[i].kind === "script"));
    languages.delete(-1);
    const usual = languages.size === 1 ? [...languages][0] : toneNamed("Script");

    return functions.map((func, i) => {
        if (func.is_root) return toneNamed("Incomplete");
        if (func.category === "GC") return toneNamed("GC");
        if (func.kind === "kernel") return toneNamed("Kernel");
        if (func.kind === "script_relevant") return toneNamed("Built-in");
        if (func.kind === "label") return toneNamed("Label");
        if (byFile[i] >= 0) return byFile[i];
        if (func.kind !== "script") return toneNamed("Native");
        // Code that a perf map has named has a module and no file, and may be in any language.
        return func.module && !func.file ? toneNamed("Script") : usual;
    });
}

export function isDark() {
    return document.documentElement.dataset.theme === "dark";
}

/**
 * @param {Tone} tone
 * @param {number} strength 0 is usual; more stands out from the page, and less fades into it.
 */
export function colorOf(tone, strength = 0) {
    const lightness = isDark() ? 35 + strength : 79 - strength;
    return `hsl(${tone.hue} ${tone.saturation * (isDark() ? 0.66 : 1)}% ${lightness}%)`;
}

/**
 * A strength that tells neighbours apart, and is the same for a name in every profile. Code
 * without a name stands back.
 * @param {string} name
 */
export function strengthOf(name) {
    let hash = 0;
    for (let i = 0; i < name.length; i++) hash = (hash * 31 + name.charCodeAt(i)) >>> 0;
    return /\+0x[0-9a-f]+$/.test(name) ? -11 : (hash % 9) - 3;
}
