// For `scripts/build-plugins`: the engine's prelude, and `builtin:code` as one script.

const external = [/^sandgate(:|$)/];

export default [
  {
    input: "plugins/engine/js/main.ts",
    external,
    output: { file: "target/wasm/prelude.js", format: "cjs", keepNames: true, minify: true },
  },
  { input: "plugins/code/plugin.js", external, output: { file: "target/wasm/code.js" } },
];
