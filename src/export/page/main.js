// Starts the page, and connects its controls and keys.
//
// The build joins the modules into one script, with this one last (cmake/embed_page.cmake). So a
// name at the top level has to be unique among them, and only this module may act as it loads.
import { isInScriptView, unpack } from "./data.js";
import { byId, inputById } from "./dom.js";
import { explainNoSamples, showHeading, showMessage } from "./heading.js";
import { isDark } from "./palette.js";
import { SWITCHES, Viewer } from "./viewer.js";

/** @param {boolean} wantsDark */
function setTheme(wantsDark) {
    document.documentElement.dataset.theme = wantsDark ? "dark" : "light";
    dispatchEvent(new Event("themechange"));
}

/**
 * Presses the next button of a switch.
 * @param {string} id
 */
function advanceSwitch(id) {
    const buttons = [...byId(id).querySelectorAll("button")];
    const pressed = buttons.findIndex((each) => each.getAttribute("aria-pressed") === "true");
    if (!byId(id).hidden) buttons[(pressed + 1) % buttons.length].click();
}

/** @param {Viewer} viewer */
function connectControls(viewer) {
    const { state } = viewer;
    for (const name of SWITCHES) {
        for (const each of byId(name).querySelectorAll("button")) {
            each.addEventListener("click", () => {
                state[name] = each.value;
                viewer.update();
            });
        }
    }
    byId("invert").addEventListener("click", () => {
        state.isInverted = !state.isInverted;
        viewer.update();
    });
    byId("reset").addEventListener("click", () => viewer.reset());
    byId("quality-badge").addEventListener("click", () => viewer.showView("quality"));
    byId("search").addEventListener("input", () => viewer.show());
    byId("search").addEventListener("keydown", (event) => {
        if (event.key === "Escape") inputById("search").value = "";
        else if (event.key !== "Enter") return;
        event.preventDefault();
        viewer.showView(state.view);
    });
    addEventListener("themechange", () => viewer.show());
}

/** @param {Viewer} viewer */
function connectKeys(viewer) {
    /** @type {Record<string, () => void>} */
    const actions = {
        1: () => viewer.showView("flame"),
        2: () => viewer.showView("table"),
        3: () => viewer.showView("quality"),
        0: () => viewer.reset(),
        "/": () => (inputById("search").focus(), inputById("search").select()),
        "?": () => byId("help").click(),
        b: () => advanceSwitch("side"),
        i: () => byId("invert").click(),
        r: () => byId("from").focus(),
        s: () => advanceSwitch("frames"),
        t: () => byId("theme").click(),
        w: () => advanceSwitch("activity"),
    };
    addEventListener("keydown", (event) => {
        if (event.altKey || event.ctrlKey || event.metaKey) return;
        if (event.target instanceof HTMLInputElement) {
            if (event.key === "Escape") viewer.showView(viewer.state.view);
        } else if (Object.hasOwn(actions, event.key)) {
            event.preventDefault();
            actions[event.key]();
        }
    });
}

async function start() {
    const darkness = matchMedia("(prefers-color-scheme: dark)");
    setTheme(darkness.matches);
    darkness.addEventListener("change", () => setTheme(darkness.matches));
    byId("theme").addEventListener("click", () => setTheme(!isDark()));
    const keys = /** @type {HTMLDialogElement} */ (byId("keys"));
    byId("help").addEventListener("click", () => keys.open || keys.showModal());

    const data = await unpack(byId("data").textContent ?? "");
    showHeading(data);
    const empty = data.recordings.find((recording) => !recording.total);
    if (empty) return explainNoSamples(empty);

    for (const id of ["toolbar", "views", "quality-badge"]) byId(id).hidden = false;
    const hasScript = data.functions.some((func) => isInScriptView(func) && !func.is_root);
    byId("frames").hidden = !hasScript;
    data.starts_in_script_view &&= hasScript;
    byId("timeline").hidden = Boolean(data.changes) || !data.recordings[0].has_times;
    byId("side").hidden = !data.changes;
    byId("activity").hidden = Boolean(data.changes) || !data.recordings[0].is_wall;

    const viewer = new Viewer(data);
    connectControls(viewer);
    connectKeys(viewer);
    viewer.showView("flame");
}

start()
    .catch((error) => {
        const causes = "The file may be cut off, or the browser older than 2023.";
        showMessage(`This profile cannot be shown. ${causes}\n\n${error}`);
    })
    .finally(() => document.body.classList.add("ready"));
