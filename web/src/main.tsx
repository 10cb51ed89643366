import "@mantine/core/styles.css";
import "./style.css";

import { createTheme, MantineProvider, type CSSVariablesResolver } from "@mantine/core";
import { QueryClientProvider } from "@tanstack/react-query";
import { StrictMode } from "react";
import { createRoot } from "react-dom/client";
import { cache } from "./api/queries";
import { openSession } from "./api/session";
import { Routes } from "./Routes";
import { SignIn } from "./SignIn";
import { nonce } from "./ui/nonce";

const theme = createTheme({
  primaryColor: "indigo",
  primaryShade: 8,
  headings: { sizes: { h1: { fontSize: "1.6rem" }, h2: { fontSize: "1.1rem" }, h3: { fontSize: "1rem" } } },
  components: {
    Modal: { defaultProps: { closeButtonProps: { "aria-label": "Close" }, transitionProps: { duration: 0 } } },
  },
});

// The library's own greys and red are too faint to read.
const colours: CSSVariablesResolver = () => ({
  variables: {},
  light: { "--mantine-color-dimmed": "#59616b", "--mantine-color-error": "#b42318" },
  dark: { "--mantine-color-dimmed": "#aeb3ba", "--mantine-color-error": "#ff9f97", "--mantine-color-anchor": "#9fb2ff" },
});

// A sign-in link pasted over an open console changes only the fragment.
addEventListener("hashchange", () => location.hash.includes("sign-in=") && location.reload());

const { signedIn, problem } = await openSession().then(
  (found) => ({ signedIn: found, problem: undefined }),
  (error: unknown) => ({ signedIn: false, problem: error }),
);
createRoot(document.getElementById("root") as HTMLElement).render(
  <StrictMode>
    <MantineProvider theme={theme} cssVariablesResolver={colours} defaultColorScheme="auto" getStyleNonce={() => nonce}>
      <QueryClientProvider client={cache}>{signedIn ? <Routes /> : <SignIn linkProblem={problem} />}</QueryClientProvider>
    </MantineProvider>
  </StrictMode>,
);
