// The rules for all JavaScript. scripts/lint-javascript puts the two packages on NODE_PATH.
const js = require("@eslint/js");
const globals = require("globals");

const page = "src/export/page/**";

module.exports = [
    js.configs.recommended,
    { rules: { eqeqeq: "error", "no-var": "error", "prefer-const": "error" } },
    { files: [page], languageOptions: { globals: globals.browser } },
    { ignores: [page], languageOptions: { globals: globals.node } },
    { files: ["**/*.js"], ignores: [page], languageOptions: { sourceType: "commonjs" } },
];
