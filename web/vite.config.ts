import react from "@vitejs/plugin-react";
import { defineConfig } from "vite";

export default defineConfig({
  plugins: [react()],
  // web.go puts a fresh nonce here.
  html: { cspNonce: "STYLE_NONCE" },
  build: { outDir: "static/console", chunkSizeWarningLimit: 1000, license: { fileName: "licenses.md" } },
  server: { proxy: process.env.BELAY_SERVER ? { "/belay.v1.": process.env.BELAY_SERVER } : {} },
});
