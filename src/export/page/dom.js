// Small tools for the document. Text only ever enters it as text nodes, never as markup.

/** @param {string} id */
export function byId(id) {
    const found = document.getElementById(id);
    if (!found) throw new Error(`the page lacks #${id}`);
    return found;
}

/** @param {string} id */
export function inputById(id) {
    return /** @type {HTMLInputElement} */ (byId(id));
}

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string} className
 * @param {(Node|string)[]} children
 */
export function element(tag, className, ...children) {
    const made = document.createElement(tag);
    if (className) made.className = className;
    made.append(...children);
    return made;
}

/**
 * @param {string} text
 * @param {() => void} action
 */
export function button(text, action) {
    const made = element("button", "", text);
    made.addEventListener("click", action);
    return made;
}

/** @param {string} color */
export function swatch(color) {
    const made = element("span", "swatch");
    made.style.background = color;
    return made;
}

/**
 * Clears a canvas, and gives it the screen's resolution. The context counts in CSS pixels.
 * @param {HTMLCanvasElement} canvas
 */
export function freshContext(canvas) {
    canvas.width = Math.round(canvas.clientWidth * devicePixelRatio);
    canvas.height = Math.round(canvas.clientHeight * devicePixelRatio);
    const context = /** @type {CanvasRenderingContext2D} */ (canvas.getContext("2d"));
    context.scale(devicePixelRatio, devicePixelRatio);
    return context;
}

/**
 * @param {MouseEvent} event
 * @param {Node[]} lines None hide it.
 */
export function showTooltip(event, lines) {
    const tooltip = byId("tooltip");
    tooltip.hidden = !lines.length;
    tooltip.replaceChildren(...lines);
    const { offsetWidth: width, offsetHeight: height } = tooltip;
    const below = event.clientY + 18;
    const top = below + height > innerHeight ? event.clientY - height - 10 : below;
    tooltip.style.left = `${Math.max(4, Math.min(event.clientX + 12, innerWidth - width - 8))}px`;
    tooltip.style.top = `${Math.max(4, top)}px`;
}
