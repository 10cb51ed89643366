// Brings the generated code into the package, where it can find its imports,
// and exports all of it from one file.
import { cpSync, readdirSync, rmSync, writeFileSync } from "node:fs";

for (const folder of ["dist", "src/gen"]) rmSync(folder, { recursive: true, force: true });
cpSync("../../gen/ts", "src/gen", { recursive: true });
const exports = readdirSync("src/gen/belay/v1").map((file) => `export * from "./belay/v1/${file.replace(/\.ts$/, ".js")}";\n`);
writeFileSync("src/gen/index.ts", exports.join(""));
